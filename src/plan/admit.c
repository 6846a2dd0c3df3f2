/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/internal.h"

enum conflicts {
	ALL_GROUPS,
	PINNED_GROUPS,
	GUARDED_GROUPS
};

static bool meets_watchdog(const tally_parts *parts)
{
	for (size_t i = 0; i < parts->n; i++)
		if (tally_watchdog_competes(parts->items[i]))
			return true;
	return false;
}

/* Appends `before` and the names of the events that `parts` conflict with, if there are any. */
static bool name_conflicts(const struct tally_plan *plan, enum conflicts which, const tally_parts *parts,
			   const char *before, struct tally_buf *out)
{
	AUTO_BUF struct tally_buf text = { 0 };
	struct tally_name_list names = { .out = &text };
	bool watchdog = meets_watchdog(parts);

	for (size_t g = 0; g < plan->groups.n; g++)
		watchdog |= meets_watchdog(&plan->groups.items[g].parts);
	if (watchdog && which == ALL_GROUPS)
		tally_name_list_add(&names, "the NMI watchdog");
	for (size_t g = 0; g < plan->groups.n; g++) {
		const struct tally_plan_group *group = &plan->groups.items[g];

		if ((which == PINNED_GROUPS && !tally_group_is_pinned(group)) ||
		    (which == GUARDED_GROUPS && !group->guarded))
			continue;
		for (size_t i = 0; i < group->parts.n; i++)
			if (!tally_parts_have(parts, group->parts.items[i]))
				tally_name_list_add(&names, group->parts.items[i]->name);
	}
	tally_name_list_end(&names);
	if (names.n > 0)
		tally_buf_printf(out, "%s%s", before, tally_buf_text(&text));
	out->failed |= text.failed;

	return names.n > 0;
}

int tally_explain_no_room(const struct tally_plan *plan, const tally_parts *parts, struct tally_buf *reason)
{
	bool breakpoint = plan->kind == TALLY_KIND_BREAKPOINT, watchdog = meets_watchdog(parts);

	tally_buf_printf(reason, breakpoint ? "no hardware breakpoint is free, and they cannot be multiplexed"
					    : "no counter that it can use is free");
	if (name_conflicts(plan, PINNED_GROUPS, parts,
			   breakpoint ? ": it conflicts with " : ": it conflicts with the pinned ", reason)) {
		tally_buf_printf(reason, "%s", watchdog ? ", and with the NMI watchdog" : "");
		return -ENOSPC;
	}
	if (breakpoint)
		tally_buf_printf(reason, ": another program has them, such as a debugger");
	else if (plan->leftovers && parts->items[0]->barred == TALLY_ALL_BARRED)
		tally_buf_printf(reason,
				 ": it needs one fixed counter, and a system-wide event has that; release "
				 "the counters with 'pmtally release'");
	else if (plan->leftovers)
		tally_buf_printf(reason,
				 ": system-wide events%s have them, and the kernel schedules those before a "
				 "process's; use 'pmtally release', or set reserve_counters",
				 watchdog ? " and the NMI watchdog" : "");
	else
		tally_buf_printf(reason, ": %s has them",
				 watchdog ? "the NMI watchdog or another program" : "another program");
	return -EBUSY;
}

/* The kernel fills the lowest counters first, so the upper ones stay unused while as many are free. */
static unsigned counters_to_avoid(const struct tally_plan *plan)
{
	for (size_t g = 0; g < plan->groups.n; g++) {
		for (size_t i = 0; i < plan->groups.items[g].parts.n; i++) {
			const struct tally_part *part = plan->groups.items[g].parts.items[i];

			if (part->encoding.flags & TALLY_EXCLUDE_KERNEL && tally_unsound_counters(part))
				return tally_unsound_counters(part);
		}
	}
	return 0;
}

/* A new pinned event must leave each running group room to be scheduled. */
static bool shuts_out_a_resident(struct tally_plan *plan)
{
	for (size_t i = 0; i < plan->groups.n; i++)
		if (plan->groups.items[i].resident && !tally_trial_fits(plan, i, 1, 0))
			return true;
	return false;
}

static bool breaks_a_floor(struct tally_plan *plan)
{
	bool guarded = false;

	for (size_t i = 0; i < plan->groups.n && plan->groups.items[i].resident; i++)
		guarded |= plan->groups.items[i].floor > 0;
	if (!guarded)
		return false;
	if (plan->duty_floor >= 1)
		return !tally_trial_fits(plan, 0, plan->groups.n, 0);
	tally_plan_expect_duties(plan);
	for (size_t i = 0; i < plan->groups.n && plan->groups.items[i].resident; i++)
		if (plan->groups.items[i].duty < plan->groups.items[i].floor - 1e-9)
			return true;
	return false;
}

int tally_admit(struct tally_plan *plan, const tally_parts *added, struct tally_buf *reason)
{
	if (added->n == 0 || (plan->kind != TALLY_KIND_CORE && plan->kind != TALLY_KIND_UNCORE))
		return 0;

	unsigned avoided = counters_to_avoid(plan), spare = TALLY_MAX(plan->reserve, avoided);

	if ((plan->no_multiplex || spare) && !tally_trial_fits(plan, 0, plan->groups.n, spare)) {
		if (avoided > plan->reserve)
			tally_buf_printf(
				reason,
				"only %d of this CPU's counters work with :u, and it does not fit those",
				TALLY_SOUND_COUNTERS);
		else if (plan->reserve)
			tally_buf_printf(reason,
					 "%u counters are reserved for users, and it does not fit the rest",
					 plan->reserve);
		else
			tally_buf_printf(reason, "multiplexing is off, and it does not fit the PMU");
		name_conflicts(plan, ALL_GROUPS, added, ": it conflicts with ", reason);
		return -ENOSPC;
	}
	if ((added->items[0]->encoding.flags & TALLY_PINNED) && shuts_out_a_resident(plan)) {
		tally_buf_printf(reason, "pinning it would stop events that are counting");
		name_conflicts(plan, ALL_GROUPS, added, ": it conflicts with ", reason);
		return -ENOSPC;
	}
	if (breaks_a_floor(plan)) {
		tally_buf_printf(reason, "it would lower the duty cycle");
		name_conflicts(plan, GUARDED_GROUPS, added, " of ", reason);
		return -ENOSPC;
	}
	return 0;
}
