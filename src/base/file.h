/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <sys/types.h>
#include <unistd.h>

static inline void tally_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

/* For a descriptor to be closed when it goes out of scope. It may be negative. */
#define AUTO_CLOSE __attribute__((cleanup(tally_close)))

/*
 * Reads all of a file, relative to dir_fd (or AT_FDCWD), and adds a NUL. The caller frees *out.
 * More than max_bytes is -EFBIG. length may be NULL.
 */
MUST_CHECK int tally_file_read(int dir_fd, const char *path, size_t max_bytes, char **out, size_t *length,
			       struct tally_err *err);

/* Replaces a file so that a crash or a full disk leaves the old content or the new, never a mix. */
MUST_CHECK int tally_file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
				  struct tally_err *err);
/* The same without waiting for the disk, for a file that need not outlast this boot. */
MUST_CHECK int tally_file_replace_unsynced(const char *path, const void *bytes, size_t length, mode_t mode,
					   struct tally_err *err);
/* Cuts a file to offset, and appends there. It does not wait for the disk. */
MUST_CHECK int tally_file_append_at(const char *path, size_t offset, const void *bytes, size_t length,
				    mode_t mode);
