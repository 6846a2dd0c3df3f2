/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/fit.h"
#include "plan/internal.h"

#include <stdlib.h>

/* Units that share counters, which are best kept in one group. */
struct family {
	tally_parts parts;
	TALLY_LIST(struct tally_plan_unit *) units;
	size_t rank; /* lower goes first */
};

typedef TALLY_LIST(struct family) families;

static MUST_CHECK int refuse(struct tally_plan_unit *unit, int code, struct tally_buf *reason)
{
	unit->code = code;
	unit->reason = tally_buf_take(reason);
	return unit->reason ? 0 : -ENOMEM;
}

static MUST_CHECK int validate(struct tally_plan *plan, struct tally_plan_unit *unit)
{
	struct tally_buf reason = { 0 };
	bool has_leader = false;

	for (size_t i = 0; i < unit->parts.n; i++)
		has_leader |= unit->parts.items[i]->leads;
	for (size_t i = 0; i < unit->parts.n; i++) {
		const struct tally_part *part = unit->parts.items[i];

		if (has_leader && part->needs_leader)
			continue; /* opens only behind its leader, which packing tries */

		int code = tally_trial_open(plan, part);

		if (code == -ENOSPC && plan->kind == TALLY_KIND_BREAKPOINT)
			return refuse(unit, tally_explain_no_room(plan, &unit->parts, &reason), &reason);
		if (code < 0 && unit->parts.n > 1)
			tally_buf_printf(&reason, "its part %s: ", part->name);
		if (code < 0)
			return refuse(unit,
				      tally_explain_open(plan->ctx, part, &plan->open_args, code, &reason),
				      &reason);
	}
	return 0;
}

static MUST_CHECK int join_family(families *all, struct tally_plan_unit *unit)
{
	struct family *family = NULL;

	for (size_t f = 0; f < all->n && !family; f++)
		for (size_t i = 0; i < unit->parts.n && !family; i++)
			if (tally_parts_have(&all->items[f].parts, unit->parts.items[i]))
				family = &all->items[f];
	if (!family) {
		if (tally_list_push(all, (struct family){ 0 }) < 0)
			return -ENOMEM;
		family = &all->items[all->n - 1];
	}
	for (size_t i = 0; i < unit->parts.n; i++)
		if (!tally_parts_have(&family->parts, unit->parts.items[i]) &&
		    tally_list_push(&family->parts, unit->parts.items[i]) < 0)
			return -ENOMEM;
	return tally_list_push(&family->units, unit);
}

static int by_rank(const void *a, const void *b)
{
	const struct family *x = a, *y = b;

	return x->rank < y->rank ? -1 : x->rank > y->rank;
}

/*
 * Pinned events go first, as they narrow what is left for the rest. Then the largest first gives the fewest
 * groups; but where some may be refused, the user's order decides who is.
 */
static void order(const struct tally_plan *plan, families *all)
{
	bool competing = plan->no_multiplex || plan->reserve || plan->duty_floor > 0;

	for (size_t i = 0; i < all->n; i++) {
		const tally_parts *parts = &all->items[i].parts;
		size_t size_rank = competing ? 1 : 1 + TALLY_MAX_GROUP - TALLY_MIN(parts->n, TALLY_MAX_GROUP);

		all->items[i].rank =
			(parts->items[0]->encoding.flags & TALLY_PINNED ? 0 : size_rank) * all->n + i;
	}
	if (all->n > 1)
		qsort(all->items, all->n, sizeof(all->items[0]), by_rank);
}

/* 0, -ENOMEM, or a refusal's code with its reason, which leaves the groups as they were. */
static MUST_CHECK int assign(struct tally_plan *plan, const tally_parts *parts, bool may_split,
			     struct tally_buf *reason)
{
	tally_parts added = { 0 };

	if (tally_pack_unpacked(plan, parts, &added) < 0)
		return -ENOMEM;

	int packed = tally_pack_together(plan, parts);

	if (packed == -ENOSPC && may_split && parts->n > 1)
		packed = tally_pack_apart(plan, parts);

	int rc = packed < 0 ? packed : tally_admit(plan, &added, reason);

	if (rc < 0)
		tally_pack_undo(plan, &added);
	free(added.items);
	return packed == -ENOSPC ? tally_explain_no_room(plan, parts, reason) : rc;
}

static MUST_CHECK int assign_unit(struct tally_plan *plan, const struct tally_plan_unit *unit,
				  struct tally_buf *reason)
{
	if (!unit->indivisible || unit->parts.n == 1)
		return assign(plan, &unit->parts, true, reason);

