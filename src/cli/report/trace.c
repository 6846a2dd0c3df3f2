/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/trace.h"

#include "cli/cli.h"

#include <math.h>

#define MOST_POINTS 256

static void coarsen(struct report_trace *trace)
{
	struct report_point *points = trace->points.items, last = points[trace->points.n - 1];
	size_t kept = 1;

	trace->resolution_s = 2 * (last.time - points[0].time) / MOST_POINTS;
	for (size_t i = 1; i + 1 < trace->points.n; i++)
		if (points[i].time - points[kept - 1].time >= trace->resolution_s)
			points[kept++] = points[i];
	points[kept++] = last;
	trace->points.n = kept;
}

static void append(struct report_trace *trace, struct report_point point)
{
	size_t n = trace->points.n;

	if (n >= 2 && trace->points.items[n - 1].time - trace->points.items[n - 2].time < trace->resolution_s)
		trace->points.n--;
	cli_need_memory(tally_list_push(&trace->points, point) == 0);
	if (trace->points.n > MOST_POINTS)
		coarsen(trace);
}

void report_trace_add(struct report_trace *trace, double from, double to, double amount)
{
	struct report_point last = { 0 };

	if (!(to > from))
		return;
	if (trace->points.n > 0)
		last = trace->points.items[trace->points.n - 1];
	if (from > last.time)
		append(trace, (struct report_point){ from, last.amount, last.seconds });
	if (to > last.time)
		append(trace, (struct report_point){ to, last.amount + amount, last.seconds + to - from });
}

static struct report_point point_at(const struct report_trace *trace, double time)
{
	const struct report_point *points = trace->points.items;
	size_t low = 0, high = trace->points.n - 1;

	if (time <= points[low].time || time >= points[high].time)
		return points[time <= points[low].time ? low : high];
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(points[middle].time <= time ? &low : &high) = middle;
	}

	struct report_point a = points[low], b = points[high];
	double part = (time - a.time) / (b.time - a.time);

	return (struct report_point){ time, a.amount + part * (b.amount - a.amount),
				      a.seconds + part * (b.seconds - a.seconds) };
}

double report_trace_rate(const struct report_trace *trace, double from, double to)
{
	if (trace->points.n == 0 || !(to > from))
		return NAN;

	struct report_point first = point_at(trace, from), last = point_at(trace, to);
	double seconds = last.seconds - first.seconds;

	return seconds >= (to - from) / 2 ? (last.amount - first.amount) / seconds : (double)NAN;
}
