/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/figure.h"

#include "cli/samples/figure.h"

#include <math.h>
#include <string.h>

static struct top_figure format(const struct top_canvas *canvas, enum tally_unit unit, bool estimated,
				double value, bool bare)
{
	struct top_figure figure;

	snprintf(figure.text, sizeof(figure.text), "%s",
		 isfinite(value) ? cli_figure(bare && unit != TALLY_PERCENT ? "" : cli_unit_symbols[unit],
					      estimated, value)
					   .text
				 : canvas->glyphs->absent);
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

const char *const top_shares[TOP_N_SHARES] = { "retiring", "bad_speculation", "frontend_bound",
					       "backend_bound" };

bool top_is_in_shares(const struct top_frame *frame, const struct top_measure *measure)
{
	for (size_t i = 0; i < TOP_N_SHARES; i++)
		if (strcmp(measure->role, top_shares[i]) == 0)
			return true;
	return strncmp(measure->role, "slots", strlen("slots")) == 0 && top_frame_role(frame, top_shares[0]);
}

const char *top_measure_title(const struct top_measure *measure)
{
	static const char *const titles[][2] = {
		{ "ipc", "IPC" },
		{ "cache_miss_ratio", "cache miss" },
		{ "branch_miss_ratio", "branch miss" },
		{ "bad_speculation", "bad spec." },
		{ "frontend_bound", "front end" },
		{ "backend_bound", "back end" },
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
