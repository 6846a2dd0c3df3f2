/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/cgroup.h"

#include "job/identity.h"
#include "job/match.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

#define PASSWD_FILE "/etc/passwd"
/* A job's processes and CPUs come after its cgroup, so they are looked for a few times, ever more slowly. */
#define LOOKS 9
#define FIRST_LOOK_NS (20 * TALLY_MS)

struct tally_cgroup *tally_cgroup_new(const struct tally_cgroup_setting *setting, const char *path,
				      uint64_t inode)
{
	struct tally_cgroup *cgroup = calloc(1, sizeof(*cgroup));

	if (!cgroup)
		return NULL;
	*cgroup = (struct tally_cgroup){ .job.name = tally_cgroup_name(path),
					 .path = strdup(path),
					 .inode = inode };
	if (!cgroup->path || !cgroup->job.name) {
		tally_job_clear(&cgroup->job);
		free(cgroup->path);
		free(cgroup);
		return NULL;
	}
	tally_labels_parse(cgroup->job.name, &cgroup->labels);
	tally_labels_find_job(&cgroup->labels, &setting->config->layouts, path);
	tally_labels_name_user(&cgroup->labels, PASSWD_FILE);
	return cgroup;
}

static void set_descriptors(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting, size_t n)
{
	setting->descriptors += n - cgroup->descriptors;
	cgroup->descriptors = n;
}

void tally_cgroup_end(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting)
{
	if (cgroup->target)
		tally_target_finish(cgroup->target);
	tally_cgroup_read_cpu_time(cgroup);
	for (size_t i = 0; i < cgroup->job.counts.n; i++)
		tally_job_count_freeze(&cgroup->job.counts.items[i]);
	tally_target_free(cgroup->target);
	cgroup->target = NULL;
	set_descriptors(cgroup, setting, 0);
	if (cgroup->job.ended_ns == 0)
		cgroup->job.ended_ns = tally_now_ns(setting->ctx);
}

void tally_cgroup_free(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting)
{
	tally_job_clear(&cgroup->job);
	tally_target_free(cgroup->target);
	set_descriptors(cgroup, setting, 0);
	free(cgroup->cpu_list);
	free(cgroup->path);
	free(cgroup);
}

static bool is_listed(const tally_job_events *events, const char *leaf)
{
	for (size_t i = 0; i < events->n; i++)
		if (strcmp(events->items[i].leaf, leaf) == 0)
			return true;
	return false;
}

