/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/figures.h"

#include "cli/cli.h"
#include "cli/stat/metrics.h"

#include <math.h>

void stat_record_ratios(struct stat_session *session)
{
	struct stat_view view = { session, &session->total, STAT_ALL_PLACES, .is_last = true };

	stat_lengthen(&session->ratio_runs, session->bindings.n);
	for (size_t i = 0; i < session->bindings.n; i++) {
		double value = stat_ratio_value(view, &session->bindings.items[i]).value;

		if (!isnan(value))
			stat_series_add(&session->ratio_runs.items[i], value);
	}
}

static const struct stat_row *row_in(const struct stat_view *view, const struct stat_event *entry)
{
	bool is_total = view->place == STAT_ALL_PLACES;

	return !entry || entry->is_hidden || (is_total && stat_is_split(view->session))
		       ? NULL
		       : stat_report_find(view->report, is_total ? 0 : view->place, entry);
}

/* That of its first input, unless that is a sum of several rows. */
static const struct stat_row *row_of_ratio(const struct stat_view *view, const struct tally_binding *binding)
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

static void add_figures(struct stat_results *results, struct stat_view view)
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
			stat_ratio_value(view, binding),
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
			add_figures(&results, (struct stat_view){ session, report, .place = place });
	}
	if (!options->for_each_cgroup) /* one cgroup may hold another */
		add_figures(&results, (struct stat_view){ session, report, .place = STAT_ALL_PLACES });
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
