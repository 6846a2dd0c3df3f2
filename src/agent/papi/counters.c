/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/papi/internal.h"

#include <stdio.h>
#include <string.h>

#define NATIVE_BRANCH "papi.native"
#define MAX_USER_NAMES 512 /* ever; the list that reaches it may still go beyond */
#define MAX_NAME (TALLY_MAX_EVENT_NAME + 32)

static int want(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct papi *papi = metric->data;

	papi->served.items[metric->index].asked = true;
	if (!papi_reader(papi, fetch->client))
		return -ENOMEM;
	return tally_list_push(&papi->wanted, tally_ondemand_demand(papi->ondemand, metric->index));
}

/* All that one fetch starts is one request, so that it takes few groups. */
void papi_before_read(void *state, struct agent_fetch *fetch)
{
	struct papi *papi = state;

	if (papi->wanted.n > 0 && tally_reader_want(papi_reader(papi, fetch->client), papi->wanted.items,
						    papi->wanted.n, fetch->max_age_ns) < 0)
		tally_log(agent_ctx(papi->agent), TALLY_LOG_ERROR,
			  "out of memory: a fetch of papi.* lacks some values");
	papi->wanted.n = 0;
}

static int fetch_total(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct papi *papi = metric->data;
	struct tally_demand *demand = tally_ondemand_demand(papi->ondemand, metric->index);
	uint64_t total;

	if (tally_reader_total(papi_reader(papi, fetch->client), demand, &total) == 0)
		agent_put_integer(fetch, (int)PM_IN_NULL, total);
	return 0;
}

static int fetch_per_cpu(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct papi *papi = metric->data;
	struct tally_demand *demand = tally_ondemand_demand(papi->ondemand, metric->index);

	agent_put_counts(fetch, fetch->samples,
			 tally_reader_samples(papi_reader(papi, fetch->client), demand, fetch->samples));
	return 0;
}

static const struct agent_metric_ops total_ops = { .want = want, .fetch = fetch_total };
static const struct agent_metric_ops per_cpu_ops = { .want = want, .fetch = fetch_per_cpu };

static const struct agent_metric *add(struct papi *papi, const char *branch, const char *leaf,
				      struct agent_metric metric)
{
	const struct agent_metric *added = NULL;
	char name[MAX_NAME];
	struct tally_err err;

	snprintf(name, sizeof(name), "%s.%s", branch, leaf);
	metric.name = name;
	if (agent_metric_add(papi->agent, &metric, &added, &err) < 0)
		tally_log(agent_ctx(papi->agent), TALLY_LOG_WARNING, "cannot serve %s: %s", name, err.text);
	return added;
}

static struct agent_metric counter(struct papi *papi, size_t index, const char *help, const char *unit)
{
	tally_buf_clear(&papi->text);
	tally_buf_printf(
		&papi->text,
		"%s.\nCounted on demand, from when you first enabled or fetched it, or last reset it.\n"
		"If there is no value, tally.event.reason says why; if tally.event.gaps is not 0, the\n"
		"value does not cover all of that time.",
		help);
	return (struct agent_metric){
		.type = PM_TYPE_64,
		.semantics = PM_SEM_COUNTER,
		.units = agent_units(unit),
		.help = help,
		.long_help = tally_buf_text(&papi->text),
		.restricted = true,
		.ops = &total_ops,
		.data = papi,
		.index = index,
	};
}

static void serve_preset(struct papi *papi, size_t index, bool listed)
{
	const struct tally_named *preset = tally_preset(index);
	struct agent_metric total = counter(papi, index, preset->description, preset->unit);
	struct agent_metric per_cpu = total, alias = total;

	total.hidden = per_cpu.hidden = !listed;
	alias.hidden = true;
	per_cpu.ops = &per_cpu_ops;
	per_cpu.indom = agent_cpu_indom(papi->agent);
	papi->served.items[index].metric = add(papi, "papi.system", preset->name, total);
	add(papi, "papi.percpu", preset->name, per_cpu);
	add(papi, "papi.preset", preset->name, alias);
	add(papi, "papi", preset->name, alias);
	if (strcmp(preset->name, "TOT_INS") == 0)
		add(papi, "papi.preset", "total_inst", alias);
}

static bool is_new_name(const struct papi *papi, const char *leaf, char name[MAX_NAME])
{
	snprintf(name, MAX_NAME, NATIVE_BRANCH ".%s", leaf);
	return !agent_metric_is_known(papi->agent, name);
}

