/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fixed columns, so that intervals line up as they come. Names and ratios are last, where any length fits. */

#include "cli/cli.h"
#include "cli/stat/against.h"
#include "cli/stat/figures.h"
#include "cli/stat/metrics.h"
#include "cli/stat/print.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define NAME_WIDTH 24

struct table {
	const struct stat_session *session;
	FILE *out;
	const char *time; /* NULL but for an interval */
	int place_width, cgroup_width;
};

/* The columns up to the name. */
struct line {
	struct stat_text value, duty, spread;
	const char *unit, *place, *cgroup;
};

static void put_columns(const struct table *table, struct line line)
{
	const struct stat_options *options = &table->session->options;

	if (table->time)
		fprintf(table->out, "%10s ", table->time);
	fprintf(table->out, "%19s ", line.value.text);
	stat_put_text(table->out, line.unit, 10);
	fprintf(table->out, " %6s ", line.duty.text);
	if (options->repeat > 1)
		fprintf(table->out, "%8s ", line.spread.text);
	if (options->split)
		fprintf(table->out, "%*s ", table->place_width, line.place ? line.place : "");
	if (options->for_each_cgroup) {
		fputc(' ', table->out);
		stat_put_text(table->out, line.cgroup, table->cgroup_width);
	}
	fputc(' ', table->out);
}

static const char *label_of(const struct stat_session *session, size_t place)
{
	return session->places.items[place].label +
	       (session->options.split == STAT_BY_CPU ? strlen("CPU") : 0);
}

static struct line line_in(const struct stat_session *session, size_t place)
{
	if (place == STAT_ALL_PLACES)
		return (struct line){ 0 };
	return (struct line){ .place = label_of(session, place),
			      .cgroup = session->places.items[place].cgroup };
}

static struct stat_text percent(double fraction, int decimals)
{
	struct stat_text out = { "" };

	if (!isnan(fraction))
		snprintf(out.text, sizeof(out.text), "%.*f%%", decimals, 100 * fraction);
	return out;
}

static struct stat_text spread(const struct stat_series *series)
{
	return percent(stat_series_deviation(series) / (series->mean > 0 ? series->mean : 1), 2);
}

static struct stat_text figure_text(const struct stat_figure *figure)
{
	double shown = stat_figure_shown(figure);

	return stat_number(shown, fabs(shown) >= 1e4 ? 0 : 2, figure->result.estimated);
}

static void put_beside(const struct table *table, const struct stat_results *results,
		       const struct stat_row *row, int taken)
{
	for (const struct stat_figure *figure = NULL; (figure = stat_next_beside(results, row, figure));
	     taken = 0) {
		if (taken == 0) {
			fputc('\n', table->out);
			put_columns(table, (struct line){ 0 });
		}
		fprintf(table->out, "%*s # %7s%s ", TALLY_MAX(NAME_WIDTH - taken, 0), "",
			figure_text(figure).text, figure->formula->unit == TALLY_PERCENT ? "%" : "");
		stat_put_text(table->out, figure->formula->label, 0);
	}
	fputc('\n', table->out);
}

static void put_row(const struct table *table, const struct stat_results *results, const struct stat_row *row)
{
	struct line line =
		line_in(table->session, stat_event_is_placeless(row->event) ? STAT_ALL_PLACES : row->place);
	bool estimated = row->quality.state == TALLY_MULTIPLEXED;
	AUTO_BUF struct tally_buf name = { 0 };
	char plain[32];

	line.value = stat_number(NAN, 0, false);
	if (row->values.n > 0) {
		snprintf(plain, sizeof(plain), "%" PRIu64, row->count);
		line.unit = stat_event_unit(row->event);
		line.value = stat_row_is_integer(row) && strcmp(line.unit, "nanosec") != 0
				     ? stat_grouped(plain, estimated)
				     : stat_amount(row->values.mean, &line.unit, estimated);
		line.duty = percent(row->quality.duty, 1);
		line.spread = spread(&row->values);
	}
	tally_buf_printf(&name, "%s%s%s", row->event->name, row->event->user_only ? ":u" : "",
			 row->values.n > 0 && row->quality.incomplete ? " (incomplete)" : "");
	put_columns(table, line);
	stat_put_text(table->out, tally_buf_text(&name), 0);
	put_beside(table, results, row, (int)name.length);
}

