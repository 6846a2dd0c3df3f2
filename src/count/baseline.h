/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Zero points: how much was counted since some moment, and whether that can be trusted. */

#include <stdbool.h>
#include <stdint.h>

/* A count as it stood at one moment. All zeros is the beginning. */
struct tally_baseline {
	uint64_t count;
	double value;  /* the same with its fraction; where there is no integer, count stays 0 */
	uint32_t gaps; /* in counting, so far */
};

struct tally_increase {
	uint64_t count;
	double value;
	bool fell;	  /* the count started again, so the increase is unknown and left at 0 */
	bool interrupted; /* by a gap, so it is short */
};

static inline struct tally_increase tally_count_since(struct tally_baseline then, struct tally_baseline now)
{
	uint64_t count = now.count - then.count; /* right across a wrap at 2^64 */
	struct tally_increase increase = { .fell = count > INT64_MAX || now.value < then.value,
					   .interrupted = now.gaps != then.gaps };

	if (increase.fell)
		return increase;
	increase.count = count;
	increase.value = now.value - then.value;
	/* The difference of two doubles is coarser than that of two counts, unless they have fractions. */
	if (now.value >= 0x1p53 && count > 0)
		increase.value = (double)count;
	return increase;
}
