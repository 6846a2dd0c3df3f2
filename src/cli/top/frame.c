/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/frame.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A sum of two roles if its unit is theirs, else the first divided by the second. */
static const struct formula {
	const char *name, *first, *second;
	enum top_unit unit;
} formulas[] = {
	{ "ipc", "instructions", "cycles", TOP_RATIO },
	{ "cache_miss_ratio", "cache_misses", "cache_references", TOP_PERCENT },
	{ "branch_miss_ratio", "branch_misses", "branches", TOP_PERCENT },
	{ "bandwidth", "memory.read_bytes", "memory.write_bytes", TOP_BYTES_PER_SECOND },
};

/* These come first, in this order. */
static const char *const leading_roles[] = {
	"ipc",
	"flops",
	"bandwidth",
	"energy.package",
	"instructions",
	"cycles",
	"cache_miss_ratio",
	"branch_miss_ratio",
	"page_faults",
	"context_switches",
};

/* Jobs are ranked by the first of these that is counted, else by their first counter. */
static const char *const load_roles[] = { "cycles", "cpu_clock", "task_clock", "instructions" };

void top_frame_free(struct top_frame *frame)
{
	for (size_t i = 0; i < frame->measures.n; i++)
		free(frame->measures.items[i].points.items);
	free(frame->measures.items);
	free(frame->cpus.items);
	free(frame->jobs.items);
	*frame = (struct top_frame){ 0 };
}

static int by_id(const void *key, const void *point)
{
	int left = *(const int *)key, right = ((const struct top_point *)point)->id;

	return (left > right) - (left < right);
}

static const struct top_point *point_of(const struct top_measure *measure, int id)
{
	if (measure->points.n == 0)
		return NULL;
	return bsearch(&id, measure->points.items, measure->points.n, sizeof(struct top_point), by_id);
}

static void add_point(struct top_point *sum, const struct top_point *point)
{
	if (point) {
		sum->top += point->top;
		sum->bottom += point->bottom;
	}
}

static double value_of(const struct top_measure *measure, const struct top_point *sum)
{
	if (!sum || !(sum->bottom > 0))
		return NAN;
	if (measure->unit == TOP_PERCENT)
		return 100 * sum->top / sum->bottom;
	return measure->unit == TOP_RATIO ? sum->top / sum->bottom : sum->top;
}

double top_measure_at(const struct top_measure *measure, int id)
{
	return value_of(measure, point_of(measure, id));
}

double top_measure_total(const struct top_measure *measure)
{
	struct top_point sum = { 0 };

	for (size_t i = 0; i < measure->points.n; i++)
		add_point(&sum, &measure->points.items[i]);
	return measure->partial ? NAN : value_of(measure, &sum);
}

size_t top_frame_package_end(const struct top_frame *frame, size_t first)
{
	size_t end = first;

	while (end < frame->cpus.n && frame->cpus.items[end].package == frame->cpus.items[first].package)
		end++;
	return end;
}

double top_measure_in_package(const struct top_measure *measure, const struct top_frame *frame, size_t first)
{
	struct top_point sum = { 0 };

	if (measure->scope == TOP_PACKAGE)
		return top_measure_at(measure, frame->cpus.items[first].package);
	for (size_t i = first, end = top_frame_package_end(frame, first); i < end; i++)
		add_point(&sum, point_of(measure, frame->cpus.items[i].number));
	return measure->partial ? NAN : value_of(measure, &sum);
}

double top_measure_highest(const struct top_measure *measure)
{
	double highest = NAN;

	for (size_t i = 0; i < measure->points.n; i++)
		highest = fmax(highest, value_of(measure, &measure->points.items[i]));
	return highest;
}

const char *top_measure_key(const struct top_measure *measure)
{
	return measure->metric[0] ? measure->metric : measure->name;
}

