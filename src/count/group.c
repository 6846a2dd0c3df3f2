/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/internal.h"

#include <stdlib.h>

static struct tally_kernel *kernel_of(const struct group *group)
{
	return group->target->engine->ctx->kernel;
}

void tally_group_enable(const struct group *group, bool on)
{
	struct tally_kernel *kernel = kernel_of(group);

	for (size_t i = 0; i < group->n && !on; i++)
		if (group->members[i].counter &&
		    cell_at(group->members[i].counter, group->site)->group == group)
			tally_ledger_follow(group->members[i].counter, group->site, false);
	/* The timer runs only inside the group's time, so that it never makes it look multiplexed. */
	if (group->core_timer.n > 0 && !on)
		kernel->enable(kernel, group->core_timer.fds[0], false);
	/* A failure shows at the next read, as times that do not move. */
	if (group->leader.source == TALLY_SOURCE_PERF)
		kernel->enable(kernel, group->members[0].fd, on);
	if (group->core_timer.n > 0 && on)
		kernel->enable(kernel, group->core_timer.fds[0], true);
}

void tally_group_set_state(struct group *group, enum group_state state)
{
	group->state = state;
	for (size_t i = 0; i < group->n; i++)
		if (group->members[i].total)
			group->members[i].total->is_current = state == GROUP_RUNNING;
}

struct member *tally_group_member(struct group *group, struct counter *counter)
{
	size_t *at = &counter->member_hint;

	if (*at >= group->n || group->members[*at].counter != counter)
		for (*at = group->n - 1; group->members[*at].counter != counter;)
			--*at;
	return &group->members[*at];
}

void tally_group_leave(struct group *group, struct counter *counter)
{
	struct cell *cell = cell_at(counter, group->site);
	struct member *member = tally_group_member(group, counter);

	tally_ledger_follow(counter, group->site, false);
	member->total->is_current = cell->ended;
	member->total = NULL;
	member->counter = NULL;
	if (cell->held_back && cell->trouble == TROUBLE_NONE) /* it was to stay in this group */
		tally_schedule_retry(group->target->engine);
	cell->enabled_ns += group->last.enabled_ns;
	cell->running_ns += group->last.running_ns;
	cell->group = NULL;
}

void tally_group_close_member(struct group *group, size_t index)
{
	if (group->members[index].counter)
		tally_group_leave(group, group->members[index].counter);
	if (group->in_bpf_map) /* the map lets go of it only later, and it must not keep a counter until then
				*/
		kernel_of(group)->enable(kernel_of(group), group->members[index].fd, false);
	kernel_of(group)->close(kernel_of(group), group->members[index].fd);
	tally_close_gap(group->members, &group->n, index, sizeof(group->members[0]));
	group->target->engine->stats.descriptors--;
}

static void forget(struct group *group)
{
	tally_group_dequeue(group);
	tally_core_timer_close(&group->core_timer, kernel_of(group));
	tally_list_drop(&group->target->sites[group->site].groups, group);
	tally_assignment_unref(group->assignment);
	group->target->engine->stats.groups--;
	free(group);
}

void tally_group_close(struct group *group)
{
	while (group->n > 0) /* members first, or the kernel schedules them singly */
		tally_group_close_member(group, group->n - 1);
	forget(group);
}

void tally_group_discard(struct group *group)
{
	tally_fds *closing = &group->target->engine->closing;

	/* Only closing frees a breakpoint, and there are few. */
	if (group->kind == TALLY_KIND_BREAKPOINT || tally_list_reserve(closing, closing->n + group->n) < 0) {
		tally_group_close(group);
		return;
	}
	if (tally_kind_is_scarce(group->kind))
		tally_group_enable(group, false);
	for (size_t i = 0; i < group->n; i++) {
		if (group->members[i].counter)
			tally_group_leave(group, group->members[i].counter);
		closing->items[closing->n++] = group->members[i].fd;
	}
	forget(group);
}

void tally_group_break(struct group *group, uint64_t now_ns)
{
	for (size_t i = 0; i < group->n; i++)
		if (group->members[i].counter)
			tally_cell_broke(group->members[i].counter, group->site, now_ns);
}

/* Reads a group that has just been enabled: that finds a pinned one that cannot run before it passes for
 * counting. */
static void confirm_start(struct group *group, uint64_t now_ns)
{
	struct tally_engine *engine = group->target->engine;

	tally_group_set_state(group, group->target->kind->always_runs ? GROUP_WAITING : GROUP_RUNNING);
	group->alive_at_ns = now_ns;
	group->credited = group->last;
	if (group->read_every_ns)
		engine->timed_read_at_ns = TALLY_MIN(engine->timed_read_at_ns, now_ns + group->read_every_ns);
	if (group->target->kind->always_runs && !tally_group_read(group, now_ns))
		return;
	for (size_t i = 0; i < group->n; i++)
		if (group->members[i].counter) {
			tally_cell_started(group->members[i].counter, group->site, now_ns);
			tally_ledger_follow(group->members[i].counter, group->site, true);
		}
}

