/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/internal.h"

#include <stdlib.h>

/* Safe to repeat after a failure, which leaves some watches without their new sites. */
int tally_target_grow(struct tally_target *target, size_t n_sites)
{
	if (n_sites > target->n_sites) {
		struct site *sites = reallocarray(target->sites, n_sites, sizeof(*sites));

		if (!sites)
			return -ENOMEM;
		memset(sites + target->n_sites, 0, (n_sites - target->n_sites) * sizeof(*sites));
		target->sites = sites;
		target->n_sites = n_sites;
	}
	for (size_t i = 0; i < target->watches.n; i++)
		if (tally_watch_widen(target->watches.items[i]) < 0)
			return -ENOMEM;
	return 0;
}

void *tally_target_new(struct tally_engine *engine, const struct target_kind *kind, size_t size,
		       size_t n_sites)
{
	struct tally_target *target = calloc(1, size);

	if (!target)
		return NULL;
	*target = (struct tally_target){ .engine = engine, .kind = kind };
	if (tally_target_grow(target, n_sites) < 0 || tally_list_push(&engine->targets, target) < 0) {
		free(target->sites);
		free(target);
		return NULL;
	}
	return target;
}

const struct unfitness *tally_target_refuse_machine_wide(const struct tally_part *part)
{
	static const struct unfitness machine_wide = {
		-EOPNOTSUPP, "its PMU counts for a whole package or CPU, not for a process or a cgroup"
	};

	return part->system_only || part->kind == TALLY_KIND_UNCORE ||
			       part->encoding.source != TALLY_SOURCE_PERF
		       ? &machine_wide
		       : NULL;
}

void tally_target_touch(struct tally_target *target, size_t site)
{
	if (target->finished || target->engine->settings.plan_only)
		return;
	target->n_dirty += !target->sites[site].dirty;
	target->sites[site].dirty = true;
}

bool tally_target_is_open(const struct tally_target *target)
{
	return target->n_dirty == 0;
}

void tally_target_finish(struct tally_target *target)
{
	if (target->finished)
		return;
	for (size_t site = 0; site < target->n_sites; site++) {
		tally_site_close(target, site, false);
		target->sites[site].dirty = false;
	}
	for (size_t i = 0; i < target->counters.n; i++) {
		const struct counter *counter = target->counters.items[i];

		for_each_site (site, &counter->sites)
			if (cell_is_assigned(cell_at(counter, site)))
				target->engine->stats.descriptors_needed -= counter_descriptors(counter);
	}
	target->finished = true;
	target->n_dirty = target->n_unfed = 0;
	target->engine->freed = true;
	if (target->kind->finish)
		target->kind->finish(target);
}

void tally_target_free(struct tally_target *target)
{
	if (!target)
		return;
	tally_target_finish(target);
	while (target->watches.n > 0)
		tally_watch_close(target->watches.items[target->watches.n - 1]);
	for (size_t site = 0; site < target->n_sites; site++)
		free(target->sites[site].groups.items);
	tally_list_drop(&target->engine->targets, target);
	tally_map_free(&target->by_encoding);
	free(target->watches.items);
	free(target->counters.items);
	free(target->lineup.items);
	free(target->sites);
	free(target);
}
