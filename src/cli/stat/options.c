/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/options.h"

#include "base/text.h"
#include "cli/cli.h"

#include <limits.h>
#include <string.h>

#define MIN_INTERVAL_MS 10
#define MAX_INTERVAL_MS 86400000
#define MAX_REPEAT 1000000
#define MAX_TOPDOWN_LEVEL 6

static const char help[] =
	"Usage: pmtally stat [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"       pmtally stat [OPTION...] TARGET [[--] COMMAND [ARGUMENT...]]\n"
	"\n"
	"Count events for COMMAND, its threads and its children. With a TARGET, count that\n"
	"instead, while COMMAND runs. With no COMMAND, count until interrupted.\n"
	"\n"
	"What to count:\n"
	"  -e, --event LIST       events, separated by commas or spaces; {A,B} is a group\n"
	"  -d, --detailed         add cache events; -dd and -ddd add more\n"
	"  -M, --metrics LIST     perf's metrics and metric groups\n"
	"      --topdown          find the bottleneck, level by level, in several runs\n"
	"      --td-level N       stop --topdown at level N\n"
	"\n"
	"Targets:\n"
	"  -a, --all-cpus         the whole machine, including uncore events\n"
	"  -C, --cpu LIST         these CPUs, such as 0-3,8\n"
	"  -p, --pid LIST         running processes, their threads and their new children\n"
	"  -t, --tid LIST         running threads\n"
	"  -G, --cgroup PATH      a cgroup, by its path below the cgroup mount\n"
	"      --for-each-cgroup LIST  each of these cgroups; a name may be a regular expression\n"
	"\n"
	"When to count:\n"
	"  -r, --repeat N         run COMMAND N times; print the mean and standard deviation\n"
	"      --exact            run COMMAND once for each group of events rather than multiplex\n"
	"      --pre CMD          run a shell command before each run\n"
	"      --post CMD         run a shell command after each run\n"
	"  -D, --delay MS         start counting after MS; with -1, at 'enable'\n"
	"      --timeout MS       stop after MS, and terminate COMMAND\n"
	"      --control fifo:CTL[,ACK]  obey enable, disable, ping, 'begin NAME' and 'end NAME'\n"
	"      --release          make the agent release the hardware counters; this invalidates\n"
	"                         the counter reports of every job on this node\n"
	"\n"
	"What to print:\n"
	"  -I, --interval MS      also print the counts of every interval\n"
	"      --interval-count N stop after N intervals\n"
	"  -A, --per-cpu          counts and ratios for each CPU\n"
	"      --per-core         the same for each core\n"
	"      --per-cache[=LN]   the same for each last-level cache, or cache of level N\n"
	"      --per-cluster      the same for each cluster\n"
	"      --per-die          the same for each die\n"
	"      --per-socket       the same for each socket\n"
	"      --per-node         the same for each NUMA node\n"
	"      --per-thread       counts and ratios for each thread, and their imbalance\n"
	"      --no-merge         a row for each PMU, and for each CPU of a TARGET that has CPUs\n"
	"      --against OLD.json compare with an earlier run of --json\n"
	"      --csv              print CSV\n"
	"      --json             print JSON; with -I, one line for each interval\n"
	"  -x, --field-separator SEP  print perf's CSV\n"
	"  -j, --json-output      print perf's JSON\n"
	"      --summary          with -I and -x or -j, also print the total\n"
	"  -o, --output FILE      print to FILE, or to standard output for '-' (default: standard\n"
	"                         error if there is a COMMAND, else standard output)\n"
	"      --output-pattern PATTERN  as -o, with %r for the MPI rank, %h the host, %p the PID\n"
	"      --append           add to the file rather than replace it\n"
	"      --log-fd N         print to this file descriptor\n"
	"  -h, --help             show this help\n"
	"  -V, --version          show the version\n"
	"\n"
	"Examples:\n"
	"  pmtally stat -- ./solver input.dat\n"
	"  pmtally stat --topdown -- ./solver\n"
	"  pmtally stat -e TOT_INS,TOT_CYC,L1_DCM,cpu.flops --exact -r 5 -- ./solver\n"
	"  pmtally stat -p 4242 -I 1000 --csv\n"
	"  pmtally stat -a -A -e 'uncore_imc_*/cas_count_read/' -- sleep 10\n"
	"  mpirun pmtally stat --json --output-pattern stat.%r.json -- ./solver\n"
	"\n"
	"Exit status: COMMAND's; 1 if counting could not start; 2 for a usage error or an\n"
	"unknown event; 126 if COMMAND cannot run; 127 if it is not found. See pmtally-stat(1).\n";

