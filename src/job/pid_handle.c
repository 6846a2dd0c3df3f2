/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/pid_handle.h"

#include "base/file.h"
#include "base/text.h"
#include "job/folder.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_PROC_FILE ((size_t)1 << 20) /* status lists up to 65,536 groups */

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	FIELD_STATE = 3,
	FIELD_THREADS = 20,
	FIELD_START = 22,
};

struct task_stat {
	char command[16];
	char state;
	uint64_t threads, start_ticks;
};

static MUST_CHECK int read_stat(int dir_fd, const char *path, struct task_stat *out)
{
	char *text;
	int rc = tally_file_read(dir_fd, path, MAX_PROC_FILE, &text, NULL, NULL);

	if (rc < 0)
		return rc == -ENOENT ? -ESRCH : rc;

	/* The command may hold anything, brackets and newlines too. */
	char *first = strchr(text, '('), *rest = strrchr(text, ')');

	*out = (struct task_stat){ 0 };
	if (first && rest && rest[1] == ' ') {
		snprintf(out->command, sizeof(out->command), "%.*s", (int)(rest - first - 1), first + 1);
		rest += 2;
		for (int number = FIELD_STATE; rest && number <= FIELD_START; number++) {
			const char *field = strsep(&rest, " ");

			if (number == FIELD_STATE)
				out->state = *field;
			else if (number == FIELD_THREADS)
				tally_ignore(tally_parse_u64(field, &out->threads));
			else if (number == FIELD_START)
				tally_ignore(tally_parse_u64(field, &out->start_ticks));
		}
	}
	free(text);
	return out->state ? 0 : -ESRCH;
}

/* Reads n numbers from the line of /proc/PID/status that starts with key, which begins with a newline. */
static bool status_numbers(const char *status, const char *key, int base, uint64_t *out, size_t n)
{
	char *at = strstr(status, key);

	if (!at)
		return false;
	at += strlen(key);
	for (size_t i = 0; i < n; i++)
		out[i] = strtoull(at, &at, base);
	return true;
}

int tally_parse_pid(const char *text, pid_t *out, struct tally_err *err)
{
	uint64_t number;

	if (text[strspn(text, "0123456789")] || tally_parse_u64(text, &number) < 0 || number == 0 ||
	    number > INT_MAX)
		return tally_fail(err, -EINVAL, "'%.40s' is not a process ID", text);
	*out = (pid_t)number;
	return 0;
}

static pid_t leader_of(const struct tally_pid_handle *proc)
{
	uint64_t leader = (uint64_t)proc->pid;
	char *status;

	if (tally_file_read(proc->dir_fd, "status", MAX_PROC_FILE, &status, NULL, NULL) == 0) {
		status_numbers(status, "\nTgid:", 10, &leader, 1);
		free(status);
	}
	return (pid_t)leader;
}

static MUST_CHECK int identify(struct tally_pid_handle *proc, struct tally_err *err)
{
	pid_t leader = leader_of(proc);
	struct task_stat task;

	if (leader != proc->pid)
		return tally_fail(err, -EINVAL, "%d is a thread of process %d; name the process", proc->pid,
				  leader);
#ifdef SYS_pidfd_open
	proc->exit_fd = (int)syscall(SYS_pidfd_open, proc->pid, 0);
#endif
	/* If the directory still answers after that, both descriptors are of the same process. */
	int rc = read_stat(proc->dir_fd, "stat", &task);

	if (rc == -ESRCH || (rc == 0 && tally_pid_handle_has_exited(proc)))
		return tally_fail(err, -ESRCH, "process %d has exited", proc->pid);
	if (rc < 0)
		return tally_fail(err, rc, "cannot read /proc/%d/stat: %s", proc->pid, strerror(-rc));
	proc->start_ticks = task.start_ticks;
	memcpy(proc->command, tally_make_printable(task.command), sizeof(proc->command));
	return 0;
}

int tally_pid_handle_open(pid_t pid, struct tally_pid_handle *out, struct tally_err *err)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	*out = (struct tally_pid_handle){ .pid = pid, .exit_fd = -1 };
	out->dir_fd = tally_folder_open(AT_FDCWD, path);

	int rc = out->dir_fd;

	if (rc == -ENOENT)
		rc = tally_fail(err, -ESRCH, "there is no process %d", pid);
	else if (rc < 0)
		tally_err_set(err, rc, "cannot open %s: %s", path, strerror(-rc));
	else
		rc = identify(out, err);
	if (rc < 0)
		tally_pid_handle_close(out);
	return rc;
}

void tally_pid_handle_close(struct tally_pid_handle *proc)
{
	if (proc->dir_fd >= 0)
		close(proc->dir_fd);
	if (proc->exit_fd >= 0)
		close(proc->exit_fd);
	proc->dir_fd = proc->exit_fd = -1;
}

