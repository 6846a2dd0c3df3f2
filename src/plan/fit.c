/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/fit.h"

#include <linux/perf_event.h>

#define USUAL_COUNTERS 4 /* of a PMU that does not say, and for breakpoints */

static bool takes_fixed_counter(const struct tally_part *const *parts, size_t n, size_t index, bool watchdog)
{
	uint32_t fixed = parts[index]->fixed_counter;
	bool has_no_other = parts[index]->barred == TALLY_ALL_BARRED;

	/* Of those that want it, one that can use no other gets it, or else the first. */
	for (size_t i = 0; i < n; i++)
		if (parts[i]->fixed_counter == fixed &&
		    ((parts[i]->barred == TALLY_ALL_BARRED) == has_no_other ? i < index : !has_no_other))
			return false;
	return fixed && !(watchdog && fixed == TALLY_CYCLE_COUNTER);
}

/* The kernel picks the register's value for a generic event, so each is taken to need its own. */
static uint64_t register_value(const struct tally_part *part)
{
	return part->encoding.type == PERF_TYPE_HW_CACHE ? ~part->encoding.config : part->encoding.config1;
}

static unsigned count_values(const struct tally_part *const *parts, size_t n, enum tally_quirk reg)
{
	unsigned values = 0;

	for (size_t i = 0; i < n; i++) {
		bool is_new = parts[i]->quirks & reg;

		for (size_t j = 0; j < i && is_new; j++)
			is_new = !(parts[j]->quirks & reg) ||
				 register_value(parts[j]) != register_value(parts[i]);
		values += is_new;
	}
	return values;
}

bool tally_parts_fit(const struct tally_part *const *parts, size_t n, unsigned spare, bool watchdog)
{
	unsigned counters = parts[0]->pmu_counters ? TALLY_MIN(parts[0]->pmu_counters, 32U) : USUAL_COUNTERS;
	unsigned most = counters;
	uint64_t all = (UINT64_C(1) << counters) - 1;
	uint64_t used = watchdog && !(parts[0]->quirks & TALLY_HAS_CYCLE_COUNTER);

	/* As in the kernel, the most constrained goes first and takes the lowest counter that it can. */
	for (int choices = 0; choices <= (int)counters; choices++) {
		for (size_t i = 0; i < n; i++) {
			bool pair = parts[i]->quirks & TALLY_NEEDS_PAIR;
			uint64_t usable = all & ~parts[i]->barred & (pair ? 0x55555555 : UINT64_MAX);

			if (__builtin_popcountll(usable) != choices ||
			    takes_fixed_counter(parts, n, i, watchdog))
				continue;
			usable &= ~used & (pair ? (all & ~used) >> 1 : UINT64_MAX);
			if (!usable)
				return false;
			used |= (usable & -usable) * (pair ? 3 : 1);
			/* With 8 counters the firmware has turned SMT off. */
			if ((parts[i]->quirks & TALLY_SMT_ERRATUM) && counters <= 4)
				most = counters / 2;
		}
	}
	return (unsigned)__builtin_popcountll(used) + spare <= most &&
	       count_values(parts, n, TALLY_NEEDS_FILTER) <= 1 &&
	       count_values(parts, n, TALLY_NEEDS_LDLAT) <= 1 &&
	       count_values(parts, n, TALLY_NEEDS_OFFCORE) <= 2;
}
