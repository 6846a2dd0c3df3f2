/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Whether what has just been packed may stay, and the words if not. */

#include "plan/plan.h"

/* floors[i] is the lowest duty cycle that resident i may be left with. 0, or a refusal's code with its
 * reason. */
MUST_CHECK int tally_admit(struct tally_plan *plan, const tally_parts *added, const double *floors,
			   struct tally_buf *reason);

/* For parts that cannot run even in a group of their own. Returns the refusal's code. */
MUST_CHECK int tally_explain_no_room(const struct tally_plan *plan, const tally_parts *parts,
				     struct tally_buf *reason);
