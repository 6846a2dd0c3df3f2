/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * What was counted in some stretches of one run: while counting was enabled, in an interval, or in a region.
 * The counters never stop. A span adds up the differences between the meter's readings.
 */

#include "cli/stat/meter.h"

/* All zeros is closed and empty. Each function takes the meter as it was last read. */
struct stat_span {
	TALLY_LIST(struct stat_span_cell) cells; /* as the meter's readings */
	bool is_open;
	bool is_total; /* so the duty cycles are those of the whole run */
	uint64_t since_ns, elapsed_ns;
};

/* With `from_zero`, all that the counters hold belongs to it. */
void stat_span_open(struct stat_span *span, const struct stat_meter *meter, uint64_t now_ns, bool from_zero);
void stat_span_close(struct stat_span *span, const struct stat_meter *meter, uint64_t now_ns);
/* Adds what it has to the report, as one more run, and goes on empty. */
void stat_span_report(struct stat_span *span, const struct stat_meter *meter, uint64_t now_ns,
		      struct stat_report *report);
void stat_span_free(struct stat_span *span);