bool tally_pid_handle_has_exited(const struct tally_pid_handle *proc)
{
	struct pollfd exited = { .fd = proc->exit_fd, .events = POLLIN };
	struct task_stat task;

	if (proc->exit_fd >= 0)
		return poll(&exited, 1, 0) > 0;

	int rc = read_stat(proc->dir_fd, "stat", &task);

	/* A leader that has exited is a zombie for as long as its other threads run. */
	return rc == -ESRCH || (rc == 0 && strchr("ZX", task.state) && task.threads <= 1);
}

bool tally_thread_has_exited(pid_t thread)
{
	struct task_stat task;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", thread, thread);

	int rc = read_stat(AT_FDCWD, path, &task);

	return rc == -ESRCH || (rc == 0 && strchr("ZX", task.state));
}

static bool all_same(const uint64_t ids[3])
{
	return ids[0] == ids[1] && ids[1] == ids[2];
}

/* Of the first thread that has not ended, as the leader may have long before the rest; else of the leader. */
static void find_status(const struct tally_pid_handle *proc, char *path, size_t size)
{
	tally_pids threads = { 0 };

	snprintf(path, size, "status");
	if (!tally_thread_has_exited(proc->pid))
		return;
	tally_ignore(tally_pid_handle_threads(proc, &threads)); /* what it does list is enough */
	for (size_t i = threads.n; i-- > 0;)
		if (!tally_thread_has_exited(threads.items[i]))
			snprintf(path, size, "task/%d/status", threads.items[i]);
	free(threads.items);
}

int tally_pid_handle_tracer(const struct tally_pid_handle *proc, struct tally_tracer *tracer)
{
	uint64_t uids[3], gids[3], capabilities;
	struct stat file;
	char path[40], *status;

	find_status(proc, path, sizeof(path));

	/* The kernel shows that a process is not dumpable by giving its files to root. */
	int rc = fstatat(proc->dir_fd, path, &file, 0) < 0
			 ? tally_errno()
			 : tally_file_read(proc->dir_fd, path, MAX_PROC_FILE, &status, NULL, NULL);

	if (rc < 0)
		return rc == -ENOENT ? -ESRCH : rc;
	if (status_numbers(status, "\nUid:", 10, uids, 3) && status_numbers(status, "\nGid:", 10, gids, 3) &&
	    status_numbers(status, "\nCapPrm:", 16, &capabilities, 1)) {
		/* So it does once the process has given up its memory on the way out. */
		bool dumpable = strstr(status, "\nVmSize:") ? file.st_uid == uids[1] : tracer->exists;

		*tracer = (struct tally_tracer){
			.exists = dumpable && all_same(uids) && all_same(gids) && capabilities == 0,
			.uid = (uid_t)uids[0],
			.gid = (gid_t)gids[0],
		};
	} else {
		rc = -ESRCH;
	}
	free(status);
	return rc;
}

bool tally_tracer_admits(const struct tally_tracer *tracer, uid_t uid, gid_t gid)
{
	return uid == 0 || (tracer->exists && tracer->uid == uid && tracer->gid == gid);
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

static int add_thread(void *data, int dir_fd, const char *name)
{
	tally_pids *threads = data;
	pid_t thread;

	return tally_parse_pid(name, &thread, NULL) < 0 ? 0 : tally_list_push(threads, thread);
}

int tally_pid_handle_threads(const struct tally_pid_handle *proc, tally_pids *out)
{
	struct task_stat task = { 0 };

	out->n = 0;

	int rc = tally_folder_each(proc->dir_fd, "task", add_thread, out);

	if (rc == -ENOENT || (rc == 0 && out->n == 0))
		return -ESRCH;
	if (rc == 0)
		rc = read_stat(proc->dir_fd, "stat", &task);
	if (rc < 0)
		return rc;
	qsort(out->items, out->n, sizeof(pid_t), compare_pids);

	/* A listing can skip or repeat threads when others exit under it. */
	size_t listed = out->n;

	out->n = 1;
	for (size_t i = 1; i < listed; i++)
		if (out->items[i] != out->items[out->n - 1])
			out->items[out->n++] = out->items[i];
	return task.threads == out->n ? 0 : -EAGAIN;
}

bool tally_pids_have(const tally_pids *sorted, pid_t pid)
{
	return sorted->n > 0 && bsearch(&pid, sorted->items, sorted->n, sizeof(pid), compare_pids);
}

bool tally_pid_handle_thread_rests(const struct tally_pid_handle *proc, pid_t thread)
{
	struct task_stat task;
	char path[40];

	snprintf(path, sizeof(path), "task/%d/stat", thread);

	int rc = read_stat(proc->dir_fd, path, &task);

	return rc == -ESRCH || (rc == 0 && task.state != 'R' && task.state != 'D');
}
