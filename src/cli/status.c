/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/buf.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/client.h"
#include "cli/wrap.h"

#include <fnmatch.h>
#include <json-c/json.h>
#include <libsmartcols.h>
#include <math.h>
#include <pwd.h>
#include <stdarg.h>
#include <time.h>

static const char help[] = "Usage: pmtally status [OPTION...] [PATTERN...]\n\n"
			   "Show each event's state, its duty cycle, and who enabled it. If an event is\n"
			   "multiplexed or has no value, show the reason.\n"
			   "A PATTERN is a glob or any part of a name, in any letter case.\n\n"
			   "Options:\n"
			   "  -h, --host HOST  the pmcd to ask (default: the local one)\n"
			   "  -A, --all        also show on-demand events that are not enabled\n"
			   "      --json       print JSON\n"
			   "      --help       show this help\n"
			   "  -V, --version    show the version\n\n"
			   "Examples:\n"
			   "  pmtally status\n"
			   "  pmtally status TOT_INS 'tally.cpu.*'\n"
			   "  pmtally status --json | jq '.events[] | select(.state != \"exact\")'\n\n"
			   "Exit status: 0; 1 if the agent does not answer or no event matches; 2 for a\n"
			   "usage error. See pmtally-status(1).\n";

enum {
	HOLDERS = CLI_N_COLUMNS,
	PID,
	CONFIG,
	RELEASED_TO,
	ACCOUNTING,
	WHY_NOT_BPF,
	N_METRICS
};

struct status {
	const char *host;
	bool all, json;
	char **patterns; /* ends with NULL */
	struct cli_metric metrics[N_METRICS];
	TALLY_LIST(const struct cli_value *) rows; /* of CLI_STATE, by name */
};

static const char *text_in(const struct status *status, int column, const struct cli_value *row)
{
	const struct cli_value *value = cli_metric_value(&status->metrics[column], row ? row->instance : -1);

	return value && value->text && value->text[0] ? value->text : NULL;
}

static double number_in(const struct status *status, int column, const struct cli_value *row)
{
	const struct cli_value *value = cli_metric_value(&status->metrics[column], row ? row->instance : -1);

	return value && (column != CLI_SINCE || value->number > 0) ? value->number : NAN;
}

/* A metric's full name finds its event too. */
static bool matches(const char *pattern, const char *name)
{
	size_t length = strlen(name);

	return strcasestr(name, pattern) || fnmatch(pattern, name, FNM_CASEFOLD) == 0 ||
	       (strncasecmp(pattern, name, length) == 0 && pattern[length] == '.');
}

static bool is_wanted(const struct status *status, const struct cli_value *row)
{
	for (char **pattern = status->patterns; *pattern; pattern++) {
		if (matches(*pattern, row->name))
			return true;
	}
	return !status->patterns[0] && (status->all || strcmp(row->text, "idle") != 0);
}

static int by_name(const void *a, const void *b)
{
	return strverscmp((*(const struct cli_value *const *)a)->name,
			  (*(const struct cli_value *const *)b)->name);
}

static MUST_CHECK int pick_rows(struct status *status, struct tally_err *err)
{
	const struct cli_metric *states = &status->metrics[CLI_STATE];

	for (size_t i = 0; i < states->values.n; i++) {
		const struct cli_value *row = &states->values.items[i];

		if (row->text && is_wanted(status, row) && tally_list_push(&status->rows, row) < 0)
			return tally_no_memory(err);
	}
	if (status->rows.n > 0)
		qsort(status->rows.items, status->rows.n, sizeof(*status->rows.items), by_name);
	else if (status->patterns[0])
		return tally_fail(
			err, -ENOENT,
			"no event that you have access to matches '%s'; 'pmtally status --all' lists them",
			status->patterns[0]);
	return 0;
}

