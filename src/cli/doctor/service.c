/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "build-config.h"
#include "cli/client.h"
#include "cli/doctor/doctor.h"
#include "kernel/kernel.h"

#include <math.h>

#define DOMAIN 127
#define INSTALL_FIX "Run %s/tally/Install as root."

enum {
	AGENTS,
	PID,
	CONFIG,
	NEEDED,
	LIMIT,
	STATE,
	REASON,
	RELEASED,
	BORROWERS,
	N_METRICS
};

/* What pmcd.conf says of our domain. It can be read while pmcd is down. */
struct registration {
	char name[64]; /* "" if no agent has the domain */
	bool ours, by_socket;
	char rival[64]; /* PCP's own perfevent agent, moved to another domain */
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
			found.ours = strcmp(name, "tally") == 0 || strstr(line, "pmdatally");
			found.by_socket = strcasecmp(kind, "socket") == 0;
		} else if (strstr(line, "pmdaperfevent")) {
			memcpy(found.rival, name, sizeof(name));
		}
	}
	free(text);
	return found;
}

static bool check_pmcd(struct doctor *doctor, struct cli_metric *metrics)
{
	struct cli_client *client = NULL;
	struct tally_err err;
	int rc = cli_client_connect(NULL, &client, &err);

	if (rc == 0)
		rc = cli_client_fetch(client, metrics, N_METRICS, &err);
	if (rc == 0)
		doctor_report(doctor, "pmcd", DOCTOR_OK, "It answers, as %s.", cli_client_hostname(client));
	else
		doctor_advise(doctor_report(doctor, "pmcd", DOCTOR_PROBLEM,
					    "It does not answer. Only 'pmtally stat', 'list' and 'check' "
					    "work without it."),
			      "Run 'systemctl enable --now pmcd', or try pmtally inside 'pmtally sandbox'. "
			      "If it fails to start, see %s/pmcd/pmcd.log.",
			      pmGetConfig("PCP_LOG_DIR"));
	cli_client_close(client);
	return rc == 0;
}

static void check_agent(struct doctor *doctor, const struct cli_metric *metrics, bool pmcd_answers)
{
	const struct cli_value *tenant = cli_metric_value(&metrics[AGENTS], DOMAIN);
	struct registration registered = read_registration();
	const char *pmdas = pmGetConfig("PCP_PMDAS_DIR");
	double pid = cli_metric_number(&metrics[PID]);

	if (tenant && strcmp(tenant->name, registered.name) != 0) { /* the running pmcd knows best */
		snprintf(registered.name, sizeof(registered.name), "%s", tenant->name);
		registered.ours = strcmp(tenant->name, "tally") == 0;
	}
	if (!isnan(pid) && registered.rival[0])
		doctor_advise(doctor_report(doctor, "agent", DOCTOR_WARNING,
					    "It answers, but pmdaperfevent runs too, as '%s', and takes "
					    "counters from it.",
					    registered.rival),
			      "Take that line out of %s and restart pmcd.", pmGetConfig("PCP_PMCDCONF_PATH"));
	else if (!isnan(pid))
		doctor_report(doctor, "agent", DOCTOR_OK, "It answers, as process %.0f.", pid);
	else if (registered.name[0] && !registered.ours && strcmp(registered.name, "perfevent") == 0)
		doctor_advise(doctor_report(doctor, "agent", DOCTOR_PROBLEM,
					    "PCP's own perfevent agent has domain %d, which pmtally needs.",
					    DOMAIN),
			      INSTALL_FIX " It takes over, with the same config and metric names.", pmdas);
	else if (registered.name[0] && !registered.ours)
		doctor_advise(
			doctor_report(doctor, "agent", DOCTOR_PROBLEM,
				      "Another agent, '%s', has domain %d, which pmtally needs.",
				      registered.name, DOMAIN),
			"Remove that agent, or install it again with another domain number. " INSTALL_FIX,
			pmdas);
	else if (!registered.name[0])
		doctor_advise(doctor_report(doctor, "agent", DOCTOR_PROBLEM, "It is not installed in pmcd."),
			      INSTALL_FIX, pmdas);
	else if (!pmcd_answers)
		doctor_report(doctor, "agent", DOCTOR_SKIPPED,
			      "It is installed, but can only be asked through pmcd.");
	else if (registered.by_socket)
		doctor_advise(doctor_report(doctor, "agent", DOCTOR_PROBLEM,
					    "It is installed, but does not answer."),
			      "See 'journalctl -u pmdatally', then run 'systemctl restart pmdatally' and "
			      "'systemctl reload pmcd'.");
	else
		doctor_advise(doctor_report(doctor, "agent", DOCTOR_PROBLEM,
					    "It is installed, but does not answer."),
			      "See %s/pmcd/tally.log, then restart pmcd.", pmGetConfig("PCP_LOG_DIR"));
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

/* An upper bound: events that are named twice share their counters. */
static size_t descriptors_for(const tally_config_events *events)
{
	size_t n = 0;

	for (size_t i = 0; i < events->n; i++) {
		const struct tally_event *event = events->items[i].event;

		for (size_t part = 0; event && part < event->parts.n; part++)
			n += tally_cpuset_count(&event->parts.items[part].cpus);
	}
	return n;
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
				      "Only the config says how many are needed.");
			return;
		}
		who = "The config needs up to";
		needed = (double)(descriptors_for(&config->counters) + descriptors_for(&config->portable));
	}

	enum doctor_level level = needed > limit	 ? DOCTOR_PROBLEM
				  : needed > 0.8 * limit ? DOCTOR_WARNING
							 : DOCTOR_OK;
	struct doctor_finding *finding = doctor_report(
		doctor, "descriptors", level, "%s %.0f, and %s limit is %.0f.", who, needed, whose, limit);

	if (level != DOCTOR_OK)
		doctor_advise(finding,
			      "Count fewer events, or set LimitNOFILE=%.0f with 'systemctl edit pmdatally' "
			      "(or pmcd, for a pipe agent) and restart it.",
			      exp2(ceil(log2(2 * needed + 1024))));
}

