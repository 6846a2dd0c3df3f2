/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the machine and the config, at start, on a reload and after hotplug, and puts them into force. */
#include "agent/internal.h"
#include "base/text.h"
#include "count/request.h"
#include "kernel/kernel.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REPLAN_RETRY_NS TALLY_SECOND
#define MOST_MESSAGE_BYTES (30 << 10)

void agent_setup_free(struct agent_setup *setup)
{
	tally_config_free(setup->config);
	tally_catalog_free(setup->catalog);
	tally_machine_free(setup->machine);
	*setup = (struct agent_setup){ 0 };
}

static MUST_CHECK int read_machine(struct agent *agent, struct agent_setup *setup, struct tally_err *err)
{
	const char *file = agent->options.machine_file;
	int rc = file ? tally_machine_load(file, &setup->machine, err)
		      : tally_machine_read("/sys", &setup->machine, err);

	return rc < 0 ? rc : tally_catalog_new(agent->ctx, setup->machine, NULL, &setup->catalog, err);
}

/* One that cannot be looked at is there too: its error is better than a silent change of config. */
static bool is_there(const char *path)
{
	return access(path, F_OK) == 0 || errno != ENOENT;
}

/* NULL for the default set. */
static const char *config_path(const struct agent *agent, char usual[PATH_MAX])
{
	const struct agent_options *options = &agent->options;

	if (options->preferred_config && is_there(options->preferred_config))
		return options->preferred_config;
	if (options->no_config || options->config_file)
		return options->no_config ? NULL : options->config_file;
	snprintf(usual, PATH_MAX, "%s/perfevent/perfevent.conf", options->pmdas_dir);
	return is_there(usual) ? usual : NULL;
}

static MUST_CHECK int read_config(const char *path, struct agent_setup *setup, struct tally_err *err)
{
	return path ? tally_config_load(setup->catalog, path, &setup->config, err)
		    : tally_config_default(setup->catalog, &setup->config, err);
}

/* Messages */

static void note(struct agent *agent, const char *text)
{
	struct tally_buf *messages = &agent->messages;
	size_t start = messages->length + (messages->length > 0);

	if (messages->length > MOST_MESSAGE_BYTES)
		return;
	tally_buf_printf(messages, "%s%s", start > 0 ? "\n" : "", text);
	if (!messages->failed)
		tally_make_printable(messages->text + start);
	if (messages->length > MOST_MESSAGE_BYTES)
		tally_buf_printf(messages, "\nthe rest is in the agent's log");
}

void agent_report(struct agent *agent, enum tally_log_level level, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0) {
		tally_log(agent->ctx, level, "%s", text);
		if (!strstr(tally_buf_text(&agent->messages), text))
			note(agent, text);
		free(text);
	} else {
		tally_log(agent->ctx, TALLY_LOG_ERROR, "out of memory for a message");
	}
	va_end(arguments);
}

static enum tally_log_level level_of(enum tally_severity severity)
{
	if (severity == TALLY_SYNTAX_ERROR)
		return TALLY_LOG_ERROR;
	return severity == TALLY_NOTE ? TALLY_LOG_INFO : TALLY_LOG_WARNING;
}

static void report_all(struct agent *agent, const struct tally_config *config)
{
	for (size_t i = 0; i < config->diagnostics.n; i++)
		agent_report(agent, level_of(config->diagnostics.items[i].severity), "%s",
			     config->diagnostics.items[i].text);
}

static void log_what_is_new(const struct agent *agent, const struct tally_config *config)
{
	const struct tally_config *old = agent->setup.config;

	for (size_t i = 0; i < config->diagnostics.n; i++) {
		const struct tally_diagnostic *diagnostic = &config->diagnostics.items[i];
		bool known = false;

		for (size_t j = 0; j < old->diagnostics.n && !known; j++)
			known = strcmp(diagnostic->text, old->diagnostics.items[j].text) == 0;
		if (!known)
			tally_log(agent->ctx, level_of(diagnostic->severity), "%s", diagnostic->text);
	}
}

/* Putting it into force */

static MUST_CHECK int configure_engine(struct agent *agent, const struct agent_setup *setup,
				       const struct tally_cpuset *cpus)
{
	struct tally_engine_settings settings =
		tally_engine_settings_for(&setup->config->settings, cpus, agent->counter_descriptors);

	agent->asked_pmids.n = 0; /* the last fetch's watches may move or go */

	if (tally_list_reserve(&agent->samples, (size_t)tally_cpuset_last(&settings.cpus) + 2) < 0 ||
	    (agent->engine ? tally_engine_configure(agent->engine, &settings)
			   : tally_engine_new(agent->ctx, &settings, &agent->engine)) < 0)
		return -ENOMEM;
	if (!tally_cpuset_equal(&agent->cpus, &settings.cpus))
		agent->changes |= PMCD_LABEL_CHANGE;
	agent->cpus = settings.cpus;
	return 0;
}

