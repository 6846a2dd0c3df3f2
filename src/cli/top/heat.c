/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/heat.h"

#include "cli/cli.h"
#include "cli/top/figure.h"

#include <math.h>

#define LABEL_WIDTH 6 /* the CPU number that starts a row */
#define MOST_BARS 16

/* From the most detailed to the densest. */
enum form {
	BARS,	 /* a line for each CPU */
	NUMBERS, /* its number and value */
	TILES,	 /* two columns and a gap */
	SQUARES,
	DOTS,
};

struct cell {
	double value;
	bool is_idle;
};

struct heat {
	struct top_canvas *canvas;
	const struct top_frame *frame;
	const struct top_measure *measure;
	double full;
	enum form form;
	struct cell *cells; /* beside frame->cpus */
	bool has_idle;
};

/* A round top for the scale, so that colours keep their meaning from one interval to the next. */
static double full_scale(const struct cell *cells, size_t n)
{
	static const double steps[] = { 1, 2, 3, 4, 6, 8 };
	double highest = 0;

	for (size_t i = 0; i < n; i++)
		highest = cells[i].is_idle ? highest : fmax(highest, cells[i].value);
	if (highest == 0)
		return 1;

	double decade = pow(10, floor(log10(highest)));

	for (size_t i = 0; i < TALLY_COUNT_OF(steps); i++) {
		if (highest <= steps[i] * decade * 1.01)
			return steps[i] * decade;
	}
	return 10 * decade;
}

/* A power of two, so that rows line up with cores and caches. */
static size_t cpus_in_a_row(const struct heat *heat)
{
	static const int widths[] = {
		[NUMBERS] = 5 + TOP_BARE_WIDTH + 1, [TILES] = 3, [SQUARES] = 2, [DOTS] = 1
	};
	int room = heat->canvas->width - (heat->form == NUMBERS ? 1 : LABEL_WIDTH), n = 1;

	while (heat->form != BARS && 2 * n * widths[heat->form] <= room)
		n *= 2;
	return (size_t)n;
}

static bool fits(const struct heat *heat, int rows)
{
	size_t in_a_row = cpus_in_a_row(heat);

	if (heat->form == BARS && (heat->frame->cpus.n > MOST_BARS || heat->canvas->width < 30))
		return false;
	for (size_t first = 0, end; first < heat->frame->cpus.n; first = end) {
		end = top_frame_package_end(heat->frame, first);
		rows -= 1 + (int)((end - first + in_a_row - 1) / in_a_row);
	}
	return rows >= 0;
}

static void draw_swatch(const struct heat *heat, int level)
{
	const struct top_glyphs *glyphs = heat->canvas->glyphs;

	top_put(heat->canvas, TOP_HEAT + level, "%s",
		heat->canvas->colour ? glyphs->solid : glyphs->ramp[level]);
}

static void draw_title(const struct heat *heat)
{
	struct top_canvas *canvas = heat->canvas;
	struct top_figure full = top_figure(canvas, heat->measure->unit, false, heat->full);
	int legend = canvas->width - (TOP_HEAT_LEVELS + 5 + top_text_width(full.text));
	char title[CLI_NAME_SIZE + 32];

	snprintf(title, sizeof(title), "%s by CPU%s%s", top_measure_title(heat->measure),
		 heat->measure->estimated ? ", ~estimated" : "", heat->has_idle ? ", idle ones dim" : "");

	bool has_legend = legend > top_text_width(title) + 2 && heat->measure->has_values;

	top_put_heading(canvas, title, has_legend ? legend : canvas->width - 1);
	if (has_legend) {
		top_put(canvas, TOP_DIM, " 0 ");
		for (int level = 0; level < TOP_HEAT_LEVELS; level++)
			draw_swatch(heat, level);
		top_put(canvas, TOP_DIM, " %s", full.text);
	}
	top_end_line(canvas);
}

static void draw_package_figure(const struct heat *heat, const struct top_measure *measure, size_t first)
{
	struct top_canvas *canvas = heat->canvas;

	if (!measure || (measure != heat->measure && !measure->has_values))
		return;

	const char *title = top_measure_title(measure);
	struct top_figure figure = top_figure(canvas, measure->unit, measure->estimated,
					      top_measure_in_package(measure, heat->frame, first));

	if (canvas->column + top_text_width(title) + top_text_width(figure.text) + 4 > canvas->width)
		return;
	top_put(canvas, TOP_DIM, "   %s ", title);
	top_put(canvas, TOP_PLAIN, "%s", figure.text);
}

