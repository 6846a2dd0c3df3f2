/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/plots.h"

#include "cli/report/html.h"

#include <math.h>

#define MOST_COLUMNS 120
#define HEAT_LEVELS 12
#define ROW_PX 22
#define MOST_HEAT_PX 520
#define LABEL_PX 16

static size_t columns_of(const struct report *report)
{
	return report->n_samples > 1 ? TALLY_MIN(report->n_samples, MOST_COLUMNS) : 0;
}

static void begin_svg(struct tally_buf *page, const char *label, const char *class, size_t width,
		      size_t height, size_t height_px)
{
	html(page,
	     "<svg role=\"img\" aria-label=\"%s\" class=\"%s\" viewBox=\"0 0 %zu %zu\" height=\"%zu\" "
	     "preserveAspectRatio=\"none\">",
	     label, class, width, height, height_px);
}

static void end_with_time_axis(struct tally_buf *page, const struct report *report)
{
	double elapsed_s = report->figures.elapsed_s;

	html(page, "</svg><div class=\"x\"><span>0</span><span>%s</span><span>%s</span></div></div>",
	     report_format_duration(elapsed_s / 2).text, report_format_duration(elapsed_s).text);
}

static void put_figure(struct tally_buf *page, const char *symbol, double value)
{
	html_element(page, "span", report_format(symbol, (struct tally_quantity){ value, false }).text);
}

/* The first round number at or above value. */
static double top_of_scale(enum report_measure measure, double value)
{
	static const double steps[] = { 1, 1.5, 2, 3, 4, 5, 6, 8, 10 };
	size_t step = 0;

	if (!(value > 0) || (measure == REPORT_CPU_USE && value < 1.05))
		return 1;

	double decade = pow(10, floor(log10(value)));

	while (step + 1 < TALLY_COUNT_OF(steps) && steps[step] * decade < value * 0.999)
		step++;
	return steps[step] * decade;
}

/* Steps, since each value is a mean over its time. A gap stays a gap. */
static void put_steps(struct tally_buf *page, const double *values, size_t n, double top, bool filled)
{
	html(page, "<path class=\"%s\" d=\"", filled ? "fill" : "line");
	for (size_t i = 0; i < n; i++) {
		double y = 100 * (1 - fmin(values[i] / top, 1));

		if (isnan(values[i]))
			continue;
		if (i == 0 || isnan(values[i - 1]))
			html(page, "M%zu %.1f", i, filled ? 100 : y);
		html(page, "V%.1fH%zu%s", y, i + 1,
		     filled && (i + 1 == n || isnan(values[i + 1])) ? "V100Z" : "");
	}
	html(page, "\"/>");
}

void plot_time_line(struct tally_buf *page, const struct report *report, enum report_measure measure)
{
	const struct report_measure_info *info = &report_measures[measure];
	const char *symbol = info->short_symbol;
	size_t n = columns_of(report);
	double values[MOST_COLUMNS], most = NAN;

	report_time_line(&report->formulas, report->job, measure, report->job->start, report->job->end, n,
			 values);
	for (size_t i = 0; i < n; i++)
		most = fmax(most, values[i]);
	if (isnan(most))
		return;

	double top = top_of_scale(measure, most);

	html(page, "<figure><figcaption>%s ", info->title);
	html_element(page, "span", report_format(symbol, report_measure(&report->figures, measure)).text);
	html(page, "</figcaption><div class=\"plot\"><div class=\"y\">");
	for (int half = 2; half >= 0; half--)
		put_figure(page, symbol, top * half / 2);
	html(page, "</div>");
	begin_svg(page, info->title, "time", n, 100, 110);
	html(page, "<path class=\"rule\" d=\"M0 0H%zuM0 50H%zuM0 100H%zu\"/>", n, n, n);
	put_steps(page, values, n, top, true);
	put_steps(page, values, n, top, false);
	end_with_time_axis(page, report);
	html(page, "</figure>\n");
}

/* -1 for no value. */
static int level_of(double value, double top)
{
	return isnan(value) ? -1 : (int)lround(fmin(fmax(value / top, 0), 1) * (HEAT_LEVELS - 1));
}