static void charge_new_names(struct papi *papi)
{
	struct tally_err err;
	char name[MAX_NAME];
	bool charged = false;

	for (size_t i = papi->served.n; i < tally_ondemand_size(papi->ondemand); i++) {
		const struct tally_demand *demand = tally_ondemand_demand(papi->ondemand, i);
		uid_t uid = tally_demand_creator(demand);

		if (uid != 0 && is_new_name(papi, tally_demand_leaf(demand), name))
			charged |= papi_quota_charge(&papi->quota, uid) == 0;
	}
	if (charged && papi_quota_save(&papi->quota, papi->quota_file, &err) < 0)
		tally_log(agent_ctx(papi->agent), TALLY_LOG_WARNING, "%s", err.text);
}

static void serve_native(struct papi *papi, size_t index, bool listed)
{
	const struct tally_demand *demand = tally_ondemand_demand(papi->ondemand, index);
	struct agent_metric total = counter(papi, index, tally_demand_name(demand), "count");

	total.hidden = !listed;
	papi->served.items[index].metric = add(papi, NATIVE_BRANCH, tally_demand_leaf(demand), total);
}

void papi_serve_demands(struct papi *papi)
{
	charge_new_names(papi);
	for (size_t i = 0; i < tally_ondemand_size(papi->ondemand); i++) {
		const struct tally_demand *demand = tally_ondemand_demand(papi->ondemand, i);
		bool listed = tally_demand_event(demand) != NULL;

		if (i == papi->served.n && tally_list_push(&papi->served, (struct served){ 0 }) < 0) {
			tally_log(agent_ctx(papi->agent), TALLY_LOG_ERROR,
				  "out of memory: some of papi.* is not served");
			break;
		}
		if (papi->served.items[i].metric && papi->served.items[i].listed == listed)
			continue;
		papi->served.items[i].listed = listed;
		if (tally_demand_is_native(demand))
			serve_native(papi, i, listed);
		else
			serve_preset(papi, i, listed);
	}
	tally_buf_clear(&papi->text);
}

/* The set's own limits start afresh at each boot, but names stay for good. */
int papi_check_leaf(void *data, const char *leaf, uid_t uid, struct tally_err *err)
{
	const struct papi *papi = data;
	char name[MAX_NAME];

	if (!is_new_name(papi, leaf, name) || uid == 0)
		return agent_metric_check(papi->agent, name, err);

	size_t n_own = papi_quota_used(&papi->quota, uid),
	       n_all = agent_metric_count(papi->agent, NATIVE_BRANCH);

	if (n_own >= MAX_USER_NAMES)
		return tally_fail(err, -EDQUOT,
				  "%s: you have added %zu metric names on this machine, which is one user's "
				  "limit. Use one of them, or ask root to enable the event once",
				  name, n_own);
	if (n_all >= TALLY_MAX_NATIVES || (n_all >= TALLY_MAX_NATIVES / 2 && n_own >= TALLY_ASSURED_NATIVES))
		return tally_fail(err, -EDQUOT,
				  "%s: %zu such names have been used on this machine. Ask root to enable the "
				  "event once",
				  name, n_all);
	return agent_metric_check(papi->agent, name, err);
}

void papi_explain(void *state, struct agent_fetch *fetch)
{
	struct papi *papi = state;
	const struct tally_reader *reader = fetch->client->may_read ? papi_reader(papi, fetch->client) : NULL;

	for (size_t i = 0; reader && i < papi->served.n; i++) {
		const struct served *served = &papi->served.items[i];
		const struct tally_demand *demand = tally_ondemand_demand(papi->ondemand, i);
		struct tally_demand_status status;

		if (!served->metric || !(served->listed || served->asked))
			continue;
		tally_reader_status(reader, demand, &status);
		tally_reader_holders(reader, demand, &papi->text);
		agent_explain(fetch, &(struct agent_explanation){
					     .metric = served->metric,
					     .watch = tally_demand_watch(demand),
					     .status = { .reason = status.reason,
							 .duty = status.duty,
							 .since_ns = status.since_ns,
							 .gaps = status.gaps },
					     .state = status.state,
					     .holders = tally_buf_text(&papi->text),
				     });
		tally_buf_clear(&papi->text);
	}
}
