/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/internal.h"

#include <stdlib.h>

int tally_engine_new(struct tally_ctx *ctx, const struct tally_engine_settings *settings,
		     struct tally_engine **out)
{
	struct tally_engine *engine = calloc(1, sizeof(*engine));

	if (!engine)
		return -ENOMEM;
	engine->ctx = ctx;
	engine->settings = *settings;
	engine->cpu_limit = (size_t)TALLY_MAX(tally_cpuset_last(&settings->cpus), 0) + 1;
	engine->timed_read_at_ns = engine->retry_at_ns = engine->time_limit_ns = TALLY_NEVER;
	engine->read_buffer = malloc(READ_BUFFER_SIZE);
	if (!engine->read_buffer || tally_target_new_system(engine) < 0) {
		tally_engine_free(engine);
		return -ENOMEM;
	}
	*out = engine;
	return 0;
}

/* False if time ran out: the last descriptor of a tracepoint takes the kernel tens of milliseconds. */
static bool close_some(struct tally_engine *engine, tally_fds *fds, uint64_t deadline_ns)
{
	while (fds->n > 0) {
		engine->ctx->kernel->close(engine->ctx->kernel, fds->items[--fds->n]);
		if (tally_is_past(engine->ctx, deadline_ns))
			return false;
	}
	return true;
}

static bool close_discarded(struct tally_engine *engine, uint64_t deadline_ns)
{
	size_t n_before = engine->closing.n;
	bool in_time = close_some(engine, &engine->closing, deadline_ns);

	engine->stats.descriptors -= n_before - engine->closing.n;
	return in_time;
}

void tally_engine_free(struct tally_engine *engine)
{
	if (!engine)
		return;
	while (engine->targets.n > 0) /* the system last, as others' spacers are on it */
		tally_target_free(engine->targets.items[engine->targets.n - 1]);
	close_discarded(engine, TALLY_NEVER);
	close_some(engine, &engine->probes, TALLY_NEVER);
	tally_buf_free(&engine->reason);
	free(engine->closing.items);
	free(engine->probes.items);
	free(engine->targets.items);
	free(engine->read_buffer);
	free(engine);
}

static bool follows_cpus(const struct tally_target *target)
{
	return target->kind->by_cpu && !target->finished;
}

void tally_engine_cpu_changed(struct tally_engine *engine, int cpu)
{
	for (size_t t = 0; t < engine->targets.n; t++) {
		struct tally_target *target = engine->targets.items[t];

		if (!follows_cpus(target) || cpu < 0 || (size_t)cpu >= target->n_sites)
			continue;
		tally_site_close(target, (size_t)cpu, true);
		tally_target_touch(target, (size_t)cpu);
		for (size_t i = 0; i < target->counters.n; i++)
			cell_at(target->counters.items[i], (size_t)cpu)->held_back = false;
	}
}

int tally_engine_configure(struct tally_engine *engine, const struct tally_engine_settings *settings)
{
	size_t cpu_limit =
		TALLY_MAX(engine->cpu_limit, (size_t)TALLY_MAX(tally_cpuset_last(&settings->cpus), 0) + 1);
	struct tally_cpuset leaving = engine->settings.cpus;

	for (size_t t = 0; t < engine->targets.n; t++)
		if (follows_cpus(engine->targets.items[t]) &&
		    tally_target_grow(engine->targets.items[t], cpu_limit) < 0)
			return -ENOMEM;
	engine->cpu_limit = cpu_limit;
	tally_cpuset_subtract(&leaving, &settings->cpus);
	tally_for_each_cpu (cpu, &leaving)
		tally_engine_cpu_changed(engine, cpu);
	engine->settings = *settings;
	engine->freed = true;
	engine->stats.generation++;
	for (size_t t = 0; t < engine->targets.n; t++) {
		struct tally_target *target = engine->targets.items[t];

		for (size_t i = 0; i < target->counters.n && follows_cpus(target); i++)
			tally_counter_refresh(target->counters.items[i]);
		/* A CPU that has left is not waited for: the next break is a new gap. */
		for (size_t i = 0; i < target->watches.n && tally_cpuset_count(&leaving) > 0; i++)
			target->watches.items[i]->interrupted &= engine->released;
	}
	return 0;
}

void tally_engine_release(struct tally_engine *engine, bool released)
{
	if (engine->released == released)
		return;
	engine->released = released;
	engine->freed |= !released;
	engine->stats.generation++;
	for (size_t t = 0; t < engine->targets.n; t++) {
		struct tally_target *target = engine->targets.items[t];

		target->unplanned |= !released;
		for (size_t site = 0; site < target->n_sites; site++)
			tally_target_touch(target, site);
	}
}

static bool has_unplanned_cell(const struct tally_watch *watch)
{
	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
		if (is_released(watch->target->engine, term->part->kind))
			continue;
		for_each_site (site, &term->counter->sites)
			if (!cell_at(term->counter, site)->assignment && term_wants(term, site))
				return true;
	}
	return false;
}