static size_t count_state(const struct cli_metric *states, const char *state, const struct cli_value **first)
{
	size_t n = 0;

	for (size_t i = 0; i < states->values.n; i++) {
		const struct cli_value *row = &states->values.items[i];

		if (!row->text || strcmp(row->text, state) != 0)
			continue;
		n++;
		if (first && !*first)
			*first = row;
	}
	return n;
}

static void check_events(struct doctor *doctor, const struct cli_metric *metrics)
{
	const struct cli_value *example = NULL;
	size_t lost = count_state(&metrics[STATE], "lost", &example);
	size_t refused = count_state(&metrics[STATE], "refused", &example);
	size_t shared = count_state(&metrics[STATE], "shared", &example);
	size_t exact = count_state(&metrics[STATE], "exact", NULL);
	const struct cli_value *reason =
		example ? cli_metric_value(&metrics[REASON], example->instance) : NULL;
	const char *borrowers = cli_metric_text(&metrics[BORROWERS]);

	if (isnan(cli_metric_number(&metrics[PID])))
		doctor_report(doctor, "events", DOCTOR_SKIPPED, "There is no agent to ask.");
	else if (cli_metric_number(&metrics[RELEASED]) > 0)
		doctor_advise(doctor_report(doctor, "events", DOCTOR_WARNING,
					    "The hardware counters are released to %s.",
					    borrowers && *borrowers ? borrowers : "another user"),
			      "They come back when the last holder exits. 'release' under [access] limits "
			      "who may borrow them.");
	else if (example)
		doctor_advise(doctor_report(doctor, "events", lost > 0 ? DOCTOR_PROBLEM : DOCTOR_WARNING,
					    "%zu exact, %zu estimated, %zu refused, %zu lost. %s: %s", exact,
					    shared, refused, lost, example->name,
					    reason && reason->text ? reason->text : example->text),
			      "'pmtally status' gives the reason for each.");
	else if (exact == 0)
		doctor_advise(doctor_report(doctor, "events", DOCTOR_WARNING, "The agent counts nothing."),
			      "Add '[portable]' and 'default' to the config, each on a line, and run "
			      "'pmtally reload'.");
	else
		doctor_report(doctor, "events", DOCTOR_OK, "%zu exact, and none estimated, refused or lost.",
			      exact);
}

void doctor_check_service(struct doctor *doctor)
{
	struct cli_metric metrics[N_METRICS] = {
		[AGENTS] = { .name = "pmcd.agent.status" },
		[PID] = { .name = "tally.agent.pid" },
		[CONFIG] = { .name = "tally.config.file" },
		[NEEDED] = { .name = "tally.agent.descriptors_needed" },
		[LIMIT] = { .name = "tally.agent.descriptor_limit" },
		[STATE] = { .name = "tally.event.state" },
		[REASON] = { .name = "tally.event.reason" },
		[RELEASED] = { .name = "tally.release.active" },
		[BORROWERS] = { .name = "tally.release.holders" },
	};
	char path[MAXPATHLEN];

	check_agent(doctor, metrics, check_pmcd(doctor, metrics));

	struct tally_config *config =
		doctor_check_config(doctor, config_file(doctor, metrics, path, sizeof(path)));

	check_descriptors(doctor, metrics, config);
	check_events(doctor, metrics);
	doctor_check_logger(doctor, config);
	if (config)
		tally_config_free(config);
	cli_metrics_free(metrics, N_METRICS);
}
