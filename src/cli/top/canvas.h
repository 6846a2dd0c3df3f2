/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Styled lines of a fixed width. Only printable characters get in, so no text can drive the terminal. */

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <wchar.h>

#define TOP_HEAT_LEVELS 8

enum top_style {
	TOP_PLAIN,
	TOP_DIM,
	TOP_BOLD,
	TOP_ACCENT,
	TOP_WARNING,
	TOP_HEAT,			       /* plus a level: the colour of the text */
	TOP_FILL = TOP_HEAT + TOP_HEAT_LEVELS, /* plus a level: the colour behind it */
	TOP_STYLES = TOP_FILL + TOP_HEAT_LEVELS,
};

struct top_cell {
	wchar_t character; /* L'\n' ends a line */
	int style;
};

struct top_glyphs {
	const char *ramp[TOP_HEAT_LEVELS];
	const char *solid, *bar, *track, *rule, *absent, *idle, *more, *pointer, *sideways, *upright;
};

/* Start with { .width = N, .glyphs = top_glyphs() }. Release with free(cells.items). */
struct top_canvas {
	int width;
	const struct top_glyphs *glyphs;
	bool colour;
	int row, column; /* where the next character goes */
	TALLY_LIST(struct top_cell) cells;
};

const struct top_glyphs *top_glyphs(void); /* ASCII unless the locale is UTF-8 */

/* What passes the right edge is dropped. */
void top_put(struct top_canvas *canvas, int style, const char *format, ...) TALLY_PRINTF(3, 4);
/* Fills exactly `width` columns. Text that is too long loses its end, or with top_put_tail() its start. */
void top_put_left(struct top_canvas *canvas, int style, int width, const char *text);
void top_put_right(struct top_canvas *canvas, int style, int width, const char *text);
void top_put_tail(struct top_canvas *canvas, int style, int width, const char *text);
/* Breaks text into lines at blanks, each indented by one column. */
void top_put_wrapped(struct top_canvas *canvas, int style, const char *text);
void top_fill_to(struct top_canvas *canvas, int style, int column, const char *glyph);
void top_end_line(struct top_canvas *canvas);

int top_text_width(const char *text);
void top_canvas_print(const struct top_canvas *canvas, FILE *to); /* without styles */