const char *const stat_split_names[STAT_N_SPLITS] = {
	[STAT_BY_THREAD] = "thread", [STAT_BY_CPU] = "cpu",	    [STAT_BY_CORE] = "core",
	[STAT_BY_CACHE] = "cache",   [STAT_BY_CLUSTER] = "cluster", [STAT_BY_DIE] = "die",
	[STAT_BY_SOCKET] = "socket", [STAT_BY_NODE] = "node",
};

/* The options, and what was typed that they do not keep. */
struct typed {
	struct stat_options options;
	bool all_cpus, csv, json, perf_json, has_no_effect, splits[STAT_N_SPLITS];
	unsigned n_cgroup_options, interval_ms, timeout_ms, log_fd;
};

static struct stat_options *options_of(void *data)
{
	return &((struct typed *)data)->options;
}

static int take_events(void *data, char *list)
{
	tally_event_list *events = &options_of(data)->events;
	size_t n_before = events->n;
	struct tally_err err;
	int rc = tally_event_list_parse(list, events, &err);

	cli_need_memory(rc != -ENOMEM);
	if (rc < 0)
		return cli_misuse("-e: %s", err.text);
	return events->n > n_before ? CLI_GO_ON : cli_misuse("-e names no event");
}

static int take_metrics(void *data, char *list)
{
	struct stat_options *options = options_of(data);
	size_t n_before = options->metrics.n;

	for (char *name; (name = strsep(&list, ", "));)
		cli_need_memory(!*name || tally_list_push(&options->metrics, name) == 0);
	return options->metrics.n > n_before ? CLI_GO_ON : cli_misuse("-M names no metric");
}

static int take_detail(void *data)
{
	options_of(data)->detail++;
	return CLI_GO_ON;
}

static int add_ids(struct stat_options *options, char *list, bool are_threads)
{
	struct tally_err err;
	pid_t pid;

	if (options->pids.n > 0 && options->pids_are_threads != are_threads)
		return cli_misuse("give only one of -p and -t");
	options->pids_are_threads = are_threads;
	for (char *text; (text = strsep(&list, ","));) {
		if (tally_parse_pid(tally_trim(text), &pid, &err) < 0)
			return cli_misuse("%s", err.text);
		tally_list_drop(&options->pids, pid); /* it would be counted twice */
		cli_need_memory(tally_list_push(&options->pids, pid) == 0);
	}
	return CLI_GO_ON;
}

static int take_pids(void *data, char *list)
{
	return add_ids(options_of(data), list, false);
}

static int take_tids(void *data, char *list)
{
	return add_ids(options_of(data), list, true);
}

static int take_cgroup(void *data, char *path)
{
	((struct typed *)data)->n_cgroup_options++;
	cli_need_memory(tally_list_push(&options_of(data)->cgroups, path) == 0);
	return CLI_GO_ON;
}

static int take_cgroups(void *data, char *list)
{
	struct stat_options *options = options_of(data);

	((struct typed *)data)->n_cgroup_options += !options->for_each_cgroup;
	options->for_each_cgroup = true;
	for (char *path; (path = strsep(&list, ","));)
		cli_need_memory(!*path || tally_list_push(&options->cgroups, path) == 0);
	return options->cgroups.n > 0 ? CLI_GO_ON : cli_misuse("--for-each-cgroup names no cgroup");
}

static int take_delay(void *data, char *text)
{
	uint64_t ms;

	if (strcmp(text, "-1") == 0)
		options_of(data)->delay_ns = TALLY_NEVER;
	else if (tally_parse_u64(text, &ms) == 0 && ms <= INT_MAX)
		options_of(data)->delay_ns = ms * TALLY_MS;
	else
		return cli_misuse("--delay takes milliseconds or -1, not '%s'", text);
	return CLI_GO_ON;
}

static int take_cache(void *data, char *level)
{
	((struct typed *)data)->splits[STAT_BY_CACHE] = true;
	if (!level)
		return CLI_GO_ON;
	if (strlen(level) != 2 || !strchr("Ll", level[0]) || !strchr("1234", level[1]))
		return cli_misuse("--per-cache takes a level from L1 to L4, not '%s'", level);
	options_of(data)->cache_level = (unsigned)(level[1] - '0');
	return CLI_GO_ON;
}

