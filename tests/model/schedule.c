/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which groups are on the PMUs, and for how long. */

#include "model/internal.h"

#define MOST_EVENTS 64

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

	uint64_t used = ((UINT64_C(1) << taken) - 1) << (pmu->counters - taken);

	/* As in x86's driver, the most constrained goes first, takes the lowest counter, and is never moved.
	 */
	for (int choices = 0; choices <= 64; choices++) {
		for (size_t i = 0; i < n; i++) {
			uint64_t allowed = pmu->allowed(&events[i]->what), left = allowed & ~used;

			if (__builtin_popcountll(allowed) != choices)
				continue;
			if (!left)
				return false;
			used |= left & -left;
		}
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

/* The events that a scheduling round has put on one PMU so far. */
struct seated {
	struct model_fd *events[MOST_EVENTS];
	size_t n;
	bool exclusive;
};

static bool take_seats(const struct model_cpu *cpu, const struct model_fd *group, struct seated *seated)
{
	unsigned rival = group->pmu->uncore ? 0 : cpu->rival;
	bool exclusive = group->what.flags & TALLY_EXCLUSIVE;
	size_t n = seated->n + group->members.n;

	if (seated->exclusive || (exclusive && seated->n + rival > 0) || n > MOST_EVENTS)
		return false;
	for (size_t m = 0; m < group->members.n; m++)
		seated->events[seated->n + m] = group->members.items[m];
	for (size_t i = 0; i < n && group->pmu->halves; i++)
		if (group->pmu->halves(&seated->events[i]->what) && n + rival > group->pmu->counters / 2)
			return false;
	if (!model_can_assign(seated->events, n, rival))
		return false;
	seated->n = n;
	seated->exclusive = exclusive;
	return true;
}

static bool competes(const struct model_fd *group)
{
	return group->pmu && group->pmu->counters > 0 && group->enabled && !group->failed && !group->frozen;
}

/* Each PMU takes its groups in this order: the CPU's pinned ones, threads' pinned ones, then the flexible
 * ones alike. */
#define PASSES 4
#define FIRST_FLEXIBLE_PASS 2

/* A competing group's PMU and pass, as one number. */
static unsigned pass_of(const struct model_fd *group)
{
	return group->pmu_index * PASSES + (group->what.flags & TALLY_PINNED ? 0 : FIRST_FLEXIBLE_PASS) +
	       (group->where.thread >= 0);
}

static uint64_t bit_of(unsigned pass)
{
	return UINT64_C(1) << pass % 64;
}

static void schedule_pass(struct model_cpu *cpu, unsigned pass, struct seated *seated)
{
	bool pinned = pass % PASSES < FIRST_FLEXIBLE_PASS;

	for (size_t i = 0; i < cpu->groups.n; i++) {
		struct model_fd *group = cpu->groups.items[i];

		if (!competes(group) || pass_of(group) != pass)
			continue;
		group->on_pmu = take_seats(cpu, group, seated);
		group->failed = pinned && !group->on_pmu;
		if (!pinned && !group->on_pmu) {
			cpu->rotating = true;
			return; /* the kernel does not look past the first that fails */
		}
	}
}

void model_schedule(struct model *model, struct model_cpu *cpu)
{
	struct seated seated;

	cpu->passes = 0;
	for (size_t i = 0; i < cpu->groups.n; i++) {
		struct model_fd *group = cpu->groups.items[i];

		model_update_times(model, group);
		group->on_pmu = !group->pmu || group->pmu->counters == 0;
		if (competes(group))
			cpu->passes |= bit_of(pass_of(group));
	}
	cpu->rotating = false;
	for (unsigned pass = 0; pass < model->pmus.n * PASSES; pass++) {
		if (pass % PASSES == 0) {
			seated.n = 0;
			seated.exclusive = false;
		}
		if (cpu->passes & bit_of(pass))
			schedule_pass(cpu, pass, &seated);
	}
}

static void rotate(struct model_cpu *cpu, unsigned pass)
{
	for (size_t i = 0; i < cpu->groups.n; i++) {
		struct model_fd *group = cpu->groups.items[i];

		if (competes(group) && pass_of(group) == pass) {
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
	uint64_t period_ns =
		MODEL_TICK_NS * (1 + TALLY_MAX((uint64_t)model->n_cpus / 128, model->stats.open_fds / 32768));

	for (bool rotating = true; rotating;) {
		uint64_t tick_ns = (model->now_ns / period_ns + 1) * period_ns;

		if (tick_ns > end_ns)
			break;
		model->now_ns = tick_ns;
		rotating = false;
		for (struct model_cpu *cpu = model->cpus; cpu < model->cpus + model->n_cpus; cpu++) {
			if (!cpu->rotating)
				continue;
			for (unsigned pass = 0; pass < model->pmus.n * PASSES; pass++)
				if (pass % PASSES >= FIRST_FLEXIBLE_PASS && (cpu->passes & bit_of(pass)))
					rotate(cpu, pass);
			model_schedule(model, cpu);
			rotating = true;
		}
	}
	model->now_ns = end_ns;
}
