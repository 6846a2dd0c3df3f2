/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/samples/series.h"

#include "base/cpuset.h"
#include "base/text.h"
#include "cli/cli.h"

#include <limits.h>
#include <math.h>

static const struct tree {
	const char *prefix, *hidden; /* `hidden` is the part of the prefix that names leave out */
	enum cli_scope scope;
} trees[] = {
	{ "tally.cpu.", "tally.cpu.", CLI_PER_CPU },
	{ "tally.memory.", "tally.", CLI_PER_PACKAGE },
	{ "tally.energy.", "tally.", CLI_PER_PACKAGE },
	{ "tally.cgroup.cpu.", "tally.cgroup.cpu.", CLI_PER_JOB },
	{ "tally.cgroup.", "tally.cgroup.", CLI_PER_JOB },
	{ SERIES_CPU_TIME, "tally.job.", CLI_PER_JOB },
	{ "tally.node.", "tally.node.", CLI_PER_NODE },
	{ "perfevent.hwcounters.", "perfevent.hwcounters.", CLI_PER_CPU },
	{ "perfevent.derived.", "perfevent.derived.", CLI_PER_CPU },
};

/* PMU/EVENT/ is served as PMU_EVENT_, so only a PMU that is listed in full can be told from its event. */
static void restore_dot(char *name, const struct tally_ratios *ratios)
{
	size_t length = strlen(name), longest = 0;

	for (size_t i = 0; i < ratios->core_pmus.n; i++) {
		const char *pmu = ratios->core_pmus.items[i];

		if (tally_starts_with(name, pmu) && name[strlen(pmu)] == '_' && name[length - 1] == '_')
			longest = TALLY_MAX(longest, strlen(pmu));
	}
	if (longest > 0) {
		name[longest] = '.';
		name[length - 1] = '\0';
	}
}

/* The name may start with a PMU, as in "cpu_atom.cycles", or a libpfm4 table, as in "skx__INST_RETIRED". */
static void find_input(struct cli_counter *counter, const struct tally_ratios *ratios)
{
	char name[sizeof(counter->name)];

	restore_dot(memcpy(name, counter->name, sizeof(name)), ratios);

	const char *dot = strrchr(name, '.'), *table = strstr(name, "__");
	char *pmu = counter->core_pmu;

	counter->input = tally_ratios_input(ratios, counter->portable);
	if (counter->input)
		return;
	snprintf(pmu, sizeof(counter->core_pmu), "%.*s",
		 (int)((dot	? dot
			: table ? table
				: name) -
		       name),
		 name);

	bool is_core = tally_ratios_is_core_pmu(ratios, pmu);

	if (!dot || is_core || strcmp(pmu, "software") == 0)
		counter->input = tally_ratios_alias(ratios, dot ? dot + 1 : table ? table + 2 : name);
	if (!is_core || strcmp(pmu, "cpu") == 0)
		pmu[0] = '\0';
}

/* tally.node.X is the sum of another metric, and is explained by that one's row in tally.event.*. */
static void name_series(struct series *series)
{
	struct cli_counter *counter = &series->counter;
	const char *metric = counter->metric, *last = strrchr(metric, '.');
	char *portable = counter->portable;

	if (counter->scope == CLI_PER_NODE) {
		bool of_packages = tally_starts_with(counter->name, "memory_") ||
				   tally_starts_with(counter->name, "energy_");

		snprintf(portable, CLI_NAME_SIZE, "%s%.140s", of_packages ? "" : "cpu.", counter->name);
		if (of_packages)
			*strchr(portable, '_') = *strchr(counter->name, '_') = '.';
		snprintf(series->event, CLI_NAME_SIZE, "tally.%.150s", portable);
		return;
	}
	snprintf(portable, CLI_NAME_SIZE, "%s",
		 tally_starts_with(metric, "tally.cgroup.") ? metric + strlen("tally.cgroup.")
		 : tally_starts_with(metric, "tally.") && counter->scope != CLI_PER_JOB
			 ? metric + strlen("tally.")
			 : counter->name);
	snprintf(series->event, CLI_NAME_SIZE, "%.*s",
		 strcmp(last, ".value") == 0 ? (int)(last - metric) : CLI_NAME_SIZE - 1, metric);
}

