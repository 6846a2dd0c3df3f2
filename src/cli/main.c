/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/array.h"
#include "base/suggest.h"
#include "cli/cli.h"
#include "kernel/kernel.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct command {
	const char *name;
	cli_command_fn *run;
	const char *summary;
} commands[] = {
	{ "stat", cli_stat, "count events for a command, a process, a cgroup or the machine" },
	{ "top", cli_top, "show a node's counters, live or from an archive" },
	{ "jobs", cli_jobs_command, "list jobs and what they wasted, from archives or a live node" },
	{ "report", cli_report, "show how one job ran, in the terminal or as a web page" },
	{ "list", cli_list, "search this machine's events" },
	{ "check", cli_check, "show how events or a config would be counted" },
	{ "verify", cli_verify, "check the portable metrics against work of a known size" },
	{ "snapshot", cli_snapshot, "save this machine's CPUs and PMUs, to check a config elsewhere" },
	{ "status", cli_status, "show the state of each event in the agent" },
	{ "doctor", cli_doctor, "diagnose setup problems, and suggest fixes" },
	{ "release", cli_release, "make the agent release the hardware counters" },
	{ "reload", cli_reload, "make the agent read its config again" },
	{ "sandbox", cli_sandbox, "run a command or a shell against a private pmcd and agent" },
};

static void print_help(FILE *to)
{
	fputs("Usage: pmtally COMMAND [OPTION...]\n\n"
	      "Hardware performance counters for Performance Co-Pilot.\n\nCommands:\n",
	      to);
	for (size_t i = 0; i < TALLY_COUNT_OF(commands); i++)
		fprintf(to, "  %-9s %s\n", commands[i].name, commands[i].summary);
	fputs("\nOptions:\n"
	      "  -h, --help     show this help; each command has its own\n"
	      "  -V, --version  show the version\n"
	      "\nExamples:\n"
	      "  pmtally stat -- ./solver\n"
	      "  pmtally sandbox -- pminfo -f perfevent\n"
	      "\nSee pmtally(1).\n",
	      to);
}

static void log_to_stderr(void *data, enum tally_log_level level, const char *line)
{
	if (level <= TALLY_LOG_WARNING)
		cli_warn("%s", line);
}

static int run(const struct command *command, int argc, char **argv)
{
	static char name[32];
	struct tally_ctx ctx = { .kernel = tally_kernel_new_linux(), .log = log_to_stderr };

	if (!ctx.kernel)
		return cli_fail(CLI_FAILED, "out of memory");
	snprintf(name, sizeof(name), "pmtally %s", command->name);
	program_invocation_short_name = argv[0] = name;

	int exit_code = command->run(&ctx, argc, argv);

	tally_kernel_free_linux(ctx.kernel);
	return exit_code;
}

static int dispatch(int argc, char **argv)
{
	struct tally_suggest suggest = { .wrong = argv[0] };
	struct tally_err err;

	if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 || strcmp(argv[0], "help") == 0) {
		print_help(stdout);
		return CLI_OK;
	}
	if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "-V") == 0)
		return cli_version(NULL);
	for (size_t i = 0; i < TALLY_COUNT_OF(commands); i++) {
		if (strcmp(argv[0], commands[i].name) == 0)
			return run(&commands[i], argc, argv);
		tally_suggest_offer(&suggest, commands[i].name);
	}
	tally_err_set(&err, -EINVAL, "unknown command '%s'", argv[0]);
	tally_suggest_append(&suggest, &err);
	return cli_misuse("%s", err.text);
}

int main(int argc, char **argv)
{
	/* Only the character set: numbers in CSV and JSON must not follow the locale. */
	setlocale(LC_CTYPE, "");
	if (argc < 2) {
		print_help(stderr);
		return CLI_USAGE;
	}

	int exit_code = dispatch(argc - 1, argv + 1);

	if (fflush(stdout) != 0 || ferror(stdout))
		return cli_fail(exit_code == CLI_OK ? CLI_FAILED : exit_code, "cannot write the output");
	return exit_code;
}
