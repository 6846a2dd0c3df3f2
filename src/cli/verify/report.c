/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What verify found, as a table or as JSON. */
#include "base/text.h"
#include "build-config.h"
#include "cli/cli.h"
#include "cli/verify/verify.h"

#include <inttypes.h>
#include <json.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define LIST_COLUMNS 100

static const char *const outcomes[] = {
	[VERIFY_OK] = "ok", [VERIFY_OFF] = "off", [VERIFY_SKIPPED] = "skipped"
};

size_t verify_count(const struct verify_session *session, enum verify_outcome outcome)
{
	size_t n = 0;

	for (size_t i = 0; i < session->rows.n; i++)
		n += session->rows.items[i].outcome == outcome;
	return n;
}

static void print_line(const char *format, ...) TALLY_PRINTF(1, 2);
static void print_line(const char *format, ...)
{
	AUTO_FREE char *line = NULL;
	va_list arguments;

	va_start(arguments, format);
	cli_need_memory(vasprintf(&line, format, arguments) >= 0);
	va_end(arguments);
	puts(tally_make_printable(line));
}

static void print_counts(const struct verify_session *session)
{
	putchar('\n');
	print_line("%-18s %-31s %11s %11s %9s  %s", "METRIC", "KERNEL", "EXPECTED", "COUNTED", "ERROR",
		   "RESULT");
	for (const struct verify_row *row = session->rows.items; row < tally_list_end(&session->rows);
	     row++) {
		char kernel[128];

		if (row->outcome == VERIFY_SKIPPED)
			continue;
		snprintf(kernel, sizeof(kernel), "%s%s%s", row->kernel->name, row->pmu ? ", " : "",
			 row->pmu ?: "");
		print_line("%-18s %-31s %11" PRIu64 " %11" PRIu64 " %+8.2f%%  %s", row->metric, kernel,
			   row->expected, row->counted, 100 * row->error,
			   row->outcome == VERIFY_OK ? "ok" : "OFF");
	}
}

static bool is_skipped_for(const struct verify_row *row, const char *reason)
{
	return row->outcome == VERIFY_SKIPPED && strcmp(row->why_skipped.text, reason) == 0;
}

/* The metrics that are skipped for this row's reason, unless an earlier row has it. */
static void print_skipped_like(const struct verify_session *session, const struct verify_row *first)
{
	const char *reason = first->why_skipped.text, *last = NULL;
	int column = 0;

	for (const struct verify_row *row = session->rows.items; row < tally_list_end(&session->rows);
	     row++) {
		if (!is_skipped_for(row, reason) || row->metric == last)
			continue;
		if (row < first)
			return;
		if (column + (int)strlen(row->metric) > LIST_COLUMNS)
			column = printf("\n") - 1;
		column += printf("%s%s", column ? " " : "  ", row->metric);
		last = row->metric;
	}
	putchar('\n');
	print_line("    %s", reason);
}

static void print_formulas_that_are_off(const struct verify_session *session)
{
	const char *last = NULL;

	for (const struct verify_row *row = session->rows.items; row < tally_list_end(&session->rows);
	     row++) {
		if (row->outcome == VERIFY_OFF && row->metric != last) {
			print_line("%s is off: %s", row->metric, row->event->description);
			last = row->metric;
		}
	}
}

void verify_print_table(const struct verify_session *session)
{
	size_t ok = verify_count(session, VERIFY_OK), off = verify_count(session, VERIFY_OFF);
	const char *cpu = tally_machine_cpu_id(session->machine);
	struct utsname system = { 0 };

	uname(&system);
	print_line("CPU %s, Linux %s on %s, pmtally " TALLY_VERSION, *cpu ? cpu : "unknown", system.release,
		   system.machine);
	if (ok + off > 0)
		print_counts(session);
	if (ok + off < session->rows.n)
		puts("\nCould not try:");
	for (size_t i = 0; i < session->rows.n; i++)
		if (session->rows.items[i].outcome == VERIFY_SKIPPED)
			print_skipped_like(session, &session->rows.items[i]);
	putchar('\n');
	print_formulas_that_are_off(session);
	printf("%zu ok, %zu off, %zu skipped.%s\n", ok, off, session->rows.n - ok - off,
	       off > 0	 ? " Do not rely on a metric that is off. Report it, with 'pmtally verify --json'."
	       : ok == 0 ? " Nothing was verified."
			 : "");
}

static struct json_object *count_json(bool known, uint64_t count)
{
	return known ? cli_allocated(json_object_new_int64((int64_t)TALLY_MIN(count, (uint64_t)INT64_MAX)))
		     : NULL;
}

static struct json_object *row_json(const struct verify_row *row)
{
	struct json_object *object = cli_json_object();
	bool counted = row->outcome != VERIFY_SKIPPED;

	cli_json_set(object, "metric", cli_json_text(row->metric));
	cli_json_set(object, "kernel", cli_json_text(row->kernel ? row->kernel->name : NULL));
	cli_json_set(object, "pmu", cli_json_text(row->pmu));
	cli_json_set(object, "result", cli_json_text(outcomes[row->outcome]));
	cli_json_set(object, "expected", count_json(row->kernel, row->expected));
	cli_json_set(object, "counted", count_json(counted, row->counted));
	cli_json_set(object, "error", counted ? cli_json_number(row->error) : NULL);
	cli_json_set(object, "tolerance", row->kernel ? cli_json_number(row->kernel->tolerance) : NULL);
	cli_json_set(object, "formula", cli_json_text(row->event ? row->event->description : NULL));
	cli_json_set(object, "reason", cli_json_text(counted ? NULL : row->why_skipped.text));
	return object;
}

void verify_print_json(const struct verify_session *session)
{
	struct json_object *document = cli_json_object(), *checks = cli_json_array();
	const char *cpu = tally_machine_cpu_id(session->machine);
	struct utsname system = { 0 };

	uname(&system);
	cli_json_set(document, "version", count_json(true, 1));
	cli_json_set(document, "pmtally", cli_json_text(TALLY_VERSION));
	cli_json_set(document, "cpu_id", cli_json_text(*cpu ? cpu : NULL));
	cli_json_set(document, "architecture", cli_json_text(system.machine));
	cli_json_set(document, "linux", cli_json_text(system.release));
	for (enum verify_outcome outcome = VERIFY_OK; outcome <= VERIFY_SKIPPED; outcome++)
		cli_json_set(document, outcomes[outcome], count_json(true, verify_count(session, outcome)));
	for (size_t i = 0; i < session->rows.n; i++)
		cli_json_append(checks, row_json(&session->rows.items[i]));
	cli_json_set(document, "checks", checks);
	cli_json_print(document);
}
