/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/check/check.h"

#include "cli/cli.h"
#include "kernel/kernel.h"

#include <stdio.h>

static const char help[] =
	"Usage: pmtally check [--json] [--machine FILE] [--config FILE] [EVENT...]\n\n"
	"Show how events or a config would be counted: on which PMU and CPUs, and whether each event is\n"
	"exact, multiplexed (\"shared\") or refused. With no events or config, show the default set.\n"
	"It needs no pmcd.\n\n"
	"Options:\n"
	"  -c, --config FILE   plan this perfevent.conf, and report all errors in it\n"
	"  -m, --machine FILE  plan for the machine that 'pmtally snapshot' saved, not this one\n"
	"  -J, --json          print JSON\n"
	"  -h, --help          show this help\n"
	"  -V, --version       show the version\n\n"
	"Exit status: 0 if every event can be counted, 1 if some are refused, 2 on a usage or syntax "
	"error.\n\n"
	"Examples:\n"
	"  pmtally check cycles instructions L1_DCM cpu.flops_dp\n"
	"  pmtally check 'uncore_imc_*/cas_count_read/'\n"
	"  pmtally check --machine gpu-node.txt --config perfevent.conf\n\n"
	"See pmtally-check(1) and pmtally-perfevent.conf(5).\n";

struct check {
	struct tally_ctx *ctx;
	const char *config_path, *machine_path;
	bool json;
	char **events; /* ends with NULL */

	struct tally_machine *machine;
	struct tally_catalog *catalog;
	struct tally_config *config;
	tally_event_list listed;
	struct check_plan plan;
	struct tally_err err;
};

static MUST_CHECK int add_events(struct check *check)
{
	const tally_event_list *listed = &check->listed;

	for (char **argument = check->events; *argument; argument++)
		if (tally_event_list_parse(*argument, &check->listed, &check->err) < 0)
			return check->err.code;
	for (size_t first = 0, n; first < listed->n; first += n) {
		const struct tally_listed *names = &listed->items[first];

		for (n = 1; names->group && first + n < listed->n && names[n].group == names->group;)
			n++;
		if (check_plan_add_events(&check->plan, check->catalog, names, n) < 0)
			return tally_no_memory(&check->err);
	}
	return listed->n == 0 && *check->events
		       ? tally_fail(&check->err, -EINVAL, "the list of events is empty")
		       : 0;
}

/* A config's events have these among its diagnostics. */
static void print_remarks(struct check *check)
{
	const struct check_item *end = tally_list_end(&check->plan.items);

	for (const struct check_item *item = end - check->listed.n; item < end; item++) {
		AUTO_BUF struct tally_buf remark = { 0 };

		cli_need_memory(!item->event || tally_natives_remark(tally_catalog_natives(check->catalog),
								     item->event, &remark) == 0);
		if (remark.length > 0)
			cli_warn("%s: %s", item->typed, remark.text);
	}
}

static MUST_CHECK int load(struct check *check)
{
	struct tally_err *err = &check->err;
	int rc = check->machine_path ? tally_machine_load(check->machine_path, &check->machine, err)
				     : tally_machine_read("/sys", &check->machine, err);

	if (rc < 0 || (rc = tally_catalog_new(check->ctx, check->machine, NULL, &check->catalog, err)) < 0)
		return rc;
	if (check->config_path)
		rc = tally_config_load(check->catalog, check->config_path, &check->config, err);
	else if (!*check->events)
		rc = tally_config_default(check->catalog, &check->config, err);
	if (rc < 0)
		return rc;
	if (check->config && check_plan_add_config(&check->plan, check->config) < 0)
		return tally_no_memory(err);
	return add_events(check);
}

