/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Keeps the lock file and its socket in place, and says when the lock may have changed. Locking gives no
 * event of its own, only opening and closing do, so after either it asks for a few more looks at growing
 * intervals.
 */

#include "base/ctx.h"
#include "release/lock.h"

struct tally_lockwatch;

/* Its descriptors join epoll_fd. A file that cannot be made is logged, and picked up if it appears. */
MUST_CHECK int tally_lockwatch_new(struct tally_ctx *ctx, const char *path, int epoll_fd,
				   struct tally_lockwatch **out, struct tally_err *err);
void tally_lockwatch_free(struct tally_lockwatch *watch);

/* Takes in what has happened. True if it is time to look. */
bool tally_lockwatch_poll(struct tally_lockwatch *watch);
uint64_t tally_lockwatch_deadline(const struct tally_lockwatch *watch);
/* The next caller on the socket, or -1. */
int tally_lockwatch_accept(struct tally_lockwatch *watch);
/* Appends the holders, those of files that have since been replaced included. */
MUST_CHECK int tally_lockwatch_look(struct tally_lockwatch *watch, tally_holders *holders);
/* Whether the lock was taken or dropped since the last look. Free unless somebody has the file open. */
bool tally_lockwatch_is_stale(const struct tally_lockwatch *watch);
