/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What one run asks of the engine, and which events each run counts. */

#include "cli/stat/stat.h"

struct stat_request {
	struct tally_policy policy;
	TALLY_LIST(struct tally_event *) events;
	stat_event_list entries; /* for each of the events; NULL for one that only keeps a set in one group */
};

struct stat_request stat_request_for(const struct stat_session *session, unsigned pass, bool multiplex);
void stat_request_free(struct stat_request *request);

/*
 * passes.c: gives a pass to the events from `first` on, and raises session->n_passes. With --exact none of
 * them is multiplexed. The target is like those of the runs.
 */
void stat_plan_passes(struct stat_session *session, size_t first, struct tally_target *target);
bool stat_needs_planning(const struct stat_session *session); /* if not, the target may be NULL */
