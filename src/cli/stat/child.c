/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/child.h"

#include "cli/cli.h"
#include "kernel/kernel.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

int stat_inheritance_take(struct stat_inheritance *inheritance, size_t *limit)
{
	sigset_t of_writes;

	getrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
	*limit = tally_raise_descriptor_limit();

	int rc = cli_signals_take(&inheritance->signals);

	/* A write that fails must not end us while the command runs. */
	sigemptyset(&of_writes);
	sigaddset(&of_writes, SIGPIPE);
	sigaddset(&of_writes, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &of_writes, NULL);
	return rc;
}

static _Noreturn void wait_and_exec(int gate_fd, char **argv, const struct stat_inheritance *inheritance)
{
	char go;

	setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
	cli_signals_give_back(&inheritance->signals);
	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) == 1) {
		execvp(argv[0], argv);

		int code = tally_errno();

		send(gate_fd, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(CLI_CANNOT_RUN);
}

int stat_child_fork(struct stat_child *child, char **argv, const struct stat_inheritance *inheritance)
{
	int gate[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return tally_errno();

	pid_t pid = fork();
	int rc = pid < 0 ? tally_errno() : 0;

	close(gate[pid == 0 ? 0 : 1]);
	if (pid == 0)
		wait_and_exec(gate[1], argv, inheritance);
	if (rc < 0) {
		close(gate[0]);
		return rc;
	}
	*child = (struct stat_child){ .pid = pid, .gate_fd = gate[0] };
	/* Without these the command still runs; only a change of its IDs goes unnoticed. */
	if (tally_pid_handle_open(pid, &child->proc, NULL) == 0)
		tally_ignore(tally_pid_handle_tracer(&child->proc, &child->tracer));
	return 0;
}

int stat_child_start(struct stat_child *child)
{
	int code = 0;

	/* A successful exec closes the other end. */
	if (send(child->gate_fd, "", 1, MSG_NOSIGNAL) == 1 &&
	    TEMP_FAILURE_RETRY(read(child->gate_fd, &code, sizeof(code))) != sizeof(code))
		code = 0;
	return code;
}

bool stat_child_has_exited(const struct stat_child *child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

bool stat_child_changed_identity(const struct stat_child *child)
{
	struct tally_tracer now = child->tracer;

	return child->tracer.exists && tally_pid_handle_tracer(&child->proc, &now) == 0 &&
	       !(now.exists && now.uid == child->tracer.uid && now.gid == child->tracer.gid);
}

int stat_child_reap(struct stat_child *child)
{
	int status = 0;

	close(child->gate_fd);
	tally_pid_handle_close(&child->proc);
	TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	child->pid = 0;
	return status;
}
