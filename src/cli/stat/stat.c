/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/stat.h"

#include "cli/cli.h"
#include "cli/release/release.h"

#include <stdlib.h>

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

static void note_multiplexing_with_agent(struct stat_session *session)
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
			  "the pmtally agent was using the hardware counters too; --release frees them "
			  "all, but invalidates the counter reports of every job on this node");
}

static int run(struct stat_session *session)
{
	struct tally_release release = { 0 };
	struct tally_err err;

	if (tally_machine_read("/sys", &session->machine, &err) < 0 ||
	    tally_catalog_new(session->ctx, session->machine, NULL, &session->catalog, &err) < 0)
		return cli_fail(CLI_FAILED, "%s", err.text);

	int exit_code = stat_resolve_events(session);

	if (exit_code != CLI_OK)
		return exit_code;
	stat_bind_ratios(session);
	if (stat_output_open(session) != CLI_OK)
		return CLI_FAILED;
	if (session->options.release && cli_release_take(CLI_RELEASE_TIMEOUT_S, &release) != CLI_OK)
		return CLI_FAILED;
	exit_code = stat_measure(session);
	tally_release_end(&release);
	if (session->total.elapsed_s.n > 0) {
		drop_unsupported_defaults(session);
		note_multiplexing_with_agent(session);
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
	for (size_t i = 0; i < session->bindings.n; i++)
		free(session->bindings.items[i].operands.items);
	free(session->events.items);
	free(session->notes.items);
	free(session->bindings.items);
	tally_ratios_free(&session->ratios);
	free(session->options.events.items);
	tally_catalog_free(session->catalog);
	tally_machine_free(session->machine);
}

int cli_stat(struct tally_ctx *ctx, int argc, char **argv)
{
	struct stat_session session = { .ctx = ctx };
	int exit_code = stat_parse_options(argc, argv, &session.options);

	if (exit_code == CLI_GO_ON)
		exit_code = stat_output_close(&session, run(&session));
	free_session(&session);
	return exit_code;
}
