/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A job that had the whole node is all that the node counted in its time. */

#include "base/text.h"
#include "cli/report/ledger.h"

#include <math.h>

static void add_counter(struct report_ledger *ledger, struct report_run *run, const char *name,
			const struct cli_counter *counter)
{
	struct report_count *count = report_run_count(run, name, counter);
	double sum = 0;

	if (count->last_time == counter->time) /* logged for each CPU and for the node */
		return;
	count->coverage = 0;
	for (size_t i = 0; i < counter->counts.n; i++) {
		sum += counter->counts.items[i].value;
		if (counter->scope == CLI_PER_CPU)
			count->coverage += tally_hash(&counter->counts.items[i].id, sizeof(int));
	}
	count->n_cpus = counter->counts.n;
	count->estimated |= counter->estimated;
	count->last_time = counter->time;
	run->flaws |= counter->estimated ? REPORT_MULTIPLEXED : 0;
	if (count->seconds == 0 && counter->time - counter->interval_s > run->start + counter->interval_s / 2)
		run->flaws |= REPORT_UNCOUNTED; /* it began late */
	report_count_add(count, counter->time - counter->interval_s, counter->time, sum, ledger->traced);
}

void ledger_add_node(struct report_ledger *ledger, const struct cli_interval *interval)
{
	struct ledger_entry *entry =
		ledger->entries.n > 0 ? ledger->entries.items[0] : ledger_open_entry(ledger, interval->time);
	struct report_run *run = &entry->run;
	/* pmdaperfevent goes on serving its counters while they are released, and they stand still. */
	bool is_stale = interval->none_active || ledger->was_inactive;

	ledger->was_inactive = interval->none_active;
	run->end = entry->last_seen = interval->time;
	run->ended = true;
	run->cpus = interval->cpus.n > 0 ? (double)interval->cpus.n : (double)NAN;
	if (ledger->time == 0)
		return;
	if (report_ledger_is_gap(ledger, interval->time - ledger->time))
		run->flaws |= REPORT_NOT_LOGGED;
	if (interval->released)
		run->flaws |= REPORT_RELEASED;
	for (size_t i = 0; i < interval->counters.n; i++) {
		const struct cli_counter *counter = interval->counters.items[i];

		/* A whole machine's clock runs on while its CPUs are idle. */
		if (counter->time <= ledger->time || (counter->input && counter->input->is_time))
			continue;
		if (is_stale && tally_starts_with(counter->metric, "perfevent."))
			run->flaws |= REPORT_RELEASED;
		else if (counter->counts.n > 0 && !counter->partial)
			add_counter(ledger, run, ledger->names.items[i], counter);
		else if (report_run_find(run, ledger->names.items[i]))
			run->flaws |= REPORT_UNCOUNTED;
	}
}
