/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/cgroups.h"

#include "base/map.h"
#include "job/accounting.h"
#include "kernel/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

struct tally_cgroups {
	struct tally_cgroup_setting setting;
	/* One of these two finds the cgroups, while the config names any. */
	struct tally_finder *finder;
	struct tally_accounting *accounting;
	bool accounting_is_due;
	struct tally_err why_not_bpf;
	int epoll_fd;			   /* so that the owner has one descriptor, whichever it is */
	struct tally_finder_stats earlier; /* of those that have been replaced */

	TALLY_LIST(struct tally_cgroup *) live;
	TALLY_LIST(struct tally_cgroup *) ended; /* oldest first */
	struct tally_map by_id, by_name;
	uint64_t first_id;
	uint64_t live_due_ns; /* when one of the live ones next needs work */
	uint64_t cpus_stale_at_ns;
	bool has_more_room; /* since the refused ones were last tried */
};

static void forget(struct tally_cgroups *cgroups, struct tally_cgroup *cgroup)
{
	tally_map_remove(&cgroups->by_id, &cgroup->job.id, sizeof(cgroup->job.id));
	if (tally_map_get_name(&cgroups->by_name, cgroup->job.name) == cgroup)
		tally_map_remove(&cgroups->by_name, cgroup->job.name, strlen(cgroup->job.name));
	tally_cgroup_free(cgroup, &cgroups->setting);
}

/*
 * The inode makes it the same after a restart of the agent, and different for a new cgroup on an old path.
 * Inodes begin again at each boot, and PCP lists only one name for each number in an archive.
 */
static int free_id(const struct tally_cgroups *cgroups, uint64_t inode)
{
	int id = (int)((cgroups->first_id + inode) & INT_MAX);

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
	cgroups->setting.refused++;
	tally_log(cgroups->setting.ctx, TALLY_LOG_ERROR, "cgroup %s is not counted: out of memory", path);
	return NULL;
}

static void *on_found(void *data, const char *path, uint64_t inode)
{
	struct tally_cgroups *cgroups = data;
	struct tally_cgroup *cgroup = tally_cgroup_new(&cgroups->setting, path, inode);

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
	if (job->refusal && cgroups->setting.refused++ == 0)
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

static const struct tally_finder_ops ops = { .found = on_found, .lost = on_lost };

int tally_cgroups_new(struct tally_ctx *ctx, struct tally_engine *engine, const struct tally_cgroupfs *fs,
		      const char *boot_id, struct tally_cgroups **out, struct tally_err *err)
{
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	if (epoll_fd < 0)
		return tally_fail(err, tally_errno(), "cannot wait for cgroups: %s", strerror(errno));
	*out = calloc(1, sizeof(**out));
	if (!*out) {
		close(epoll_fd);
		return tally_no_memory(err);
	}
	(*out)->setting = (struct tally_cgroup_setting){ .ctx = ctx, .engine = engine, .fs = *fs };
	(*out)->epoll_fd = epoll_fd;
	(*out)->first_id = tally_hash(boot_id, strlen(boot_id)) % (INT_MAX / 2);
	return 0;
}

static struct tally_finder_stats found_so_far(const struct tally_cgroups *cgroups)
{
	struct tally_finder_stats now = { 0 };

	if (cgroups->finder)
		now = tally_finder_stats(cgroups->finder);
	else if (cgroups->accounting)
		now = tally_accounting_stats(cgroups->accounting);
	return (struct tally_finder_stats){ cgroups->earlier.missed + now.missed,
					    cgroups->earlier.rescans + now.rescans };
}

/* The live cgroups go with what found them. The next one finds them again, and counts them from 0. */
static void stop_finding(struct tally_cgroups *cgroups)
{
	cgroups->earlier = found_so_far(cgroups);
	tally_finder_free(cgroups->finder);
	tally_accounting_free(cgroups->accounting);
	cgroups->finder = NULL;
	cgroups->accounting = NULL;
	cgroups->accounting_is_due = false;
	while (cgroups->live.n > 0)
		forget(cgroups, cgroups->live.items[--cgroups->live.n]);
}

static MUST_CHECK int listen_to(struct tally_cgroups *cgroups, int fd, struct tally_err *err)
{
	if (epoll_ctl(cgroups->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }) ==
		    0 ||
	    errno == EEXIST)
		return 0;
	return tally_fail(err, tally_errno(), "cannot wait for cgroups: %s", strerror(errno));
}