static void put_figure(const struct table *table, const struct stat_figure *figure)
{
	struct line line = line_in(table->session, figure->place);
	const struct stat_metric *metric = figure->metric;

	line.value = figure_text(figure);
	line.unit = metric ? metric->unit : figure->formula->unit == TALLY_PERCENT ? "%" : NULL;
	put_columns(table, line);
	fprintf(table->out, "%*s", metric && metric->level ? 2 * ((int)metric->level - 1) : 0, "");
	stat_put_text(table->out, metric ? metric->name : figure->formula->label, 0);
	fputs(metric && figure->past_threshold == 1 ? "  <- past its threshold\n" : "\n", table->out);
}

static void put_seconds(const struct table *table, const char *name, const struct stat_series *series)
{
	if (series->n == 0)
		return;
	put_columns(table, (struct line){ stat_number(series->mean, 6, false), .spread = spread(series),
					  .unit = "s" });
	fprintf(table->out, "%s\n", name);
}

static void put_imbalance(const struct table *table, const struct stat_report *report)
{
	bool is_first = true;

	for (struct stat_imbalance imbalance = { 0 }; stat_next_imbalance(table->session, report, &imbalance);
	     is_first = false) {
		struct line line = line_in(table->session, imbalance.most->place);

		if (is_first)
			fprintf(table->out, "\nImbalance, as the busiest of %u threads against their mean:\n",
				imbalance.threads.n);
		line.value = stat_number(imbalance.ratio, 2, false);
		line.unit = "times";
		put_columns(table, line);
		stat_put_text(table->out, imbalance.event->name, 0);
		fputc('\n', table->out);
	}
}

static void put_reason(FILE *out, const char *name, const char *reason, bool *is_first)
{
	fputs(*is_first ? "\n" : "", out);
	stat_put_text(out, name, 0);
	fputs(": ", out);
	stat_put_text(out, reason, 0);
	fputc('\n', out);
	*is_first = false;
}

static void put_reasons(const struct table *table, const struct stat_results *results)
{
	AUTO_FREE bool *is_told = cli_allocated(tally_array_new(table->session->events.n, sizeof(*is_told)));
	unsigned n_estimates = 0;
	bool is_first = true;

	for (size_t i = 0; i < results->rows.n; i++) {
		const struct stat_row *row = results->rows.items[i];

		if (!row->quality.reason || is_told[row->event->index])
			continue;
		is_told[row->event->index] = true;
		if (row->quality.state != TALLY_MULTIPLEXED || row->quality.incomplete || n_estimates++ == 0)
			put_reason(table->out, row->event->name, row->quality.reason, &is_first);
	}
	if (n_estimates > 1)
		fputs("The other counts marked ~ are multiplexed too; --exact avoids that by running a "
		      "command again.\n",
		      table->out);
	for (size_t i = 0; i < results->figures.n; i++)
		if (results->figures.items[i].reason)
			put_reason(table->out, results->figures.items[i].name,
				   results->figures.items[i].reason, &is_first);
}

static void put_report(const struct table *table, const struct stat_report *report)
{
	struct stat_results results = stat_results_of(table->session, report);
	AUTO_BUF struct tally_buf conclusion = { 0 };

	for (size_t i = 0; i < results.rows.n; i++)
		put_row(table, &results, results.rows.items[i]);
	if (!table->time)
		fputc('\n', table->out);
	for (size_t i = 0; i < results.figures.n; i++)
		if (!results.figures.items[i].beside)
			put_figure(table, &results.figures.items[i]);
	if (!table->time) {
		put_seconds(table, "elapsed", &report->elapsed_s);
		if (report == &table->session->total) {
			put_seconds(table, "user", &table->session->user_s);
			put_seconds(table, "system", &table->session->system_s);
		}
		put_imbalance(table, report);
		put_reasons(table, &results);
		stat_topdown_conclude(table->session, report, &conclusion);
	}
	if (conclusion.length)
		fprintf(table->out, "\n%s\n", conclusion.text);
	stat_results_free(&results);
}

