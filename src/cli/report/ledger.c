/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/ledger.h"

#include "cli/cli.h"

#include <math.h>

/* A gap is this many times the usual time between samples, and more than a busy logger can be late. */
#define GAP_STEPS 2.5
#define SHORTEST_GAP_S 2.0
/* A mark in an archive comes a millisecond after a sample. */
#define MARK_S 0.005

bool report_ledger_is_gap(const struct report_ledger *ledger, double seconds)
{
	double usual_s = TALLY_MAX(ledger->steps_s[0], ledger->steps_s[1]);

	return usual_s > 0 && seconds > GAP_STEPS * usual_s && seconds > usual_s + SHORTEST_GAP_S;
}

struct ledger_entry *ledger_open_entry(struct report_ledger *ledger, double start)
{
	struct ledger_entry *entry = cli_allocated(calloc(1, sizeof(*entry)));
	const char *none = report_text(ledger->texts, "");

	entry->run = (struct report_run){ ledger->node, none, none, none,  none,	none,
					  none,		NAN,  NAN,  start, .end = start };
	entry->last_seen = start;
	cli_need_memory(tally_list_push(&ledger->entries, entry) == 0);
	return entry;
}

/* A job's count includes its steps and containers. */
bool ledger_is_inside_job(const struct ledger_entry *entry)
{
	while ((entry = entry->outer))
		if (entry->run.id[0])
			return true;
	return false;
}

static void name_counters(struct report_ledger *ledger, const struct cli_interval *interval)
{
	while (ledger->names.n < interval->counters.n)
		cli_need_memory(tally_list_push(&ledger->names, "") == 0);
	for (size_t i = 0; i < interval->counters.n; i++)
		if (strcmp(ledger->names.items[i], interval->counters.items[i]->portable) != 0)
			ledger->names.items[i] =
				report_text(ledger->texts, interval->counters.items[i]->portable);
}

void report_ledger_add(struct report_ledger *ledger, const struct cli_interval *interval)
{
	if (ledger->whole_node && interval->counters.n == 0)
		return;
	if (!ledger->node)
		ledger->node = report_text(ledger->texts, interval->host);
	name_counters(ledger, interval);
	if (ledger->whole_node) {
		ledger_add_node(ledger, interval);
	} else {
		ledger_add_jobs(ledger, interval);
		ledger_share_packages(ledger, interval);
	}

	double step_s = ledger->time > 0 ? interval->time - ledger->time : 0;

	/* One gap must not hide the next, but a logger that has been given a longer interval has no gaps. */
	if (report_ledger_is_gap(ledger, step_s))
		step_s = GAP_STEPS * TALLY_MAX(ledger->steps_s[0], ledger->steps_s[1]);
	if (step_s > MARK_S) {
		ledger->steps_s[1] = ledger->steps_s[0];
		ledger->steps_s[0] = step_s;
	}
	ledger->time = interval->time;
}

void report_ledger_close(struct report_ledger *ledger, unsigned flaw, report_runs *out)
{
	for (size_t i = 0; i < ledger->entries.n; i++) {
		struct ledger_entry *entry = ledger->entries.items[i];

		if (!entry->run.ended)
			entry->run.flaws |= entry->last_seen < ledger->time ? REPORT_END_UNSEEN : flaw;
		if (ledger_is_inside_job(entry))
			report_run_free(&entry->run);
		else
			cli_need_memory(tally_list_push(out, entry->run) == 0);
	}
	for (size_t i = 0; i < ledger->entries.n; i++) {
		free(ledger->entries.items[i]->in_package.items);
		free(ledger->entries.items[i]);
	}
	free(ledger->entries.items);
	free(ledger->current.items);
	free(ledger->names.items);
	free(ledger->packages.items);
	tally_map_free(&ledger->by_instance);
	tally_map_free(&ledger->by_path);
}
