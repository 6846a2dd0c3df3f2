/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/view.h"

#include "cli/cli.h"
#include "cli/top/figure.h"
#include "cli/top/heat.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#define TREND_LENGTH 60
#define TREND_STYLE (TOP_HEAT + 2)
#define TILE_WIDTH 15
#define MOST_TILES 6
#define PIPE_HEAT_ROWS 80

struct top_trend {
	double totals[TREND_LENGTH]; /* the latest last */
	int n;
};

void top_view_free(struct top_view *view)
{
	for (size_t i = 0; i < view->trends.n; i++)
		free(view->trends.items[i]);
	free(view->trends.items);
	tally_map_free(&view->by_key);
}

static struct top_trend *add_trend(struct top_view *view, const char *key)
{
	struct top_trend *trend = cli_allocated(calloc(1, sizeof(*trend)));

	trend->n = 1;
	cli_need_memory(tally_list_push(&view->trends, trend) == 0 &&
			tally_map_put_name(&view->by_key, key, trend) == 0);
	return trend;
}

void top_view_remember(struct top_view *view, const struct top_frame *frame)
{
	for (size_t i = 0; i < view->trends.n; i++) {
		struct top_trend *trend = view->trends.items[i];

		memmove(trend->totals, trend->totals + 1, sizeof(trend->totals) - sizeof(double));
		trend->totals[TREND_LENGTH - 1] = NAN;
		trend->n = TALLY_MIN(trend->n + 1, TREND_LENGTH);
	}
	for (size_t i = 0; i < frame->measures.n; i++) {
		const struct top_measure *measure = &frame->measures.items[i];
		struct top_trend *trend = tally_map_get_name(&view->by_key, top_measure_key(measure));

		if (measure->scope == CLI_PER_JOB)
			continue;
		trend = trend ? trend : add_trend(view, top_measure_key(measure));
		trend->totals[TREND_LENGTH - 1] = top_measure_total(measure, frame);
	}
}

const struct top_measure *top_view_chosen(const struct top_view *view, const struct top_frame *frame)
{
	const struct top_measure *by_name = NULL, *by_alias = NULL;

	for (size_t i = 0; i < frame->measures.n; i++) {
		const struct top_measure *measure = &frame->measures.items[i];

		if (measure->scope != CLI_PER_CPU)
			continue;
		if (strcmp(top_measure_key(measure), view->chosen) == 0)
			return measure;
		if (!by_name && (strcasecmp(measure->name, view->chosen) == 0 ||
				 strcasecmp(measure->role, view->chosen) == 0 ||
				 strcasecmp(top_measure_title(measure), view->chosen) == 0))
			by_name = measure;
		if (!by_alias && measure->counter && measure->counter->input &&
		    measure->counter->input == tally_ratios_alias(frame->ratios, view->chosen))
			by_alias = measure;
	}
	return by_name ? by_name : by_alias;
}

static const struct top_measure *heat_measure(const struct top_view *view, const struct top_frame *frame)
{
	const struct top_measure *chosen = top_view_chosen(view, frame);

	for (size_t i = 0; i < frame->measures.n && !chosen; i++) {
		if (frame->measures.items[i].scope == CLI_PER_CPU && frame->measures.items[i].has_values)
			chosen = &frame->measures.items[i];
	}
	return chosen;
}

void top_view_choose_next(struct top_view *view, const struct top_frame *frame, bool backwards)
{
	const struct top_measure *measure = heat_measure(view, frame);
	size_t n = frame->measures.n;

	if (!measure)
		return;

	size_t at = (size_t)(measure - frame->measures.items);

	do
		at = (at + (backwards ? n - 1 : 1)) % n;
	while (frame->measures.items[at].scope != CLI_PER_CPU);
	snprintf(view->chosen, sizeof(view->chosen), "%s", top_measure_key(&frame->measures.items[at]));
}

static void draw_trend(const struct top_view *view, const struct top_measure *measure,
		       struct top_canvas *canvas, int style, int width)
{
	const struct top_trend *trend = tally_map_get_name(&view->by_key, top_measure_key(measure));
	int first = TREND_LENGTH - (trend ? TALLY_MIN(width, trend->n) : 0);
	double highest = 0;