/* Prints them, and gives the exit code that they call for. */
static int report_diagnostics(const struct tally_config *config)
{
	int exit_code = CLI_OK;

	for (size_t i = 0; config && i < config->diagnostics.n; i++) {
		const struct tally_diagnostic *diagnostic = &config->diagnostics.items[i];

		/* No prefix, so that editors can jump to the line. */
		fprintf(stderr, "%s [%s]\n", diagnostic->text, tally_severity_name(diagnostic->severity));
		if (diagnostic->severity == TALLY_REFUSAL)
			exit_code = CLI_FAILED;
	}
	return config && config->n_syntax_errors > 0 ? CLI_USAGE : exit_code;
}

static MUST_CHECK int plan(struct check *check)
{
	size_t limit = tally_raise_descriptor_limit();
	bool live = tally_machine_is_live(check->machine);
	int rc = check_plan_run(&check->plan, check->ctx, check->machine, live, &check->err);

	if (rc == -EACCES) {
		cli_warn("you have no permission to count system-wide, so the plan is unverified. Run as "
			 "root to have the kernel confirm it");
		for (size_t i = 0; i < check->plan.items.n; i++)
			cli_need_memory(!check->plan.items.items[i].event ||
					tally_natives_constrain(tally_catalog_natives(check->catalog),
								check->plan.items.items[i].event) == 0);
		rc = check_plan_run(&check->plan, check->ctx, check->machine, false, &check->err);
	}
	if (rc == 0 && live && check->plan.descriptors > limit)
		cli_warn("%zu descriptors are needed, and this process may have only %zu. Make sure that the "
			 "agent's limit (LimitNOFILE, ulimit -n) is higher",
			 check->plan.descriptors, limit);
	return rc;
}

/* The machine's own rows show it with no job running. */
static void warn_of_crowding(const struct check_plan *plan)
{
	for (const struct check_item *item = plan->items.items; item < tally_list_end(&plan->items); item++) {
		struct tally_verdict verdict = { 0 };

		if (item->cgroup && item->watch)
			tally_watch_verdict(item->watch, TALLY_ALL_PARTS, &verdict);
		if (verdict.state == TALLY_MULTIPLEXED && plan->descriptors > 0) {
			cli_warn("while a cgroup that matches %s runs, its events are multiplexed with any "
				 "system-wide events on the same PMU. To keep those exact, set 'yield jobs'",
				 item->cgroup);
			return;
		}
	}
}

static int run(struct check *check)
{
	size_t states[TALLY_REFUSED + 1];

	if (load(check) < 0)
		return cli_fail(CLI_USAGE, "%s", check->err.text);

	int exit_code = report_diagnostics(check->config);

	if (check->listed.n > 0)
		print_remarks(check);
	if (check->config_path && check->plan.items.n == 0)
		cli_warn("this config counts nothing; for the default set, put \"default\" under [portable]");
	if (plan(check) < 0)
		return cli_fail(TALLY_MAX(exit_code, CLI_FAILED), "%s", check->err.text);
	warn_of_crowding(&check->plan);
	if (check->json)
		check_print_json(&check->plan);
	else if (check_print_table(&check->plan) < 0)
		return cli_fail(CLI_FAILED, "out of memory");
	check_plan_tally(&check->plan, states);
	return states[TALLY_REFUSED] > 0 ? TALLY_MAX(exit_code, CLI_FAILED) : exit_code;
}

int cli_check(struct tally_ctx *ctx, int argc, char **argv)
{
	struct check check = { .ctx = ctx };
	const struct cli_option options[] = {
		{ "config", 'c', .text = &check.config_path },
		{ "machine", 'm', .text = &check.machine_path },
		{ "json", 'J', .flag = &check.json },
		{ 0 },
	};
	int exit_code = cli_parse_options(&(struct cli_syntax){ .help = help, .options = options }, argc,
					  argv, &check.events);

	if (exit_code == CLI_GO_ON)
		exit_code = run(&check);
	check_plan_free(&check.plan);
	tally_event_list_free(&check.listed);
	tally_config_free(check.config);
	tally_catalog_free(check.catalog);
	if (check.machine)
		tally_machine_free(check.machine);
	return exit_code;
}
