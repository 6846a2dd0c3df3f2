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
	bool had_company, has_count;
};

/* Who gets what of a counter. The next counter mostly has the same interval and packages, and so the same. */
struct division {
	const struct cli_counter *made_for;
	TALLY_LIST(struct tenant) tenants;
	TALLY_LIST(double) shares; /* for each of the counter's packages, one for each tenant */
};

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

/* Gives each tenant its share of one package. */
static void share(struct division *division, size_t position, double *shares)
{
	struct tenant *tenants = division->tenants.items;
	size_t n = division->tenants.n;
	double busy = 0, present = 0, used_s = 0;

	for (size_t i = 0; i < n; i++) {
		shares[i] = part_in(&tenants[i], position, division->made_for->counts.n);
		if (shares[i] == 0)
			continue;
		busy += shares[i] * tenants[i].entry->activity;
		present += shares[i] * (tenants[i].to - tenants[i].from);
		used_s += tenants[i].to - tenants[i].from;
		tenants[i].has_count = true;
	}
	for (size_t i = 0; i < n; i++)
		for (size_t other = 0; other < n && shares[i] > 0 && !tenants[i].had_company; other++)
			tenants[i].had_company =
				other != i && shares[other] > 0 && ran_together(&tenants[i], &tenants[other]);

	double used = TALLY_MIN(used_s / division->made_for->interval_s, 1);

	for (size_t i = 0; i < n; i++)
		if (shares[i] > 0)
			shares[i] *= used * (busy > 0 ? tenants[i].entry->activity / busy
						      : (tenants[i].to - tenants[i].from) / present);
}

static void divide(struct report_ledger *ledger, const struct cli_interval *interval,
		   const struct cli_counter *counter, struct division *out)
{
	out->made_for = counter;
	out->tenants.n = 0;
	cli_need_memory(tally_list_reserve(&out->tenants, ledger->current.n) == 0 &&
			tally_list_reserve(&out->shares, ledger->current.n * counter->counts.n) == 0);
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
		out->tenants.items[out->tenants.n++] = tenant;
	}
	for (size_t j = 0; j < counter->counts.n; j++)
		share(out, package_position(ledger, counter->counts.items[j].id),
		      out->shares.items + j * out->tenants.n);
}

static bool divides_alike(const struct cli_counter *a, const struct cli_counter *b)
{
	bool alike = a->time == b->time && a->interval_s == b->interval_s && a->counts.n == b->counts.n;

	for (size_t j = 0; alike && j < a->counts.n; j++)
		alike = a->counts.items[j].id == b->counts.items[j].id;
	return alike;
}

static void credit(struct report_ledger *ledger, const struct tenant *tenant, const char *name,
		   const struct cli_counter *counter, double amount)
{
	struct report_count *count = report_run_count(&tenant->entry->run, name, counter);
	double seconds = tenant->to - tenant->from;
	/* Jobs may have come and gone unseen. */
	bool in_gap = report_ledger_is_gap(ledger, counter->interval_s) &&
		      counter->interval_s <= counter->time - ledger->time + 1;

	count->shared_out = true;
	count->estimated |= counter->estimated || tenant->had_company;
	count->prorated_s += in_gap || seconds < CLI_FULL_DUTY * counter->interval_s ? seconds : 0;
	report_count_add(count, tenant->from, tenant->to, amount, ledger->traced && !in_gap);
}

void ledger_share_packages(struct report_ledger *ledger, const struct cli_interval *interval)
{
	struct division division = { 0 };

	for (size_t i = 0; i < interval->counters.n && ledger->current.n > 0; i++) {
		const struct cli_counter *counter = interval->counters.items[i];

		if (counter->scope != CLI_PER_PACKAGE || counter->time <= ledger->time || counter->partial)
			continue;
		if (!division.made_for || !divides_alike(division.made_for, counter))
			divide(ledger, interval, counter, &division);
		for (size_t t = 0; t < division.tenants.n; t++) {
			double amount = 0;

			for (size_t j = 0; j < counter->counts.n; j++)
				amount += counter->counts.items[j].value *
					  division.shares.items[j * division.tenants.n + t];
			if (division.tenants.items[t].has_count)
				credit(ledger, &division.tenants.items[t], ledger->names.items[i], counter,
				       amount);
		}
	}
	free(division.tenants.items);
	free(division.shares.items);
}
