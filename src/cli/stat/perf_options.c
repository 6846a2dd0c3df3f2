/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options of `perf stat` that we lack. Each is named as such, with what to use instead. */

#include "cli/cli.h"
#include "cli/stat/options.h"

#define USE_MODIFIER "add :u or :k to the events"
#define GROUPS_ITSELF "a metric's events are grouped where they fit; --exact never multiplexes"

/* X(identifier, name, letter, advice) */
#define LACKING(X)                                                                                           \
	X(all_kernel, "all-kernel", 0, USE_MODIFIER)                                                         \
	X(all_user, "all-user", 0, USE_MODIFIER)                                                             \
	X(bpf_attr_map, "bpf-attr-map", 0, "leave it out")                                                   \
	X(bpf_counters, "bpf-counters", 0, "leave it out")                                                   \
	X(bpf_prog, "bpf-prog", 'b', "use perf to count a BPF program")                                      \
	X(cputype, "cputype", 0, "name the PMU, as in cpu_core/cycles/")                                     \
	X(filter, "filter", 0, "use perf to filter a tracepoint")                                            \
	X(interval_clear, "interval-clear", 0, "try pmtally top")                                            \
	X(iostat, "iostat", 0, "name the uncore events with -e")                                             \
	X(metric_no_group, "metric-no-group", 0, GROUPS_ITSELF)                                              \
	X(metric_no_merge, "metric-no-merge", 0, GROUPS_ITSELF)                                              \
	X(metric_no_threshold, "metric-no-threshold", 0, "no events are added for thresholds")               \
	X(metric_only, "metric-only", 0, "--json and --csv list ratios and metrics apart from counts")       \
	X(no_big_num, "no-big-num", 0, "-x, --csv and --json print plain numbers")                           \
	X(no_csv_summary, "no-csv-summary", 0, "--csv leaves the time of the total empty")                   \
	X(no_inherit, "no-inherit", 'i', "--per-thread counts each thread and child apart")                  \
	X(no_scale, "no-scale", 0, "--exact never multiplexes")                                              \
	X(null, "null", 'n', "-e duration_time opens no counter")                                            \
	X(percore_show_thread, "percore-show-thread", 0, "use --per-core")                                   \
	X(pfm_events, "pfm-events", 0, "-e takes libpfm4's names")                                           \
	X(quiet, "quiet", 0, "use -o /dev/null")                                                             \
	X(record_tpebs, "record-tpebs", 0, "use perf for retirement latencies")                              \
	X(smi_cost, "smi-cost", 0, "use -a -M smi")                                                          \
	X(sync, "sync", 'S', "use --pre sync")                                                               \
	X(table, "table", 0, "--json gives the minimum and maximum of the runs")                             \
	X(transaction, "transaction", 'T', "use -M transaction")                                             \
	X(verbose, "verbose", 'v', "pmtally check shows how events are encoded")

#define DEFINE(identifier, name, letter, advice)                                                             \
	static int refuse_##identifier(void *unused)                                                         \
	{                                                                                                    \
		return refuse(name, letter, advice);                                                         \
	}
#define LIST(identifier, name, letter, advice) { name, letter, .call = refuse_##identifier },

static int refuse(const char *name, char letter, const char *advice)
{
	char short_form[] = { '-', letter, ',', ' ', '\0' };

	return cli_fail(CLI_USAGE, "%s--%s is an option of perf stat that pmtally stat does not have; %s",
			letter ? short_form : "", name, advice);
}

LACKING(DEFINE)

void stat_add_lacking_options(struct cli_option *out)
{
	static const struct cli_option lacking[STAT_MAX_LACKING] = { LACKING(LIST) };

	for (size_t i = 0; i < STAT_MAX_LACKING; i++)
		out[i] = lacking[i];
}
