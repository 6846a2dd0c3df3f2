/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A watch's values: the weighted sum of its cells' totals, from its own zero, and never falling. */

#include "count/internal.h"

#include <math.h>

struct times tally_cell_times(const struct cell *cell)
{
	struct times times = { cell->enabled_ns, cell->running_ns };

	if (cell->group) {
		times.enabled_ns += cell->group->last.enabled_ns;
		times.running_ns += cell->group->last.running_ns;
	}
	return times;
}

struct times tally_term_times(const struct term *term)
{
	struct times sum = { 0 };

	for_each_site (site, &term->counter->sites) {
		struct times times = tally_cell_times(cell_at(term->counter, site));

		sum.enabled_ns += times.enabled_ns;
		sum.running_ns += times.running_ns;
	}
	return sum;
}

/* A job or process has run, but one of its counters has not been on the PMU at all. */
bool tally_watch_never_ran(const struct tally_watch *watch)
{
	for (size_t t = 0; t < watch->n_terms && !watch->target->kind->always_runs; t++) {
		struct times times = tally_term_times(&watch->terms[t]);

		if (times.enabled_ns > 0 && times.running_ns == 0)
			return true;
	}
	return false;
}

static union tally_amount weighted_sum(const struct tally_watch *watch, size_t first_site, size_t end_site)
{
	uint64_t whole = 0;
	double real = 0;

	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
		for (size_t site = first_site; site < end_site; site++) {
			const struct tally_total *total = total_at(term->counter, site);

			if (!term_reaches(term, site))
				continue;
			if (watch->whole)
				whole += (uint64_t)(int64_t)term->part->weight * total->count;
			else
				real += term->part->weight *
					((double)total->wraps * 0x1p64 + (double)total->count);
		}
	}
	return watch->whole ? (union tally_amount){ .whole = whole } : (union tally_amount){ .real = real };
}

/* A level is one CPU's, or that of all threads together. */
static union tally_amount level_sum(const struct tally_watch *watch, size_t level)
{
	size_t site = site_in_slot(&watch->sites, level);

	return watch->target->kind->by_cpu ? weighted_sum(watch, site, site + 1)
					   : weighted_sum(watch, 0, watch->target->n_sites);
}

static bool is_gauge(const struct tally_watch *watch)
{
	return watch->n_terms > 0 && watch->terms[0].part->gauge;
}

static struct tally_sample sample_of(const struct tally_watch *watch, int cpu, union tally_amount amount)
{
	if (watch->whole)
		return (struct tally_sample){ cpu, amount.whole, (double)amount.whole };
	return (struct tally_sample){ cpu, amount.real > 0 ? (uint64_t)fmod(amount.real, 0x1p64) : 0,
				      amount.real };
}

static union tally_amount update(struct tally_watch *watch, size_t index)
{
	struct tally_level *level = &watch->levels[index];
	union tally_amount sum = level_sum(watch, index);

	return is_gauge(watch) ? (level->last = sum) : tally_level_follow(level, sum, watch->whole);
}

void tally_levels_update(struct tally_watch *watch)
{
	for (size_t i = 0; i < watch_n_levels(watch); i++)
		update(watch, i);
}

void tally_levels_anchor(struct tally_watch *watch)
{
	for (size_t i = 0; i < watch_n_levels(watch); i++) {
		tally_level_anchor(&watch->levels[i], level_sum(watch, i), watch->whole);
		watch->has_offsets |= watch->levels[i].offset.whole != 0;
	}
}

enum presence {
	NOT_WANTED,
	MISSING,
	PRESENT
};

static enum presence presence_on(const struct tally_watch *watch, size_t site)
{
	enum presence presence = NOT_WANTED;

	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
		if (!term_wants(term, site))
			continue;
		if (!total_at(term->counter, site)->is_current)
			return MISSING;
		presence = PRESENT;
	}
	return presence;
}

bool tally_watch_plain(const struct tally_watch *watch, struct tally_plain *out)
{
	if (!watch->target->kind->always_runs || watch->n_terms != 1)
		return false;

	const struct term *term = watch->terms;

	*out = (struct tally_plain){ term->counter->totals, watch->has_offsets ? watch->levels : NULL,
				     TALLY_MIN(watch->sites.n, term->counter->sites.n) };
	return term->part->weight == 1 && term->part->every_cpu && !term->part->gauge && !watch->sites.list &&
	       !term->counter->sites.list;
}

static size_t plain_samples(const struct tally_plain *plain, struct tally_sample *out)
{
	size_t n = 0;
	uint64_t count;

	for (size_t cpu = 0; cpu < plain->cpu_limit; cpu++)
		if (tally_plain_count(plain, cpu, &count))
			out[n++] = (struct tally_sample){ (int)cpu, count, (double)count };
	return n;
}

