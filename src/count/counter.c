/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/internal.h"

#include <stdlib.h>

struct assignment *tally_assignment_new(struct tally_engine *engine, int code, const char *reason)
{
	struct assignment *assignment = calloc(1, sizeof(*assignment) + strlen(reason) + 1);

	if (!assignment)
		return NULL;
	*assignment = (struct assignment){
		.refs = 1,
		.id = ++engine->n_assignments,
		.code = code,
		.reason = memcpy(assignment + 1, reason, strlen(reason) + 1),
		.duty = code ? 0 : 1,
		.verified = !engine->settings.plan_only,
	};
	return assignment;
}

void tally_assignment_unref(struct assignment *assignment)
{
	if (assignment && --assignment->refs == 0)
		free(assignment);
}

void tally_cell_assign(struct counter *counter, size_t site, struct assignment *assignment)
{
	struct tally_target *target = counter->target;
	struct cell *cell = cell_at(counter, site);

	if (assignment)
		assignment->refs++;
	if (!target->finished && cell_is_assigned(cell))
		target->engine->stats.descriptors_needed -= counter_descriptors(counter);
	tally_assignment_unref(cell->assignment);
	cell->assignment = assignment;
	cell->held_back = false;
	if (!target->finished && cell_is_assigned(cell)) {
		target->engine->stats.descriptors_needed += counter_descriptors(counter);
		tally_target_touch(target, site);
	}
}

void tally_cell_end(struct counter *counter, size_t site)
{
	cell_at(counter, site)->ended = true;
	total_at(counter, site)->is_current |= !cell_at(counter, site)->group;
}

void tally_cell_started(struct counter *counter, size_t site, uint64_t now_ns)
{
	struct cell *cell = cell_at(counter, site);

	cell->trouble = TROUBLE_NONE;
	if (cell->counting)
		return;
	cell->counting = true;
	counter->target->engine->stats.generation++;
	for (size_t i = 0; i < counter->users.n; i++) {
		struct term *term = counter->users.items[i];

		if (term_reaches(term, site)) {
			term->watch->since_ns = now_ns;
			term->watch->interrupted = false;
		}
	}
}

void tally_cell_broke(struct counter *counter, size_t site, uint64_t now_ns)
{
	if (!cell_at(counter, site)->counting)
		return;
	cell_at(counter, site)->counting = false;
	counter->target->engine->stats.generation++;
	for (size_t i = 0; i < counter->users.n; i++) {
		struct term *term = counter->users.items[i];

		if (!term_reaches(term, site))
			continue;
		term->watch->gaps += !term->watch->interrupted; /* one gap, however many CPUs it hits */
		term->watch->interrupted = true;
		term->watch->since_ns = now_ns;
	}
}

static void abandon(struct counter *counter, size_t site)
{
	struct tally_engine *engine = counter->target->engine;
	struct cell *cell = cell_at(counter, site);

	if (cell_is_assigned(cell) && !counter->target->finished) {
		engine->freed = true;
		engine->stats.generation++;
	}
	if (cell->group) {
		tally_group_leave(cell->group, counter);
		tally_target_touch(counter->target, site);
	}
	tally_cell_assign(counter, site, NULL);
	cell->counting = false;
	cell->trouble = TROUBLE_NONE;
}

void tally_counter_refresh(struct counter *counter)
{
	struct tally_target *target = counter->target;

	for_each_site (site, &counter->sites) {
		struct cell *cell = cell_at(counter, site);
		bool wanted = false;

		for (size_t i = 0; i < counter->users.n && !wanted; i++)
			wanted = term_reaches(counter->users.items[i], site);
		wanted = wanted && (target->finished ? cell->wanted : site_in_use(target, site));
		if (cell->wanted && !wanted)
			abandon(counter, site);
		cell->wanted = wanted;
		target->unplanned |= wanted && !cell->assignment;
	}
}

static void counter_free(struct counter *counter)
{
	struct tally_target *target = counter->target;

	tally_list_drop(&target->counters, counter);
	tally_map_remove(&target->by_encoding, &counter->part.encoding, sizeof(counter->part.encoding));
	free(counter->users.items);
	free(counter->sites.list);
	free(counter->cells);
	free(counter->totals);
	free(counter->part.name);
	free(counter);
}

static struct counter *counter_new(struct tally_target *target, const struct tally_part *part)
{
	struct counter *counter = calloc(1, sizeof(*counter));

	if (!counter)
		return NULL;
	counter->target = target;
	counter->serial = target->engine->n_counters++;
	counter->part = *part;
	counter->part.name = strdup(part->name);
	counter->cells = calloc(1, sizeof(*counter->cells));
	counter->totals = calloc(1, sizeof(*counter->totals));
	if (!counter->part.name || !counter->cells || !counter->totals ||
	    tally_list_push(&target->counters, counter) < 0 ||
	    tally_list_reserve(&target->lineup, target->counters.n) < 0 ||
	    tally_map_put(&target->by_encoding, &part->encoding, sizeof(part->encoding), counter) < 0) {
		counter_free(counter);
		return NULL;
	}
	return counter;
}

int tally_counter_widen(struct counter *counter, const struct tally_part *part)
{
	struct site_set wider;
	int rc = tally_sites_widen(&counter->sites, part_reach(part, counter->target),
				   counter->target->n_sites, &wider);

	if (rc <= 0)
		return rc;

	struct cell *cells = tally_sites_spread(counter->cells, sizeof(*cells), &counter->sites, &wider);
	struct tally_total *totals =
		tally_sites_spread(counter->totals, sizeof(*totals), &counter->sites, &wider);

	if (!cells || !totals) {
		free(cells);
		free(totals);
		free(wider.list);
		return -ENOMEM;
	}
	for_each_site (site, &counter->sites)
		if (cell_at(counter, site)->group)
			tally_group_member(cell_at(counter, site)->group, counter)->total =
				&totals[slot_of_site(&wider, site)];
	free(counter->sites.list);
	free(counter->cells);
	free(counter->totals);
	counter->sites = wider;
	counter->cells = cells;
	counter->totals = totals;
	return 0;
}

int tally_counter_use(struct tally_target *target, struct term *term)
{
	const struct tally_part *part = term->part;
	struct counter *counter =
		tally_map_get(&target->by_encoding, &part->encoding, sizeof(part->encoding));

	if (!counter)
		counter = counter_new(target, part);
	if (!counter)
		return -ENOMEM;
	if (tally_counter_widen(counter, part) < 0 || tally_list_push(&counter->users, term) < 0) {
		if (counter->users.n == 0)
			counter_free(counter);
		return -ENOMEM;
	}
	term->counter = counter;
	term->n_tallies = part_n_tallies(part, target);
	target->engine->n_tallies += term->n_tallies;
	counter->part.leads |= part->leads;
	if (!counter->part.read_every_ns)
		counter->part.read_every_ns = part->read_every_ns;
	tally_counter_refresh(counter);
	return 0;
}

void tally_counter_drop(struct term *term)
{
	struct counter *counter = term->counter;

	if (!counter)
		return;
	tally_list_drop(&counter->users, term);
	term->counter = NULL;
	counter->target->engine->n_tallies -= term->n_tallies;
	tally_counter_refresh(counter);
	if (counter->users.n == 0)
		counter_free(counter);
}
