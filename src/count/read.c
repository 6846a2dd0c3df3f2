/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the kernel's readings into totals, and notices when a counter has stopped. */

#include "count/internal.h"

#define WINDOW_NS TALLY_SECOND /* of the recent duty cycle */
/* A multiplexed group waits a few ticks for each group before it. */
#define GRACE_NS (100 * TALLY_MS)
#define GRACE_PER_GROUP_NS (20 * TALLY_MS)
#define CLOCK_SLACK_NS (20 * TALLY_MS)
#define SLIP_NS TALLY_MS
#define FORK_RETRIES 100

static inline void add_count(struct tally_total *total, uint64_t count)
{
	if (__builtin_expect(__builtin_add_overflow(total->count, count, &total->count), false))
		total->wraps++;
}

static void credit(struct member *member, uint64_t count, double scale)
{
	uint64_t gain = count - member->count;

	member->count = count;
	if (member->counter->part.gauge) {
		member->total->count = count;
		return;
	}
	if (gain > INT64_MAX) /* top-down counts are derived from 8-bit fractions and can slip back */
		return;

	double estimate = (double)gain * (scale - 1) + (double)member->fraction;
	uint64_t missed = estimate < 0x1p63 ? (uint64_t)estimate : 0;

	member->fraction = estimate < 0x1p53 ? (float)(estimate - (double)missed) : 0;
	add_count(member->total, gain + missed);
}

static void credit_all(struct group *group, const uint64_t *counts, double scale)
{
	bool exact = scale <= 1 && !group->gauge;

	for (struct member *member = group->members, *end = member + group->n; member < end;
	     member++, counts++) {
		uint64_t gain = *counts - member->count;

		if (!member->total)
			continue;
		if (exact && gain <= INT64_MAX) {
			member->count = *counts;
			add_count(member->total, gain);
		} else {
			credit(member, *counts, scale);
		}
	}
}

static double scale_of(const struct group *group, const struct tally_group_read *seen)
{
	uint64_t enabled_ns = seen->enabled_ns - group->credited.enabled_ns;
	uint64_t running_ns = seen->running_ns - group->credited.running_ns;

	return running_ns == 0 || running_ns >= enabled_ns ? 1 : (double)enabled_ns / (double)running_ns;
}

static void note_times(struct group *group, const struct tally_group_read *seen)
{
	group->recent[0].enabled_ns += seen->enabled_ns - group->last.enabled_ns;
	group->recent[0].running_ns += seen->running_ns - group->last.running_ns;
	group->last = (struct times){ seen->enabled_ns, seen->running_ns };
	if (group->recent[0].enabled_ns >= WINDOW_NS) {
		group->recent[1] = group->recent[0];
		group->recent[0] = (struct times){ 0 };
	}
}

static void run_again(struct group *group, uint64_t now_ns)
{
	for (size_t i = 0; i < group->n && group->state != GROUP_WAITING; i++)
		if (group->members[i].counter)
			tally_cell_started(group->members[i].counter, group->site, now_ns);
	tally_group_set_state(group, GROUP_RUNNING);
}

static uint64_t grace_ns(const struct group *group)
{
	const struct tally_target *target = group->target;

	return GRACE_NS + GRACE_PER_GROUP_NS * target->sites[group->site].groups.n;
}

static void account(struct group *group, const struct tally_group_read *seen, uint64_t now_ns)
{
	bool ran = seen->running_ns > group->credited.running_ns;
	uint64_t waited_ns = seen->enabled_ns - group->credited.enabled_ns;
	bool idle = waited_ns == 0 && !group->target->kind->always_runs;

	note_times(group, seen);
	if (ran || idle) {
		credit_all(group, seen->counts, scale_of(group, seen));
		group->credited = group->last;
		if (group->state != GROUP_RUNNING)
			run_again(group, now_ns);
	} else if (group->state == GROUP_STARVED || waited_ns > grace_ns(group)) {
		/* A short wait is made up for by scaling at the next turn. A long one is a gap, not to be
		 * guessed at. */
		group->credited = group->last;
		tally_group_set_state(group, GROUP_STARVED);
		group->neglected = true;
		tally_group_break(group, now_ns);
		tally_schedule_retry(group->target->engine);
	} else if (group->state == GROUP_UNREADABLE) {
		run_again(group, now_ns);
	}
}

static bool fail(struct group *group, enum trouble trouble, int code, uint64_t now_ns)
{
	struct tally_engine *engine = group->target->engine;
	bool keep = group->target->kind->inherited;

	for (size_t i = 0; i < group->n; i++) {
		if (group->members[i].counter) {
			struct cell *cell = cell_at(group->members[i].counter, group->site);

			cell->trouble = (uint8_t)trouble;
			cell->error = (int16_t)code;
			cell->held_back = !keep;
		}
	}
	if (!keep || trouble != TROUBLE_READ) /* after a mere failed read, the next one has every count */
		tally_group_break(group, now_ns);
	if (keep) {
		tally_group_set_state(group, GROUP_UNREADABLE);
		if (trouble == TROUBLE_EVICTED)
			engine->ctx->kernel->enable(engine->ctx->kernel, group->members[0].fd, true);
		return true;
	}
	tally_schedule_retry(engine);
	tally_group_close(group);
	return false;
}

