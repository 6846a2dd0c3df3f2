/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "plan/plan.h"
#include "plan/reason.h"

/* trial.c: questions to the kernel. Nothing that they open outlives them, bar plan->probes and core_fd. */

/* Whether the kernel takes this event at all, in the plan's place. 0 or -errno. */
int tally_trial_open(struct tally_plan *plan, const struct tally_part *part);

/*
 * Whether `n` groups, from `first` on and wrapping round, are on the PMU at once, beside the plan's pinned
 * groups and `fillers` more events.
 */
bool tally_trial_fits(struct tally_plan *plan, size_t first, size_t n, unsigned fillers);

/* A pinned group or a breakpoint: on the PMU always, or not at all. */
bool tally_group_is_pinned(const struct tally_plan_group *group);

/* pack.c: first-fit packing of parts into a plan's new groups. */

/* Fills an empty list with the parts that are in no new group yet. */
MUST_CHECK int tally_pack_unpacked(const struct tally_plan *plan, const tally_parts *parts, tally_parts *out);

/* Puts the parts that have no group yet into one group. -ENOSPC if even an empty one cannot run with them. */
MUST_CHECK int tally_pack_together(struct tally_plan *plan, const tally_parts *parts);
/* The same, each wherever it fits. After a failure some may be placed. */
MUST_CHECK int tally_pack_apart(struct tally_plan *plan, const tally_parts *parts);
/* Takes parts out of their groups again. */
void tally_pack_undo(struct tally_plan *plan, const tally_parts *parts);

bool tally_parts_have(const tally_parts *parts, const struct tally_part *part);

/* duty.c */

/* Sets the duty cycle that each of the plan's groups can expect. */
void tally_plan_expect_duties(struct tally_plan *plan);

/* admit.c: whether what has just been packed may stay, and the reason if not. */

/* 0, or a refusal's code with its reason. */
MUST_CHECK int tally_admit(struct tally_plan *plan, const tally_parts *added, struct tally_buf *reason);

/* For parts that cannot run even in a group of their own. Returns the refusal's code. */
MUST_CHECK int tally_explain_no_room(const struct tally_plan *plan, const tally_parts *parts,
				     struct tally_buf *reason);
