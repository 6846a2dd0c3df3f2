/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/series.h"

#include "base/map.h"
#include "base/text.h"

#include <limits.h>
#include <math.h>

/* What configs and presets call the counters that top has a special use for. */
static const char *const aliases[][2] = {
	{ "instructions",
	  " instructions instructions_retired instruction_retired inst_retired inst_retired_any_p "
	  "retired_instructions perf_count_hw_instructions pm_inst_cmpl tot_ins " },
	{ "cycles", " cycles cpu_cycles unhalted_core_cycles cpu_clk_unhalted cpu_clk_unhalted_thread_p "
		    "cycles_not_in_halt perf_count_hw_cpu_cycles pm_cyc tot_cyc " },
	{ "cache_misses", " cache_misses llc_misses perf_count_hw_cache_misses " },
	{ "cache_references", " cache_references llc_references perf_count_hw_cache_references " },
	{ "branches", " branches branch_instructions branch_instructions_retired br_ins " },
	{ "branch_misses", " branch_misses mispredicted_branch_retired br_msp " },
	{ "page_faults", " page_faults perf_count_sw_page_faults " },
	{ "context_switches", " context_switches perf_count_sw_context_switches " },
	{ "migrations", " cpu_migrations perf_count_sw_cpu_migrations " },
	{ "cpu_clock", " cpu_clock perf_count_sw_cpu_clock " },
	{ "task_clock", " task_clock perf_count_sw_task_clock " },
	{ "energy.package", " rapl_package_energy " },
	{ "energy.dram", " rapl_dram_energy " },
	{ "energy.cores", " rapl_pp0_energy " },
	{ "energy.graphics", " rapl_pp1_energy " },
};

static const char software_roles[] =
	" page_faults minor_faults major_faults context_switches migrations cpu_clock task_clock ";

static const struct tree {
	const char *prefix, *hidden; /* `hidden` is the part of the prefix that names leave out */
	enum top_scope scope;
} trees[] = {
	{ "tally.cpu.", "tally.cpu.", TOP_CPU },
	{ "tally.memory.", "tally.", TOP_PACKAGE },
	{ "tally.energy.", "tally.", TOP_PACKAGE },
	{ "tally.cgroup.cpu.", "tally.cgroup.cpu.", TOP_JOB },
	{ "tally.cgroup.", "tally.cgroup.", TOP_JOB },
	{ "perfevent.hwcounters.", "perfevent.hwcounters.", TOP_CPU },
	{ "perfevent.derived.", "perfevent.derived.", TOP_CPU },
};

static bool is_listed(const char *list, const char *name)
{
	char word[TOP_NAME_SIZE + 2];

	snprintf(word, sizeof(word), " %s ", name);
	return strcasestr(list, word);
}

/* Leaves out the PMU of "software.page_faults" and "skx__INST_RETIRED". */
static const char *role_of(const char *name)
{
	const char *dot = strrchr(name, '.'), *table = strstr(name, "__");
	const char *event = dot ? dot + 1 : table ? table + 2 : name;

	for (size_t i = 0; i < TALLY_COUNT_OF(aliases); i++) {
		if (is_listed(aliases[i][1], event))
			return aliases[i][0];
	}
	return name;
}

static void set_unit(struct top_series *series)
{
	struct top_measure *measure = &series->measure;

	series->factor = 1;
	if (tally_starts_with(measure->role, "energy.")) {
		measure->unit = TOP_WATTS;
		series->factor =
			tally_starts_with(measure->metric, "tally.") ? 1e-6 : 1e-3; /* RAPL:* are mJ */
	} else if (tally_starts_with(measure->role, "memory.")) {
		measure->unit = TOP_BYTES_PER_SECOND;
	} else if (strcmp(measure->role, "cpu_clock") == 0 || strcmp(measure->role, "task_clock") == 0) {
		measure->unit = TOP_CPUS;
		series->factor = 1e-9;
	}
}