/* One path for each level keeps the page small. Level 0 lies under all that have a value. */
static void put_level(struct tally_buf *page, const double *cells, size_t n_rows, size_t n, double top,
		      int level)
{
	html(page, "<path class=\"%s\" opacity=\"%.2f\" d=\"", level > 0 ? "hot" : "cold",
	     level > 0 ? (double)level / (HEAT_LEVELS - 1) : 1);
	for (size_t row = 0; row < n_rows; row++) {
		for (size_t first = 0, end; first < n; first = end + 1) {
			for (end = first; end < n && (level > 0 ? level_of(cells[row * n + end], top) == level
								: !isnan(cells[row * n + end]));)
				end++;
			if (end > first)
				html(page, "M%zu %zuH%zuv1H%zu", first, row, end, first);
		}
	}
	html(page, "\"/>");
}

static void put_node_labels(struct tally_buf *page, const struct report *report, size_t row_px)
{
	size_t every = (LABEL_PX + row_px - 1) / row_px;

	html(page, "<div class=\"y rows\">");
	for (size_t row = 0; row < report->nodes.n && (row + every <= report->nodes.n || row == 0);
	     row += every) {
		html(page, "<span style=\"height:%zupx;line-height:%zupx\">", every * row_px,
		     every > 1 ? 12 : row_px);
		html_text(page, report->nodes.items[row].name);
		html(page, "</span>");
	}
	html(page, "</div>");
}

void plot_heat_map(struct tally_buf *page, const struct report *report)
{
	const struct report_measure_info *info = &report_measures[report->work];
	size_t n = columns_of(report), n_rows = report->nodes.n;
	size_t row_px = TALLY_MAX(TALLY_MIN(MOST_HEAT_PX / n_rows, ROW_PX), 1);
	AUTO_FREE double *cells = cli_allocated(calloc(n * n_rows + 1, sizeof(*cells)));
	double most = NAN;

	for (size_t row = 0; row < n_rows; row++)
		report_time_line(&report->formulas, &report->nodes.items[row].job, report->work,
				 report->job->start, report->job->end, n, cells + row * n);
	for (size_t i = 0; i < n * n_rows; i++)
		most = fmax(most, cells[i]);
	if (isnan(most))
		return;

	double top = top_of_scale(report->work, most);

	html(page,
	     "<figure><figcaption>%s <span>on each node over time</span></figcaption><div class=\"plot\">",
	     info->title);
	put_node_labels(page, report, row_px);
	begin_svg(page, "Heat map of nodes by time", "heat", n, n_rows, n_rows * row_px);
	for (int level = 0; level < HEAT_LEVELS; level++)
		put_level(page, cells, n_rows, n, top, level);
	for (size_t row = 0; row < n_rows; row++) {
		html(page, "<rect y=\"%zu\" width=\"%zu\" height=\"1\" opacity=\"0\">", row, n);
		html_element(page, "title", report->nodes.items[row].name);
		html(page, "</rect>");
	}
	end_with_time_axis(page, report);
	html(page, "<div class=\"key\">0<i class=\"ramp\"></i>");
	put_figure(page, info->symbol, top);
	html(page, "<span>blank: not counted</span></div></figure>\n");
}

void plot_top_down(struct tally_buf *page, const struct report *report)
{
	AUTO_BUF struct tally_buf bar = { 0 }, key = { 0 };

	for (size_t i = 0; i < REPORT_N_SHARES; i++) {
		struct tally_quantity share = report_ratio(&report->figures, report_shares[i][0]);

		if (isnan(share.value))
			continue;
		html(&bar, "<div class=\"s%zu\" style=\"width:%.1f%%\"></div>", i, 100 * share.value);
		html(&key, "<span><i class=\"s%zu\"></i>", i);
		html_text(&key, report_format("%", share).text);
		html(&key, " %s</span>", report_shares[i][1]);
	}
	if (bar.length > 0)
		html(page,
		     "<figure><figcaption>Top-down <span>shares of the pipeline slots</span></figcaption>"
		     "<div class=\"bar\">%s</div><div class=\"key\">%s</div>"
		     "<p class=\"key\">Retiring slots did useful work. Back-end bound slots waited for "
		     "memory or for an execution unit. "
		     "Front-end bound slots waited for instructions.</p></figure>\n",
		     tally_buf_text(&bar), tally_buf_text(&key));
}

/* Whole decades, as powers of ten. */
struct log_axis {
	double low, high;
};

static void widen(struct log_axis *axis, double value)
{
	axis->low = fmin(axis->low, floor(log10(value) - 0.3));
	axis->high = fmax(axis->high, ceil(log10(value) + 0.2));
}

static double place_on(const struct log_axis *axis, double value)
{
	return 100 * (log10(value) - axis->low) / (axis->high - axis->low);
}