	for (int i = first; trend && i < TREND_LENGTH; i++)
		highest = fmax(highest, trend->totals[i]);
	for (int i = first; trend && i < TREND_LENGTH; i++) {
		if (isnan(trend->totals[i]))
			top_put(canvas, TOP_DIM, "%s", canvas->glyphs->absent);
		else /* The top level is left out, so that lines above each other do not touch. */
			top_put(canvas, style, "%s",
				canvas->glyphs->ramp[top_level(trend->totals[i], highest * 1.2)]);
	}
}

static void draw_header(const struct top_view *view, const struct top_frame *frame, struct top_canvas *canvas)
{
	time_t seconds = (time_t)frame->time;
	struct tm local;
	char when[96] = "";
	size_t length = 0;

	if (view->mode)
		length = (size_t)snprintf(when, sizeof(when), "%s  ", view->mode);
	if (frame->time > 0 && localtime_r(&seconds, &local))
		strftime(when + length, sizeof(when) - length, canvas->width >= 72 ? "%F %T" : "%T", &local);

	int right = canvas->width - top_text_width(when) - 1;

	if (canvas->width >= 60)
		top_put(canvas, TOP_ACCENT, " pmtally top ");
	top_put(canvas, TOP_PLAIN, " ");
	top_put_left(canvas, TOP_BOLD, TALLY_MIN(top_text_width(frame->host), right - canvas->column - 1),
		     frame->host);
	if (frame->cpus.n > 0 && canvas->column + 24 < right) {
		top_put(canvas, TOP_DIM, "  %zu CPU%s", frame->cpus.n, frame->cpus.n == 1 ? "" : "s");
		if (frame->interval_s > 0)
			top_put(canvas, TOP_DIM, ", over %.*f s", frame->interval_s < 9.95,
				frame->interval_s);
	}
	top_fill_to(canvas, TOP_PLAIN, right, " ");
	top_put(canvas, view->mode ? TOP_WARNING : TOP_DIM, "%s", when);
	top_end_line(canvas);
}

static struct top_figure total_of(const struct top_canvas *canvas, const struct top_frame *frame,
				  const struct top_measure *measure)
{
	return top_figure(canvas, measure->unit, measure->estimated, top_measure_total(measure, frame));
}

static void draw_tiles(const struct top_view *view, const struct top_frame *frame, struct top_canvas *canvas,
		       bool with_trends)
{
	const struct top_measure *tiles[MOST_TILES];
	int n = 0, most = TALLY_MIN(TALLY_MAX((canvas->width - 1) / TILE_WIDTH, 1), MOST_TILES);

	for (size_t i = 0; i < frame->measures.n && n < most; i++) {
		if (frame->measures.items[i].scope != CLI_PER_JOB && frame->measures.items[i].has_values &&
		    !top_is_in_shares(frame, &frame->measures.items[i]))
			tiles[n++] = &frame->measures.items[i];
	}
	for (int line = 0; n > 0 && line < (with_trends ? 3 : 2); line++) {
		int width = TALLY_MIN((canvas->width - 1) / n, 2 * TILE_WIDTH);

		for (int i = 0; i < n; i++) {
			top_fill_to(canvas, TOP_PLAIN, 1 + i * width, " ");
			if (line == 0)
				top_put_left(canvas, TOP_DIM, width - 1, top_measure_title(tiles[i]));
			else if (line == 1)
				top_put_left(canvas, TOP_BOLD, width - 1,
					     total_of(canvas, frame, tiles[i]).text);
			else
				draw_trend(view, tiles[i], canvas, TREND_STYLE, width - 2);
		}
		top_end_line(canvas);
	}
}

