/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/jobs.h"

#include "cli/cli.h"
#include "cli/top/figure.h"

#include <math.h>
#include <string.h>

#define NAME_WIDTH 14 /* at least */
#define USER_WIDTH 9
#define WIDEST_TITLE 17

/* Jobs are ranked by the first of these that is counted, else by their first counter. */
static const char *const load_roles[] = { "cycles", "cpu_time", "instructions" };

static const char *name_of(const struct cli_job *job)
{
	return job->title[0] ? job->title : job->cgroup;
}

static const struct top_measure *measure_named(const struct top_frame *frame, const char *name)
{
	for (const struct top_measure *at = frame->measures.items; at < cli_end_of(frame->measures); at++)
		if (at->scope == CLI_PER_JOB &&
		    (strcmp(top_measure_key(at), name) == 0 || strcasecmp(at->name, name) == 0 ||
		     strcasecmp(top_measure_title(at), name) == 0))
			return at;
	return NULL;
}

static const char *load_role(const struct top_frame *frame)
{
	for (size_t i = 0; i <= TALLY_COUNT_OF(load_roles); i++)
		for (const struct top_measure *at = frame->measures.items; at < cli_end_of(frame->measures);
		     at++)
			if (at->scope == CLI_PER_JOB && at->has_values &&
			    (i == TALLY_COUNT_OF(load_roles) || strcmp(at->role, load_roles[i]) == 0))
				return at->role;
	return "";
}

/* Over all kinds of core. */
static double load_of(const struct top_frame *frame, const char *role, const struct cli_job *job)
{
	double load = NAN;

	for (const struct top_measure *at = frame->measures.items; at < cli_end_of(frame->measures); at++)
		if (at->scope == CLI_PER_JOB && at->has_values && strcmp(at->role, role) == 0)
			load = fmax(load, fmax(load, 0) + top_measure_at(at, frame, job->id));
	return load;
}

struct ranked {
	struct cli_job job;
	const char *text;
	double value;
};

static int by_rank(const void *a, const void *b, void *reversed)
{
	const struct ranked *left = a, *right = b;
	int order = strverscmp(left->text, right->text);

	if (order == 0 && isnan(left->value) != isnan(right->value))
		return isnan(left->value) ? 1 : -1;
	order = order ? order : (left->value < right->value) - (left->value > right->value);
	order = *(const bool *)reversed ? -order : order;
	return order ? order : strcmp(left->job.cgroup, right->job.cgroup);
}

bool top_sort_jobs(struct top_frame *frame, const struct top_job_order *order)
{
	AUTO_FREE struct ranked *ranked = cli_allocated(calloc(frame->jobs.n + 1, sizeof(*ranked)));
	const struct top_measure *measure = measure_named(frame, order->by);
	bool by_job = strcmp(order->by, "job") == 0, by_user = strcmp(order->by, "user") == 0,
	     reversed = order->reversed;
	const char *role = load_role(frame);

	for (size_t i = 0; i < frame->jobs.n; i++) {
		const struct cli_job *job = &frame->jobs.items[i];

		ranked[i] = (struct ranked){ *job,
					     by_job    ? name_of(job)
					     : by_user ? job->user
						       : "",
					     measure ? top_measure_at(measure, frame, job->id)
						     : load_of(frame, role, job) };
	}
	qsort_r(ranked, frame->jobs.n, sizeof(*ranked), by_rank, &reversed);
	for (size_t i = 0; i < frame->jobs.n; i++)
		frame->jobs.items[i] = ranked[i].job;
	return measure || by_job || by_user || !order->by[0];
}

/* The columns that fit. */
struct table {
	const struct top_measure *columns[8];
	int widths[8], n;
	int name_width, user_width;
};

/* CPUs utilized and the ratios say most, so they come before the plain rates. -1 repeats another. */
static int precedence(const struct top_frame *frame, const struct top_measure *measure)
{
	if (measure->unit == TALLY_CPUS)
		return measure_named(frame, "cpu_time") && strcmp(measure->name, "cpu_time") != 0 ? -1 : 0;
	if (top_is_in_shares(frame, measure))
		return measure->counter ? -1 : 2;
	return !measure->counter || strcmp(measure->role, "flops") == 0 ? 1 : 3;
}

static struct table plan_table(const struct top_frame *frame, int width)
{
	struct table table = { 0 };
	int room = width - 2 - NAME_WIDTH;

