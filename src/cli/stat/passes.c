/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Spreads the events over runs of the command, by asking the kernel what fits together. */

#include "cli/cli.h"
#include "cli/stat/request.h"

#include <limits.h>

#define NO_PASS UINT_MAX
#define ON_TRIAL (UINT_MAX - 1)
#define FITS_NOWHERE (UINT_MAX - 2)
#define MAX_MISSES 16 /* after so many sets that do not fit, a pass is taken to be full */

struct planner {
	struct stat_session *session;
	struct tally_target *target;
	unsigned pass, n_misses;
	bool uses_counters; /* the pass does, so far */
};

static void move(const struct stat_session *session, unsigned from, unsigned to)
{
	for (size_t i = 0; i < session->events.n; i++)
		if (session->events.items[i]->pass == from)
			session->events.items[i]->pass = to;
}

/* Whether none of a pass's events is multiplexed. What the PMU does not have takes no room. */
static bool fits(const struct planner *planner, unsigned pass)
{
	struct stat_request request = stat_request_for(planner->session, pass, false);
	AUTO_FREE struct tally_watch **watches =
		cli_allocated(tally_array_new(request.events.n, sizeof(*watches)));
	bool all_fit = true;

	cli_need_memory(request.events.n == 0 ||
			tally_watch_open(planner->target, request.events.items, request.events.n,
					 &request.policy, watches, NULL) == 0);
	for (size_t i = 0; i < request.events.n; i++) {
		struct tally_verdict verdict;

		tally_watch_verdict(watches[i], TALLY_ALL_PARTS, &verdict);
		all_fit = all_fit && verdict.code != -ENOSPC && verdict.code != -EBUSY;
	}
	for (size_t i = 0; i < request.events.n; i++)
		tally_watch_close(watches[i]);
	stat_request_free(&request);
	return all_fit;
}

/* Adds those of the events that have no pass, all or none. False if they did not fit. */
static bool try_to_add(struct planner *planner, struct stat_event *const *events, size_t n)
{
	AUTO_FREE bool *is_new = cli_allocated(tally_array_new(n, sizeof(*is_new)));
	bool needs_counters = false;

	for (size_t i = 0; i < n; i++) {
		is_new[i] = events[i]->pass == NO_PASS;
		needs_counters |=
			is_new[i] && events[i]->event && tally_event_needs_hardware(events[i]->event);
		events[i]->pass = is_new[i] ? planner->pass : events[i]->pass;
	}
	if (!needs_counters || (planner->n_misses < MAX_MISSES && fits(planner, planner->pass))) {
		planner->uses_counters |= needs_counters;
		return true;
	}
	for (size_t i = 0; i < n; i++)
		events[i]->pass = is_new[i] ? NO_PASS : events[i]->pass;
	planner->n_misses += planner->uses_counters;
	return false;
}

/* is_split tells, for each set, that it does not fit even an empty pass. False once no event is left. */
static bool fill_pass(struct planner *planner, bool *is_split)
{
	const struct stat_session *session = planner->session;
	AUTO_FREE bool *waits = cli_allocated(tally_array_new(session->events.n, sizeof(*waits)));
	bool any_left = false;

	for (size_t i = 0; i < session->sets.n; i++) {
		const stat_event_list *members = &session->sets.items[i].members;

		if (is_split[i] || try_to_add(planner, members->items, members->n))
			continue;
		is_split[i] = !planner->uses_counters;
		for (size_t j = 0; j < members->n; j++)
			waits[members->items[j]->index] |= !is_split[i];
	}
	for (size_t i = 0; i < session->events.n; i++) {
		struct stat_event *entry = session->events.items[i];

		if (!waits[i] && !try_to_add(planner, &entry, 1) && !planner->uses_counters)
			entry->pass = FITS_NOWHERE;
		any_left |= entry->pass == NO_PASS;
	}
	return any_left;
}

static void spread(struct stat_session *session, struct tally_target *target)
{
	AUTO_FREE bool *is_split = cli_allocated(tally_array_new(session->sets.n, sizeof(*is_split)));
	unsigned first_pass = session->n_passes;

	for (bool any_left = true; any_left; session->n_passes++) {
		struct planner planner = { session, target, .pass = session->n_passes };

		any_left = fill_pass(&planner, is_split);
		if (!planner.uses_counters && planner.pass > first_pass) {
			move(session, planner.pass, first_pass);
			break;
		}
	}
	move(session, FITS_NOWHERE, first_pass); /* that run will refuse them, and say why */
}

/* If these two fit beside the system-wide events, pinning them takes nothing from those. */
static void keep_ipc_exact(struct stat_session *session, struct tally_target *target)
{
	struct stat_event *pair[] = { stat_find_event(session, "cycles"),
				      stat_find_event(session, "instructions") };
	struct planner planner = { session, target, .pass = 0 };

	if (!pair[0] || !pair[0]->event || !pair[1] || !pair[1]->event || fits(&planner, 0))
		return;
	pair[0]->pass = pair[1]->pass = ON_TRIAL;
	if (fits(&planner, ON_TRIAL)) {
		stat_add_flags(pair[0], TALLY_PINNED);
		stat_add_flags(pair[1], TALLY_PINNED);
	}
	move(session, ON_TRIAL, 0);
}

bool stat_needs_planning(const struct stat_session *session)
{
	const struct stat_options *options = &session->options;
	bool of_threads = options->scope == STAT_COMMAND || options->scope == STAT_PROCESS;
	bool chooses_events = (options->events.n == 0 && of_threads) || options->detail || session->metrics;

	return options->exact || (chooses_events && tally_machine_has_core_pmu(session->machine));
}

void stat_plan_passes(struct stat_session *session, size_t first, struct tally_target *target)
{
	if (!session->options.exact) {
		session->n_passes = 1;
		if (target)
			keep_ipc_exact(session, target);
		return;
	}
	for (size_t i = first; i < session->events.n; i++)
		session->events.items[i]->pass = NO_PASS;
	spread(session, target);
}
