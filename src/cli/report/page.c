/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A report as one web page. */

#include "cli/report/html.h"
#include "cli/report/plots.h"

#include <math.h>

static void put_tile(struct tally_buf *page, const char *title, const char *symbol,
		     struct tally_quantity quantity)
{
	if (isnan(quantity.value))
		return;
	html(page, "<div><span class=\"soft\">%s</span>", title);
	html_element(page, "b", report_format(symbol, quantity).text);
	html(page, "</div>");
}

static void put_tiles(struct tally_buf *page, const struct report_figures *figures)
{
	html(page, "<div class=\"tiles\">");
	for (enum report_measure measure = 0; measure < REPORT_POWER; measure++) {
		const struct report_measure_info *info = &report_measures[measure];

		put_tile(page, info->title, info->short_symbol, report_measure(figures, measure));
	}
	put_tile(page, "Package energy", "J", report_joules(figures));
	put_tile(page, "Core-hours wasted", "", report_wasted_core_hours(figures));
	html(page, "</div>\n");
}

static void put_findings(struct tally_buf *page, const struct report *report)
{
	html(page, "<h2>Findings</h2>%s",
	     report->findings.n > 0 ? "" : "<p class=\"card\">Nothing stands out in what was counted.</p>");
	for (size_t i = 0; i < report->findings.n; i++) {
		html(page, "<div class=\"card finding\">");
		html_element(page, "h3", report->findings.items[i].title);
		html_element(page, "p", report->findings.items[i].evidence);
		html_element(page, "p class=\"soft\"", report->findings.items[i].advice);
		html(page, "</div>\n");
	}
}

/* Empties figures. A section without any is left out. */
static void put_section(struct tally_buf *page, const char *title, struct tally_buf *figures)
{
	cli_need_memory(!figures->failed);
	if (figures->length > 0)
		html(page, "<h2>%s</h2><div class=\"grid\">\n%s</div>\n", title, tally_buf_text(figures));
	tally_buf_clear(figures);
}

typedef TALLY_LIST(enum report_measure) measure_list;

static void put_node_rows(struct tally_buf *page, const struct report *report, const measure_list *shown,
			  bool behind)
{
	double least = report_least_work(report);

	for (const struct report_node *node = report->nodes.items; node < cli_end_of(report->nodes); node++) {
		if ((report_measure(&node->figures, report->work).value < least) != behind)
			continue;
		html(page, "<tr%s>", behind ? " class=\"low\"" : "");
		html_element(page, "td", node->name);
		html_element(page, "td", report_format_whole(node->figures.cpus).text);
		for (const enum report_measure *at = shown->items; at < cli_end_of(*shown); at++)
			html_element(page, "td",
				     report_format(report_measures[*at].short_symbol,
						   report_measure(&node->figures, *at))
					     .text);
		html(page, "</tr>\n");
	}
}

static void put_nodes(struct tally_buf *page, const struct report *report)
{
	measure_list shown = { 0 };

	html(page, "<h2>Nodes</h2><div class=\"card scroll\" tabindex=\"0\"><table "
		   "id=\"nodes\"><thead><tr><th>Node</th><th>CPUs</th>");
	for (enum report_measure measure = 0; measure < REPORT_N_MEASURES; measure++) {
		if (!report_has(report, measure))
			continue;
		cli_need_memory(tally_list_push(&shown, measure) == 0);
		html_element(page, "th", report_measures[measure].title);
	}
	html(page, "</tr></thead><tbody>\n");
	if (report->nodes.n > 1) {
		html(page, "<tr class=\"soft\"><td colspan=\"2\">imbalance (1 - mean / max)</td>");
		for (size_t i = 0; i < shown.n; i++)
			html_element(page, "td",
				     cli_figure("%", false,
						100 * report_spread_of(report, shown.items[i]).imbalance)
					     .text);
		html(page, "</tr>\n");
	}
	put_node_rows(page, report, &shown, true);
	put_node_rows(page, report, &shown, false);
	html(page, "</tbody></table></div>\n");
	free(shown.items);
}

static void put_totals(struct tally_buf *page, const struct report *report)
{
	report_rows rows = report_totals(report);

	if (rows.n > 0)
		html(page, "<h2>Totals</h2><div class=\"card totals\">");
	for (size_t i = 0; i < rows.n; i++) {
		html(page, "<p>");
		html_element(page, "span class=\"soft\"", rows.items[i].title);
		html_element(page, "b", rows.items[i].figure.text);
		html(page, "</p>%s", i + 1 == rows.n ? "</div>\n" : "");
	}
	free(rows.items);
}

void report_page(const struct report *report, struct tally_buf *page)
{
	AUTO_BUF struct tally_buf title = { 0 }, subtitle = { 0 }, figures = { 0 };

	report_title(report, &title);
	report_subtitle(report, &subtitle);
	html_begin(page, tally_buf_text(&title), tally_buf_text(&subtitle));
	put_tiles(page, &report->figures);
	put_findings(page, report);
	for (enum report_measure measure = 0; measure < REPORT_N_MEASURES; measure++)
		plot_time_line(&figures, report, measure);
	put_section(page, "Over time", &figures);
	plot_heat_map(&figures, report);
	put_section(page, "Across nodes", &figures);
	plot_top_down(&figures, report);
	plot_roofline(&figures, report);
	put_section(page, "What limits it", &figures);
	put_nodes(page, report);
	put_totals(page, report);
	if (report->notes.n > 0)
		html(page, "<h2>Notes</h2><div class=\"card\"><ul>");
	for (size_t i = 0; i < report->notes.n; i++)
		html_element(page, "li", report->notes.items[i]);
	if (report->notes.n > 0)
		html(page, "</ul></div>\n");
	html_end(page);
}
