/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The agent's side of a release: who holds the lock, whether they may, and the answer to those who wait. */

#include "base/ctx.h"
#include "release/lock.h"

struct tally_arbiter;

/* An unidentified holder has this uid and gid. */
#define TALLY_UNKNOWN_ID ((uid_t)-1)

/* 1 if the user may take a release, 0 if not, -EAGAIN until that is known: then call tally_arbiter_recheck().
 */
typedef int tally_may_release_fn(void *data, uid_t uid, gid_t gid);

/* It takes its first look at once, so make it before any counter is opened. */
MUST_CHECK int tally_arbiter_new(struct tally_ctx *ctx, const char *lock_path,
				 tally_may_release_fn *may_release, void *data, struct tally_arbiter **out,
				 struct tally_err *err);
void tally_arbiter_free(struct tally_arbiter *arbiter);

/* Call tally_arbiter_work() when the descriptor is readable, and at the deadline, on the kernel's clock. */
int tally_arbiter_fd(const struct tally_arbiter *arbiter);
uint64_t tally_arbiter_deadline(const struct tally_arbiter *arbiter);
void tally_arbiter_work(struct tally_arbiter *arbiter);
/* Looks again, after the rules have changed. */
void tally_arbiter_recheck(struct tally_arbiter *arbiter);
/* Before a fetch: catches a holder who locks or unlocks long after opening the file. Nearly free. */
void tally_arbiter_refresh(struct tally_arbiter *arbiter);

/* Whether the counters must be given up. Any of the calls above can change it. */
bool tally_arbiter_is_released(const struct tally_arbiter *arbiter);
/* They have been: tells those who wait. */
void tally_arbiter_confirm(struct tally_arbiter *arbiter);

/* One line. Root sees every holder; others see their own processes, and how many more there are. */
void tally_arbiter_describe(const struct tally_arbiter *arbiter, uid_t viewer, struct tally_buf *out);
