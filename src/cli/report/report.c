/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/report.h"

#include "base/text.h"
#include "catalog/catalog.h"

#include <math.h>

const char *const report_shares[REPORT_N_SHARES][2] = {
	{ "retiring", "retiring" },
	{ "bad_speculation", "bad speculation" },
	{ "frontend_bound", "front-end bound" },
	{ "backend_bound", "back-end bound" },
};

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

struct report_spread report_spread_of(const struct report *report, enum report_measure measure)
{
	AUTO_FREE double *values = cli_allocated(calloc(report->nodes.n + 1, sizeof(*values)));
	struct report_spread spread = { .least = INFINITY, .most = -INFINITY };
	double sum = 0;
	size_t n = 0;

	for (const struct report_node *node = report->nodes.items; node < cli_end_of(report->nodes); node++) {
		double value = report_measure(&node->figures, measure).value;

		if (isnan(value))
			continue;
		spread.lowest = value < spread.least ? node : spread.lowest;
		spread.highest = value > spread.most ? node : spread.highest;
		spread.least = fmin(spread.least, value);
		spread.most = fmax(spread.most, value);
		sum += values[n++] = value;
	}
	if (n < 2)
		return (struct report_spread){ NULL, NULL, NAN, NAN, NAN, NAN };
	qsort(values, n, sizeof(*values), by_value);
	spread.median = values[n / 2]; /* the upper of two, so that one node of two can be behind */
	spread.imbalance = spread.most > 0 ? round(1e6 * (1 - sum / (double)n / spread.most)) / 1e6 + 0.0 : 0;
	return spread;
}

double report_least_work(const struct report *report)
{
	/* Page faults are no measure of progress. */
	return report->work == REPORT_FAULT_RATE ? (double)NAN
						 : report->thresholds.values[REPORT_BEHIND_MEDIAN] *
							   report_spread_of(report, report->work).median;
}

bool report_has(const struct report *report, enum report_measure measure)
{
	for (size_t i = 0; i < report->nodes.n; i++)
		if (!isnan(report_measure(&report->nodes.items[i].figures, measure).value))
			return true;
	return false;
}

/* A rank that waits in MPI keeps its CPU busy, but does no FLOPs. So those come first, if the job does many.
 */
static enum report_measure choose_work(const struct report *report)
{
	static const enum report_measure choices[] = { REPORT_INSTRUCTION_RATE, REPORT_CPU_USE };
	double density = report_quotient(&report->figures, "cpu.flops", "cpu.instructions").value;

	if (report_measure(&report->figures, REPORT_FLOP_RATE).value > 0 &&
	    !(density < report->thresholds.values[REPORT_VECTOR_LEAST]))
		return REPORT_FLOP_RATE;
	for (size_t i = 0; i < TALLY_COUNT_OF(choices); i++)
		if (report_has(report, choices[i]))
			return choices[i];
	return REPORT_FAULT_RATE;
}

static void add_note(struct report *report, const char *text)
{
	cli_need_memory(tally_list_push(&report->notes, cli_allocated(strdup(text))) == 0);
}

static void add_notes(struct report *report)
{
	const struct report_figures *figures = &report->figures;
	bool has_packages = false, has_estimates = false;

	for (unsigned flaw = 1; flaw <= report->job->flaws; flaw *= 2) {
		AUTO_BUF struct tally_buf text = { 0 };

		report_explain(report->job, flaw, "", &text);
		if (text.length > 0)
			add_note(report, tally_buf_text(&text));
	}
	for (const struct report_total *at = figures->totals.items; at < cli_end_of(figures->totals); at++) {
		AUTO_BUF struct tally_buf text = { 0 };

		has_packages |= at->sum.shared_out;
		has_estimates |= at->sum.shared_out && at->sum.estimated;
		if (!isnan(report_total(figures, &at->sum).value))
			continue;
		tally_buf_printf(
			&text, "%s has no total, since it was not counted on every node for most of the job.",
			at->name);
		add_note(report, tally_buf_text(&text));
	}
	if (has_estimates)
		add_note(report, "Memory traffic and energy are estimates. They are counted for whole "
				 "packages and whole samples, so they are divided by CPU time where jobs "
				 "shared one, and scaled over gaps.");
	else if (has_packages)
		add_note(report,
			 "Memory traffic and energy are those of the whole packages that the job had alone.");
	else if (report->query->paths.n == 0)
		add_note(report, "Memory traffic, energy and time lines need an archive (-a).");
	for (size_t i = 0; i < report->query->problems.n; i++)
		add_note(report, report->query->problems.items[i]);
}