static ssize_t read_fd(const struct group *group, int fd)
{
	struct tally_engine *engine = group->target->engine;
	struct tally_kernel *kernel = engine->ctx->kernel;
	ssize_t got;
	int tries = 0;

	do { /* the kernel will not add up an inherited group in the middle of a fork or an exit */
		engine->stats.group_reads++;
		got = kernel->read(kernel, fd, engine->read_buffer, READ_BUFFER_SIZE);
	} while (got == -ECHILD && ++tries < FORK_RETRIES);
	return got;
}

/* A CPU that goes offline breaks its groups up, but each descriptor still has its last count. */
static void salvage(struct group *group)
{
	const struct tally_group_read *seen = group->target->engine->read_buffer;
	double scale = scale_of(group, seen);

	note_times(group, seen);
	for (size_t i = 0; i < group->n; i++)
		if (group->members[i].counter && read_fd(group, group->members[i].fd) > 0 && seen->n == 1)
			credit(&group->members[i], seen->counts[0], scale);
}

/* A system-wide group's enabled time follows the clock. If it lags, a second read tells whether it has
 * stopped. */
static bool is_frozen(struct group *group, uint64_t gained_ns, uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns > group->alive_at_ns ? now_ns - group->alive_at_ns : 0;

	if (gained_ns > 0)
		group->alive_at_ns = TALLY_MAX(now_ns, group->alive_at_ns);
	if (gained_ns + CLOCK_SLACK_NS + elapsed_ns / 1024 >= elapsed_ns)
		return false;
	return read_fd(group, group->members[0].fd) <= 0 ||
	       group->target->engine->read_buffer->enabled_ns <= group->last.enabled_ns;
}

static bool read_register(struct group *group, uint64_t now_ns)
{
	struct tally_engine *engine = group->target->engine;
	struct member *member = &group->members[0];
	uint64_t value;
	int rc = engine->ctx->kernel->read_register(engine->ctx->kernel, member->fd, &group->leader, &value);

	engine->stats.group_reads++;
	if (rc < 0)
		return fail(group, TROUBLE_READ, rc, now_ns);
	if (member->counter && !group->gauge && value < member->count)
		member->count -= group->leader.config2 + 1; /* it wrapped */
	if (member->counter)
		credit(member, value, 1);
	group->last.running_ns = group->last.enabled_ns = now_ns - group->alive_at_ns + 1;
	group->read_at_ns = now_ns;
	tally_group_set_state(group, GROUP_RUNNING);
	return true;
}

static void look_for_wear(struct group *group)
{
	for (const struct member *member = group->members; member < group->members + group->n; member++) {
		if (member->counter && member->counter->part.reopen_at &&
		    member->count >= member->counter->part.reopen_at) {
			group->worn = true;
			cell_at(member->counter, group->site)->held_back = false;
			tally_target_touch(group->target, group->site);
		}
	}
}

bool tally_group_take_reading(struct group *group, uint64_t now_ns)
{
	const struct tally_group_read *seen = group->target->engine->read_buffer;
	uint64_t gained_ns = seen->enabled_ns - group->last.enabled_ns;

	group->read_at_ns = now_ns;
	account(group, seen, now_ns);
	if (group->read_every_ns)
		look_for_wear(group);
	if (group->target->kind->always_runs && is_frozen(group, gained_ns, now_ns))
		return fail(group, TROUBLE_FROZEN, 0, now_ns);
	return true;
}

/* Times that are worked out on different CPUs can slip back a little. False if this is more than that. */
static bool undo_slip(uint64_t *time_ns, uint64_t last_ns)
{
	if (*time_ns != 0 && *time_ns < last_ns && last_ns - *time_ns < SLIP_NS)
		*time_ns = last_ns;
	return *time_ns >= last_ns;
}

/* With a core timer, the group counts as enabled only while its thread is on its kind of core. */
static ssize_t read_times_and_counts(const struct group *group)
{
	struct tally_group_read *seen = group->target->engine->read_buffer;

	if (group->core_timer.n == 0)
		return read_fd(group, group->members[0].fd);

	ssize_t got = read_fd(group, group->core_timer.fds[0]);
	uint64_t on_its_cores_ns = seen->running_ns;

	if (got <= 0)
		return got;
	got = read_fd(group, group->members[0].fd);
	seen->enabled_ns = TALLY_MAX(on_its_cores_ns, seen->running_ns);
	return got;
}

bool tally_group_read(struct group *group, uint64_t now_ns)
{
	struct tally_group_read *seen = group->target->engine->read_buffer;

	if (group->state == GROUP_PAUSED)
		return true;
	if (group->leader.source != TALLY_SOURCE_PERF)
		return read_register(group, now_ns);

	for (size_t i = 0; i < group->n; i++) /* they lie far apart, and arrive while the kernel reads */
		__builtin_prefetch(group->members[i].total, 1);

	ssize_t got = read_times_and_counts(group);

	if (got <= 0)
		return fail(group, got == 0 ? TROUBLE_EVICTED : TROUBLE_READ, (int)got, now_ns);
	if (!undo_slip(&seen->enabled_ns, group->last.enabled_ns) ||
	    !undo_slip(&seen->running_ns, group->last.running_ns))
		return fail(group, group->target->kind->inherited ? TROUBLE_READ : TROUBLE_FROZEN, -EAGAIN,
			    now_ns);
	if (seen->n != group->n) {
		salvage(group);
		return fail(group, TROUBLE_FROZEN, 0, now_ns);
	}
	return tally_group_take_reading(group, now_ns);
}
