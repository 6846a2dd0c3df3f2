/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/samples/series.h"

#include "base/cpuset.h"
#include "base/map.h"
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
	const char *portable =
		counter->metric + strlen(counter->scope == CLI_PER_JOB ? "tally.cgroup." : "tally.");
	char *pmu = counter->core_pmu;

	counter->input = tally_ratios_input(ratios, portable);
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

void series_describe(struct series *series, const struct cli_metric *metric,
		     const struct tally_ratios *ratios)
{
	struct cli_counter *counter = &series->counter;
	const struct tree *tree = NULL;

	for (size_t i = 0; i < TALLY_COUNT_OF(trees) && !tree; i++)
		if (tally_starts_with(metric->name, trees[i].prefix))
			tree = &trees[i];
	if (!tree || !metric->known || metric->desc.sem != PM_SEM_COUNTER ||
	    metric->desc.indom == PM_INDOM_NULL)
		return;

	const char *name = metric->name + strlen(tree->hidden), *last = strrchr(name, '.');
	size_t length = last && strcmp(last, ".value") == 0 ? (size_t)(last - name) : strlen(name);

	counter->metric = metric->name;
	counter->scope = tree->scope;
	snprintf(counter->name, sizeof(counter->name), "%.*s", (int)length, name);
	find_input(counter, ratios);
	/* RAPL:* are in millijoules. Its power limits are served as counters, but are not. */
	series->factor = strncasecmp(name, "RAPL_", 5) != 0 ? 1 : counter->input ? 1000 : 0;
}

void series_free(struct series *series)
{
	free(series->counter.counts.items);
	free(series->baselines.items);
}

/* The name has the true number: PCP's own agent numbers instances by position. */
int series_id(const struct series *series, const struct cli_value *value)
{
	uint64_t number, most = series->counter.scope == CLI_PER_CPU ? TALLY_MAX_CPUS - 1 : INT_MAX;

	if (series->counter.scope == CLI_PER_JOB)
		return value->instance;
	if (tally_parse_u64(value->name + strcspn(value->name, "0123456789"), &number) < 0 || number > most)
		return -1;
	return (int)number;
}

void series_drop_missing(struct series *series, const struct cli_metric *metric)
{
	size_t kept = 0;

	for (size_t i = 0; i < series->baselines.n; i++)
		if (cli_metric_value(metric, series->baselines.items[i].instance))
			series->baselines.items[kept++] = series->baselines.items[i];
	series->baselines.n = kept;
}

static struct series_baseline baseline_of(const struct series *series, const struct cli_value *value)
{
	return (struct series_baseline){ value->instance,
					 tally_hash(value->name, strlen(value->name)),
					 { value->bits, value->number, series->gaps } };
}

static int by_id(const void *a, const void *b)
{
	int left = ((const struct cli_count *)a)->id, right = ((const struct cli_count *)b)->id;

	return (left > right) - (left < right);
}

static bool work_out_counts(struct series *series, const struct cli_metric *metric)
{
	struct cli_counter *counter = &series->counter;
	const struct series_baseline *then = series->baselines.items, *last = then + series->baselines.n - 1;

	for (size_t i = 0; i < metric->values.n; i++) {
		struct series_baseline now = baseline_of(series, &metric->values.items[i]);

		while (then < last && then->instance < now.instance)
			then++;

		struct tally_increase increase = tally_count_since(then->at, now.at);
		struct cli_count count = { series_id(series, &metric->values.items[i]),
					   increase.value * series->factor };

		if (increase.interrupted) /* and so for all, since they have one number of gaps */
			return false;
		if (then->instance != now.instance || then->name_hash != now.name_hash || increase.fell ||
		    !isfinite(count.value) || count.id < 0)
			counter->partial = true;
		else
			cli_need_memory(tally_list_push(&counter->counts, count) == 0);
	}
	if (counter->counts.n > 0)
		qsort(counter->counts.items, counter->counts.n, sizeof(*counter->counts.items), by_id);
	return true;
}

bool series_advance(struct series *series, const struct cli_metric *metric, bool restarted)
{
	struct cli_counter *counter = &series->counter;

	counter->counts.n = 0;
	counter->partial = false;
	counter->interval_s = series->time > 0 ? metric->time - series->time : 0;

	bool had_gap = series->baselines.n > 0 && counter->interval_s > 0 &&
		       (restarted || !work_out_counts(series, metric));

	series->baselines.n = 0;
	for (size_t i = 0; i < metric->values.n; i++)
		cli_need_memory(tally_list_push(&series->baselines,
						baseline_of(series, &metric->values.items[i])) == 0);
	series->time = metric->time;
	return had_gap;
}

double cli_counter_at(const struct cli_counter *counter, int id)
{
	const struct cli_count key = { .id = id }, *count = NULL;

	if (counter->counts.n > 0)
		count = bsearch(&key, counter->counts.items, counter->counts.n, sizeof(key), by_id);
	return count ? count->value : (double)NAN;
}