static MUST_CHECK int account_with_bpf(struct tally_cgroups *cgroups, struct tally_err *err)
{
	struct tally_accounting *accounting = cgroups->accounting;

	if (cgroups->setting.config->settings.job_accounting == TALLY_ACCOUNT_KERNEL)
		return tally_fail(err, -EOPNOTSUPP, "the config has 'job_accounting kernel'");

	int rc = tally_accounting_configure(&accounting, &cgroups->setting, &ops, cgroups, err);

	if (rc < 0 && !cgroups->accounting)
		tally_accounting_free(accounting);
	if (rc == -E2BIG && cgroups->accounting) {
		stop_finding(cgroups);
		return account_with_bpf(cgroups, err);
	}
	if (rc < 0)
		return rc;
	if (cgroups->finder)
		stop_finding(cgroups);
	cgroups->accounting = accounting;
	cgroups->setting.accounted = cgroups->accounting_is_due = true;
	return listen_to(cgroups, tally_accounting_fd(accounting), err);
}

static MUST_CHECK int count_in_kernel(struct tally_cgroups *cgroups, struct tally_err *err)
{
	struct tally_cgroup_setting *setting = &cgroups->setting;
	bool refused = setting->config->settings.job_accounting == TALLY_ACCOUNT_BPF;

	if (cgroups->accounting || refused != (setting->refusal != NULL))
		stop_finding(cgroups);
	setting->accounted = false;
	if (refused) {
		tally_err_set(&cgroups->why_not_bpf, -EOPNOTSUPP,
			      "the config has 'job_accounting bpf', but %s", cgroups->why_not_bpf.text);
		setting->refusal = cgroups->why_not_bpf.text;
	} else {
		setting->refusal = NULL;
	}
	if (!cgroups->finder &&
	    tally_finder_new(setting->ctx, &setting->fs, &ops, cgroups, &cgroups->finder, err) < 0)
		return err->code;
	for (size_t i = 0; i < cgroups->live.n; i++)
		cgroups->live.items[i]->stale = true;
	tally_finder_configure(cgroups->finder, setting->config);
	return listen_to(cgroups, tally_finder_fd(cgroups->finder), err);
}

void tally_cgroups_free(struct tally_cgroups *cgroups)
{
	if (!cgroups)
		return;
	stop_finding(cgroups);
	close(cgroups->epoll_fd);
	while (cgroups->ended.n > 0)
		forget(cgroups, cgroups->ended.items[--cgroups->ended.n]);
	free(cgroups->live.items);
	free(cgroups->ended.items);
	tally_map_free(&cgroups->by_id);
	tally_map_free(&cgroups->by_name);
	free(cgroups);
}

int tally_cgroups_configure(struct tally_cgroups *cgroups, const struct tally_config *config,
			    const struct tally_cpuset *online, size_t process_limit, struct tally_err *err)
{
	struct tally_cgroup_setting *setting = &cgroups->setting;
	size_t limit = config->settings.max_job_descriptors;

	setting->config = config;
	setting->online = setting->cpus = *online;
	tally_cpuset_subtract(&setting->cpus, &config->settings.excluded_cpus);
	setting->descriptor_limit = limit ? limit : process_limit / 2;
	cgroups->live_due_ns = 0;
	if (config->cgroups.n == 0) {
		stop_finding(cgroups);
		return 0;
	}
	if (account_with_bpf(cgroups, &cgroups->why_not_bpf) < 0)
		return count_in_kernel(cgroups, err);
	setting->refusal = NULL;
	return 0;
}

const char *tally_cgroups_method(const struct tally_cgroups *cgroups, const char **reason)
{
	*reason = cgroups->finder ? cgroups->why_not_bpf.text : "";
	if (cgroups->accounting)
		return "bpf";
	return cgroups->finder && !cgroups->setting.refusal ? "kernel" : "none";
}

