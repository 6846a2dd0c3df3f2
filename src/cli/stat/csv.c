/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/stat.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HEADING "time,kind,name,cpu,value,unit,stddev,runs,duty,state,complete,user_only,reason\n"

/* Each of these ends its field with a comma, or with `end`. */
static void put_text(FILE *out, const char *text, char end)
{
	char *copy = cli_allocated(strdup(text ? text : ""));
	bool needs_quotes = strpbrk(tally_make_printable(copy), ",\"");

	fputs(needs_quotes ? "\"" : "", out);
	for (const char *at = copy; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	fprintf(out, "%s%c", needs_quotes ? "\"" : "", end);
	free(copy);
}

static void put_number(FILE *out, double value)
{
	if (isfinite(value))
		fprintf(out, "%.15g", value);
	fputc(',', out);
}

static void put_row(FILE *out, const struct stat_row *row)
{
	fputs("event,", out);
	put_text(out, row->event->name, ',');
	put_number(out, row->cpu < 0 ? (double)NAN : row->cpu);
	if (stat_row_is_integer(row))
		fprintf(out, "%" PRIu64 ",", row->count);
	else
		put_number(out, row->values.n ? row->values.mean : (double)NAN);
	put_text(out, stat_row_unit(row), ',');
	put_number(out, stat_series_deviation(&row->values));
	put_number(out, row->values.n);
	put_number(out, row->duty);
	fprintf(out, "%s,%d,%d,", tally_state_name(row->state), !row->incomplete, row->event->user_only);
	put_text(out, row->reason, '\n');
}

void stat_print_csv(const struct stat_session *session, const struct stat_report *report)
{
	FILE *out = session->out;

	if (!session->has_printed)
		fputs(HEADING, out);
	for (size_t i = 0; i < report->rows.n; i++) {
		put_number(out, report->time_s);
		put_row(out, &report->rows.items[i]);
	}
	for (struct stat_ratio ratio = { 0 }; stat_next_ratio(session, report, &ratio);) {
		put_number(out, report->time_s);
		fprintf(out, "%s,%s,", ratio.cpu < 0 ? "ratio" : "cpu_ratio", ratio.name);
		put_number(out, ratio.cpu < 0 ? (double)NAN : ratio.cpu);
		fprintf(out, "%.15g,,,,,%s,,,\n", ratio.result.value,
			tally_state_name(ratio.result.estimated ? TALLY_MULTIPLEXED : TALLY_EXACT));
	}
	put_number(out, report->time_s);
	fprintf(out, "time,elapsed,,%.15g,s,", report->elapsed_s.mean);
	put_number(out, stat_series_deviation(&report->elapsed_s));
	fprintf(out, "%u,,,,,\n", report->elapsed_s.n);
	for (size_t i = 0; i < session->notes.n && isnan(report->time_s); i++) {
		fputs(",note,,,,,,,,,,,", out);
		put_text(out, session->notes.items[i], '\n');
	}
}