static void draw_package_line(const struct heat *heat, size_t first)
{
	static const char *const roles[] = { "ipc", "bandwidth", "energy.package", "energy.dram" };
	int package = heat->frame->cpus.items[first].package;

	if (package >= 0)
		top_put(heat->canvas, TOP_BOLD, " package %d", package);
	else
		top_put(heat->canvas, TOP_BOLD,
			top_frame_package_end(heat->frame, first) < heat->frame->cpus.n ? " other CPUs"
											: " all CPUs");
	draw_package_figure(heat, heat->measure, first);
	for (size_t i = 0; i < TALLY_COUNT_OF(roles); i++) {
		const struct top_measure *measure = top_frame_role(heat->frame, roles[i]);

		if (measure != heat->measure)
			draw_package_figure(heat, measure, first);
	}
	top_end_line(heat->canvas);
}

static void draw_bar(const struct heat *heat, struct cell cell)
{
	double value = cell.value;
	struct top_canvas *canvas = heat->canvas;
	int start = canvas->column, length = canvas->width - start - TOP_FIGURE_WIDTH - 2;
	int filled = isnan(value) || cell.is_idle ? 0 : (int)lround(fmin(value / heat->full, 1) * length);

	for (int i = 0; i < filled; i++)
		top_put(canvas, TOP_HEAT + top_level(i, length), "%s", canvas->glyphs->bar);
	top_fill_to(canvas, TOP_DIM, start + length, isnan(value) ? " " : canvas->glyphs->track);
	top_put_right(canvas, cell.is_idle ? TOP_DIM : TOP_PLAIN, TOP_FIGURE_WIDTH + 1,
		      top_figure(canvas, heat->measure->unit, heat->measure->estimated, value).text);
}

static void draw_number(const struct heat *heat, int cpu, struct cell cell)
{
	double value = cell.value;
	struct top_canvas *canvas = heat->canvas;
	int style = isnan(value) || cell.is_idle ? TOP_DIM : TOP_FILL + top_level(value, heat->full);

	top_put(canvas, TOP_DIM, "%4d ", cpu);
	top_put_right(canvas, style, TOP_BARE_WIDTH,
		      top_bare_figure(canvas, heat->measure->unit, heat->measure->estimated, value).text);
	top_put(canvas, style, " ");
}

static void draw_square(const struct heat *heat, struct cell cell)
{
	for (int i = 0; i < (heat->form == DOTS ? 1 : 2); i++) {
		if (isnan(cell.value))
			top_put(heat->canvas, TOP_DIM, "%s", heat->canvas->glyphs->absent);
		else if (cell.is_idle)
			top_put(heat->canvas, TOP_DIM, "%s", heat->canvas->glyphs->idle);
		else
			draw_swatch(heat, top_level(cell.value, heat->full));
	}
	if (heat->form == TILES)
		top_put(heat->canvas, TOP_PLAIN, " ");
}

static void draw_row(const struct heat *heat, const struct cli_cpu *cpus, size_t n)
{
	if (heat->form == NUMBERS)
		top_put(heat->canvas, TOP_PLAIN, " ");
	else
		top_put(heat->canvas, TOP_DIM, "%*d ", LABEL_WIDTH - 1, cpus[0].number);
	for (size_t i = 0; i < n; i++) {
		struct cell value = heat->cells[cpus + i - heat->frame->cpus.items];

		if (heat->form == BARS)
			draw_bar(heat, value);
		else if (heat->form == NUMBERS)
			draw_number(heat, cpus[i].number, value);
		else
			draw_square(heat, value);
	}
	top_end_line(heat->canvas);
}

void top_draw_heat(struct top_canvas *canvas, const struct top_frame *frame,
		   const struct top_measure *measure, int rows)
{
	AUTO_FREE struct cell *cells = cli_allocated(calloc(frame->cpus.n + 1, sizeof(*cells)));
	struct heat heat = { canvas, frame, measure, .form = BARS, .cells = cells };

	for (size_t i = 0; i < frame->cpus.n; i++) {
		int cpu = frame->cpus.items[i].number;

		cells[i] = (struct cell){ top_measure_at(measure, frame, cpu),
					  top_cpu_is_idle(frame, measure, cpu) };
		heat.has_idle |= cells[i].is_idle;
	}
	heat.full = full_scale(cells, frame->cpus.n);
	while (heat.form < DOTS && !fits(&heat, rows - 1))
		heat.form++;

	size_t in_a_row = cpus_in_a_row(&heat);

	draw_title(&heat);
	for (size_t first = 0, end; first < frame->cpus.n; first = end) {
		end = top_frame_package_end(frame, first);
		draw_package_line(&heat, first);
		for (size_t i = first; i < end; i += in_a_row)
			draw_row(&heat, &frame->cpus.items[i], TALLY_MIN(in_a_row, end - i));
	}
}
