/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One run of the command, or one spell of counting without a command. */

#include "cli/stat/child.h"
#include "cli/stat/span.h"
#include "cli/stat/wedge.h"
#include "job/exec_log.h"

#define STAT_MAX_CONTROL_LINE 4096 /* PIPE_BUF: a longer write to a FIFO may be mixed with others */

/* The channel of --control. */
struct stat_control {
	int fd, ack_fd; /* -1 for none */
	char line[STAT_MAX_CONTROL_LINE];
	size_t length;
};

/* What all runs share. */
struct stat_rig {
	struct stat_session *session;
	struct stat_inheritance inheritance;
	struct stat_control control;
	TALLY_LIST(struct tally_pid_handle) processes; /* of -p */
};

/* A region of the session, in one run. */
struct stat_visit {
	struct stat_span span;
	uint64_t depth, calls;
};

struct stat_run {
	struct stat_rig *rig;
	struct stat_session *session;
	struct stat_child child;
	struct tally_exec_log exec_log;
	struct stat_wedge wedge;
	struct stat_meter meter;
	bool is_tracing;
	struct tally_map traced; /* from a thread's ID to its source */

	uint64_t start_ns, print_at_ns, enable_at_ns, stop_at_ns;
	struct stat_span total, interval;
	TALLY_LIST(struct stat_visit) visits;
	unsigned n_intervals;
	bool is_done;	     /* the counts are taken */
	bool has_terminated; /* the command, at the end of its time */
};

/* run.c */

/* `flaw` is what all the run's counts may leave out, or NULL. */
int stat_run_once(struct stat_rig *rig, unsigned pass, const char *flaw);
void stat_run_enable(struct stat_run *run, bool on); /* as of the meter's last read */

/* open.c */

/* Opens the counters, once the child is forked. 0 or -errno. */
MUST_CHECK int stat_run_open(struct stat_run *run, struct tally_err *err);
/* Counts one more thread, in a place of its own. A failure leaves the run unable to go on. */
MUST_CHECK int stat_run_add_thread(struct stat_run *run, pid_t tid, struct stat_source **out,
				   struct tally_err *err);
/* Gives passes to the events from `first` on. */
int stat_plan_runs(struct stat_session *session, size_t first);

/* threads.c: follows the threads and children of the command with ptrace(), for --per-thread */

MUST_CHECK int stat_threads_trace(struct stat_run *run, struct tally_err *err);
/* Deals with every thread that was born, has ended or has got a signal. */
void stat_threads_work(struct stat_run *run);

/* control.c */

MUST_CHECK int stat_control_open(struct stat_control *control, const char *spec, struct tally_err *err);
void stat_control_close(struct stat_control *control);
/* Obeys the lines that are waiting. */
void stat_control_work(struct stat_run *run);
/* Adds the run's regions to the session's, as of the meter's last read. */
void stat_report_regions(struct stat_run *run, uint64_t now_ns);