	/* Packing would put the rest elsewhere. Had they fitted there, the family would be in one group. */
	for (size_t g = 0; g < plan->groups.n; g++) {
		size_t n = 0;

		for (size_t i = 0; i < unit->parts.n && !plan->groups.items[g].resident; i++)
			n += tally_parts_have(&plan->groups.items[g].parts, unit->parts.items[i]);
		if (n == 0 || n == unit->parts.n)
			continue;
		tally_buf_printf(reason, "its group has an event in common with another, and the two do not "
					 "fit the PMU together");
		return -ENOSPC;
	}

	int rc = assign(plan, &unit->parts, false, reason);
	const struct tally_part *first = unit->parts.items[0];

	if (rc == -EBUSY && first->pmu_counters &&
	    !tally_parts_fit(unit->parts.items, unit->parts.n, 0, false)) {
		tally_buf_clear(reason);
		tally_buf_printf(reason, "the %s PMU has too few counters that it can use", first->pmu);
		rc = -ENOSPC;
	}
	if (rc < 0 && rc != -ENOMEM)
		tally_buf_printf(reason, " (the %zu events of its group must be counted together)",
				 unit->parts.n);
	return rc;
}

static MUST_CHECK int assign_family(struct tally_plan *plan, const struct family *family)
{
	AUTO_BUF struct tally_buf reason = { 0 };
	int rc = family->units.n > 1 ? assign(plan, &family->parts, false, &reason) : -ENOSPC;

	if (rc == 0 || rc == -ENOMEM)
		return rc;
	for (size_t i = 0; i < family->units.n; i++) {
		tally_buf_clear(&reason);
		rc = assign_unit(plan, family->units.items[i], &reason);
		if (rc == -ENOMEM || (rc < 0 && refuse(family->units.items[i], rc, &reason) < 0))
			return -ENOMEM;
	}
	return 0;
}

static void find_floors(struct tally_plan *plan)
{
	if (plan->duty_floor > 0)
		tally_plan_expect_duties(plan);
	for (size_t i = 0; i < plan->groups.n; i++) {
		struct tally_plan_group *group = &plan->groups.items[i];

		if (group->guarded && !tally_group_is_pinned(group))
			group->floor = TALLY_MIN(group->duty, plan->duty_floor);
	}
}

static void free_families(families *all)
{
	for (size_t i = 0; i < all->n; i++) {
		free(all->items[i].parts.items);
		free(all->items[i].units.items);
	}
	free(all->items);
}

static MUST_CHECK int assign_all(struct tally_plan *plan)
{
	__attribute__((cleanup(free_families))) families all = { 0 };

	find_floors(plan);
	for (size_t i = 0; i < plan->units.n; i++)
		if (plan->units.items[i].code == 0 && plan->units.items[i].parts.n > 0 &&
		    join_family(&all, &plan->units.items[i]) < 0)
			return -ENOMEM;
	order(plan, &all);
	for (size_t i = 0; i < all.n; i++)
		if (assign_family(plan, &all.items[i]) < 0)
			return -ENOMEM;
	tally_plan_expect_duties(plan);
	return 0;
}

static MUST_CHECK int validate_and_assign(struct tally_plan *plan)
{
	struct tally_kernel *kernel = plan->ctx->kernel;

	for (size_t i = 0; i < plan->units.n; i++)
		if (validate(plan, &plan->units.items[i]) < 0)
			return -ENOMEM;
	if (plan->kind != TALLY_KIND_CORE || !plan->verified)
		return assign_all(plan);

	/* Core trials run on our own thread. If a cpuset keeps us off the CPU, any of its kind will do. */
	if (kernel->run_on(kernel, plan->cpu) < 0 && plan->units.n > 0 &&
	    plan->units.items[0].parts.items[0]->hybrid)
		plan->verified = tally_cpuset_has(&plan->units.items[0].parts.items[0]->cpus,
						  kernel->current_cpu(kernel));

	int rc = assign_all(plan);

	kernel->run_on(kernel, -1);
	return rc;
}

int tally_plan_run(struct tally_plan *plan)
{
	plan->core_fd = -1;

	int rc = validate_and_assign(plan);

	if (plan->core_fd >= 0)
		plan->ctx->kernel->close(plan->ctx->kernel, plan->core_fd);
	return rc;
}

void tally_plan_reset(struct tally_plan *plan)
{
	for (size_t i = 0; i < plan->units.n; i++) {
		free(plan->units.items[i].reason);
		plan->units.items[i].reason = NULL;
		plan->units.items[i].code = 0;
	}
	while (plan->groups.n > 0 && !plan->groups.items[plan->groups.n - 1].resident)
		free(plan->groups.items[--plan->groups.n].parts.items);
}

void tally_plan_free(struct tally_plan *plan)
{
	tally_plan_reset(plan);
	for (size_t i = 0; i < plan->units.n; i++)
		free(plan->units.items[i].parts.items);
	for (size_t i = 0; i < plan->groups.n; i++)
		free(plan->groups.items[i].parts.items);
	free(plan->units.items);
	free(plan->groups.items);
	*plan = (struct tally_plan){ 0 };
}
