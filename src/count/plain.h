/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Most events are one counter on every CPU, and a fetch spends its time on their values. So these are laid
 * open, to be taken without a call.
 */

#include "count/baseline.h"

#include <stddef.h>

struct tally_watch;

/* What a counter has counted on one CPU or thread. */
struct tally_total {
	uint64_t count;	 /* scaled; kept across descriptors */
	uint32_t wraps;	 /* energy in units of 2^-32 J gets there in months */
	bool is_current; /* it is running, or it has ended */
};

struct tally_plain {
	const struct tally_total *totals;
	const struct tally_level
		*levels; /* NULL while their offsets are all 0, which saves a fetch the trip */
	size_t cpu_limit;
};

/* False if the watch is not of this kind. *out lasts until it is rebound or the engine is configured. */
bool tally_watch_plain(const struct tally_watch *watch, struct tally_plain *out);

/* The count that tally_watch_samples() gives for this CPU; false if it gives none. */
static inline bool tally_plain_count(const struct tally_plain *plain, size_t cpu, uint64_t *count)
{
	*count = plain->totals[cpu].count + (plain->levels ? plain->levels[cpu].offset.whole : 0);
	return plain->totals[cpu].is_current;
}
