/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The table of jobs, and its order. */

#include "cli/top/canvas.h"
#include "cli/top/frame.h"

#define TOP_FEWEST_JOBS 3
#define TOP_MOST_JOBS 20

/* All zeros is the busiest first. */
struct top_job_order {
	char by[CLI_NAME_SIZE]; /* "job", "user", or a measure, which sorts with the highest first */
	bool reversed;
};

/* False, and the busiest first, if the jobs have no such measure. */
bool top_sort_jobs(struct top_frame *frame, const struct top_job_order *order);
/* Reverses the order, or moves on to the next column of a table of this width; and sorts. */
void top_change_job_order(struct top_frame *frame, struct top_job_order *order, bool reverse, int width);
void top_draw_jobs(struct top_canvas *canvas, const struct top_frame *frame,
		   const struct top_job_order *order, int rows);
