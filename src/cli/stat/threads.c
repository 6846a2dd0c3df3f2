/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Inherited counters give only the sum over a command's threads. So for --per-thread the kernel stops each
 * new thread or child before its first instruction, and it gets counters of its own.
 */

#include "cli/cli.h"
#include "cli/stat/run.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define MAX_STOPS_AT_ONCE 256 /* so that intervals and signals get their turn */

static struct stat_source *source_of(const struct stat_run *run, pid_t tid)
{
	return tally_map_get(&run->traced, &tid, sizeof(tid));
}

static void remember(struct stat_run *run, struct stat_source *source)
{
	cli_need_memory(tally_map_put(&run->traced, &source->pid, sizeof(source->pid), source) == 0);
}

int stat_threads_trace(struct stat_run *run, struct tally_err *err)
{
	long events = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
	struct stat_source *source;
	int rc = stat_run_add_thread(run, run->child.pid, &source, err);

	if (rc < 0)
		return rc;
	if (ptrace(PTRACE_SEIZE, run->child.pid, NULL, events) < 0)
		return tally_fail(err, tally_errno(),
				  "--per-thread follows the command's threads with ptrace, which failed: %s; "
				  "start the command first and use -p",
				  strerror(errno));
	remember(run, source);
	run->is_tracing = true;
	return 0;
}

static void note_birth(struct stat_run *run, pid_t tid)
{
	struct stat_source *source;

	if (run->is_done || source_of(run, tid))
		return;
	cli_need_memory(stat_run_add_thread(run, tid, &source, NULL) == 0); /* a refusal shows in its rows */
	remember(run, source);
}

static void note_end(struct stat_run *run, pid_t tid)
{
	struct stat_source *source = source_of(run, tid);

	if (!source || run->is_done)
		return;
	tally_map_remove(&run->traced, &tid, sizeof(tid));
	stat_meter_retire(&run->meter, source);
}

/* A thread that calls exec takes the place and the ID of its process's first. */
static void note_exec(struct stat_run *run, pid_t pid)
{
	unsigned long message = 0;

	ptrace(PTRACE_GETEVENTMSG, pid, NULL, &message);

	pid_t former = (pid_t)message;
	struct stat_source *source = source_of(run, former);

	if (former == pid || !source)
		return;
	note_end(run, pid);
	tally_map_remove(&run->traced, &former, sizeof(former));
	source->pid = pid;
	remember(run, source);
}

/* Lets it do what it would have done untraced. */
static void resume(struct stat_run *run, pid_t tid, int status)
{
	int event = status >> 16, number = WSTOPSIG(status);

	if (event == PTRACE_EVENT_EXEC)
		note_exec(run, tid);
	note_birth(run, tid);
	if (event == PTRACE_EVENT_STOP && number != SIGTRAP) /* by job control */
		ptrace(PTRACE_LISTEN, tid, NULL, NULL);
	else
		ptrace(PTRACE_CONT, tid, NULL, (long)(event ? 0 : number));
}

void stat_threads_work(struct stat_run *run)
{
	for (unsigned n = 0; run->is_tracing; n++) {
		siginfo_t info = { 0 };
		int status;

		/* Left unreaped, a thread that has ended still has its name and times in /proc. */
		if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 || info.si_pid == 0)
			return;
		if (info.si_code != CLD_TRAPPED && info.si_pid == run->child.pid)
			return;
		if (n == MAX_STOPS_AT_ONCE) {
			raise(SIGCHLD);
			return;
		}
		if (info.si_code != CLD_TRAPPED) {
			note_end(run, info.si_pid);
			waitpid(info.si_pid, &status, WNOHANG | __WALL);
			continue;
		}

		/* Without WEXITED, so that one that was killed meanwhile is seen as such in the next round.
		 */
		siginfo_t stop = { 0 };

		if (waitid(P_PID, (id_t)info.si_pid, &stop, WSTOPPED | WNOHANG | __WALL) == 0 &&
		    stop.si_pid != 0)
			resume(run, stop.si_pid, W_STOPCODE(stop.si_status));
	}
}
