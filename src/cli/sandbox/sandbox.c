/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/sandbox/sandbox.h"

#include "base/array.h"
#include "base/text.h"
#include "cli/cli.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const char help[] =
	"Usage: pmtally sandbox [OPTION...] [-- COMMAND...]\n\n"
	"Run COMMAND, or a shell, against a private pmcd and agent, then stop them.\n"
	"Inside, PCP's tools and pmtally reach that pmcd with no -h, for any user.\n\n"
	"Options:\n"
	"  -c, --config FILE      the agent's perfevent.conf (default: the default event set)\n"
	"  -l, --logs DIR         keep pmcd's and the agent's logs in DIR\n"
	"  -p, --port PORT        pmcd's TCP port on 127.0.0.1 (default: a free one)\n"
	"  -H, --hostname NAME    the host name that pmcd reports\n"
	"  -t, --timeout SECONDS  how long pmcd waits for an agent (default: 5)\n"
	"      --agent LINE       run this shell command line in place of pmdatally\n"
	"      --pipe             run the agent as pmcd's child, not as a socket agent\n"
	"  -h, --help             show this help\n"
	"  -V, --version          show the version\n\n"
	"Examples:\n"
	"  pmtally sandbox -- pminfo -f perfevent\n"
	"  pmtally sandbox --config perfevent.conf -- pmtally top\n"
	"  pmtally sandbox -- pmval -s 5 papi.system.page_faults\n\n"
	"Exit status: COMMAND's; 2 for a usage error, 125 if the sandbox did not start,\n"
	"126 or 127 if COMMAND could not be run or found.\n\n"
	"See pmtally-sandbox(1).\n";

struct front {
	int supervisor_fd, signal_fd;
	sigset_t users_mask;
};

static int parse_options(int argc, char **argv, struct sandbox_options *options, char ***command)
{
	const struct cli_option known[] = {
		{ "config", 'c', .text = &options->config },
		{ "logs", 'l', .text = &options->logs },
		{ "port", 'p', .number = &options->port, .least = 1, .most = UINT16_MAX },
		{ "hostname", 'H', .text = &options->hostname },
		{ "timeout", 't', .number = &options->timeout_s, .least = 1, .most = 86400 },
		{ "agent", .text = &options->agent },
		{ "pipe", .flag = &options->pipe },
		{ 0 },
	};
	int exit_code = cli_parse_options(&(struct cli_syntax){ help, known, .runs_command = true }, argc,
					  argv, command);

	if (exit_code == CLI_GO_ON && options->config && access(options->config, R_OK) < 0)
		return cli_fail(CLI_USAGE, "cannot read %s: %s", options->config, strerror(errno));
	return exit_code;
}

static int catch_signals(struct front *front)
{
	static const int numbers[] = { SIGCHLD, SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2 };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < TALLY_COUNT_OF(numbers); i++)
		sigaddset(&signals, numbers[i]);
	signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would take the exit status from us */
	sigprocmask(SIG_BLOCK, &signals, &front->users_mask);
	front->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return front->signal_fd;
}

static pid_t start_supervisor(struct front *front, struct sandbox *box)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;

	pid_t pid = fork();

	if (pid == 0) {
		close(ends[0]);
		close(front->signal_fd);
		sandbox_keep(box, ends[1]);
	}
	close(ends[1]);
	front->supervisor_fd = ends[0];
	return pid;
}

static int export_pid(const char *variable, pid_t pid)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", (int)pid);
	return setenv(variable, text, 1);
}

static int await_services(const struct front *front)
{
	struct pollfd fds[] = { { .fd = front->supervisor_fd, .events = POLLIN },
				{ .fd = front->signal_fd, .events = POLLIN } };
	struct signalfd_siginfo info;
	struct sandbox_pids pids;

	while (!fds[0].revents) {
		poll(fds, TALLY_COUNT_OF(fds), -1);
		if (fds[1].revents && read(front->signal_fd, &info, sizeof(info)) > 0 &&
		    info.ssi_signo != SIGCHLD)
			return 128 + (int)info.ssi_signo;
	}
	if (read(front->supervisor_fd, &pids, sizeof(pids)) != sizeof(pids) ||
	    export_pid("PMTALLY_PMCD_PID", pids.pmcd) < 0 || export_pid("PMTALLY_AGENT_PID", pids.agent) < 0)
		return cli_fail(SANDBOX_FAILED, "could not start pmcd with the agent");
	return CLI_GO_ON;
}

static int await_command(const struct front *front, pid_t command, bool is_shell)
{
	struct signalfd_siginfo info;
	int status;

	while (waitpid(command, &status, WNOHANG) != command) {
		if (read(front->signal_fd, &info, sizeof(info)) <= 0 || info.ssi_signo == SIGCHLD)
			continue;
		/* The terminal's keys have reached the command too. An interactive shell ignores SIGTERM. */
		if (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP)
			kill(command, is_shell && info.ssi_signo == SIGTERM ? SIGHUP : (int)info.ssi_signo);
	}
	return cli_exit_code(status);
}

static int run_command(const struct front *front, char **argv)
{
	char *users_shell = getenv("SHELL");
	char *shell[] = { users_shell && *users_shell ? users_shell : "/bin/sh", NULL };

	if (!argv[0] && isatty(STDIN_FILENO))
		cli_warn("this shell uses a private pmcd; try 'pminfo -f perfevent' or 'pmtally top', and "
			 "'exit' to stop");

	pid_t parent = getpid(), command = fork();

	if (command < 0)
		return cli_fail(SANDBOX_FAILED, "cannot start the command: %s", strerror(errno));
	if (command == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
			_exit(SANDBOX_FAILED);
		sigprocmask(SIG_SETMASK, &front->users_mask, NULL);
		cli_exec(argv[0] ? argv : shell);
	}
	return await_command(front, command, !argv[0]);
}

static int run_in(struct sandbox *box, struct front *front, char **argv)
{
	pid_t supervisor = start_supervisor(front, box);
	int exit_code = supervisor < 0
				? cli_fail(SANDBOX_FAILED, "cannot start a process: %s", strerror(errno))
				: await_services(front);

	if (exit_code == CLI_GO_ON)
		exit_code = run_command(front, argv);
	if (front->supervisor_fd >= 0)
		close(front->supervisor_fd);
	if (supervisor > 0)
		waitpid(supervisor, NULL, 0);
	return exit_code;
}

int cli_sandbox(struct tally_ctx *ctx, int argc, char **argv)
{
	struct sandbox box = { .options.timeout_s = 5, .port_fd = -1 };
	struct front front = { .supervisor_fd = -1 };
	struct tally_err err;
	int exit_code = parse_options(argc, argv, &box.options, &argv);

	if (exit_code != CLI_GO_ON)
		return exit_code;
	if (catch_signals(&front) < 0)
		return cli_fail(SANDBOX_FAILED, "cannot catch signals: %s", strerror(errno));
	if (sandbox_create(&box, &err) < 0)
		exit_code = cli_fail(SANDBOX_FAILED, "%s", err.text);
	else
		exit_code = run_in(&box, &front, argv);
	sandbox_remove(&box);
	close(front.signal_fd);
	return exit_code;
}
