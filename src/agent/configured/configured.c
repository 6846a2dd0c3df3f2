/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/configured/configured.h"

#include <stdlib.h>

static void stop(void *state)
{
	struct configured *configured = state;

	for (size_t i = 0; i < configured->derived.n; i++)
		derived_free(configured->derived.items[i]);
	for (size_t i = 0; i < configured->all.n; i++)
		counted_free(configured->all.items[i]);
	tally_map_free(&configured->by_name);
	free(configured->all.items);
	free(configured->live.items);
	free(configured->derived.items);
	free(configured->packages.items);
	free(configured);
}

static int start(struct agent *agent, void **state, struct tally_err *err)
{
	struct configured *configured = calloc(1, sizeof(*configured));

	if (!configured)
		return tally_no_memory(err);
	configured->agent = agent;

	if (perfevent_start(configured, err) < 0 || portable_start(configured, err) < 0 ||
	    health_start(configured, err) < 0) {
		stop(configured);
		return err->code;
	}
	*state = configured;
	return 0;
}

static void configure(void *state)
{
	struct configured *configured = state;

	derived_remember(configured);
	if (portable_follow_packages(configured) < 0)
		tally_log(agent_ctx(configured->agent), TALLY_LOG_ERROR, "out of memory for the packages");
	counted_configure(configured);
	derived_configure(configured);
	configured->active_generation = configured->logged_generation = UINT64_MAX;
}

static void work(void *state)
{
	struct configured *configured = state;
	struct tally_engine_stats stats;

	tally_engine_stats(agent_engine(configured->agent), &stats);
	if (stats.generation != configured->logged_generation && agent_is_settled(configured->agent)) {
		configured->logged_generation = stats.generation;
		counted_show_changes(configured);
	}
}

static void explain(void *state, struct agent_fetch *fetch)
{
	struct configured *configured = state;

	for (size_t i = 0; i < configured->live.n; i++) {
		const struct counted *counted = configured->live.items[i];
		struct agent_explanation row = { .metric = counted->value,
						 .watch = counted->watch,
						 .holders = "config" };

		counted_status(counted, &row.status);
		if (row.metric)
			agent_explain(fetch, &row);
	}
	derived_explain(configured, fetch);
}

const struct agent_tree agent_configured_tree = {
	.start = start,
	.stop = stop,
	.configure = configure,
	.work = work,
	.explain = explain,
};
