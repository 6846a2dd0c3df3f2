/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "cli/top/canvas.h"
#include "cli/top/frame.h"

/*
 * Draws a per-CPU measure, package by package, in the most detailed form that fits in `rows` lines, or else
 * in the densest.
 */
void top_draw_heat(struct top_canvas *canvas, const struct top_frame *frame,
		   const struct top_measure *measure, int rows);
