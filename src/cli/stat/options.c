/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"
#include "cli/stat/stat.h"
#include "job/pid_handle.h"

#define MIN_INTERVAL_MS 10
#define MAX_INTERVAL_MS 86400000
#define MAX_REPEAT 1000000

static const char help[] =
	"Usage: pmtally stat [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"       pmtally stat [OPTION...] -a | -p PID | -G CGROUP [[--] COMMAND [ARGUMENT...]]\n"
	"\n"
	"Count events for COMMAND, its threads and its children. With -a, -p or -G, count that\n"
	"target instead, while COMMAND runs. With no COMMAND, count until interrupted.\n"
	"\n"
	"Options:\n"
	"  -e, --event LIST     events, separated by commas or spaces; may be repeated\n"
	"  -a, --all-cpus       count system-wide, including uncore events\n"
	"  -p, --pid PID        count a running process, its threads and its new children\n"
	"  -G, --cgroup PATH    count a cgroup, by its path below the cgroup mount\n"
	"  -A, --per-cpu        with -a or -G, show counts and ratios for each CPU\n"
	"  -I, --interval MS    also print the counts of every interval\n"
	"  -r, --repeat N       run COMMAND N times; print the mean and standard deviation\n"
	"      --exact          run COMMAND once for each group of events rather than multiplex\n"
	"      --release        make the agent release the hardware counters; this invalidates\n"
	"                       the counter reports of every job on this node\n"
	"      --csv            print CSV\n"
	"      --json           print JSON; with -I, one line for each interval\n"
	"  -o, --output FILE    print to FILE, or to standard output for '-' (default: standard\n"
	"                       error if there is a COMMAND, else standard output)\n"
	"  -h, --help           show this help\n"
	"  -V, --version        show the version\n"
	"\n"
	"Examples:\n"
	"  pmtally stat -- ./solver input.dat\n"
	"  pmtally stat -e TOT_INS,TOT_CYC,L1_DCM,cpu.flops --exact -r 5 -- ./solver\n"
	"  pmtally stat -p 4242 -I 1000 --csv\n"
	"  pmtally stat -a -A -e 'uncore_imc_*/cas_count_read/' -- sleep 10\n"
	"\n"
	"Exit status: COMMAND's; 1 if counting could not start; 2 for a usage error or an\n"
	"unknown event; 126 if COMMAND cannot run; 127 if it is not found. See pmtally-stat(1).\n";

static int add_events(void *data, char *list)
{
	struct stat_options *options = data;
	size_t n_before = options->events.n;

	for (char *name; (name = tally_next_event_name(&list));) {
		if (options->events.n == TALLY_MAX_EVENTS)
			return cli_fail(CLI_USAGE, "at most %d events can be counted", TALLY_MAX_EVENTS);
		cli_need_memory(tally_list_push(&options->events, name) == 0);
	}
	return options->events.n > n_before ? CLI_GO_ON : cli_misuse("-e names no event");
}

static int set_scope(struct stat_options *options, enum stat_scope scope)
{
	if (options->scope != STAT_COMMAND && (options->scope != scope || scope != STAT_SYSTEM))
		return cli_misuse("give only one of -a, -p and -G");
	options->scope = scope;
	return CLI_GO_ON;
}

static int take_system(void *data)
{
	return set_scope(data, STAT_SYSTEM);
}

static int take_pid(void *data, char *text)
{
	struct tally_err err;

	if (tally_parse_pid(text, &((struct stat_options *)data)->pid, &err) < 0)
		return cli_misuse("%s", err.text);
	return set_scope(data, STAT_PROCESS);
}

static int take_cgroup(void *data, char *path)
{
	((struct stat_options *)data)->cgroup = path;
	return set_scope(data, STAT_CGROUP);
}

static int check_together(const struct stat_options *options)
{
	bool reruns = options->repeat > 1 || options->exact;

	if (!options->command && options->scope == STAT_COMMAND)
		return cli_misuse("give a command to run, or one of -a, -p and -G");
	if (reruns && !options->command)
		return cli_misuse("-r and --exact need a command to run again");
	if (reruns && options->interval_ns)
		return cli_misuse("-I cannot be used with -r or --exact");
	if (options->per_cpu && options->scope != STAT_SYSTEM && options->scope != STAT_CGROUP)
		return cli_misuse("--per-cpu needs -a or -G");
	return CLI_GO_ON;
}

int stat_parse_options(int argc, char **argv, struct stat_options *options)
{
	unsigned interval_ms = 0;
	bool csv = false, json = false;
	const struct cli_option table[] = {
		{ "event", 'e', .take = add_events },
		{ "all-cpus", 'a', .call = take_system },
		{ "pid", 'p', .take = take_pid },
		{ "cgroup", 'G', .take = take_cgroup },
		{ "per-cpu", 'A', .flag = &options->per_cpu },
		{ "interval", 'I', .number = &interval_ms, MIN_INTERVAL_MS, MAX_INTERVAL_MS },
		{ "repeat", 'r', .number = &options->repeat, 1, MAX_REPEAT },
		{ "exact", .flag = &options->exact },
		{ "release", .flag = &options->release },
		{ "csv", .flag = &csv },
		{ "json", .flag = &json },
		{ "output", 'o', .text = &options->output },
		{ 0 },
	};
	char **operands;

	*options = (struct stat_options){ .repeat = 1 };

	int exit_code =
		cli_parse_options(&(struct cli_syntax){ help, table, true, options }, argc, argv, &operands);

	if (exit_code != CLI_GO_ON)
		return exit_code;
	if (csv && json)
		return cli_misuse("give only one of --csv and --json");
	options->format = csv ? STAT_CSV : json ? STAT_JSON : STAT_TABLE;
	options->interval_ns = interval_ms * TALLY_MS;
	options->command = *operands ? operands : NULL;
	return check_together(options);
}
