/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The one way from settings and a list of events to watches, for the agent, `check` and `stat` alike. */

#include "config/syntax.h"
#include "count/engine.h"

enum tally_purpose {
	TALLY_FOR_CONFIG, /* counted all the time: the config's events, and enabled ones after a restart */
	TALLY_FOR_ENABLE, /* a store to papi.control.enable */
	TALLY_FOR_RESET,  /* a store to papi.control.reset, which starts events as a fetch would */
	TALLY_FOR_FETCH,
	TALLY_FOR_CGROUP,
	TALLY_FOR_LEDGER, /* system-wide counters that are credited to cgroups */
	TALLY_FOR_PROCESS,
	TALLY_FOR_STAT,
};

struct tally_policy tally_policy_for(const struct tally_settings *settings, enum tally_purpose purpose);
struct tally_engine_settings tally_engine_settings_for(const struct tally_settings *settings,
						       const struct tally_cpuset *online,
						       size_t max_descriptors);

/* Events that are planned together, and so take as few groups as possible. All zeros is empty. */
struct tally_request {
	TALLY_LIST(struct tally_event *) events;
	TALLY_LIST(struct tally_watch **) homes;
	bool out_of_memory;
};

/* *home gets the event's watch, if the request succeeds. */
void tally_request_add(struct tally_request *request, struct tally_event *event, struct tally_watch **home);
/* As tally_watch_open(). It leaves the request empty. */
MUST_CHECK int tally_request_open(struct tally_request *request, struct tally_target *target,
				  struct tally_policy policy, struct tally_err *err);
