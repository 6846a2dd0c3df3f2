/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/internal.h"

#include "plan/fit.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#define POWER_CYCLES 0x1e /* on any counter */

static const struct tally_open_args this_thread = { .cpu = -1, .thread = 0, .cgroup_fd = -1 };

/* The events of one trial, each group's leader first. */
struct lineup {
	const struct tally_part *parts[TALLY_MOST_AT_ONCE];
	bool leads[TALLY_MOST_AT_ONCE];
	size_t n;
};

bool tally_group_is_pinned(const struct tally_plan_group *group)
{
	const struct tally_part *leader = group->parts.items[0];

	return leader->kind == TALLY_KIND_BREAKPOINT ||
	       (tally_kind_is_scarce(leader->kind) && (leader->encoding.flags & TALLY_PINNED));
}

struct tally_part tally_plan_filler(struct tally_ctx *ctx, const struct tally_part *like)
{
	struct tally_part filler = *like;
	uint64_t pmu = like->hybrid ? (uint64_t)like->pmu_type << 32 : 0;

	filler.leads = filler.needs_leader = false;
	filler.code = filler.barred = filler.fixed_counter = 0;
	filler.quirks &= TALLY_HAS_CYCLE_COUNTER | TALLY_NAMED_COUNTERS;
	filler.read_every_ns = 0;
	filler.encoding = (struct tally_encoding){
		.type = PERF_TYPE_HARDWARE,
		.config = pmu | PERF_COUNT_HW_BRANCH_MISSES,
		.flags = TALLY_EXCLUDE_USER | TALLY_EXCLUDE_KERNEL | TALLY_EXCLUDE_HV,
	};

	if (like->quirks & TALLY_NAMED_COUNTERS) {
		filler.encoding.type = PERF_TYPE_RAW;
		filler.encoding.config = POWER_CYCLES;
		return filler;
	}

	/* Instructions are the second choice, as many CPUs have a fixed counter for them. */
	int fd = ctx->kernel->open(ctx->kernel, &filler.encoding, &this_thread, -1);

	if (fd >= 0)
		ctx->kernel->close(ctx->kernel, fd);
	else
		filler.encoding.config = pmu | PERF_COUNT_HW_INSTRUCTIONS;
	return filler;
}

static void mind_deadline(struct tally_plan *plan)
{
	if (plan->verified && tally_is_past(plan->ctx, plan->deadline_ns)) {
		plan->verified = false;
		plan->timed_out = true;
	}
}

int tally_trial_open(struct tally_plan *plan, const struct tally_part *part)
{
	struct tally_kernel *kernel = plan->ctx->kernel;
	struct tally_open_args where = plan->open_args;
	int fd;

	where.start_on_exec = false;
	mind_deadline(plan);
	if (!plan->verified)
		return 0;
	if (part->encoding.source != TALLY_SOURCE_PERF)
		fd = kernel->open_register(kernel, &part->encoding, plan->cpu);
	else
		fd = kernel->open(kernel, &part->encoding, &where, -1);
	if (fd == -ESRCH && plan->open_args.thread > 0) {
		/* The thread that stood for the rest has gone; any thread's events are planned alike. */
		plan->open_args.thread = 0;
		return tally_trial_open(plan, part);
	}
	if (fd < 0)
		return fd;

	/*
	 * Closing a tracepoint's last descriptor waits tens of milliseconds for the other CPUs. Closing the
	 * last core event frees Intel's sampling buffers on every CPU, and the next trial would allocate them
	 * again.
	 */
	bool slow_to_close = part->kind == TALLY_KIND_SOFTWARE && part->encoding.type != PERF_TYPE_SOFTWARE;

	if (part->kind == TALLY_KIND_CORE && plan->core_fd < 0)
		plan->core_fd = fd;
	else if (!slow_to_close || tally_list_push(plan->probes, fd) < 0)
		kernel->close(kernel, fd);
	return 0;
}

static bool line_up(struct lineup *lineup, const struct tally_part *const *parts, size_t n)
{
	if (lineup->n + n > TALLY_MOST_AT_ONCE)
		return false;
	for (size_t i = 0; i < n; i++) {
		lineup->leads[lineup->n] = i == 0;
		lineup->parts[lineup->n++] = parts[i];
	}
	return true;
}

static bool fits_by_constraints(const struct tally_plan *plan, const struct lineup *lineup, unsigned fillers)
{
	bool watchdog = lineup->parts[0]->watchdog, exclusive = false;
	unsigned groups = fillers + watchdog;

	for (size_t i = 0; i < lineup->n; i++) {
		groups += lineup->leads[i];
		exclusive |= lineup->parts[i]->encoding.flags & TALLY_EXCLUSIVE;
	}
	return plan->kind == TALLY_KIND_FREE ||
	       (!(exclusive && groups > 1) && tally_parts_fit(lineup->parts, lineup->n, fillers, watchdog));
}

