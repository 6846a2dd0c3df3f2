/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fetches and stores: who may, and in which order the trees hear of them. */
#include "agent/internal.h"

#include <stdlib.h>
#include <string.h>

static uint64_t max_age_ns(const struct agent *agent, const struct agent_client *client)
{
	const struct tally_config *config = agent->setup.config;

	return TALLY_MAX(config->settings.share_window_ns,
			 client->may_read ? 0 : config->access.public_refresh_ns);
}

static struct agent_asked ask_for(const struct agent_entry *entry, pmID pmid, size_t at)
{
	const struct agent_metric *metric = entry ? &entry->metric : NULL;
	struct agent_asked asked = { .metric = metric,
				     .first = entry ? entry->first_asked : at,
				     .pmid = pmid };

	if (!metric || asked.first != at || !metric->ops || !metric->ops->plain || metric->restricted)
		return asked;

	struct tally_watch *watch = metric->ops->plain(metric);

	asked.type = metric->type;
	asked.watch = watch && tally_watch_plain(watch, &asked.plain) ? watch : NULL;
	return asked;
}

static MUST_CHECK int look_up(struct agent *agent, const pmID *pmids, size_t n)
{
	if (n > 0 && n == agent->asked_pmids.n &&
	    memcmp(pmids, agent->asked_pmids.items, n * sizeof(*pmids)) == 0)
		return 0;
	agent->asked_pmids.n = 0;
	if (tally_list_reserve(&agent->asked_pmids, n + 1) < 0 ||
	    tally_list_reserve(&agent->asked, n + 1) < 0)
		return -ENOMEM;
	for (size_t at = 0; at < n; at++) {
		struct agent_entry *entry = agent_entry_of(agent, pmids[at]);

		if (entry && entry->asked_in != agent->fetches) {
			entry->asked_in = agent->fetches;
			entry->first_asked = at;
		}
		agent->asked.items[at] = ask_for(entry, pmids[at], at);
		agent->asked_pmids.items[at] = pmids[at];
	}
	agent->asked_pmids.n = n;
	return 0;
}

static MUST_CHECK int want(struct agent_fetch *fetch, const struct agent_session *session,
			   const struct agent_metric *metric, pmID pmid)
{
	if (!metric)
		return agent_record_of(fetch->agent, pmid) ? 0 : PM_ERR_PMID;
	if (metric->restricted && !session->client.may_read)
		return agent_denial(session);
	return metric->ops && metric->ops->want ? metric->ops->want(metric, fetch) : 0;
}

static void want_all(struct agent_fetch *fetch, const struct agent_session *session,
		     struct agent_asked *asked, size_t n)
{
	bool reads_all = false;

	for (size_t i = 0; i < n; i++) {
		if (asked[i].watch)
			reads_all = reads_all || tally_watch_want(asked[i].watch, fetch->max_age_ns);
		else if (asked[i].first == i)
			asked[i].code = want(fetch, session, asked[i].metric, asked[i].pmid);
	}
}

static void answer(struct agent_fetch *fetch, const struct agent_asked *asked, size_t at)
{
	const struct agent_metric *metric = asked->metric;
	int code = asked->code;

	if (asked->first != at) {
		agent_reply_repeat(fetch->reply, asked->first);
		return;
	}
	agent_reply_open(fetch->reply, asked->pmid, metric);
	if (code >= 0 && metric && metric->ops)
		code = metric->ops->fetch(metric, fetch);
	agent_reply_close(fetch->reply, code);
}

int agent_answer_fetch(struct agent *agent, int slot, const pmID *pmids, size_t n, struct agent_pdu *out)
{
	const struct agent_session *session = agent_session_at(agent, slot);

	agent->fetches++;
	if (!session || look_up(agent, pmids, n) < 0 || agent_reply_begin(agent->reply, n) < 0)
		return -ENOMEM;

	struct agent_asked *asked = agent->asked.items;
	struct agent_fetch fetch = {
		.agent = agent,
		.client = &session->client,
		.serial = agent->fetches,
		.max_age_ns = max_age_ns(agent, &session->client),
		.samples = agent->samples.items,
		.reply = agent->reply,
	};

	agent_each_tree(agent, before_fetch, &fetch);
	want_all(&fetch, session, asked, n);
	agent_each_tree(agent, before_read, &fetch);
	tally_engine_read(agent->engine);
	agent_each_tree(agent, after_read);
	for (size_t i = 0; (i = agent_reply_plain(agent->reply, asked, i, n)) < n; i++)
		answer(&fetch, &asked[i], i);

	int rc = agent_reply_end(agent->reply, agent->changes, out);

	if (rc == 0)
		agent->changes = 0;
	return rc;
}

static MUST_CHECK int deny_store(const struct agent_session *session, struct tally_err *err)
{
	if (session->undecided)
		return tally_fail(err, PM_ERR_AGAIN,
				  "your user and groups are still being looked up; try again");
	return tally_fail(
		err, PM_ERR_PERMISSION,
		"only root may store, and those on a 'control' line in the config's [access] section");
}

static MUST_CHECK int store(const struct agent_session *session, const struct agent_metric *metric,
			    const agent_result *values, struct tally_err *err)
{
	const pmValueSet *set = values->vset[0];
	pmAtomValue value;

	if (!session->client.may_control)
		return deny_store(session, err);
	if (values->numpmid != 1 || set->numval != 1)
		return tally_fail(err, PM_ERR_BADSTORE,
				  "a store is all or nothing, so it takes one value for one metric");

	int rc = pmExtractValue(set->valfmt, &set->vlist[0], metric->type, &value, metric->type);

	if (rc < 0)
		return tally_fail(err, PM_ERR_BADSTORE, "the value is not a %s", pmTypeStr(metric->type));
	rc = metric->ops->store(metric, &session->client, value, err);
	if (metric->type == PM_TYPE_STRING)
		free(value.cp);
	return rc;
}

int agent_answer_store(struct agent *agent, int slot, const agent_result *values)
{
	const struct agent_session *session = agent_session_at(agent, slot);
	struct tally_err err = { 0 };

	if (!session)
		return -ENOMEM;
	if (values->numpmid < 1 || !agent_record_of(agent, values->vset[0]->pmid))
		return PM_ERR_PMID;

	const struct agent_entry *entry = agent_entry_of(agent, values->vset[0]->pmid);

	if (!entry || !entry->metric.ops || !entry->metric.ops->store)
		return PM_ERR_PERMISSION;

	int rc = store(session, &entry->metric, values, &err);

	if (rc < 0 && !err.text[0])
		tally_err_set(&err, rc, "%s", pmErrStr(rc));
	agent_each_tree(agent, stored, &session->client, &entry->metric, rc < 0 ? &err : NULL);
	return TALLY_MIN(rc, 0);
}
