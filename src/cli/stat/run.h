/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One run of the command, or one spell of counting without a command. */

#include "cli/stat/child.h"
#include "cli/stat/stat.h"
#include "cli/stat/wedge.h"
#include "count/request.h"

/* What all runs share. */
struct stat_rig {
	struct stat_session *session;
	struct stat_inheritance inheritance;
	struct tally_pid_handle proc; /* of -p */
	struct tally_event **events;
	struct tally_watch **watches;
	struct stat_report interval;
};

struct stat_run {
	struct stat_rig *rig;
	struct stat_child child;
	struct stat_wedge wedge;
	struct tally_target *target;
	size_t n_watches;
	struct tally_err flaw; /* what all its counts may leave out */
	struct stat_meter *meter;
	uint64_t start_ns, interval_start_ns;
};

/* Opens the counters of one pass, once the child is forked. 0 or -errno; close it either way. */
MUST_CHECK int stat_run_open(struct stat_run *run, unsigned pass, struct tally_err *err);
void stat_run_close(struct stat_run *run);
/* Decides, on a target like those of the runs, which events each run counts and which of them are pinned. */
int stat_plan_runs(struct stat_session *session);
struct tally_policy stat_policy(bool multiplex);
/* Pins the default set's cycles and instructions, if only the rest of that set would multiplex them. */
void stat_keep_ipc_exact(struct stat_session *session, struct tally_target *target);
