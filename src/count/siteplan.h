/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One PMU's plan for sites that are alike: they want the same counters and already hold the same groups. */

#include "count/internal.h"

struct site_plan {
	struct tally_target *target;
	const struct tally_part *pmu; /* any part on it */
	uint64_t signature;
	TALLY_LIST(size_t) sites;
	size_t site;				 /* the one that stands for all */
	TALLY_LIST(struct tally_watch *) owners; /* of the plan's units */
	struct tally_plan plan;
	bool pinned;
	double open_fraction; /* of the time in which the PMU is open to this target at all */
};

/* Sets the plan up for its target, PMU and sites. Units are the caller's to add. */
void tally_site_plan_prepare(struct site_plan *alike, const struct tally_policy *policy);
/* Lets the plan know of the groups that a target already has on its sites. */
MUST_CHECK int tally_site_plan_meet(struct site_plan *alike, const struct tally_target *target);
/* Plans the units beside the target's own groups. */
MUST_CHECK int tally_site_plan_run(struct site_plan *alike);
/* Gives the cells of every site their assignments. */
MUST_CHECK int tally_site_plan_commit(const struct site_plan *alike);
void tally_site_plan_free(struct site_plan *alike);
