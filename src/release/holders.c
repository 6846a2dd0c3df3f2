/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"
#include "base/text.h"
#include "release/lock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_PROC_FILE (64 << 20)
#define FILE_ID_SIZE 64

/* One line of /proc/locks: "1: POSIX  ADVISORY  READ 123 fe:01:4567 0 0". */
struct listed_lock {
	long pid; /* -1 for a lock that belongs to a descriptor */
	char file_id[FILE_ID_SIZE];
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
static bool find_file_id(int fd, char file_id[FILE_ID_SIZE])
{
	struct flock probe = { .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = 1 << 30, .l_len = 1 };
	struct listed_lock lock;
	char path[48], *info = NULL;

	if (fcntl(fd, F_OFD_SETLK, &probe) < 0)
		return false;
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);

	char *line = tally_file_read(AT_FDCWD, path, MAX_PROC_FILE, &info, NULL, NULL) == 0
			     ? strstr(info, "\nlock:")
			     : NULL;
	bool found = line && parse_lock(line + strlen("\nlock:"), &lock);

	probe.l_type = F_UNLCK;
	fcntl(fd, F_OFD_SETLK, &probe);
	free(info);
	if (found)
		memcpy(file_id, lock.file_id, FILE_ID_SIZE);
	return found;
}

/* The first id on the line is the real one. */
static bool status_id(const char *status, const char *key, unsigned long *out)
{
	const char *line = strstr(status, key);

	if (line)
		*out = strtoul(line + strlen(key), NULL, 10);
	return line != NULL;
}

static struct tally_holder identify(long pid)
{
	struct tally_holder holder = { 0 };
	char path[48], *status;
	unsigned long uid, gid;

	snprintf(path, sizeof(path), "/proc/%ld/status", pid);
	if (pid <= 0 || tally_file_read(AT_FDCWD, path, MAX_PROC_FILE, &status, NULL, NULL) < 0)
		return holder;
	/* The kernel escapes newlines in the name, so a process cannot forge the lines below it. */
	if (status_id(status, "\nUid:", &uid) && status_id(status, "\nGid:", &gid)) {
		holder = (struct tally_holder){ .pid = (pid_t)pid, .uid = (uid_t)uid, .gid = (gid_t)gid };
		sscanf(status, "Name:%*c%15[^\n]", holder.command);
		tally_make_printable(holder.command);
	}
	free(status);
	return holder;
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
	char file_id[FILE_ID_SIZE], *table = NULL, *line;
	bool listed = false;
	pid_t first;
	int rc = 0;

	if (!tally_lock_is_taken(fd))
		return 0;
	if (find_file_id(fd, file_id))
		tally_ignore(tally_file_read(AT_FDCWD, "/proc/locks", MAX_PROC_FILE, &table, NULL, NULL));
	for (char *rest = table; rc == 0 && (line = tally_next_line(&rest));) {
		struct listed_lock lock;

		if (parse_lock(line, &lock) && lock.on_first_byte && strcmp(lock.file_id, file_id) == 0) {
			rc = tally_list_push(holders, identify(lock.pid));
			listed = true;
		}
	}
	free(table);
	/* The table may be hidden, and it leaves out other PID namespaces. */
	if (!listed && first_holder(fd, &first))
		rc = tally_list_push(holders, identify(first));
	return rc;
}

int tally_lock_holders(const char *path, tally_holders *holders, struct tally_err *err)
{
	int fd = tally_lock_open(path, false);

	if (fd < 0)
		return tally_fail(err, fd, "%s: %s", path, strerror(-fd));

	int rc = tally_lock_holders_of(fd, holders);

	close(fd);
	return rc < 0 ? tally_no_memory(err) : 0;
}
