/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/child.h"

#include "cli/cli.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct stat_child unreaped;

/* Whoever started us takes our end for the command's, also when we have run out of memory. */
static void wait_at_exit(void)
{
	sigset_t none;
	int status;

	if (!unreaped.pid)
		return;
	close(unreaped.gate_fd);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	for (pid_t pid;
	     (pid = waitpid(-1, &status, __WALL)) > 0 && (pid != unreaped.pid || WIFSTOPPED(status));)
		if (WIFSTOPPED(status)) /* a thread that we trace */
			ptrace(PTRACE_DETACH, pid, NULL, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
}

int stat_inheritance_take(struct stat_inheritance *inheritance, size_t *limit)
{
	sigset_t of_writes;

	cli_need_memory(atexit(wait_at_exit) == 0);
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

static _Noreturn void wait_and_exec(int gate_fd, char *const *argv,
				    const struct stat_inheritance *inheritance)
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

int stat_child_fork(struct stat_child *child, char *const *argv, const struct stat_inheritance *inheritance)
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
	unreaped = *child = (struct stat_child){ .pid = pid, .gate_fd = gate[0] };
	return 0;
}

void stat_child_release(const struct stat_child *child)
{
	send(child->gate_fd, "", 1, MSG_NOSIGNAL);
}

int stat_child_exec_result(const struct stat_child *child)
{
	int code;

	/* A successful exec closes the other end. */
	return TEMP_FAILURE_RETRY(read(child->gate_fd, &code, sizeof(code))) == sizeof(code) ? code : 0;
}

bool stat_child_has_exited(const struct stat_child *child, struct rusage *usage)
{
	siginfo_t info = { 0 };

	/* The C library's waitid() hides the last argument. A child that we trace is also reported when it
	 * stops. */
	return syscall(SYS_waitid, P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT, usage) < 0 ||
	       (info.si_pid != 0 && info.si_code != CLD_TRAPPED);
}

int stat_child_reap(struct stat_child *child)
{
	int status = 0;

	close(child->gate_fd);
	TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	unreaped.pid = child->pid = 0;
	return status;
}
