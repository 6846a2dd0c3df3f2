/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -x and -j: the columns and keys of `perf stat`, for the scripts that read those. */

#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/figures.h"
#include "cli/stat/metrics.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <math.h>
#include <string.h>
#include <time.h>

/* One line of either format, as it is put together. */
struct line {
	const struct stat_session *session;
	const struct stat_report *report;
	FILE *out;
	const char *separator; /* NULL for JSON */
	unsigned n_fields;
};

static void start_field(struct line *line, const char *key)
{
	if (line->separator)
		fputs(line->n_fields ? line->separator : "", line->out);
	else
		fprintf(line->out, "%s\"%s\" : ", line->n_fields ? ", " : "{", key);
	line->n_fields++;
}

static void put_text(struct line *line, const char *key, const char *text)
{
	struct json_object *string = cli_json_text(text);

	start_field(line, key);
	fputs(cli_allocated((char *)(line->separator ? json_object_get_string(string)
						     : json_object_to_json_string_ext(
							       string, JSON_C_TO_STRING_NOSLASHESCAPE))),
	      line->out);
	json_object_put(string);
}

/* perf's CSV has no quotes, so a name that the counted program chose must not hold the separator. */
static void put_foreign_text(struct line *line, const char *key, const char *text)
{
	AUTO_FREE char *copy = cli_allocated(strdup(text));

	for (char *at = copy; line->separator && (at = strstr(at, line->separator)); at++)
		*at = '_';
	put_text(line, key, copy);
}

static void put_number(struct line *line, const char *key, int decimals, double value)
{
	start_field(line, key);
	fprintf(line->out, "%.*f", decimals, value);
}

/* perf's JSON has these in quotes, with six decimals. */
static void put_value(struct line *line, const char *key, int decimals, double value)
{
	char text[400];

	snprintf(text, sizeof(text), "%.*f", line->separator ? decimals : 6, value);
	put_text(line, key, !isnan(value) ? text : line->separator ? "" : "nan");
}

static void start_line(struct line *line, size_t index)
{
	const struct stat_options *options = &line->session->options;
	const struct stat_place *place = &line->session->places.items[index];

	line->n_fields = 0;
	if (!isnan(line->report->time_s))
		put_number(line, "interval", 9, line->report->time_s);
	else if (options->interval_ns && line->separator)
		put_text(line, "interval", "summary");
	if (options->split == STAT_BY_CPU)
		put_text(line, "cpu", place->label + (line->separator ? 0 : strlen("CPU")));
	else if (options->split)
		put_foreign_text(line, stat_split_names[options->split], place->label);
	if (options->split > STAT_BY_CPU)
		put_number(line, "aggregate-number", 0, (double)tally_cpuset_count(place->cpus));
}

static void end_line(struct line *line, double value, int decimals, const char *unit)
{
	put_value(line, "metric-value", decimals, value);
	put_text(line, "metric-unit", unit);
	fputs(line->separator ? "\n" : "}\n", line->out);
}

static void end_with_figure(struct line *line, const struct stat_figure *figure)
{
	static const char *const wording[][2] = {
		{ "ipc", "insn per cycle" },
		{ "branch_miss", "of all branches" },
		{ "cache_miss", "of all cache refs" },
		{ "l1d_load_miss", "of all L1-dcache accesses" },
		{ "llc_load_miss", "of all LL-cache accesses" },
		{ "stall_frontend", "frontend cycles idle" },
		{ "stall_backend", "backend cycles idle" },
	};
	const char *unit = figure->metric ? figure->metric->unit : "",
		   *label = figure->metric ? figure->name : figure->formula->label;
	AUTO_FREE char *text = NULL;

	for (size_t i = 0; i < TALLY_COUNT_OF(wording) && figure->formula; i++)
		label = strcmp(figure->name, wording[i][0]) == 0 ? wording[i][1] : label;
	cli_need_memory(asprintf(&text, "%s%s%s", unit, *unit ? "  " : "", label) >= 0);
	for (char *comma; figure->formula && (comma = strchr(text, ','));) /* "per 1,000" */
		memmove(comma, comma + 1, strlen(comma));
	end_line(line, stat_figure_shown(figure), 3, text);
}

