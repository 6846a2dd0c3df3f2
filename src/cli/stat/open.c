/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens a run's counters on the command, the process, the cgroup or the machine. */

#include "base/text.h"
#include "cli/cli.h"
#include "cli/release/release.h"
#include "cli/stat/run.h"
#include "job/cgroupfs.h"
#include "job/thread_counters.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static MUST_CHECK int open_cgroup(const char *name, struct tally_err *err)
{
	struct tally_cgroupfs fs;
	char path[PATH_MAX];
	int rc = tally_cgroupfs_find(TALLY_MOUNTS_FILE, &fs, err);

	if (rc < 0)
		return rc;

	size_t length = strlen(fs.mount);
	bool has_mount = tally_starts_with(name, fs.mount) && strchr("/", name[length]);
	const char *below = name + (has_mount ? length : 0);

	snprintf(path, sizeof(path), "/%s", below + strspn(below, "/"));
	rc = tally_cgroupfs_open(&fs, path);
	return rc < 0 ? tally_fail(err, rc, "cannot open the cgroup %s below %s: %s", path, fs.mount,
				   strerror(-rc))
		      : rc;
}

/* `thread` stands for a command or a process. */
static MUST_CHECK int new_target(const struct stat_session *session, pid_t thread, struct tally_target **out,
				 struct tally_err *err)
{
	if (session->options.scope == STAT_SYSTEM) {
		*out = tally_engine_system(session->engine);
		return 0;
	}

	int fd = session->options.scope == STAT_CGROUP ? open_cgroup(session->options.cgroup, err) : 0;

	if (fd < 0)
		return fd;
	if (session->options.scope == STAT_CGROUP
		    ? tally_target_new_cgroup(session->engine, fd, out)
		    : tally_target_new_threads(session->engine, &thread, 1, true, out))
		return tally_no_memory(err);
	return 0;
}

static void finish_work(const struct stat_session *session)
{
	while (tally_engine_work(session->engine, TALLY_NEVER))
		;
}

static void free_target(const struct stat_session *session, struct tally_target *target)
{
	if (target != tally_engine_system(session->engine))
		tally_target_free(target);
	finish_work(session);
}

static MUST_CHECK int attach_to_process(struct stat_run *run, size_t n, const struct tally_policy *policy,
					struct tally_err *err)
{
	struct stat_rig *rig = run->rig;
	struct tally_thread_counters *attach;
	int rc = tally_thread_counters_new(rig->session->ctx, rig->session->engine, &rig->proc, rig->events,
					   n, policy, &attach, err);

	if (rc < 0)
		return rc;
	tally_thread_counters_wait(attach, TALLY_NEVER);
	memcpy(rig->watches, tally_thread_counters_watches(attach), n * sizeof(*rig->watches));
	run->target = tally_thread_counters_take(attach);
	if (tally_thread_counters_flaw(attach))
		rc = tally_fail(run->target ? &run->flaw : err, -EAGAIN, "%s",
				tally_thread_counters_flaw(attach));
	tally_thread_counters_free(attach);
	return run->target ? 0 : rc;
}

static MUST_CHECK int watch_target(struct stat_run *run, size_t n, const struct tally_policy *policy,
				   struct tally_err *err)
{
	struct stat_rig *rig = run->rig;
	int rc = new_target(rig->session, run->child.pid, &run->target, err);

	return rc < 0 || n == 0 ? rc
				: tally_watch_open(run->target, rig->events, n, policy, rig->watches, err);
}

/* Only against the agent, which expects it: another program's counts are not ours to thin out. */
static MUST_CHECK int multiplex_with_agent(struct stat_run *run, size_t n, const struct tally_policy *policy,
					   struct tally_err *err)
{
	struct stat_session *session = run->rig->session;
	const struct tally_part *shut_out = stat_find_shut_out(run->rig->watches, n);
	struct stat_wedge for_planning;

	if (!shut_out || !tally_lock_has_agent(cli_release_lock_path()))
		return 0;
	session->has_wedged = true;
	stat_wedge_open(&run->wedge, session->ctx, shut_out, run->child.pid);
	stat_wedge_open(&for_planning, session->ctx, shut_out, 0);
	free_target(session, run->target);
	run->target = NULL;

	int rc = watch_target(run, n, policy, err);

	finish_work(session);
	stat_wedge_close(&for_planning);
	return rc;
}

struct tally_policy stat_policy(bool multiplex)
{
	struct tally_settings settings = tally_default_settings;

	settings.multiplex = multiplex;
	return tally_policy_for(&settings, TALLY_FOR_STAT);
}

int stat_run_open(struct stat_run *run, unsigned pass, struct tally_err *err)
{
	struct stat_rig *rig = run->rig;
	struct stat_session *session = rig->session;
	const struct stat_options *options = &session->options;
	struct tally_policy policy = stat_policy(!options->exact);
	size_t n = stat_pass_events(session, pass, rig->events);
	int rc = options->scope == STAT_PROCESS && n > 0 ? attach_to_process(run, n, &policy, err)
							 : watch_target(run, n, &policy, err);

	if (rc < 0)
		return rc;
	if (options->scope == STAT_COMMAND && !options->exact && !options->release &&
	    multiplex_with_agent(run, n, &policy, err) < 0)
		return err->code;
	run->n_watches = n;
	finish_work(session);
	run->meter = stat_meter_new(session, pass, rig->watches);
	if (!run->meter)
		return tally_no_memory(err);
	if (run->flaw.code)
		stat_meter_flag(run->meter, run->flaw.text, false);
	if (session->options.scope != STAT_COMMAND)
		stat_meter_start(run->meter);
	return 0;
}

void stat_run_close(struct stat_run *run)
{
	stat_wedge_close(&run->wedge);
	stat_meter_free(run->meter);
	for (size_t i = 0; i < run->n_watches; i++)
		tally_watch_close(run->rig->watches[i]);
	free_target(run->rig->session, run->target);
}

int stat_plan_runs(struct stat_session *session)
{
	const struct stat_options *options = &session->options;
	bool has_default_ipc = options->events.n == 0 && tally_machine_has_core_pmu(session->machine) &&
			       (options->scope == STAT_COMMAND || options->scope == STAT_PROCESS);
	struct tally_target *target;
	struct tally_err err;
	int exit_code = CLI_OK;

	if (!options->exact && !has_default_ipc)
		return CLI_OK;
	if (new_target(session, getpid(), &target, &err) < 0)
		return cli_fail(CLI_FAILED, "%s", err.text);
	if (options->exact)
		exit_code = stat_plan_passes(session, target);
	else
		stat_keep_ipc_exact(session, target);
	free_target(session, target);
	return exit_code;
}