static void put_decades(struct tally_buf *page, const struct log_axis *axis, bool is_upright)
{
	html(page, "<div class=\"%s\">", is_upright ? "y" : "x");
	for (int i = 0; i <= (int)(axis->high - axis->low); i++) {
		double value = pow(10, is_upright ? axis->high - i : axis->low + i);

		if (value < 1000)
			html(page, "<span>%g</span>", value);
		else
			put_figure(page, "", value);
	}
	html(page, "</div>");
}

static bool roofline_point(const struct report_node *node, double *flops, double *bandwidth)
{
	*flops = report_measure(&node->figures, REPORT_FLOP_RATE).value;
	*bandwidth = report_measure(&node->figures, REPORT_BANDWIDTH).value;
	return *flops > 0 && *bandwidth > 0;
}

static void put_roofline(struct tally_buf *page, const struct report *report, const struct log_axis *x,
			 const struct log_axis *y, double top_flops, double top_bandwidth, bool is_peak)
{
	double foot = fmax(pow(10, x->low), pow(10, y->low) / top_bandwidth), flops, bandwidth;

	begin_svg(page, "Roofline", "roofline", 100, 100, 190);
	html(page, "<path class=\"rule\" d=\"");
	for (int i = 0; i <= (int)(x->high - x->low); i++)
		html(page, "M%.1f 0V100", 100 * i / (x->high - x->low));
	for (int i = 0; i <= (int)(y->high - y->low); i++)
		html(page, "M0 %.1fH100", 100 * i / (y->high - y->low));
	html(page, "\"/><path class=\"roof%s\" d=\"M%.1f %.1fL%.1f %.1fH100\"/>", is_peak ? "" : " seen",
	     place_on(x, foot), 100 - place_on(y, foot * top_bandwidth),
	     place_on(x, top_flops / top_bandwidth), 100 - place_on(y, top_flops));
	for (size_t i = 0; i < report->nodes.n; i++) {
		if (!roofline_point(&report->nodes.items[i], &flops, &bandwidth))
			continue;
		html(page, "<path class=\"dot\" d=\"M%.1f %.1fh.01\">", place_on(x, flops / bandwidth),
		     100 - place_on(y, flops));
		html_element(page, "title", report->nodes.items[i].name);
		html(page, "</path>");
	}
	html(page, "</svg>");
}

/* The most that any node reached at any time. */
static double highest_seen(const struct report *report, enum report_measure measure)
{
	size_t n = columns_of(report);
	double values[MOST_COLUMNS], most = NAN;

	for (const struct report_node *node = report->nodes.items; node < cli_end_of(report->nodes); node++) {
		report_time_line(&report->formulas, &node->job, measure, report->job->start, report->job->end,
				 n, values);
		most = fmax(most, report_measure(&node->figures, measure).value);
		for (size_t i = 0; i < n; i++)
			most = fmax(most, values[i]);
	}
	return most;
}

void plot_roofline(struct tally_buf *page, const struct report *report)
{
	struct log_axis x = { INFINITY, -INFINITY }, y = x;
	double flops, bandwidth;

	for (size_t i = 0; i < report->nodes.n; i++) {
		if (roofline_point(&report->nodes.items[i], &flops, &bandwidth)) {
			widen(&x, flops / bandwidth);
			widen(&y, flops);
		}
	}
	if (isinf(x.low))
		return;
	flops = report->thresholds.values[REPORT_PEAK_FLOPS];
	bandwidth = report->thresholds.values[REPORT_PEAK_BANDWIDTH];

	bool is_peak = flops >= 1 && bandwidth >= 1;

	flops = is_peak ? flops : highest_seen(report, REPORT_FLOP_RATE);
	bandwidth = is_peak ? bandwidth : highest_seen(report, REPORT_BANDWIDTH);
	widen(&x, flops / bandwidth);
	widen(&y, flops);
	html(page, "<figure><figcaption>Roofline <span>FLOP/s by FLOPs per byte, one dot for each "
		   "node</span></figcaption><div class=\"plot\">");
	put_decades(page, &y, true);
	put_roofline(page, report, &x, &y, flops, bandwidth, is_peak);
	put_decades(page, &x, false);
	html(page, "</div><p class=\"key\">%s: ",
	     is_peak ? "The roof is a node's peak"
		     : "The dashed roof is not the machine's peak, but the most that a node reached in this "
		       "job");
	html_text(page, cli_figure("FLOP/s", false, flops).text);
	html(page, " and ");
	html_text(page, cli_figure("B/s", false, bandwidth).text);
	html(page, ".</p></figure>\n");
}
