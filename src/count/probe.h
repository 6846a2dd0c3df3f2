/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Some hypervisors offer a PMU that opens and runs but does not count. Only a known workload shows that. */

#include "base/ctx.h"

#define TALLY_PROBE_LOOPS UINT64_C(1000000)

enum tally_probe_verdict {
	TALLY_PROBE_TRUE,
	TALLY_PROBE_FALSE,	 /* the count cannot be right */
	TALLY_PROBE_BUSY,	 /* the event did not get a counter */
	TALLY_PROBE_UNAVAILABLE, /* see code */
};

struct tally_probe {
	enum tally_probe_verdict verdict;
	int code;
	uint64_t instructions;
};

/* Counts a loop's instructions in the calling thread, on one CPU. It takes about a millisecond. */
struct tally_probe tally_probe_pmu(struct tally_ctx *ctx, int cpu);
