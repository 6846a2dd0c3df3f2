/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "build-config.h"
#include "cli/cli.h"
#include "cli/client.h"
#include "cli/doctor/doctor.h"
#include "kernel/batch.h"
#include "kernel/kernel.h"

#include <math.h>

#define DOMAIN 127
#define FIND_STALLED "Look for state T or D in 'ps -o pid,stat,cmd -C pmcd,pmdatally'."
#define INSTALL_FIX "Run %s/tally/Install as root."

enum {
	AGENTS,	 /* pmcd answers this one itself */
	VERSION, /* pmdaperfevent has this one too */
	PID,
	CONFIG,
	NEEDED,
	LIMIT,
	STATE,
	REASON,
	RELEASED,
	RELEASED_TO,
	N_METRICS
};

/* What pmcd.conf says of our domain. It can be read while pmcd is down. */
struct registration {
	char name[64]; /* "" if no agent has the domain */
	bool ours, by_socket;
	char stock_agent[64]; /* PCP's own perfevent agent, moved to another domain */
};

static struct registration read_registration(void)
{
	struct registration found = { 0 };
	char *text, *line;

	if (tally_text_load(pmGetConfig("PCP_PMCDCONF_PATH"), 1 << 20, &text, NULL) < 0)
		return found;
	for (char *rest = text; (line = tally_next_line(&rest));) {
		char name[64], domain[16], kind[16];
		uint64_t number;

		line[strcspn(line, "#")] = '\0';
		if (sscanf(line, "%63s %15s %15s", name, domain, kind) != 3 ||
		    tally_parse_u64(domain, &number) < 0)
			continue;
		if (number == DOMAIN) {
			memcpy(found.name, name, sizeof(name));
			/* A sandbox has our agent as "perfevent", on a line that names no program. */
			found.ours = strcmp(name, "tally") == 0 || strstr(line, "pmdatally") ||
				     (strcmp(name, "perfevent") == 0 && !strstr(line, "pmdaperfevent") &&
				      !strstr(line, "pmda_perfevent"));
			found.by_socket = strcasecmp(kind, "socket") == 0;
		} else if (strstr(line, "pmdaperfevent")) {
			memcpy(found.stock_agent, name, sizeof(name));
		}
	}
	free(text);
	return found;
}

/* False if it is not running. */
static bool check_pmcd(struct doctor *doctor, struct cli_metric *metrics)
{
	struct cli_client *client = NULL;
	struct tally_err err;
	bool is_running = true;

	if (cli_client_connect(NULL, &client, &err) == 0 &&
	    cli_client_fetch(client, &metrics[AGENTS], 1, &err) == 0) {
		doctor_report(doctor, "pmcd", DOCTOR_OK, "pmcd answers, as host %s.",
			      cli_client_hostname(client));
		/* Each lookup can wait long for a stalled agent, so one metric goes first. */
		int rc = cli_client_fetch(client, &metrics[VERSION], 1, &err);

		if (cli_metric_text(&metrics[VERSION]))
			rc = cli_client_fetch(client, &metrics[PID], N_METRICS - PID, &err);
		cli_need_memory(rc != -ENOMEM); /* other failures leave no PID, for check_agent() */
	} else if (strstr(err.text, pmErrStr(PM_ERR_TIMEOUT))) {
		doctor_report(doctor, "pmcd", DOCTOR_WARNING,
			      "pmcd is running, but did not answer in time. It answers no client while it "
			      "waits for an agent.");
		doctor_advise(doctor, FIND_STALLED);
	} else {
		is_running = false;
		doctor_report(
			doctor, "pmcd", DOCTOR_PROBLEM,
			"pmcd does not answer. Only 'pmtally stat', 'list' and 'check' work without it.");
		doctor_advise(doctor,
			      "Run 'systemctl enable --now pmcd', or try pmtally inside 'pmtally sandbox'. "
			      "If pmcd fails to start, see %s/pmcd/pmcd.log.",
			      pmGetConfig("PCP_LOG_DIR"));
	}
	cli_client_close(client);
	return is_running;
}

static void report_silent_agent(struct doctor *doctor, const struct registration *registered)
{
	doctor_report(doctor, "agent", DOCTOR_PROBLEM, "The agent is installed, but does not answer.");
	if (getenv("PMTALLY_SANDBOX"))
		doctor_advise(doctor, FIND_STALLED " Kill the agent, and the sandbox starts it again.");
	else if (registered->by_socket)
		doctor_advise(doctor, "See 'journalctl -u pmdatally', then run 'systemctl restart pmdatally' "
				      "and 'systemctl reload pmcd'.");
	else
		doctor_advise(doctor, "See %s/pmcd/tally.log, then restart pmcd.",
			      pmGetConfig("PCP_LOG_DIR"));
}

