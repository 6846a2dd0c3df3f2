/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens a run's counters on the command, the processes, the cgroups or the machine. */

#include "cli/cli.h"
#include "cli/release/release.h"
#include "cli/stat/run.h"
#include "job/thread_counters.h"

#include <string.h>
#include <unistd.h>

static void finish_work(const struct stat_session *session)
{
	while (tally_engine_work(session->engine, TALLY_NEVER))
		;
}

static MUST_CHECK int new_target(const struct stat_session *session, struct stat_source *source,
				 struct tally_err *err)
{
	struct tally_engine *engine = session->engine;
	bool is_command = session->options.scope == STAT_COMMAND;
	int rc = 0;

	if (source->cgroup) {
		int fd = stat_open_cgroup(source->cgroup, err);

		if (fd < 0)
			return fd;
		rc = tally_target_new_cgroup(engine, fd, &source->target);
	} else if (source->is_thread && is_command) {
		rc = tally_target_new_lone_thread(engine, source->pid, source->first_place == 0,
						  &source->target);
	} else if (source->pid) {
		rc = tally_target_new_threads(engine, &source->pid, 1, is_command, &source->target);
	} else {
		source->target = tally_engine_system(engine);
	}
	return rc < 0 ? tally_no_memory(err) : 0;
}

static MUST_CHECK int watch_source(struct stat_run *run, struct stat_source *source, struct tally_err *err)
{
	const struct stat_request *request = &run->meter.request;
	int rc = new_target(run->session, source, err);

	if (rc == 0 && request->events.n > 0)
		rc = tally_watch_open(source->target, request->events.items, request->events.n,
				      &request->policy, source->watches, err);
	finish_work(run->session);
	return rc;
}

static MUST_CHECK int add_source(struct stat_run *run, struct stat_source like, struct tally_err *err)
{
	return watch_source(run, stat_meter_add(&run->meter, like), err);
}

int stat_run_add_thread(struct stat_run *run, pid_t tid, struct stat_source **out, struct tally_err *err)
{
	struct stat_source like = { .first_place = stat_thread_place(run->session, tid),
				    .n_places = 1,
				    .pid = tid,
				    .is_thread = true };

	*out = stat_meter_add(&run->meter, like);
	return watch_source(run, *out, err);
}

static MUST_CHECK int attach_to_process(struct stat_run *run, const struct tally_pid_handle *process,
					struct tally_err *err)
{
	const struct stat_request *request = &run->meter.request;
	struct stat_source like = { .n_places = 1, .pid = process->pid };
	struct tally_thread_counters *attach;

	if (request->events.n == 0)
		return add_source(run, like, err);

	int rc = tally_thread_counters_new(run->session->ctx, run->session->engine, process,
					   request->events.items, request->events.n, &request->policy,
					   &attach, err);

	if (rc < 0)
		return rc;

	struct stat_source *source = stat_meter_add(&run->meter, like);

	tally_thread_counters_wait(attach, TALLY_NEVER);
	memcpy(source->watches, tally_thread_counters_watches(attach),
	       request->events.n * sizeof(*source->watches));
	source->target = tally_thread_counters_take(attach);

	const char *flaw = tally_thread_counters_flaw(attach);

	if (flaw && source->target)
		stat_meter_flag(&run->meter, flaw, false);
	else if (flaw)
		rc = tally_fail(err, -EAGAIN, "%s", flaw);
	tally_thread_counters_free(attach);
	return rc;
}

static MUST_CHECK int attach_to_each_thread(struct stat_run *run, const struct tally_pid_handle *process,
					    struct tally_err *err)
{
	tally_pids before = { 0 }, after = { 0 };
	struct stat_source *source;
	int rc = tally_pid_handle_threads(process, &before);

