/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The agent, apart from its link to pmcd: the daemon, tests and benchmarks all drive it through this. */

#include "agent/metric.h"
#include "base/pcp_compat.h"

#include <pcp/pmda.h>
#include <sys/uio.h>

#define AGENT_DOMAIN 127

/* Its strings must outlive the agent. */
struct agent_options {
	int domain;
	const char *config_file; /* NULL: perfevent/perfevent.conf below pmdas_dir, else the default set */
	const char *preferred_config; /* in place of config_file whenever it exists; may be NULL */
	bool no_config;		      /* the default set, whatever files there are */
	const char *state_dir;
	const char *pmdas_dir;
	bool drop_privileges;

	/* No installed program sets these. */
	const char *machine_file;		 /* in place of /sys and its uevents; read at each change */
	const struct tally_directory *directory; /* in place of the system's users and groups */
	size_t descriptor_limit;		 /* in place of the process's */
};

/* Starts counting. A bad config is no failure. ctx must outlive it. Release with agent_free(). */
MUST_CHECK int agent_new(struct tally_ctx *ctx, const struct agent_options *options, struct agent **out,
			 struct tally_err *err);
void agent_free(struct agent *agent);

/* A bad file changes nothing but tally.config.messages. */
MUST_CHECK int agent_reload(struct agent *agent, struct tally_err *err);
/* This CPU went offline or came online; -1 if it is not known which. agent_work() does the rest. */
void agent_cpu_changed(struct agent *agent, int cpu);

/* The loop */

/* One slice of whatever is due. It must follow every request, before the next one. */
void agent_work(struct agent *agent);
uint64_t agent_deadline(const struct agent *agent);
/* Waits for a descriptor, at most until the deadline or for limit_ns, serves it, and works. */
MUST_CHECK int agent_step(struct agent *agent, uint64_t limit_ns);
/* As agent_add_fd(), but served after all others, so that a request sees what happened before it. */
MUST_CHECK int agent_add_request_fd(struct agent *agent, int fd, void (*ready)(void *data), void *data);

/* Requests. slot is pmcd's number for the client. Failures are PCP's codes or -errno. */

void agent_client_attribute(struct agent *agent, int slot, int attribute, const char *value);
/* The client in this slot, which begins to exist if it did not. NULL if memory ran out. */
const struct agent_client *agent_client_at(struct agent *agent, int slot);
void agent_client_end(struct agent *agent, int slot);
void agent_clients_end(struct agent *agent); /* pmcd has gone */

/* For the fetches that follow; NULL for everything. It is sorted in place and borrowed. */
void agent_set_profile(struct agent *agent, pmProfile *profile);
/* The answer to a fetch, as pmcd reads it. */
struct agent_pdu {
	struct iovec parts[2];
};
/* Its bytes are the agent's, and last until the next fetch or agent_work(). */
MUST_CHECK int agent_answer_fetch(struct agent *agent, int slot, const pmID *pmids, size_t n,
				  struct agent_pdu *out);
MUST_CHECK int agent_answer_store(struct agent *agent, int slot, const agent_result *values);

/* Each of these hands over memory as the libpcp_pmda callback of that name does. */
MUST_CHECK int agent_answer_pmid(const struct agent *agent, const char *name, pmID *out);
MUST_CHECK int agent_answer_name(const struct agent *agent, pmID pmid, char ***out);
MUST_CHECK int agent_answer_children(const struct agent *agent, const char *name, bool traverse,
				     char ***names, int **statuses);
MUST_CHECK int agent_answer_desc(const struct agent *agent, pmID pmid, pmDesc *out);
MUST_CHECK int agent_answer_text(const struct agent *agent, unsigned ident, int type, const char **out);
MUST_CHECK int agent_answer_instance(struct agent *agent, int slot, pmInDom indom, int instance,
				     const char *name, pmInResult **out);
MUST_CHECK int agent_answer_label(struct agent *agent, int slot, unsigned ident, int type, pmLabelSet **out);
