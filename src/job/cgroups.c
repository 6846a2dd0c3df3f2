/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/cgroups.h"

#include "base/map.h"
#include "job/finder.h"
#include "kernel/kernel.h"

#include <stdio.h>
#include <stdlib.h>

struct tally_cgroups {
	struct tally_cgroup_setting setting;
	struct tally_finder *finder;
	TALLY_LIST(struct tally_cgroup *) live;
	TALLY_LIST(struct tally_cgroup *) ended; /* oldest first */
	struct tally_map by_id, by_name;
	uint64_t live_due_ns; /* when one of the live ones next needs work */
	bool has_more_room;   /* since the refused ones were last tried */
	uint64_t refused;
};

static void forget(struct tally_cgroups *cgroups, struct tally_cgroup *cgroup)
{
	tally_map_remove(&cgroups->by_id, &cgroup->job.id, sizeof(cgroup->job.id));
	if (tally_map_get_name(&cgroups->by_name, cgroup->job.name) == cgroup)
		tally_map_remove(&cgroups->by_name, cgroup->job.name, strlen(cgroup->job.name));
	tally_cgroup_free(cgroup, &cgroups->setting);
}

/* The inode makes it the same after a restart of the agent, and different for a new cgroup on an old path. */
static int free_id(const struct tally_cgroups *cgroups, uint64_t inode)
{
	int id = (int)(inode & INT_MAX);

	while (tally_map_get(&cgroups->by_id, &id, sizeof(id)))
		id = id == INT_MAX ? 0 : id + 1;
	return id;
}

/* An ended cgroup keeps its counts when its path is used again, under a name that no path can give. */
static MUST_CHECK int vacate_name(struct tally_cgroups *cgroups, const char *name)
{
	struct tally_cgroup *old = tally_map_get_name(&cgroups->by_name, name);
	char *renamed;

	if (!old)
		return 0;
	if (asprintf(&renamed, "%s%%old-%d", name, old->job.id) < 0)
		return -ENOMEM;
	free(old->job.name);
	old->job.name = renamed;
	tally_map_remove(&cgroups->by_name, name, strlen(name));
	return 0;
}

static void *refuse_for_memory(struct tally_cgroups *cgroups, const char *path)
{
	cgroups->refused++;
	tally_log(cgroups->setting.ctx, TALLY_LOG_ERROR, "cgroup %s is not counted: out of memory", path);
	return NULL;
}

static void *on_found(void *data, const char *path, uint64_t inode, bool fresh)
{
	struct tally_cgroups *cgroups = data;
	struct tally_cgroup *cgroup = tally_cgroup_new(path, inode, fresh);

	if (!cgroup)
		return refuse_for_memory(cgroups, path);

	struct tally_job *job = &cgroup->job;

	job->id = free_id(cgroups, inode);
	if (vacate_name(cgroups, job->name) < 0 ||
	    tally_map_put_name(&cgroups->by_name, job->name, cgroup) < 0 ||
	    tally_map_put(&cgroups->by_id, &job->id, sizeof(job->id), cgroup) < 0 ||
	    tally_list_push(&cgroups->live, cgroup) < 0) {
		forget(cgroups, cgroup);
		return refuse_for_memory(cgroups, path);
	}
	tally_cgroup_update(cgroup, &cgroups->setting);
	if (job->refusal && cgroups->refused++ == 0)
		tally_log(cgroups->setting.ctx, TALLY_LOG_WARNING,
			  "cgroup %s is not counted: %s; tally.jobs.refused counts any more", job->name,
			  job->refusal);
	cgroups->live_due_ns = 0;
	return cgroup;
}

static void on_lost(void *data, void *lost, bool removed)
{
	struct tally_cgroups *cgroups = data;
	struct tally_cgroup *cgroup = lost;

	tally_list_drop(&cgroups->live, cgroup);
	if (cgroup->descriptors > 0) {
		cgroups->has_more_room = true;
		cgroups->live_due_ns = 0;
	}
	if (removed && tally_list_push(&cgroups->ended, cgroup) == 0)
		tally_cgroup_end(cgroup, &cgroups->setting);
	else
		forget(cgroups, cgroup);
}

int tally_cgroups_new(struct tally_ctx *ctx, struct tally_engine *engine, const struct tally_cgroupfs *fs,
		      struct tally_cgroups **out, struct tally_err *err)
{
	static const struct tally_finder_ops ops = { .found = on_found, .lost = on_lost };
	struct tally_cgroups *cgroups = calloc(1, sizeof(*cgroups));

	if (!cgroups)
		return tally_no_memory(err);
	cgroups->setting = (struct tally_cgroup_setting){ .ctx = ctx, .engine = engine, .fs = *fs };

	int rc = tally_finder_new(ctx, &cgroups->setting.fs, &ops, cgroups, &cgroups->finder, err);

	if (rc < 0)
		free(cgroups);
	else
		*out = cgroups;
	return rc;
}

void tally_cgroups_free(struct tally_cgroups *cgroups)
{
	if (!cgroups)
		return;
	tally_finder_free(cgroups->finder);
	while (cgroups->live.n > 0)
		forget(cgroups, cgroups->live.items[--cgroups->live.n]);
	while (cgroups->ended.n > 0)
		forget(cgroups, cgroups->ended.items[--cgroups->ended.n]);
	free(cgroups->live.items);
	free(cgroups->ended.items);
	tally_map_free(&cgroups->by_id);
	tally_map_free(&cgroups->by_name);
	free(cgroups);
}

