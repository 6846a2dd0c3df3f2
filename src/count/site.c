/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Brings one CPU's or one thread's groups into line with what is wanted there. */

#include "count/internal.h"

static bool is_late(const struct tally_target *target, uint64_t deadline_ns)
{
	return deadline_ns != TALLY_NEVER && tally_now_ns(target->engine->ctx) >= deadline_ns;
}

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
	bool may_close = !group->batched || !is_wanted(group);

	for (size_t i = group->n; i-- > 1;) {
		struct member *member = &group->members[i];

		if (member->counter || (member->stopped && !may_close))
			continue;
		member->stopped = true;
		if (may_close)
			tally_group_close_member(group, i);
		else
			kernel->enable(kernel, member->fd, false);
		if (is_late(group->target, deadline_ns))
			return false;
	}
	return true;
}

/* Disabled events hold no counters, and keep their descriptors and a thread's descendants. Breakpoints must
 * close. */
static void give_up(struct group *group)
{
	struct tally_ctx *ctx = group->target->engine->ctx;
	uint64_t now_ns = tally_now_ns(ctx);

	if (!tally_group_read(group, now_ns))
		return;
	tally_group_break(group, now_ns);
	if (group->kind == TALLY_KIND_BREAKPOINT && group->target->kind != TARGET_THREADS) {
		tally_group_close(group);
		return;
	}
	ctx->kernel->enable(ctx->kernel, group->members[0].fd, false);
	tally_group_set_state(group, GROUP_PAUSED);
}

static void follow_release(struct group *group)
{
	struct tally_engine *engine = group->target->engine;

	if (engine->released && group->state != GROUP_PAUSED && tally_kind_is_scarce(group->kind))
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
	       group->target->kind != TARGET_THREADS;
}

static bool needs_opening(const struct counter *counter, size_t site)
{
	const struct cell *cell = &counter->cells[site];

	if (!cell_is_placed(cell) || cell->held_back || cell->ended)
		return false;
	if (counter->target->engine->released && tally_kind_is_scarce(counter->part.kind))
		return false;
	return !cell->group || cell->group->placement != cell->placement || needs_new_leader(cell->group);
}

/* Groups open in the order of their plan, since the kernel's rotation and so their duty cycles follow it. */
static struct placement *next_to_open(const struct tally_target *target, size_t site)
{
	struct placement *first = NULL;

	for (size_t i = 0; i < target->counters.n; i++) {
		struct placement *placement = target->counters.items[i]->cells[site].placement;

		if (needs_opening(target->counters.items[i], site) && (!first || placement->id < first->id))
			first = placement;
	}
	return first;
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
	for (struct placement *next; (next = next_to_open(target, site));)
		tally_group_open(target, site, next);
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
		tally_group_close(group);
	}
}