	rc = rc == 0 || rc == -EAGAIN ? 0
				      : tally_fail(err, rc, "cannot list the threads of process %d: %s",
						   process->pid, strerror(-rc));
	for (size_t i = 0; i < before.n && rc == 0; i++)
		rc = stat_run_add_thread(run, before.items[i], &source, err);
	tally_ignore(tally_pid_handle_threads(process, &after)); /* what it does list is enough */
	for (size_t i = 0; i < after.n; i++)
		if (!tally_pids_have(&before, after.items[i]))
			stat_note(run->session,
				  "process %d started threads while the counters were opened, and those may "
				  "not be counted",
				  process->pid);
	free(before.items);
	free(after.items);
	return rc;
}

static MUST_CHECK int attach(struct stat_run *run, size_t index, struct tally_err *err)
{
	const struct stat_options *options = &run->session->options;
	bool by_thread = options->split == STAT_BY_THREAD;
	pid_t pid = options->pids.items[index];
	struct stat_source *source;

	if (!options->pids_are_threads)
		return (by_thread ? attach_to_each_thread
				  : attach_to_process)(run, &run->rig->processes.items[index], err);
	if (tally_thread_has_exited(pid))
		return tally_fail(err, -ESRCH, "there is no thread %d", pid);
	return by_thread
		       ? stat_run_add_thread(run, pid, &source, err)
		       : add_source(run, (struct stat_source){ .n_places = 1, .pid = pid, .is_thread = true },
				    err);
}

/* Only against the agent, which expects it: another program's counts are not ours to thin out. */
static MUST_CHECK int multiplex_with_agent(struct stat_run *run, struct tally_err *err)
{
	struct stat_session *session = run->session;
	struct stat_source *source = run->meter.sources.items[0];
	const struct tally_part *shut_out = stat_find_shut_out(source->watches, run->meter.request.events.n);
	struct stat_wedge for_planning;

	if (!shut_out || session->options.exact || session->options.release ||
	    !tally_lock_has_agent(cli_release_lock_path()))
		return 0;
	session->has_wedged = true;
	stat_wedge_open(&run->wedge, session->ctx, shut_out, run->child.pid);
	stat_wedge_open(&for_planning, session->ctx, shut_out, 0);
	stat_meter_close_target(&run->meter, source);

	int rc = watch_source(run, source, err);

	stat_wedge_close(&for_planning);
	return rc;
}

static MUST_CHECK int open_on_command(struct stat_run *run, struct tally_err *err)
{
	tally_exec_log_open(&run->exec_log, run->child.pid);
	if (run->session->options.split == STAT_BY_THREAD)
		return stat_threads_trace(run, err);

	int rc = add_source(run, (struct stat_source){ .n_places = 1, .pid = run->child.pid }, err);

	return rc < 0 ? rc : multiplex_with_agent(run, err);
}

int stat_run_open(struct stat_run *run, struct tally_err *err)
{
	const struct stat_session *session = run->session;
	int rc = 0;

	if (session->options.scope == STAT_COMMAND)
		return open_on_command(run, err);
	if (session->options.scope == STAT_SYSTEM)
		return add_source(run, (struct stat_source){ .n_places = session->places.n }, err);
	for (size_t i = 0; i < session->cgroups.n && rc == 0; i++) {
		size_t each = session->places.n / session->cgroups.n;

		rc = add_source(run,
				(struct stat_source){ .first_place = i * each,
						      .n_places = each,
						      .cgroup = session->cgroups.items[i] },
				err);
	}
	for (size_t i = 0; i < session->options.pids.n && rc == 0; i++)
		rc = attach(run, i, err);
	finish_work(session);
	return rc;
}

int stat_plan_runs(struct stat_session *session, size_t first)
{
	struct stat_source like = { .cgroup = session->cgroups.n ? session->cgroups.items[0] : NULL,
				    .pid = session->options.scope == STAT_SYSTEM ? 0 : getpid() };
	struct tally_err err;

	if (stat_needs_planning(session) && new_target(session, &like, &err) < 0)
		return cli_fail(CLI_FAILED, "%s", err.text);
	stat_plan_passes(session, first, like.target);
	if (like.target != tally_engine_system(session->engine))
		tally_target_free(like.target);
	finish_work(session);
	return CLI_OK;
}
