/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens the counters, runs the command and waits: once for each pass of each repeat. */

#include "cli/stat/run.h"

#include "cli/cli.h"
#include "kernel/kernel.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS 32
#define EXIT_POLL_NS (100 * TALLY_MS) /* only on kernels without pidfds */

static bool counts_anything(const struct stat_run *run)
{
	struct tally_status status = { .state = TALLY_REFUSED };

	for (size_t i = 0; i < run->n_watches && status.state == TALLY_REFUSED; i++)
		tally_watch_status(run->rig->watches[i], &status);
	return status.state != TALLY_REFUSED;
}

static double seconds_between(uint64_t from_ns, uint64_t to_ns)
{
	return (double)(to_ns - from_ns) / TALLY_SECOND;
}

static void take_counts(struct stat_run *run, uint64_t now_ns, bool is_last)
{
	struct stat_session *session = run->rig->session;
	struct stat_report *interval = session->options.interval_ns ? &run->rig->interval : NULL;

	stat_meter_take(run->meter, interval, is_last ? &session->total : NULL);
	if (is_last)
		stat_series_add(&session->total.elapsed_s, seconds_between(run->start_ns, now_ns));
	if (!interval)
		return;
	interval->time_s = seconds_between(run->start_ns, now_ns);
	stat_series_add(&interval->elapsed_s, seconds_between(run->interval_start_ns, now_ns));
	run->interval_start_ns = now_ns;
	stat_print(session, interval);
	stat_report_clear(interval);
}

static bool is_over(const struct stat_run *run)
{
	const struct stat_session *session = run->rig->session;

	if (run->child.pid)
		return stat_child_has_exited(&run->child);
	return session->stopped || ferror(session->out) ||
	       (session->options.scope == STAT_PROCESS && tally_pid_handle_has_exited(&run->rig->proc));
}

static void sleep_until(const struct stat_run *run, uint64_t due_ns)
{
	const struct stat_rig *rig = run->rig;
	bool awaits_process = rig->session->options.scope == STAT_PROCESS && !run->child.pid;
	uint64_t now_ns = tally_now_ns(rig->session->ctx);
	struct pollfd fds[] = {
		{ .fd = rig->inheritance.signals.fd, .events = POLLIN },
		{ .fd = awaits_process ? rig->proc.exit_fd : -1, .events = POLLIN },
	};

	if (awaits_process && rig->proc.exit_fd < 0)
		due_ns = TALLY_MIN(due_ns, now_ns + EXIT_POLL_NS);

	uint64_t wait_ns = due_ns > now_ns ? due_ns - now_ns : 0;
	struct timespec wait = { (time_t)(wait_ns / TALLY_SECOND), (long)(wait_ns % TALLY_SECOND) };

	ppoll(fds, TALLY_COUNT_OF(fds), due_ns == TALLY_NEVER ? NULL : &wait, NULL);
}

static void wait_for_end(struct stat_run *run)
{
	struct stat_session *session = run->rig->session;
	uint64_t interval_ns = session->options.interval_ns;
	uint64_t print_at_ns = interval_ns ? run->start_ns + interval_ns : TALLY_NEVER;

	while (!is_over(run)) {
		uint64_t now_ns = tally_now_ns(session->ctx);

		if (interval_ns && now_ns >= print_at_ns) {
			take_counts(run, now_ns, false);
			print_at_ns += ((now_ns - print_at_ns) / interval_ns + 1) * interval_ns;
		}
		tally_engine_work(session->engine, TALLY_NEVER);

		uint64_t flip_at_ns = stat_wedge_work(&run->wedge),
			 work_at_ns = tally_engine_deadline(session->engine);

		sleep_until(run, TALLY_MIN(print_at_ns, TALLY_MIN(flip_at_ns, work_at_ns)));
		session->stopped |= cli_signals_read(&run->rig->inheritance.signals, run->child.pid);
	}
}

static int count_run(struct stat_run *run)
{
	struct stat_session *session = run->rig->session;

	run->start_ns = run->interval_start_ns = tally_now_ns(session->ctx);

	int rc = run->child.pid ? stat_child_start(&run->child) : 0;

	if (rc < 0)
		return cli_fail(rc == -ENOENT ? CLI_NOT_FOUND : CLI_CANNOT_RUN, "cannot run %s: %s",
				session->options.command[0], strerror(-rc));
	stat_output_start(session);
	if (run->child.pid || counts_anything(run))
		wait_for_end(run);
	else
		session->exit_code = CLI_FAILED;

	uint64_t end_ns = tally_now_ns(session->ctx);

	if (session->options.scope == STAT_COMMAND && stat_child_changed_identity(&run->child))
		stat_meter_flag(run->meter,
				"the kernel stopped counting when the command ran a set-user-ID program",
				true);
	if (session->options.scope != STAT_SYSTEM)
		tally_target_finish(run->target);
	take_counts(run, end_ns, true);
	return CLI_OK;
}