static const struct top_measure *find_role(const struct top_frame *frame, const char *role, bool of_jobs)
{
	for (size_t i = 0; i < frame->measures.n; i++) {
		const struct top_measure *measure = &frame->measures.items[i];

		if ((measure->scope == TOP_JOB) == of_jobs && strcmp(measure->role, role) == 0)
			return measure;
	}
	return NULL;
}

const struct top_measure *top_frame_role(const struct top_frame *frame, const char *role)
{
	return find_role(frame, role, false);
}

static MUST_CHECK int apply_formula(struct top_frame *frame, const struct formula *formula, bool of_jobs)
{
	const struct top_measure *first = find_role(frame, formula->first, of_jobs);
	const struct top_measure *second = find_role(frame, formula->second, of_jobs);

	if (!first || !second || first->scope != second->scope)
		return 0;

	struct top_measure made = { .scope = first->scope,
				    .unit = formula->unit,
				    .estimated = first->estimated || second->estimated,
				    .partial = first->partial || second->partial };
	bool is_sum = formula->unit == first->unit;

	snprintf(made.name, sizeof(made.name), "%s", formula->name);
	snprintf(made.role, sizeof(made.role), "%s", formula->name);
	snprintf(made.reason, sizeof(made.reason), "%s", first->reason[0] ? first->reason : second->reason);
	if (tally_list_reserve(&made.points, first->points.n + 1) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < first->points.n; i++) {
		const struct top_point *a = &first->points.items[i], *b = point_of(second, a->id);

		if (b)
			made.points.items[made.points.n++] =
				(struct top_point){ a->id, is_sum ? a->top + b->top : a->top,
						    is_sum ? 1 : b->top };
	}
	if (tally_list_push(&frame->measures, made) == 0)
		return 0;
	free(made.points.items);
	return -ENOMEM;
}

static size_t rank_of(const struct top_measure *measure)
{
	size_t rank = 0;

	while (rank < TALLY_COUNT_OF(leading_roles) && strcmp(measure->role, leading_roles[rank]) != 0)
		rank++;
	return rank;
}

static int by_rank(const void *a, const void *b)
{
	const struct top_measure *left = a, *right = b;

	if (rank_of(left) != rank_of(right))
		return rank_of(left) < rank_of(right) ? -1 : 1;

	int order = strcasecmp(left->name, right->name);

	return order ? order : strcmp(left->metric, right->metric);
}

static int by_load(const void *a, const void *b)
{
	const struct top_job *left = a, *right = b;

	if (left->load != right->load)
		return left->load > right->load ? -1 : 1;
	return strcmp(left->cgroup, right->cgroup);
}

static const struct top_measure *load_measure(const struct top_frame *frame)
{
	for (size_t i = 0; i < TALLY_COUNT_OF(load_roles); i++) {
		const struct top_measure *measure = find_role(frame, load_roles[i], true);

		if (measure && measure->points.n > 0)
			return measure;
	}
	for (size_t i = 0; i < frame->measures.n; i++) {
		if (frame->measures.items[i].scope == TOP_JOB && frame->measures.items[i].points.n > 0)
			return &frame->measures.items[i];
	}
	return NULL;
}

static void rank_jobs(struct top_frame *frame)
{
	const struct top_measure *load = load_measure(frame);

	for (size_t i = 0; i < frame->jobs.n && load; i++)
		frame->jobs.items[i].load = fmax(top_measure_at(load, frame->jobs.items[i].id), -1);
	if (frame->jobs.n > 0)
		qsort(frame->jobs.items, frame->jobs.n, sizeof(*frame->jobs.items), by_load);
}

int top_frame_finish(struct top_frame *frame)
{
	for (size_t i = 0; i < TALLY_COUNT_OF(formulas); i++) {
		if (apply_formula(frame, &formulas[i], false) < 0 ||
		    apply_formula(frame, &formulas[i], true) < 0)
			return -ENOMEM;
	}
	if (frame->measures.n > 0)
		qsort(frame->measures.items, frame->measures.n, sizeof(*frame->measures.items), by_rank);
	rank_jobs(frame);
	return 0;
}
