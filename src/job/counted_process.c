/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/counted_process.h"

#include "kernel/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static MUST_CHECK int identify(struct tally_process *process, struct tally_attacher user,
			       struct tally_err *err)
{
	const struct tally_pid_handle *proc = &process->proc;
	int rc = tally_pid_handle_tracer(proc, &process->tracer);

	if (rc == -ESRCH)
		return tally_fail(err, rc, "process %d has exited", proc->pid);
	if (rc < 0)
		return tally_fail(err, rc, "cannot read the status of process %d: %s", proc->pid,
				  strerror(-rc));
	if (!tally_tracer_admits(&process->tracer, user.uid, user.gid))
		return tally_fail(err, -EPERM,
				  "you have no permission to trace process %d: it must have your user and "
				  "group IDs, no "
				  "capabilities, and be dumpable",
				  proc->pid);
	process->payer = user.uid;
	tally_exec_log_open(&process->execs, proc->pid);
	process->job.id = proc->pid;
	if (asprintf(&process->job.name, "%d %s", proc->pid, proc->command) >= 0)
		return 0;
	process->job.name = NULL;
	return tally_no_memory(err);
}

int tally_process_new(pid_t pid, struct tally_attacher user, struct tally_process **out,
		      struct tally_err *err)
{
	struct tally_process *process = calloc(1, sizeof(*process));

	if (!process)
		return tally_no_memory(err);

	int rc = tally_pid_handle_open(pid, &process->proc, err);

	if (rc == 0)
		rc = identify(process, user, err);
	if (rc < 0)
		tally_process_free(process);
	else
		*out = process;
	return rc;
}

static void close_all(struct tally_process *process)
{
	tally_thread_counters_free(process->attach);
	process->attach = NULL;
	while (process->targets.n > 0)
		tally_target_free(process->targets.items[--process->targets.n]);
	tally_exec_log_close(&process->execs);
	tally_pid_handle_close(&process->proc);
	process->descriptors = 0;
}

void tally_process_free(struct tally_process *process)
{
	tally_job_clear(&process->job);
	close_all(process);
	free(process->targets.items);
	free(process->attachers.items);
	free(process);
}

static void free_unused_targets(struct tally_process *process)
{
	for (size_t t = process->targets.n; t-- > 0;) {
		bool used = false;

		for (size_t i = 0; i < process->job.counts.n; i++)
			used = used || process->job.counts.items[i].target == process->targets.items[t];
		if (!used) {
			tally_target_free(process->targets.items[t]);
			tally_list_remove(&process->targets, t);
		}
	}
}

/* Counting some events of a process and not others for want of descriptors would only use up the rest. */
static MUST_CHECK int check_descriptors(struct tally_watch *const *watches, size_t n, struct tally_err *err)
{
	struct tally_verdict verdict;

	for (size_t i = 0; i < n; i++) {
		tally_watch_verdict(watches[i], TALLY_ALL_PARTS, &verdict);
		if (verdict.code == -EMFILE)
			return tally_fail(err, -EMFILE, "%s", verdict.reason);
	}
	return 0;
}

/* A list that cannot be read is left for the attach to report. */
static size_t count_threads(const struct tally_process *process)
{
	tally_pids threads = { 0 };

	tally_ignore(tally_pid_handle_threads(&process->proc, &threads));
	free(threads.items);
	return threads.n;
}

static MUST_CHECK int start_attach(struct tally_process *process, const struct tally_process_setting *setting,
				   size_t allowance, struct tally_err *err)
{
	AUTO_FREE struct tally_event **events = tally_array_new(setting->events.n, sizeof(*events));
	size_t n = 0;

	if (!events || tally_list_reserve(&process->targets, process->targets.n + 1) < 0 ||
	    tally_list_reserve(&process->job.counts, setting->events.n + 1) < 0)
		return tally_no_memory(err);
	for (size_t i = 0; i < setting->events.n; i++)
		if (!tally_job_find(&process->job, setting->events.items[i].leaf))
			events[n++] = setting->events.items[i].event;
	if (setting->events.n == 0)
		process->descriptors = 0;
	if (n == 0)
		return 0;

	size_t needed = count_threads(process) * setting->events.n;

	if (needed > allowance)
		return tally_fail(
			err, -EDQUOT,
			"process %d needs %zu file descriptors, and %zu are left of what one user may "
			"take; detach other processes, or enable fewer events",
			process->proc.pid, needed, allowance);

	int rc = tally_thread_counters_new(setting->ctx, setting->engine, &process->proc, events, n,
					   &setting->policy, &process->attach, err);

	if (rc < 0)
		return rc;
	rc = check_descriptors(tally_thread_counters_watches(process->attach), n, err);
	if (rc < 0) {
		tally_thread_counters_free(process->attach);
		process->attach = NULL;
		return rc;
	}
	process->descriptors = needed;
	return 0;
}

