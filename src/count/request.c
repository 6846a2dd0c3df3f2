/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Plans the cells that some watches want and do not have yet: once for each PMU and set of like sites. */

#include "count/siteplan.h"

#include <stdlib.h>

struct request {
	struct tally_target *target;
	const struct tally_policy *policy;
	TALLY_LIST(struct tally_watch *) watches; /* those within the descriptor limit */
	TALLY_LIST(struct tally_watch *) too_many;
	struct tally_err too_many_reason;
	TALLY_LIST(struct site_plan) plans;
};

static bool is_on_hold(const struct term *term)
{
	return term->counter->target->engine->released && tally_kind_is_scarce(term->part->kind);
}

static bool needs_assignment(const struct term *term, size_t site)
{
	return term_wants(term, site) && !cell_is_assigned(cell_at(term->counter, site));
}

/* The leader that a top-down part must join, if that is placed already. */
static const struct cell *assigned_leader(const struct term *term, size_t site)
{
	const struct tally_watch *watch = term->watch;

	for (size_t t = 0; t < watch->n_terms && term->part->read_every_ns && !term->part->leads; t++) {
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
			n += needs_assignment(term, site);
		if (term->part->every_cpu) /* without memory, a shared counter is merely counted twice */
			tally_ignore(
				tally_map_put(counted, &term->counter, sizeof(term->counter), term->counter));
	}
	return n;
}

static MUST_CHECK int sort_by_descriptors(struct request *request, struct tally_watch *const *watches,
					  size_t n)
{
	const struct tally_engine *engine = request->target->engine;
	size_t limit = engine->settings.max_descriptors ? engine->settings.max_descriptors : SIZE_MAX;
	size_t needed = engine->stats.descriptors_needed;
	struct tally_map counted = { 0 };
	int rc = 0;

	for (size_t i = 0; i < n && rc == 0; i++) {
		size_t more = descriptors_for(watches[i], &counted);

		needed += more;
		if (more > 0 && needed > limit)
			rc = tally_list_push(&request->too_many, watches[i]);
		else
			rc = tally_list_push(&request->watches, watches[i]);
	}
	tally_map_free(&counted);
	tally_err_set(&request->too_many_reason, -EMFILE,
		      "counting everything needs %zu file descriptors, and the limit leaves %zu; "
		      "raise it (ulimit -n, or LimitNOFILE in the unit)",
		      needed, limit);
	return rc;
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
static void sign_sites(const struct request *request, const struct tally_part *pmu, uint64_t *signatures)
{
	struct tally_target *target = request->target;

	for (size_t w = 0; w < request->watches.n; w++) {
		const struct tally_watch *watch = request->watches.items[w];

		for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
			if (!parts_compete(term->part, pmu))
				continue;
			for_each_site (site, &term->counter->sites)
				if (needs_assignment(term, site) && !assigned_leader(term, site))
					mix(&signatures[site], (uintptr_t)term);
		}
	}
	if (tally_kind_is_scarce(pmu->kind))
		sign_residents(target, pmu, signatures);
	if (tally_kind_is_scarce(pmu->kind) && target->kind == TARGET_CGROUP)
		sign_residents(tally_engine_system(target->engine), pmu, signatures);
}

static MUST_CHECK int add_unit(struct site_plan *alike, struct tally_watch *watch,
			       const struct tally_part *pmu)
{
	size_t site = alike->sites.items[0];
	struct tally_plan_unit unit = { 0 };
	int rc = 0;

	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms && rc == 0;
	     term++) {
		if (needs_assignment(term, site) && parts_compete(term->part, pmu) &&
		    !assigned_leader(term, site)) {
			tally_list_drop(&unit.parts, &term->counter->part);
			rc = tally_list_push(&unit.parts, &term->counter->part);
		}
	}
	if (rc == 0 && unit.parts.n > 0)
		rc = tally_list_push(&alike->owners, watch);
	if (rc == 0 && unit.parts.n > 0)
		rc = tally_list_push(&alike->plan.units, unit);
	if (rc < 0 || unit.parts.n == 0)
		free(unit.parts.items);
	return rc;
}

static MUST_CHECK int file_site(struct request *request, size_t first_plan, size_t site, uint64_t signature)
{
	size_t i = first_plan;

	while (i < request->plans.n && request->plans.items[i].signature != signature)
		i++;
	if (i == request->plans.n &&
	    tally_list_push(&request->plans, (struct site_plan){ .signature = signature }) < 0)
		return -ENOMEM;
	return tally_list_push(&request->plans.items[i].sites, site);
}

