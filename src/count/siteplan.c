/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/siteplan.h"

#include <stdlib.h>

/* The CPU that we are on spares a move, if it will do. */
static size_t pick_site(const struct site_plan *alike, int current_cpu)
{
	for (size_t i = 0; i < alike->sites.n && alike->target->kind->by_cpu; i++)
		if ((int)alike->sites.items[i] == current_cpu)
			return alike->sites.items[i];
	return alike->sites.items[0];
}

static int pick_cpu(const struct tally_engine *engine, const struct tally_part *pmu, int current_cpu)
{
	struct tally_cpuset cpus = engine->settings.cpus;

	if (!pmu->every_cpu)
		tally_cpuset_intersect(&cpus, &pmu->cpus);
	return tally_cpuset_has(&cpus, current_cpu) || tally_cpuset_count(&cpus) == 0
		       ? current_cpu
		       : tally_cpuset_next(&cpus, -1);
}

static MUST_CHECK int add_resident(struct tally_plan *plan, const struct counter *counter,
				   const struct cell *cell)
{
	struct tally_plan_group *group = NULL;

	for (size_t i = plan->groups.n; i-- > 0 && !group;)
		if (plan->groups.items[i].resident == cell->assignment)
			group = &plan->groups.items[i];
	if (!group) {
		if (tally_list_push(&plan->groups,
				    (struct tally_plan_group){ .resident = cell->assignment }) < 0)
			return -ENOMEM;
		group = &plan->groups.items[plan->groups.n - 1];
	}
	/* A trial meets a CPU's pinned events, and the target's own breakpoints, without copies of them. */
	group->running =
		cell->group && (counter->target->kind->always_runs || plan->kind == TALLY_KIND_BREAKPOINT);
	for (size_t i = 0; i < counter->users.n; i++)
		group->guarded |= counter->users.items[i]->watch->policy.guarded;
	if (tally_list_push(&group->parts, &counter->part) < 0)
		return -ENOMEM;
	if (counter->part.leads) {
		group->parts.items[group->parts.n - 1] = group->parts.items[0];
		group->parts.items[0] = &counter->part;
	}
	return 0;
}

static int by_age(const void *a, const void *b)
{
	const struct assignment *x = ((const struct tally_plan_group *)a)->resident;
	const struct assignment *y = ((const struct tally_plan_group *)b)->resident;

	return x->id < y->id ? -1 : x->id > y->id;
}

int tally_site_plan_meet(struct site_plan *alike, const struct tally_target *target)
{
	struct tally_plan *plan = &alike->plan;

	for (size_t i = 0; i < target->counters.n && tally_kind_is_scarce(plan->kind); i++) {
		const struct counter *counter = target->counters.items[i];
		const struct cell *cell = cell_at(counter, alike->site);

		if (cell_is_assigned(cell) && parts_compete(&counter->part, alike->pmu) &&
		    add_resident(plan, counter, cell) < 0)
			return -ENOMEM;
	}
	if (plan->groups.n > 1)
		qsort(plan->groups.items, plan->groups.n, sizeof(plan->groups.items[0]), by_age);
	return 0;
}

void tally_site_plan_prepare(struct site_plan *alike, const struct tally_policy *policy)
{
	struct tally_target *target = alike->target, *system = tally_engine_system(target->engine);
	struct tally_engine *engine = target->engine;
	int current_cpu = engine->ctx->kernel->current_cpu(engine->ctx->kernel);
	bool core = alike->pmu->kind == TALLY_KIND_CORE;

	alike->site = pick_site(alike, current_cpu);
	alike->open_fraction = 1;
	alike->pinned = policy->pinned && core;
	alike->plan = (struct tally_plan){
		.ctx = engine->ctx,
		.kind = alike->pmu->kind,
		.open_args = target->kind->open_args(target, alike->site),
		.cpu = target->kind->by_cpu ? (int)alike->site : pick_cpu(engine, alike->pmu, current_cpu),
		.no_multiplex = policy->no_multiplex || alike->pinned,
		.duty_floor = policy->duty_floor,
		.reserve = core ? engine->settings.reserve_counters : 0,
		.verified = !engine->settings.plan_only,
		.deadline_ns = engine->time_limit_ns,
		.probes = &engine->probes,
	};

	/* The trials must meet the CPU as it is meant to be, with nothing still waiting to open or close. */
	if (tally_kind_is_scarce(alike->pmu->kind) && alike->plan.cpu >= 0 &&
	    (size_t)alike->plan.cpu < system->n_sites)
		tally_site_reconcile(system, (size_t)alike->plan.cpu,
				     tally_deadline_in(engine->ctx, tally_engine_time_left(engine) / 2));
}

int tally_site_plan_run(struct site_plan *alike)
{
	return tally_site_plan_meet(alike, alike->target) < 0 ? -ENOMEM : tally_plan_run(&alike->plan);
}

static void assign_parts(const struct site_plan *alike, const tally_parts *parts,
			 struct assignment *assignment)
{
	for (size_t i = 0; i < parts->n; i++) {
		struct counter *counter = counter_of(parts->items[i]);

		for (size_t s = 0; s < alike->sites.n; s++)
			if (assignment->code == 0 ||
			    !cell_is_assigned(cell_at(counter, alike->sites.items[s])))
				tally_cell_assign(counter, alike->sites.items[s], assignment);
	}
	assignment->verified = alike->plan.verified;
	tally_assignment_unref(assignment);
}

int tally_site_plan_commit(const struct site_plan *alike)
{
	const struct tally_plan *plan = &alike->plan;
	struct tally_target *target = alike->target;

	for (size_t i = 0; i < plan->groups.n; i++) {
		const struct tally_plan_group *group = &plan->groups.items[i];
		struct assignment *assignment = group->resident;

		if (assignment) {
			if (counter_of(group->parts.items[0])->target == target)
				assignment->duty = group->duty * alike->open_fraction;
			continue;
		}
		assignment = tally_assignment_new(target->engine, 0, "");
		if (!assignment)
			return -ENOMEM;
		assignment->duty = group->duty * alike->open_fraction;
		assignment->pinned = alike->pinned;
		assign_parts(alike, &group->parts, assignment);
	}
	for (size_t i = 0; i < plan->units.n; i++) {
		const struct tally_plan_unit *unit = &plan->units.items[i];

		if (unit->code == 0)
			continue;

		struct assignment *refusal = tally_assignment_new(target->engine, unit->code, unit->reason);

		if (!refusal)
			return -ENOMEM;
		assign_parts(alike, &unit->parts, refusal);
	}
	return 0;
}

void tally_site_plan_free(struct site_plan *alike)
{
	tally_plan_free(&alike->plan);
	free(alike->owners.items);
	free(alike->sites.items);
}