static int settle_target(struct typed *typed)
{
	struct stat_options *options = &typed->options;
	bool has_cpus = typed->all_cpus || options->cpu_list || options->cgroups.n > 0;

	if (typed->n_cgroup_options > 1)
		return cli_misuse("give only one of -G and --for-each-cgroup, which takes several cgroups");
	if (options->pids.n > 0 && has_cpus)
		return cli_misuse("give only one of %s and -a, -C or -G",
				  options->pids_are_threads ? "-t" : "-p");
	options->scope = options->cgroups.n > 0 ? STAT_CGROUP
			 : has_cpus		? STAT_SYSTEM
			 : options->pids.n > 0	? STAT_PROCESS
						: STAT_COMMAND;
	if (!options->command && options->scope == STAT_COMMAND)
		return cli_misuse("give a command to run, or one of -a, -C, -p, -t and -G");
	for (enum stat_split split = STAT_BY_THREAD; split < STAT_N_SPLITS; split++) {
		if (typed->splits[split] && options->split)
			return cli_misuse("give only one of --per-%s and --per-%s",
					  stat_split_names[options->split], stat_split_names[split]);
		options->split = typed->splits[split] ? split : options->split;
	}
	if (options->no_merge && has_cpus && !options->split)
		options->split = STAT_BY_CPU;
	if (options->split >= STAT_BY_CPU && !has_cpus)
		return cli_misuse("--per-%s needs -a or -G, or CPUs from -C",
				  stat_split_names[options->split]);
	if (options->split == STAT_BY_THREAD && has_cpus)
		return cli_misuse("--per-thread needs a command, -p or -t; unlike in perf stat, it does not "
				  "work with -a, -C or -G");
	return CLI_GO_ON;
}

bool stat_can_rerun(const struct stat_options *options)
{
	return options->command && !options->interval_ns &&
	       !(options->split == STAT_BY_THREAD && options->scope == STAT_COMMAND);
}

static int settle_timing(struct typed *typed)
{
	struct stat_options *options = &typed->options;
	bool reruns = options->repeat > 1 || options->exact;

	options->interval_ns = typed->interval_ms * TALLY_MS;
	options->timeout_ns = typed->timeout_ms * TALLY_MS;
	if (reruns && !options->command)
		return cli_misuse("-r and --exact need a command to run again");
	if (reruns && options->interval_ns)
		return cli_misuse("-I cannot be used with -r or --exact");
	if (reruns && !stat_can_rerun(options))
		return cli_misuse(
			"--per-thread cannot be used with -r or --exact, because each run has other threads");
	if (options->interval_count && !options->interval_ns)
		return cli_misuse("--interval-count needs -I");
	if (options->delay_ns == TALLY_NEVER && !options->control)
		return cli_misuse("-D -1 needs --control, or nothing would be counted");
	if (options->topdown_level && !options->topdown)
		return cli_misuse("--td-level needs --topdown");
	options->exact |= options->topdown && stat_can_rerun(options);
	return CLI_GO_ON;
}

static int settle_output(struct typed *typed)
{
	struct stat_options *options = &typed->options;

	options->log_fd = typed->log_fd == UINT_MAX ? -1 : (int)typed->log_fd;
	if (typed->csv + typed->json + typed->perf_json + !!options->separator > 1)
		return cli_misuse("give only one of --csv, --json, -x and -j");
	if (!!options->output + !!options->output_pattern + (options->log_fd >= 0) > 1)
		return cli_misuse("give only one of -o, --output-pattern and --log-fd");
	if (options->separator && !options->separator[0])
		return cli_misuse("-x needs a separator");
	if (options->separator && strcmp(options->separator, "\\t") == 0)
		options->separator = "\t";
	options->format = typed->csv	       ? STAT_CSV
			  : typed->json	       ? STAT_JSON
			  : typed->perf_json   ? STAT_PERF_JSON
			  : options->separator ? STAT_PERF_CSV
					       : STAT_TABLE;
	if (options->against && options->format != STAT_TABLE && options->format != STAT_JSON)
		return cli_misuse("--against prints a table or --json, not --csv, -x or -j");
	return CLI_GO_ON;
}

