/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The events that the config counts all the time: perfevent.*, tally.cpu.*, tally.memory.*, tally.energy.*
 * and tally.node.*. */

#include "agent/configured/numbering.h"
#include "agent/internal.h"
#include "base/map.h"

struct configured;

/* One configured event. It stays, without a watch, when a reload removes it. */
struct counted {
	struct tally_watch *watch; /* NULL if it is refused by name */
	bool by_package, energy;
	struct configured *owner;
	const struct tally_config_event *entry; /* NULL while it is not in the config */
	const struct agent_metric *value, *duty, *total;
	struct numbering numbering;
	bool unlisted;	       /* in perfevent.*, and it has never counted */
	bool unserved, is_new; /* it has no metric; its watch is being opened */
	char *unserved_reason;
	uint32_t gaps; /* while it has no watch */
	enum tally_state logged;
	TALLY_LIST(struct tally_sample) coarse; /* energy, as clients without access see it */
	struct tally_sample coarse_total;
	bool has_coarse_total;
};

struct package {
	int number;
	bool online;
	struct tally_cpuset cpus; /* also those that have left, whose counts are still in its total */
};

struct derived;

struct configured {
	struct agent *agent;
	struct tally_map by_name;
	TALLY_LIST(struct counted *) all;
	TALLY_LIST(struct counted *) live; /* as the config's counters, then its portable metrics */
	TALLY_LIST(struct derived *) derived;
	TALLY_LIST(struct package) packages;
	struct agent_indom *package_indom;

	uint64_t coarse_until_ns;
	uint64_t coarse_serial; /* of the fetch that is to renew the coarse energy */
	uint64_t active, active_generation, logged_generation;
};

/* counted.c */
void counted_configure(struct configured *configured);
void counted_show_changes(struct configured *configured); /* in the log and the name space */
void counted_status(const struct counted *counted, struct tally_status *out);
/* An agent_metric_ops.want for metrics that depend on the state of every event. */
int counted_want_states(const struct agent_metric *metric, struct agent_fetch *fetch);
void counted_free(struct counted *counted);

/* samples.c */
void counted_want(struct counted *counted, struct agent_fetch *fetch);
/* For each CPU or package that has a value, in rising order. Borrowed until the next call. */
size_t counted_samples(struct counted *counted, struct agent_fetch *fetch, const struct tally_sample **out);
extern const struct agent_metric_ops counted_metric_ops, counted_total_ops;

/* perfevent.c */
MUST_CHECK int perfevent_start(struct configured *configured, struct tally_err *err);
MUST_CHECK int perfevent_serve(struct counted *counted, struct tally_err *err);
/* Adds the metric base.value, as described, with an instance domain of its own. */
MUST_CHECK int perfevent_add_value(struct agent *agent, const char *base,
				   const struct agent_indom_ops *instances, struct agent_metric *metric,
				   const struct agent_metric **out, struct tally_err *err);
#define PERFEVENT_INDOM_HELP "The CPUs on which the event is counted"

/* health.c */
MUST_CHECK int health_start(struct configured *configured, struct tally_err *err);

/* portable.c */
MUST_CHECK int portable_start(struct configured *configured, struct tally_err *err);
MUST_CHECK int portable_follow_packages(struct configured *configured);
MUST_CHECK int portable_serve(struct counted *counted, struct tally_err *err);

/* derived.c */
void derived_remember(struct configured *configured); /* before the counted events change */
void derived_configure(struct configured *configured);
size_t derived_count(const struct configured *configured);
void derived_explain(struct configured *configured, struct agent_fetch *fetch);
void derived_free(struct derived *derived);
