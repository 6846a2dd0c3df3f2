/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Plans the cells that some watches want and do not have yet: once for each PMU and set of like sites. */

#include "count/siteplan.h"

#include <stdlib.h>

struct planning {
	struct tally_target *target;
	const struct tally_policy *policy;
	TALLY_LIST(struct tally_watch *) watches, too_many; /* within the descriptor limit, and past it */
	struct tally_map counted; /* the counters whose descriptors are in the sum */
	struct tally_err too_many_reason;
	tally_parts pmus; /* a part on each that has been planned */
	TALLY_LIST(struct site_plan) plans;
};

static bool is_on_hold(const struct term *term)
{
	return is_released(term->counter->target->engine, term->part->kind);
}

static bool needs_assignment(const struct term *term, size_t site)
{
	return term_wants(term, site) && !cell_is_assigned(cell_at(term->counter, site));
}

/* The leader that a top-down part must join, if that has its assignment already. */
static const struct cell *assigned_leader(const struct term *term, size_t site)
{
	const struct tally_watch *watch = term->watch;

	for (size_t t = 0; t < watch->n_terms && term->part->needs_leader; t++) {
		const struct term *other = &watch->terms[t];

		if (other->part->leads && parts_compete(other->part, term->part) &&
		    cell_is_assigned(cell_at(other->counter, site)))
			return cell_at(other->counter, site);
	}
	return NULL;
}

static size_t descriptors_for(const struct tally_watch *watch, struct tally_map *counted)
{
	size_t n = 0;

	for (size_t t = 0; t < watch->n_terms; t++) {
		const struct term *term = &watch->terms[t];

		if (term->part->every_cpu && tally_map_get(counted, &term->counter, sizeof(term->counter)))
			continue;
		for_each_site (site, &term->counter->sites)
			n += needs_assignment(term, site) ? counter_descriptors(term->counter) : 0;
		if (term->part->every_cpu) /* without memory, a shared counter is merely counted twice */
			tally_ignore(
				tally_map_put(counted, &term->counter, sizeof(term->counter), term->counter));
	}
	return n;
}

static MUST_CHECK int sort_by_descriptors(struct planning *planning, struct tally_watch *const *watches,
					  size_t n)
{
	const struct tally_engine *engine = planning->target->engine;
	size_t limit = engine->settings.max_descriptors ? engine->settings.max_descriptors : SIZE_MAX;
	size_t needed = engine->stats.descriptors_needed;

	for (size_t i = 0; i < n; i++) {
		size_t more = descriptors_for(watches[i], &planning->counted);

		needed += more;
		if (tally_list_push(more > 0 && needed > limit ? &planning->too_many : &planning->watches,
				    watches[i]) < 0)
			return -ENOMEM;
	}
	tally_err_set(&planning->too_many_reason, -EMFILE,
		      "counting everything needs %zu file descriptors, and the limit leaves %zu; "
		      "raise it (ulimit -n, or LimitNOFILE in the unit)",
		      needed, limit);
	return 0;
}

static void mix(uint64_t *signature, uint64_t word)
{
	*signature = (*signature ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	*signature = (*signature ^ *signature >> 29) | 1;
}

static void sign_residents(const struct tally_target *target, const struct tally_part *pmu,
			   uint64_t *signatures)
{
	for (size_t i = 0; i < target->counters.n; i++) {
		const struct counter *counter = target->counters.items[i];

		if (!parts_compete(&counter->part, pmu))
			continue;
		for_each_site (site, &counter->sites)
			if (signatures[site] && cell_is_assigned(cell_at(counter, site)))
				mix(&signatures[site], (uint64_t)cell_at(counter, site)->assignment->id << 8);
	}
}

/* Sites that need nothing of this PMU keep 0. */
static void sign_sites(const struct planning *planning, const struct tally_part *pmu, uint64_t *signatures)
{
	struct tally_target *target = planning->target;

	for (size_t w = 0; w < planning->watches.n; w++) {
		const struct tally_watch *watch = planning->watches.items[w];

		for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
			if (!parts_compete(term->part, pmu))
				continue;
			for_each_site (site, &term->counter->sites)
				if (needs_assignment(term, site) && !assigned_leader(term, site))
					mix(&signatures[site], (uintptr_t)term);
		}
	}
	if (!tally_kind_is_scarce(pmu->kind))
		return;
	sign_residents(target, pmu, signatures);
	if (target->kind->by_cpu && target != tally_engine_system(target->engine))
		sign_residents(tally_engine_system(target->engine), pmu, signatures);
}

