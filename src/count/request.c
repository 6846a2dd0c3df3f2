/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/request.h"

#include <stdlib.h>

struct tally_policy tally_policy_for(const struct tally_settings *settings, enum tally_purpose purpose)
{
	bool for_job = purpose == TALLY_FOR_CGROUP || purpose == TALLY_FOR_PROCESS;
	struct tally_policy policy = {
		.all_or_nothing = purpose == TALLY_FOR_ENABLE || purpose == TALLY_FOR_RESET,
		/* For cgroups `yield` alone decides. */
		.no_multiplex =
			!settings->multiplex && purpose != TALLY_FOR_CGROUP && purpose != TALLY_FOR_LEDGER,
		.guarded = purpose == TALLY_FOR_CONFIG || purpose == TALLY_FOR_ENABLE ||
			   purpose == TALLY_FOR_LEDGER,
		.pinned = for_job && settings->yield == TALLY_YIELD_CONFIGURED,
		/* A count that began late would pass for all of a job or a run. */
		.retry = !for_job && purpose != TALLY_FOR_STAT,
	};

	if (purpose == TALLY_FOR_FETCH || purpose == TALLY_FOR_RESET)
		policy.duty_floor = settings->duty_floor;
	else if ((for_job || purpose == TALLY_FOR_LEDGER) && settings->yield == TALLY_YIELD_JOBS)
		policy.duty_floor = 1;
	return policy;
}

struct tally_engine_settings tally_engine_settings_for(const struct tally_settings *settings,
						       const struct tally_cpuset *online,
						       size_t max_descriptors)
{
	struct tally_engine_settings result = {
		.cpus = *online,
		.reserve_counters = settings->reserve_counters,
		.max_descriptors = max_descriptors,
		.plain_reads = !settings->batch_reads,
	};

	tally_cpuset_subtract(&result.cpus, &settings->excluded_cpus);
	return result;
}

void tally_request_add(struct tally_request *request, struct tally_event *event, struct tally_watch **home)
{
	if (tally_list_push(&request->events, event) < 0 || tally_list_push(&request->homes, home) < 0)
		request->out_of_memory = true;
}

int tally_request_open(struct tally_request *request, struct tally_target *target, struct tally_policy policy,
		       struct tally_err *err)
{
	AUTO_FREE struct tally_event **events = request->events.items;
	AUTO_FREE struct tally_watch ***homes = request->homes.items;
	bool out_of_memory = request->out_of_memory;
	size_t n = request->events.n;

	*request = (struct tally_request){ 0 };
	if (n == 0 && !out_of_memory)
		return 0;

	AUTO_FREE struct tally_watch **watches = tally_array_new(n, sizeof(*watches));

	if (!watches || out_of_memory)
		return tally_no_memory(err);

	int rc = tally_watch_open(target, events, n, &policy, watches, err);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < n; i++)
		*homes[i] = watches[i];
	return 0;
}
