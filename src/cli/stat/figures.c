/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/figures.h"

#include "cli/cli.h"
#include "cli/stat/metrics.h"

#include <math.h>

/* The rows that a ratio is worked out from. */
struct view {
	const struct stat_session *session;
	const struct stat_report *report;
	size_t place;
	bool is_wide; /* other places count too, if they have some of the CPUs */
	bool is_last; /* of the last run, not the mean */
};

static bool covers(const struct view *view, size_t place, const struct tally_cpuset *cpus)
{
	const struct stat_place *places = view->session->places.items;
	struct tally_cpuset common;

	if (view->place != STAT_ALL_PLACES && places[place].cgroup != places[view->place].cgroup)
		return false;
	if (!places[place].cpus)
		return true;
	common = *cpus;
	tally_cpuset_intersect(&common, places[place].cpus);
	return tally_cpuset_next(&common, -1) >= 0;
}

static struct tally_quantity sum_rows(const void *data, const void *event, const struct tally_cpuset *cpus)
{
	const struct view *view = data;
	bool is_one = view->place != STAT_ALL_PLACES && !view->is_wide, any = false;
	struct tally_quantity sum = { 0 };

	for (size_t place = is_one ? view->place : 0;
	     place < (is_one ? view->place + 1 : view->report->places.n); place++) {
		const struct stat_row *row = stat_report_find(view->report, place, event);

		if (!row || (cpus && !covers(view, place, cpus)))
			continue;
		if (!stat_row_is_sound(row))
			return (struct tally_quantity){ NAN, false };
		sum.value += view->is_last ? row->values.last : row->values.mean;
		sum.estimated |= row->quality.state != TALLY_EXACT;
		any = true;
	}
	return any ? sum : (struct tally_quantity){ NAN, false };
}

struct tally_quantity stat_sum(const struct stat_report *report, size_t place, const struct stat_event *entry)
{
	return sum_rows(
		&(struct view){ .report = report, .place = stat_event_is_placeless(entry) ? 0 : place },
		entry, NULL);
}

/* Widens `over` to whole packages. False if their ratio stands in another place. */
static bool widen(const struct stat_session *session, const struct tally_binding *binding,
		  const struct tally_cpuset *own, struct tally_cpuset *over)
{
	tally_for_each_cpu (cpu, own)
		stat_add_package(session, cpu, over);
	for (size_t i = 0; i < binding->operands.n; i++) {
		struct tally_cpuset counted = binding->operands.items[i].cpus;

		tally_cpuset_intersect(&counted, over);
		if (tally_cpuset_next(&counted, -1) >= 0)
			return tally_cpuset_has(own, tally_cpuset_next(&counted, -1));
	}
	return false;
}

static struct tally_quantity ratio_value(struct view view, const struct tally_binding *binding)
{
	const struct tally_cpuset *own =
		view.place == STAT_ALL_PLACES ? NULL : view.session->places.items[view.place].cpus;
	const struct stat_series *elapsed = &view.report->elapsed_s;
	struct tally_counts counts = { sum_rows, &view, view.is_last ? elapsed->last : elapsed->mean,
				       view.session->options.scope == STAT_SYSTEM };
	struct tally_cpuset over = own ? *own : binding->cpus;

	view.is_wide = own && binding->ratio->per_package;
	if (view.is_wide && !widen(view.session, binding, own, &over))
		return (struct tally_quantity){ NAN, false };
	tally_cpuset_intersect(&over, &binding->cpus);
	return tally_binding_value(binding, &counts, &over);
}

void stat_record_ratios(struct stat_session *session)
{
	struct view view = { session, &session->total, STAT_ALL_PLACES, .is_last = true };

	stat_lengthen(&session->ratio_runs, session->bindings.n);
	for (size_t i = 0; i < session->bindings.n; i++) {
		double value = ratio_value(view, &session->bindings.items[i]).value;

		if (!isnan(value))
			stat_series_add(&session->ratio_runs.items[i], value);
	}
}

static const struct stat_row *row_in(const struct view *view, const struct stat_event *entry)
{
	bool is_total = view->place == STAT_ALL_PLACES;

	return !entry || entry->is_hidden || (is_total && stat_is_split(view->session))
		       ? NULL
		       : stat_report_find(view->report, is_total ? 0 : view->place, entry);
}

/* That of its first input, unless that is a sum of several rows. */
static const struct stat_row *row_of_ratio(const struct view *view, const struct tally_binding *binding)
{
	const struct stat_row *found = NULL;

	for (size_t i = 0; i < binding->operands.n; i++) {
		const struct tally_operand *operand = &binding->operands.items[i];
		const struct stat_row *row = operand->input == binding->ratio->inputs.items[0]
						     ? row_in(view, operand->source)
						     : NULL;

		if (row && found)
			return NULL;
		found = row ? row : found;
	}
	return found;
}