bool top_series_describe(struct top_series *series, const struct cli_metric *metric)
{
	struct top_measure *measure = &series->measure;
	const struct tree *tree = NULL;

	for (size_t i = 0; i < TALLY_COUNT_OF(trees) && !tree; i++) {
		if (tally_starts_with(metric->name, trees[i].prefix))
			tree = &trees[i];
	}
	if (!tree || !metric->known || metric->desc.sem != PM_SEM_COUNTER ||
	    metric->desc.indom == PM_INDOM_NULL)
		return false;

	const char *name = metric->name + strlen(tree->hidden), *last = strrchr(name, '.');
	size_t length = last && strcmp(last, ".value") == 0 ? (size_t)(last - name) : strlen(name);

	snprintf(measure->metric, sizeof(measure->metric), "%s", metric->name);
	snprintf(measure->name, sizeof(measure->name), "%.*s", (int)length, name);
	snprintf(measure->role, sizeof(measure->role), "%.*s", (int)sizeof(measure->role) - 1,
		 role_of(measure->name));
	measure->scope = tree->scope;
	series->gaps = NAN;
	set_unit(series);
	measure->software = is_listed(software_roles, measure->role);
	/* RAPL's power limits are served as counters, but are not. */
	return !tally_starts_with(measure->name, "RAPL_") || measure->unit == TOP_WATTS;
}

void top_series_free(struct top_series *series)
{
	free(series->measure.points.items);
	free(series->readings.items);
}

/* The name has the true number: PCP's own agent numbers instances by position. */
int top_series_id(const struct top_series *series, const struct cli_value *value)
{
	uint64_t number;

	if (series->measure.scope == TOP_JOB)
		return value->instance;
	if (tally_parse_u64(value->name + strcspn(value->name, "0123456789"), &number) < 0 ||
	    number > INT_MAX)
		return -1;
	return (int)number;
}

void top_series_drop_missing(struct top_series *series, const struct cli_metric *metric)
{
	size_t kept = 0;

	for (size_t i = 0; i < series->readings.n; i++) {
		if (cli_metric_value(metric, series->readings.items[i].instance))
			series->readings.items[kept++] = series->readings.items[i];
	}
	series->readings.n = kept;
}

static struct top_reading reading_of(const struct cli_value *value)
{
	return (struct top_reading){ value->instance, tally_hash(value->name, strlen(value->name)),
				     value->bits, value->number };
}

static double increase(const struct top_reading *before, const struct top_reading *now, int type)
{
	if (before->instance != now->instance || before->name_hash != now->name_hash)
		return NAN;
	if (type == PM_TYPE_FLOAT || type == PM_TYPE_DOUBLE)
		return now->number >= before->number ? now->number - before->number : NAN;
	return now->bits >= before->bits ? (double)(now->bits - before->bits) : NAN;
}

static int by_point(const void *a, const void *b)
{
	int left = ((const struct top_point *)a)->id, right = ((const struct top_point *)b)->id;

	return (left > right) - (left < right);
}

static void work_out_rates(struct top_series *series, const struct cli_metric *metric)
{
	struct top_measure *measure = &series->measure;
	const struct top_reading *before = series->readings.items, *last = before + series->readings.n - 1;

	for (size_t i = 0; i < metric->values.n; i++) {
		struct top_reading now = reading_of(&metric->values.items[i]);
		int id = top_series_id(series, &metric->values.items[i]);

		while (before < last && before->instance < now.instance)
			before++;

		double rate = increase(before, &now, metric->desc.type) / series->interval_s * series->factor;

		if (isfinite(rate) && id >= 0)
			measure->points.items[measure->points.n++] = (struct top_point){ id, rate, 1 };
		else
			measure->partial = true;
	}
	qsort(measure->points.items, measure->points.n, sizeof(*measure->points.items), by_point);
}

int top_series_advance(struct top_series *series, const struct cli_metric *metric)
{
	size_t n = metric->values.n;

	if (tally_list_reserve(&series->measure.points, n + 1) < 0 ||
	    tally_list_reserve(&series->readings, n + 1) < 0)
		return -ENOMEM;
	series->measure.points.n = 0;
	series->measure.partial = false;
	series->interval_s = series->time > 0 ? metric->time - series->time : 0;
	if (series->readings.n > 0 && series->interval_s > 0)
		work_out_rates(series, metric);
	for (size_t i = 0; i < n; i++)
		series->readings.items[i] = reading_of(&metric->values.items[i]);
	series->readings.n = n;
	series->time = metric->time;
	return 0;
}