static void print_json(const struct status *status, const char *hostname)
{
	struct json_object *document = cli_json_object(), *events = cli_json_array();

	for (size_t i = 0; i < status->rows.n; i++) {
		const struct cli_value *row = status->rows.items[i];
		struct json_object *event = cli_json_object();

		cli_json_set(event, "name", cli_json_text(row->name));
		cli_json_set(event, "state", cli_json_text(row->text));
		cli_json_set(event, "dutycycle", cli_json_number(number_in(status, CLI_DUTY, row)));
		cli_json_set(event, "since", cli_json_number(number_in(status, CLI_SINCE, row)));
		cli_json_set(event, "gaps", cli_json_number(number_in(status, CLI_GAPS, row)));
		cli_json_set(event, "holders", cli_json_text(text_in(status, HOLDERS, row)));
		cli_json_set(event, "reason", cli_json_text(text_in(status, CLI_REASON, row)));
		cli_json_append(events, event);
	}
	cli_json_set(document, "host", cli_json_text(hostname));
	cli_json_set(document, "pid", cli_json_number(number_in(status, PID, NULL)));
	cli_json_set(document, "config", cli_json_text(text_in(status, CONFIG, NULL)));
	cli_json_set(document, "released",
		     cli_allocated(json_object_new_boolean(number_in(status, CLI_RELEASED, NULL) > 0)));
	cli_json_set(document, "released_to", cli_json_text(text_in(status, RELEASED_TO, NULL)));
	cli_json_set(document, "events", events);

	struct json_object *jobs = cli_json_set(document, "job_accounting", cli_json_object());

	cli_json_set(jobs, "method", cli_json_text(text_in(status, ACCOUNTING, NULL)));
	cli_json_set(jobs, "reason", cli_json_text(text_in(status, WHY_NOT_BPF, NULL)));
	cli_json_print(document);
}

/* The agent never waits for the user database, so it gives uids. They mean something only on its own host. */
static const char *with_user_names(const struct status *status, const char *text, struct tally_buf *out)
{
	for (const char *at; !status->host && (at = strstr(text, "uid "));) {
		char *end;
		uid_t uid = (uid_t)strtoul(at + 4, &end, 10);
		const struct passwd *user = end > at + 4 ? getpwuid(uid) : NULL;

		tally_buf_add(out, text, (size_t)((user ? at : end) - text));
		if (user)
			tally_buf_printf(out, "user %s", user->pw_name);
		text = end;
	}
	tally_buf_printf(out, "%s", text);
	return cli_allocated(out->failed ? NULL : out->text);
}

static TALLY_PRINTF(3, 4) void set_cell(struct libscols_line *line, size_t column, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	cli_need_memory(scols_line_set_data(line, column, tally_make_printable(text)) == 0);
}

static void set_age(struct libscols_line *line, size_t column, double seconds)
{
	if (isnan(seconds))
		set_cell(line, column, "-");
	else if (seconds < 120)
		set_cell(line, column, "%.0fs", floor(fmax(seconds, 0)));
	else if (seconds < 2 * 3600)
		set_cell(line, column, "%.0fm", floor(seconds / 60));
	else if (seconds < 2 * 86400)
		set_cell(line, column, "%.0fh", floor(seconds / 3600));
	else
		set_cell(line, column, "%.0fd", floor(seconds / 86400));
}

/* Many events share one long reason, so each reason is printed once, as a numbered note. */
typedef TALLY_LIST(const char *) notes;

static size_t note_number(notes *list, const char *reason)
{
	for (size_t i = 0; i < list->n; i++) {
		if (strcmp(list->items[i], reason) == 0)
			return i + 1;
	}
	cli_need_memory(tally_list_push(list, reason) == 0);
	return list->n;
}

static void fill_line(const struct status *status, const struct cli_value *row, struct libscols_line *line,
		      notes *reasons)
{
	const char *holders = text_in(status, HOLDERS, row), *reason = text_in(status, CLI_REASON, row);
	double duty = number_in(status, CLI_DUTY, row), gaps = number_in(status, CLI_GAPS, row);
	struct tally_buf named = { 0 };

	set_cell(line, 0, "%s", row->name);
	set_cell(line, 1, "%s", row->text);
	set_cell(line, 2, isnan(duty) ? "-" : "%.0f%%", duty < 1 ? fmin(100 * duty, 99) : 100);
	set_age(line, 3, status->metrics[CLI_STATE].time - number_in(status, CLI_SINCE, row));
	set_cell(line, 4, isnan(gaps) ? "-" : "%.0f", gaps);
	set_cell(line, 5, reason ? "[%zu]" : "-", reason ? note_number(reasons, reason) : 0);
	set_cell(line, 6, "%s", with_user_names(status, holders ? holders : "-", &named));
	tally_buf_free(&named);
}

