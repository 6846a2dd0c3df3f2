/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The agent's side of a release: who holds the lock, whether they may, and the answer to those who wait. */

#include "base/ctx.h"
#include "share/lock.h"

struct tally_keeper;

/* An unidentified holder has this uid and gid. */
#define TALLY_UNKNOWN_ID ((uid_t)-1)

/* 1 if the user may take a release, 0 if not, -EAGAIN until that is known: then call tally_keeper_recheck().
 */
typedef int tally_may_release_fn(void *data, uid_t uid, gid_t gid);

/* It takes its first look at once, so make it before any counter is opened. */
int tally_keeper_new(struct tally_ctx *ctx, const char *lock_path, tally_may_release_fn *may_release,
		     void *data, struct tally_keeper **out, struct tally_err *err);
void tally_keeper_free(struct tally_keeper *keeper);

/* Call tally_keeper_work() when the descriptor is readable, and at the deadline, on the kernel's clock. */
int tally_keeper_fd(const struct tally_keeper *keeper);
uint64_t tally_keeper_deadline(const struct tally_keeper *keeper);
void tally_keeper_work(struct tally_keeper *keeper);
/* Looks again, after the rules have changed. */
void tally_keeper_recheck(struct tally_keeper *keeper);
/* Before a fetch: catches a holder who locks or unlocks long after opening the file. Nearly free. */
void tally_keeper_refresh(struct tally_keeper *keeper);

/* Whether the counters must be given up. Any of the calls above can change it. */
bool tally_keeper_is_released(const struct tally_keeper *keeper);
/* They have been: tells those who wait. */
void tally_keeper_confirm(struct tally_keeper *keeper);

/* One line. Root sees every holder; others see their own processes, and how many more there are. */
void tally_keeper_describe(const struct tally_keeper *keeper, uid_t viewer, struct tally_buf *out);
