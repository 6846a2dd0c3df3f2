/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/papi/internal.h"
#include "kernel/kernel.h"

static int fetch_active(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct papi *papi = metric->data;

	agent_put_integer(fetch, (int)PM_IN_NULL, papi->arbiter && tally_arbiter_is_released(papi->arbiter));
	return 0;
}

static int fetch_holders(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct papi *papi = metric->data;

	if (papi->arbiter)
		tally_arbiter_describe(papi->arbiter, fetch->client->uid, &papi->text);
	return papi_put_text(papi, fetch);
}

static const struct agent_metric_ops active_ops = { .fetch = fetch_active };
static const struct agent_metric_ops holders_ops = { .fetch = fetch_holders };

static const struct agent_metric metrics[] = {
	{
		.name = "tally.release.active",
		.type = PM_TYPE_U32,
		.semantics = PM_SEM_INSTANT,
		.help = "1 while the hardware counters are released to another program",
		.ops = &active_ops,
	},
	{
		.name = "tally.release.holders",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_INSTANT,
		.help = "The processes that the counters are released to",
		.long_help =
			"Root sees each process's PID, command and uid, and those that the config does not\n"
			"allow. Others see their own processes, and how many more there are.",
		.ops = &holders_ops,
	},
};

static int may_release(void *data, uid_t uid, gid_t gid)
{
	struct agent *agent = data;

	if (uid == TALLY_UNKNOWN_ID)
		return agent_config(agent)->access.release.n == 0;
	return agent_user_may(agent, uid, gid, TALLY_MAY_RELEASE);
}

static void tell_agent(struct papi *papi)
{
	agent_set_released(papi->agent, tally_arbiter_is_released(papi->arbiter));
}

static void on_ready(void *data)
{
	struct papi *papi = data;

	tally_arbiter_work(papi->arbiter);
	tell_agent(papi);
}

int papi_release_start(struct papi *papi, struct tally_err *err)
{
	struct tally_ctx *ctx = agent_ctx(papi->agent);
	struct tally_err why;

	tally_buf_printf(&papi->text, "%s/" TALLY_LOCK_FILE, agent_pmdas_dir(papi->agent));
	if (papi->text.failed)
		return tally_no_memory(err);
	if (tally_arbiter_new(ctx, papi->text.text, may_release, papi->agent, &papi->arbiter, &why) < 0)
		tally_log(ctx, TALLY_LOG_ERROR, "%s; releases will not work", why.text);
	tally_buf_clear(&papi->text);
	if (papi->arbiter) {
		if (agent_add_fd(papi->agent, tally_arbiter_fd(papi->arbiter), on_ready, papi) < 0)
			return tally_no_memory(err);
		tell_agent(papi);
	}
	return papi_add_metrics(papi, metrics, TALLY_COUNT_OF(metrics), err);
}

void papi_release_stop(struct papi *papi)
{
	if (papi->arbiter)
		agent_remove_fd(papi->agent, tally_arbiter_fd(papi->arbiter));
	tally_arbiter_free(papi->arbiter);
}

void papi_release_work(struct papi *papi)
{
	if (!papi->arbiter)
		return;

	if (tally_is_past(agent_ctx(papi->agent), tally_arbiter_deadline(papi->arbiter)))
		on_ready(papi);
	if (tally_arbiter_is_released(papi->arbiter) && agent_is_settled(papi->agent))
		tally_arbiter_confirm(papi->arbiter);
}

void papi_release_recheck(struct papi *papi)
{
	if (!papi->arbiter)
		return;
	tally_arbiter_recheck(papi->arbiter);
	tell_agent(papi);
}

void papi_before_fetch(void *state, struct agent_fetch *fetch)
{
	struct papi *papi = state;

	if (!papi->arbiter)
		return;
	tally_arbiter_refresh(papi->arbiter);
	tell_agent(papi);
}
