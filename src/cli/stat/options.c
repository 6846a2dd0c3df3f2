/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/stat.h"
#include "job/pid_handle.h"

#include <getopt.h>
#include <inttypes.h>

#define GO_ON (-1)
#define MIN_INTERVAL_MS 10
#define MAX_INTERVAL_MS 86400000
#define MAX_REPEAT 1000000

static const char help[] =
	"Usage: pmtally stat [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"       pmtally stat [OPTION...] -a | -p PID | -G CGROUP [[--] COMMAND [ARGUMENT...]]\n"
	"\n"
	"Count events for COMMAND and all that it starts. With -a, -p or -G, count those for\n"
	"as long as COMMAND runs, or with no COMMAND until interrupted.\n"
	"\n"
	"Options:\n"
	"  -e, --event LIST     the events, split by commas or spaces; may be repeated\n"
	"  -a, --all-cpus       count everything on every CPU, and uncore events\n"
	"  -p, --pid PID        count a running process, its threads and its new children\n"
	"  -G, --cgroup PATH    count a cgroup, by its path below the cgroup mount\n"
	"  -A, --per-cpu        with -a or -G, show each CPU by itself\n"
	"  -I, --interval MS    also print the counts of every interval\n"
	"  -r, --repeat N       run COMMAND N times; print the mean and its spread\n"
	"      --exact          run COMMAND once for each group of events rather than multiplex\n"
	"      --release        take the hardware counters from the agent, which voids the\n"
	"                       counter reports of every job on this node\n"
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

static int misuse(const char *text)
{
	cli_warn("%s", text);
	return cli_try_help();
}

static int parse_number(const char *option, const char *what, uint64_t min, uint64_t max, uint64_t *out)
{
	if (tally_parse_u64(optarg, out) == 0 && *out >= min && *out <= max)
		return GO_ON;
	cli_warn("%s takes %s from %" PRIu64 " to %" PRIu64 ", not '%s'", option, what, min, max, optarg);
	return cli_try_help();
}

static int add_events(struct stat_options *options, char *list)
{
	size_t n_before = options->events.n;

	for (char *name; (name = tally_next_event_name(&list));) {
		if (options->events.n == TALLY_MAX_EVENTS)
			return cli_fail(CLI_USAGE, "at most %d events can be counted", TALLY_MAX_EVENTS);
		if (tally_list_push(&options->events, name) < 0)
			return cli_fail(CLI_FAILED, "out of memory");
	}
	return options->events.n > n_before ? GO_ON : misuse("-e names no event");
}

static int set_scope(struct stat_options *options, enum stat_scope scope)
{
	struct tally_err err;

	if (options->scope != STAT_COMMAND && (options->scope != scope || scope != STAT_SYSTEM))
		return misuse("give only one of -a, -p and -G");
	options->scope = scope;
	options->cgroup = scope == STAT_CGROUP ? optarg : NULL;
	if (scope == STAT_PROCESS && tally_parse_pid(optarg, &options->pid, &err) < 0)
		return misuse(err.text);
	return GO_ON;
}

static int set_format(struct stat_options *options, enum stat_format format)
{
	if (options->format != STAT_TABLE && options->format != format)
		return misuse("give only one of --csv and --json");
	options->format = format;
	return GO_ON;
}

static int take_option(struct stat_options *options, int option)
{
	uint64_t number = 0;
	int result = GO_ON;

	switch (option) {
	case 'e':
		return add_events(options, optarg);
	case 'a':
		return set_scope(options, STAT_SYSTEM);
	case 'p':
		return set_scope(options, STAT_PROCESS);
	case 'G':
		return set_scope(options, STAT_CGROUP);
	case 'c':
		return set_format(options, STAT_CSV);
	case 'j':
		return set_format(options, STAT_JSON);
	case 'I':
		result = parse_number("-I", "milliseconds", MIN_INTERVAL_MS, MAX_INTERVAL_MS, &number);
		options->interval_ns = number * TALLY_MS;
		break;
	case 'r':
		result = parse_number("-r", "a number", 1, MAX_REPEAT, &number);
		options->repeat = (unsigned)number;
		break;
	case 'A':
		options->per_cpu = true;
		break;
	case 'E':
		options->exact = true;
		break;
	case 'R':
		options->release = true;
		break;
	case 'o':
		options->output = optarg;
		break;
	default:
		return cli_other_option(option, help);
	}
	return result;
}

static int check_together(const struct stat_options *options)
{
	bool reruns = options->repeat > 1 || options->exact;

	if (!options->command && options->scope == STAT_COMMAND)
		return misuse("give a command to run, or one of -a, -p and -G");
	if (reruns && !options->command)
		return misuse("-r and --exact need a command to run again");
	if (reruns && options->interval_ns)
		return misuse("-I follows one run, so it goes with neither -r nor --exact");
	if (options->per_cpu && options->scope != STAT_SYSTEM && options->scope != STAT_CGROUP)
		return misuse("--per-cpu needs -a or -G: a process is counted wherever it runs");
	return GO_ON;
}

int stat_parse_options(int argc, char **argv, struct stat_options *options)
{
	static const struct option long_options[] = {
		{ "event", required_argument, NULL, 'e' },
		{ "all-cpus", no_argument, NULL, 'a' },
		{ "pid", required_argument, NULL, 'p' },
		{ "cgroup", required_argument, NULL, 'G' },
		{ "per-cpu", no_argument, NULL, 'A' },
		{ "interval", required_argument, NULL, 'I' },
		{ "repeat", required_argument, NULL, 'r' },
		{ "exact", no_argument, NULL, 'E' },
		{ "release", no_argument, NULL, 'R' },
		{ "csv", no_argument, NULL, 'c' },
		{ "json", no_argument, NULL, 'j' },
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};

	*options = (struct stat_options){ .repeat = 1 };
	for (int option; (option = getopt_long(argc, argv, "+e:ap:G:AI:r:o:hV", long_options, NULL)) != -1;) {
		int result = take_option(options, option);

		if (result != GO_ON)
			return result;
	}
	options->command = optind < argc ? argv + optind : NULL;
	return check_together(options);
}
