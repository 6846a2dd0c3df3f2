/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives the packages' memory traffic and energy to the jobs that ran on them. docs/reports.md has the rule.
 */

#include "base/cpuset.h"
#include "cli/cli.h"
#include "cli/report/ledger.h"

#include <math.h>

/* Jobs that overlap by less have followed one another. */
#define HANDOVER_S 1.0

/* One job in one interval. */
struct tenant {
	struct ledger_entry *entry;
	double from, to;
	double amount;
	double part; /* of its CPUs, in the package that is being divided */
	bool had_company, has_count;
};

typedef TALLY_LIST(struct tenant) tenants;

static size_t package_position(struct report_ledger *ledger, int package)
{
	for (size_t i = 0; i < ledger->packages.n; i++)
		if (ledger->packages.items[i] == package)
			return i;
	cli_need_memory(tally_list_push(&ledger->packages, package) == 0);
	return ledger->packages.n - 1;
}

/* Leaves in_package empty if the archive does not say where the job ran. */
static void place(struct report_ledger *ledger, struct ledger_entry *entry, const cli_cpus *cpus)
{
	struct tally_cpuset set;

	entry->placed_by = entry->run.cpu_list;
	entry->in_package.n = 0;
	if (tally_cpuset_parse(entry->run.cpu_list, &set, NULL) < 0)
		return;

	double each = 1 / (double)TALLY_MAX(tally_cpuset_count(&set), 1);

	for (size_t i = 0; i < cpus->n; i++) {
		if (cpus->items[i].package < 0 || !tally_cpuset_has(&set, cpus->items[i].number))
			continue;

		size_t position = package_position(ledger, cpus->items[i].package);

		while (entry->in_package.n <= position)
			cli_need_memory(tally_list_push(&entry->in_package, 0) == 0);
		entry->in_package.items[position] += each;
	}
}

static double part_in(const struct tenant *tenant, size_t position, size_t n_packages)
{
	const struct ledger_entry *entry = tenant->entry;

	if (entry->in_package.n == 0)
		return 1 / (double)n_packages;
	return position < entry->in_package.n ? entry->in_package.items[position] : 0;
}

static bool ran_together(const struct tenant *a, const struct tenant *b)
{
	const struct report_run *left = &a->entry->run, *right = &b->entry->run;
	double overlap_s = TALLY_MIN(left->end, right->end) - TALLY_MAX(left->start, right->start);
	double shorter_s = TALLY_MIN(left->end - left->start, right->end - right->start);

	return (left->id != right->id || !left->id[0]) && overlap_s > TALLY_MIN(HANDOVER_S, shorter_s / 2);
}

static void share(tenants *all, size_t position, const struct cli_counter *counter, double count)
{
	struct tenant *end = cli_end_of(*all);
	double busy = 0, present = 0, used_s = 0;

	for (struct tenant *at = all->items; at < end; at++) {
		at->part = part_in(at, position, counter->counts.n);
		if (at->part == 0)
			continue;
		busy += at->part * at->entry->activity;
		present += at->part * (at->to - at->from);
		used_s += at->to - at->from;
	}
	count *= TALLY_MIN(used_s / counter->interval_s, 1);
	for (struct tenant *at = all->items; at < end; at++) {
		if (at->part == 0)
			continue;
		at->amount += count * (busy > 0 ? at->part * at->entry->activity / busy
						: at->part * (at->to - at->from) / present);
		at->has_count = true;
		for (const struct tenant *other = all->items; other < end && !at->had_company; other++)
			at->had_company = other != at && other->part > 0 && ran_together(at, other);
	}
}

static void find_tenants(struct report_ledger *ledger, const struct cli_interval *interval,
			 const struct cli_counter *counter, tenants *out)
{
	out->n = 0;
	for (size_t i = 0; i < ledger->current.n; i++) {
		struct ledger_entry *entry = ledger->current.items[i];
		struct tenant tenant = { entry,
					 TALLY_MAX(entry->run.start, counter->time - counter->interval_s),
					 .to = TALLY_MIN(entry->run.end, counter->time) };

		if (tenant.to <= tenant.from || ledger_is_inside_job(entry) ||
		    (entry->has_inner && !entry->run.id[0]))
			continue;
		if (entry->placed_by != entry->run.cpu_list && interval->cpus.n > 0)
			place(ledger, entry, &interval->cpus);
		out->items[out->n++] = tenant;
	}
}

static void credit(struct report_ledger *ledger, const struct tenant *tenant, const char *name,
		   const struct cli_counter *counter)
{
	struct report_count *count = report_run_count(&tenant->entry->run, name, counter);
	double seconds = tenant->to - tenant->from;
	/* Jobs may have come and gone unseen. */
	bool in_gap = report_ledger_is_gap(ledger, counter->interval_s) &&
		      counter->interval_s <= counter->time - ledger->time + 1;

	count->shared_out = true;
	count->estimated |= counter->estimated || tenant->had_company;
	count->prorated_s += in_gap || seconds < CLI_FULL_DUTY * counter->interval_s ? seconds : 0;
	report_count_add(count, tenant->from, tenant->to, tenant->amount, ledger->traced && !in_gap);
}

void ledger_share_packages(struct report_ledger *ledger, const struct cli_interval *interval)
{
	if (ledger->current.n == 0)
		return;

	AUTO_FREE struct tenant *room = cli_allocated(malloc(ledger->current.n * sizeof(*room)));
	tenants all = { room, 0, ledger->current.n };

	for (size_t i = 0; i < interval->counters.n; i++) {
		const struct cli_counter *counter = interval->counters.items[i];

		if (counter->scope != CLI_PER_PACKAGE || counter->time <= ledger->time || counter->partial)
			continue;
		find_tenants(ledger, interval, counter, &all);
		for (size_t j = 0; j < counter->counts.n; j++)
			share(&all, package_position(ledger, counter->counts.items[j].id), counter,
			      counter->counts.items[j].value);
		for (size_t j = 0; j < all.n; j++)
			if (all.items[j].has_count)
				credit(ledger, &all.items[j], ledger->names.items[i], counter);
	}
}
