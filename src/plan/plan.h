/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Packs the counters that one request wants from one PMU, on one CPU, into groups that the kernel will run.
 */

#include "event/event.h"
#include "kernel/kernel.h"

/* Parts are compared by address: the caller passes one part for each distinct counter. */
typedef TALLY_LIST(const struct tally_part *) tally_parts;
typedef TALLY_LIST(int) tally_fds;

/* The parts of one event that should share a group. It is placed or refused as a whole. */
struct tally_plan_unit {
	tally_parts parts;
	bool indivisible; /* refuse it rather than spread it over groups */
	int code;	  /* result: 0, or why it is refused */
	char *reason;
};

struct tally_plan_group {
	tally_parts parts; /* the leader first */
	void *resident;	   /* the caller's handle of a group from an earlier request; NULL for a new one */
	bool running;	   /* a resident that the kernel has now, on the CPU of the trials */
	bool guarded;
	double floor;	     /* the lowest duty cycle that a guarded resident may be left with */
	double duty;	     /* result */
	unsigned rejections; /* units in a row that did not fit */
};

struct tally_plan {
	struct tally_ctx *ctx;
	enum tally_kind kind;
	struct tally_open_args open_args; /* where the groups will be opened */
	int cpu;			  /* of the trials */
	bool no_multiplex;
	double duty_floor;
	unsigned reserve; /* counters to leave free; implies no_multiplex */
	unsigned spare;	  /* counters that each group must leave unused */
	bool leftovers; /* use only what system-wide events leave, as the kernel makes a thread's events do */
	bool verified;	/* ask the kernel. Cleared if it could not be asked */
	uint64_t deadline_ns; /* for asking the kernel, or TALLY_NEVER */
	bool timed_out;	      /* result: that passed, and the rest is not verified */
	tally_fds *probes;    /* takes descriptors that are slow to close until the real ones are open */
	int core_fd;	      /* a disabled core event that stays open while the plan runs, or -1 */

	TALLY_LIST(struct tally_plan_unit) units;
	TALLY_LIST(struct tally_plan_group) groups; /* residents on entry; new groups follow them */
};

/* Gives every unit a verdict. Only -ENOMEM is a failure. */
MUST_CHECK int tally_plan_run(struct tally_plan *plan);
/* Forgets the verdicts and new groups, so that the plan can run again. */
void tally_plan_reset(struct tally_plan *plan);
void tally_plan_free(struct tally_plan *plan);

/* An event that takes one general counter of a core PMU and counts nothing. */
struct tally_part tally_plan_filler(struct tally_ctx *ctx, const struct tally_part *like);
