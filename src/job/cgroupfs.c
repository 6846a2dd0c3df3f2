/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/cgroupfs.h"

#include "base/file.h"
#include "base/text.h"
#include "job/folder.h"
#include "job/pid_handle.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A user with a delegated cgroup can make any number below it. */
#define MAX_CGROUPS_SEARCHED 1000

int tally_cgroupfs_find(const char *mounts_file, struct tally_cgroupfs *out, struct tally_err *err)
{
	FILE *mounts = setmntent(mounts_file, "re");
	char line[2 * PATH_MAX];
	struct mntent entry;

	if (!mounts)
		return tally_fail(err, tally_errno(), "cannot read %s: %s", mounts_file, strerror(errno));
	out->version = 0;
	while (out->version != 1 && getmntent_r(mounts, &entry, line, sizeof(line))) {
		bool is_v1 = strcmp(entry.mnt_type, "cgroup") == 0 && hasmntopt(&entry, "perf_event");

		if (is_v1 || (out->version == 0 && strcmp(entry.mnt_type, "cgroup2") == 0)) {
			snprintf(out->mount, sizeof(out->mount), "%s", entry.mnt_dir);
			out->version = is_v1 ? 1 : 2;
		}
	}
	endmntent(mounts);
	if (out->version == 0)
		return tally_fail(
			err, -ENOENT,
			"neither cgroup v2 nor a v1 hierarchy with the perf_event controller is mounted");
	return 0;
}

bool tally_cgroupfs_locate(const struct tally_cgroupfs *fs, const char *path, char out[PATH_MAX])
{
	return snprintf(out, PATH_MAX, "%s%s", fs->mount, path) < PATH_MAX;
}

int tally_cgroupfs_open(const struct tally_cgroupfs *fs, const char *path)
{
	char place[PATH_MAX];

	return tally_cgroupfs_locate(fs, path, place) ? tally_folder_open(AT_FDCWD, place) : -ENAMETOOLONG;
}

int tally_cgroupfs_usage(const struct tally_cgroupfs *fs, const char *path, uint64_t *microseconds)
{
	static const char key[] = "usage_usec ";
	int dir_fd = fs->version == 2 ? tally_cgroupfs_open(fs, path) : -EOPNOTSUPP;
	char *text;

	if (dir_fd < 0)
		return dir_fd;

	int rc = tally_file_read(dir_fd, "cpu.stat", 4096, &text, NULL, NULL);

	close(dir_fd);
	if (rc < 0)
		return rc;
	text[strcspn(text, "\n")] = '\0';
	rc = tally_starts_with(text, key) ? tally_parse_u64(text + strlen(key), microseconds) : -ENODATA;
	free(text);
	return rc;
}

struct search {
	bool (*accept)(pid_t pid, void *data);
	void *data;
	unsigned searched;
};

/* Offers the first few processes of each cgroup. 1 once one is accepted. */
static MUST_CHECK int search_below(void *data, int at_fd, const char *name)
{
	struct search *search = data;

	if (++search->searched > MAX_CGROUPS_SEARCHED)
		return -E2BIG;

	int dir_fd = tally_folder_open(at_fd, name);

	if (dir_fd < 0)
		return 0;

	int fd = openat(dir_fd, "cgroup.procs", O_RDONLY | O_CLOEXEC), rc = 0;
	char text[64] = "", *rest = text;

	if (fd >= 0) {
		if (read(fd, text, sizeof(text) - 1) < 0)
			text[0] = '\0';
		close(fd);
	}
	while (rc == 0 && strchr(rest, '\n'))
		rc = search->accept((pid_t)strtol(strsep(&rest, "\n"), NULL, 10), search->data);
	if (rc == 0)
		rc = tally_folder_each(dir_fd, ".", search_below, search);
	close(dir_fd);
	return rc == -ENOENT ? 0 : rc;
}

static MUST_CHECK int search_processes(const struct tally_cgroupfs *fs, const char *path,
				       struct search search)
{
	char place[PATH_MAX];

	return tally_cgroupfs_locate(fs, path, place) ? search_below(&search, AT_FDCWD, place)
						      : -ENAMETOOLONG;
}

static bool accept_any(pid_t pid, void *data)
{
	return true;
}

bool tally_cgroupfs_has_processes(const struct tally_cgroupfs *fs, const char *path)
{
	return search_processes(fs, path, (struct search){ .accept = accept_any }) != 0;
}

static bool accept_user(pid_t pid, void *data)
{
	struct tally_tracer tracer = { 0 };
	struct tally_pid_handle proc;

	if (tally_pid_handle_open(pid, &proc, NULL) == 0) {
		tally_ignore(tally_pid_handle_tracer(&proc, &tracer)); /* it has gone, and names no user */
		tally_pid_handle_close(&proc);
	}
	if (tracer.uid != 0)
		*(uid_t *)data = tracer.uid;
	return tracer.uid != 0;
}

bool tally_cgroupfs_find_user(const struct tally_cgroupfs *fs, const char *path, uid_t *out)
{
	return search_processes(fs, path, (struct search){ .accept = accept_user, .data = out }) == 1;
}
