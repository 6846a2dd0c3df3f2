/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/signals.h"

#include "base/array.h"
#include "cli/cli.h"

#include <sys/signalfd.h>
#include <unistd.h>

static const int stop_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };

/* nohup's choice stands. A shell ignores SIGINT for background jobs, yet scripts end them with it. */
static sigset_t heeded_signals(void)
{
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < TALLY_COUNT_OF(stop_signals); i++)
		if (stop_signals[i] == SIGINT ||
		    (sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN))
			sigaddset(&set, stop_signals[i]);
	return set;
}

int cli_signals_take(struct cli_signals *signals)
{
	sigset_t set = heeded_signals();

	/* Inherited as ignored, SIGCHLD would take the exit status from us. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &signals->on_child);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, &signals->mask);
	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals->fd < 0 ? tally_errno() : 0;
}

void cli_signals_give_back(const struct cli_signals *signals)
{
	sigaction(SIGCHLD, &signals->on_child, NULL);
	sigprocmask(SIG_SETMASK, &signals->mask, NULL);
}

bool cli_signals_read(const struct cli_signals *signals, pid_t program)
{
	struct signalfd_siginfo info;
	bool stop = false;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		if (number == SIGCHLD)
			continue;
		/* What the terminal's keys send has reached the program already. */
		if (program && (info.ssi_code != SI_KERNEL || number == SIGHUP))
			kill(program, number);
		stop |= number != SIGUSR1 && number != SIGUSR2;
	}
	return stop;
}

static void exit_with_success(int number)
{
	_exit(CLI_OK);
}

void cli_signals_exit_on_stop(void)
{
	sigset_t set = heeded_signals();

	for (size_t i = 0; i < TALLY_COUNT_OF(stop_signals); i++)
		if (sigismember(&set, stop_signals[i]))
			signal(stop_signals[i], exit_with_success);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}
