/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The command: forked first and stopped before its exec, so that its counters are open when it starts. */

#include "cli/signals.h"

#include <sys/resource.h>

/* What the command inherits, as it was before we changed it for ourselves. */
struct stat_inheritance {
	struct cli_signals signals;
	struct rlimit descriptors;
};

/* Takes the signals, raises the limit on descriptors, and gives it in *limit. 0 or -errno. */
MUST_CHECK int stat_inheritance_take(struct stat_inheritance *inheritance, size_t *limit);

struct stat_child {
	pid_t pid;   /* 0 if there is none */
	int gate_fd; /* once it is released, readable when its exec has succeeded or failed */
};

/* One at a time. Should we exit early, we first wait for it. 0 or -errno. */
MUST_CHECK int stat_child_fork(struct stat_child *child, char *const *argv,
			       const struct stat_inheritance *inheritance);
void stat_child_release(const struct stat_child *child);
/* Waits for its exec. 0 if it runs the command, else -errno. */
MUST_CHECK int stat_child_exec_result(const struct stat_child *child);
/* If so, *usage gets what it and the children that it waited for have used. */
bool stat_child_has_exited(const struct stat_child *child, struct rusage *usage);
/* Gives its wait() status. One that was never released ends without running the command. */
int stat_child_reap(struct stat_child *child);