/* A row with no ratio of its own gets its rate per second of CPU time. */
static void end_with_rate(struct line *line, const struct stat_row *row)
{
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
	const struct stat_session *session = line->session;
	double rate = NAN;
	size_t unit = 0;

	for (size_t i = 0; i < session->events.n && !isfinite(rate) && stat_row_is_sound(row) &&
			   !*stat_event_unit(row->event);
	     i++)
		if (stat_event_is_clock(session->events.items[i]))
			rate = row->values.mean * TALLY_SECOND /
			       stat_sum(line->report, row->place, session->events.items[i]).value;
	for (; rate >= 1000 && unit + 1 < TALLY_COUNT_OF(units); unit++)
		rate /= 1000;
	end_line(line, isfinite(rate) ? rate : (double)NAN, 3, isfinite(rate) ? units[unit] : "");
}

/* These formats cannot mark a value as incomplete. */
static void put_count(struct line *line, const struct stat_row *row)
{
	const struct stat_quality *quality = &row->quality;
	bool is_clock = stat_event_is_clock(row->event);
	bool is_unsupported =
		quality->state == TALLY_REFUSED && quality->code != -ENOSPC && quality->code != -EBUSY;
	char text[32];

	snprintf(text, sizeof(text), "%" PRIu64 "%s", row->count, line->separator ? "" : ".000000");
	if (!stat_row_is_sound(row))
		put_text(line, "counter-value", is_unsupported ? "<not supported>" : "<not counted>");
	else if (is_clock)
		put_value(line, "counter-value", 2, row->values.mean / 1e6);
	else if (stat_row_is_integer(row))
		put_text(line, "counter-value", text);
	else
		put_value(line, "counter-value", row->event->event && row->event->event->scale != 1 ? 2 : 0,
			  row->values.mean);
	put_text(line, "unit", is_clock ? "msec" : row->event->tool ? "ns" : stat_event_unit(row->event));
}

static void put_row(struct line *line, const struct stat_row *row)
{
	const struct stat_session *session = line->session;
	const char *cgroup = session->places.items[row->place].cgroup;
	double error = stat_series_deviation(&row->values) / sqrt(row->values.n) / row->values.mean;
	AUTO_FREE char *name = NULL;

	cli_need_memory(asprintf(&name, "%s%s", row->event->name, row->event->user_only ? ":u" : "") >= 0);
	start_line(line, row->place);
	put_count(line, row);
	put_text(line, "event", name);
	if (session->cgroups.n > 0)
		put_foreign_text(line, "cgroup", cgroup ? cgroup : session->cgroups.items[0]);
	if (session->options.repeat > 1) {
		put_number(line, "variance", 2, isfinite(error) ? 100 * error : 0);
		fputs(line->separator ? "%" : "", line->out);
	}
	put_number(line, "event-runtime", 0, row->running_ns.mean);
	put_number(line, "pcnt-running", 2, isnan(row->quality.duty) ? 0 : 100 * row->quality.duty);
}

static void put_lone_figure(struct line *line, const struct stat_figure *figure)
{
	const struct stat_session *session = line->session;

	start_line(line, figure->place == STAT_ALL_PLACES ? 0 : figure->place);
	for (int i = 0; line->separator && i < 5 + (session->cgroups.n > 0) + (session->options.repeat > 1);
	     i++)
		start_field(line, NULL);
	end_with_figure(line, figure);
}

void stat_print_as_perf(const struct stat_session *session, const struct stat_report *report)
{
	const struct stat_output *output = &session->output;
	struct line line = { session, report, output->file, .separator = session->options.separator };
	char date[32];

	if (output->path && line.separator && !output->has_printed)
		fprintf(line.out, "# started on %s\n", ctime_r(&output->started_at, date));
	if (isnan(report->time_s) && session->options.interval_ns && !session->options.summary)
		return;

	struct stat_results results = stat_results_of(session, report);

	for (size_t i = 0; i < results.rows.n; i++) {
		const struct stat_row *row = results.rows.items[i];
		const struct stat_figure *figure = stat_next_beside(&results, row, NULL);

		put_row(&line, row);
		if (figure)
			end_with_figure(&line, figure);
		else
			end_with_rate(&line, row);
		while (figure && (figure = stat_next_beside(&results, row, figure)))
			put_lone_figure(&line, figure);
	}
	for (size_t i = 0; i < results.figures.n; i++) {
		const struct stat_figure *figure = &results.figures.items[i];

		if (!figure->beside && (figure->place != STAT_ALL_PLACES || !stat_is_split(session)))
			put_lone_figure(&line, figure);
	}
	stat_results_free(&results);
}