static void add_figures(struct stat_results *results, struct view view)
{
	const struct stat_session *session = view.session;
	bool is_of_all = view.place == STAT_ALL_PLACES,
	     has_runs = is_of_all && view.report == &session->total;
	const struct stat_metric *metric;

	for (size_t i = 0; i < session->bindings.n; i++) {
		const struct tally_binding *binding = &session->bindings.items[i];
		struct stat_figure figure = {
			view.place,
			binding->ratio->shown_as[TALLY_IN_STAT],
			ratio_value(view, binding),
			row_of_ratio(&view, binding),
			.formula = binding->ratio,
			.runs = has_runs && i < session->ratio_runs.n ? &session->ratio_runs.items[i] : NULL,
		};

		cli_need_memory(isnan(figure.result.value) ||
				tally_list_push(&results->figures, figure) == 0);
	}
	for (size_t i = 0; (metric = stat_metric_at(session->metrics, i)); i++) {
		struct stat_figure figure = { view.place, metric->name, .metric = metric };

		figure.result = stat_metric_value(metric, view.report, view.place);
		figure.result.value *= metric->scale;
		figure.past_threshold = stat_metric_past_threshold(metric, view.report, view.place);
		if (isnan(figure.result.value))
			figure.reason = stat_metric_reason(metric, view.report);
		if (session->options.format >= STAT_PERF_CSV)
			figure.beside = row_in(&view, metric->first_event);
		if (!figure.reason || is_of_all || session->options.for_each_cgroup)
			cli_need_memory(tally_list_push(&results->figures, figure) == 0);
	}
}

struct stat_results stat_results_of(const struct stat_session *session, const struct stat_report *report)
{
	const struct stat_options *options = &session->options;
	struct stat_results results = { .rows = stat_report_rows(report, options->split <= STAT_BY_CPU &&
										 !options->for_each_cgroup) };

	for (size_t place = 0; place < report->places.n; place++) {
		cli_need_memory(tally_list_push(&results.firsts, results.figures.n) == 0);
		if (stat_is_split(session))
			add_figures(&results, (struct view){ session, report, .place = place });
	}
	if (!options->for_each_cgroup) /* one cgroup may hold another */
		add_figures(&results, (struct view){ session, report, .place = STAT_ALL_PLACES });
	return results;
}

void stat_results_free(struct stat_results *results)
{
	free(results->rows.items);
	free(results->figures.items);
	free(results->firsts.items);
}

const struct stat_figure *stat_next_beside(const struct stat_results *results, const struct stat_row *row,
					   const struct stat_figure *after)
{
	size_t end = row->place + 1 < results->firsts.n ? results->firsts.items[row->place + 1]
							: results->figures.n;

	for (size_t i = after ? (size_t)(after - results->figures.items) + 1
			      : results->firsts.items[row->place];
	     i < end; i++)
		if (results->figures.items[i].beside == row)
			return &results->figures.items[i];
	return NULL;
}

double stat_figure_shown(const struct stat_figure *figure)
{
	const struct tally_ratio *formula = figure->formula;

	return figure->result.value * (!formula				? 1
				       : formula->is_frequency		? 1e-9
				       : formula->unit == TALLY_PERCENT ? 100
									: 1);
}

static bool find_imbalance(const struct stat_report *report, struct stat_imbalance *imbalance)
{
	for (size_t place = 0; place < report->places.n; place++) {
		const struct stat_row *row = stat_report_find(report, place, imbalance->event);

		if (!row)
			continue;
		if (!stat_row_is_sound(row))
			return false;
		stat_series_add(&imbalance->threads, row->values.mean);
		if (!imbalance->most || row->values.mean > imbalance->most->values.mean)
			imbalance->most = row;
	}
	imbalance->ratio = imbalance->threads.max / imbalance->threads.mean;
	return imbalance->threads.n > 1 && imbalance->threads.mean > 0;
}

bool stat_next_imbalance(const struct stat_session *session, const struct stat_report *report,
			 struct stat_imbalance *imbalance)
{
	for (size_t i = imbalance->event ? imbalance->event->index + 1 : 0;
	     session->options.split == STAT_BY_THREAD && i < session->events.n; i++) {
		*imbalance = (struct stat_imbalance){ .event = session->events.items[i] };
		if (!imbalance->event->is_hidden && find_imbalance(report, imbalance))
			return true;
	}
	return false;
}
