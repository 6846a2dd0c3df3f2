/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/error.h"

/* Directories of /proc and of the cgroup file system. */

/* A descriptor, or -errno. */
MUST_CHECK int tally_folder_open(int at_fd, const char *path);

/* Anything but 0 ends the walk and is its result. */
typedef int tally_folder_visit_fn(void *data, int dir_fd, const char *name);

/* Visits each subdirectory. */
MUST_CHECK int tally_folder_each(int at_fd, const char *path, tally_folder_visit_fn *visit, void *data);