static int parse(struct typed *typed, int argc, char **argv)
{
	struct stat_options *options = &typed->options;
	const struct cli_option ours[] = {
		{ "event", 'e', .take = take_events },
		{ "detailed", 'd', .call = take_detail },
		{ "metrics", 'M', .take = take_metrics },
		{ "topdown", .flag = &options->topdown },
		{ "td-level", .number = &options->topdown_level, 1, MAX_TOPDOWN_LEVEL },
		{ "all-cpus", 'a', .flag = &typed->all_cpus },
		{ "cpu", 'C', .text = &options->cpu_list },
		{ "pid", 'p', .take = take_pids },
		{ "tid", 't', .take = take_tids },
		{ "cgroup", 'G', .take = take_cgroup },
		{ "for-each-cgroup", .take = take_cgroups },
		{ "repeat", 'r', .number = &options->repeat, 1, MAX_REPEAT },
		{ "exact", .flag = &options->exact },
		{ "pre", .text = &options->pre },
		{ "post", .text = &options->post },
		{ "delay", 'D', .take = take_delay },
		{ "timeout", .number = &typed->timeout_ms, MIN_INTERVAL_MS, INT_MAX },
		{ "control", .text = &options->control },
		{ "release", .flag = &options->release },
		{ "interval", 'I', .number = &typed->interval_ms, MIN_INTERVAL_MS, MAX_INTERVAL_MS },
		{ "interval-print", .number = &typed->interval_ms, MIN_INTERVAL_MS, MAX_INTERVAL_MS },
		{ "interval-count", .number = &options->interval_count, 1, INT_MAX },
		{ "summary", .flag = &options->summary },
		{ "per-cpu", 'A', .flag = &typed->splits[STAT_BY_CPU] },
		{ "no-aggr", .flag = &typed->splits[STAT_BY_CPU] },
		{ "per-thread", .flag = &typed->splits[STAT_BY_THREAD] },
		{ "per-core", .flag = &typed->splits[STAT_BY_CORE] },
		{ "per-cache", .take = take_cache, .may_lack_argument = true },
		{ "per-cluster", .flag = &typed->splits[STAT_BY_CLUSTER] },
		{ "per-die", .flag = &typed->splits[STAT_BY_DIE] },
		{ "per-socket", .flag = &typed->splits[STAT_BY_SOCKET] },
		{ "per-node", .flag = &typed->splits[STAT_BY_NODE] },
		{ "no-merge", .flag = &options->no_merge },
		{ "against", .text = &options->against },
		{ "csv", .flag = &typed->csv },
		{ "json", .flag = &typed->json },
		{ "field-separator", 'x', .text = &options->separator },
		{ "json-output", 'j', .flag = &typed->perf_json },
		{ "output", 'o', .text = &options->output },
		{ "output-pattern", .text = &options->output_pattern },
		{ "append", .flag = &options->append },
		{ "log-fd", .number = &typed->log_fd, 0, INT_MAX },
		/* These ask perf for what we always do. */
		{ "big-num", 'B', .flag = &typed->has_no_effect },
		{ "scale", .flag = &typed->has_no_effect },
		{ "hybrid-merge", .flag = &typed->has_no_effect },
	};
	struct cli_option table[TALLY_COUNT_OF(ours) + STAT_MAX_LACKING];
	char **operands;

	memcpy(table, ours, sizeof(ours));
	stat_add_lacking_options(table + TALLY_COUNT_OF(ours));

	int exit_code =
		cli_parse_options(&(struct cli_syntax){ help, table, true, typed }, argc, argv, &operands);

	if (exit_code == CLI_GO_ON && *operands)
		options->command = operands;
	return exit_code;
}

int stat_parse_options(int argc, char **argv, struct stat_options *options)
{
	struct typed typed = { .options.repeat = 1, .log_fd = UINT_MAX };
	int exit_code = parse(&typed, argc, argv);

	if (exit_code == CLI_GO_ON)
		exit_code = settle_target(&typed);
	if (exit_code == CLI_GO_ON)
		exit_code = settle_timing(&typed);
	if (exit_code == CLI_GO_ON)
		exit_code = settle_output(&typed);
	*options = typed.options;
	return exit_code;
}

void stat_options_free(struct stat_options *options)
{
	tally_event_list_free(&options->events);
	free(options->metrics.items);
	free(options->pids.items);
	free(options->cgroups.items);
}
