/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/figure.h"

#include <math.h>
#include <string.h>

static struct top_figure format(const struct top_canvas *canvas, enum tally_unit unit, bool estimated,
				double value, bool bare)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
	static const char *const units[] = {
		[TALLY_PER_SECOND] = "/s", [TALLY_BYTES_PER_SECOND] = "B/s",
		[TALLY_WATTS] = "W",	   [TALLY_CPUS] = "CPU",
		[TALLY_RATIO] = "",	   [TALLY_PERCENT] = "%",
	};
	struct top_figure figure;
	size_t prefix = 0;

	if (!isfinite(value)) {
		snprintf(figure.text, sizeof(figure.text), "%s", canvas->glyphs->absent);
		return figure;
	}
	for (; value >= 999.5 && prefix + 1 < TALLY_COUNT_OF(prefixes); prefix++)
		value /= 1000;

	int decimals = value == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	bool tiny = value > 0 && value < 0.005; /* must not pass for none at all */
	bool tight = bare || unit == TALLY_RATIO || unit == TALLY_PERCENT;

	snprintf(figure.text, sizeof(figure.text), "%s%s%.*f%s%s%s", estimated ? "~" : "", tiny ? "<" : "",
		 decimals, tiny ? 0.01 : value, tight ? "" : " ", prefixes[prefix],
		 bare && unit != TALLY_PERCENT ? "" : units[unit]);
	return figure;
}

struct top_figure top_figure(const struct top_canvas *canvas, enum tally_unit unit, bool estimated,
			     double value)
{
	return format(canvas, unit, estimated, value, false);
}

struct top_figure top_bare_figure(const struct top_canvas *canvas, enum tally_unit unit, bool estimated,
				  double value)
{
	return format(canvas, unit, estimated, value, true);
}

int top_level(double value, double full)
{
	return full > 0 ? (int)fmin(fmax(value / full * TOP_HEAT_LEVELS, 0), TOP_HEAT_LEVELS - 1) : 0;
}

void top_put_heading(struct top_canvas *canvas, const char *title, int end_column)
{
	top_put(canvas, TOP_ACCENT, " %s ", title);
	top_fill_to(canvas, TOP_DIM, end_column, canvas->glyphs->rule);
}

const char *top_measure_title(const struct top_measure *measure)
{
	static const char *const titles[][2] = {
		{ "ipc", "IPC" },
		{ "cache_miss_ratio", "cache miss" },
		{ "branch_miss_ratio", "branch miss" },
		{ "energy.package", "power" },
		{ "energy.dram", "DRAM power" },
		{ "memory.read_bytes", "memory read" },
		{ "memory.write_bytes", "memory write" },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(titles); i++) {
		if (strcmp(measure->role, titles[i][0]) == 0)
			return titles[i][1];
	}
	return measure->name;
}
