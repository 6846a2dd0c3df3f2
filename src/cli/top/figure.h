/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "cli/top/canvas.h"
#include "cli/top/frame.h"

#define TOP_FIGURE_WIDTH 10 /* "~12.3 GB/s" */
#define TOP_BARE_WIDTH 6    /* "~12.3G" */

struct top_figure {
	char text[32];
};

/* Three significant digits and the unit, after a '~' if estimated. NAN is the mark for no value. */
struct top_figure top_figure(const struct top_canvas *canvas, enum tally_unit unit, bool estimated,
			     double value);
/* The same without the unit. */
struct top_figure top_bare_figure(const struct top_canvas *canvas, enum tally_unit unit, bool estimated,
				  double value);

/* From 0 to TOP_HEAT_LEVELS - 1, on a scale from 0 to full. */
int top_level(double value, double full);
/* A heading and a line up to the given column. */
void top_put_heading(struct top_canvas *canvas, const char *title, int end_column);
#define TOP_N_SHARES 4
extern const char *const top_shares[TOP_N_SHARES]; /* the roles of the top-down categories */
/* Whether it is one of them, or a count of slots that they stand for. */
bool top_is_in_shares(const struct top_frame *frame, const struct top_measure *measure);
const char *top_measure_title(const struct top_measure *measure);
