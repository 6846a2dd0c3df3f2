/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One PMU's plan for sites that are alike: they want the same counters and already hold the same groups. */

#include "count/internal.h"

struct site_plan {
	uint64_t signature;
	TALLY_LIST(size_t) sites;
	TALLY_LIST(struct tally_watch *) owners; /* of the plan's units */
	struct tally_plan plan;
	bool pinned;
	double open_fraction; /* of the time in which the PMU is open to this target at all */
};

/* Sets the plan up for its sites, with the groups that are already there. Units are the caller's to add. */
MUST_CHECK int tally_site_plan_prepare(struct site_plan *alike, struct tally_target *target,
				       const struct tally_part *pmu, const struct tally_policy *policy);
MUST_CHECK int tally_site_plan_run(struct site_plan *alike, struct tally_target *target);
/* Gives the cells of every site their assignments. */
MUST_CHECK int tally_site_plan_commit(const struct site_plan *alike, struct tally_target *target);
void tally_site_plan_free(struct site_plan *alike);
