/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/doctor/doctor.h"

#include "cli/cli.h"
#include "cli/wrap.h"

#include <assert.h>
#include <json-c/json.h>
#include <stdarg.h>
#include <stdio.h>

static const char help[] =
	"Usage: pmtally doctor [OPTION...]\n\n"
	"Check this machine for common problems with counters, and suggest a fix for each.\n"
	"It changes nothing. It needs neither root nor a running pmcd.\n\n"
	"Options:\n"
	"  -c, --config FILE  check this config (default: the agent's)\n"
	"      --json         print JSON\n"
	"  -h, --help         show this help\n"
	"  -V, --version      show the version\n\n"
	"Examples:\n"
	"  pmtally doctor\n"
	"  pmtally doctor --json | jq -r '.checks[].fix // empty'\n\n"
	"Exit status: 0 if there are at most warnings, 1 for a problem, 2 for a usage\n"
	"error. See pmtally-doctor(1).\n";

static const char *const level_names[] = {
	[DOCTOR_OK] = "ok",
	[DOCTOR_SKIPPED] = "skipped",
	[DOCTOR_WARNING] = "warning",
	[DOCTOR_PROBLEM] = "problem",
};

void doctor_report(struct doctor *doctor, const char *check, enum doctor_level level, const char *format, ...)
{
	assert(doctor->n_findings < TALLY_COUNT_OF(doctor->findings));

	struct doctor_finding *finding = &doctor->findings[doctor->n_findings++];
	va_list args;

	finding->check = check;
	finding->level = level;
	doctor->n_at_level[level]++;
	va_start(args, format);
	vsnprintf(finding->found, sizeof(finding->found), format, args);
	va_end(args);
}

void doctor_advise(struct doctor *doctor, const char *format, ...)
{
	struct doctor_finding *finding = &doctor->findings[doctor->n_findings - 1];
	va_list args;

	va_start(args, format);
	vsnprintf(finding->fix, sizeof(finding->fix), format, args);
	va_end(args);
}

static void print_text(const struct doctor *doctor)
{
	size_t problems = doctor->n_at_level[DOCTOR_PROBLEM], warnings = doctor->n_at_level[DOCTOR_WARNING];

	for (size_t i = 0; i < doctor->n_findings; i++) {
		const struct doctor_finding *finding = &doctor->findings[i];
		int indent = printf("%-8s %-12s ", level_names[finding->level], finding->check);

		cli_print_wrapped(indent, finding->found);
		if (finding->fix[0])
			cli_print_wrapped(printf("%*s", indent, "fix: "), finding->fix);
	}
	printf("\n%zu problem%s, %zu warning%s.\n", problems, problems == 1 ? "" : "s", warnings,
	       warnings == 1 ? "" : "s");
}

static void print_json(const struct doctor *doctor)
{
	struct json_object *document = cli_json_object(), *checks = cli_json_array();

	for (size_t i = 0; i < doctor->n_findings; i++) {
		const struct doctor_finding *finding = &doctor->findings[i];
		struct json_object *check = cli_json_object();

		cli_json_set(check, "check", cli_json_text(finding->check));
		cli_json_set(check, "level", cli_json_text(level_names[finding->level]));
		cli_json_set(check, "found", cli_json_text(finding->found));
		cli_json_set(check, "fix", cli_json_text(finding->fix[0] ? finding->fix : NULL));
		cli_json_append(checks, check);
	}
	cli_json_set(document, "checks", checks);
	cli_json_print(document);
}

static int examine(struct doctor *doctor, bool json)
{
	struct tally_machine *machine = NULL;
	struct tally_err err;

	if (tally_machine_read("/sys", &machine, &err) == 0 &&
	    tally_catalog_new(doctor->ctx, machine, NULL, &doctor->catalog, &err) == 0) {
		doctor->machine = machine;
		doctor_check_machine(doctor);
		doctor_check_service(doctor);
		tally_catalog_free(doctor->catalog);
	} else {
		doctor_report(doctor, "machine", DOCTOR_PROBLEM, "%s", err.text);
		doctor_advise(doctor,
			      "Check that /sys is mounted, and that pmtally's data files are installed.");
	}
	tally_machine_free(machine);
	(json ? print_json : print_text)(doctor);
	return doctor->n_at_level[DOCTOR_PROBLEM] > 0 ? CLI_FAILED : CLI_OK;
}

int cli_doctor(struct tally_ctx *ctx, int argc, char **argv)
{
	struct doctor doctor = { .ctx = ctx };
	bool json = false;
	const struct cli_option options[] = { { "config", 'c', .text = &doctor.config_path },
					      { "json", .flag = &json },
					      { 0 } };
	int exit_code =
		cli_parse_options(&(struct cli_syntax){ help, .options = options }, argc, argv, &argv);

	if (exit_code != CLI_GO_ON)
		return exit_code;
	return *argv ? cli_misuse("unexpected argument '%s'", *argv) : examine(&doctor, json);
}
