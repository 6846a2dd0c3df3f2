/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/internal.h"

#include <math.h>
#include <stdlib.h>

#define TEXT_OF(number) #number
#define TEXT(macro) TEXT_OF(macro)
#define MAX_TALLIES_TEXT TEXT(TALLY_MAX_TALLIES)

static const struct unfitness *why_unfit(const struct tally_target *target, const struct tally_event *event)
{
	static const struct unfitness ended = { -EOPNOTSUPP, "its process or cgroup has ended" };

	for (size_t i = 0; i < event->parts.n && target->kind->why_unfit; i++) {
		const struct unfitness *unfit = target->kind->why_unfit(&event->parts.items[i]);

		if (unfit)
			return unfit;
	}
	return target->finished ? &ended : NULL;
}

static const struct unfitness *why_not_now(const struct tally_target *target, const struct tally_event *event)
{
	static const struct unfitness too_many = {
		-E2BIG, "counters times CPUs or threads would pass the limit of " MAX_TALLIES_TEXT
			"; count fewer events"
	};
	const struct unfitness *unfit = why_unfit(target, event);
	size_t n_tallies = target->engine->n_tallies;

	for (size_t i = 0; i < event->parts.n; i++)
		n_tallies += part_n_tallies(&event->parts.items[i], target);
	return !unfit && n_tallies > TALLY_MAX_TALLIES ? &too_many : unfit;
}

static bool has_whole_weights(const struct tally_event *event)
{
	for (size_t i = 0; i < event->parts.n; i++)
		if (event->parts.items[i].weight != trunc(event->parts.items[i].weight))
			return false;
	return true;
}

static void drop_terms(struct term *terms, size_t n)
{
	for (size_t i = 0; i < n; i++)
		tally_counter_drop(&terms[i]);
	free(terms);
}

static MUST_CHECK int widen_levels(struct tally_watch *watch, const struct tally_part *part)
{
	struct site_set wider;
	int rc = tally_sites_widen(&watch->sites, part_reach(part, watch->target), watch->target->n_sites,
				   &wider);

	if (rc <= 0)
		return rc;

	struct tally_level *levels =
		tally_sites_spread(watch->levels, sizeof(*levels), &watch->sites, &wider);

	if (!levels) {
		free(wider.list);
		return -ENOMEM;
	}
	free(watch->sites.list);
	free(watch->levels);
	watch->sites = wider;
	watch->levels = levels;
	return 0;
}

int tally_watch_widen(struct tally_watch *watch)
{
	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++)
		if (widen_levels(watch, term->part) < 0 || tally_counter_widen(term->counter, term->part) < 0)
			return -ENOMEM;
	return 0;
}

/* Takes the new counters before it lets go of the old, so that those in both run on. */
static MUST_CHECK int bind(struct tally_watch *watch, struct tally_event *event)
{
	size_t n = watch->unfit ? 0 : event->parts.n;
	struct term *terms = calloc(n + 1, sizeof(*terms));

	if (!terms)
		return -ENOMEM;
	for (size_t i = 0; i < n; i++) {
		terms[i] = (struct term){ .watch = watch, .part = &event->parts.items[i] };
		if (widen_levels(watch, terms[i].part) < 0 ||
		    tally_counter_use(watch->target, &terms[i]) < 0) {
			drop_terms(terms, i);
			return -ENOMEM;
		}
	}
	tally_event_ref(event);
	drop_terms(watch->terms, watch->n_terms);
	tally_event_unref(watch->event);
	watch->event = event;
	watch->terms = terms;
	watch->n_terms = n;
	return 0;
}

static MUST_CHECK int watch_new(struct tally_target *target, struct tally_event *event,
				const struct tally_policy *policy, struct tally_watch **out)
{
	struct tally_watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	*watch = (struct tally_watch){
		.target = target,
		.policy = *policy,
		.request = target->engine->n_requests,
		.whole = has_whole_weights(event),
		.unfit = why_not_now(target, event),
	};
	if (tally_list_push(&target->watches, watch) < 0 || bind(watch, event) < 0) {
		tally_watch_close(watch);
		return -ENOMEM;
	}
	*out = watch;
	return 0;
}

int tally_watch_open(struct tally_target *target, struct tally_event *const *events, size_t n,
		     const struct tally_policy *policy, struct tally_watch **out, struct tally_err *err)
{
	struct tally_engine *engine = target->engine;
	bool was_unplanned = target->unplanned;
	size_t made = 0;
	int rc = 0;

	engine->n_requests++;
	while (made < n && (rc = watch_new(target, events[made], policy, &out[made])) == 0)
		made++;
	rc = rc < 0 ? tally_no_memory(err) : tally_assign(target, out, n, policy, err);
	while (rc < 0 && made > 0) {
		tally_watch_close(out[--made]);
		out[made] = NULL;
	}
	target->unplanned = was_unplanned;

	/* Counters that were running before start from 0 for these watches. */
	for (size_t i = 0; i < made; i++)
		tally_watch_want(out[i], 0);
	tally_engine_read(engine);

	uint64_t now_ns = tally_now_ns(engine->ctx);

	for (size_t i = 0; i < made; i++) {
		tally_levels_anchor(out[i]);
		out[i]->since_ns = now_ns;
	}
	return rc;
}

void tally_watch_close(struct tally_watch *watch)
{
	if (!watch)
		return;
	tally_list_drop(&watch->target->watches, watch);
	drop_terms(watch->terms, watch->n_terms);
	tally_event_unref(watch->event);
	free(watch->sites.list);
	free(watch->levels);
	free(watch);
}

static void change_arithmetic(struct tally_watch *watch, bool whole)
{
	for (size_t i = 0; i < watch_n_levels(watch) && whole != watch->whole; i++) {
		union tally_amount *last = &watch->levels[i].last;

		*last = whole ? (union tally_amount){ .whole = (uint64_t)last->real }
			      : (union tally_amount){ .real = (double)last->whole };
	}
	watch->whole = whole;
}

int tally_watch_rebind(struct tally_watch *watch, struct tally_event *event)
{
	if (watch->target->finished)
		return 0;
	if (why_unfit(watch->target, event) != watch->unfit)
		return -EOPNOTSUPP;
	if (tally_event_same(watch->event, event))
		return bind(watch, event);
	tally_watch_want(watch, 0);
	tally_engine_read(watch->target->engine);
	tally_levels_update(watch);
	if (bind(watch, event) < 0)
		return -ENOMEM;
	change_arithmetic(watch, has_whole_weights(event));

	/* Only counters that are new to the watch need a read: a second one of the others would skip counts.
	 */
	tally_watch_want(watch, 10 * TALLY_MS);
	tally_engine_read(watch->target->engine);
	tally_levels_anchor(watch);
	return 0;
}

void tally_watch_guard(struct tally_watch *watch, bool guarded)
{
	watch->target->engine->stats.generation += watch->policy.guarded != guarded;
	watch->policy.guarded = guarded;
}

void tally_watch_add_gaps(struct tally_watch *watch, uint32_t gaps)
{
	watch->gaps += gaps;
	watch->since_ns = tally_now_ns(watch->target->engine->ctx);
}

const struct tally_event *tally_watch_event(const struct tally_watch *watch)
{
	return watch->event;
}
