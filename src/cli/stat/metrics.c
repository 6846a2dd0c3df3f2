/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses metrics by name and by group. */

#include "cli/stat/metrics.h"

#include "base/suggest.h"
#include "cli/cli.h"

#include <string.h>

void stat_define_metric(struct stat_metrics *metrics, struct tally_table_metric text)
{
	cli_need_memory(tally_list_push(&metrics->defined, (struct stat_definition){ .text = text }) == 0);
}

static void load_definitions(struct stat_session *session)
{
	struct stat_metrics *metrics = session->metrics;
	const struct tally_table_metric *text;

	for (size_t i = 0; (text = tally_catalog_metric(session->catalog, i)); i++)
		stat_define_metric(metrics, *text);
	stat_topdown_define(session);
	for (size_t i = metrics->defined.n; i-- > 0;) {
		struct stat_definition *definition = &metrics->defined.items[i];

		definition->namesake = tally_map_get_name(&metrics->by_name, definition->text.name);
		cli_need_memory(tally_map_put_name(&metrics->by_name, definition->text.name, definition) ==
				0);
	}
}

bool stat_is_in_group(const struct stat_definition *definition, const char *group)
{
	size_t length = strlen(group);

	for (const char *at = definition->text.groups; *at; at += strspn(at, "; ")) {
		if (strcspn(at, ";") == length && strncasecmp(at, group, length) == 0)
			return true;
		at += strcspn(at, ";");
	}
	return false;
}

struct stat_metric *stat_choose_metric(struct stat_session *session, struct stat_definition *definition,
				       size_t position)
{
	struct stat_metrics *metrics = session->metrics;
	const struct tally_table_metric *text = &definition->text;
	const struct tally_pmu *pmu = tally_machine_find_pmu(session->machine, text->pmu);

	for (size_t i = 0; i < metrics->chosen.n; i++)
		if (metrics->chosen.items[i]->definition == definition)
			return metrics->chosen.items[i];

	struct stat_metric *metric = cli_allocated(calloc(1, sizeof(*metric)));
	char *unit;

	*metric = (struct stat_metric){ metrics, definition, .scale = strtod(text->scale_unit, &unit) };
	metric->unit = unit + strspn(unit, " ");
	metric->scale = unit == text->scale_unit ? 1 : metric->scale;
	if (pmu && pmu->hybrid)
		cli_need_memory(asprintf(&metric->name, "%s [%s]", text->name, text->pmu) >= 0);
	else
		metric->name = cli_allocated(strdup(text->name));
	cli_need_memory(tally_list_push(&metrics->chosen, metric) == 0);
	for (size_t i = metrics->chosen.n - 1; i > position; i--)
		metrics->chosen.items[i] = metrics->chosen.items[i - 1];
	metrics->chosen.items[position] = metric;
	stat_bind_metric(session, metric);
	return metric;
}

static int refuse_name(const struct stat_session *session, const char *name)
{
	const struct stat_metrics *metrics = session->metrics;
	struct tally_suggest suggest = { .wrong = name };
	struct tally_err err;

	if (metrics->defined.n == 0)
		return cli_fail(CLI_USAGE, "-M %s: the event tables have no metrics for this CPU (%s)", name,
				tally_machine_cpu_id(session->machine));
	tally_err_set(&err, -ENOENT, "-M %s: this CPU has no metric or metric group of that name", name);
	for (size_t i = 0; i < metrics->defined.n; i++) {
		AUTO_FREE char *groups = cli_allocated(strdup(metrics->defined.items[i].text.groups));

		tally_suggest_offer(&suggest, metrics->defined.items[i].text.name);
		for (char *rest = groups, *group; (group = strsep(&rest, ";"));)
			tally_suggest_offer(&suggest, group);
	}
	tally_suggest_append(&suggest, &err);
	return cli_fail(CLI_USAGE, "%s", err.text);
}

static int choose_named(struct stat_session *session, const char *name)
{
	struct stat_metrics *metrics = session->metrics;
	bool found = false;

	for (size_t i = 0; i < metrics->defined.n; i++) {
		struct stat_definition *definition = &metrics->defined.items[i];

		if (strcasecmp(definition->text.name, name) == 0 || stat_is_in_group(definition, name) ||
		    strcmp(name, "all") == 0) {
			stat_choose_metric(session, definition, metrics->chosen.n);
			found = true;
		}
	}
	return found ? CLI_OK : refuse_name(session, name);
}

int stat_choose_metrics(struct stat_session *session)
{
	const struct stat_options *options = &session->options;

	if (options->metrics.n == 0 && !options->topdown)
		return CLI_OK;
	session->metrics = cli_allocated(calloc(1, sizeof(*session->metrics)));
	load_definitions(session);

	int exit_code = options->topdown ? stat_topdown_start(session) : CLI_OK;

	for (size_t i = 0; i < options->metrics.n; i++) {
		int result = choose_named(session, options->metrics.items[i]);

		exit_code = TALLY_MAX(exit_code, result);
	}
	return exit_code;
}

const struct stat_metric *stat_metric_at(const struct stat_metrics *metrics, size_t index)
{
	return metrics && index < metrics->chosen.n ? metrics->chosen.items[index] : NULL;
}

void stat_metrics_free(struct stat_metrics *metrics)
{
	if (!metrics)
		return;
	for (size_t i = 0; i < metrics->chosen.n; i++) {
		struct stat_metric *metric = metrics->chosen.items[i];

		free(metric->name);
		free(metric->problem);
		free(metric->terms.items);
		free(metric);
	}
	for (size_t i = 0; i < metrics->defined.n; i++) {
		tally_expr_free(&metrics->defined.items[i].expr);
		tally_expr_free(&metrics->defined.items[i].threshold);
	}
	free(metrics->chosen.items);
	free(metrics->defined.items);
	tally_map_free(&metrics->by_name);
	free(metrics);
}