static double nanoseconds_in(pmUnits units)
{
	static const double scales[] = { [PM_TIME_NSEC] = 1, 1e3, 1e6, 1e9, 60e9, 3600e9 };

	return units.dimTime == 1 && units.scaleTime < TALLY_COUNT_OF(scales) ? scales[units.scaleTime] : 1;
}

void series_describe(struct series *series, const struct cli_metric *metric,
		     const struct tally_ratios *ratios)
{
	struct cli_counter *counter = &series->counter;
	const struct tree *tree = NULL;

	for (size_t i = 0; i < TALLY_COUNT_OF(trees) && !tree; i++)
		if (tally_starts_with(metric->name, trees[i].prefix))
			tree = &trees[i];
	if (!tree || !metric->known || metric->desc.sem != PM_SEM_COUNTER ||
	    (metric->desc.indom == PM_INDOM_NULL) != (tree->scope == CLI_PER_NODE))
		return;

	const char *name = metric->name + strlen(tree->hidden), *last = strrchr(name, '.');
	size_t length = last && strcmp(last, ".value") == 0 ? (size_t)(last - name) : strlen(name);

	counter->metric = metric->name;
	counter->scope = tree->scope;
	snprintf(counter->name, sizeof(counter->name), "%.*s", (int)length, name);
	name_series(series);
	find_input(counter, ratios);
	/* RAPL:* are in millijoules. Its power limits are served as counters, but are not. */
	series->factor = strncasecmp(name, "RAPL_", 5) != 0 ? 1 : counter->input ? 1000 : 0;
	if (strcmp(metric->name, SERIES_CPU_TIME) == 0)
		series->factor = nanoseconds_in(metric->desc.units);
}

void series_settle_core_kinds(struct series *all, size_t n)
{
	const char *kind = "";

	for (size_t i = 0; i < n; i++) {
		const char *pmu = all[i].counter.core_pmu;
		bool is_hybrids = tally_starts_with(pmu, "cpu_") || tally_starts_with(pmu, "adl_") ||
				  tally_starts_with(pmu, "apple_");

		if (is_hybrids || (pmu[0] && kind[0] && strcmp(pmu, kind) != 0))
			return;
		kind = pmu[0] ? pmu : kind;
	}
	for (size_t i = 0; i < n; i++)
		if (all[i].counter.scope == CLI_PER_JOB)
			all[i].counter.core_pmu[0] = '\0';
}

void series_free(struct series *series)
{
	for (size_t i = 0; i < series->baselines.n; i++)
		free(series->baselines.items[i].name);
	free(series->counter.counts.items);
	free(series->baselines.items);
}

/* The name has the true number: PCP's own agent numbers instances by position. */
int series_id(const struct series *series, const struct cli_value *value)
{
	uint64_t number, most = series->counter.scope == CLI_PER_CPU ? TALLY_MAX_CPUS - 1 : INT_MAX;

	if (series->counter.scope == CLI_PER_JOB)
		return value->instance;
	if (series->counter.scope == CLI_PER_NODE)
		return 0;
	if (tally_parse_u64(value->name + strcspn(value->name, "0123456789"), &number) < 0 || number > most)
		return -1;
	return (int)number;
}

void series_drop_missing(struct series *series, const struct cli_metric *metric)
{
	size_t kept = 0, at = 0;

	if (series->n_namings == metric->n_namings && series->baselines.n == metric->values.n)
		return; /* any change of instances would have named them again */
	for (size_t i = 0; i < series->baselines.n; i++) {
		struct series_baseline *baseline = &series->baselines.items[i];

		while (at < metric->values.n && metric->values.items[at].instance < baseline->instance)
			at++;
		if (at < metric->values.n && metric->values.items[at].instance == baseline->instance)
			series->baselines.items[kept++] = *baseline;
		else
			free(baseline->name);
	}
	series->baselines.n = kept;
}

