/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/stat.h"

#include "cli/cli.h"
#include "cli/release/release.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void stat_note(struct stat_session *session, const char *format, ...)
{
	va_list args;
	char *note;

	va_start(args, format);
	if (vasprintf(&note, format, args) >= 0 && tally_list_push(&session->notes, note) < 0)
		free(note);
	va_end(args);
}

void stat_print(struct stat_session *session, const struct stat_report *report)
{
	enum stat_format format = session->options.format;

	if (format == STAT_JSON)
		stat_print_json(session, report);
	else if (format == STAT_CSV)
		stat_print_csv(session, report);
	else
		stat_print_table(session, report);
	fflush(session->out);
	session->has_printed = true;

	/* CSV and JSON hold the notes themselves, and a line among them would spoil them. */
	while (session->notes_printed < session->notes.n && (format == STAT_TABLE || session->out != stderr))
		cli_warn("%s", session->notes.items[session->notes_printed++]);
}

/* A default event that the PMU turns out not to have is of no interest. */
static void drop_unsupported_defaults(struct stat_session *session)
{
	for (size_t i = session->total.rows.n; session->options.events.n == 0 && i-- > 0;) {
		if (session->total.rows.items[i].code == -EOPNOTSUPP) {
			free(session->total.rows.items[i].reason);
			tally_list_remove(&session->total.rows, i);
		}
	}
}

static void note_sharing_with_agent(struct stat_session *session)
{
	bool is_crowded = session->has_wedged;

	for (size_t i = 0; i < session->total.rows.n; i++) {
		const struct stat_row *row = &session->total.rows.items[i];
		bool lacks_room = row->state == TALLY_REFUSED ? row->code == -EBUSY || row->code == -ENOSPC
							      : row->state != TALLY_EXACT;

		is_crowded |=
			lacks_room && row->event->event && tally_event_needs_hardware(row->event->event);
	}
	if (is_crowded && !session->options.release && tally_lock_has_agent(cli_release_lock_path()))
		stat_note(session,
			  "the hardware counters were shared with the pmtally agent; --release takes them "
			  "all, but voids the counter reports of every job on this node");
}

static int open_output(struct stat_session *session)
{
	const char *path = session->options.output;

	if (!path)
		session->out = session->options.command ? stderr : stdout;
	else
		session->out = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
	return session->out ? CLI_OK : cli_fail(CLI_FAILED, "cannot write %s: %s", path, strerror(errno));
}

static int close_output(struct stat_session *session, int exit_code)
{
	if (!session->out || session->out == stdout || session->out == stderr)
		return exit_code;

	bool failed = ferror(session->out);

	if (fclose(session->out) != 0 || failed)
		return cli_fail(exit_code ? exit_code : CLI_FAILED, "cannot write %s",
				session->options.output);
	return exit_code;
}

static int run(struct stat_session *session)
{
	struct tally_release release = { 0 };
	struct tally_err err;

	if (tally_machine_read("/sys", &session->machine, &err) < 0 ||
	    tally_catalog_new(session->ctx, session->machine, NULL, &session->catalog, &err) < 0)
		return cli_fail(CLI_FAILED, "%s", err.text);

	int exit_code = stat_resolve_events(session);

	if (exit_code == CLI_OK)
		exit_code = open_output(session);
	if (exit_code != CLI_OK)
		return exit_code;
	session->roles = stat_roles_new(session);
	if (session->options.release && cli_release_take(CLI_RELEASE_TIMEOUT_S, &release) != CLI_OK)
		return CLI_FAILED;
	exit_code = stat_measure(session);
	tally_release_end(&release);
	if (session->total.elapsed_s.n > 0) {
		drop_unsupported_defaults(session);
		note_sharing_with_agent(session);
		stat_print(session, &session->total);
	}
	return exit_code == CLI_OK ? session->exit_code : exit_code;
}

static void free_session(struct stat_session *session)
{
	stat_report_free(&session->total);
	for (size_t i = 0; i < session->events.n; i++) {
		tally_event_unref(session->events.items[i].event);
		free(session->events.items[i].refusal);
	}
	for (size_t i = 0; i < session->notes.n; i++)
		free(session->notes.items[i]);
	free(session->events.items);
	free(session->notes.items);
	free(session->roles);
	free(session->options.events.items);
	tally_catalog_free(session->catalog);
	tally_machine_free(session->machine);
}

int cli_stat(struct tally_ctx *ctx, int argc, char **argv)
{
	struct stat_session session = { .ctx = ctx };
	int exit_code = stat_parse_options(argc, argv, &session.options);

	if (exit_code < 0)
		exit_code = close_output(&session, run(&session));
	free_session(&session);
	return exit_code;
}