/* The top-down categories as one bar, if all four are known. */
static bool draw_shares(const struct top_frame *frame, struct top_canvas *canvas)
{
	static const int levels[TOP_N_SHARES] = { 4, 7, 6, 1 };
	const struct top_measure *shares[TOP_N_SHARES];
	double sum = 0;

	for (size_t i = 0; i < TOP_N_SHARES; i++) {
		shares[i] = top_frame_role(frame, top_shares[i]);
		if (!shares[i] || isnan(top_measure_total(shares[i], frame)))
			return false;
	}
	top_put_heading(canvas, "top-down", canvas->width - 1);
	top_end_line(canvas);
	top_put(canvas, TOP_PLAIN, " ");
	for (size_t i = 0; i < TOP_N_SHARES; i++) {
		sum = fmin(sum + top_measure_total(shares[i], frame), 100);
		top_fill_to(canvas, TOP_HEAT + levels[i], 1 + (int)lround(sum / 100 * (canvas->width - 2)),
			    canvas->colour ? canvas->glyphs->solid : canvas->glyphs->ramp[levels[i]]);
	}
	top_end_line(canvas);
	for (size_t i = 0; i < TOP_N_SHARES; i++) {
		top_put(canvas, TOP_HEAT + levels[i], " %s",
			canvas->colour ? canvas->glyphs->solid : canvas->glyphs->ramp[levels[i]]);
		top_put(canvas, TOP_PLAIN, " %s", total_of(canvas, frame, shares[i]).text);
		top_put(canvas, TOP_DIM, " %s ", top_measure_title(shares[i]));
	}
	top_end_line(canvas);
	return true;
}

static void draw_totals(const struct top_view *view, const struct top_frame *frame, struct top_canvas *canvas,
			bool with_trends)
{
	const struct top_measure *on_map = heat_measure(view, frame);
	int name_width = 0;

	for (size_t i = 0; i < frame->measures.n; i++)
		name_width =
			TALLY_MAX(name_width, top_text_width(top_measure_title(&frame->measures.items[i])));
	name_width = TALLY_MIN(name_width, canvas->width - TOP_FIGURE_WIDTH - 4);
	top_put_heading(canvas, "totals", canvas->width - 1);
	top_end_line(canvas);
	for (size_t i = 0; i < frame->measures.n; i++) {
		const struct top_measure *measure = &frame->measures.items[i];
		bool absent = isnan(top_measure_total(measure, frame));
		int style = measure == on_map ? TOP_BOLD : absent ? TOP_DIM : TOP_PLAIN;

		if (measure->scope == CLI_PER_JOB ||
		    (measure != on_map && measure->counter && top_is_in_shares(frame, measure)))
			continue;
		top_put(canvas, TOP_ACCENT, "%s", measure == on_map ? canvas->glyphs->pointer : " ");
		top_put_left(canvas, style, name_width, top_measure_title(measure));
		top_put_right(canvas, style, TOP_FIGURE_WIDTH + 2, total_of(canvas, frame, measure).text);
		top_put(canvas, TOP_PLAIN, "  ");
		if (absent && measure->reason[0])
			top_put_left(canvas, TOP_WARNING, canvas->width, measure->reason);
		else if (with_trends)
			draw_trend(view, measure, canvas, measure == on_map ? TREND_STYLE : TOP_DIM,
				   canvas->width - canvas->column - 1);
		top_end_line(canvas);
	}
}

static void draw_gap(struct top_canvas *canvas, bool roomy)
{
	if (roomy)
		top_end_line(canvas);
}

void top_view_draw(const struct top_view *view, const struct top_frame *frame, struct top_canvas *canvas,
		   int height)
{
	const struct top_measure *on_map = heat_measure(view, frame);
	bool on_screen = height != TOP_ANY_HEIGHT,
	     roomy = !on_screen || height >= 27 || (height >= 20 && frame->cpus.n <= 64);
	int job_rows = frame->jobs.n > 0 ? 1 + roomy + (int)TALLY_MIN(frame->jobs.n, TOP_FEWEST_JOBS) : 0;

	draw_header(view, frame, canvas);
	draw_gap(canvas, roomy);
	if (frame->notice[0]) {
		top_put_wrapped(canvas, TOP_WARNING, frame->notice);
		draw_gap(canvas, roomy);
	}
	if (frame->measures.n == 0)
		return;

	int row = canvas->row;

	draw_tiles(view, frame, canvas, on_screen && roomy);
	draw_gap(canvas, roomy && canvas->row > row);
	if (roomy)
		draw_gap(canvas, draw_shares(frame, canvas));
	if (on_map) {
		top_draw_heat(canvas, frame, on_map,
			      on_screen ? height - canvas->row - job_rows : PIPE_HEAT_ROWS);
		draw_gap(canvas, roomy);
	}
	if (frame->jobs.n > 0) {
		top_draw_jobs(canvas, frame, &view->order,
			      on_screen ? TALLY_MIN(height - canvas->row, height / 3) : TOP_MOST_JOBS + 1);
		draw_gap(canvas, roomy);
	}
	draw_totals(view, frame, canvas, on_screen);
}
