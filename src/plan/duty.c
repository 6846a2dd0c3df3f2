/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/internal.h"

/*
 * The kernel takes flexible groups in order until one does not fit, and each tick starts one group further
 * on. So a group's duty cycle is the fraction of starting points from which it is reached.
 */
void tally_plan_expect_duties(struct tally_plan *plan)
{
	struct tally_plan_group *groups = plan->groups.items;
	size_t n = plan->groups.n, n_flexible = 0, run = 0;
	bool rotates = (plan->kind == TALLY_KIND_CORE || plan->kind == TALLY_KIND_UNCORE) && n > 1 &&
		       !tally_trial_fits(plan, 0, n, plan->spare);

	for (size_t i = 0; i < n; i++) {
		bool multiplexed = rotates && !tally_group_is_pinned(&groups[i]);

		n_flexible += multiplexed;
		groups[i].duty = multiplexed ? 0 : 1;
	}
	for (size_t first = 0; rotates && first < n; first++) {
		run = run > 1 ? run - 1 : 1; /* what is left of the last run still fits */
		if (tally_group_is_pinned(&groups[first]))
			continue;
		while (run + 1 < n && tally_trial_fits(plan, first, run + 1, plan->spare))
			run++;
		for (size_t i = 0; i < run; i++)
			if (!tally_group_is_pinned(&groups[(first + i) % n]))
				groups[(first + i) % n].duty += 1 / (double)n_flexible;
	}
}
