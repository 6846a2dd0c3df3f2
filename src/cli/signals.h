/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The signals that end a command of ours, or that it passes on to the program that it runs. */

#include "base/error.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* What we change about this process, and a program that it runs must not inherit. */
struct cli_signals {
	int fd; /* readable when a child has ended or a signal asks us to stop */
	sigset_t mask;
	struct sigaction on_child;
};

MUST_CHECK int cli_signals_take(struct cli_signals *signals); /* 0 or -errno */
void cli_signals_give_back(const struct cli_signals *signals);
/* Passes waiting signals on to the program, unless that is 0. True if one of them asks to stop. */
bool cli_signals_read(const struct cli_signals *signals, pid_t program);

/* From now on each of them ends this process at once and with success, whatever it is waiting for. */
void cli_signals_exit_on_stop(void);