static MUST_CHECK int add_unit(struct site_plan *alike, struct tally_watch *watch)
{
	struct tally_plan_unit *unit = NULL;
	bool moves_all = false; /* also those that are counting in other groups */

	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++)
		moves_all |= watch->event->indivisible && parts_compete(term->part, alike->pmu) &&
			     needs_assignment(term, alike->site);
	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
		if (!parts_compete(term->part, alike->pmu) || !term_wants(term, alike->site))
			continue;
		if (!moves_all &&
		    (!needs_assignment(term, alike->site) || assigned_leader(term, alike->site)))
			continue;
		if (!unit && (tally_list_push(&alike->owners, watch) < 0 ||
			      tally_list_push(&alike->plan.units, (struct tally_plan_unit){ 0 }) < 0))
			return -ENOMEM;
		unit = &alike->plan.units.items[alike->plan.units.n - 1];
		unit->indivisible = watch->event->indivisible;
		tally_list_drop(&unit->parts, &term->counter->part);
		if (tally_list_push(&unit->parts, &term->counter->part) < 0)
			return -ENOMEM;
	}
	return 0;
}

static MUST_CHECK int file_site(struct planning *planning, size_t first_plan, size_t site, uint64_t signature)
{
	size_t i = first_plan;

	while (i < planning->plans.n && planning->plans.items[i].signature != signature)
		i++;
	if (i == planning->plans.n &&
	    tally_list_push(&planning->plans, (struct site_plan){ .signature = signature }) < 0)
		return -ENOMEM;
	return tally_list_push(&planning->plans.items[i].sites, site);
}

static MUST_CHECK int plan_pmu(struct planning *planning, const struct tally_part *pmu)
{
	struct tally_target *target = planning->target;
	AUTO_FREE uint64_t *signatures = tally_array_new(target->n_sites, sizeof(*signatures));
	size_t first_plan = planning->plans.n;

	if (!signatures)
		return -ENOMEM;
	sign_sites(planning, pmu, signatures);
	for (size_t site = 0; site < target->n_sites; site++)
		if (signatures[site] && file_site(planning, first_plan, site, signatures[site]) < 0)
			return -ENOMEM;
	for (size_t i = first_plan; i < planning->plans.n; i++) {
		struct site_plan *alike = &planning->plans.items[i];

		alike->target = target;
		alike->pmu = pmu;
		tally_site_plan_prepare(alike, planning->policy);
		for (size_t w = 0; w < planning->watches.n; w++)
			if (add_unit(alike, planning->watches.items[w]) < 0)
				return -ENOMEM;
		if (target->kind->plan(alike) < 0)
			return -ENOMEM;
	}
	return 0;
}

static MUST_CHECK int plan_all(struct planning *planning)
{
	tally_parts *pmus = &planning->pmus;

	for (size_t w = 0; w < planning->watches.n; w++) {
		const struct tally_watch *watch = planning->watches.items[w];

		for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
			size_t i = 0;

			while (i < pmus->n && !parts_compete(pmus->items[i], term->part))
				i++;
			if (i == pmus->n && !is_on_hold(term) &&
			    (tally_list_push(pmus, term->part) < 0 || plan_pmu(planning, term->part) < 0))
				return -ENOMEM;
		}
	}
	return 0;
}

