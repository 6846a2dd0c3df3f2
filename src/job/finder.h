/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Finds the cgroups that match some patterns, as they come and go. It watches, with inotify, only the
 * directories that lead to a match. An event only says where to look: the directory itself is the authority.
 */

#include "config/config.h"
#include "job/cgroupfs.h"

struct tally_finder;

struct tally_finder_ops {
	/* The result is passed to lost(); NULL to hear no more of it. */
	void *(*found)(void *data, const char *path, uint64_t inode);
	/* `removed` is false if it is still there, but no longer matches. */
	void (*lost)(void *data, void *cgroup, bool removed);
};

struct tally_finder_stats {
	uint64_t missed;  /* gone before they could be looked at */
	uint64_t rescans; /* after inotify's queue overflowed */
};

/* ctx, fs and ops must outlive it. Freeing it calls nothing. */
MUST_CHECK int tally_finder_new(struct tally_ctx *ctx, const struct tally_cgroupfs *fs,
				const struct tally_finder_ops *ops, void *data, struct tally_finder **out,
				struct tally_err *err);
void tally_finder_free(struct tally_finder *finder);

/* Looks for the cgroups that config names. config must last until the next call. */
void tally_finder_configure(struct tally_finder *finder, const struct tally_config *config);

int tally_finder_fd(const struct tally_finder *finder);
/* When the descriptor is readable. */
void tally_finder_read(struct tally_finder *finder);
bool tally_finder_is_busy(const struct tally_finder *finder);
/* While it is busy: looks at one directory. */
void tally_finder_step(struct tally_finder *finder);
struct tally_finder_stats tally_finder_stats(const struct tally_finder *finder);