/* The baseline of metric's value number `index`. *is_new says that it has no earlier value. */
static struct series_baseline *baseline_for(struct series *series, const struct cli_value *value,
					    size_t index, bool is_renamed, bool *is_new)
{
	/* Those without a value have been dropped, so the two lists differ only by new instances. */
	if (index == series->baselines.n || series->baselines.items[index].instance != value->instance) {
		cli_need_memory(tally_list_reserve(&series->baselines, series->baselines.n + 1) == 0);
		memmove(&series->baselines.items[index + 1], &series->baselines.items[index],
			(series->baselines.n++ - index) * sizeof(*series->baselines.items));
		series->baselines.items[index] = (struct series_baseline){ .instance = value->instance };
	}

	struct series_baseline *baseline = &series->baselines.items[index];

	*is_new = !baseline->name || (is_renamed && strcmp(baseline->name, value->name) != 0);
	if (*is_new) {
		free(baseline->name);
		baseline->name = cli_allocated(strdup(value->name));
		baseline->id = series_id(series, value);
	}
	return baseline;
}

static int by_id(const void *a, const void *b)
{
	int left = ((const struct cli_count *)a)->id, right = ((const struct cli_count *)b)->id;

	return (left > right) - (left < right);
}

bool series_advance(struct series *series, const struct cli_metric *metric, bool restarted)
{
	struct cli_counter *counter = &series->counter;
	bool is_sorted = true, lacks_some = false;

	counter->counts.n = 0;
	counter->interval_s = counter->time > 0 ? metric->time - counter->time : 0;
	counter->time = metric->time;
	if (counter->counts.room < metric->values.n)
		cli_need_memory(tally_list_reserve(&counter->counts, metric->values.n) == 0);

	bool has_past = series->baselines.n > 0 && counter->interval_s > 0;

	for (size_t i = 0; i < metric->values.n; i++) {
		const struct cli_value *value = &metric->values.items[i];
		bool is_new;
		struct series_baseline *baseline =
			baseline_for(series, value, i, metric->n_namings != series->n_namings, &is_new);
		struct tally_baseline now = { value->bits, value->number, series->gaps };
		struct tally_increase increase = tally_count_since(baseline->at, now);
		struct cli_count count = { baseline->id, increase.value * series->factor };

		baseline->at = now;
		restarted |=
			!is_new && increase.interrupted; /* and so for all: they have one number of gaps */
		if (is_new || increase.fell || !isfinite(count.value) || count.id < 0) {
			lacks_some = true;
			continue;
		}
		is_sorted &=
			counter->counts.n == 0 || counter->counts.items[counter->counts.n - 1].id < count.id;
		counter->counts.items[counter->counts.n++] = count;
	}
	series->n_namings = metric->n_namings;
	counter->partial = has_past && lacks_some;
	if (!has_past || restarted)
		counter->counts.n = 0;
	else if (!is_sorted)
		qsort(counter->counts.items, counter->counts.n, sizeof(*counter->counts.items), by_id);
	return has_past && restarted;
}

double cli_counter_at(const struct cli_counter *counter, int id)
{
	const struct cli_count key = { .id = id }, *count = NULL;

	if (id >= 0 && (size_t)id < counter->counts.n && counter->counts.items[id].id == id)
		return counter->counts.items[id].value; /* as for CPUs, unless one is offline */
	if (counter->counts.n > 0)
		count = bsearch(&key, counter->counts.items, counter->counts.n, sizeof(key), by_id);
	return count ? count->value : (double)NAN;
}

double cli_counter_total(const struct cli_counter *counter, int id)
{
	const struct series *series = (const struct series *)counter; /* its first member */
	size_t low = 0, high = series->baselines.n;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct series_baseline *baseline = &series->baselines.items[middle];

		if (baseline->instance == id)
			return baseline->at.value * series->factor;
		if (baseline->instance < id)
			low = middle + 1;
		else
			high = middle;
	}
	return NAN;
}
