/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens the counters, runs the command and waits. */

#include "cli/stat/run.h"

#include "cli/cli.h"
#include "kernel/kernel.h"

#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#define EXIT_POLL_NS (100 * TALLY_MS) /* for threads, and on kernels without pidfds */

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static uint64_t nanoseconds_of(struct timeval time)
{
	return (uint64_t)time.tv_sec * TALLY_SECOND + (uint64_t)time.tv_usec * 1000;
}

static bool counts_anything(const struct stat_run *run)
{
	bool any = false;

	for (size_t i = 0; i < run->session->events.n; i++)
		any |= run->session->events.items[i]->tool != STAT_NO_TOOL;
	for (size_t i = 0; i < run->meter.readings.n; i++)
		any |= run->meter.readings.items[i].round &&
		       run->meter.readings.items[i].quality.state != TALLY_REFUSED;
	return any;
}

static void open_spans(struct stat_run *run, uint64_t now_ns, bool from_zero)
{
	stat_span_open(&run->total, &run->meter, now_ns, from_zero);
	if (run->session->options.interval_ns)
		stat_span_open(&run->interval, &run->meter, now_ns, from_zero);
}

void stat_run_enable(struct stat_run *run, bool on)
{
	run->enable_at_ns = TALLY_NEVER;
	if (on) {
		open_spans(run, run->meter.read_at_ns, false);
		return;
	}
	stat_span_close(&run->total, &run->meter, run->meter.read_at_ns);
	stat_span_close(&run->interval, &run->meter, run->meter.read_at_ns);
}

static void print_interval(struct stat_run *run, uint64_t now_ns)
{
	struct stat_report report = { .time_s = (double)(now_ns - run->start_ns) / TALLY_SECOND };

	stat_span_report(&run->interval, &run->meter, now_ns, &report);
	stat_print(run->session, &report);
	stat_report_clear(&report);
	run->n_intervals++;
}

static void read_meter(struct stat_run *run)
{
	if (tally_exec_log_shows_loss(&run->exec_log))
		stat_meter_flag(&run->meter,
				"the kernel stopped counting when the command ran a set-user-ID, "
				"set-group-ID or unreadable program",
				true);
	stat_meter_read(&run->meter);
}

static void take_last_counts(struct stat_run *run, uint64_t end_ns)
{
	for (size_t i = 0; i < run->meter.sources.n && run->session->options.scope != STAT_SYSTEM; i++)
		tally_target_finish(run->meter.sources.items[i]->target);
	read_meter(run);
	if (run->session->options.interval_ns)
		print_interval(run, end_ns);
	stat_span_report(&run->total, &run->meter, end_ns, &run->session->total);
	stat_report_regions(run, end_ns);
	run->is_done = true;
}

static void stop_in_time(struct stat_run *run, uint64_t now_ns)
{
	take_last_counts(run, now_ns);
	run->print_at_ns = run->enable_at_ns = run->stop_at_ns = TALLY_NEVER;
	run->has_terminated = run->child.pid && kill(run->child.pid, SIGTERM) == 0;
}

static void do_what_is_due(struct stat_run *run)
{
	const struct stat_options *options = &run->session->options;
	uint64_t now_ns = tally_now_ns(run->session->ctx);
	bool ends_interval = now_ns >= run->print_at_ns;

	if (now_ns >= run->stop_at_ns || (ends_interval && run->n_intervals + 1 == options->interval_count)) {
		stop_in_time(run, now_ns);
		return;
	}
	if (ends_interval) {
		read_meter(run);
		print_interval(run, now_ns);
		run->print_at_ns +=
			((now_ns - run->print_at_ns) / options->interval_ns + 1) * options->interval_ns;
	}
	if (now_ns >= run->enable_at_ns) {
		read_meter(run);
		stat_run_enable(run, true);
	}
}

/* Of -p or -t, with no command. *exit_fd is readable when it has ended, or is -1. */
static bool find_living(const struct stat_run *run, int *exit_fd)
{
	const struct stat_options *options = &run->session->options;

	for (size_t i = 0; i < options->pids.n; i++) {
		const struct tally_pid_handle *process =
			options->pids_are_threads ? NULL : &run->rig->processes.items[i];

		*exit_fd = process ? process->exit_fd : -1;
		if (process ? !tally_pid_handle_has_exited(process)
			    : !tally_thread_has_exited(options->pids.items[i]))
			return true;
	}
	return false;
}

static void sleep_until(const struct stat_run *run, int other_fd, uint64_t due_ns)
{
	uint64_t wait_ns = tally_time_left(run->session->ctx, due_ns);
	struct timespec wait = { (time_t)(wait_ns / TALLY_SECOND), (long)(wait_ns % TALLY_SECOND) };
	struct pollfd fds[] = {
		{ .fd = run->rig->inheritance.signals.fd, .events = POLLIN },
		{ .fd = run->rig->control.fd, .events = POLLIN },
		{ .fd = other_fd, .events = POLLIN },
	};

	ppoll(fds, TALLY_COUNT_OF(fds), due_ns == TALLY_NEVER ? NULL : &wait, NULL);
}

static void take_signals(struct stat_run *run)
{
	run->session->stopped |= cli_signals_read(&run->rig->inheritance.signals, run->child.pid);
	stat_threads_work(run);
}

