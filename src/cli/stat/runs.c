/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The series of runs: each pass of each repeat, for each level of --topdown. */

#include "cli/cli.h"
#include "cli/stat/figures.h"
#include "cli/stat/input.h"
#include "cli/stat/metrics.h"
#include "cli/stat/run.h"
#include "count/request.h"

#include <math.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS 32
#define NO_INPUT                                                                                             \
	"an earlier run read the standard input, which cannot be given again; redirect it from a file"

struct series {
	struct stat_rig rig;
	struct stat_input input;
	unsigned n_done, n_planned;
};

static int run_hook(struct stat_rig *rig, const char *option, const char *script)
{
	const struct cli_signals *signals = &rig->inheritance.signals;
	struct stat_child child;
	struct rusage usage;

	if (!script)
		return CLI_OK;

	int rc = stat_child_fork(&child,
				 (char *const[]){ (char *)"/bin/sh", (char *)"-c", (char *)script, NULL },
				 &rig->inheritance);

	if (rc < 0)
		return cli_fail(CLI_FAILED, "cannot start the command of %s: %s", option, strerror(-rc));
	stat_child_release(&child);
	while (!stat_child_has_exited(&child, &usage)) {
		poll(&(struct pollfd){ .fd = signals->fd, .events = POLLIN }, 1, -1);
		rig->session->stopped |= cli_signals_read(signals, child.pid);
	}

	int status = cli_exit_code(stat_child_reap(&child));

	return status ? cli_fail(CLI_FAILED, "the command of %s ended with status %d", option, status)
		      : CLI_OK;
}

static void show_progress(const struct series *series, unsigned pass)
{
	const struct stat_session *session = series->rig.session;
	AUTO_BUF struct tally_buf names = { 0 };

	if (session->n_passes == 1 ||
	    (session->output.file == stderr && session->options.format != STAT_TABLE))
		return;
	for (size_t i = 0; i < session->events.n; i++) {
		const struct stat_event *entry = session->events.items[i];

		if (entry->event && entry->pass == pass && !entry->is_hidden)
			tally_buf_printf(&names, "%s%s", names.length ? ", " : ": ", entry->name);
	}
	cli_warn("run %u of %u%s", series->n_done + 1, series->n_planned, tally_buf_text(&names));
}

static int run_pass(struct series *series, unsigned pass)
{
	struct stat_session *session = series->rig.session;
	bool has_input = series->n_done == 0 || stat_input_rewind(&series->input);

	show_progress(series, pass);

	int exit_code = run_hook(&series->rig, "--pre", session->options.pre);

	if (exit_code != CLI_OK || session->stopped)
		return exit_code;
	if (!has_input)
		stat_note(session, NO_INPUT);
	/* With -r alone, a stream may well have something for each run. */
	exit_code = stat_run_once(&series->rig, pass, has_input || session->n_passes == 1 ? NULL : NO_INPUT);
	series->n_done++;
	return exit_code == CLI_OK ? run_hook(&series->rig, "--post", session->options.post) : exit_code;
}

static void mark_never_counted(struct stat_session *session, unsigned first_pass)
{
	struct stat_quality never = { TALLY_STARTING, .duty = NAN, .incomplete = true,
				      .reason = (char *)"the run that counts it never took place" };

	for (size_t i = 0; i < session->events.n; i++) {
		const struct stat_event *entry = session->events.items[i];

		for (size_t place = 0; entry->pass >= first_pass && place < session->places.n; place++)
			if (stat_place_has(session, place, entry))
				stat_quality_add(&stat_report_row(&session->total, place, entry)->quality,
						 &never);
	}
}

/* Counts the events from `first` on. */
static int run_level(struct series *series, size_t first)
{
	struct stat_session *session = series->rig.session;
	unsigned first_pass = session->n_passes, n_before = series->n_done;
	int exit_code = stat_plan_runs(session, first);
	unsigned n_passes = session->n_passes - first_pass;

	series->n_planned += session->options.repeat * n_passes;
	while (series->n_done < series->n_planned && exit_code == CLI_OK && !session->stopped) {
		exit_code = run_pass(series, first_pass + (series->n_done - n_before) % n_passes);
		if (first == 0 && session->options.repeat > 1 && series->n_done % n_passes == 0 &&
		    exit_code == CLI_OK && !session->stopped)
			stat_record_ratios(session);
	}
	if (series->n_done < series->n_planned) {
		stat_note(session, "stopped after %u of %u runs", series->n_done, series->n_planned);
		mark_never_counted(session, first_pass + series->n_done - n_before);
	}
	return exit_code;
}

static int run_levels(struct series *series)
{
	struct stat_session *session = series->rig.session;
	size_t first = 0;
	int exit_code;

	do {
		exit_code = run_level(series, first);
		first = session->events.n;
	} while (exit_code == CLI_OK && !session->stopped && stat_topdown_descend(session));
	return exit_code;
}

static MUST_CHECK int prepare(struct stat_rig *rig, struct tally_err *err)
{
	struct stat_session *session = rig->session;
	const struct stat_options *options = &session->options;
	size_t limit;
	int rc = stat_control_open(&rig->control, options->control, err);

	if (rc < 0)
		return rc;
	if ((rc = stat_inheritance_take(&rig->inheritance, &limit)) < 0)
		return tally_fail(err, rc, "cannot wait for signals: %s", strerror(-rc));

	struct tally_engine_settings settings =
		tally_engine_settings_for(&tally_default_settings, &session->cpus,
					  limit > SPARE_DESCRIPTORS ? limit - SPARE_DESCRIPTORS : 1);

	if (tally_engine_new(session->ctx, &settings, &session->engine) < 0)
		return tally_no_memory(err);
	for (size_t i = 0; i < options->pids.n && !options->pids_are_threads && rc == 0; i++) {
		stat_lengthen(&rig->processes, i + 1);
		rc = tally_pid_handle_open(options->pids.items[i], &rig->processes.items[i], err);
	}
	return rc;
}

int stat_measure(struct stat_session *session)
{
	struct series series = { .rig = { session, .inheritance.signals.fd = -1,
					  .control = { .fd = -1, .ack_fd = -1 } } };
	struct stat_rig *rig = &series.rig;
	struct tally_err err;

	stat_input_open(&series.input, session->options.repeat > 1 || session->options.exact);

	int exit_code = prepare(rig, &err) < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : run_levels(&series);

	tally_engine_free(session->engine);
	session->engine = NULL;
	for (size_t i = 0; i < rig->processes.n; i++)
		tally_pid_handle_close(&rig->processes.items[i]);
	free(rig->processes.items);
	stat_control_close(&rig->control);
	stat_input_close(&series.input);
	if (rig->inheritance.signals.fd >= 0)
		close(rig->inheritance.signals.fd);
	return exit_code;
}
