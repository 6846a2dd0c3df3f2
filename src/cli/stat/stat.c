/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/stat.h"

#include "cli/cli.h"
#include "cli/release/release.h"
#include "cli/stat/against.h"
#include "cli/stat/metrics.h"

static bool lacked_room(const struct stat_row *row)
{
	const struct stat_quality *quality = &row->quality;

	return row->event->event && tally_event_needs_hardware(row->event->event) &&
	       (quality->state == TALLY_REFUSED ? quality->code == -EBUSY || quality->code == -ENOSPC
						: quality->state != TALLY_EXACT);
}

static void note_multiplexing_with_agent(struct stat_session *session)
{
	stat_row_list rows = stat_report_rows(&session->total, false);
	bool is_crowded = session->has_wedged;

	for (size_t i = 0; i < rows.n; i++)
		is_crowded |= lacked_room(rows.items[i]);
	free(rows.items);
	if (is_crowded && !session->options.release && tally_lock_has_agent(cli_release_lock_path()))
		stat_note(session,
			  "the pmtally agent was using the hardware counters too; --release frees them "
			  "all, but invalidates the counter reports of every job on this node");
}

static int prepare(struct stat_session *session)
{
	struct tally_err err;

	stat_identify_writer(&session->writer);
	if (tally_machine_read("/sys", &session->machine, &err) < 0 ||
	    tally_catalog_new(session->ctx, session->machine, NULL, &session->catalog, &err) < 0)
		return cli_fail(CLI_FAILED, "%s", err.text);

	int exit_code = stat_find_places(session);

	if (exit_code == CLI_OK)
		exit_code = stat_resolve_events(session);
	if (exit_code != CLI_OK)
		return exit_code;
	stat_bind_ratios(session);
	exit_code = stat_choose_metrics(session);
	if (exit_code == CLI_OK)
		exit_code = stat_against_load(session);
	return exit_code == CLI_OK ? stat_output_open(session) : exit_code;
}

static int run(struct stat_session *session)
{
	struct tally_release release = { 0 };
	int exit_code = prepare(session);

	if (exit_code != CLI_OK)
		return exit_code;
	if (session->options.release && cli_release_take(CLI_RELEASE_TIMEOUT_S, &release) != CLI_OK)
		return CLI_FAILED;
	exit_code = stat_measure(session);
	tally_release_end(&release);
	if (session->total.elapsed_s.n > 0) {
		note_multiplexing_with_agent(session);
		stat_print(session, &session->total);
	}
	return exit_code == CLI_OK ? session->exit_code : exit_code;
}

static void free_results(struct stat_session *session)
{
	stat_report_clear(&session->total);
	for (size_t i = 0; i < session->regions.n; i++) {
		free(session->regions.items[i].name);
		stat_report_clear(&session->regions.items[i].report);
	}
	for (size_t i = 0; i < session->notes.n; i++)
		free(session->notes.items[i]);
	free(session->regions.items);
	free(session->notes.items);
	free(session->ratio_runs.items);
	stat_saved_free(session->earlier);
}

static void free_events(struct stat_session *session)
{
	stat_metrics_free(session->metrics);
	for (size_t i = 0; i < session->events.n; i++) {
		struct stat_event *entry = session->events.items[i];

		tally_event_unref(entry->event);
		free(entry->name);
		free(entry->refusal);
		free(entry);
	}
	for (size_t i = 0; i < session->sets.n; i++)
		free(session->sets.items[i].members.items);
	for (size_t i = 0; i < session->bindings.n; i++)
		free(session->bindings.items[i].operands.items);
	free(session->events.items);
	free(session->sets.items);
	free(session->bindings.items);
	tally_ratios_free(&session->ratios);
}

static void free_places(struct stat_session *session)
{
	for (size_t i = 0; i < session->places.n; i++)
		free(session->places.items[i].cpus);
	for (size_t i = 0; i < session->cgroups.n; i++)
		free(session->cgroups.items[i]);
	free(session->places.items);
	free(session->cgroups.items);
}

int cli_stat(struct tally_ctx *ctx, int argc, char **argv)
{
	struct stat_session session = { .ctx = ctx };
	int exit_code = stat_parse_options(argc, argv, &session.options);

	stat_report_clear(&session.total);
	if (exit_code == CLI_GO_ON)
		exit_code = stat_output_close(&session, run(&session));
	free_results(&session);
	free_events(&session);
	free_places(&session);
	stat_options_free(&session.options);
	tally_catalog_free(session.catalog);
	tally_machine_free(session.machine);
	return exit_code;
}
