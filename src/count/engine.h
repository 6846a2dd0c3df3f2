/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * The engine counts events on targets. A watch is one event on one target; watches that need the same counter
 * share it. Opening or closing a watch only edits what is wanted, and tally_engine_work() brings the kernel
 * into line. Totals outlive descriptors, so regrouping, hotplug and releases never move a value back.
 */

#include "base/ctx.h"
#include "event/event.h"

#include <sys/types.h>

struct tally_engine;
struct tally_target;
struct tally_watch;

/*
 * A tally is one part of a watch's event on one CPU or thread that it counts on. This limit on them bounds
 * the engine's memory and the time that any call takes.
 */
#define TALLY_MAX_TALLIES 2097152

struct tally_engine_settings {
	struct tally_cpuset cpus;  /* online and not excluded: nothing is opened or read elsewhere */
	unsigned reserve_counters; /* core counters that later requests must leave free */
	size_t max_descriptors;	   /* for counters; 0 for no limit */
	bool plain_reads;	   /* never read several groups of a CPU through one BPF program */
	bool plan_only; /* never ask the kernel: verdicts come from the parts' counter counts, unverified */
};

/* ctx must outlive it. Freeing it frees the targets and watches that are left. */
MUST_CHECK int tally_engine_new(struct tally_ctx *ctx, const struct tally_engine_settings *settings,
				struct tally_engine **out);
void tally_engine_free(struct tally_engine *engine);
/* After hotplug or a reload. Follow it with tally_watch_rebind() for events whose CPUs have moved. */
MUST_CHECK int tally_engine_configure(struct tally_engine *engine,
				      const struct tally_engine_settings *settings);
/* The kernel has said that this CPU went offline or came online: its counters are dead and must be reopened.
 */
void tally_engine_cpu_changed(struct tally_engine *engine, int cpu);

/* Opens, closes, retries and does timed reads for about budget_ns (or TALLY_NEVER). True if work is left. */
bool tally_engine_work(struct tally_engine *engine, uint64_t budget_ns);
/*
 * The one limit on all that follows, until this is called again; at first there is none. Work and waits end
 * there. What is still to plan is planned as with plan_only, or fails with -E2BIG if it is all or nothing.
 */
void tally_engine_limit_time(struct tally_engine *engine, uint64_t duration_ns);
uint64_t tally_engine_time_left(const struct tally_engine *engine);
/* Works for up to half of the time that is left, so that the next fetch finds its counters open. */
void tally_engine_catch_up(struct tally_engine *engine);
/* When tally_engine_work() is next needed, on the kernel's clock: 0 for now, TALLY_NEVER when idle. */
uint64_t tally_engine_deadline(const struct tally_engine *engine);

/*
 * Gives up or takes back the core, uncore and breakpoint counters, through tally_engine_work(): they are free
 * once that has no work left. Software and free-running events count on.
 */
void tally_engine_release(struct tally_engine *engine, bool released);

struct tally_engine_stats {
	uint64_t group_reads;
	uint64_t batches; /* BPF runs, each of which read several groups with one interrupt */
	size_t groups, descriptors;
	size_t descriptors_needed; /* by all that is planned, open yet or not */
	uint64_t generation; /* changes when a counter starts or stops, or counters may have become free */
};

void tally_engine_stats(const struct tally_engine *engine, struct tally_engine_stats *out);

/* Targets */

struct tally_target *tally_engine_system(struct tally_engine *engine); /* every CPU; the engine owns it */
/* Takes over dir_fd, also on failure. With -1 it is only good for planning. */
MUST_CHECK int tally_target_new_cgroup(struct tally_engine *engine, int dir_fd, struct tally_target **out);
/*
 * Some threads, with the threads and children that they make once their counters are open. The kernel hands
 * down only counters that exist at that moment, so events wanted later need a new target with a fresh list.
 * A thread that is gone before its counters open counts as having done nothing.
 */
MUST_CHECK int tally_target_new_threads(struct tally_engine *engine, const pid_t *threads, size_t n,
					bool start_on_exec, struct tally_target **out);
/* One thread, without those that it makes. */
MUST_CHECK int tally_target_new_lone_thread(struct tally_engine *engine, pid_t thread, bool start_on_exec,
					    struct tally_target **out);
bool tally_target_is_open(const struct tally_target *target); /* no opening is left to do */
/* Takes the final counts, and leaves the descriptors for tally_engine_work() to close. Its watches stay
 * readable. */
void tally_target_finish(struct tally_target *target);
void tally_target_free(struct tally_target *target); /* closes its watches too */

/* Watches */

struct tally_policy {
	bool all_or_nothing; /* one refusal fails the request; otherwise a refused watch exists and says why
			      */
	bool no_multiplex;   /* refuse what does not fit beside all that runs */
	double duty_floor;   /* refuse what pushes a guarded watch's duty cycle down to below this; 0 for no
				floor */
	bool guarded;	     /* see duty_floor */
	bool pinned; /* take precedence over system-wide events; implies that the request fits the PMU at once
		      */
	bool retry;  /* while refused for want of counters, try again now and then */
};