/*
 * A pinned trial is on the PMU at once or never, so it needs no waiting. Pinned to our own thread, it
 * displaces only flexible events, for a moment. Pinned to the CPU, it would also break other programs' pinned
 * events.
 */
static const struct tally_open_args *trial_open_args(const struct tally_plan *plan,
						     const struct lineup *lineup)
{
	for (size_t i = 0; i < lineup->n; i++)
		if (lineup->parts[i]->system_only)
			return &plan->open_args;
	return plan->kind == TALLY_KIND_CORE ? &this_thread : &plan->open_args;
}

static bool is_on_pmu(struct tally_plan *plan, int leader_fd)
{
	struct tally_kernel *kernel = plan->ctx->kernel;
	uint64_t space[sizeof(struct tally_group_read) / sizeof(uint64_t) + TALLY_MOST_AT_ONCE];
	struct tally_group_read *seen = (struct tally_group_read *)space;

	if (kernel->read(kernel, leader_fd, seen, sizeof(space)) <= 0)
		return false;
	if (!plan->leftovers)
		return true;
	if (seen->enabled_ns == 0) { /* the clock has not ticked yet */
		kernel->sleep_ns(kernel, 1000);
		if (kernel->read(kernel, leader_fd, seen, sizeof(space)) <= 0)
			return false;
	}
	/* A group that had to wait is on the PMU only because a rotation put another off it. */
	return seen->running_ns > 0 && seen->running_ns == seen->enabled_ns;
}

static bool fits_in_kernel(struct tally_plan *plan, const struct lineup *lineup)
{
	struct tally_kernel *kernel = plan->ctx->kernel;
	struct tally_open_args open_args = *trial_open_args(plan, lineup);
	bool competes = plan->kind == TALLY_KIND_CORE || plan->kind == TALLY_KIND_UNCORE, fits = true;
	int fds[TALLY_MOST_AT_ONCE], leader_fd = -1;
	size_t n_open = 0;

	open_args.start_on_exec = false;
	for (size_t i = 0; i < lineup->n && fits; i++) {
		struct tally_encoding encoding = lineup->parts[i]->encoding;

		if (competes && !plan->leftovers)
			encoding.flags |= TALLY_PINNED;
		fds[i] = kernel->open(kernel, &encoding, &open_args, lineup->leads[i] ? -1 : leader_fd);
		fits = fds[i] >= 0;
		n_open += fits;
		if (lineup->leads[i])
			leader_fd = fds[i];
	}
	for (size_t i = 0; competes && fits && i < n_open; i++)
		if (lineup->leads[i])
			fits = kernel->enable(kernel, fds[i], true) == 0 && is_on_pmu(plan, fds[i]);
	while (n_open > 0) /* members first, or the kernel schedules them singly */
		kernel->close(kernel, fds[--n_open]);
	return fits;
}

bool tally_trial_fits(struct tally_plan *plan, size_t first, size_t n, unsigned fillers)
{
	struct lineup lineup = { .n = 0 };
	bool room = true;

	mind_deadline(plan);
	for (size_t i = 0; i < plan->groups.n; i++) {
		const struct tally_plan_group *group = &plan->groups.items[i];

		if (tally_group_is_pinned(group) && !(group->running && plan->verified))
			room = room && line_up(&lineup, group->parts.items, group->parts.n);
	}
	for (size_t i = 0; i < n && i < plan->groups.n; i++) {
		const struct tally_plan_group *group = &plan->groups.items[(first + i) % plan->groups.n];

		if (!tally_group_is_pinned(group))
			room = room && line_up(&lineup, group->parts.items, group->parts.n);
	}
	if (!room || lineup.n == 0)
		return room;
	if (!plan->verified)
		return fits_by_constraints(plan, &lineup, fillers);
	/* On POWER the kernel would move a filler to the cycle counter, so counters are reserved by number.
	 */
	if (fillers == 0 || (lineup.parts[0]->quirks & TALLY_NAMED_COUNTERS))
		return fits_in_kernel(plan, &lineup) &&
		       (fillers == 0 || fits_by_constraints(plan, &lineup, fillers));

	const struct tally_part filler = tally_plan_filler(plan->ctx, lineup.parts[0]), *one_filler = &filler;

	while (room && fillers-- > 0)
		room = line_up(&lineup, &one_filler, 1);
	return room && fits_in_kernel(plan, &lineup);
}