static void check_agent(struct doctor *doctor, const struct cli_metric *metrics, bool pmcd_runs)
{
	const struct cli_value *tenant = cli_metric_value(&metrics[AGENTS], DOMAIN);
	struct registration registered = read_registration();
	const char *pmdas = pmGetConfig("PCP_PMDAS_DIR");
	double pid = cli_metric_number(&metrics[PID]);

	if (tenant && strcmp(tenant->name, registered.name) != 0) { /* the running pmcd knows best */
		snprintf(registered.name, sizeof(registered.name), "%s", tenant->name);
		registered.ours = strcmp(tenant->name, "tally") == 0;
	}
	if (cli_metric_text(&metrics[VERSION]) && strcmp(registered.name, "perfevent") == 0)
		registered.ours = !isnan(pid); /* something answers there, and ours would give its PID */
	if (!isnan(pid) && registered.stock_agent[0]) {
		doctor_report(
			doctor, "agent", DOCTOR_WARNING,
			"The agent answers. pmdaperfevent also runs, as '%s', and competes for the counters.",
			registered.stock_agent);
		doctor_advise(doctor, "Remove that line from %s and restart pmcd.",
			      pmGetConfig("PCP_PMCDCONF_PATH"));
	} else if (!isnan(pid)) {
		doctor_report(doctor, "agent", DOCTOR_OK, "The agent answers. Its PID is %.0f.", pid);
	} else if (!registered.name[0]) {
		doctor_report(doctor, "agent", DOCTOR_PROBLEM, "The agent is not installed in pmcd.");
		doctor_advise(doctor, INSTALL_FIX, pmdas);
	} else if (!registered.ours && strcmp(registered.name, "perfevent") == 0) {
		doctor_report(doctor, "agent", DOCTOR_PROBLEM,
			      "PCP's own perfevent agent has domain %d, which pmtally needs.", DOMAIN);
		doctor_advise(doctor,
			      INSTALL_FIX " pmtally then replaces it, with the same config and metric names.",
			      pmdas);
	} else if (!registered.ours) {
		doctor_report(doctor, "agent", DOCTOR_PROBLEM,
			      "Another agent, '%s', has domain %d, which pmtally needs.", registered.name,
			      DOMAIN);
		doctor_advise(
			doctor,
			"Remove that agent, or install it again with another domain number. " INSTALL_FIX,
			pmdas);
	} else if (!pmcd_runs) {
		doctor_report(doctor, "agent", DOCTOR_SKIPPED,
			      "The agent is installed, but cannot be reached without pmcd.");
	} else {
		report_silent_agent(doctor, &registered);
	}
}

/* The running agent's, else the one that it would find. NULL for the default set. */
static const char *config_file(const struct doctor *doctor, const struct cli_metric *metrics, char *path,
			       size_t size)
{
	const char *in_use = cli_metric_text(&metrics[CONFIG]);

	if (doctor->config_path)
		return doctor->config_path;
	if (in_use)
		return in_use[0] ? in_use : NULL;
	if (access(TALLY_ADMIN_DATA_DIR "/perfevent.conf", F_OK) == 0)
		return TALLY_ADMIN_DATA_DIR "/perfevent.conf";
	snprintf(path, size, "%s/perfevent/perfevent.conf", pmGetConfig("PCP_PMDAS_DIR"));
	return access(path, F_OK) == 0 ? path : NULL;
}

/* What the agent says it needs leaves out the events that it has refused. */
static bool ran_out_of_descriptors(const struct cli_metric *reasons)
{
	for (size_t i = 0; i < reasons->values.n; i++) {
		if (reasons->values.items[i].text && strstr(reasons->values.items[i].text, "descriptors"))
			return true;
	}
	return false;
}

static void check_descriptors(struct doctor *doctor, const struct cli_metric *metrics,
			      const struct tally_config *config)
{
	double needed = cli_metric_number(&metrics[NEEDED]), limit = cli_metric_number(&metrics[LIMIT]);
	const char *who = "The agent needs", *whose = isnan(limit) ? "this shell's hard" : "the";

	if (isnan(limit))
		limit = (double)tally_raise_descriptor_limit();
	if (isnan(needed) || doctor->config_path || (config && ran_out_of_descriptors(&metrics[REASON]))) {
		if (!config) {
			doctor_report(doctor, "descriptors", DOCTOR_SKIPPED,
				      "The number of file descriptors cannot be checked without the config.");
			return;
		}
		who = "The config needs up to";
		needed = (double)doctor_descriptors(config, false);
	}

	enum doctor_level level = needed > limit	 ? DOCTOR_PROBLEM
				  : needed > 0.8 * limit ? DOCTOR_WARNING
							 : DOCTOR_OK;

	doctor_report(doctor, "descriptors", level, "%s %.0f file descriptors, and %s limit is %.0f.", who,
		      needed, whose, limit);
	if (level != DOCTOR_OK)
		doctor_advise(doctor,
			      "Count fewer events, or set LimitNOFILE=%.0f with 'systemctl edit pmdatally' "
			      "(or pmcd, for a pipe agent) and restart it.",
			      exp2(ceil(log2(2 * needed + 1024))));
}

/* A NULL state is any. On-demand events come and go, and do not make up for configured ones. */
static size_t count_state(const struct cli_metric *states, const char *state, bool on_demand_too,
			  const struct cli_value **first)
{
	size_t n = 0;

	for (size_t i = 0; i < states->values.n; i++) {
		const struct cli_value *row = &states->values.items[i];

		if (!row->text || (state && strcmp(row->text, state) != 0) ||
		    (!on_demand_too && tally_starts_with(row->name, "papi.")))
			continue;
		n++;
		if (first && !*first)
			*first = row;
	}
	return n;
}

