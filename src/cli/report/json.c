/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/report.h"

#include <json-c/json.h>
#include <math.h>

#define MOST_POINTS 120

static struct json_object *text_or_null(const char *text)
{
	return cli_json_text(text[0] ? text : NULL);
}

static struct json_object *boolean(bool value)
{
	return cli_allocated(json_object_new_boolean(value));
}

static struct json_object *count_json(double value)
{
	return value >= 0 && value < 0x1p63 ? cli_allocated(json_object_new_int64(llround(value)))
					    : cli_json_number(value);
}

static struct json_object *quantity_json(struct tally_quantity quantity)
{
	struct json_object *object = cli_json_object();

	cli_json_set(object, "value", cli_json_number(quantity.value));
	cli_json_set(object, "estimated", boolean(quantity.estimated));
	return object;
}

static void add_ratios(struct json_object *ratios, const struct report_figures *figures)
{
	const struct tally_ratios *all = figures->formulas->ratios;

	for (enum report_measure measure = 0; measure <= REPORT_POWER; measure++)
		cli_json_set(ratios, report_measures[measure].key,
			     quantity_json(report_measure(figures, measure)));
	for (size_t i = 0; i < all->ratios.n; i++) {
		const char *name = all->ratios.items[i]->name;
		struct tally_quantity ratio = report_ratio(figures, name);

		if (!isnan(ratio.value) && !json_object_object_get_ex(ratios, name, NULL))
			cli_json_set(ratios, name, quantity_json(ratio));
	}
}

/* What a job and each of its nodes have alike. */
static struct json_object *add_figures(struct json_object *object, const struct report_job *job,
				       const struct report_figures *figures)
{
	AUTO_BUF struct tally_buf reason = { 0 };
	bool is_short = job->flaws & REPORT_INCOMPLETE,
	     has_start = figures->elapsed_s > 0 || !(job->flaws & REPORT_START_GUESSED);

	report_explain(job, REPORT_EXPLAINED, " ", &reason);
	cli_need_memory(!reason.failed);
	cli_json_set(object, "start", has_start ? cli_json_number(job->start) : NULL);
	cli_json_set(object, "end", job->has_ended ? cli_json_number(job->end) : NULL);
	cli_json_set(object, "elapsed", has_start ? cli_json_number(figures->elapsed_s) : NULL);
	cli_json_set(object, "complete",
		     is_short || !(job->flaws & REPORT_UNVOUCHED) ? boolean(!is_short) : NULL);
	cli_json_set(object, "reason", text_or_null(tally_buf_text(&reason)));
	cli_json_set(object, "cpus", count_json(figures->cpus));
	cli_json_set(object, "cpu_time", cli_json_number(report_cpu_seconds(figures).value));
	cli_json_set(object, "wasted_core_hours", cli_json_number(report_wasted_core_hours(figures).value));

	struct json_object *counts = cli_json_set(object, "counts", cli_json_object());
	struct json_object *estimated = cli_json_set(object, "estimated", cli_json_array());

	for (const struct report_total *at = figures->totals.items; at < cli_end_of(figures->totals); at++) {
		struct tally_quantity total = report_total(figures, &at->sum);

		cli_json_set(counts, at->name, count_json(total.value));
		if (total.estimated && !isnan(total.value))
			cli_json_append(estimated, cli_json_text(at->name));
	}
	add_ratios(cli_json_set(object, "ratios", cli_json_object()), figures);
	return object;
}

static struct json_object *add_job(struct json_object *object, const struct report_job *job,
				   const struct report_figures *figures)
{
	cli_json_set(object, "id", text_or_null(job->id));
	cli_json_set(object, "scheduler", text_or_null(job->scheduler));
	cli_json_set(object, "user", text_or_null(job->user));
	cli_json_set(object, "uid", count_json(job->uid));

	struct json_object *nodes = cli_json_set(object, "nodes", cli_json_array());

	for (struct report_job node = { 0 }; report_next_node(job, &node);)
		cli_json_append(nodes, cli_json_text(node.runs->node));
	return add_figures(object, job, figures);
}

struct json_object *report_job_json(const struct report_job *job, const struct report_figures *figures)
{
	return add_job(cli_json_object(), job, figures);
}

static struct json_object *texts_json(const cli_names *texts)
{
	struct json_object *array = cli_json_array();

	for (size_t i = 0; i < texts->n; i++)
		cli_json_append(array, cli_json_text(texts->items[i]));
	return array;
}

struct json_object *report_problems_json(const struct report_query *query)
{
	return texts_json(&query->problems);
}

static void add_findings(struct json_object *array, const struct report *report)
{
	for (size_t i = 0; i < report->findings.n; i++) {
		const struct report_finding *finding = &report->findings.items[i];
		struct json_object *object = cli_json_append(array, cli_json_object());

		cli_json_set(object, "kind", cli_json_text(finding->kind));
		cli_json_set(object, "title", cli_json_text(finding->title));
		cli_json_set(object, "evidence", cli_json_text(finding->evidence));
		cli_json_set(object, "advice", cli_json_text(finding->advice));
	}
}

static void add_measure(struct json_object *imbalance, struct json_object *lines, const struct report *report,
			enum report_measure measure)
{
	struct report_spread spread = report_spread_of(report, measure);
	struct json_object *line = cli_json_set(lines, report_measures[measure].key, cli_json_array());
	size_t n = TALLY_MIN(report->n_samples, MOST_POINTS);
	double values[MOST_POINTS];

	report_time_line(&report->formulas, report->job, measure, report->job->start, report->job->end, n,
			 values);
	for (size_t i = 0; i < n; i++)
		cli_json_append(line, cli_json_number(values[i]));
	if (spread.lowest)
		cli_json_set(imbalance, report_measures[measure].key, cli_json_number(spread.imbalance));
}

struct json_object *report_json(const struct report *report)
{
	struct json_object *object = cli_json_object();

	cli_json_set(object, "version", count_json(REPORT_JSON_VERSION));
	add_job(object, report->job, &report->figures);

	struct json_object *nodes = cli_json_set(object, "per_node", cli_json_object());
	struct json_object *imbalance = cli_json_set(object, "imbalance", cli_json_object());
	struct json_object *lines = cli_json_set(object, "time_lines", cli_json_object());

	for (const struct report_node *node = report->nodes.items; node < cli_end_of(report->nodes); node++)
		add_figures(cli_json_set(nodes, node->name, cli_json_object()), &node->job, &node->figures);
	for (enum report_measure measure = 0; measure < REPORT_N_MEASURES; measure++)
		if (report_has(report, measure))
			add_measure(imbalance, lines, report, measure);
	add_findings(cli_json_set(object, "findings", cli_json_array()), report);
	cli_json_set(object, "notes", texts_json(&report->notes));
	cli_json_set(object, "problems", report_problems_json(report->query));
	return object;
}
