/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/thread_counters.h"

#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

/*
 * A new thread inherits counters early in clone() and shows in /proc only at its end. Unless every thread is
 * seen to rest, a clone() that was under way gets this long to finish before the second listing.
 */
#define CLONE_GRACE_NS (10 * TALLY_MS)
#define MAX_THREADS_ASKED 64 /* for more, waiting is cheaper than asking each */
#define SLICE_NS (10 * TALLY_MS)

struct tally_thread_counters {
	struct tally_ctx *ctx;
	struct tally_engine *engine;
	const struct tally_pid_handle *proc;
	struct tally_policy policy;
	size_t n;
	struct tally_event **events;
	struct tally_watch **watches;

	struct tally_target *target;
	tally_pids threads; /* of the target */
	unsigned tries;
	uint64_t check_at_ns; /* 0 while the target is opening */
	bool done;
	struct tally_err flaw;
};

static void drop_target(struct tally_thread_counters *attach)
{
	tally_target_free(attach->target);
	attach->target = NULL;
	memset(attach->watches, 0, attach->n * sizeof(*attach->watches));
}

static MUST_CHECK int start_try(struct tally_thread_counters *attach, struct tally_err *err)
{
	pid_t pid = attach->proc->pid;

	drop_target(attach);
	attach->tries++;
	attach->check_at_ns = 0;

	int rc = tally_pid_handle_threads(attach->proc, &attach->threads);

	if (rc == -ESRCH)
		return tally_fail(err, rc, "process %d has exited", pid);
	if (rc < 0 && rc != -EAGAIN)
		return tally_fail(err, rc, "cannot list the threads of process %d: %s", pid, strerror(-rc));
	if (tally_target_new_threads(attach->engine, attach->threads.items, attach->threads.n, false,
				     &attach->target) < 0)
		return tally_no_memory(err);
	rc = tally_watch_open(attach->target, attach->events, attach->n, &attach->policy, attach->watches,
			      err);
	if (rc < 0)
		drop_target(attach);
	return rc;
}

int tally_thread_counters_new(struct tally_ctx *ctx, struct tally_engine *engine,
			      const struct tally_pid_handle *proc, struct tally_event *const *events,
			      size_t n, const struct tally_policy *policy, struct tally_thread_counters **out,
			      struct tally_err *err)
{
	struct tally_thread_counters *attach = calloc(1, sizeof(*attach));

	if (!attach)
		return tally_no_memory(err);
	*attach = (struct tally_thread_counters){
		.ctx = ctx, .engine = engine, .proc = proc, .policy = *policy
	};
	attach->events = calloc(n, sizeof(*attach->events));
	attach->watches = calloc(n, sizeof(*attach->watches));

	for (; attach->events && attach->n < n; attach->n++)
		attach->events[attach->n] = tally_event_ref(events[attach->n]);

	int rc = attach->events && attach->watches ? start_try(attach, err) : tally_no_memory(err);

	if (rc < 0) {
		tally_thread_counters_free(attach);
		return rc;
	}
	*out = attach;
	return 0;
}

void tally_thread_counters_free(struct tally_thread_counters *attach)
{
	if (!attach)
		return;
	tally_target_free(attach->target);
	for (size_t i = 0; i < attach->n; i++)
		tally_event_unref(attach->events[i]);
	free(attach->events);
	free(attach->watches);
	free(attach->threads.items);
	free(attach);
}

static bool all_threads_rest(const struct tally_thread_counters *attach)
{
	if (attach->threads.n > MAX_THREADS_ASKED)
		return false;
	for (size_t i = 0; i < attach->threads.n; i++)
		if (!tally_pid_handle_thread_rests(attach->proc, attach->threads.items[i]))
			return false;
	return true;
}

static bool has_new_threads(const struct tally_thread_counters *attach)
{
	tally_pids now = { 0 };
	int rc = tally_pid_handle_threads(attach->proc, &now);
	bool found = rc < 0 && rc != -ESRCH;

	for (size_t i = 0; rc == 0 && !found && i < now.n; i++)
		found = !tally_pids_have(&attach->threads, now.items[i]);
	free(now.items);
	return found;
}

/* A fork between two members of a group makes the kernel refuse the second, or refuse to read the group. */
static bool has_broken_groups(const struct tally_thread_counters *attach)
{
	struct tally_verdict planned;
	struct tally_status status;

	for (size_t i = 0; i < attach->n; i++)
		tally_watch_want(attach->watches[i], 0);
	tally_engine_read(attach->engine);
	for (size_t i = 0; i < attach->n; i++) {
		tally_watch_status(attach->watches[i], &status);
		tally_watch_verdict(attach->watches[i], TALLY_ALL_PARTS, &planned);
		if (status.state == TALLY_LOST ||
		    (status.code == -EOPNOTSUPP && planned.state != TALLY_REFUSED))
			return true;
	}
	return false;
}

static void check_try(struct tally_thread_counters *attach)
{
	bool unsure = has_new_threads(attach);

	if (attach->tries < TALLY_ATTACH_TRIES && (unsure || has_broken_groups(attach))) {
		attach->done = start_try(attach, &attach->flaw) < 0;
		return;
	}
	if (unsure)
		tally_err_set(
			&attach->flaw, -EAGAIN,
			"it started threads during each of %d tries to attach, and some may not be counted",
			TALLY_ATTACH_TRIES);
	attach->done = true;
}

bool tally_thread_counters_work(struct tally_thread_counters *attach)
{
	if (attach->done || !tally_target_is_open(attach->target))
		return attach->done;

	uint64_t now_ns = tally_now_ns(attach->ctx);

	if (attach->check_at_ns == 0)
		attach->check_at_ns = all_threads_rest(attach) ? now_ns : now_ns + CLONE_GRACE_NS;
	if (now_ns >= attach->check_at_ns)
		check_try(attach);
	return attach->done;
}

uint64_t tally_thread_counters_deadline(const struct tally_thread_counters *attach)
{
	return attach->done ? TALLY_NEVER : attach->check_at_ns;
}

bool tally_thread_counters_wait(struct tally_thread_counters *attach, uint64_t timeout_ns)
{
	struct tally_kernel *kernel = attach->ctx->kernel;
	uint64_t start_ns = tally_now_ns(attach->ctx), left_ns = tally_engine_time_left(attach->engine);

	for (;;) {
		tally_engine_work(attach->engine, SLICE_NS);
		if (tally_thread_counters_work(attach))
			return true;

		uint64_t now_ns = tally_now_ns(attach->ctx);
		uint64_t due_ns = TALLY_MIN(tally_thread_counters_deadline(attach),
					    tally_engine_deadline(attach->engine));

		if (now_ns - start_ns >= TALLY_MIN(timeout_ns, left_ns))
			return false;
		if (due_ns > now_ns)
			kernel->sleep_ns(kernel, TALLY_MIN(due_ns - now_ns, CLONE_GRACE_NS));
	}
}

struct tally_watch *const *tally_thread_counters_watches(const struct tally_thread_counters *attach)
{
	return attach->watches;
}

const char *tally_thread_counters_flaw(const struct tally_thread_counters *attach)
{
	return attach->flaw.code ? attach->flaw.text : NULL;
}

struct tally_target *tally_thread_counters_take(struct tally_thread_counters *attach)
{
	struct tally_target *target = attach->target;

	attach->target = NULL;
	attach->done = true;
	return target;
}