void tally_group_resume(struct group *group, uint64_t now_ns)
{
	tally_group_enable(group, true);
	confirm_start(group, now_ns);
}

static void note_failed_open(struct counter *counter, size_t site, int code, bool alone)
{
	struct tally_engine *engine = counter->target->engine;
	struct cell *cell = cell_at(counter, site);

	if (cell->group) { /* it counts on where it is */
		cell->held_back = true;
		return;
	}
	if (code == -ESRCH) {
		tally_cell_end(counter, site);
		return;
	}
	if (!alone) {
		/* It is retried by itself, so that the others' group stays as it is. */
		struct assignment *own = tally_assignment_new(engine, 0, "");

		if (own)
			tally_cell_assign(counter, site, own);
		tally_assignment_unref(own);
	}
	tally_cell_broke(counter, site, tally_now_ns(engine->ctx));
	cell->trouble = TROUBLE_OPEN;
	cell->error = (int16_t)code;
	cell->held_back = true;
	if (code != -ENOENT && code != -EINVAL && code != -EOPNOTSUPP && code != -EACCES && code != -EPERM)
		tally_schedule_retry(engine);
}

static MUST_CHECK int open_member(struct group *group, struct counter *counter)
{
	struct tally_kernel *kernel = kernel_of(group);
	struct tally_open_args open_args = group->target->kind->open_args(group->target, group->site);
	struct tally_encoding encoding = counter->part.encoding;
	struct member member = { .counter = counter, .total = total_at(counter, group->site) };

	if (group->assignment->pinned)
		encoding.flags |= TALLY_PINNED;
	if (encoding.source == TALLY_SOURCE_PERF)
		member.fd = kernel->open(kernel, &encoding, &open_args, group->n ? group->members[0].fd : -1);
	else
		member.fd = kernel->open_register(kernel, &encoding, open_args.cpu);
	if (member.fd < 0)
		return member.fd;

	int rc = 0;

	if (encoding.source != TALLY_SOURCE_PERF) /* a register has been counting since boot */
		rc = kernel->read_register(kernel, member.fd, &encoding, &member.count);
	else if (group->n == 0 && needs_core_timer(counter))
		rc = tally_core_timer_open(&group->core_timer, kernel, encoding, open_args);
	if (rc < 0) {
		tally_core_timer_close(&group->core_timer, kernel);
		kernel->close(kernel, member.fd);
		return rc;
	}
	if (group->n == 0) {
		group->leader = encoding;
		group->kind = counter->part.kind;
	}
	group->gauge |= counter->part.gauge;
	if (counter->part.read_every_ns &&
	    (!group->read_every_ns || counter->part.read_every_ns < group->read_every_ns))
		group->read_every_ns = counter->part.read_every_ns;
	group->members[group->n++] = member;
	group->target->engine->stats.descriptors++;
	return 0;
}

/* The old group stops just before the new one starts, so no count is taken twice and next to none is missed.
 */
static void take_over(struct group *group, uint64_t now_ns)
{
	for (size_t i = 0; i < group->n; i++)
		if (cell_at(group->members[i].counter, group->site)->group)
			tally_group_enable(cell_at(group->members[i].counter, group->site)->group, false);
	if (!group->target->kind->open_args(group->target, group->site).start_on_exec)
		tally_group_enable(group, true);
	for (size_t i = 0; i < group->n; i++) {
		struct cell *cell = cell_at(group->members[i].counter, group->site);

		if (cell->group) {
			cell->group->alive_at_ns = now_ns;
			if (tally_group_read(cell->group, now_ns))
				tally_group_close(cell->group);
		}
		cell->group = group;
		cell->held_back = false;
	}
}

void tally_group_open(struct counter *const *counters, size_t n, size_t site)
{
	struct tally_target *target = counters[0]->target;
	struct assignment *assignment = cell_at(counters[0], site)->assignment;
	struct group *group = calloc(1, sizeof(*group) + n * sizeof(group->members[0]));

	if (!group || tally_list_push(&target->sites[site].groups, group) < 0) {
		free(group);
		for (size_t i = 0; i < n; i++)
			note_failed_open(counters[i], site, -ENOMEM, true);
		return;
	}
	*group = (struct group){ .target = target, .site = site, .assignment = assignment };
	assignment->refs++;
	target->engine->stats.groups++;
	for (size_t i = 0; i < n; i++) {
		int rc = open_member(group, counters[i]);

		if (rc < 0)
			note_failed_open(counters[i], site, rc, n == 1);
	}
	if (group->n == 0) {
		tally_group_close(group);
		return;
	}

	uint64_t now_ns = tally_now_ns(target->engine->ctx);

	take_over(group, now_ns);
	confirm_start(group, now_ns);
}
