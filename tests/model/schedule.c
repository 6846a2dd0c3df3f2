/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which groups are on the PMUs, and for how long. */

#include "model/internal.h"

#define MOST_EVENTS 64

/* Bipartite matching: finds the event a counter, moving others to theirs if need be. */
static bool assign(const uint64_t *allowed, size_t event, size_t *holders, uint64_t *tried)
{
	for (uint64_t left; (left = allowed[event] & ~*tried);) {
		int counter = __builtin_ctzll(left);

		*tried |= UINT64_C(1) << counter;
		if (holders[counter] == 0 || assign(allowed, holders[counter] - 1, holders, tried)) {
			holders[counter] = event + 1;
			return true;
		}
	}
	return false;
}

bool model_can_assign(struct model_fd *const *events, size_t n, unsigned taken)
{
	const struct model_pmu *pmu = n ? events[0]->pmu : NULL;

	if (!pmu || pmu->counters == 0)
		return true;
	for (size_t i = 0; i < n && pmu->clash; i++)
		for (size_t j = 0; j < i; j++)
			if (pmu->clash(&events[i]->what, &events[j]->what))
				return false;
	if (!pmu->allowed || n > MOST_EVENTS)
		return n + taken <= pmu->counters;

	uint64_t allowed[MOST_EVENTS];
	size_t holders[64] = { 0 };

	for (size_t i = 0; i < n; i++) {
		uint64_t tried = ((UINT64_C(1) << taken) - 1) << (pmu->counters - taken);

		allowed[i] = pmu->allowed(&events[i]->what);
		if (!assign(allowed, i, holders, &tried))
			return false;
	}
	return true;
}

void model_update_times(const struct model *model, struct model_fd *leader)
{
	uint64_t elapsed_ns = model->now_ns - leader->updated_ns;

	if (leader->enabled && !leader->failed && !leader->frozen) {
		leader->enabled_ns += elapsed_ns;
		leader->running_ns += leader->on_pmu ? elapsed_ns : 0;
	}
	leader->updated_ns = model->now_ns;
}

static bool can_go_on(const struct model_cpu *cpu, const struct model_fd *group)
{
	struct model_fd *events[MOST_EVENTS];
	unsigned rival = group->pmu->uncore ? 0 : cpu->rival;
	bool exclusive = group->what.flags & TALLY_EXCLUSIVE;
	size_t n = 0;

	if (exclusive && rival > 0)
		return false;
	for (size_t i = 0; i < cpu->groups.n; i++) {
		const struct model_fd *other = cpu->groups.items[i];

		if (other != group && (!other->on_pmu || other->pmu != group->pmu))
			continue;
		if (other != group && (exclusive || (other->what.flags & TALLY_EXCLUSIVE)))
			return false;
		if (n + other->members.n > MOST_EVENTS)
			return false;
		for (size_t m = 0; m < other->members.n; m++)
			events[n++] = other->members.items[m];
	}
	return model_can_assign(events, n, rival);
}

static bool competes(const struct model_fd *group)
{
	return group->pmu && group->pmu->counters > 0 && group->enabled && !group->failed && !group->frozen;
}

static bool in_pass(const struct model_fd *group, const struct model_pmu *pmu, bool pinned, bool threads)
{
	return competes(group) && group->pmu == pmu && !!(group->what.flags & TALLY_PINNED) == pinned &&
	       (group->where.thread >= 0) == threads;
}

static void schedule_pass(struct model_cpu *cpu, const struct model_pmu *pmu, bool pinned, bool threads)
{
	for (size_t i = 0; i < cpu->groups.n; i++) {
		struct model_fd *group = cpu->groups.items[i];

		if (!in_pass(group, pmu, pinned, threads))
			continue;
		group->on_pmu = can_go_on(cpu, group);
		group->failed = pinned && !group->on_pmu;
		if (!pinned && !group->on_pmu) {
			cpu->rotating = true;
			return; /* the kernel does not look past the first that fails */
		}
	}
}

void model_schedule(struct model *model, struct model_cpu *cpu)
{
	for (size_t i = 0; i < cpu->groups.n; i++) {
		model_update_times(model, cpu->groups.items[i]);
		cpu->groups.items[i]->on_pmu =
			!cpu->groups.items[i]->pmu || cpu->groups.items[i]->pmu->counters == 0;
	}
	cpu->rotating = false;
	for (size_t p = 0; p < model->pmus.n; p++) {
		schedule_pass(cpu, model->pmus.items[p], true, false);
		schedule_pass(cpu, model->pmus.items[p], true, true);
		schedule_pass(cpu, model->pmus.items[p], false, false);
		schedule_pass(cpu, model->pmus.items[p], false, true);
	}
}

static void rotate(struct model_cpu *cpu, const struct model_pmu *pmu, bool threads)
{
	for (size_t i = 0; i < cpu->groups.n; i++) {
		struct model_fd *group = cpu->groups.items[i];

		if (in_pass(group, pmu, false, threads)) {
			tally_list_remove(&cpu->groups, i);
			cpu->groups.items[cpu->groups.n++] = group;
			return;
		}
	}
}

void model_advance(struct model *model, uint64_t duration_ns)
{
	uint64_t end_ns = model->now_ns + duration_ns;
	/* A large machine rotates less often, or the model could not keep up with a real clock. */
	uint64_t period_ns = MODEL_TICK_NS * (1 + (uint64_t)model->n_cpus / 128);

	for (bool rotating = true; rotating;) {
		uint64_t tick_ns = (model->now_ns / period_ns + 1) * period_ns;

		if (tick_ns > end_ns)
			break;
		model->now_ns = tick_ns;
		rotating = false;
		for (struct model_cpu *cpu = model->cpus; cpu < model->cpus + model->n_cpus; cpu++) {
			if (!cpu->rotating)
				continue;
			for (size_t p = 0; p < model->pmus.n; p++) {
				rotate(cpu, model->pmus.items[p], false);
				rotate(cpu, model->pmus.items[p], true);
			}
			model_schedule(model, cpu);
			rotating = true;
		}
	}
	model->now_ns = end_ns;
}