int tally_cgroups_fd(const struct tally_cgroups *cgroups)
{
	return cgroups->epoll_fd;
}

void tally_cgroups_read(struct tally_cgroups *cgroups)
{
	if (cgroups->finder)
		tally_finder_read(cgroups->finder);
	cgroups->accounting_is_due = cgroups->accounting;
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

static bool is_finding(const struct tally_cgroups *cgroups)
{
	return cgroups->finder && tally_finder_is_busy(cgroups->finder);
}

uint64_t tally_cgroups_deadline(const struct tally_cgroups *cgroups)
{
	return is_finding(cgroups) || cgroups->accounting_is_due
		       ? 0
		       : TALLY_MIN(cgroups->live_due_ns, expiry_ns(cgroups));
}

bool tally_cgroups_work(struct tally_cgroups *cgroups, uint64_t budget_ns)
{
	if (!tally_is_past(cgroups->setting.ctx, tally_cgroups_deadline(cgroups)))
		return false;

	uint64_t now_ns = tally_now_ns(cgroups->setting.ctx);
	uint64_t end_ns = tally_deadline_in(cgroups->setting.ctx, budget_ns);

	/* All of the news, since a fetch that follows must find every job that has ended. */
	if (cgroups->accounting_is_due)
		cgroups->accounting_is_due = !tally_accounting_work(
			cgroups->accounting,
			tally_deadline_in(cgroups->setting.ctx,
					  tally_engine_time_left(cgroups->setting.engine) / 2));
	while (is_finding(cgroups) && has_time(cgroups, end_ns))
		tally_finder_step(cgroups->finder);
	if (cgroups->live_due_ns <= now_ns)
		tend_live(cgroups, end_ns, budget_ns);
	while (expiry_ns(cgroups) <= now_ns) {
		forget(cgroups, cgroups->ended.items[0]);
		tally_list_remove(&cgroups->ended, 0);
	}
	return true;
}

void tally_cgroups_want(struct tally_cgroups *cgroups, uint64_t max_age_ns)
{
	if (cgroups->accounting)
		tally_accounting_want(cgroups->accounting, max_age_ns);
}

void tally_cgroups_take_counts(struct tally_cgroups *cgroups)
{
	if (cgroups->accounting)
		tally_accounting_publish(cgroups->accounting);
}

void tally_cgroups_read_cpus(struct tally_cgroups *cgroups)
{
	uint64_t now_ns = tally_now_ns(cgroups->setting.ctx);

	if (now_ns < cgroups->cpus_stale_at_ns)
		return;
	for (size_t i = 0; i < cgroups->live.n; i++)
		tally_cgroup_read_cpus(cgroups->live.items[i], &cgroups->setting);
	/* It takes a file for each cgroup, so fast fetches of many must not spend their time on it. */
	cgroups->cpus_stale_at_ns = now_ns + 100 * (tally_now_ns(cgroups->setting.ctx) - now_ns);
}

size_t tally_cgroups_size(const struct tally_cgroups *cgroups)
{
	return cgroups->live.n + cgroups->ended.n;
}

struct tally_cgroup *tally_cgroups_at(const struct tally_cgroups *cgroups, size_t index)
{
	return index < cgroups->live.n ? cgroups->live.items[index]
				       : cgroups->ended.items[index - cgroups->live.n];
}

struct tally_cgroup *tally_cgroups_find(const struct tally_cgroups *cgroups, int id)
{
	return tally_map_get(&cgroups->by_id, &id, sizeof(id));
}

struct tally_cgroups_stats tally_cgroups_stats(const struct tally_cgroups *cgroups)
{
	struct tally_finder_stats found = found_so_far(cgroups);
	struct tally_cgroups_stats stats = {
		.refused = cgroups->setting.refused,
		.missed = found.missed,
		.rescans = found.rescans,
		.descriptors = cgroups->setting.descriptors,
		.descriptor_limit = cgroups->setting.descriptor_limit,
	};

	for (size_t i = 0; i < cgroups->live.n; i++)
		stats.watched += !cgroups->live.items[i]->job.refusal;
	return stats;
}
