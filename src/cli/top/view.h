/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Lays a frame out, and remembers what outlasts one: the chosen measure and recent totals. */

#include "base/map.h"
#include "cli/top/canvas.h"
#include "cli/top/jobs.h"

#define TOP_ANY_HEIGHT 0

/* All zeros is a new view. Release with top_view_free(). */
struct top_view {
	char chosen[CLI_NAME_SIZE]; /* the heat map's measure, by name or metric; "" for the first with values
				     */
	const char *mode;	    /* shown beside the time, such as "paused"; may be NULL */
	struct top_job_order order;
	struct tally_map by_key;
	TALLY_LIST(struct top_trend *) trends;
};

void top_view_free(struct top_view *view);
void top_view_remember(struct top_view *view, const struct top_frame *frame); /* once for each frame */

/* NULL unless the frame has a per-CPU measure that `chosen` names. */
const struct top_measure *top_view_chosen(const struct top_view *view, const struct top_frame *frame);
void top_view_choose_next(struct top_view *view, const struct top_frame *frame, bool backwards);

/* What matters most comes within `height` lines if it can; the rest follows. */
void top_view_draw(const struct top_view *view, const struct top_frame *frame, struct top_canvas *canvas,
		   int height);
