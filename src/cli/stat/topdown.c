/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --topdown: the tables' tree of metrics, followed only where a metric is past its threshold. */

#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/metrics.h"

#include <math.h>
#include <string.h>

#define MAX_LEVEL 8

/* AMD's tables call it the second. */
static const char *const first_levels[] = { "TopdownL1", "PipelineL1" };

static const struct tally_table_metric portable_level[] = {
	{ "retiring", "cpu.slots_retiring / cpu.slots", .description = "Slots whose operation retired" },
	{ "bad_speculation", "cpu.slots_bad_speculation / cpu.slots",
	  .description = "Slots lost to bad speculation" },
	{ "frontend_bound", "cpu.slots_frontend / cpu.slots",
	  .description = "Slots that the front end left empty" },
	{ "backend_bound", "cpu.slots_backend / cpu.slots",
	  .description = "Slots that the back end could not take" },
};

void stat_topdown_define(struct stat_session *session)
{
	struct stat_metrics *metrics = session->metrics;
	AUTO_EVENT struct tally_event *slots = NULL;

	for (size_t i = 0; i < metrics->defined.n; i++)
		for (size_t j = 0; j < TALLY_COUNT_OF(first_levels); j++)
			if (stat_is_in_group(&metrics->defined.items[i], first_levels[j]))
				metrics->topdown_group = first_levels[j];
	if (metrics->topdown_group || tally_catalog_resolve(session->catalog, "cpu.slots", &slots, NULL) < 0)
		return;
	metrics->topdown_group = first_levels[0];
	for (size_t i = 0; i < TALLY_COUNT_OF(portable_level); i++) {
		struct tally_table_metric text = portable_level[i];

		text.groups = metrics->topdown_group;
		text.scale_unit = "100%";
		text.threshold = text.pmu = "";
		stat_define_metric(metrics, text);
	}
}

/* Puts the group's metrics at `position` of the chosen ones. Returns how many. */
static size_t choose_group(struct stat_session *session, const char *group, const struct stat_metric *parent,
			   size_t position)
{
	struct stat_metrics *metrics = session->metrics;
	size_t n_before = metrics->chosen.n, n = 0;

	for (size_t i = 0; i < metrics->defined.n; i++) {
		struct stat_definition *definition = &metrics->defined.items[i];

		if (!stat_is_in_group(definition, group) ||
		    (parent && strcmp(definition->text.pmu, parent->definition->text.pmu) != 0))
			continue;

		struct stat_metric *metric =
			stat_choose_metric(session, definition, position + metrics->chosen.n - n_before);

		if (metric->level)
			continue;
		metric->parent = parent;
		metric->level = parent ? parent->level + 1 : 1;
		n++;
	}
	return n;
}

/* With no report, every metric's. */
static bool choose_parts(struct stat_session *session, const struct stat_report *report)
{
	struct stat_metrics *metrics = session->metrics;
	size_t n = 0;

	if (metrics->level == (session->options.topdown_level ?: MAX_LEVEL))
		return false;
	for (size_t i = 0; i < metrics->chosen.n; i++) {
		const struct stat_metric *metric = metrics->chosen.items[i];
		char group[128];

		snprintf(group, sizeof(group), "%s_group", metric->definition->text.name);
		if (metric->level == metrics->level &&
		    (!report || stat_metric_past_threshold(metric, report, STAT_ALL_PLACES) == 1))
			n += choose_group(session, group, metric, i + 1);
	}
	metrics->level += n > 0;
	return n > 0;
}

int stat_topdown_start(struct stat_session *session)
{
	const struct stat_options *options = &session->options;

	if (!tally_machine_has_core_pmu(session->machine))
		return cli_fail(CLI_FAILED, "--topdown needs a hardware PMU, and this machine has none");
	if (!session->metrics->topdown_group)
		return cli_fail(CLI_FAILED, "--topdown: no top-down metrics are known for this CPU (%s)",
				tally_machine_cpu_id(session->machine));
	choose_group(session, session->metrics->topdown_group, NULL, 0);
	session->metrics->level = 1;
	if (stat_can_rerun(options))
		return CLI_OK;
	while (options->topdown_level && choose_parts(session, NULL))
		;
	if (!options->topdown_level)
		stat_note(session, "--topdown shows only the first level, because it has no command to run "
				   "again; --td-level counts more levels at once");
	return CLI_OK;
}