	for (size_t i = 0; i < frame->jobs.n && width >= 60; i++)
		if (frame->jobs.items[i].user[0])
			table.user_width = USER_WIDTH;
	room -= table.user_width;
	for (int turn = 0; turn <= 3; turn++) {
		for (size_t i = 0; i < frame->measures.n && table.n < (int)TALLY_COUNT_OF(table.columns);
		     i++) {
			const struct top_measure *measure = &frame->measures.items[i];
			int title_width = top_text_width(top_measure_title(measure));
			int needed =
				2 + TALLY_MIN(TALLY_MAX(title_width, measure->counter ? TOP_FIGURE_WIDTH
										      : TOP_BARE_WIDTH + 1),
					      WIDEST_TITLE);

			if (measure->scope != CLI_PER_JOB || !measure->has_values || needed > room ||
			    precedence(frame, measure) != turn)
				continue;
			table.columns[table.n] = measure;
			table.widths[table.n++] = needed;
			room -= needed;
		}
	}
	table.name_width = NAME_WIDTH + room;
	return table;
}

void top_change_job_order(struct top_frame *frame, struct top_job_order *order, bool reverse, int width)
{
	struct table table = plan_table(frame, width);
	const struct top_measure *measure = measure_named(frame, order->by);
	const char *keys[TALLY_COUNT_OF(table.columns) + 4] = { "", "job", "user" };
	int n = 3, at = 0;

	for (int i = 0; i < table.n; i++)
		keys[n++] = top_measure_key(table.columns[i]);
	for (int i = 0; i < n; i++)
		at = strcmp(keys[i], measure ? top_measure_key(measure) : order->by) == 0 ? i : at;
	order->reversed = reverse && !order->reversed;
	if (!reverse)
		snprintf(order->by, sizeof(order->by), "%s", keys[(at + 1) % n]);
	top_sort_jobs(frame, order);
}

static void draw_job(struct top_canvas *canvas, const struct top_frame *frame, const struct table *table,
		     const struct cli_job *job)
{
	top_put(canvas, TOP_PLAIN, " ");
	top_put_tail(canvas, TOP_PLAIN, table->name_width - 1, name_of(job));
	top_put(canvas, TOP_PLAIN, " ");
	top_put_left(canvas, TOP_DIM, table->user_width, job->user);
	for (int i = 0; i < table->n; i++) {
		const struct top_measure *measure = table->columns[i];
		struct top_figure figure =
			top_figure(canvas, measure->unit, top_job_is_estimated(job, measure),
				   top_measure_at(measure, frame, job->id));

		top_put_right(canvas, TOP_PLAIN, table->widths[i], figure.text);
	}
	top_end_line(canvas);
}

void top_draw_jobs(struct top_canvas *canvas, const struct top_frame *frame,
		   const struct top_job_order *order, int rows)
{
	const struct top_measure *sorted_by = measure_named(frame, order->by);
	struct table table = plan_table(frame, canvas->width);
	int most = TALLY_MIN(TALLY_MAX(rows - 1, TOP_FEWEST_JOBS), TOP_MOST_JOBS);
	size_t shown = TALLY_MIN(frame->jobs.n, (size_t)most);
	AUTO_BUF struct tally_buf title = { 0 };

	if (shown < frame->jobs.n)
		tally_buf_printf(&title, "%zu of %zu ", shown, frame->jobs.n);
	tally_buf_printf(&title, "jobs");
	if (order->by[0] && !sorted_by)
		tally_buf_printf(&title, " by %s", order->by);
	cli_need_memory(!title.failed);
	top_put_heading(canvas, tally_buf_text(&title), 1 + table.name_width + table.user_width);
	for (int i = 0, end = 1 + table.name_width + table.user_width; i < table.n; i++) {
		const char *heading = top_measure_title(table.columns[i]);
		bool is_sorted = sorted_by && table.columns[i] == sorted_by;

		end += table.widths[i];
		top_fill_to(canvas, TOP_PLAIN, TALLY_MAX(end - top_text_width(heading) - 1, canvas->column),
			    " ");
		top_put(canvas, TOP_ACCENT, "%s", is_sorted ? canvas->glyphs->pointer : " ");
		top_put_right(canvas, is_sorted ? TOP_BOLD : TOP_DIM, end - canvas->column, heading);
	}
	top_end_line(canvas);
	for (size_t i = 0; i < shown; i++)
		draw_job(canvas, frame, &table, &frame->jobs.items[i]);
}