static MUST_CHECK int find_early_refusal(const struct planning *planning, struct tally_err *err)
{
	if (planning->too_many.n > 0)
		return tally_fail(err, -EMFILE, "%s: %s", planning->too_many.items[0]->event->name,
				  planning->too_many_reason.text);
	for (size_t w = 0; w < planning->watches.n; w++) {
		const struct tally_watch *watch = planning->watches.items[w];

		if (watch->unfit)
			return tally_fail(err, watch->unfit->code, "%s: %s", watch->event->name,
					  watch->unfit->reason);
		for (size_t t = 0; t < watch->n_terms; t++)
			if (is_on_hold(&watch->terms[t]))
				return tally_fail(err, -EBUSY,
						  "%s: the counters are released to another program; try "
						  "again when it ends",
						  watch->event->name);
	}
	return 0;
}

static MUST_CHECK int find_refusal(const struct planning *planning, struct tally_err *err)
{
	for (size_t i = 0; i < planning->plans.n; i++) {
		const struct site_plan *alike = &planning->plans.items[i];

		if (alike->plan.timed_out)
			return tally_fail(
				err, -E2BIG,
				"the kernel takes too long to test so many events; ask for fewer at a time");
		for (size_t u = 0; u < alike->plan.units.n; u++) {
			const struct tally_plan_unit *unit = &alike->plan.units.items[u];

			if (unit->code < 0)
				return tally_fail(err, unit->code, "%s: %s",
						  alike->owners.items[u]->event->name, unit->reason);
		}
	}
	return 0;
}

/* Assigns the cells that the planner was not asked about: behind their leader, or else as `otherwise`. */
static void assign_the_rest(const struct tally_watch *watch, struct assignment *otherwise)
{
	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
		if (!otherwise && !term->part->needs_leader)
			continue;
		for_each_site (site, &term->counter->sites) {
			if (!needs_assignment(term, site))
				continue;
			if (otherwise)
				tally_cell_assign(term->counter, site, otherwise);
			else if (assigned_leader(term, site))
				tally_cell_assign(term->counter, site,
						  assigned_leader(term, site)->assignment);
		}
	}
}

static MUST_CHECK int commit(const struct planning *planning)
{
	struct tally_engine *engine = planning->target->engine;

	for (size_t i = 0; i < planning->plans.n; i++) {
		const struct tally_plan *plan = &planning->plans.items[i].plan;

		if (tally_site_plan_commit(&planning->plans.items[i]) < 0)
			return -ENOMEM;
		for (size_t u = 0; u < plan->units.n && planning->policy->retry; u++)
			if (plan->units.items[u].code == -EBUSY)
				tally_schedule_retry(engine);
	}
	for (size_t w = 0; w < planning->watches.n; w++)
		assign_the_rest(planning->watches.items[w], NULL);
	if (planning->too_many.n == 0)
		return 0;

	struct assignment *refusal = tally_assignment_new(engine, -EMFILE, planning->too_many_reason.text);

	if (!refusal)
		return -ENOMEM;
	for (size_t w = 0; w < planning->too_many.n; w++)
		assign_the_rest(planning->too_many.items[w], refusal);
	tally_assignment_unref(refusal);
	return 0;
}

static MUST_CHECK int assign(struct planning *planning, struct tally_watch *const *watches, size_t n,
			     struct tally_err *err)
{
	bool strict = planning->policy->all_or_nothing;
	int rc;

	if (sort_by_descriptors(planning, watches, n) < 0)
		return tally_no_memory(err);
	if (strict && (rc = find_early_refusal(planning, err)) < 0)
		return rc;
	if (plan_all(planning) < 0)
		return tally_no_memory(err);
	if (strict && (rc = find_refusal(planning, err)) < 0)
		return rc;
	return commit(planning) < 0 ? tally_no_memory(err) : 0;
}

int tally_assign(struct tally_target *target, struct tally_watch *const *watches, size_t n,
		 const struct tally_policy *policy, struct tally_err *err)
{
	struct planning planning = { .target = target, .policy = policy };
	int rc = assign(&planning, watches, n, err);

	for (size_t i = 0; i < planning.plans.n; i++)
		tally_site_plan_free(&planning.plans.items[i]);
	free(planning.plans.items);
	free(planning.too_many.items);
	free(planning.watches.items);
	free(planning.pmus.items);
	tally_map_free(&planning.counted);
	return rc;
}
