/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/cgroupfs.h"

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "job/folder.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

	struct stat root;

	out->is_root = stat(out->mount, &root) == 0 && root.st_ino == 1;
	return 0;
}

bool tally_cgroupfs_locate(const struct tally_cgroupfs *fs, const char *path, char out[PATH_MAX])
{
	return snprintf(out, PATH_MAX, "%s%s", fs->mount, path) < PATH_MAX;
}

int tally_cgroupfs_open(const struct tally_cgroupfs *fs, const char *path)
{
	char folder[PATH_MAX];

	return tally_cgroupfs_locate(fs, path, folder) ? tally_folder_open(AT_FDCWD, folder) : -ENAMETOOLONG;
}

int tally_cgroupfs_open_same(const struct tally_cgroupfs *fs, const char *path, uint64_t inode)
{
	int fd = tally_cgroupfs_open(fs, path);
	struct stat dir;

	if (fd < 0 || (fstat(fd, &dir) == 0 && (uint32_t)dir.st_ino == (uint32_t)inode))
		return fd;
	close(fd);
	return -ENOENT;
}

int tally_cgroupfs_usage(const struct tally_cgroupfs *fs, const char *path, uint64_t inode, uint64_t *used_ns)
{
	const char *key = fs->version == 2 ? "usage_usec " : "";
	AUTO_CLOSE int dir_fd = tally_cgroupfs_open_same(fs, path, inode);
	AUTO_FREE char *text = NULL;

	if (dir_fd < 0)
		return dir_fd;

	int rc = tally_file_read(dir_fd, fs->version == 2 ? "cpu.stat" : "cpuacct.usage", 4096, &text, NULL,
				 NULL);

	if (rc < 0)
		return rc;
	text[strcspn(text, "\n")] = '\0';
	if (!tally_starts_with(text, key) || tally_parse_u64(text + strlen(key), used_ns) < 0)
		return -ENODATA;
	*used_ns *= fs->version == 2 ? 1000 : 1;
	return 0;
}

int tally_cgroupfs_cpus(const struct tally_cgroupfs *fs, const char *path, uint64_t inode,
			struct tally_cpuset *out)
{
	AUTO_CLOSE int dir_fd = tally_cgroupfs_open_same(fs, path, inode);
	char file[PATH_MAX];
	size_t length = 0, levels = path[1] ? 1 : 0;

	if (dir_fd < 0)
		return dir_fd;
	for (const char *at = path; *at; at++)
		levels += *at == '/';
	/* A cgroup that lacks the controller is bound by the nearest above it that has it. */
	for (; levels > 0 && length + 32 < sizeof(file); levels--) {
		AUTO_FREE char *text = NULL;

		snprintf(file + length, sizeof(file) - length, "%s",
			 fs->version == 2 ? "cpuset.cpus.effective" : "cpuset.effective_cpus");

		int rc = tally_file_read(dir_fd, file, 1 << 16, &text, NULL, NULL);

		if (rc != -ENOENT)
			return rc < 0 ? rc : tally_cpuset_parse(tally_trim(text), out, NULL);
		length += (size_t)snprintf(file + length, sizeof(file) - length, "../");
	}
	return -ENODATA;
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

int tally_cgroupfs_search(const struct tally_cgroupfs *fs, const char *path,
			  bool (*accept)(pid_t pid, void *data), void *data)
{
	struct search search = { .accept = accept, .data = data };
	char folder[PATH_MAX];

	return tally_cgroupfs_locate(fs, path, folder) ? search_below(&search, AT_FDCWD, folder)
						       : -ENAMETOOLONG;
}
