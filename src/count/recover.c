/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Wins back counters that were refused, lost or starved. The timer runs only while there are some. */

#include "count/siteplan.h"

#include <stdlib.h>

#define FIRST_DELAY_NS (50 * TALLY_MS)
#define LONGEST_DELAY_NS (10 * TALLY_SECOND)

void tally_schedule_retry(struct tally_engine *engine)
{
	if (engine->retry_at_ns != TALLY_NEVER || engine->settings.plan_only)
		return;

	uint64_t now_ns = tally_now_ns(engine->ctx);
	bool again = engine->retry_delay_ns && now_ns - engine->retried_at_ns < LONGEST_DELAY_NS;

	engine->retry_delay_ns =
		again ? TALLY_MIN(2 * engine->retry_delay_ns, LONGEST_DELAY_NS) : FIRST_DELAY_NS;
	engine->retry_at_ns = now_ns + engine->retry_delay_ns;
}

static bool plan_singly(struct site_plan *alike, const struct group *group)
{
	for (size_t i = 0; i < group->n; i++) {
		const struct counter *counter = group->members[i].counter;
		struct tally_plan_unit unit = { 0 };

		if (!counter)
			continue;
		if (counter->part.leads || tally_list_push(&unit.parts, &counter->part) < 0)
			return false;
		if (tally_list_push(&alike->plan.units, unit) < 0) {
			free(unit.parts.items);
			return false;
		}
	}
	if (tally_plan_run(&alike->plan) < 0)
		return false;
	for (size_t i = 0; i < alike->plan.units.n; i++)
		if (alike->plan.units.items[i].code < 0)
			return false;
	return true;
}

/*
 * Someone has taken counters that the group needs. If its events can run in smaller groups, they do so from
 * now on. If not, it stays whole, and the kernel runs it again as soon as there is room.
 */
void tally_group_split(struct group *starved)
{
	struct tally_target *target = starved->target;
	struct site_plan alike = {
		.target = target,
		.open_fraction = 1,
		.plan = {
			.ctx = target->engine->ctx,
			.kind = starved->kind,
			.open_args = target->kind->open_args(target, starved->site),
			.cpu = (int)starved->site,
			.verified = true,
			.deadline_ns = target->engine->time_limit_ns,
			.probes = &target->engine->probes,
		},
	};

	/* Without the time or the memory, it is tried again when the group is next found starved. */
	if (starved->n > 1 && tally_list_push(&alike.sites, starved->site) == 0 &&
	    plan_singly(&alike, starved) && alike.plan.groups.n > 1 && !alike.plan.timed_out)
		tally_ignore(tally_site_plan_commit(&alike));
	tally_site_plan_free(&alike);
}

/* False if it needs nothing. */
static bool feed(struct group *group)
{
	if (!group->neglected || group->state != GROUP_STARVED || !group->members[group->n - 1].counter ||
	    !tally_kind_is_scarce(group->kind))
		return false;
	group->neglected = false;
	group->target->kind->recover(group);
	return true;
}

bool tally_feed_starved(struct tally_target *target, uint64_t deadline_ns)
{
	for (; target->n_unfed > 0; target->n_unfed--) {
		const struct site *site = &target->sites[target->n_unfed - 1];

		for (size_t i = 0; i < site->groups.n && !target->engine->released; i++)
			if (feed(site->groups.items[i]) && tally_is_past(target->engine->ctx, deadline_ns))
				return false;
	}
	return true;
}

static bool is_worth_replanning(const struct counter *counter, const struct cell *cell, bool timed)
{
	int code = cell->assignment ? cell->assignment->code : 0;

	if (code != -EBUSY && (timed || (code != -ENOSPC && code != -EMFILE)))
		return false;
	for (size_t i = 0; i < counter->users.n; i++)
		if (counter->users.items[i]->watch->policy.retry)
			return true;
	return false;
}

static void retry_cells(struct counter *counter, bool timed)
{
	struct tally_target *target = counter->target;

	for_each_site (site, &counter->sites) {
		struct cell *cell = cell_at(counter, site);

		if (cell->held_back) {
			cell->held_back = false;
			tally_target_touch(target, site);
		} else if (is_worth_replanning(counter, cell, timed)) {
			tally_cell_assign(counter, site, NULL);
			target->unplanned = true;
		}
	}
}

void tally_retry(struct tally_engine *engine, bool timed)
{
	if (timed) {
		engine->retry_at_ns = TALLY_NEVER;
		engine->retried_at_ns = tally_now_ns(engine->ctx);
	}
	for (size_t t = 0; t < engine->targets.n; t++) {
		struct tally_target *target = engine->targets.items[t];

		for (size_t i = 0; i < target->counters.n && !target->finished; i++)
			if (!is_released(engine, target->counters.items[i]->part.kind))
				retry_cells(target->counters.items[i], timed);
		if (timed && !target->finished && target->n_unfed == 0)
			target->n_unfed = target->n_sites;
	}
}
