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

/* Integers where all weights are whole, so that counts stay exact past 2^53. */
union tally_amount {
	uint64_t whole;
	double real;
};

/* A value that carries on when the sum behind it changes its terms. Its zero point is an offset, for a fetch
 * to add. */
struct tally_level {
	union tally_amount offset; /* from the sum to the value */
	union tally_amount last;   /* the highest value so far */
};

/* From now on, this sum stands for the last value. */
static inline void tally_level_anchor(struct tally_level *level, union tally_amount sum, bool whole)
{
	if (whole)
		level->offset.whole = level->last.whole - sum.whole;
	else
		level->offset.real = level->last.real - sum.real;
}

/* A difference of estimates can dip; the value then waits until it has caught up. */
static inline union tally_amount tally_level_follow(struct tally_level *level, union tally_amount sum,
						    bool whole)
{
	if (whole)
		level->last.whole +=
			tally_count_since((struct tally_baseline){ .count = level->last.whole },
					  (struct tally_baseline){ .count = sum.whole + level->offset.whole })
				.count;
	else if (sum.real + level->offset.real > level->last.real)
		level->last.real = sum.real + level->offset.real;
	return level->last;
}
