/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Gets an ordinary user's command turns on a PMU that system-wide events fill. The kernel schedules those
 * before a thread's events, but after a thread's pinned ones. So while one pinned event is on, a system-wide
 * group no longer fits, and the command's events get its counters. Switching that event on and off shares the
 * time evenly, and both sides see it in their duty cycles.
 */

#include "count/engine.h"

/* All zeros is none. */
struct stat_wedge {
	struct tally_ctx *ctx;
	int fd;
	bool is_on;
	uint64_t flip_at_ns;
};

/* The first core event that was refused for want of a counter, or NULL. */
const struct tally_part *stat_find_shut_out(struct tally_watch *const *watches, size_t n);

/* On the PMU of `like`. For thread 0, the caller, it is on at once; for another, from its exec. */
void stat_wedge_open(struct stat_wedge *wedge, struct tally_ctx *ctx, const struct tally_part *like,
		     pid_t thread);
void stat_wedge_close(struct stat_wedge *wedge);
/* Switches it if that is due. Returns when it is due next. */
uint64_t stat_wedge_work(struct stat_wedge *wedge);
