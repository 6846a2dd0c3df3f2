/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * A sandbox is two processes. The front (sandbox.c) runs the user's command. The supervisor (supervisor.c)
 * runs pmcd and the agent, and stops them when its socket to the front closes, so that even SIGKILL leaves
 * nothing behind.
 */

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#define SANDBOX_FAILED 125 /* as env(1) and timeout(1) have it, to differ from most commands' own */

struct sandbox_options {
	const char *config, *agent, *logs, *hostname; /* each may be NULL */
	unsigned port;				      /* 0 picks a free one */
	unsigned timeout_s;			      /* how long pmcd waits for an agent's answer */
	bool pipe;
};

struct sandbox {
	struct sandbox_options options;
	char root[80]; /* short, since a Unix socket's path has at most 107 bytes */
	char logs[PATH_MAX];
	unsigned port;
	int port_fd; /* bound but not listening: keeps the port ours while pmcd restarts */
};

struct sandbox_path {
	char text[PATH_MAX];
};

/* DIRECTORY/NAME, or "" (which nothing opens) if that is too long. */
struct sandbox_path sandbox_join(const char *directory, const char *name);

/* Makes the directory, and points this process's environment at it. Call sandbox_remove() also on failure. */
MUST_CHECK int sandbox_create(struct sandbox *box, struct tally_err *err);
void sandbox_remove(struct sandbox *box);

/* What the supervisor sends to the front, once, when both answer. */
struct sandbox_pids {
	pid_t pmcd, agent;
};

_Noreturn void sandbox_keep(struct sandbox *box, int front_fd);