static MUST_CHECK int print_table(const struct status *status, struct tally_err *err)
{
	static const char *const headings[] = { "EVENT", "STATE",  "DUTY",	"AGE",
						"GAPS",	 "REASON", "ENABLED-BY" };
	struct libscols_table *table = cli_allocated(scols_new_table());
	notes reasons = { 0 };

	errno = 0; /* libsmartcols leaves out a heading that it cannot copy, and does not say so */
	for (size_t i = 0; i < TALLY_COUNT_OF(headings); i++)
		cli_allocated(
			scols_table_new_column(table, headings[i], 0, i >= 2 && i <= 4 ? SCOLS_FL_RIGHT : 0));
	for (size_t i = 0; i < status->rows.n; i++)
		fill_line(status, status->rows.items[i], cli_allocated(scols_table_new_line(table, NULL)),
			  &reasons);
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER); /* it would drop columns */

	bool failed = scols_table_set_column_separator(table, "  ") < 0 || scols_print_table(table) < 0 ||
		      errno == ENOMEM;

	for (size_t i = 0; i < reasons.n && !failed; i++) {
		if (i == 0)
			putchar('\n');
		cli_print_wrapped(printf("[%zu] ", i + 1), reasons.items[i]);
	}
	scols_unref_table(table);
	free(reasons.items);
	return failed ? tally_no_memory(err) : 0;
}

static void print_accounting(const struct status *status)
{
	const char *method = text_in(status, ACCOUNTING, NULL), *reason = text_in(status, WHY_NOT_BPF, NULL);
	char line[2048];

	if (method && strcmp(method, "bpf") == 0) {
		cli_print_wrapped(0, "Jobs: counted with BPF, on the node's own counters.");
	} else if (method && reason) {
		snprintf(line, sizeof(line), "Jobs: %s, because %s.",
			 strcmp(method, "kernel") == 0 ? "counted with counters of their own" : "not counted",
			 reason);
		cli_print_wrapped(0, line);
	}
}

static MUST_CHECK int print_text(const struct status *status, const char *hostname, struct tally_err *err)
{
	const char *config = text_in(status, CONFIG, NULL), *released_to = text_in(status, RELEASED_TO, NULL);
	char line[2048];

	snprintf(line, sizeof(line), "Agent %.0f on %s, with %s.", number_in(status, PID, NULL), hostname,
		 config ? config : "the default set");
	cli_print_wrapped(0, line);
	if (number_in(status, CLI_RELEASED, NULL) > 0) {
		struct tally_buf named = { 0 };

		snprintf(line, sizeof(line), "The hardware counters are released to %s.",
			 with_user_names(status, released_to ? released_to : "another user", &named));
		cli_print_wrapped(0, line);
		tally_buf_free(&named);
	}
	print_accounting(status);
	putchar('\n');
	if (status->rows.n > 0)
		return print_table(status, err);
	puts("No event that you have access to is being counted.");
	return 0;
}

static MUST_CHECK int report(struct status *status, struct cli_client *client, struct tally_err *err)
{
	const char *hostname = cli_client_hostname(client);
	int rc = cli_client_fetch(client, status->metrics, N_METRICS, err);

	if (rc < 0)
		return rc;
	if (status->metrics[CLI_STATE].code < 0)
		return tally_fail(err, -ENOENT,
				  "pmtally's agent does not answer on %s (%s); run 'pmtally doctor' there",
				  hostname, pmErrStr(status->metrics[CLI_STATE].code));
	rc = pick_rows(status, err);
	if (rc < 0)
		return rc;
	if (!status->json)
		return print_text(status, hostname, err);
	print_json(status, hostname);
	return 0;
}

static int run(struct status *status)
{
	struct cli_client *client = NULL;
	struct tally_err err;
	int rc = cli_client_connect(status->host, &client, &err);

	cli_name_columns(status->metrics);
	status->metrics[HOLDERS].name = "tally.event.holders";
	status->metrics[PID].name = "tally.agent.pid";
	status->metrics[CONFIG].name = "tally.config.file";
	status->metrics[RELEASED_TO].name = "tally.release.holders";
	status->metrics[ACCOUNTING].name = "tally.jobs.accounting";
	status->metrics[WHY_NOT_BPF].name = "tally.jobs.accounting_reason";
	if (rc == 0)
		rc = report(status, client, &err);
	free(status->rows.items);
	cli_metrics_free(status->metrics, N_METRICS);
	cli_client_close(client);
	return rc < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : CLI_OK;
}

int cli_status(struct tally_ctx *ctx, int argc, char **argv)
{
	struct status status = { 0 };
	const struct cli_option options[] = {
		{ "host", 'h', .text = &status.host },
		{ "all", 'A', .flag = &status.all },
		{ "json", .flag = &status.json },
		{ 0 },
	};
	int exit_code = cli_parse_options(&(struct cli_syntax){ help, .options = options }, argc, argv,
					  &status.patterns);

	return exit_code == CLI_GO_ON ? run(&status) : exit_code;
}