/* The events of every section that matches. */
static MUST_CHECK int list_events(const struct tally_config *config, const char *path, tally_job_events *out)
{
	for (size_t s = 0; s < config->cgroups.n; s++) {
		const struct tally_config_cgroup *section = &config->cgroups.items[s];

		if (!(tally_section_match(config, section, path) & TALLY_MATCH_FULL))
			continue;
		for (size_t i = 0; i < section->events.n; i++) {
			const struct tally_config_event *line = &section->events.items[i];

			if (line->leaf && !is_listed(out, line->leaf) &&
			    tally_list_push(out, (struct tally_job_event){ line->leaf, line->event,
									   line->refusal }) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

/* One for the directory, and one for each part on each CPU. Parts that share a counter take fewer. */
static size_t descriptors_for(const tally_job_events *events, const struct tally_cpuset *allowed)
{
	size_t n = 1;

	for (size_t i = 0; i < events->n; i++) {
		const struct tally_event *event = events->items[i].event;

		for (size_t part = 0; event && part < event->parts.n; part++) {
			struct tally_cpuset cpus = event->parts.items[part].cpus;

			tally_cpuset_intersect(&cpus, allowed);
			n += tally_cpuset_count(&cpus);
		}
	}
	return n;
}

static MUST_CHECK int open_target(struct tally_cgroup *cgroup, const struct tally_cgroup_setting *setting,
				  struct tally_err *err)
{
	int fd = tally_cgroupfs_open_same(&setting->fs, cgroup->path, cgroup->inode);

	if (fd == -ENOENT)
		return tally_fail(err, fd, "it was removed before its counters could be opened");
	if (fd < 0)
		return tally_fail(err, fd, "cannot open the cgroup: %s", strerror(-fd));
	return tally_target_new_cgroup(setting->engine, fd, &cgroup->target) < 0 ? tally_no_memory(err) : 0;
}

/* Adds a count for each event that has none, as one request. With a refusal, nothing is opened. */
static void add_counts(struct tally_cgroup *cgroup, const struct tally_cgroup_setting *setting,
		       const tally_job_events *wanted, const char *refusal)
{
	AUTO_FREE struct tally_watch **watches = tally_array_new(wanted->n, sizeof(*watches));
	struct tally_request request = { 0 };
	struct tally_err err;

	if (!watches)
		refusal = "out of memory";
	for (size_t i = 0; i < wanted->n && !refusal && cgroup->target; i++)
		if (wanted->items[i].event && !tally_job_find(&cgroup->job, wanted->items[i].leaf))
			tally_request_add(&request, wanted->items[i].event, &watches[i]);
	if (tally_request_open(&request, cgroup->target,
			       tally_policy_for(&setting->config->settings, TALLY_FOR_CGROUP), &err) < 0)
		refusal = err.text;
	for (size_t i = 0; i < wanted->n; i++) {
		const struct tally_job_event *event = &wanted->items[i];
		struct tally_watch *watch = watches ? watches[i] : NULL;

		if (!tally_job_find(&cgroup->job, event->leaf) &&
		    tally_job_add(&cgroup->job, event->leaf, watch, event->event ? refusal : event->refusal) <
			    0) {
			tally_watch_close(watch);
			tally_job_note(&cgroup->job.missed, "out of memory: %s is not counted", event->leaf);
		}
	}
}

static MUST_CHECK int make_room(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting,
				const tally_job_events *events, struct tally_err *err)
{
	size_t needed = descriptors_for(events, &setting->cpus);

	if (needed > cgroup->descriptors &&
	    setting->descriptors - cgroup->descriptors + needed > setting->descriptor_limit)
		return tally_fail(err, -EMFILE,
				  "it needs %zu file descriptors, and watched cgroups may have %zu in all; "
				  "raise max_job_descriptors in the config",
				  needed, setting->descriptor_limit);

	int rc = cgroup->target ? 0 : open_target(cgroup, setting, err);

	if (rc == 0)
		set_descriptors(cgroup, setting, needed);
	return rc;
}

static MUST_CHECK int prepare(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting,
			      tally_job_events *events, struct tally_err *err)
{
	if (setting->refusal)
		return tally_fail(err, -EOPNOTSUPP, "%s", setting->refusal);
	if (list_events(setting->config, cgroup->path, events) < 0)
		return tally_no_memory(err);
	tally_job_keep_only(&cgroup->job, events);
	return setting->accounted ? 0 : make_room(cgroup, setting, events, err);
}

void tally_cgroup_update(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting)
{
	tally_job_events events = { 0 };
	struct tally_err err;
	int rc = prepare(cgroup, setting, &events, &err);

	cgroup->stale = false;
	tally_job_unnote(&cgroup->job.refusal);
	if (rc == 0 || cgroup->target)
		add_counts(cgroup, setting, &events, rc < 0 ? err.text : NULL);
	else
		tally_job_note(&cgroup->job.refusal, "%s", err.text);
	free(events.items);
}

static bool accept_any(pid_t pid, void *data)
{
	return true;
}

void tally_cgroup_note_earlier_work(const struct tally_cgroup *cgroup, const struct tally_cgroupfs *fs,
				    char **missed)
{
	uint64_t used_ns;
	bool has_processes = tally_cgroupfs_search(fs, cgroup->path, accept_any, NULL) != 0;
	/* Second, so that it covers a process that has just left. */
	bool is_known = tally_cgroupfs_usage(fs, cgroup->path, cgroup->inode, &used_ns) == 0;

	if (is_known && used_ns > 0)
		tally_job_note(missed, "it had used %.3f ms of CPU time when its counters opened",
			       (double)used_ns / TALLY_MS);
	else if (has_processes)
		tally_job_note(missed, "it had processes when its counters opened");
	else if (!is_known)
		tally_job_note(missed, "it may have run before its counters opened");
}

static void confirm_open(struct tally_cgroup *cgroup, const struct tally_cgroup_setting *setting)
{
	struct tally_job *job = &cgroup->job;

	if (job->since_ns == 0)
		tally_cgroup_note_earlier_work(cgroup, &setting->fs, &job->missed);
	for (size_t i = 0; i < job->counts.n; i++) {
		if (job->counts.items[i].starting && job->since_ns > 0)
			tally_cgroup_note_earlier_work(cgroup, &setting->fs, &job->counts.items[i].missed);
		job->counts.items[i].starting = false;
	}
	if (job->since_ns == 0)
		job->since_ns = tally_now_ns(setting->ctx);
}

void tally_cgroup_set_user(struct tally_cgroup *cgroup, uid_t uid)
{
	struct tally_labels *labels = &cgroup->labels;

	if (labels->has_uid || uid == 0 || !labels->scheduler[0])
		return;
	labels->has_uid = true;
	labels->uid = uid;
	tally_labels_name_user(labels, PASSWD_FILE);
}

void tally_cgroup_read_cpus(struct tally_cgroup *cgroup, const struct tally_cgroup_setting *setting)
{
	struct tally_cpuset cpus = setting->online;
	struct tally_buf list = { 0 };
	int rc = cgroup->job.ended_ns ? -ENOENT
				      : tally_cgroupfs_cpus(&setting->fs, cgroup->path, cgroup->inode, &cpus);

	/* Under v1, the cpuset controller is mostly in another hierarchy. */
	if (rc < 0 && (rc != -ENODATA || setting->fs.version == 1))
		return;
	tally_cpuset_format(&cpus, &list);
	free(cgroup->cpu_list);
	cgroup->cpu_list = tally_buf_take(&list);
	cgroup->n_cpus = (unsigned)tally_cpuset_count(&cpus);
}

void tally_cgroup_read_cpu_time(struct tally_cgroup *cgroup)
{
	for (size_t i = 0; i < cgroup->job.counts.n; i++) {
		const struct tally_job_count *count = &cgroup->job.counts.items[i];
		uint64_t time_ns;

		if (count->watch && !count->starting && tally_watch_time_enabled(count->watch, &time_ns)) {
			cgroup->has_cpu_time = true;
			cgroup->cpu_time_ns = TALLY_MAX(cgroup->cpu_time_ns, time_ns);
		}
	}
}

static uint64_t look(struct tally_cgroup *cgroup, const struct tally_cgroup_setting *setting)
{
	/* Other cgroups are looked at once. */
	unsigned most = cgroup->labels.scheduler[0] ? LOOKS : 1;

	if (cgroup->looks >= most)
		return TALLY_NEVER;

	uint64_t now_ns = tally_now_ns(setting->ctx), wait_ns = FIRST_LOOK_NS;

	if (now_ns < cgroup->look_at_ns)
		return cgroup->look_at_ns;
	tally_cgroup_read_cpus(cgroup, setting);
	if (tally_identity_is_incomplete(&cgroup->labels)) {
		tally_identity_look(&cgroup->labels, &setting->fs, cgroup->path);
		tally_labels_name_user(&cgroup->labels, PASSWD_FILE);
	} else if (cgroup->looks > 0) { /* its scheduler has set its CPUs by the time that it runs */
		cgroup->looks = most;
	}
	for (unsigned i = 0; i < cgroup->looks; i++)
		wait_ns *= 3;
	cgroup->look_at_ns = now_ns + wait_ns;
	return ++cgroup->looks >= most ? TALLY_NEVER : cgroup->look_at_ns;
}

uint64_t tally_cgroup_work(struct tally_cgroup *cgroup, const struct tally_cgroup_setting *setting)
{
	if (cgroup->target && tally_job_is_starting(&cgroup->job)) {
		if (!tally_target_is_open(cgroup->target))
			return 0;
		confirm_open(cgroup, setting);
	}
	return look(cgroup, setting);
}