static void check_events(struct doctor *doctor, const struct cli_metric *metrics, bool counts_jobs)
{
	const struct cli_value *example = NULL;
	size_t lost = count_state(&metrics[STATE], "lost", true, &example);
	size_t refused = count_state(&metrics[STATE], "refused", true, &example);
	size_t shared = count_state(&metrics[STATE], "shared", true, &example);
	size_t exact = count_state(&metrics[STATE], "exact", true, NULL);
	const struct cli_value *reason =
		example ? cli_metric_value(&metrics[REASON], example->instance) : NULL;
	const char *released_to = cli_metric_text(&metrics[RELEASED_TO]);
	size_t configured = count_state(&metrics[STATE], NULL, false, NULL);
	bool all_refused = !counts_jobs && configured > 0 &&
			   count_state(&metrics[STATE], "refused", false, NULL) == configured;

	if (isnan(cli_metric_number(&metrics[PID]))) {
		doctor_report(doctor, "events", DOCTOR_SKIPPED,
			      "Events cannot be checked without an answer from the agent.");
	} else if (!all_refused && cli_metric_number(&metrics[RELEASED]) > 0) {
		doctor_report(doctor, "events", DOCTOR_WARNING, "The hardware counters are released to %s.",
			      released_to && *released_to ? released_to : "another user");
		doctor_advise(doctor, "Counting resumes when the last release ends. 'release' under [access] "
				      "limits who may take one.");
	} else if (example) {
		doctor_report(doctor, "events", lost > 0 || all_refused ? DOCTOR_PROBLEM : DOCTOR_WARNING,
			      "%s%zu exact, %zu multiplexed, %zu refused, %zu lost. %s: %s",
			      all_refused ? "Every configured event is refused. " : "", exact, shared,
			      refused, lost, example->name,
			      reason && reason->text ? reason->text : example->text);
		doctor_advise(doctor, "'pmtally status' gives the reason for each.");
	} else if (exact == 0 && !counts_jobs) {
		doctor_report(doctor, "events", DOCTOR_PROBLEM, "The agent counts nothing.");
		doctor_advise(doctor, "Add '[portable]' and 'default' to the config, each on a line, and run "
				      "'pmtally reload'.");
	} else {
		doctor_report(doctor, "events", DOCTOR_OK,
			      "%zu exact, and none multiplexed, refused or lost.", exact);
	}
}

static void check_bpf(struct doctor *doctor, const struct tally_config *config)
{
	struct tally_err err;

	if (config && !config->settings.batch_reads) {
		doctor_report(doctor, "bpf", DOCTOR_SKIPPED,
			      "The config has 'batch_reads off', so BPF is not used.");
	} else if (tally_batch_reads_check(&err) == 0) {
		doctor_report(doctor, "bpf", DOCTOR_OK,
			      "The BPF program loads, so a fetch interrupts each CPU once.");
	} else if (err.code == -EPERM) {
		doctor_report(doctor, "bpf", DOCTOR_SKIPPED,
			      "You have no permission to load a BPF program. Run this as root to check it.");
	} else {
		doctor_report(doctor, "bpf", DOCTOR_WARNING,
			      "BPF is not available: %s. The counts are the same, but a fetch "
			      "interrupts each CPU once for each group of events instead of once.",
			      err.text);
		doctor_advise(
			doctor, "%s. To accept the cost, put 'batch_reads off' under [settings].",
			err.code == -ENOSYS
				? "Install libbpf, and use a pmtally that was built with clang and libbpf"
				: "Use a kernel that accepts the program");
	}
}

void doctor_check_service(struct doctor *doctor)
{
	struct cli_metric metrics[N_METRICS] = {
		[AGENTS] = { .name = "pmcd.agent.status" },
		[VERSION] = { .name = "perfevent.version" },
		[PID] = { .name = "tally.agent.pid" },
		[CONFIG] = { .name = "tally.config.file" },
		[NEEDED] = { .name = "tally.agent.descriptors_needed" },
		[LIMIT] = { .name = "tally.agent.descriptor_limit" },
		[STATE] = { .name = "tally.event.state" },
		[REASON] = { .name = "tally.event.reason" },
		[RELEASED] = { .name = "tally.release.active" },
		[RELEASED_TO] = { .name = "tally.release.holders" },
	};
	char path[MAXPATHLEN];

	check_agent(doctor, metrics, check_pmcd(doctor, metrics));

	struct tally_config *config =
		doctor_check_config(doctor, config_file(doctor, metrics, path, sizeof(path)));

	check_descriptors(doctor, metrics, config);
	check_events(doctor, metrics, config && doctor_descriptors(config, true) > 0);
	doctor_check_logger(doctor, config);
	check_bpf(doctor, config);
	if (config)
		tally_config_free(config);
	cli_metrics_free(metrics, N_METRICS);
}