void tally_cgroups_configure(struct tally_cgroups *cgroups, const struct tally_config *config,
			     const struct tally_cpuset *cpus, size_t process_limit)
{
	size_t limit = config->settings.max_job_descriptors;

	cgroups->setting.config = config;
	cgroups->setting.cpus = *cpus;
	cgroups->setting.descriptor_limit = limit ? limit : process_limit / 2;
	for (size_t i = 0; i < cgroups->live.n; i++)
		cgroups->live.items[i]->stale = true;
	cgroups->live_due_ns = 0;
	tally_finder_configure(cgroups->finder, config);
}

int tally_cgroups_fd(const struct tally_cgroups *cgroups)
{
	return tally_finder_fd(cgroups->finder);
}

void tally_cgroups_read(struct tally_cgroups *cgroups)
{
	tally_finder_read(cgroups->finder);
}

static bool has_time(const struct tally_cgroups *cgroups, uint64_t end_ns)
{
	return !tally_is_past(cgroups->setting.ctx, end_ns);
}

/* The refused ones get the room in the order in which they came. */
static void admit_refused(struct tally_cgroups *cgroups, uint64_t end_ns)
{
	for (size_t i = 0; i < cgroups->live.n; i++) {
		struct tally_cgroup *cgroup = cgroups->live.items[i];

		if (!cgroup->job.refusal)
			continue;
		if (!has_time(cgroups, end_ns))
			return;
		tally_cgroup_update(cgroup, &cgroups->setting);
		if (cgroup->job.refusal)
			break;
	}
	cgroups->has_more_room = false;
}

static void tend_live(struct tally_cgroups *cgroups, uint64_t end_ns, uint64_t budget_ns)
{
	uint64_t due_ns = TALLY_NEVER;

	for (size_t i = 0; i < cgroups->live.n; i++)
		if (cgroups->live.items[i]->stale && has_time(cgroups, end_ns))
			tally_cgroup_update(cgroups->live.items[i], &cgroups->setting);
	if (cgroups->has_more_room)
		admit_refused(cgroups, end_ns);

	/* A job starts within milliseconds of its cgroup, so this cannot wait for the loop to come round. */
	tally_engine_work(cgroups->setting.engine, budget_ns);
	for (size_t i = 0; i < cgroups->live.n; i++) {
		struct tally_cgroup *cgroup = cgroups->live.items[i];
		uint64_t next_ns = cgroup->stale ? 0 : tally_cgroup_work(cgroup, &cgroups->setting);

		due_ns = TALLY_MIN(due_ns, next_ns);
	}
	cgroups->live_due_ns = cgroups->has_more_room ? 0 : due_ns;
}

static uint64_t expiry_ns(const struct tally_cgroups *cgroups)
{
	if (cgroups->ended.n == 0)
		return TALLY_NEVER;
	if (cgroups->ended.n > TALLY_MAX_ENDED_JOBS)
		return 0;
	return cgroups->ended.items[0]->job.ended_ns + cgroups->setting.config->settings.keep_final_ns;
}

uint64_t tally_cgroups_deadline(const struct tally_cgroups *cgroups)
{
	return tally_finder_is_busy(cgroups->finder) ? 0
						     : TALLY_MIN(cgroups->live_due_ns, expiry_ns(cgroups));
}

void tally_cgroups_work(struct tally_cgroups *cgroups, uint64_t budget_ns)
{
	if (tally_cgroups_deadline(cgroups) == TALLY_NEVER)
		return;

	uint64_t now_ns = tally_now_ns(cgroups->setting.ctx);
	uint64_t end_ns = tally_deadline_in(cgroups->setting.ctx, budget_ns);

	while (tally_finder_is_busy(cgroups->finder) && has_time(cgroups, end_ns))
		tally_finder_step(cgroups->finder);
	if (cgroups->live_due_ns <= now_ns)
		tend_live(cgroups, end_ns, budget_ns);
	while (expiry_ns(cgroups) <= now_ns) {
		forget(cgroups, cgroups->ended.items[0]);
		tally_list_remove(&cgroups->ended, 0);
	}
}

size_t tally_cgroups_size(const struct tally_cgroups *cgroups)
{
	return cgroups->live.n + cgroups->ended.n;
}

const struct tally_cgroup *tally_cgroups_at(const struct tally_cgroups *cgroups, size_t index)
{
	return index < cgroups->live.n ? cgroups->live.items[index]
				       : cgroups->ended.items[index - cgroups->live.n];
}

const struct tally_cgroup *tally_cgroups_find(const struct tally_cgroups *cgroups, int id)
{
	return tally_map_get(&cgroups->by_id, &id, sizeof(id));
}

struct tally_cgroups_stats tally_cgroups_stats(const struct tally_cgroups *cgroups)
{
	struct tally_finder_stats found = tally_finder_stats(cgroups->finder);
	struct tally_cgroups_stats stats = {
		.refused = cgroups->refused,
		.missed = found.missed,
		.rescans = found.rescans,
		.descriptors = cgroups->setting.descriptors,
		.descriptor_limit = cgroups->setting.descriptor_limit,
	};

	for (size_t i = 0; i < cgroups->live.n; i++)
		stats.watched += cgroups->live.items[i]->target != NULL;
	return stats;
}
