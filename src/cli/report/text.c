/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A report in the terminal. */

#include "cli/report/report.h"
#include "cli/report/table.h"
#include "cli/wrap.h"

#include <langinfo.h>
#include <math.h>

#define LONGEST_SPARKLINE 40
#define N_LEVELS 8

static void print_line(int indent, const char *lead, const struct tally_buf *text)
{
	cli_need_memory(!text->failed);
	printf("%*s", indent, lead);
	cli_print_wrapped(indent, tally_buf_text(text));
}

static void print_findings(const struct report *report)
{
	puts(report->findings.n > 0 ? "\nFindings" : "\nNothing stands out in what was counted.");
	for (size_t i = 0; i < report->findings.n; i++) {
		const struct report_finding *finding = &report->findings.items[i];
		AUTO_BUF struct tally_buf text = { 0 };

		tally_buf_printf(&text, "%s. %s %s", finding->title, finding->evidence, finding->advice);
		print_line(2, "* ", &text);
	}
}

/* From 0 to its highest value. A blank was not counted. */
static void add_sparkline(const struct report *report, enum report_measure measure, struct tally_buf *out)
{
	static const char *const levels[2][N_LEVELS] = { { "_", ".", ":", "-", "=", "+", "*", "#" },
							 { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" } };
	bool is_utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	size_t n = report->n_samples > 1 ? TALLY_MIN(report->n_samples, LONGEST_SPARKLINE) : 0;
	double values[LONGEST_SPARKLINE], most = measure == REPORT_CPU_USE;

	report_time_line(&report->formulas, report->job, measure, report->job->start, report->job->end, n,
			 values);
	for (size_t i = 0; i < n; i++)
		most = fmax(most, values[i]);
	for (size_t i = 0; i < n; i++)
		tally_buf_printf(
			out, "%s",
			isnan(values[i])
				? " "
				: levels[is_utf8]
					[values[i] > 0 ? lround(values[i] / most * (N_LEVELS - 1)) : 0]);
}

static void print_measures(const struct report *report)
{
	struct report_table table = report_table_new(true);
	bool has_several = report->nodes.n > 1, has_lines = report->n_samples > 1;

	report_table_column(&table, "MEASURE", false);
	report_table_column(&table, "JOB", true);
	if (has_several)
		report_table_column(&table, "IMBALANCE", true);
	if (has_lines)
		report_table_column(&table, "OVER TIME", false);
	for (enum report_measure measure = 0; measure < REPORT_N_MEASURES; measure++) {
		const struct report_measure_info *info = &report_measures[measure];
		AUTO_BUF struct tally_buf line = { 0 };

		if (!report_has(report, measure))
			continue;
		report_table_cell(&table, info->title);
		report_table_cell(
			&table, report_format(info->symbol, report_measure(&report->figures, measure)).text);
		if (has_several)
			report_table_cell(
				&table,
				cli_figure("%", false, 100 * report_spread_of(report, measure).imbalance)
					.text);
		add_sparkline(report, measure, &line);
		if (has_lines)
			report_table_cell(&table, tally_buf_text(&line));
	}
	putchar('\n');
	report_table_print(&table);
}

static void print_shares(const struct report *report)
{
	AUTO_BUF struct tally_buf text = { 0 };

	for (size_t i = 0; i < REPORT_N_SHARES; i++) {
		struct tally_quantity share = report_ratio(&report->figures, report_shares[i][0]);

		if (!isnan(share.value))
			tally_buf_printf(&text, "%s %s %s", text.length > 0 ? "," : "Pipeline slots:",
					 report_format("%", share).text, report_shares[i][1]);
	}
	if (text.length > 0) {
		putchar('\n');
		print_line(0, "", &text);
	}
}

static void print_totals(const struct report *report)
{
	struct report_table table = report_table_new(true);
	report_rows rows = report_totals(report);

	report_table_column(&table, "TOTAL", false);
	report_table_column(&table, "", true);
	for (size_t i = 0; i < rows.n; i++) {
		report_table_cell(&table, rows.items[i].title);
		report_table_cell(&table, rows.items[i].figure.text);
	}
	if (rows.n > 0)
		putchar('\n');
	report_table_print(&table);
	free(rows.items);
}

static void print_nodes(const struct report *report)
{
	static const char *const headings[REPORT_N_MEASURES] = { "CPU USE", "IPC",    "FLOP/S", "BANDWIDTH",
								 "POWER",   "INSTR.", "FAULTS" };
	struct report_table table = report_table_new(true);
	bool is_shown[REPORT_N_MEASURES];

	report_table_column(&table, "NODE", false);
	report_table_column(&table, "CPUS", true);
	for (enum report_measure measure = 0; measure < REPORT_N_MEASURES; measure++) {
		is_shown[measure] = report_has(report, measure);
		if (is_shown[measure])
			report_table_column(&table, headings[measure], true);
	}
	for (const struct report_node *node = report->nodes.items; node < cli_end_of(report->nodes); node++) {
		report_table_cell(&table, node->name);
		report_table_cell(&table, report_format_whole(node->figures.cpus).text);
		for (enum report_measure measure = 0; measure < REPORT_N_MEASURES; measure++)
			if (is_shown[measure])
				report_table_cell(&table,
						  report_format(report_measures[measure].short_symbol,
								report_measure(&node->figures, measure))
							  .text);
	}
	putchar('\n');
	report_table_print(&table);
}

void report_print(const struct report *report)
{
	AUTO_BUF struct tally_buf text = { 0 };

	report_title(report, &text);
	tally_buf_printf(&text, ": ");
	report_subtitle(report, &text);
	print_line(0, "", &text);
	print_findings(report);
	print_measures(report);
	print_shares(report);
	print_totals(report);
	print_nodes(report);
	if (report->notes.n > 0)
		puts("\nNotes ('~' marks an estimate)");
	for (size_t i = 0; i < report->notes.n; i++) {
		fputs("* ", stdout);
		cli_print_wrapped(2, report->notes.items[i]);
	}
}