static MUST_CHECK int configure_access(struct agent *agent, const struct tally_config *config)
{
	int rc = tally_access_configure(agent->access, &config->access);

	tally_access_await(agent->access);
	agent->access_changed = true;
	return rc;
}

static void configure_trees(struct agent *agent)
{
	agent_each_tree(agent, configure);
	tally_engine_catch_up(agent->engine);
}

/* Takes over next, unless it fails. */
static MUST_CHECK int change_to(struct agent *agent, struct agent_setup *next, struct tally_err *err)
{
	struct agent_setup old = agent->setup;

	if (configure_engine(agent, next, tally_machine_online(next->machine)) < 0)
		return tally_no_memory(err);
	agent->setup = *next;
	*next = (struct agent_setup){ 0 };
	configure_trees(agent);
	agent_setup_free(&old);
	agent_shed_memory();
	return 0;
}

int agent_setup_load(struct agent *agent, struct tally_err *err)
{
	struct agent_setup *setup = &agent->setup;
	char usual[PATH_MAX];
	const char *path = config_path(agent, usual);
	int rc = read_machine(agent, setup, err);

	if (rc < 0)
		return rc;
	rc = read_config(path, setup, err);
	if (rc == 0) {
		report_all(agent, setup->config);
	} else if (path) {
		agent_report(agent, TALLY_LOG_ERROR,
			     "%s; nothing is configured until 'pmtally reload' can read it", err->text);
		rc = tally_config_parse(setup->catalog, path, "", &setup->config, err);
	}
	if (rc < 0)
		return rc;
	return configure_engine(agent, setup, tally_machine_online(setup->machine)) < 0 ? tally_no_memory(err)
											: 0;
}

int agent_setup_apply(struct agent *agent, struct tally_err *err)
{
	if (configure_access(agent, agent->setup.config) < 0)
		return tally_no_memory(err);
	tally_engine_limit_time(agent->engine, AGENT_TIME_LIMIT_NS);
	configure_trees(agent);
	agent_shed_memory();
	return 0;
}

static MUST_CHECK int reload(struct agent *agent, struct agent_setup *next, struct tally_err *err)
{
	char usual[PATH_MAX];
	int rc = read_machine(agent, next, err);

	if (rc < 0 || (rc = read_config(config_path(agent, usual), next, err)) < 0)
		return rc;
	report_all(agent, next->config);
	if (next->config->n_syntax_errors > 0)
		return tally_fail(err, -EINVAL, "%s has errors", next->config->origin);
	return configure_access(agent, next->config) < 0 ? tally_no_memory(err) : change_to(agent, next, err);
}

int agent_reload(struct agent *agent, struct tally_err *err)
{
	struct agent_setup next = { 0 };

	tally_buf_clear(&agent->messages);

	int rc = reload(agent, &next, err);

	agent_setup_free(&next);
	if (rc < 0) {
		tally_err_set(err, rc, "%s; not reloaded, and counting goes on as before", err->text);
		agent_report(agent, TALLY_LOG_ERROR, "%s", err->text);
		return rc;
	}
	agent->reloads++;
	tally_log(agent->ctx, TALLY_LOG_INFO, "reloaded %s",
		  agent->setup.config->origin ? agent->setup.config->origin : "the default set");
	return 0;
}

void agent_cpu_changed(struct agent *agent, int cpu)
{
	struct tally_cpuset others = agent->cpus;

	/* The engine must not reopen anything there before the next plan. */
	if (tally_cpuset_has(&others, cpu))
		tally_cpuset_remove(&others, cpu);
	if (configure_engine(agent, &agent->setup, &others) < 0)
		tally_engine_cpu_changed(agent->engine, cpu);
	agent->replan_at_ns = 0;
}

/* The text in force, not the file, which may be half edited. */
static MUST_CHECK int replan(struct agent *agent, struct agent_setup *next, struct tally_err *err)
{
	const struct tally_config *config = agent->setup.config;

	if (read_machine(agent, next, err) < 0 ||
	    (config->origin ? tally_config_parse(next->catalog, config->origin,
						 config->text ? config->text : "", &next->config, err)
			    : tally_config_default(next->catalog, &next->config, err)) < 0)
		return err->code;
	log_what_is_new(agent, next->config);
	return change_to(agent, next, err);
}

void agent_setup_replan(struct agent *agent)
{
	struct agent_setup next = { 0 };
	struct tally_err err;
	int rc = replan(agent, &next, &err);

	agent_setup_free(&next);
	if (rc < 0 && !agent->replan_failed)
		tally_log(agent->ctx, TALLY_LOG_ERROR, "cannot follow a change of CPUs or PMUs yet: %s",
			  err.text);
	agent->replan_failed = rc < 0;
	agent->replan_at_ns = rc < 0 ? tally_now_ns(agent->ctx) + REPLAN_RETRY_NS : TALLY_NEVER;
}
