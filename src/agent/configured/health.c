/* SPDX-License-Identifier: GPL-2.0-or-later */
/* tally.config.counted and .uncounted: whether the agent counts what its config asks, as numbers for alarms.
 */
#include "agent/configured/configured.h"

enum verdict {
	COUNTED,
	UNCOUNTED,
};

static void judge_all(const struct configured *configured, size_t n[2])
{
	const struct tally_config *config = agent_config(configured->agent);
	struct tally_status status;

	n[UNCOUNTED] = config->n_syntax_errors;
	for (size_t i = 0; i < configured->live.n; i++) {
		counted_status(configured->live.items[i], &status);
		n[status.state == TALLY_REFUSED || status.state == TALLY_LOST ? UNCOUNTED : COUNTED]++;
	}
	for (size_t i = 0; i < config->derived.n; i++)
		n[UNCOUNTED] += config->derived.items[i].refusal != NULL;
	for (size_t i = 0; i < config->cgroups.n; i++)
		for (size_t e = 0; e < config->cgroups.items[i].events.n; e++)
			n[config->cgroups.items[i].events.items[e].event ? COUNTED : UNCOUNTED]++;
}

static int fetch_number(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	size_t n[2] = { 0 };

	judge_all(metric->data, n);
	agent_put_integer(fetch, (int)PM_IN_NULL, n[metric->index]);
	return 0;
}

int health_start(struct configured *configured, struct tally_err *err)
{
	static const struct agent_metric_ops ops = { .want = counted_want_states, .fetch = fetch_number };
	static const struct agent_metric metrics[] = {
		[COUNTED] = { .name = "tally.config.counted",
			      .type = PM_TYPE_U32,
			      .semantics = PM_SEM_INSTANT,
			      .help = "Events of the config that are counted",
			      .long_help =
				      "It includes events that are released for now, and those that the\n"
				      "config asks of each job. If it is 0, the node counts nothing.",
			      .ops = &ops },
		[UNCOUNTED] = { .name = "tally.config.uncounted",
				.type = PM_TYPE_U32,
				.semantics = PM_SEM_INSTANT,
				.help = "Events of the config that are refused or lost, and its errors",
				.long_help = "tally.event.reason and tally.config.messages give the causes.",
				.ops = &ops },
	};

	return agent_metrics_add(configured->agent, metrics, TALLY_COUNT_OF(metrics), configured, err);
}
