/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The command: forked first and stopped before its exec, so that its counters are open when it starts. */

#include "cli/signals.h"
#include "job/pid_handle.h"

#include <sys/resource.h>

/* What the command inherits, as it was before we changed it for ourselves. */
struct stat_inheritance {
	struct cli_signals signals;
	struct rlimit descriptors;
};

/* Takes the signals, raises the limit on descriptors, and gives it in *limit. 0 or -errno. */
MUST_CHECK int stat_inheritance_take(struct stat_inheritance *inheritance, size_t *limit);

struct stat_child {
	pid_t pid; /* 0 if there is none */
	int gate_fd;
	struct tally_pid_handle proc;
	struct tally_tracer tracer;
};

MUST_CHECK int stat_child_fork(struct stat_child *child, char **argv,
			       const struct stat_inheritance *inheritance); /* or -errno */
/* Lets it go. 0 once it runs the command, else -errno from its exec. */
int stat_child_start(struct stat_child *child);
bool stat_child_has_exited(const struct stat_child *child);
/* Before it is reaped: whether it has run a set-user-ID program, which ends its counting. */
bool stat_child_changed_identity(const struct stat_child *child);
/* Gives its wait() status. One that was never started ends without running the command. */
int stat_child_reap(struct stat_child *child);
