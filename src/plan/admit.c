/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/admit.h"

#include "plan/duty.h"
#include "plan/pack.h"
#include "plan/reason.h"
#include "plan/trial.h"

enum rivals {
	ALL_GROUPS,
	PINNED_GROUPS,
	GUARDED_GROUPS
};

static size_t name_rivals(const struct tally_plan *plan, enum rivals which, const tally_parts *except,
			  struct tally_buf *out)
{
	struct tally_name_list names = { .out = out };

	for (size_t g = 0; g < plan->groups.n; g++) {
		const struct tally_plan_group *group = &plan->groups.items[g];

		if ((which == PINNED_GROUPS && !tally_group_is_pinned(group)) ||
		    (which == GUARDED_GROUPS && !group->guarded))
			continue;
		for (size_t i = 0; i < group->parts.n; i++)
			if (!except || !tally_parts_have(except, group->parts.items[i]))
				tally_name_list_add(&names, group->parts.items[i]->name);
	}
	tally_name_list_end(&names);
	return names.n;
}

int tally_explain_no_room(const struct tally_plan *plan, struct tally_buf *reason)
{
	struct tally_buf names = { 0 };
	bool ours = name_rivals(plan, PINNED_GROUPS, NULL, &names) > 0;

	if (plan->kind == TALLY_KIND_BREAKPOINT)
		tally_buf_printf(reason,
				 "no hardware breakpoint is free, and they cannot be shared in time: it "
				 "clashes with %s",
				 ours ? names.text : "another program's, such as a debugger's");
	else if (ours)
		tally_buf_printf(reason, "no counter that it can use is free: it clashes with the pinned %s",
				 tally_buf_text(&names));
	else if (plan->leftovers)
		tally_buf_printf(
			reason,
			"system-wide events hold every counter that it can use, and the kernel puts them "
			"before a process's; take a release ('pmtally release') or set reserve_counters");
	else
		tally_buf_printf(reason, "it opens but cannot run: another program or the NMI watchdog holds "
					 "every counter that it can use");
	tally_buf_free(&names);
	return ours ? -ENOSPC : -EBUSY;
}

/* A new pinned event must leave each running group room to take its turn. */
static bool shuts_out_a_resident(struct tally_plan *plan)
{
	for (size_t i = 0; i < plan->groups.n; i++)
		if (plan->groups.items[i].resident && !tally_trial_fits(plan, i, 1, 0))
			return true;
	return false;
}

static bool breaks_a_floor(struct tally_plan *plan, const double *floors)
{
	bool guarded = false;

	for (size_t i = 0; i < plan->groups.n && plan->groups.items[i].resident; i++)
		guarded |= floors[i] > 0;
	if (!guarded)
		return false;
	if (plan->duty_floor >= 1)
		return !tally_trial_fits(plan, 0, plan->groups.n, 0);
	tally_plan_expect_duties(plan);
	for (size_t i = 0; i < plan->groups.n && plan->groups.items[i].resident; i++)
		if (plan->groups.items[i].duty < floors[i] - 1e-9)
			return true;
	return false;
}

int tally_admit(struct tally_plan *plan, const tally_parts *added, const double *floors,
		struct tally_buf *reason)
{
	if (added->n == 0 || (plan->kind != TALLY_KIND_CORE && plan->kind != TALLY_KIND_UNCORE))
		return 0;
	if ((plan->no_multiplex || plan->reserve) &&
	    !tally_trial_fits(plan, 0, plan->groups.n, plan->reserve)) {
		struct tally_buf names = { 0 };

		if (plan->reserve)
			tally_buf_printf(reason,
					 "%u counters are reserved for users, and it does not fit the rest",
					 plan->reserve);
		else
			tally_buf_printf(reason, "multiplexing is off, and it does not fit the PMU");
		if (name_rivals(plan, ALL_GROUPS, added, &names) > 0)
			tally_buf_printf(reason, ": it clashes with %s", tally_buf_text(&names));
		tally_buf_free(&names);
		return -ENOSPC;
	}
	if ((added->items[0]->encoding.flags & TALLY_PINNED) && shuts_out_a_resident(plan)) {
		tally_buf_printf(reason, "pinned, it would stop events that are counting: it clashes with ");
		name_rivals(plan, ALL_GROUPS, added, reason);
		return -ENOSPC;
	}
	if (breaks_a_floor(plan, floors)) {
		tally_buf_printf(reason, "it would lower the duty cycle of ");
		name_rivals(plan, GUARDED_GROUPS, added, reason);
		return -ENOSPC;
	}
	return 0;
}
