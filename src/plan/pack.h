/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* First-fit packing of parts into a plan's new groups. */

#include "plan/plan.h"

/* The new group that has this part, or NULL. */
struct tally_plan_group *tally_pack_find(const struct tally_plan *plan, const struct tally_part *part);

/* Puts the parts that have no group yet into one group. -ENOSPC if even an empty one cannot run with them. */
MUST_CHECK int tally_pack_together(struct tally_plan *plan, const tally_parts *parts);
/* The same, each wherever it fits. After a failure some may be placed. */
MUST_CHECK int tally_pack_apart(struct tally_plan *plan, const tally_parts *parts);
/* Takes parts out of their groups again. */
void tally_pack_undo(struct tally_plan *plan, const tally_parts *parts);

bool tally_parts_have(const tally_parts *parts, const struct tally_part *part);
