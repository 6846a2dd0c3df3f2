/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/daemon/link.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* libpcp_pmda holds on to it until the process ends, and tells of a client's end without any context. */
static pmdaInterface dispatch;

static struct agent *agent_of(pmdaExt *ext)
{
	struct agent_link *link = pmdaExtGetData(ext);

	link->decoded = true;
	return link->agent;
}

/* Any request shows that a client is connected, and so must hear of the releases from then on. */
static struct agent *greet(pmdaExt *ext)
{
	agent_client_at(agent_of(ext), ext->e_context);
	return agent_of(ext);
}

static int on_profile(pmProfile *profile, pmdaExt *ext)
{
	agent_set_profile(agent_of(ext), profile);
	return 0;
}

static MUST_CHECK int send_pdu(struct agent_pdu pdu)
{
	struct iovec *first = &pdu.parts[0], *second = &pdu.parts[1];

	while (first->iov_len + second->iov_len > 0) {
		ssize_t sent =
			TEMP_FAILURE_RETRY(writev(STDOUT_FILENO, pdu.parts, TALLY_COUNT_OF(pdu.parts)));

		if (sent < 0)
			return tally_errno();
		for (struct iovec *part = first; part <= second; part++) {
			size_t gone = TALLY_MIN((size_t)sent, part->iov_len);

			*part = (struct iovec){ (char *)part->iov_base + gone, part->iov_len - gone };
			sent -= (ssize_t)gone;
		}
	}
	return 0;
}

static int on_fetch(int n, pmID *pmids, agent_result **out, pmdaExt *ext)
{
	struct agent_link *link = pmdaExtGetData(ext);
	struct agent_pdu pdu;
	int rc = agent_answer_fetch(agent_of(ext), ext->e_context, pmids, (size_t)TALLY_MAX(n, 0), &pdu);

	if (rc < 0)
		return rc;
	link->send_failure = send_pdu(pdu);
	/* libpcp_pmda answers every fetch. Its shortest answer is an error, and that goes nowhere. */
	ext->e_outfd = link->null_fd;
	return PM_ERR_GENERIC;
}

static int on_store(agent_result *values, pmdaExt *ext)
{
	int rc = agent_answer_store(agent_of(ext), ext->e_context, values);

	agent_free_stored(values, ext->e_resultCallBack);
	return rc;
}

static int on_desc(pmID pmid, pmDesc *out, pmdaExt *ext)
{
	return agent_answer_desc(greet(ext), pmid, out);
}

static int on_instance(pmInDom indom, int instance, char *name, pmInResult **out, pmdaExt *ext)
{
	return agent_answer_instance(agent_of(ext), ext->e_context, indom, instance, name, out);
}

static int on_text(int ident, int type, char **out, pmdaExt *ext)
{
	return agent_answer_text(greet(ext), (unsigned)ident, type, (const char **)out);
}

static int on_pmid(const char *name, pmID *out, pmdaExt *ext)
{
	return agent_answer_pmid(greet(ext), name, out);
}

static int on_name(pmID pmid, char ***out, pmdaExt *ext)
{
	return agent_answer_name(greet(ext), pmid, out);
}

static int on_children(const char *name, int traverse, char ***names, int **statuses, pmdaExt *ext)
{
	return agent_answer_children(greet(ext), name, traverse, names, statuses);
}

static int on_label(int ident, int type, pmLabelSet **out, pmdaExt *ext)
{
	return agent_answer_label(agent_of(ext), ext->e_context, (unsigned)ident, type, out);
}

static int on_attribute(int slot, int attribute, const char *value, int length, pmdaExt *ext)
{
	struct agent *agent = agent_of(ext);
	char text[24];

	if (value && length > 0 && (size_t)length < sizeof(text)) {
		*(char *)mempcpy(text, value, (size_t)length) = '\0';
		agent_client_attribute(agent, slot, attribute, text);
	}
	return 0;
}

static void on_client_end(int slot)
{
	agent_client_end(agent_of(dispatch.version.any.ext), slot);
}

int agent_link_init(struct agent_link *link, int domain, struct tally_err *err)
{
	link->null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (link->null_fd < 0)
		return tally_fail(err, tally_errno(), "cannot open /dev/null: %s", strerror(errno));
	pmdaDaemon(&dispatch, PMDA_INTERFACE_7, pmGetProgname(), domain, NULL, NULL);
	if (dispatch.status != 0)
		return tally_fail(err, -EPROTO, "cannot initialize libpcp_pmda: %s",
				  pmErrStr(dispatch.status));
	dispatch.version.seven.profile = on_profile;
	dispatch.version.seven.fetch = on_fetch;
	dispatch.version.seven.store = on_store;
	dispatch.version.seven.desc = on_desc;
	dispatch.version.seven.instance = on_instance;
	dispatch.version.seven.text = on_text;
	dispatch.version.seven.pmid = on_pmid;
	dispatch.version.seven.name = on_name;
	dispatch.version.seven.children = on_children;
	dispatch.version.seven.label = on_label;
	dispatch.version.seven.attribute = on_attribute;
	pmdaSetEndContextCallBack(&dispatch, on_client_end);
	pmdaSetCommFlags(&dispatch, PMDA_FLAG_AUTHORIZE);
	pmdaSetData(&dispatch, link);
	return 0;
}

int agent_link_shake_hands(struct agent_link *link, struct tally_err *err)
{
	dispatch.status = 0;
	dispatch.version.any.ext->e_flags &= ~(unsigned)PMDA_EXT_CONNECTED;
	pmdaConnect(&dispatch);
	return dispatch.status != 0 ? tally_fail(err, -EPROTO, "the handshake with pmcd failed") : 0;
}

static void answer(void *data)
{
	struct agent_link *link = data;

	link->decoded = false;
	link->send_failure = 0;
	errno = 0;

	int rc = __pmdaMainPDU(&dispatch);

	dispatch.version.any.ext->e_outfd = STDOUT_FILENO;
	/* libpcp_pmda has then lost a client's instance profile, or keeps a pointer to freed memory. */
	link->out_of_memory = !link->decoded && (rc == -ENOMEM || errno == ENOMEM);
	if (link->out_of_memory) {
		agent_link_close(link);
	} else if (link->send_failure < 0) { /* pmcd would take the next answer for the rest of this one */
		tally_log(agent_ctx(link->agent), TALLY_LOG_WARNING,
			  "hanging up on pmcd, which did not take the answer to a fetch: %s",
			  strerror(-link->send_failure));
		agent_link_hang_up(link);
	} else if (rc < 0) {
		tally_log(agent_ctx(link->agent), TALLY_LOG_INFO, "pmcd has disconnected");
		agent_link_hang_up(link);
	}
}

int agent_link_serve(struct agent_link *link, struct tally_err *err)
{
	int rc = agent_add_request_fd(link->agent, STDIN_FILENO, answer, link);

	if (rc < 0)
		return tally_fail(err, rc, "standard input is not connected to pmcd (%s); see pmdatally(1)",
				  strerror(-rc));
	link->serving = true;
	return 0;
}

/* The two numbers stay taken, so that no counter ever gets one of them. */
void agent_link_close(struct agent_link *link)
{
	if (link->serving)
		agent_remove_fd(link->agent, STDIN_FILENO);
	link->serving = false;
	dup2(link->null_fd, STDIN_FILENO);
	dup2(link->null_fd, STDOUT_FILENO);
}

void agent_link_hang_up(struct agent_link *link)
{
	agent_link_close(link);
	agent_clients_end(link->agent);
}
