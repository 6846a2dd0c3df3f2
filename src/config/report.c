/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/report.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More than this is no config with errors in it, but some other file. */
#define MOST_SYNTAX_ERRORS 100

const char *tally_severity_name(enum tally_severity severity)
{
	static const char *const names[] = { "error", "refused", "warning", "note" };

	return names[severity];
}

void *tally_report_allocated(struct tally_report *report, void *pointer)
{
	report->out_of_memory |= !pointer;
	return pointer;
}

int tally_report_result(struct tally_report *report, int rc)
{
	report->out_of_memory |= rc == -ENOMEM;
	return rc;
}

static void add(struct tally_report *report, enum tally_severity severity, struct tally_position at,
		const char *message)
{
	struct tally_config *config = report->config;
	struct tally_diagnostic diagnostic = { .severity = severity, .line = at.line, .column = at.column };
	struct tally_buf text = { 0 };

	if (config->origin && at.line)
		tally_buf_printf(&text, "%s:%u:%u: ", config->origin, at.line, at.column);
	else if (config->origin)
		tally_buf_printf(&text, "%s: ", config->origin);
	tally_buf_printf(&text, "%s", message);
	diagnostic.text = tally_report_allocated(report, tally_buf_take(&text));
	if (!diagnostic.text)
		return;
	tally_make_printable(diagnostic.text);
	if (tally_report_result(report, tally_list_push(&config->diagnostics, diagnostic)) < 0)
		free(diagnostic.text);
}

void tally_report(struct tally_report *report, enum tally_severity severity, struct tally_position at,
		  const char *format, ...)
{
	char message[1400];
	va_list arguments;

	if (severity == TALLY_SYNTAX_ERROR && ++report->config->n_syntax_errors > MOST_SYNTAX_ERRORS) {
		if (report->config->n_syntax_errors == MOST_SYNTAX_ERRORS + 1)
			add(report, severity, at, "further errors are not shown; is this a perfevent.conf?");
		return;
	}
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	add(report, severity, at, message);
}

static int by_position(const void *left, const void *right)
{
	const struct tally_diagnostic *a = left, *b = right;

	if (a->line != b->line)
		return a->line < b->line ? -1 : 1;
	if (a->column != b->column)
		return a->column < b->column ? -1 : 1;
	return a->severity != b->severity ? (int)a->severity - (int)b->severity : strcmp(a->text, b->text);
}

int tally_report_finish(struct tally_report *report)
{
	struct tally_config *config = report->config;

	if (config->diagnostics.n > 1)
		qsort(config->diagnostics.items, config->diagnostics.n, sizeof(struct tally_diagnostic),
		      by_position);
	return report->out_of_memory ? -ENOMEM : 0;
}