void report_make(struct report *report, const struct tally_ctx *ctx, const struct report_query *query,
		 const struct report_job *job)
{
	*report = (struct report){ .query = query, .job = job };
	report_thresholds_load(ctx, tally_default_data_path(), &report->thresholds);
	report_formulas_init(&report->formulas, &query->ratios);
	report->figures = report_figures_of(&report->formulas, job);
	for (struct report_job node = { 0 }; report_next_node(job, &node);)
		cli_need_memory(tally_list_push(&report->nodes,
						(struct report_node){
							node.runs->node, node,
							report_figures_of(&report->formulas, &node) }) == 0);
	for (const struct report_run *run = job->runs; run < job->runs + job->n_runs; run++)
		for (size_t i = 0; i < run->counts.n; i++)
			if (run->counts.items[i].trace.points.n > report->n_samples + 1)
				report->n_samples = run->counts.items[i].trace.points.n - 1;
	report->work = choose_work(report);
	report_find(report);
	add_notes(report);
}

void report_free(struct report *report)
{
	for (size_t i = 0; i < report->nodes.n; i++)
		report_figures_free(&report->nodes.items[i].figures);
	for (size_t i = 0; i < report->findings.n; i++)
		free(report->findings.items[i].evidence);
	free(report->nodes.items);
	free(report->findings.items);
	cli_names_free(&report->notes);
	report_figures_free(&report->figures);
	report_formulas_free(&report->formulas);
}

static void add_row(report_rows *rows, const char *title, const char *symbol, struct tally_quantity quantity)
{
	bool is_whole = !symbol[0] && !quantity.estimated && quantity.value < 1000 &&
			quantity.value == round(quantity.value);

	cli_need_memory(
		tally_list_push(
			rows, (struct report_row){ title, is_whole ? report_format_whole(quantity.value)
								   : report_format(symbol, quantity) }) == 0);
}

report_rows report_totals(const struct report *report)
{
	const struct report_figures *figures = &report->figures;
	report_rows rows = { 0 };

	if (!isnan(report_cpu_seconds(figures).value))
		cli_need_memory(
			tally_list_push(&rows, (struct report_row){
						       "CPU time",
						       report_format_duration(
							       report_cpu_seconds(figures).value) }) == 0);
	if (!isnan(report_wasted_core_hours(figures).value))
		add_row(&rows, "core-hours wasted", "", report_wasted_core_hours(figures));
	for (const struct report_total *at = figures->totals.items; at < cli_end_of(figures->totals); at++) {
		struct tally_quantity total = report_total(figures, &at->sum);
		bool is_energy =
			tally_starts_with(at->name, "energy.") || tally_starts_with(at->name, "RAPL_");

		total.value /= is_energy ? 1e6 : 1;
		add_row(&rows, at->name,
			is_energy				 ? "J"
			: tally_starts_with(at->name, "memory.") ? "B"
								 : "",
			total);
	}
	return rows;
}

void report_title(const struct report *report, struct tally_buf *out)
{
	const struct report_job *job = report->job;

	tally_buf_printf(out, "%s%s", job->id[0] ? "Job " : "Whole-node job", job->id);
	if (job->user[0])
		tally_buf_printf(out, " of %s", job->user);
}

void report_subtitle(const struct report *report, struct tally_buf *out)
{
	const struct report_job *job = report->job;

	tally_buf_printf(out, "%zu node%s", job->n_nodes, job->n_nodes == 1 ? "" : "s");
	if (!isnan(report->figures.cpus))
		tally_buf_printf(out, ", %.0f CPU%s", report->figures.cpus,
				 report->figures.cpus == 1 ? "" : "s");
	tally_buf_printf(out, ", from %s to %s (%s)", report_format_time(job->start).text,
			 report_format_time(job->end).text,
			 report_format_duration(job->end - job->start).text);
	tally_buf_printf(out, "%s%s", job->has_ended ? "" : ", still running at the last sample",
			 job->flaws & REPORT_INCOMPLETE ? ". The record is incomplete; see the notes." : ".");
}