int tally_process_update(struct tally_process *process, const struct tally_process_setting *setting,
			 size_t allowance, struct tally_err *err)
{
	struct tally_job *job = &process->job;
	size_t n = 0;

	process->stale = false;
	tally_job_keep_only(job, &setting->events);
	free_unused_targets(process);

	int rc = start_attach(process, setting, allowance, err);

	for (size_t i = 0; i < setting->events.n; i++) {
		const char *leaf = setting->events.items[i].leaf;

		if (tally_job_find(job, leaf))
			continue;
		if (tally_job_add(job, leaf,
				  rc < 0 ? NULL : tally_thread_counters_watches(process->attach)[n++],
				  rc < 0 ? err->text : NULL) < 0) {
			tally_job_note(&job->missed, "out of memory: %s is not counted", leaf);
			return tally_no_memory(err);
		}
	}
	if (job->since_ns == 0 && !process->attach)
		job->since_ns = tally_now_ns(setting->ctx);
	return rc;
}

static void confirm_count(struct tally_job_count *count, const char *flaw, double late_s)
{
	count->starting = false;
	if (!count->watch)
		tally_job_count_refuse(count, flaw);
	else if (flaw)
		tally_job_note(&count->missed, "%s", flaw);
	else if (late_s >= 0)
		tally_job_note(&count->missed,
			       "it started %.1f s after the attach; that time and the children started in it "
			       "are not counted",
			       late_s);
}

void tally_process_work(struct tally_process *process, const struct tally_process_setting *setting,
			uint64_t wait_ns)
{
	struct tally_thread_counters *attach = process->attach;
	struct tally_job *job = &process->job;

	if (!attach)
		return;

	bool done = wait_ns > 0 ? tally_thread_counters_wait(attach, wait_ns)
				: tally_thread_counters_work(attach);
	struct tally_watch *const *watch = tally_thread_counters_watches(attach);
	struct tally_target *target = done ? tally_thread_counters_take(attach) : NULL;
	uint64_t now_ns = tally_now_ns(setting->ctx);
	double late_s = job->since_ns ? (double)(now_ns - job->since_ns) / TALLY_SECOND : -1;

	for (size_t i = 0; i < job->counts.n; i++) {
		struct tally_job_count *count = &job->counts.items[i];

		if (!count->starting)
			continue;
		count->watch = *watch++;
		count->target = target;
		if (done)
			confirm_count(count, tally_thread_counters_flaw(attach), late_s);
	}
	if (!done)
		return;
	if (target)
		process->targets.items[process->targets.n++] = target;
	if (job->since_ns == 0)
		job->since_ns = now_ns;
	tally_thread_counters_free(attach);
	process->attach = NULL;
}

void tally_process_look(struct tally_process *process)
{
	struct tally_tracer *then = &process->tracer, now = *then;

	if (tally_exec_log_shows_loss(&process->execs)) {
		tally_exec_log_close(&process->execs);
		then->exists = false;
		tally_job_note(&process->job.missed, "it ran a set-user-ID or unreadable program, and the "
						     "kernel stopped counting it then");
	}
	if (!then->exists || tally_pid_handle_tracer(&process->proc, &now) < 0 ||
	    (now.exists && now.uid == then->uid && now.gid == then->gid))
		return;
	/* For good: its counts now hold what it did while it could not be traced. */
	then->exists = false;
	tally_job_note(&process->job.missed,
		       "its user may no longer trace it. If that is because it ran a set-user-ID or "
		       "unreadable program, the kernel stopped counting it then");
}

void tally_process_end(struct tally_process *process, const struct tally_process_setting *setting)
{
	tally_process_look(process);
	for (size_t i = 0; i < process->targets.n; i++)
		tally_target_finish(process->targets.items[i]);
	for (size_t i = 0; i < process->job.counts.n; i++)
		tally_job_count_freeze(&process->job.counts.items[i]);
	close_all(process);
	process->job.ended_ns = tally_now_ns(setting->ctx);
}

size_t tally_process_attacher(const struct tally_process *process, uid_t uid)
{
	for (size_t i = 0; i < process->attachers.n; i++)
		if (process->attachers.items[i].uid == uid)
			return i;
	return SIZE_MAX;
}
