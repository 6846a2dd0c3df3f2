/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/array.h"
#include "base/cpuset.h"
#include "kernel/encoding.h"

#define TALLY_MAX_EVENTS 2048
#define TALLY_MAX_EVENT_NAME 512

/* How a PMU's events compete, which decides how they are grouped. */
enum tally_kind {
	/* Software events and tracepoints: never short of counters, and grouped across PMUs. */
	TALLY_KIND_SOFTWARE,
	/* Free-running hardware (msr, power, cstate, powercap): never multiplexed, never released. */
	TALLY_KIND_FREE,
	/* A few slots on each CPU, taken at open and never multiplexed. */
	TALLY_KIND_BREAKPOINT,
	TALLY_KIND_CORE,
	TALLY_KIND_UNCORE,
};

/* What a driver asks of an event beyond a counter, or what a PMU is like. Recipes name the first six. */
enum tally_quirk {
	TALLY_NEEDS_PAIR = 1 << 0,    /* an even counter and the odd one above it */
	TALLY_NEEDS_FILTER = 1 << 1,  /* the PMU's one register for config1 */
	TALLY_NEEDS_LDLAT = 1 << 2,   /* another such register */
	TALLY_NEEDS_OFFCORE = 1 << 3, /* either of two more */
	TALLY_SMT_ERRATUM = 1 << 4,   /* while it runs, a thread has half of its general counters */
	TALLY_USER_ERRATUM = 1 << 5,  /* the upper counters count nothing in user mode alone */
	TALLY_HAS_CYCLE_COUNTER = 1 << 6,
	TALLY_NAMED_COUNTERS = 1 << 7, /* most events can use only one counter, as on POWER */
};

#define TALLY_SOUND_COUNTERS 4 /* those that TALLY_USER_ERRATUM spares */
#define TALLY_CYCLE_COUNTER UINT32_MAX
#define TALLY_ALL_BARRED UINT32_MAX

/* One counter on one PMU, on each of some CPUs. */
struct tally_part {
	char *name;	   /* the native event, for messages */
	char pmu[64];	   /* the kernel's name for it */
	uint32_t pmu_type; /* its sysfs type, which a generic event's encoding does not show */
	enum tally_kind kind;
	struct tally_encoding encoding;
	double weight; /* its factor in the event's sum; 0 for a part that only has to be there */

	struct tally_cpuset cpus;
	bool every_cpu;	  /* cpus is all that were online, and CPUs that come later join in */
	bool hybrid;	  /* a core PMU that only some CPUs have */
	bool system_only; /* cannot count for a process or cgroup */

	bool gauge;		/* a level, not a running count */
	bool leads;		/* must lead its group, as `slots` leads the top-down events */
	bool needs_leader;	/* opens only in the group of a part that leads */
	uint64_t read_every_ns; /* it wraps or loses precision unless read this often; 0 for never */
	uint64_t reopen_at;	/* it saturates, so reopen it once a read gives this raw count; 0 for never */

	/* How it competes for counters. The kernel has the last word where it can be asked. */
	uint64_t code; /* its raw config, or for a generic event the one that the driver is taken to use */
	unsigned pmu_counters;	/* general counters of the PMU; 0 if unknown */
	uint32_t barred;	/* the general counters that it cannot use, as a mask */
	uint32_t fixed_counter; /* identifies the fixed counter that it can use; 0 for none */
	unsigned quirks;	/* enum tally_quirk */
	bool watchdog;		/* the NMI watchdog counts cycles on this PMU */
};

/*
 * Anything that a user can name. Its value on a CPU is the weighted sum of the parts that count there. This
 * one shape covers formulas (several parts on one PMU, kept in one group), wildcards (one part for each box)
 * and hybrid machines (one part for each kind of core). It does not change once it has a second reference.
 */
struct tally_event {
	char *name;	   /* as typed */
	char *description; /* may be NULL */
	double scale;	   /* value times scale is in `unit`: sysfs's .scale, else 1 */
	char unit[32];	   /* "" for a plain count */
	bool energy;	   /* fine-grained readings leak secrets */
	bool indivisible;  /* its parts on each PMU are counted in one group, or refused */
	TALLY_LIST(struct tally_part) parts;
	unsigned refs;
};

struct tally_event *tally_event_new(const char *name); /* NULL if memory ran out */
struct tally_event *tally_event_ref(struct tally_event *event);
void tally_event_unref(struct tally_event *event); /* NULL is fine */

static inline void tally_event_unref_at(struct tally_event **event)
{
	tally_event_unref(*event);
}

#define AUTO_EVENT __attribute__((cleanup(tally_event_unref_at)))

/* Copies part and its name. A part that the event already has only gains the weight. */
MUST_CHECK int tally_event_add_part(struct tally_event *event, const struct tally_part *part);
/* Adds factor times each part of other. */
MUST_CHECK int tally_event_add(struct tally_event *event, const struct tally_event *other, double factor);

/* Whether two parts have one encoding, on one PMU and the same CPUs. */
bool tally_same_counter(const struct tally_part *a, const struct tally_part *b);
/*
 * The event as a member of a brace group. The copy also has the members' parts on its own PMUs, with a weight
 * of 0, and is indivisible. NULL if memory ran out.
 */
struct tally_event *tally_event_in_group(const struct tally_event *event, struct tally_event *const *members,
					 size_t n);

/* The CPUs on which any part counts. */
void tally_event_cpus(const struct tally_event *event, struct tally_cpuset *out);
/* Whether two events give the same value, whatever their names. */
bool tally_event_same(const struct tally_event *a, const struct tally_event *b);
/* Whether any part competes for counters with other programs. */
bool tally_event_needs_hardware(const struct tally_event *event);

static inline bool tally_kind_is_scarce(enum tally_kind kind)
{
	return kind == TALLY_KIND_BREAKPOINT || kind == TALLY_KIND_CORE || kind == TALLY_KIND_UNCORE;
}

static inline unsigned tally_unsound_counters(const struct tally_part *part)
{
	bool affected = (part->quirks & TALLY_USER_ERRATUM) && part->pmu_counters > TALLY_SOUND_COUNTERS;

	return affected ? part->pmu_counters - TALLY_SOUND_COUNTERS : 0;
}
