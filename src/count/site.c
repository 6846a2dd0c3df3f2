/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Brings one CPU's or one thread's groups into line with what is wanted there. */

#include "count/internal.h"

#include <stdlib.h>

static bool is_wanted(const struct group *group)
{
	for (size_t i = 0; i < group->n; i++)
		if (group->members[i].counter)
			return true;
	return false;
}

/* Gets rid of the members that nobody wants. False if time ran out: a tracepoint can take long to close. */
static bool prune(struct group *group, uint64_t deadline_ns)
{
	struct tally_kernel *kernel = group->target->engine->ctx->kernel;
	bool may_close = !group->in_bpf_map || !is_wanted(group);

	for (size_t i = group->n; i-- > 1;) {
		struct member *member = &group->members[i];

		if (member->counter || (member->stopped && !may_close))
			continue;
		member->stopped = true;
		if (may_close)
			tally_group_close_member(group, i);
		else
			kernel->enable(kernel, member->fd, false);
		if (tally_is_past(group->target->engine->ctx, deadline_ns))
			return false;
	}
	return true;
}

/* Disabled events hold no counters, and keep their descriptors and a thread's descendants. Breakpoints must
 * close. */
static void give_up(struct group *group)
{
	uint64_t now_ns = tally_now_ns(group->target->engine->ctx);

	if (!tally_group_read(group, now_ns))
		return;
	tally_group_break(group, now_ns);
	if (group->kind == TALLY_KIND_BREAKPOINT && !group->target->kind->inherited) {
		tally_group_close(group);
		return;
	}
	tally_group_enable(group, false);
	tally_group_set_state(group, GROUP_PAUSED);
}

static void follow_release(struct group *group)
{
	struct tally_engine *engine = group->target->engine;

	if (is_released(engine, group->kind) && group->state != GROUP_PAUSED)
		give_up(group);
	else if (!engine->released && group->state == GROUP_PAUSED)
		tally_group_resume(group, tally_now_ns(engine->ctx));
}

/*
 * Only reopening gets rid of a leader. That is worth it where the leader holds a counter; a software group
 * keeps it and so misses no count, and a thread's keeps it because the descendants would be lost.
 */
static bool needs_new_leader(const struct group *group)
{
	return !group->members[0].counter && tally_kind_is_scarce(group->kind) &&
	       !group->target->kind->inherited;
}

static bool needs_opening(const struct counter *counter, size_t site)
{
	const struct cell *cell = cell_at(counter, site);

	if (!cell_is_assigned(cell) || cell->held_back || cell->ended)
		return false;
	if (is_released(counter->target->engine, counter->part.kind))
		return false;
	return !cell->group || cell->group->assignment != cell->assignment || cell->group->worn ||
	       needs_new_leader(cell->group);
}

/*
 * Groups open in the order of their plan, since the kernel's rotation and so their duty cycles follow it. In
 * a group the leader comes first, and then the oldest counter.
 */
static int by_opening_order(const void *a, const void *b, void *site)
{
	const struct counter *x = *(struct counter *const *)a, *y = *(struct counter *const *)b;
	unsigned x_id = cell_at(x, *(size_t *)site)->assignment->id,
		 y_id = cell_at(y, *(size_t *)site)->assignment->id;

	if (x_id != y_id)
		return x_id < y_id ? -1 : 1;
	if (x->part.leads != y->part.leads)
		return x->part.leads ? -1 : 1;
	return (x->serial > y->serial) - (x->serial < y->serial);
}

/* Fills the target's lineup with the counters that are assigned here; with none if all of them are open. */
static size_t line_up(struct tally_target *target, size_t site)
{
	struct counter **lineup = target->lineup.items;
	bool any = false, sorted = true;
	size_t n = 0;

	for (size_t i = 0; i < target->counters.n; i++) {
		struct counter *counter = target->counters.items[i];

		if (!cell_is_assigned(cell_at(counter, site)) || cell_at(counter, site)->ended)
			continue;
		any = any || needs_opening(counter, site);
		lineup[n++] = counter;
		sorted = sorted && (n == 1 || by_opening_order(&lineup[n - 2], &lineup[n - 1], &site) < 0);
	}
	if (any && !sorted)
		qsort_r(lineup, n, sizeof(*lineup), by_opening_order, &site);
	return any ? n : 0;
}

/* Opening one group can close another that it takes members from, so this goes round until all are open. */
static bool open_groups(struct tally_target *target, size_t site, uint64_t deadline_ns)
{
	struct counter *const *lineup = target->lineup.items;
	bool opened = false;

	for (size_t n; (n = line_up(target, site)) > 0;) {
		for (size_t first = 0, end; first < n; first = end) {
			const struct assignment *assignment = cell_at(lineup[first], site)->assignment;
			bool needed = false;

			for (end = first; end < n && cell_at(lineup[end], site)->assignment == assignment;
			     end++)
				needed = needed || needs_opening(lineup[end], site);
			if (!needed)
				continue;
			if (opened && tally_is_past(target->engine->ctx, deadline_ns))
				return false;
			tally_group_open(lineup + first, end - first, site);
			opened = true;
		}
	}
	return true;
}

bool tally_site_reconcile(struct tally_target *target, size_t site, uint64_t deadline_ns)
{
	struct site *here = &target->sites[site];

	if (!here->dirty)
		return true;
	for (size_t i = here->groups.n; i-- > 0;) {
		struct group *group = here->groups.items[i];

		if (!prune(group, deadline_ns))
			return false;
		if (group->n == 1 && !group->members[0].counter)
			tally_group_close(group);
		else
			follow_release(group);
	}
	if (!open_groups(target, site, deadline_ns))
		return false;
	here->dirty = false;
	target->n_dirty--;
	return true;
}

void tally_site_close(struct tally_target *target, size_t site, bool is_break)
{
	struct site *here = &target->sites[site];
	uint64_t now_ns = here->groups.n ? tally_now_ns(target->engine->ctx) : 0;

	while (here->groups.n > 0) {
		struct group *group = here->groups.items[here->groups.n - 1];

		if (!tally_group_read(group, now_ns))
			continue;
		if (is_break)
			tally_group_break(group, now_ns);
		for (size_t i = 0; i < group->n && !is_break; i++)
			if (group->members[i].counter && group->state != GROUP_UNREADABLE)
				tally_cell_end(group->members[i].counter, site);
		tally_group_discard(group);
	}
}