static void wait_for_end(struct stat_run *run, struct rusage *usage)
{
	struct stat_session *session = run->session;
	bool awaits_processes = session->options.scope == STAT_PROCESS && !run->child.pid;

	for (int exit_fd = -1;;) {
		if (run->child.pid ? stat_child_has_exited(&run->child, usage)
				   : session->stopped || ferror(session->output.file) ||
					     (awaits_processes && !find_living(run, &exit_fd)))
			return;
		do_what_is_due(run);
		if (run->is_done && !run->child.pid)
			return;
		tally_engine_work(session->engine, TALLY_NEVER);

		uint64_t flip_at_ns = stat_wedge_work(&run->wedge),
			 work_at_ns = tally_engine_deadline(session->engine);
		uint64_t due_ns = TALLY_MIN(TALLY_MIN(run->print_at_ns, run->enable_at_ns), run->stop_at_ns);

		if (awaits_processes && exit_fd < 0)
			due_ns = TALLY_MIN(due_ns, tally_deadline_in(session->ctx, EXIT_POLL_NS));
		sleep_until(run, exit_fd, TALLY_MIN(due_ns, TALLY_MIN(flip_at_ns, work_at_ns)));
		take_signals(run);
		stat_control_work(run);
	}
}

static MUST_CHECK int start_command(struct stat_run *run)
{
	struct pollfd fds[] = { { .fd = run->child.gate_fd, .events = POLLIN },
				{ .fd = run->rig->inheritance.signals.fd, .events = POLLIN } };

	stat_child_release(&run->child);
	/* While it is traced, any signal stops it until we have passed that on. */
	while (run->is_tracing && !fds[0].revents && poll(fds, TALLY_COUNT_OF(fds), -1) > 0)
		take_signals(run);
	return stat_child_exec_result(&run->child);
}

static void start_clocks(struct stat_run *run)
{
	const struct stat_options *options = &run->session->options;

	if (options->scope != STAT_COMMAND) {
		stat_meter_settle(&run->meter);
		stat_meter_read(&run->meter);
	}
	run->start_ns = tally_now_ns(run->session->ctx);
	run->print_at_ns = options->interval_ns ? run->start_ns + options->interval_ns : TALLY_NEVER;
	run->stop_at_ns = options->timeout_ns ? run->start_ns + options->timeout_ns : TALLY_NEVER;
	run->enable_at_ns = options->delay_ns && options->delay_ns != TALLY_NEVER
				    ? run->start_ns + options->delay_ns
				    : TALLY_NEVER;
	if (!options->delay_ns)
		open_spans(run, run->start_ns, options->scope == STAT_COMMAND);
}

static void take_usage(struct stat_run *run, const struct rusage *usage)
{
	struct stat_source *source = run->meter.sources.items[0];

	stat_series_add(&run->session->user_s, seconds_of(usage->ru_utime));
	stat_series_add(&run->session->system_s, seconds_of(usage->ru_stime));
	source->has_final_times = !source->is_thread;
	source->final_times =
		(struct stat_cpu_times){ nanoseconds_of(usage->ru_utime), nanoseconds_of(usage->ru_stime) };
}

static int count_run(struct stat_run *run)
{
	struct stat_session *session = run->session;
	struct rusage usage = { 0 };

	start_clocks(run);

	int rc = run->child.pid ? start_command(run) : 0;

	if (rc < 0)
		return cli_fail(rc == -ENOENT ? CLI_NOT_FOUND : CLI_CANNOT_RUN, "cannot run %s: %s",
				session->options.command[0], strerror(-rc));
	stat_output_start(session);
	if (run->child.pid || counts_anything(run))
		wait_for_end(run, &usage);
	else
		session->exit_code = CLI_FAILED;
	stat_control_work(run); /* a writer need not wait for its acknowledgements */

	uint64_t end_ns = tally_now_ns(session->ctx);

	if (session->options.scope == STAT_COMMAND)
		take_usage(run, &usage);
	if (!run->is_done)
		take_last_counts(run, end_ns);
	return CLI_OK;
}

static void reap(struct stat_run *run)
{
	struct stat_session *session = run->session;
	int status = stat_child_reap(&run->child);

	if (run->has_terminated)
		stat_note(session, "the time to count was up, so the command was sent SIGTERM");
	if (run->has_terminated && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM)
		status = 0;
	if (WIFSIGNALED(status)) {
		session->killed_by = WTERMSIG(status);
		stat_note(session, "the command was killed by signal %d (%s)%s", session->killed_by,
			  strsignal(session->killed_by), WCOREDUMP(status) ? " and dumped core" : "");
	}
	session->exit_code = session->exit_code ? session->exit_code : cli_exit_code(status);
	session->stopped |= WIFSIGNALED(status) || cli_signals_read(&run->rig->inheritance.signals, 0);
}

static void free_run(struct stat_run *run)
{
	for (size_t i = 0; i < run->visits.n; i++)
		stat_span_free(&run->visits.items[i].span);
	free(run->visits.items);
	stat_span_free(&run->total);
	stat_span_free(&run->interval);
	tally_map_free(&run->traced);
	tally_exec_log_close(&run->exec_log);
	stat_wedge_close(&run->wedge);
	stat_meter_free(&run->meter);
}

int stat_run_once(struct stat_rig *rig, unsigned pass, const char *flaw)
{
	struct stat_session *session = rig->session;
	struct stat_run run = { rig, session, .total.is_total = true };
	struct tally_err err;
	int rc = session->options.command
			 ? stat_child_fork(&run.child, session->options.command, &rig->inheritance)
			 : 0;

	if (rc < 0)
		return cli_fail(CLI_CANNOT_RUN, "cannot start %s: %s", session->options.command[0],
				strerror(-rc));
	stat_meter_init(&run.meter, session, pass);
	if (flaw)
		stat_meter_flag(&run.meter, flaw, false);

	int exit_code =
		stat_run_open(&run, &err) < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : count_run(&run);

	if (run.child.pid)
		reap(&run);
	free_run(&run);
	return exit_code;
}
