/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What one cgroup, or one whole node, counted on one node. */

#include "base/buf.h"
#include "cli/report/texts.h"
#include "cli/report/trace.h"
#include "cli/samples/samples.h"

/* What a reader of the counts must know. */
enum report_flaw {
	REPORT_SAID_INCOMPLETE = 1 << 0, /* by the agent */
	REPORT_RESTARTED = 1 << 1,
	REPORT_RELEASED = 1 << 2,
	REPORT_UNCOUNTED = 1 << 3,
	REPORT_NOT_LOGGED = 1 << 4,
	REPORT_END_UNSEEN = 1 << 5,
	REPORT_CUT_OFF = 1 << 6,
	REPORT_LACKS_NODES = 1 << 7, /* of a job, not of a run */
	/* These leave the counts complete. */
	REPORT_MULTIPLEXED = 1 << 8,
	REPORT_START_GUESSED = 1 << 9,
	REPORT_UNVOUCHED = 1 << 10, /* tally.job.complete was not logged */
};

#define REPORT_SHORT_COUNTS (REPORT_SAID_INCOMPLETE | REPORT_RESTARTED | REPORT_RELEASED | REPORT_UNCOUNTED)
#define REPORT_INCOMPLETE                                                                                    \
	(REPORT_SHORT_COUNTS | REPORT_NOT_LOGGED | REPORT_END_UNSEEN | REPORT_CUT_OFF | REPORT_LACKS_NODES)
/* Those that a job's reason names. */
#define REPORT_EXPLAINED (REPORT_INCOMPLETE | REPORT_MULTIPLEXED | REPORT_UNVOUCHED)

struct report_count {
	const char *name;
	const struct tally_input *input; /* that it may stand for, or NULL */
	uint64_t coverage;		 /* a sum of hashes of its CPUs, or of its kind of core; 0 for all */
	size_t n_cpus;
	bool one_core_kind;
	bool stands_for_input; /* it was chosen among those that could */
	bool is_kernels;       /* tally.job.cpu_time, which goes on while the agent does not count */
	bool shared_out;       /* it is the job's share of its packages' counts */
	bool estimated;
	double value;
	double timed, seconds;	      /* the part of value that was counted in a known time, and that time */
	double prorated_s;	      /* of those seconds, the ones in intervals that the job did not fill */
	double last_total, last_time; /* last_time is NAN if the time since then was not all counted */
	struct report_trace trace;
};

/* Texts are from report_text(), and "" where unknown. Numbers are NAN there. */
struct report_run {
	const char *node, *cgroup, *id, *scheduler, *user, *cpu_list;
	const char *reason; /* the agent's */
	double uid, cpus;
	double start, end;  /* end is the last sample, unless it has ended */
	double allocated_s; /* cpus, summed over time */
	bool ended;
	unsigned flaws;
	TALLY_LIST(struct report_count) counts;
};

typedef TALLY_LIST(struct report_run) report_runs;

/* The count that stands for this counter. A new one is all zeros but for what the counter says. */
struct report_count *report_run_count(struct report_run *run, const char *name,
				      const struct cli_counter *counter);
struct report_count *report_run_find(const struct report_run *run, const char *name); /* or NULL */
/* Adds what was counted from `from` to `to`. */
void report_count_add(struct report_count *count, double from, double to, double amount, bool traced);
void report_run_free(struct report_run *run);

/* For the way from a forked worker to its parent, which has the same ratios at the same addresses. */
void report_run_pack(const struct report_run *run, struct tally_buf *out);
struct report_run report_run_unpack(const char **bytes, struct report_texts *texts);
void report_pack_text(const char *text, struct tally_buf *out);
const char *report_unpack_text(const char **bytes, struct report_texts *texts);
void report_unpack(const char **bytes, void *out, size_t size);
