/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * A model of Linux's perf_event core behind the kernel seam, for hardware that we lack and for faults. It
 * validates groups, schedules pinned and flexible ones in the kernel's order, and rotates every 4 ms. Its
 * clock moves only by model_advance(), the seam's sleep_ns() and calls that were slowed down.
 */

#include "event/event.h"
#include "kernel/kernel.h"

struct model;

#define MODEL_CORE_TYPE 4 /* PERF_TYPE_RAW; generic hardware events go to this PMU too */
#define MODEL_BREAKPOINTS 4

struct model_pmu {
	uint32_t type;
	unsigned counters; /* general ones; 0 for free-running events that need none */
	bool uncore;	   /* counts for no thread or cgroup */
	/* The counters that an event may use, as a mask; bits from `counters` up are fixed counters. NULL:
	 * any general. */
	uint64_t (*allowed)(const struct tally_encoding *event);
	/* Whether two events cannot be on the PMU together, as with one filter register. May be NULL. */
	bool (*clash)(const struct tally_encoding *a, const struct tally_encoding *b);
	/* Whether an event halves the counters while it runs, which validation does not see. May be NULL. */
	bool (*halves)(const struct tally_encoding *event);
	bool skips_validation; /* an old driver: it opens groups that can never run */
};

/* Online CPUs 0 to n_cpus - 1, with software events, tracepoints and breakpoints, and no other PMU. */
struct model *model_new(int n_cpus);
void model_free(struct model *model);
struct tally_ctx *model_ctx(struct model *model);
void model_add_pmu(struct model *model, struct model_pmu pmu);

void model_advance(struct model *model, uint64_t duration_ns);
/* What a running counter gains each microsecond: (config & 0xff) + 1, on every CPU and for every thread. */
uint64_t model_rate(const struct tally_encoding *event);

/* An event of one part on every CPU of the model. Release with tally_event_unref(). */
struct tally_event *model_event(struct model *model, const char *name, uint32_t type, uint64_t config);

/* Faults */
void model_set_online(struct model *model, int cpu, bool online); /* breaks up and freezes the CPU's groups */
void model_rival(struct model *model, int cpu,
		 unsigned counters); /* pins that many core counters; 0 to leave */
void model_fail_open(struct model *model, uint32_t type, uint64_t config, int code); /* code 0 to undo it */
void model_fail_reads(struct model *model,
		      int code); /* -errno, MODEL_EMPTY_READ, MODEL_ZEROED_READ, or 0 to undo it */
#define MODEL_EMPTY_READ 1
#define MODEL_ZEROED_READ 2
void model_slow_down(struct model *model, uint64_t open_ns, uint64_t close_ns); /* what each call takes */
/* The next read of any group gives exactly this. Several are given out in turn. */
void model_script_read(struct model *model, uint64_t count, uint64_t enabled_ns, uint64_t running_ns);
/* A powercap file or MSR field, on every CPU. It cannot be opened until it is set. */
void model_set_register(struct model *model, const struct tally_encoding *what, uint64_t value);

struct model_stats {
	size_t open_fds;
	uint64_t opens, reads;
	uint64_t times_all_closed; /* x86 frees its buffers on every CPU then */
};

struct model_stats model_stats(const struct model *model);
uint64_t model_calls_on(const struct model *model, int cpu);  /* opens and reads */
unsigned model_counters_in_use(struct model *model, int cpu); /* core counters, the rival's aside */
