/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A count over time, in bounded memory: the longer it runs, the coarser it gets. */

#include "base/array.h"

struct report_point {
	double time;
	double amount, seconds; /* so far: the count, and the time in which it was taken */
};

/* All zeros is empty. Release with free(points.items). */
struct report_trace {
	TALLY_LIST(struct report_point) points;
	double resolution_s;
};

void report_trace_add(struct report_trace *trace, double from, double to, double amount);
/* For each second. NAN unless at least half of that time was counted. */
double report_trace_rate(const struct report_trace *trace, double from, double to);