/*
 * Plans n events as one request, against the kernel, and gives a watch for each, which starts at 0. A failure
 * changes nothing. With all_or_nothing it is the first refusal: -ENOSPC no room, -EBUSY held by another
 * program or released, -EMFILE, -E2BIG, -EACCES, or -EOPNOTSUPP for an event that the kernel will not count.
 */
MUST_CHECK int tally_watch_open(struct tally_target *target, struct tally_event *const *events, size_t n,
				const struct tally_policy *policy, struct tally_watch **out,
				struct tally_err *err);
void tally_watch_close(struct tally_watch *watch); /* NULL is fine */
/*
 * Swaps in the same event as resolved on a changed machine. Values carry on from where they were. A failure
 * changes nothing, and a new watch may do better.
 */
MUST_CHECK int tally_watch_rebind(struct tally_watch *watch, struct tally_event *event);
void tally_watch_guard(struct tally_watch *watch, bool guarded);
/* Records breaks that the engine cannot see, such as a restart. Unbroken counting starts now. */
void tally_watch_add_gaps(struct tally_watch *watch, uint32_t gaps);
const struct tally_event *tally_watch_event(const struct tally_watch *watch);

/* Reading: say which watches are wanted, read once, then take the values. None of it allocates. */

/*
 * max_age_ns is 0 for a fresh value; otherwise a group that was read that recently is not read again. True
 * once every group is to be read, so that no other watch needs to be named.
 */
bool tally_watch_want(struct tally_watch *watch, uint64_t max_age_ns);
void tally_engine_read(struct tally_engine *engine); /* each wanted group, once */
/* Reads these watches, waiting up to timeout_ns for multiplexed counters that have not had a first turn. */
void tally_watch_settle(struct tally_watch *const *watches, size_t n, uint64_t timeout_ns);

struct tally_sample {
	int cpu;	/* -1 for a total */
	uint64_t count; /* scaled for multiplexing; it never falls, unless the event is a gauge */
	double value;	/* the same with its fraction, before the event's scale */
};

/* One more than the highest CPU number that a sample can have: the room that the next two need. */
size_t tally_engine_cpu_limit(const struct tally_engine *engine);
/* A sample for each CPU that has a value, in rising order. Returns how many. Not for thread targets. */
size_t tally_watch_samples(struct tally_watch *watch, struct tally_sample *out);
/* The same for time running / time enabled since the counters opened, in `value`. */
size_t tally_watch_duties(const struct tally_watch *watch, struct tally_sample *out);
/* The sum, with what CPUs counted before they left. -ENODATA unless all that should count does. */
MUST_CHECK int tally_watch_total(struct tally_watch *watch, struct tally_sample *out);
/* The same over some CPUs, such as a package's. Also -ENODATA if the event counts on none of them. */
MUST_CHECK int tally_watch_total_on(struct tally_watch *watch, const struct tally_cpuset *cpus,
				    struct tally_sample *out);
/* What one of a threads target's threads, by its index, has counted since its counters opened. */
MUST_CHECK int tally_watch_total_of(const struct tally_watch *watch, size_t thread, struct tally_sample *out);
/* The time on its PMUs since the counters opened, summed over threads or those CPUs; NULL for all. */
uint64_t tally_watch_running_ns(const struct tally_watch *watch, const struct tally_cpuset *cpus);
/* How long its target has run, over all CPUs, while it was enabled. False if it does not count on every CPU.
 */
bool tally_watch_time_enabled(const struct tally_watch *watch, uint64_t *out);
/* As the samples and the total, but also where there is no value now: only for setting zero points. */
size_t tally_watch_last_samples(struct tally_watch *watch, struct tally_sample *out);
void tally_watch_last_total(struct tally_watch *watch, struct tally_sample *out);

/* A trial or a regrouping keeps a counter off the PMU for a tick, which does not make it multiplexed. */
#define TALLY_EXACT_DUTY 0.99

enum tally_state {
	TALLY_EXACT,
	TALLY_MULTIPLEXED, /* multiplexed: the value is an estimate */
	TALLY_STARTING,	   /* not open everywhere yet, or waiting for its first turn */
	TALLY_RELEASED,
	TALLY_LOST, /* it ran, and something took its counter or broke it */
	TALLY_REFUSED,
};

const char *tally_state_name(enum tally_state state); /* "exact", "shared", ... */

/* As of the last read. The worst over all parts and CPUs. */
struct tally_status {
	enum tally_state state;
	const char *reason; /* mostly "" if exact; it does not repeat the event's name; borrowed until the
			       engine's next call */
	int code;	    /* -errno if refused */
	double duty;	    /* over the last few seconds; NAN while not counting */
	uint64_t since_ns;  /* start of unbroken counting, on the kernel's clock; 0 while not counting */
	uint32_t gaps;
	size_t cpus_counting;
};

void tally_watch_status(const struct tally_watch *watch, struct tally_status *out);

/* What planning found, before anything is opened. */
struct tally_verdict {
	enum tally_state state; /* exact, shared or refused */
	const char *reason;	/* as in the status */
	int code;
	double duty;	/* expected */
	bool verified;	/* by the kernel */
	unsigned group; /* on its first CPU; parts with the same number share a group; 0 if refused */
};

#define TALLY_ALL_PARTS SIZE_MAX
void tally_watch_verdict(const struct tally_watch *watch, size_t part, struct tally_verdict *out);
