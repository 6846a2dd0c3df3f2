/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The cgroup hierarchy that perf events follow. A path is below its mount, and begins with '/'. */

#include "base/cpuset.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define TALLY_MOUNTS_FILE "/proc/self/mounts"

struct tally_cgroupfs {
	char mount[PATH_MAX];
	int version;  /* 1 or 2 */
	bool is_root; /* of the machine's hierarchy, and not only of a container's part */
};

/* The v1 hierarchy that has the perf_event controller, else the v2 one. -ENOENT if there is neither. */
MUST_CHECK int tally_cgroupfs_find(const char *mounts_file, struct tally_cgroupfs *out,
				   struct tally_err *err);

/* False if it is too long. */
bool tally_cgroupfs_locate(const struct tally_cgroupfs *fs, const char *path, char out[PATH_MAX]);
/* A descriptor of the cgroup's directory, or -errno. */
MUST_CHECK int tally_cgroupfs_open(const struct tally_cgroupfs *fs, const char *path);

/* The same, but -ENOENT if the path is now another cgroup's. */
MUST_CHECK int tally_cgroupfs_open_same(const struct tally_cgroupfs *fs, const char *path, uint64_t inode);

/* These cover the cgroups below it too. */

/* The CPU time that it has used. Under v1 that needs the cpuacct controller in the same hierarchy. */
MUST_CHECK int tally_cgroupfs_usage(const struct tally_cgroupfs *fs, const char *path, uint64_t inode,
				    uint64_t *used_ns);
/* Offers its first few processes, until one is accepted. 1 if one was, else 0 or -errno. */
MUST_CHECK int tally_cgroupfs_search(const struct tally_cgroupfs *fs, const char *path,
				     bool (*accept)(pid_t pid, void *data), void *data);
/* The CPUs that it may use. -ENOENT if it has gone, and -ENODATA if the hierarchy has no cpuset controller.
 */
MUST_CHECK int tally_cgroupfs_cpus(const struct tally_cgroupfs *fs, const char *path, uint64_t inode,
				   struct tally_cpuset *out);