static void put_target(const struct stat_session *session, FILE *out)
{
	const struct stat_options *options = &session->options;

	if (options->scope == STAT_PROCESS)
		fprintf(out, options->pids_are_threads ? "thread%.1s" : "process%s",
			options->pids.n == 1	    ? ""
			: options->pids_are_threads ? "s"
						    : "es");
	for (size_t i = 0; i < options->pids.n; i++)
		fprintf(out, "%s %d", i ? "," : "", options->pids.items[i]);
	if (options->scope == STAT_CGROUP) {
		fputs(options->for_each_cgroup ? "each cgroup" : "the cgroup ", out);
		stat_put_text(out, options->for_each_cgroup ? NULL : session->cgroups.items[0], 0);
	}
	if (options->cpu_list)
		fputs(options->scope == STAT_CGROUP ? " on CPUs " : "CPUs ", out);
	stat_put_text(out,
		      options->scope == STAT_SYSTEM && !options->cpu_list ? "the whole machine"
									  : options->cpu_list,
		      0);
}

static void put_title(const struct stat_session *session, FILE *out)
{
	const struct stat_options *options = &session->options;

	fputs("\nCounts for ", out);
	put_target(session, out);
	for (char **word = options->command; word && *word; word++) {
		fputs(word != options->command	       ? " "
		      : options->scope == STAT_COMMAND ? "'"
						       : " during '",
		      out);
		stat_put_text(out, *word, 0);
	}
	fputs(options->command ? "'" : "", out);
	if (options->repeat > 1)
		fprintf(out, ", mean of %u runs",
			TALLY_MAX(session->total.elapsed_s.n / session->n_passes, 1));
	fputs(":\n\n", out);
}

static void put_heading(struct table table)
{
	char place[16] = "";

	snprintf(place, sizeof(place), "%s", stat_split_names[table.session->options.split] ?: "");
	for (char *at = place; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	table.time = table.time ? "TIME" : NULL;
	put_columns(&table, (struct line){ { "VALUE" }, { "DUTY" }, { "STDDEV" }, "UNIT", place, "CGROUP" });
	fputs("EVENT\n", table.out);
}

static void put_region(const struct table *table, const struct stat_region *region)
{
	fputs("\nRegion '", table->out);
	stat_put_text(table->out, region->name, 0);
	fprintf(table->out, "', %.15g call%s:\n\n", region->calls.mean, region->calls.mean == 1 ? "" : "s");
	put_report(table, &region->report);
}

void stat_print_table(const struct stat_session *session, const struct stat_report *report)
{
	struct stat_text end = { "" };
	struct table table = { session, session->output.file, isnan(report->time_s) ? NULL : end.text,
			       session->options.split == STAT_BY_CPU ? 4 : 7, (int)strlen("CGROUP") };

	snprintf(end.text, sizeof(end.text), "%.3f", report->time_s);
	for (size_t i = 0; i < session->places.n && stat_is_split(session); i++) {
		table.place_width = TALLY_MAX(table.place_width, (int)strlen(label_of(session, i)));
		table.cgroup_width =
			TALLY_MAX(table.cgroup_width, (int)strlen(session->places.items[i].cgroup ?: ""));
	}
	if (!table.time)
		put_title(session, table.out);
	if (!table.time || !session->output.has_printed)
		put_heading(table);
	put_report(&table, report);
	for (size_t i = 0; i < session->regions.n && !table.time; i++)
		put_region(&table, &session->regions.items[i]);
	if (!table.time && session->earlier)
		stat_against_print(session, table.out);
}
