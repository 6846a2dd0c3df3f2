/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/check/check.h"

#include "base/text.h"

#include <inttypes.h>
#include <libsmartcols.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WIDEST_CPU_LIST 24

enum column {
	EVENT,
	PMU,
	CONFIG,
	CPUS,
	STATE,
	DUTY,
	GROUP,
	REASON,
	N_COLUMNS
};

static void format_cpus(const struct tally_cpuset *cpus, struct tally_buf *out)
{
	tally_cpuset_format(cpus, out);
	if (out->length <= WIDEST_CPU_LIST)
		return;
	tally_buf_clear(out);
	tally_buf_printf(out, "%zu from %d to %d", tally_cpuset_count(cpus), tally_cpuset_next(cpus, -1),
			 tally_cpuset_last(cpus));
}

static void format_configs(const struct check_row *row, struct tally_buf *out)
{
	const struct tally_event *event = row->item->event;
	const struct tally_encoding *encoding = &row->part->encoding;
	size_t others = 0;

	for (size_t i = 0; i < event->parts.n; i++)
		others += &event->parts.items[i] != row->part &&
			  !(event->indivisible && event->parts.items[i].weight == 0) &&
			  strcmp(event->parts.items[i].pmu, row->part->pmu) == 0;
	tally_buf_printf(out, "0x%" PRIx64, encoding->config);
	if (encoding->config1 && encoding->source == TALLY_SOURCE_PERF)
		tally_buf_printf(out, ",0x%" PRIx64, encoding->config1);
	if (others > 0)
		tally_buf_printf(out, " +%zu", others);
}

static void format_row(const struct check_row *row, struct tally_buf *cells)
{
	const struct tally_verdict *verdict = &row->verdict;
	size_t length;
	const char *label = tally_event_label(row->item->typed, &length);

	tally_buf_add(&cells[EVENT], label ?: row->item->typed, label ? length : strlen(row->item->typed));
	if (row->item->cgroup)
		tally_buf_printf(&cells[EVENT], " in %s", row->item->cgroup);
	if (row->part) {
		tally_buf_printf(&cells[PMU], "%s", row->part->pmu);
		format_configs(row, &cells[CONFIG]);
		format_cpus(&row->cpus, &cells[CPUS]);
	}
	tally_buf_printf(&cells[STATE], "%s%s", tally_state_name(verdict->state),
			 row->part && !verdict->verified ? "?" : "");
	if (verdict->state != TALLY_REFUSED) {
		tally_buf_printf(&cells[DUTY], "%.*f%%", verdict->duty < 0.0995, 100 * verdict->duty);
		tally_buf_printf(&cells[GROUP], "%u", verdict->group);
	}
	tally_buf_printf(&cells[REASON], "%s", verdict->reason ? verdict->reason : "");
}

static MUST_CHECK int add_line(struct libscols_table *table, const struct check_row *row)
{
	struct libscols_line *line = scols_table_new_line(table, NULL);
	struct tally_buf cells[N_COLUMNS] = { 0 };
	int rc = line ? 0 : -ENOMEM;

	format_row(row, cells);
	for (size_t i = 0; i < N_COLUMNS; i++) {
		if (cells[i].length == 0 && i != REASON)
			tally_buf_add(&cells[i], "-", 1);

		char *text = tally_buf_take(&cells[i]);

		if (rc == 0 && (!text || scols_line_set_data(line, i, tally_make_printable(text)) < 0))
			rc = -ENOMEM;
		free(text);
	}
	return rc;
}

static MUST_CHECK int fill(struct libscols_table *table, const struct check_plan *plan)
{
	static const char *const titles[] = { "EVENT", "PMU",  "CONFIG", "CPUS",
					      "STATE", "DUTY", "GROUP",	 "REASON" };
	struct check_row row;
	unsigned last_group = 0;

	/* Long reasons run on to the next line of the terminal rather than being cut. */
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	for (size_t i = 0; i < N_COLUMNS; i++)
		if (!scols_table_new_column(table, titles[i], 0,
					    i == DUTY || i == GROUP ? SCOLS_FL_RIGHT : 0))
			return -ENOMEM;
	for (size_t i = 0; i < plan->items.n; i++)
		for (size_t next = 0; check_next_row(plan, &plan->items.items[i], &next, &row);) {
			/* The events of a group are multiplexed with the same others, and once is enough to
			 * say so. */
			if (row.verdict.state == TALLY_MULTIPLEXED && row.verdict.group == last_group)
				row.verdict.reason = "";
			last_group = row.verdict.state == TALLY_MULTIPLEXED ? row.verdict.group : 0;
			if (add_line(table, &row) < 0)
				return -ENOMEM;
		}
	return 0;
}

static void print_derived(const struct tally_config *config, const struct tally_config_derived *derived)
{
	printf("perfevent.derived.%s.value %s", derived->leaf, derived->refusal ? "is refused" : "=");
	for (size_t i = 0; i < derived->terms.n; i++) {
		const struct tally_derived_term *term = &derived->terms.items[i];

		printf("%s %.10g * %s", i > 0 ? " +" : "", term->scale,
		       config->counters.items[term->counter].leaf);
	}
	putchar('\n');
}

static void print_summary(const struct check_plan *plan)
{
	size_t states[TALLY_REFUSED + 1];

	check_plan_tally(plan, states);
	printf("%zu event%s: %zu exact, %zu shared, %zu refused; %zu descriptor%s needed", plan->items.n,
	       plan->items.n == 1 ? "" : "s", states[TALLY_EXACT], states[TALLY_MULTIPLEXED],
	       states[TALLY_REFUSED], plan->descriptors, plan->descriptors == 1 ? "" : "s");
	if (plan->descriptors_per_cgroup > 0)
		printf(", and up to %zu for each cgroup", plan->descriptors_per_cgroup);
	puts(plan->by_kernel ? "." : ".\n? Unverified: only the kernel knows all that fits together.");
}

int check_print_table(const struct check_plan *plan)
{
	struct libscols_table *table = scols_new_table();
	int rc = table ? fill(table, plan) : -ENOMEM;

	if (rc == 0 && plan->items.n > 0) {
		scols_print_table(table);
		putchar('\n');
	}
	scols_unref_table(table);
	for (size_t i = 0; rc == 0 && plan->config && i < plan->config->derived.n; i++)
		print_derived(plan->config, &plan->config->derived.items[i]);
	if (rc == 0)
		print_summary(plan);
	return rc;
}
