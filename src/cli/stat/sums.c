/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/sums.h"

#include <math.h>

static bool covers(const struct stat_view *view, size_t place, const struct tally_cpuset *cpus)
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
	const struct stat_view *view = data;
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
		&(struct stat_view){ .report = report, .place = stat_event_is_placeless(entry) ? 0 : place },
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

struct tally_quantity stat_ratio_value(struct stat_view view, const struct tally_binding *binding)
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
