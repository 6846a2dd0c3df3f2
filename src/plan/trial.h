/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The planner's questions to the kernel. Nothing that they open outlives them, bar plan->probes and
 * plan->core_fd. */

#include "plan/plan.h"

/* Whether the kernel takes this event at all, in the plan's place. 0 or -errno. */
int tally_trial_open(struct tally_plan *plan, const struct tally_part *part);

/*
 * Whether `n` groups, from `first` on and wrapping round, are on the PMU at once, beside the plan's pinned
 * groups and `fillers` more events.
 */
bool tally_trial_fits(struct tally_plan *plan, size_t first, size_t n, unsigned fillers);

/* A pinned group or a breakpoint: on the PMU always, or not at all. */
bool tally_group_is_pinned(const struct tally_plan_group *group);