static MUST_CHECK int plan_pmu(struct request *request, const struct tally_part *pmu)
{
	struct tally_target *target = request->target;
	uint64_t *signatures = calloc(target->n_sites + 1, sizeof(*signatures));
	size_t first_plan = request->plans.n;
	int rc = 0;

	if (!signatures)
		return -ENOMEM;
	sign_sites(request, pmu, signatures);
	for (size_t site = 0; site < target->n_sites && rc == 0; site++)
		if (signatures[site])
			rc = file_site(request, first_plan, site, signatures[site]);
	free(signatures);
	for (size_t i = first_plan; i < request->plans.n && rc == 0; i++) {
		struct site_plan *alike = &request->plans.items[i];

		rc = tally_site_plan_prepare(alike, target, pmu, request->policy);
		for (size_t w = 0; w < request->watches.n && rc == 0; w++)
			rc = add_unit(alike, request->watches.items[w], pmu);
		if (rc == 0)
			rc = tally_site_plan_run(alike, target);
	}
	return rc;
}

static MUST_CHECK int plan_all(struct request *request)
{
	tally_parts pmus = { 0 };
	int rc = 0;

	for (size_t w = 0; w < request->watches.n && rc == 0; w++) {
		const struct tally_watch *watch = request->watches.items[w];

		for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms && rc == 0;
		     term++) {
			size_t i = 0;

			while (i < pmus.n && !parts_compete(pmus.items[i], term->part))
				i++;
			if (i == pmus.n && !is_on_hold(term))
				rc = tally_list_push(&pmus, term->part);
		}
	}
	for (size_t i = 0; i < pmus.n && rc == 0; i++)
		rc = plan_pmu(request, pmus.items[i]);
	free(pmus.items);
	return rc;
}

static MUST_CHECK int find_early_refusal(const struct request *request, struct tally_err *err)
{
	if (request->too_many.n > 0)
		return tally_fail(err, -EMFILE, "%s: %s", request->too_many.items[0]->event->name,
				  request->too_many_reason.text);
	for (size_t w = 0; w < request->watches.n; w++) {
		const struct tally_watch *watch = request->watches.items[w];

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

static MUST_CHECK int find_refusal(const struct request *request, struct tally_err *err)
{
	for (size_t i = 0; i < request->plans.n; i++) {
		const struct site_plan *alike = &request->plans.items[i];

		if (alike->plan.timed_out)
			return tally_fail(err, -E2BIG,
					  "the kernel takes too long to try out so many events; ask for "
					  "fewer at a time");
		for (size_t u = 0; u < alike->plan.units.n; u++) {
			const struct tally_plan_unit *unit = &alike->plan.units.items[u];

			if (unit->code < 0)
				return tally_fail(err, unit->code, "%s: %s",
						  alike->owners.items[u]->event->name, unit->reason);
		}
	}
	return 0;
}

/* Places the cells that the planner was not asked about: behind their leader, or else as `otherwise`. */
static void assign_the_rest(const struct tally_watch *watch, struct assignment *otherwise)
{
	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
		if (!otherwise && !term->part->read_every_ns)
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

static MUST_CHECK int commit(const struct request *request)
{
	struct tally_engine *engine = request->target->engine;
	int rc = 0;

	for (size_t i = 0; i < request->plans.n && rc == 0; i++) {
		const struct tally_plan *plan = &request->plans.items[i].plan;

		rc = tally_site_plan_commit(&request->plans.items[i], request->target);
		for (size_t u = 0; u < plan->units.n && request->policy->retry; u++)
			if (plan->units.items[u].code == -EBUSY)
				tally_schedule_retry(engine);
	}
	for (size_t w = 0; w < request->watches.n && rc == 0; w++)
		assign_the_rest(request->watches.items[w], NULL);
	if (rc < 0 || request->too_many.n == 0)
		return rc;

	struct assignment *refusal = tally_assignment_new(engine, -EMFILE, request->too_many_reason.text);

	for (size_t w = 0; w < request->too_many.n && refusal; w++)
		assign_the_rest(request->too_many.items[w], refusal);
	rc = refusal ? 0 : -ENOMEM;
	tally_assignment_unref(refusal);
	return rc;
}

int tally_request_plan(struct tally_target *target, struct tally_watch *const *watches, size_t n,
		       const struct tally_policy *policy, struct tally_err *err)
{
	struct request request = { .target = target, .policy = policy };
	int rc = sort_by_descriptors(&request, watches, n);

	if (rc == 0 && policy->all_or_nothing)
		rc = find_early_refusal(&request, err);
	if (rc == 0)
		rc = plan_all(&request);
	if (rc == 0 && policy->all_or_nothing)
		rc = find_refusal(&request, err);
	if (rc == 0)
		rc = commit(&request);
	for (size_t i = 0; i < request.plans.n; i++)
		tally_site_plan_free(&request.plans.items[i]);
	free(request.plans.items);
	free(request.too_many.items);
	free(request.watches.items);
	return rc == -ENOMEM ? tally_no_memory(err) : rc;
}
