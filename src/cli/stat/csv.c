/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/figures.h"
#include "cli/stat/metrics.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define HEADING "time,kind,name,cpu,value,unit,stddev,runs,duty,state,complete,user_only,reason\n"

struct sheet {
	const struct stat_session *session;
	FILE *out;
	const struct stat_report *report;
	const char *region; /* NULL for none */
};

/* Each of these ends its field with a comma, or with `end`. A spreadsheet must not take text for a formula.
 */
static void put_text(FILE *out, const char *text, char end)
{
	AUTO_FREE char *copy = cli_allocated(strdup(text ? text : ""));
	bool needs_quotes = strpbrk(tally_make_printable(copy), ",\"");

	fputs(needs_quotes ? "\"" : "", out);
	fputs(copy[0] && strchr("=+-@", copy[0]) ? "'" : "", out);
	for (const char *at = copy; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	fprintf(out, "%s%c", needs_quotes ? "\"" : "", end);
}

static void put_number(FILE *out, double value)
{
	if (isfinite(value))
		fprintf(out, "%.15g", value);
	fputc(',', out);
}

/* The first four fields. The fourth has the region, the cgroup and the CPUs or thread, with ':' between. */
static void put_start(const struct sheet *sheet, const char *kind, const char *name, size_t place)
{
	const struct stat_session *session = sheet->session;
	const struct stat_place *at = place == STAT_ALL_PLACES ? NULL : &session->places.items[place];
	const char *pieces[] = { sheet->region, at ? at->cgroup : NULL,
				 at ? at->label + (session->options.split == STAT_BY_CPU ? strlen("CPU") : 0)
				    : NULL };
	AUTO_BUF struct tally_buf where = { 0 };

	for (size_t i = 0; i < TALLY_COUNT_OF(pieces); i++)
		if (pieces[i] && pieces[i][0])
			tally_buf_printf(&where, "%s%s", where.length ? ":" : "", pieces[i]);
	cli_need_memory(!where.failed);
	put_number(sheet->out, sheet->report->time_s);
	fprintf(sheet->out, "%s%s,", sheet->region ? "region_" : "", kind);
	put_text(sheet->out, name, ',');
	put_text(sheet->out, tally_buf_text(&where), ',');
}

static void put_row(const struct sheet *sheet, const struct stat_row *row)
{
	FILE *out = sheet->out;

	put_start(sheet, "event", row->event->name,
		  stat_event_is_placeless(row->event) ? STAT_ALL_PLACES : row->place);
	if (stat_row_is_integer(row))
		fprintf(out, "%" PRIu64 ",", row->count);
	else
		put_number(out, row->values.n ? row->values.mean : (double)NAN);
	put_text(out, stat_event_unit(row->event), ',');
	put_number(out, stat_series_deviation(&row->values));
	put_number(out, row->values.n);
	put_number(out, row->quality.duty);
	fprintf(out, "%s,%d,%d,", tally_state_name(row->quality.state), !row->quality.incomplete,
		row->event->user_only);
	put_text(out, row->quality.reason, '\n');
}

static void put_figure(const struct sheet *sheet, const struct stat_figure *figure)
{
	const char *split = stat_split_names[sheet->session->options.split];
	bool is_of_all = figure->place == STAT_ALL_PLACES;
	char kind[32];

	snprintf(kind, sizeof(kind), "%s%s%s",
		 is_of_all ? ""
		 : split   ? split
			   : "cgroup",
		 is_of_all ? "" : "_", figure->metric ? "metric" : "ratio");
	put_start(sheet, kind, figure->name, figure->place);
	put_number(sheet->out, figure->result.value);
	put_text(sheet->out, figure->metric ? figure->metric->unit : NULL, ',');
	fprintf(sheet->out, ",,,%s,,,",
		figure->reason
			? ""
			: tally_state_name(figure->result.estimated ? TALLY_MULTIPLEXED : TALLY_EXACT));
	put_text(sheet->out, figure->reason, '\n');
}

static void put_series(const struct sheet *sheet, const char *kind, const char *name,
		       const struct stat_series *series, const char *unit)
{
	put_start(sheet, kind, name, STAT_ALL_PLACES);
	fprintf(sheet->out, "%.15g,%s,", series->mean, unit);
	put_number(sheet->out, stat_series_deviation(series));
	fprintf(sheet->out, "%u,,,,,\n", series->n);
}

static void put_note(const struct sheet *sheet, const char *kind, const char *text)
{
	put_start(sheet, kind, NULL, STAT_ALL_PLACES);
	fputs(",,,,,,,,", sheet->out);
	put_text(sheet->out, text, '\n');
}

static void put_report(const struct sheet *sheet)
{
	struct stat_results results = stat_results_of(sheet->session, sheet->report);
	AUTO_BUF struct tally_buf conclusion = { 0 };

	for (size_t i = 0; i < results.rows.n; i++)
		put_row(sheet, results.rows.items[i]);
	for (size_t i = 0; i < results.figures.n; i++)
		put_figure(sheet, &results.figures.items[i]);
	stat_results_free(&results);
	for (struct stat_imbalance imbalance = { 0 };
	     stat_next_imbalance(sheet->session, sheet->report, &imbalance);) {
		put_start(sheet, "imbalance", imbalance.event->name, imbalance.most->place);
		fprintf(sheet->out, "%.15g,,,,,,,,\n", imbalance.ratio);
	}
	put_series(sheet, "time", "elapsed", &sheet->report->elapsed_s, "s");
	stat_topdown_conclude(sheet->session, sheet->report, &conclusion);
	if (conclusion.length)
		put_note(sheet, "bottleneck", conclusion.text);
}

void stat_print_csv(const struct stat_session *session, const struct stat_report *report)
{
	struct sheet sheet = { session, session->output.file, .report = report };

	if (!session->output.has_printed && !session->output.continues)
		fputs(HEADING, sheet.out);
	put_report(&sheet);
	if (!isnan(report->time_s))
		return;
	for (size_t i = 0; i < session->regions.n; i++) {
		const struct stat_region *region = &session->regions.items[i];
		struct sheet of_region = { session, sheet.out, &region->report, region->name };

		put_report(&of_region);
		put_series(&of_region, "calls", "calls", &region->calls, "");
	}
	for (size_t i = 0; i < session->notes.n; i++)
		put_note(&sheet, "note", session->notes.items[i]);
}
