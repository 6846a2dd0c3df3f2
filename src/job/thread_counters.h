/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Opens some events on every thread of a running process. A thread that is born meanwhile may or may not
 * have inherited them, and the kernel does not say which: opening it too could count it twice, and leaving it
 * could miss it. So this lists the threads, opens them, lists again, and starts over if there are new ones.
 */

#include "count/engine.h"
#include "job/pid_handle.h"

#define TALLY_ATTACH_TRIES 8

struct tally_thread_counters;

/*
 * Plans the first try; errors as for tally_watch_open(). ctx, engine and proc must outlive the result.
 * Release with tally_thread_counters_free().
 */
MUST_CHECK int tally_thread_counters_new(struct tally_ctx *ctx, struct tally_engine *engine,
					 const struct tally_pid_handle *proc,
					 struct tally_event *const *events, size_t n,
					 const struct tally_policy *policy,
					 struct tally_thread_counters **out, struct tally_err *err);
void tally_thread_counters_free(
	struct tally_thread_counters *attach); /* with its target, unless that was taken */

/* Call it after tally_engine_work(), and at the deadline. True once there is no more to do. */
bool tally_thread_counters_work(struct tally_thread_counters *attach);
uint64_t tally_thread_counters_deadline(const struct tally_thread_counters *attach);
/* Does the engine's work and its own for up to timeout_ns, or TALLY_NEVER. True if that was enough. */
bool tally_thread_counters_wait(struct tally_thread_counters *attach, uint64_t timeout_ns);

/* One for each event. They change from try to try, and are all NULL if a later try failed. */
struct tally_watch *const *tally_thread_counters_watches(const struct tally_thread_counters *attach);
/* Once done: why the counts may leave something out, or why there are no watches; NULL if all is well. */
const char *tally_thread_counters_flaw(const struct tally_thread_counters *attach);
/* Hands over the target with its watches; NULL if there is none. */
struct tally_target *tally_thread_counters_take(struct tally_thread_counters *attach);