size_t tally_watch_samples(struct tally_watch *watch, struct tally_sample *out)
{
	struct tally_plain plain;
	size_t n = 0;

	if (tally_watch_plain(watch, &plain))
		return plain_samples(&plain, out);
	if (!watch->target->kind->by_cpu || tally_watch_never_ran(watch))
		return 0;
	for (size_t i = 0; i < watch->sites.n; i++) {
		size_t site = site_in_slot(&watch->sites, i);

		if (presence_on(watch, site) == PRESENT)
			out[n++] = sample_of(watch, (int)site, update(watch, i));
	}
	return n;
}

size_t tally_watch_last_samples(struct tally_watch *watch, struct tally_sample *out)
{
	size_t n = 0;

	for (size_t i = 0; i < watch->sites.n && watch->target->kind->by_cpu; i++) {
		size_t site = site_in_slot(&watch->sites, i);

		out[n] = sample_of(watch, (int)site, update(watch, i));
		if (out[n].value > 0 || presence_on(watch, site) != NOT_WANTED)
			n++;
	}
	return n;
}

size_t tally_watch_duties(const struct tally_watch *watch, struct tally_sample *out)
{
	size_t n = 0;

	if (!watch->target->kind->by_cpu)
		return 0;
	for_each_site (site, &watch->sites) {
		double lowest = INFINITY;
		bool known = true;

		for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
			const struct cell *cell = cell_at(term->counter, site);
			struct times times = tally_cell_times(cell);

			if (!term_wants(term, site))
				continue;
			known = known && times.enabled_ns > 0 &&
				(cell->group ? cell->group->state != GROUP_PAUSED : cell->ended);
			if (known)
				lowest = TALLY_MIN(lowest,
						   (double)times.running_ns / (double)times.enabled_ns);
		}
		if (known && isfinite(lowest))
			out[n++] = (struct tally_sample){ .cpu = (int)site, .value = TALLY_MIN(lowest, 1) };
	}
	return n;
}

static struct tally_sample add_up(struct tally_watch *watch, const struct tally_cpuset *cpus)
{
	union tally_amount sum = { 0 };

	for (size_t i = 0; i < watch_n_levels(watch); i++) {
		if (cpus && watch->target->kind->by_cpu &&
		    !tally_cpuset_has(cpus, (int)site_in_slot(&watch->sites, i)))
			continue;
		if (watch->whole)
			sum.whole += update(watch, i).whole;
		else
			sum.real += update(watch, i).real;
	}
	return sample_of(watch, -1, sum);
}

int tally_watch_total_on(struct tally_watch *watch, const struct tally_cpuset *cpus, struct tally_sample *out)
{
	bool any = false;

	for_each_site (site, &watch->sites) {
		if (cpus && watch->target->kind->by_cpu && !tally_cpuset_has(cpus, (int)site))
			continue;

		enum presence presence = presence_on(watch, site);

		if (presence == MISSING)
			return -ENODATA;
		any |= presence == PRESENT;
	}
	if (!any || tally_watch_never_ran(watch))
		return -ENODATA;
	*out = add_up(watch, cpus);
	return 0;
}

int tally_watch_total(struct tally_watch *watch, struct tally_sample *out)
{
	return tally_watch_total_on(watch, NULL, out);
}

int tally_watch_total_of(const struct tally_watch *watch, size_t thread, struct tally_sample *out)
{
	if (presence_on(watch, thread) != PRESENT)
		return -ENODATA;
	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
		struct times times = tally_cell_times(cell_at(term->counter, thread));

		if (times.enabled_ns > 0 && times.running_ns == 0)
			return -ENODATA;
	}
	*out = sample_of(watch, -1, weighted_sum(watch, thread, thread + 1));
	return 0;
}

uint64_t tally_watch_running_ns(const struct tally_watch *watch, const struct tally_cpuset *cpus)
{
	uint64_t sum = 0;

	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
		const struct term *first_of_pmu = watch->terms;

		while (strcmp(first_of_pmu->part->pmu, term->part->pmu) != 0)
			first_of_pmu++;
		if (first_of_pmu != term)
			continue;
		for_each_site (site, &term->counter->sites)
			if (term_reaches(term, site) && (!cpus || tally_cpuset_has(cpus, (int)site)))
				sum += tally_cell_times(cell_at(term->counter, site)).running_ns;
	}
	return sum;
}

bool tally_watch_time_enabled(const struct tally_watch *watch, uint64_t *out)
{
	*out = 0;
	for_each_site (site, &watch->sites) {
		const struct term *term = watch->terms;

		while (term < watch->terms + watch->n_terms && !term_reaches(term, site))
			term++;
		if (term < watch->terms + watch->n_terms)
			*out += tally_cell_times(cell_at(term->counter, site)).enabled_ns;
	}
	return watch->n_terms > 0 && watch->gaps == 0 &&
	       watch->sites.n >= tally_cpuset_count(&watch->target->engine->settings.cpus) &&
	       (*out > 0 || presence_on(watch, site_in_slot(&watch->sites, 0)) == PRESENT);
}

void tally_watch_last_total(struct tally_watch *watch, struct tally_sample *out)
{
	*out = add_up(watch, NULL);
}
