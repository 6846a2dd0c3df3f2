/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/internal.h"

#include <stdlib.h>
#include <unistd.h>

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

static MUST_CHECK int target_new(struct tally_engine *engine, enum target_kind kind, size_t n_sites,
				 struct tally_target **out)
{
	struct tally_target *target = calloc(1, sizeof(*target));

	if (!target)
		return -ENOMEM;
	*target = (struct tally_target){ .engine = engine, .kind = kind, .cgroup_fd = -1 };
	if (tally_target_grow(target, n_sites) < 0 || tally_list_push(&engine->targets, target) < 0) {
		free(target->sites);
		free(target);
		return -ENOMEM;
	}
	*out = target;
	return 0;
}

int tally_target_new_system(struct tally_engine *engine)
{
	struct tally_target *target;

	return target_new(engine, TARGET_SYSTEM, engine->cpu_limit, &target);
}

struct tally_target *tally_engine_system(struct tally_engine *engine)
{
	return engine->targets.items[0];
}

int tally_target_new_cgroup(struct tally_engine *engine, int dir_fd, struct tally_target **out)
{
	int rc = target_new(engine, TARGET_CGROUP, engine->cpu_limit, out);

	if (rc < 0)
		close(dir_fd);
	else
		(*out)->cgroup_fd = dir_fd;
	return rc;
}

int tally_target_new_threads(struct tally_engine *engine, const pid_t *threads, size_t n, bool start_on_exec,
			     struct tally_target **out)
{
	int rc = target_new(engine, TARGET_THREADS, n, out);

	if (rc < 0)
		return rc;
	(*out)->start_on_exec = start_on_exec;
	for (size_t i = 0; i < n; i++)
		(*out)->sites[i].thread = threads[i];
	return 0;
}

struct tally_open_args tally_target_open_args(const struct tally_target *target, size_t site)
{
	if (target->kind != TARGET_THREADS)
		return (struct tally_open_args){ .cpu = (int)site,
						 .thread = -1,
						 .cgroup_fd = target->cgroup_fd };
	return (struct tally_open_args){
		.cpu = -1,
		.thread = target->sites[site].thread,
		.cgroup_fd = -1,
		.inherit = true,
		.start_on_exec = target->start_on_exec,
	};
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
		for (size_t i = 0; i < target->counters.n; i++)
			target->engine->stats.descriptors_needed -=
				cell_is_assigned(cell_at(target->counters.items[i], site));
	}
	target->finished = true;
	target->n_dirty = target->n_unfed = 0;
	target->engine->freed = true;
	tally_spacers_drop(target);
	if (target->cgroup_fd >= 0)
		close(target->cgroup_fd);
	target->cgroup_fd = -1;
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
	free(target->spacers.items);
	free(target->watches.items);
	free(target->counters.items);
	free(target->lineup.items);
	free(target->sites);
	free(target);
}
