/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fixed columns, so that intervals line up as they come, with the names last, where any length fits. */

#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/stat.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER_SIZE 64

/* One line. Each member may be NULL. */
struct line {
	const char *value, *unit, *duty, *spread, *cpu, *name, *suffix;
};

static void put_text(FILE *out, const char *text)
{
	char *copy = cli_allocated(strdup(text ? text : ""));

	fputs(tally_make_printable(copy), out);
	free(copy);
}

static const char *or_blank(const char *text)
{
	return text ? text : "";
}

static void put_line(const struct stat_session *session, const char *time, struct line line)
{
	FILE *out = session->out;

	if (time)
		fprintf(out, "%10s ", time);
	fprintf(out, "%19s %-10s %6s ", line.value, or_blank(line.unit), or_blank(line.duty));
	if (session->options.repeat > 1)
		fprintf(out, "%8s ", or_blank(line.spread));
	if (session->options.per_cpu)
		fprintf(out, "%4s ", or_blank(line.cpu));
	fputc(' ', out);
	put_text(out, line.name);
	fprintf(out, "%s\n", or_blank(line.suffix));
}

/* Puts commas into a number, and '~' before an estimate. */
static const char *grouped(char out[NUMBER_SIZE], const char *plain, bool estimated)
{
	size_t n_digits = strspn(plain, "0123456789"), at = 0;

	if (estimated)
		out[at++] = '~';
	for (size_t i = 0; plain[i] && at + 2 < NUMBER_SIZE; i++) {
		if (i > 0 && i < n_digits && (n_digits - i) % 3 == 0)
			out[at++] = ',';
		out[at++] = plain[i];
	}
	out[at] = '\0';
	return out;
}

static const char *number(char out[NUMBER_SIZE], double value, int decimals, bool estimated)
{
	char plain[NUMBER_SIZE];

	snprintf(plain, sizeof(plain), "%.*f", decimals, value);
	return grouped(out, plain, estimated);
}

static const char *spread(char out[NUMBER_SIZE], const struct stat_series *series)
{
	if (series->n < 2)
		return NULL;
	snprintf(out, NUMBER_SIZE, "%.2f%%",
		 series->mean > 0 ? 100 * stat_series_deviation(series) / series->mean : 0);
	return out;
}

static void put_row(const struct stat_session *session, const char *time, const struct stat_row *row)
{
	char value[NUMBER_SIZE], plain[NUMBER_SIZE], duty[NUMBER_SIZE], deviation[NUMBER_SIZE], cpu[16] = "";
	struct line line = { .value = "-", .cpu = cpu, .name = row->event->name };
	const char *unit = stat_row_unit(row);
	bool estimated = row->state == TALLY_MULTIPLEXED, is_time = strcmp(unit, "nanosec") == 0;
	double mean = row->values.mean;

	if (row->cpu >= 0)
		snprintf(cpu, sizeof(cpu), "%d", row->cpu);
	if (row->values.n > 0) {
		snprintf(plain, sizeof(plain), "%" PRIu64, row->count);
		snprintf(duty, sizeof(duty), "%.1f%%", 100 * row->duty);
		if (is_time)
			line.value = number(value, mean / 1e6, 3, estimated);
		else if (stat_row_is_integer(row))
			line.value = grouped(value, plain, estimated);
		else
			line.value =
				number(value, mean, mean == trunc(mean) || mean >= 1e4 ? 0 : 2, estimated);
		line.unit = is_time ? "ms" : unit;
		line.duty = isnan(row->duty) ? NULL : duty;
		line.spread = spread(deviation, &row->values);
	}
	if (row->values.n > 0 && row->incomplete)
		line.suffix = row->event->user_only ? ":u (incomplete)" : " (incomplete)";
	else if (row->event->user_only)
		line.suffix = ":u";
	put_line(session, time, line);
}

static void put_ratios(const struct stat_session *session, const char *time, const struct stat_report *report)
{
	char value[NUMBER_SIZE], cpu[16];

	for (struct stat_ratio ratio = { 0 }; stat_next_ratio(session, report, &ratio);) {
		bool is_percent = ratio.formula->unit == TALLY_PERCENT;
		double shown = is_percent ? 100 * ratio.result.value : ratio.result.value;

		snprintf(cpu, sizeof(cpu), "%d", ratio.cpu);
		number(value, shown, shown >= 1e4 ? 0 : 2, ratio.result.estimated);
		put_line(session, time,
			 (struct line){ .value = value,
					.unit = is_percent ? "%" : NULL,
					.cpu = ratio.cpu < 0 ? NULL : cpu,
					.name = ratio.formula->label });
	}
}

static void put_title(const struct stat_session *session)
{
	const struct stat_options *options = &session->options;
	FILE *out = session->out;

	fputs("\nCounts for ", out);
	if (options->scope == STAT_SYSTEM)
		fputs("the whole machine", out);
	else if (options->scope == STAT_PROCESS)
		fprintf(out, "process %d", options->pid);
	else if (options->scope == STAT_CGROUP)
		fputs("the cgroup ", out);
	put_text(out, options->cgroup);
	for (char **word = options->command; word && *word; word++) {
		fputs(word != options->command	       ? " "
		      : options->scope == STAT_COMMAND ? "'"
						       : " during '",
		      out);
		put_text(out, *word);
	}
	fputs(options->command ? "'" : "", out);
	if (options->repeat > 1)
		fprintf(out, ", mean of %u runs",
			TALLY_MAX(session->total.elapsed_s.n / session->n_passes, 1));
	fputs(":\n\n", out);
}

static void put_reasons(const struct stat_session *session, const struct stat_report *report)
{
	const struct stat_row *last = NULL;

	for (const struct stat_row *row = report->rows.items; row < report->rows.items + report->rows.n;
	     row++) {
		if (!row->reason || (last && last->event == row->event))
			continue;
		fputs(last ? "" : "\n", session->out);
		put_text(session->out, row->event->name);
		fputs(": ", session->out);
		put_text(session->out, row->reason);
		fputc('\n', session->out);
		last = row;
	}
}

void stat_print_table(const struct stat_session *session, const struct stat_report *report)
{
	static const struct line heading = { "VALUE", "UNIT", "DUTY", "STDDEV", "CPU", "EVENT", NULL };
	char end[NUMBER_SIZE], value[NUMBER_SIZE], deviation[NUMBER_SIZE];
	const char *time = isnan(report->time_s) ? NULL : end;

	snprintf(end, sizeof(end), "%.3f", report->time_s);
	if (!time)
		put_title(session);
	if (!time || !session->has_printed)
		put_line(session, time ? "TIME" : NULL, heading);
	for (size_t i = 0; i < report->rows.n; i++)
		put_row(session, time, &report->rows.items[i]);
	if (!time)
		fputc('\n', session->out);
	put_ratios(session, time, report);
	if (time)
		return;
	put_line(session, NULL,
		 (struct line){ .value = number(value, report->elapsed_s.mean, 6, false),
				.unit = "s",
				.spread = spread(deviation, &report->elapsed_s),
				.name = "elapsed" });
	put_reasons(session, report);
}