bool stat_topdown_descend(struct stat_session *session)
{
	if (!session->options.topdown || !stat_can_rerun(&session->options))
		return false;
	if (session->exit_code == 0)
		return choose_parts(session, &session->total);
	stat_note(session, "--topdown went no deeper, because the command failed");
	return false;
}

static double percentage(const struct stat_metric *metric, const struct stat_report *report)
{
	return stat_metric_value(metric, report, STAT_ALL_PLACES).value * metric->scale;
}

static bool is_useful_work(const struct stat_metric *metric)
{
	return metric->level == 1 && strstr(metric->name, "retiring");
}

/* The largest part of `parent`, or of the PMU's slots, that is past its threshold; NULL if none is. */
static const struct stat_metric *worst_part(const struct stat_metrics *metrics,
					    const struct stat_report *report,
					    const struct stat_metric *parent, const char *pmu)
{
	const struct stat_metric *worst = NULL, *metric;

	for (size_t i = 0; (metric = stat_metric_at(metrics, i)); i++) {
		if (!metric->level || metric->parent != parent ||
		    strcmp(metric->definition->text.pmu, pmu) != 0 ||
		    stat_metric_past_threshold(metric, report, STAT_ALL_PLACES) != 1)
			continue;
		if (!worst || percentage(metric, report) > percentage(worst, report))
			worst = metric;
	}
	return worst;
}

static void add_name(struct tally_buf *out, const char *before, const struct stat_metric *metric,
		     const struct stat_report *report)
{
	tally_buf_printf(out, "%s%s (%.1f%%)", before, metric->definition->text.name,
			 percentage(metric, report));
}

static void conclude_on(const struct stat_session *session, const struct stat_report *report, const char *pmu,
			struct tally_buf *out)
{
	const struct stat_metric *top = worst_part(session->metrics, report, NULL, pmu), *worst = top, *part;
	const struct tally_pmu *found = tally_machine_find_pmu(session->machine, pmu);

	tally_buf_printf(out, "%s", out->length ? " " : "");
	if (found && found->hybrid)
		tally_buf_printf(out, "On %s, t", pmu);
	else
		tally_buf_printf(out, "T");
	if (!top) {
		tally_buf_printf(out,
				 "here is no clear bottleneck: no top-down metric is past its threshold.");
		return;
	}
	while ((part = worst_part(session->metrics, report, worst, pmu)))
		worst = part;
	add_name(out, "he bottleneck is ", worst, report);
	for (part = worst->parent; part; part = part->parent)
		add_name(out, ", within ", part, report);
	tally_buf_printf(out, "%s.",
			 is_useful_work(top)
				 ? ": the pipeline is busy, so only fewer or wider instructions will help"
				 : "");
}

/* Whether it is the first of its PMU's first level, and all of that level have values. */
static bool opens_whole_level(const struct stat_metrics *metrics, const struct stat_report *report,
			      size_t index)
{
	const struct stat_metric *first = metrics->chosen.items[index], *metric;

	for (size_t i = 0; (metric = stat_metric_at(metrics, i)); i++)
		if (metric->level == 1 &&
		    strcmp(metric->definition->text.pmu, first->definition->text.pmu) == 0 &&
		    (i < index || isnan(percentage(metric, report))))
			return false;
	return first->level == 1;
}

void stat_topdown_conclude(const struct stat_session *session, const struct stat_report *report,
			   struct tally_buf *out)
{
	const struct stat_metric *metric;

	if (!session->options.topdown || session->options.for_each_cgroup)
		return;
	for (size_t i = 0; (metric = stat_metric_at(session->metrics, i)); i++)
		if (opens_whole_level(session->metrics, report, i))
			conclude_on(session, report, metric->definition->text.pmu, out);
	if (out->length == 0)
		tally_buf_printf(
			out, "No bottleneck can be named, because a metric of the first level has no value.");
}
