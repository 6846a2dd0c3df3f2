/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The cgroup hierarchy that perf events follow. A path is below its mount, and begins with '/'. */

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define TALLY_MOUNTS_FILE "/proc/self/mounts"

struct tally_cgroupfs {
	char mount[PATH_MAX];
	int version; /* 1 or 2 */
};

/* The v1 hierarchy that has the perf_event controller, else the v2 one. -ENOENT if there is neither. */
MUST_CHECK int tally_cgroupfs_find(const char *mounts_file, struct tally_cgroupfs *out,
				   struct tally_err *err);

/* False if it is too long. */
bool tally_cgroupfs_locate(const struct tally_cgroupfs *fs, const char *path, char out[PATH_MAX]);
/* A descriptor of the cgroup's directory, or -errno. */
MUST_CHECK int tally_cgroupfs_open(const struct tally_cgroupfs *fs, const char *path);

/* These cover the cgroups below it too. */

/* The CPU time that it has used. Only v2 keeps that. */
MUST_CHECK int tally_cgroupfs_usage(const struct tally_cgroupfs *fs, const char *path,
				    uint64_t *microseconds);
bool tally_cgroupfs_has_processes(const struct tally_cgroupfs *fs, const char *path);
/* The first user other than root who has a process in it. */
bool tally_cgroupfs_find_user(const struct tally_cgroupfs *fs, const char *path, uid_t *out);