static int run_once(struct stat_rig *rig, unsigned pass)
{
	struct stat_session *session = rig->session;
	struct stat_run run = { .rig = rig };
	struct tally_err err;
	int rc = session->options.command
			 ? stat_child_fork(&run.child, session->options.command, &rig->inheritance)
			 : 0;

	if (rc < 0)
		return cli_fail(CLI_CANNOT_RUN, "cannot start %s: %s", session->options.command[0],
				strerror(-rc));

	int exit_code =
		stat_run_open(&run, pass, &err) < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : count_run(&run);

	if (run.child.pid) {
		int status = stat_child_reap(&run.child);

		stat_note_ending(session, status);
		session->exit_code = session->exit_code ? session->exit_code : cli_exit_code(status);
		session->stopped |= WIFSIGNALED(status) || cli_signals_read(&rig->inheritance.signals, 0);
	}
	stat_run_close(&run);
	return exit_code;
}

static void show_progress(const struct stat_rig *rig, unsigned repeat, unsigned pass)
{
	const struct stat_session *session = rig->session;
	struct tally_buf names = { 0 };

	if (session->n_passes == 1 || (session->out == stderr && session->options.format != STAT_TABLE))
		return;
	for (size_t i = 0, n = stat_pass_events(session, pass, rig->events); i < n; i++)
		tally_buf_printf(&names, "%s%s", i ? ", " : "", rig->events[i]->name);
	cli_warn("run %u of %u: %s", repeat * session->n_passes + pass + 1,
		 session->options.repeat * session->n_passes, tally_buf_text(&names));
	tally_buf_free(&names);
}

static int run_all(struct stat_rig *rig)
{
	struct stat_session *session = rig->session;
	int exit_code = stat_plan_runs(session);
	unsigned n_runs = session->options.repeat * session->n_passes, done = 0;

	for (; done < n_runs && exit_code == CLI_OK && !session->stopped; done++) {
		show_progress(rig, done / session->n_passes, done % session->n_passes);
		exit_code = run_once(rig, done % session->n_passes);
	}
	if (done < n_runs)
		stat_note(session, "stopped after %u of %u runs", done, n_runs);
	for (size_t i = 0; i < session->total.rows.n; i++) {
		struct stat_row *row = &session->total.rows.items[i];

		if (row->event->pass >= done) {
			row->state = TALLY_STARTING;
			row->incomplete = true;
			row->reason = cli_allocated(strdup("the run that counts it never took place"));
		}
	}
	return exit_code;
}

static MUST_CHECK int prepare(struct stat_rig *rig, struct tally_err *err)
{
	struct stat_session *session = rig->session;

	size_t limit;
	int rc = stat_inheritance_take(&rig->inheritance, &limit);

	if (rc < 0)
		return tally_fail(err, rc, "cannot wait for signals: %s", strerror(-rc));

	struct tally_engine_settings settings =
		tally_engine_settings_for(&tally_default_settings, tally_machine_online(session->machine),
					  limit > SPARE_DESCRIPTORS ? limit - SPARE_DESCRIPTORS : 1);

	rig->events = calloc(session->events.n + 1, sizeof(*rig->events));
	rig->watches = calloc(session->events.n + 1, sizeof(*rig->watches));
	if (!rig->events || !rig->watches ||
	    tally_engine_new(session->ctx, &settings, &session->engine) < 0 ||
	    stat_report_init(&session->total, session) < 0 || stat_report_init(&rig->interval, session) < 0)
		return tally_no_memory(err);
	return session->options.scope == STAT_PROCESS
		       ? tally_pid_handle_open(session->options.pid, &rig->proc, err)
		       : 0;
}

int stat_measure(struct stat_session *session)
{
	struct stat_rig rig = { .session = session, .proc = { .dir_fd = -1, .exit_fd = -1 } };
	struct tally_err err;
	int exit_code = prepare(&rig, &err) < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : run_all(&rig);

	tally_engine_free(session->engine);
	session->engine = NULL;
	tally_pid_handle_close(&rig.proc);
	stat_report_free(&rig.interval);
	free(rig.events);
	free(rig.watches);
	if (rig.inheritance.signals.fd >= 0)
		close(rig.inheritance.signals.fd);
	return exit_code;
}
