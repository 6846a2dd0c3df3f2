/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gathers the groups that some watches need, and has each read once. */

#include "count/internal.h"

static void enqueue(struct tally_engine *engine, struct group *group)
{
	group->queued = true;
	group->queued_at = engine->queue ? engine->queue_end : &engine->queue;
	group->next_queued = NULL;
	*group->queued_at = group;
	engine->queue_end = &group->next_queued;
	engine->n_queued++;
}

void tally_group_dequeue(struct group *group)
{
	if (!group->queued)
		return;
	group->queued = false;
	group->target->engine->n_queued--;
	*group->queued_at = group->next_queued;
	if (group->next_queued)
		group->next_queued->queued_at = group->queued_at;
	else
		group->target->engine->queue_end = group->queued_at;
}

static void want_cells(const struct term *term, uint64_t max_age_ns)
{
	const struct tally_target *target = term->counter->target;
	uint64_t now_ns = max_age_ns ? tally_now_ns(target->engine->ctx) : 0;

	for_each_site (site, &term->counter->sites) {
		struct group *group = cell_at(term->counter, site)->group;

		if (!group || group->queued || !term_reaches(term, site))
			continue;
		if (!max_age_ns || group->state == GROUP_WAITING || !group->read_at_ns ||
		    now_ns - group->read_at_ns >= max_age_ns)
			enqueue(target->engine, group);
	}
}

static bool is_all_queued(const struct tally_engine *engine)
{
	return engine->n_queued == engine->stats.groups;
}

bool tally_watch_want(struct tally_watch *watch, uint64_t max_age_ns)
{
	const struct tally_engine *engine = watch->target->engine;

	for (size_t t = 0; !is_all_queued(engine) && t < watch->n_terms; t++)
		want_cells(&watch->terms[t], max_age_ns);
	return is_all_queued(engine);
}

void tally_engine_read(struct tally_engine *engine)
{
	uint64_t now_ns = engine->queue ? tally_now_ns(engine->ctx) : 0;

	while (engine->queue) {
		struct group *group = engine->queue;

		if (group->target->kind->read &&
		    group->target->kind->read(group->target, group->site, now_ns))
			continue;
		tally_group_dequeue(group);
		tally_group_read(group, now_ns);
	}
	if (engine->ledger)
		tally_ledger_flush_the_rest(engine->ledger);
}

static bool is_waiting(const struct tally_watch *watch)
{
	for (size_t t = 0; t < watch->n_terms; t++) {
		for_each_site (site, &watch->terms[t].counter->sites) {
			const struct group *group = cell_at(watch->terms[t].counter, site)->group;

			if (group && group->state == GROUP_WAITING && term_reaches(&watch->terms[t], site))
				return true;
		}
	}
	return false;
}

void tally_watch_settle(struct tally_watch *const *watches, size_t n, uint64_t timeout_ns)
{
	if (n == 0)
		return;

	struct tally_engine *engine = watches[0]->target->engine;
	uint64_t deadline_ns = tally_deadline_in(engine->ctx, timeout_ns), max_age_ns = 0;

	for (uint64_t nap_ns = TALLY_MS;; nap_ns = TALLY_MIN(2 * nap_ns, 16 * TALLY_MS)) {
		bool waiting = false;

		for (size_t i = 0; i < n; i++)
			tally_watch_want(watches[i], max_age_ns);
		tally_engine_read(engine);
		for (size_t i = 0; i < n && !waiting; i++)
			waiting = is_waiting(watches[i]);
		if (!waiting || tally_is_past(engine->ctx, TALLY_MIN(deadline_ns, engine->time_limit_ns)))
			return;
		engine->ctx->kernel->sleep_ns(engine->ctx->kernel, nap_ns);
		max_age_ns = TALLY_NEVER; /* from now on, only those that wait */
	}
}
