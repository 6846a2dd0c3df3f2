/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads several groups of one CPU with one interrupt, where the kernel can. */

#include "count/internal.h"

static bool can_batch(const struct group *group)
{
	/* A breakpoint must give its slot back the moment it is
	 * closed. */
	return group->queued && group->state != GROUP_PAUSED && group->leader.source == TALLY_SOURCE_PERF &&
	       group->kind != TALLY_KIND_BREAKPOINT;
}

/* Puts one group's part of a batch into the form of a group read. False if it needs a read of its own. */
static bool as_group_read(const struct group *group, const struct tally_event_read *reads,
			  struct tally_group_read *seen)
{
	int status = 0;

	*seen = (struct tally_group_read){ group->n, reads[0].enabled_ns, reads[0].running_ns };
	for (size_t i = 0; i < group->n; i++) {
		seen->counts[i] = reads[i].count;
		status |= reads[i].status;
	}
	return status == 0 && seen->enabled_ns >= group->last.enabled_ns &&
	       seen->running_ns >= group->last.running_ns;
}

bool tally_batch_read(struct tally_target *target, size_t site, uint64_t now_ns)
{
	struct tally_engine *engine = target->engine;
	struct tally_kernel *kernel = engine->ctx->kernel;
	const struct site *here = &target->sites[site];
	struct group *groups[TALLY_MAX_READ_MANY];
	int fds[TALLY_MAX_READ_MANY];
	size_t n_groups = 0, n_fds = 0;
	int flusher = tally_ledger_flusher(engine->ledger, site);
	double interrupts =
		flusher >= 0; /* that plain reads would take: a group that is off the PMU needs none */

	if ((here->groups.n < 2 && flusher < 0) || !kernel->read_many || engine->settings.plain_reads ||
	    engine->cannot_batch)
		return false;
	if (kernel->current_cpu(kernel) ==
	    (int)site) /* plain reads are cheaper where they interrupt nobody */
		return false;
	for (size_t g = 0; g < here->groups.n; g++) {
		struct group *group = here->groups.items[g];

		if (!can_batch(group) || n_fds + group->n > TALLY_MAX_READ_MANY)
			continue;
		groups[n_groups++] = group;
		interrupts += group->assignment->duty;
		for (size_t i = 0; i < group->n; i++)
			fds[n_fds++] = group->members[i].fd;
	}
	if (n_groups == 0 || interrupts < 1.5)
		return false;

	const struct tally_event_read *reads;
	int rc = kernel->read_many(kernel, (int)site, fds, n_fds, flusher, &reads);

	if (rc == 0 && flusher >= 0)
		tally_ledger_flushed(engine->ledger, site);
	engine->cannot_batch = rc == -EOPNOTSUPP;
	if (engine->cannot_batch && kernel->read_many_failure)
		tally_log(engine->ctx, TALLY_LOG_INFO, "each group is read with an interrupt of its own: %s",
			  kernel->read_many_failure);
	engine->stats.batches += rc == 0;
	for (size_t g = 0; g < n_groups && !engine->cannot_batch; g++) {
		struct group *group = groups[g];
		bool complete = rc == 0 && as_group_read(group, reads, engine->read_buffer);

		if (rc == 0)
			reads += group->n;
		group->in_bpf_map = true;
		engine->stats.group_reads += complete;
		tally_group_dequeue(group);
		if (complete)
			tally_group_take_reading(group, now_ns);
		else
			tally_group_read(group, now_ns);
	}
	return !engine->cannot_batch;
}
