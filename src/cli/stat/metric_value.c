/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a metric's expression to the events that it needs here, and from their rows to its value. */

#include "cli/cli.h"
#include "cli/stat/metrics.h"
#include "cli/stat/sums.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#define ABSENT ((struct tally_quantity){ NAN, false })

/* The other metric that a node names, on this one's PMU; NULL if it names none. */
static struct stat_definition *definition_of(const struct stat_metric *metric, const struct tally_node *node)
{
	struct stat_definition *found =
		node->op == TALLY_OP_NAME ? tally_map_get_name(&metric->owner->by_name, node->name) : NULL;

	while (found && found->namesake && strcmp(found->text.pmu, metric->definition->text.pmu) != 0)
		found = found->namesake;
	return found;
}

static const struct stat_term *term_of(const struct stat_metric *metric, const struct tally_node *node)
{
	for (size_t i = 0; i < metric->terms.n; i++) {
		const struct stat_term *term = &metric->terms.items[i];

		if (term->node->op == node->op && strcmp(term->node->name, node->name) == 0)
			return term;
	}
	return NULL;
}

struct binder {
	struct stat_session *session;
	struct stat_metric *metric;
};

static void TALLY_PRINTF(2, 3) give_up(struct stat_metric *metric, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	cli_need_memory(metric->problem || vasprintf(&metric->problem, format, args) >= 0);
	va_end(args);
}

/* The event's parts on this machine; 0 if there is no such event. */
static size_t count_parts(const struct binder *binder, const char *name)
{
	AUTO_EVENT struct tally_event *event = NULL;

	return tally_catalog_resolve(binder->session->catalog, name, &event, NULL) < 0 ? 0 : event->parts.n;
}

/* On a hybrid CPU, a plain name means the event of the metric's own kind of core, if that has one. */
static char *full_name(const struct binder *binder, const char *name)
{
	const struct tally_pmu *pmu =
		tally_machine_find_pmu(binder->session->machine, binder->metric->definition->text.pmu);
	int length = (int)strcspn(name, ":");
	char *full = NULL;

	if (pmu && pmu->hybrid && !strchr(name, '/'))
		cli_need_memory(asprintf(&full, "%s/%.*s/%s", pmu->name, length, name,
					 name + length + (name[length] == ':')) >= 0);
	if (full && count_parts(binder, full) > 0)
		return full;
	free(full);
	return cli_allocated(strdup(name));
}

static double constant_of(const struct binder *binder, const struct tally_node *node)
{
	if (node->op == TALLY_OP_LITERAL || node->op == TALLY_OP_CPUID)
		return stat_literal(binder->session, node);

	AUTO_FREE char *name = full_name(binder, node->name);
	size_t n_parts = count_parts(binder, name);

	return node->op == TALLY_OP_HAS_EVENT ? n_parts > 0 : (double)n_parts;
}

/* What is known before anything is counted. */
static struct tally_quantity look_up_constant(const void *data, const struct tally_node *node)
{
	const struct binder *binder = data;

	if (node->op == TALLY_OP_NAME)
		return ABSENT;

	const struct stat_term *known = term_of(binder->metric, node);
	struct stat_term term = { node, .constant = known ? known->constant : constant_of(binder, node) };

	cli_need_memory(known || tally_list_push(&binder->metric->terms, term) == 0);
	return (struct tally_quantity){ term.constant, false };
}

static void bind_definition(const struct binder *binder, struct stat_definition *definition);

static void bind_node(const void *data, const struct tally_node *node)
{
	const struct binder *binder = data;
	struct stat_metric *metric = binder->metric;
	struct stat_definition *other = definition_of(metric, node);

	if (other) {
		bind_definition(binder, other);
	} else if (node->op != TALLY_OP_NAME) {
		if (isnan(look_up_constant(binder, node).value))
			give_up(metric, "the value of #%s is not known on this machine", node->name);
	} else if (!term_of(metric, node)) {
		AUTO_FREE char *name = full_name(binder, node->name);
		struct stat_term term = { node, .event = stat_add_input(binder->session, name,
									binder->session->options.exact) };

		cli_need_memory(tally_list_push(&metric->terms, term) == 0);
		if (term.event->refusal)
			give_up(metric, "%s: %s", name, term.event->refusal);
	}
}

