/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/papi/internal.h"
#include "demand/store.h"

#include <stdlib.h>
#include <string.h>

struct tally_ondemand *agent_papi_ondemand(const struct agent *agent)
{
	const struct papi *papi = agent_tree_state(agent, &agent_papi_tree);

	return papi ? papi->ondemand : NULL;
}

struct tally_reader *papi_reader(struct papi *papi, const struct agent_client *client)
{
	size_t slot = (size_t)client->slot;

	while (papi->readers.n <= slot)
		if (tally_list_push(&papi->readers, NULL) < 0)
			return NULL;
	if (!papi->readers.items[slot])
		papi->readers.items[slot] = tally_reader_new(papi->ondemand, client->uid);
	return papi->readers.items[slot];
}

int papi_put_text(struct papi *papi, struct agent_fetch *fetch)
{
	int rc = papi->text.failed ? -ENOMEM : 0;

	agent_put_string(fetch, (int)PM_IN_NULL, tally_buf_text(&papi->text));
	tally_buf_clear(&papi->text);
	return rc;
}

int papi_add_metrics(struct papi *papi, const struct agent_metric *metrics, size_t n, struct tally_err *err)
{
	for (size_t i = 0; i < n; i++) {
		struct agent_metric metric = metrics[i];

		metric.data = papi;

		int rc = agent_metric_add(papi->agent, &metric, NULL, err);

		if (rc < 0)
			return rc;
	}
	return 0;
}

static int resolve(void *data, const char *name, struct tally_event **out, struct tally_err *err)
{
	const struct papi *papi = data;

	return tally_catalog_resolve(agent_catalog(papi->agent), name, out, err);
}

static void stop(void *state)
{
	struct papi *papi = state;

	papi_release_stop(papi);
	for (size_t i = 0; i < papi->readers.n; i++)
		tally_reader_free(papi->readers.items[i]);
	tally_ondemand_free(papi->ondemand);
	free(papi->readers.items);
	free(papi->served.items);
	free(papi->wanted.items);
	tally_buf_free(&papi->text);
	free(papi->state_file);
	free(papi->quota_file);
	free(papi->quota.items);
	free(papi);
}

static MUST_CHECK int open_ondemand(struct papi *papi, struct tally_err *err)
{
	const struct tally_settings *settings = &agent_config(papi->agent)->settings;

	tally_buf_printf(&papi->text, "%s/holds", agent_state_dir(papi->agent));
	papi->state_file = tally_buf_take(&papi->text);

	/* Without a boot ID, saved holds could outlast a reboot. */
	const struct tally_ondemand_host host = {
		.data = papi,
		.resolve = resolve,
		.check_leaf = papi_check_leaf,
		.state_file = *agent_boot_id(papi->agent) ? papi->state_file : NULL,
		.boot_id = agent_boot_id(papi->agent),
		.expects_state_file = agent_expects_holds(papi->agent),
	};

	if (!papi->state_file || tally_ondemand_new(agent_ctx(papi->agent), agent_engine(papi->agent), &host,
						    settings, &papi->ondemand) < 0)
		return tally_no_memory(err);
	return 0;
}

static MUST_CHECK int open_quota(struct papi *papi, struct tally_err *err)
{
	tally_buf_printf(&papi->text, "%s/quota", agent_state_dir(papi->agent));
	papi->quota_file = tally_buf_take(&papi->text);
	if (!papi->quota_file)
		return tally_no_memory(err);
	if (papi_quota_load(&papi->quota, papi->quota_file, err) < 0)
		tally_log(agent_ctx(papi->agent), TALLY_LOG_WARNING,
			  "%s. Some users may now add more metric names than their limit", err->text);
	return 0;
}

static int start(struct agent *agent, void **state, struct tally_err *err)
{
	struct papi *papi = calloc(1, sizeof(*papi));

	if (!papi)
		return tally_no_memory(err);
	papi->agent = agent;

	if (papi_release_start(papi, err) < 0 || open_quota(papi, err) < 0 || open_ondemand(papi, err) < 0 ||
	    papi_add_controls(papi, err) < 0) {
		stop(papi);
		return err->code;
	}
	*state = papi;
	return 0;
}

/* A user whose groups are still being looked up keeps their holds. */
static bool may_store(void *data, uid_t uid, gid_t gid)
{
	return agent_user_may(data, uid, gid, TALLY_MAY_CONTROL) != 0;
}

static void access_changed(void *state)
{
	struct papi *papi = state;

	tally_ondemand_revoke(papi->ondemand, may_store, papi->agent);
	papi_release_recheck(papi);
}

static void configure(void *state)
{
	struct papi *papi = state;
	const struct tally_settings *settings = &agent_config(papi->agent)->settings;
	struct tally_err err;

	if (papi->restored) {
		tally_ondemand_configure(papi->ondemand, settings);
		tally_ondemand_rebind(papi->ondemand);
	} else if (tally_ondemand_restore(papi->ondemand, &err) < 0) {
		tally_log(agent_ctx(papi->agent), TALLY_LOG_WARNING,
			  "%s. Events that were enabled before the restart may be lost", err.text);
	}
	papi->restored = true;
	papi->n_counters = tally_ondemand_count_counters(papi->ondemand);
	papi_serve_demands(papi);
	access_changed(papi);
}

static void client_gone(void *state, const struct agent_client *client)
{
	struct papi *papi = state;

	if ((size_t)client->slot < papi->readers.n) {
		tally_reader_free(papi->readers.items[client->slot]);
		papi->readers.items[client->slot] = NULL;
	}
}

static void work(void *state)
{
	struct papi *papi = state;

	if (tally_ondemand_deadline(papi->ondemand) != TALLY_NEVER)
		tally_ondemand_work(papi->ondemand);
	papi_release_work(papi);
}

static uint64_t deadline(void *state)
{
	const struct papi *papi = state;
	uint64_t for_lock_ns = papi->arbiter ? tally_arbiter_deadline(papi->arbiter) : TALLY_NEVER;

	return TALLY_MIN(tally_ondemand_deadline(papi->ondemand), for_lock_ns);
}

static void stored(void *state, const struct agent_client *client, const struct agent_metric *metric,
		   const struct tally_err *failure)
{
	const struct papi *papi = state;

	/* Nobody else could read the note. */
	if (client->may_read)
		tally_ondemand_note_store(papi->ondemand, client->uid, strrchr(metric->name, '.') + 1,
					  failure);
}

const struct agent_tree agent_papi_tree = {
	.start = start,
	.stop = stop,
	.configure = configure,
	.access_changed = access_changed,
	.client_gone = client_gone,
	.work = work,
	.deadline = deadline,
	.before_fetch = papi_before_fetch,
	.before_read = papi_before_read,
	.stored = stored,
	.explain = papi_explain,
};
