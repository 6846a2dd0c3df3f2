/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A handle on one process, which stays with it when its PID is reused. */

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tally_pid_handle {
	pid_t pid;
	int dir_fd;	      /* /proc/PID */
	int exit_fd;	      /* readable once it has exited; -1 on kernels without pidfds */
	uint64_t start_ticks; /* since boot */
	char command[16];     /* printable */
};

/* Who besides root may trace a process. */
struct tally_tracer {
	bool exists; /* false if its IDs differ, it has capabilities or it is not dumpable */
	uid_t uid;   /* the real one */
	gid_t gid;
};

typedef TALLY_LIST(pid_t) tally_pids;

/* A PID as users type it. */
MUST_CHECK int tally_parse_pid(const char *text, pid_t *out, struct tally_err *err);

/* -ESRCH if there is no such process or it has exited, -EINVAL for a thread that does not lead one. */
MUST_CHECK int tally_pid_handle_open(pid_t pid, struct tally_pid_handle *out, struct tally_err *err);
void tally_pid_handle_close(struct tally_pid_handle *proc); /* may be repeated */

bool tally_pid_handle_has_exited(const struct tally_pid_handle *proc);
bool tally_thread_has_exited(pid_t thread); /* or there never was one */
/* Updates *tracer, which must start as all zeros or as an earlier result. -ESRCH leaves it as it was. */
MUST_CHECK int tally_pid_handle_tracer(const struct tally_pid_handle *proc, struct tally_tracer *tracer);
bool tally_tracer_admits(const struct tally_tracer *tracer, uid_t uid, gid_t gid);

/* Replaces *out by its threads, in rising order. -EAGAIN, with a list, if they changed meanwhile. */
MUST_CHECK int tally_pid_handle_threads(const struct tally_pid_handle *proc, tally_pids *out);
bool tally_pids_have(const tally_pids *sorted, pid_t pid);
/* Whether a thread is asleep, stopped or gone, and so not in the middle of making another. */
bool tally_pid_handle_thread_rests(const struct tally_pid_handle *proc, pid_t thread);