static void bind_definition(const struct binder *binder, struct stat_definition *definition)
{
	const struct tally_table_metric *text = &definition->text;
	struct tally_err err;

	if (definition->is_visited) {
		give_up(binder->metric, "in the event tables, %s is defined by itself", text->name);
		return;
	}

	int rc = definition->is_parsed ? 0 : tally_expr_parse(text->expression, &definition->expr, &err);

	cli_need_memory(rc != -ENOMEM);
	if (rc < 0) {
		tally_expr_free(&definition->expr);
		give_up(binder->metric, "in the event tables, %s has an error: %s", text->name, err.text);
		return;
	}
	if (!definition->is_parsed && text->threshold[0] &&
	    tally_expr_parse(text->threshold, &definition->threshold, NULL) < 0)
		tally_expr_free(&definition->threshold);
	definition->is_parsed = definition->is_visited = true;
	tally_expr_each_needed(&definition->expr, look_up_constant, bind_node, binder);
	definition->is_visited = false;
}

void stat_bind_metric(struct stat_session *session, struct stat_metric *metric)
{
	struct stat_set set = { 0 };

	bind_definition(&(struct binder){ session, metric }, metric->definition);
	for (size_t i = 0; i < metric->terms.n; i++)
		cli_need_memory(!metric->terms.items[i].event ||
				tally_list_push(&set.members, metric->terms.items[i].event) == 0);
	if (set.members.n > 0)
		metric->first_event = stat_find_event(session, set.members.items[0]->name);
	stat_add_set(session, set);
}

struct evaluation {
	const struct stat_metric *metric;
	const struct stat_report *report;
	size_t place;
};

static struct tally_quantity look_up(const void *data, const struct tally_node *node)
{
	const struct evaluation *evaluation = data;
	const struct stat_definition *other = definition_of(evaluation->metric, node);

	if (other)
		return tally_expr_value(&other->expr, look_up, data);

	const struct stat_term *term = term_of(evaluation->metric, node);

	if (!term || !term->event)
		return term ? (struct tally_quantity){ term->constant, false } : ABSENT;

	struct tally_quantity sum = stat_sum(evaluation->report, evaluation->place, term->event);

	/* perf's expressions take times in seconds, and counts as the PMU gives them. */
	sum.value /= term->event->tool ? TALLY_SECOND : term->event->event->scale;
	return sum;
}

struct tally_quantity stat_metric_value(const struct stat_metric *metric, const struct stat_report *report,
					size_t place)
{
	return metric->problem ? ABSENT
			       : tally_expr_value(&metric->definition->expr, look_up,
						  &(struct evaluation){ metric, report, place });
}

static struct tally_quantity look_up_chosen(const void *data, const struct tally_node *node)
{
	const struct evaluation *evaluation = data;
	const struct stat_definition *named = definition_of(evaluation->metric, node);
	const struct stat_metric *other;

	for (size_t i = 0; named && (other = stat_metric_at(evaluation->metric->owner, i)); i++)
		if (other->definition == named)
			return stat_metric_value(other, evaluation->report, evaluation->place);
	return named ? ABSENT : look_up(data, node);
}

/* AMD's and Arm's tables have no thresholds. These are the commonest of Intel's, by level. */
static double default_threshold(const struct stat_metric *metric)
{
	return metric->level > 1 ? 0.1 : strstr(metric->name, "retiring") ? 0.7 : 0.2;
}

double stat_metric_past_threshold(const struct stat_metric *metric, const struct stat_report *report,
				  size_t place)
{
	double value = stat_metric_value(metric, report, place).value;

	if (isnan(value))
		return NAN;
	if (metric->definition->threshold.nodes.n > 0)
		return tally_expr_value(&metric->definition->threshold, look_up_chosen,
					&(struct evaluation){ metric, report, place })
			.value;
	return metric->level ? value * metric->scale / 100 > default_threshold(metric) : (double)NAN;
}

const char *stat_metric_reason(const struct stat_metric *metric, const struct stat_report *report)
{
	for (size_t i = 0; i < metric->terms.n && !metric->problem; i++) {
		for (size_t place = 0; metric->terms.items[i].event && place < report->places.n; place++) {
			const struct stat_row *row =
				stat_report_find(report, place, metric->terms.items[i].event);

			if (row && !stat_row_is_sound(row) && row->quality.reason)
				return row->quality.reason;
		}
	}
	return metric->problem ? metric->problem : "it divides by a count of 0";
}