/* Plans again, each with its own policy, the requests that have cells without an assignment. */
static void plan_late(struct tally_target *target, uint64_t deadline_ns)
{
	struct tally_watch **watches = target->watches.items;

	target->unplanned = false;
	for (size_t first = 0, end; first < target->watches.n && !target->finished; first = end) {
		struct tally_policy policy = watches[first]->policy;
		bool unplanned = false;

		for (end = first; end < target->watches.n && watches[end]->request == watches[first]->request;
		     end++)
			unplanned = unplanned || has_unplanned_cell(watches[end]);
		if (!unplanned)
			continue;
		policy.all_or_nothing = false;
		if (tally_assign(target, watches + first, end - first, &policy, NULL) < 0) {
			tally_log(target->engine->ctx, TALLY_LOG_ERROR, "out of memory while planning %s",
				  watches[first]->event->name);
		} else if (tally_is_past(target->engine->ctx, deadline_ns)) {
			target->unplanned = true;
			return;
		}
	}
}

static void do_timed_reads(struct tally_engine *engine, uint64_t now_ns)
{
	engine->timed_read_at_ns = TALLY_NEVER;
	for (size_t t = 0; t < engine->targets.n; t++) {
		const struct tally_target *target = engine->targets.items[t];

		for (const struct site *site = target->sites; site < target->sites + target->n_sites;
		     site++) {
			for (size_t i = site->groups.n; i-- > 0;) {
				struct group *group = site->groups.items[i];

				if (!group->read_every_ns || group->state == GROUP_PAUSED)
					continue;
				/* Those that are half due come along, so that all share one wake-up. */
				if (now_ns - group->read_at_ns >= group->read_every_ns / 2 &&
				    !tally_group_read(group, now_ns))
					continue;
				engine->timed_read_at_ns = TALLY_MIN(
					engine->timed_read_at_ns, group->read_at_ns + group->read_every_ns);
			}
		}
	}
}

/* Otherwise closing waits, so that a job that starts is not kept waiting by one that has ended. */
static bool needs_descriptors_back(const struct tally_engine *engine)
{
	return engine->settings.max_descriptors &&
	       engine->stats.descriptors_needed + engine->closing.n > engine->settings.max_descriptors;
}

static bool reconcile(struct tally_target *target, uint64_t deadline_ns)
{
	if (needs_descriptors_back(target->engine) && !close_discarded(target->engine, deadline_ns))
		return false;
	for (size_t site = 0; site < target->n_sites && target->n_dirty > 0; site++) {
		if (!target->sites[site].dirty)
			continue;
		if (!tally_site_reconcile(target, site, deadline_ns) ||
		    tally_is_past(target->engine->ctx, deadline_ns))
			return false;
	}
	return true;
}

static bool has_work(const struct tally_engine *engine)
{
	for (size_t t = 0; t < engine->targets.n; t++) {
		const struct tally_target *target = engine->targets.items[t];

		if (target->n_dirty > 0 || target->unplanned || target->n_unfed > 0)
			return true;
	}
	return engine->freed || engine->closing.n > 0 || engine->probes.n > 0;
}

static bool work_once(struct tally_engine *engine, uint64_t deadline_ns)
{
	/* Closing comes before planning again, which needs the counters that it frees. */
	for (size_t t = 0; t < engine->targets.n; t++)
		if (!reconcile(engine->targets.items[t], deadline_ns))
			return false;
	if (engine->freed) {
		engine->freed = false;
		tally_retry(engine, false);
	}
	for (size_t t = 0; t < engine->targets.n; t++) {
		if (!engine->targets.items[t]->unplanned)
			continue;
		plan_late(engine->targets.items[t], deadline_ns);
		if (!reconcile(engine->targets.items[t], deadline_ns) ||
		    tally_is_past(engine->ctx, deadline_ns))
			return false;
	}
	for (size_t t = 0; t < engine->targets.n; t++)
		if (!tally_feed_starved(engine->targets.items[t], deadline_ns))
			return false;
	return close_discarded(engine, deadline_ns) && close_some(engine, &engine->probes, deadline_ns);
}

bool tally_engine_work(struct tally_engine *engine, uint64_t budget_ns)
{
	uint64_t deadline_ns = tally_deadline_in(engine->ctx, budget_ns), now_ns = tally_now_ns(engine->ctx);

	deadline_ns = TALLY_MIN(deadline_ns, engine->time_limit_ns);

	if (now_ns >= engine->timed_read_at_ns)
		do_timed_reads(engine, now_ns);
	if (now_ns >= engine->retry_at_ns)
		tally_retry(engine, true);
	while (has_work(engine))
		if (!work_once(engine, deadline_ns))
			return has_work(engine);
	return false;
}

void tally_engine_catch_up(struct tally_engine *engine)
{
	tally_engine_work(engine, tally_engine_time_left(engine) / 2);
}

void tally_engine_limit_time(struct tally_engine *engine, uint64_t duration_ns)
{
	engine->time_limit_ns =
		duration_ns == TALLY_NEVER ? TALLY_NEVER : tally_deadline_in(engine->ctx, duration_ns);
}

uint64_t tally_engine_time_left(const struct tally_engine *engine)
{
	return tally_time_left(engine->ctx, engine->time_limit_ns);
}

uint64_t tally_engine_deadline(const struct tally_engine *engine)
{
	return has_work(engine) ? 0 : TALLY_MIN(engine->timed_read_at_ns, engine->retry_at_ns);
}

void tally_engine_stats(const struct tally_engine *engine, struct tally_engine_stats *out)
{
	*out = engine->stats;
}

size_t tally_engine_cpu_limit(const struct tally_engine *engine)
{
	return engine->cpu_limit;
}
