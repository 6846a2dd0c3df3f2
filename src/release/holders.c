/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"
#include "base/text.h"
#include "release/lock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PROC_FILE (64 << 20)

/* One line of /proc/locks: "1: POSIX  ADVISORY  READ 123 fe:01:4567 0 0". */
struct listed_lock {
	long pid; /* -1 for a lock that belongs to a descriptor */
	char file_id[64];
	bool on_first_byte;
};

static bool parse_lock(char *line, struct listed_lock *out)
{
	char kind[16], pid[16], start[24];

	/* Waiters have "->" for a kind. */
	if (sscanf(line, "%*s %15s %*s %*s %15s %63s %23s", kind, pid, out->file_id, start) != 4)
		return false;
	out->pid = strtol(pid, NULL, 10);
	out->on_first_byte = strcmp(start, "0") == 0;
	return strcmp(kind, "POSIX") == 0 || strcmp(kind, "OFDLCK") == 0;
}

/*
 * How /proc/locks names the file. On btrfs and overlayfs that is not what stat() says, so lock a far byte for
 * a moment and see what the kernel calls it.
 */
static MUST_CHECK int find_file_id(int fd, struct listed_lock *out)
{
	struct flock probe = { .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = 1 << 30, .l_len = 1 };
	AUTO_FREE char *info = NULL;
	char path[48];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);

	int rc = fcntl(fd, F_OFD_SETLK, &probe) < 0
			 ? tally_errno()
			 : tally_file_read(AT_FDCWD, path, MAX_PROC_FILE, &info, NULL, NULL);
	char *line = info ? strstr(info, "\nlock:") : NULL;

	probe.l_type = F_UNLCK;
	fcntl(fd, F_OFD_SETLK, &probe);
	return rc < 0 || (line && parse_lock(line + strlen("\nlock:"), out)) ? rc : -ENOENT;
}

static MUST_CHECK int add_holder(tally_holders *holders, long pid)
{
	struct tally_holder holder = { 0 };
	AUTO_FREE char *status = NULL;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%ld/status", pid);
	if (pid > 0 && tally_file_read(AT_FDCWD, path, MAX_PROC_FILE, &status, NULL, NULL) == -ENOMEM)
		return -ENOMEM;

	/* The kernel escapes newlines in the name, so a process cannot forge the lines below it. */
	const char *uids = status ? strstr(status, "\nUid:") : NULL,
		   *gids = status ? strstr(status, "\nGid:") : NULL;

	if (uids && gids) { /* the first on each line is the real one */
		holder = (struct tally_holder){ .pid = (pid_t)pid,
						.uid = (uid_t)strtoul(uids + strlen("\nUid:"), NULL, 10),
						.gid = (gid_t)strtoul(gids + strlen("\nGid:"), NULL, 10) };
		sscanf(status, "Name:%*c%15[^\n]", holder.command);
		tally_make_printable(holder.command);
	}
	return tally_list_push(holders, holder);
}

static bool first_holder(int fd, pid_t *pid)
{
	struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1 };

	if (fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
		return false;
	*pid = lock.l_pid;
	return true;
}

bool tally_lock_is_taken(int fd)
{
	pid_t pid;

	return first_holder(fd, &pid);
}

int tally_lock_holders_of(int fd, tally_holders *holders)
{
	AUTO_FREE char *table = NULL;
	struct listed_lock ours = { 0 }, lock;
	size_t n_before = holders->n;
	pid_t first;

	if (!tally_lock_is_taken(fd))
		return 0;

	int rc = find_file_id(fd, &ours);

	if (rc == -ENOMEM || (rc == 0 && tally_file_read(AT_FDCWD, "/proc/locks", MAX_PROC_FILE, &table, NULL,
							 NULL) == -ENOMEM))
		return -ENOMEM;
	for (char *rest = table, *line; (line = tally_next_line(&rest));)
		if (parse_lock(line, &lock) && lock.on_first_byte &&
		    strcmp(lock.file_id, ours.file_id) == 0 && add_holder(holders, lock.pid) < 0)
			return -ENOMEM;
	/* The table may be hidden, and it leaves out other PID namespaces. */
	return holders->n == n_before && first_holder(fd, &first) ? add_holder(holders, first) : 0;
}

int tally_lock_holders(const char *path, tally_holders *holders, struct tally_err *err)
{
	AUTO_CLOSE int fd = tally_lock_open(path, false);

	if (fd < 0)
		return tally_fail(err, fd, "%s: %s", path, strerror(-fd));
	return tally_lock_holders_of(fd, holders) < 0 ? tally_no_memory(err) : 0;
}
