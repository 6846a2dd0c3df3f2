/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"
#include "cli/stat/against.h"
#include "cli/stat/figures.h"
#include "cli/stat/metrics.h"

#include <json-c/json.h>
#include <math.h>
#include <string.h>

static void set_integer(struct json_object *object, const char *key, int64_t value, bool is_known)
{
	cli_json_set(object, key, is_known ? cli_allocated(json_object_new_int64(value)) : NULL);
}

static void set_truth(struct json_object *object, const char *key, bool value)
{
	cli_json_set(object, key, cli_allocated(json_object_new_boolean(value)));
}

static void add_spread(struct json_object *object, const struct stat_series *series)
{
	set_integer(object, "runs", series->n, true);
	cli_json_set(object, "stddev", cli_json_number(stat_series_deviation(series)));
	cli_json_set(object, "min", series->n ? cli_json_number(series->min) : NULL);
	cli_json_set(object, "max", series->n ? cli_json_number(series->max) : NULL);
}

/* With a NULL place, each key is null. */
static void add_place(struct json_object *object, const struct stat_options *options,
		      const struct stat_place *place)
{
	bool has_cpu = place && options->split == STAT_BY_CPU;

	set_integer(object, "cpu", has_cpu ? tally_cpuset_next(place->cpus, -1) : 0, has_cpu);
	if (options->split == STAT_BY_THREAD) {
		set_integer(object, "tid", place ? place->tid : 0, place);
		cli_json_set(object, "thread", cli_json_text(place ? place->thread : NULL));
	} else if (options->split > STAT_BY_CPU) {
		cli_json_set(object, stat_split_names[options->split],
			     cli_json_text(place ? place->label : NULL));
		set_integer(object, "cpus", place ? (int64_t)tally_cpuset_count(place->cpus) : 0, place);
	}
	if (options->for_each_cgroup)
		cli_json_set(object, "cgroup", cli_json_text(place ? place->cgroup : NULL));
}

static struct json_object *row_json(const struct stat_session *session, const struct stat_row *row)
{
	struct json_object *object = cli_json_object(), *value = NULL;

	if (row->values.n > 0)
		value = stat_row_is_integer(row) ? cli_allocated(json_object_new_uint64(row->count))
						 : cli_json_number(row->values.mean);
	cli_json_set(object, "event", cli_json_text(row->event->name));
	add_place(object, &session->options,
		  stat_event_is_placeless(row->event) ? NULL : &session->places.items[row->place]);
	cli_json_set(object, "value", value);
	cli_json_set(object, "unit", cli_json_text(stat_event_unit(row->event)));
	if (session->options.repeat > 1)
		add_spread(object, &row->values);
	cli_json_set(object, "duty", cli_json_number(row->quality.duty));
	cli_json_set(object, "state", cli_json_text(tally_state_name(row->quality.state)));
	set_truth(object, "complete", !row->quality.incomplete);
	set_truth(object, "user_only", row->event->user_only);
	cli_json_set(object, "reason", cli_json_text(row->quality.reason));
	return object;
}

static struct json_object *member(struct json_object *object, const char *key)
{
	struct json_object *text = cli_json_text(key),
			   *found = json_object_object_get(object, json_object_get_string(text));

	if (!found)
		found = cli_json_set(object, json_object_get_string(text), cli_json_object());
	json_object_put(text);
	return found;
}

/* "ratios", or for split rows "cpu_ratios" and the like. */
static struct json_object *section(struct json_object *document, const struct stat_options *options,
				   const char *kind, bool is_split)
{
	char key[32];

	snprintf(key, sizeof(key), "%s_%s", options->for_each_cgroup ? "cgroup" : stat_split_names[options->split] ?: "", kind);
	return member(document, is_split ? key : kind);
}

static struct json_object *home_of(struct json_object *document, const struct stat_session *session,
				   const struct stat_figure *figure)
{
	const struct stat_options *options = &session->options;
	struct json_object *home = section(document, options, figure->metric ? "metrics" : "ratios",
					   figure->place != STAT_ALL_PLACES);

	if (figure->place == STAT_ALL_PLACES)
		return home;

	const struct stat_place *place = &session->places.items[figure->place];
	char number[16];

	snprintf(number, sizeof(number), "%d", place->cpus ? tally_cpuset_next(place->cpus, -1) : place->tid);
	if (place->cgroup)
		home = member(home, place->cgroup);
	return options->split ? member(home, options->split <= STAT_BY_CPU ? number : place->label) : home;
}

static void add_figure(struct json_object *object, const struct stat_figure *figure)
{
	const struct stat_metric *metric = figure->metric;

	cli_json_set(object, "value", cli_json_number(figure->result.value));
	set_truth(object, "estimated", figure->result.estimated);
	if (figure->runs)
		add_spread(object, figure->runs);
	if (!metric)
		return;
	cli_json_set(object, "unit", cli_json_text(metric->unit));
	cli_json_set(object, "past_threshold",
		     isnan(figure->past_threshold)
			     ? NULL
			     : cli_allocated(json_object_new_boolean(figure->past_threshold != 0)));
	set_integer(object, "level", metric->level, metric->level);
	cli_json_set(object, "parent", cli_json_text(metric->parent ? metric->parent->name : NULL));
	cli_json_set(object, "reason", cli_json_text(figure->reason));
	if (figure->place == STAT_ALL_PLACES)
		cli_json_set(object, "description", cli_json_text(metric->definition->text.description));
}

static void add_imbalance(struct json_object *all, const struct stat_session *session,
			  const struct stat_report *report)
{
	for (struct stat_imbalance imbalance = { 0 }; stat_next_imbalance(session, report, &imbalance);) {
		struct json_object *object = member(all, imbalance.event->name);

		cli_json_set(object, "value", cli_json_number(imbalance.ratio));
		set_integer(object, "threads", imbalance.threads.n, true);
		cli_json_set(object, "min", cli_json_number(imbalance.threads.min));
		cli_json_set(object, "mean", cli_json_number(imbalance.threads.mean));
		cli_json_set(object, "max", cli_json_number(imbalance.threads.max));
		set_integer(object, "max_tid", session->places.items[imbalance.most->place].tid, true);
	}
}

static void add_report(struct json_object *document, const struct stat_session *session,
		       const struct stat_report *report)
{
	struct stat_results results = stat_results_of(session, report);
	AUTO_BUF struct tally_buf conclusion = { 0 };

	cli_json_set(document, "elapsed", cli_json_number(report->elapsed_s.mean));
	if (session->options.repeat > 1)
		cli_json_set(document, "elapsed_stddev",
			     cli_json_number(stat_series_deviation(&report->elapsed_s)));

	struct json_object *events = cli_json_set(document, "events", cli_json_array());

	for (size_t i = 0; i < results.rows.n; i++)
		cli_json_append(events, row_json(session, results.rows.items[i]));
	section(document, &session->options, "ratios", false);
	section(document, &session->options, "ratios", stat_is_split(session));
	for (const struct stat_figure *figure = results.figures.items;
	     figure < tally_list_end(&results.figures); figure++)
		add_figure(member(home_of(document, session, figure), figure->name), figure);
	stat_results_free(&results);
	if (session->options.split == STAT_BY_THREAD)
		add_imbalance(member(document, "imbalance"), session, report);
	stat_topdown_conclude(session, report, &conclusion);
	if (conclusion.length)
		cli_json_set(document, "bottleneck", cli_json_text(conclusion.text));
}

static struct json_object *texts_json(char *const *texts, size_t most)
{
	struct json_object *array = cli_json_array();

	for (size_t i = 0; texts && i < most && texts[i]; i++)
		cli_json_append(array, cli_json_text(texts[i]));
	return array;
}

static void add_target(struct json_object *document, const struct stat_options *options)
{
	static const char *const scopes[] = {
		[STAT_COMMAND] = "command",
		[STAT_SYSTEM] = "system",
		[STAT_PROCESS] = "process",
		[STAT_CGROUP] = "cgroup",
	};
	bool has_one_pid = options->pids.n == 1 && !options->pids_are_threads;

	cli_json_set(document, "scope", cli_json_text(scopes[options->scope]));
	set_integer(document, "pid", has_one_pid ? options->pids.items[0] : 0, has_one_pid);
	if (options->pids.n > 0 && !has_one_pid) {
		struct json_object *ids =
			cli_json_set(document, options->pids_are_threads ? "tids" : "pids", cli_json_array());

		for (size_t i = 0; i < options->pids.n; i++)
			cli_json_append(ids, cli_allocated(json_object_new_int(options->pids.items[i])));
	}
	cli_json_set(document, "cgroup",
		     cli_json_text(options->cgroups.n && !options->for_each_cgroup ? options->cgroups.items[0]
										   : NULL));
	if (options->cpu_list)
		cli_json_set(document, "cpu_list", cli_json_text(options->cpu_list));
	cli_json_set(document, "command", texts_json(options->command, SIZE_MAX));
}

static void add_summary(struct json_object *document, const struct stat_session *session)
{
	add_target(document, &session->options);
	cli_json_set(document, "host", cli_json_text(session->writer.host));
	set_integer(document, "rank", session->writer.rank, session->writer.rank >= 0);
	set_integer(document, "exit_status", session->exit_code, true);
	set_integer(document, "signal", session->killed_by, session->killed_by);
	set_integer(document, "passes", session->n_passes, true);
	set_integer(document, "runs", session->total.elapsed_s.n, true);
	cli_json_set(document, "notes", texts_json(session->notes.items, session->notes.n));
	cli_json_set(document, "user_time", session->user_s.n ? cli_json_number(session->user_s.mean) : NULL);
	cli_json_set(document, "system_time",
		     session->system_s.n ? cli_json_number(session->system_s.mean) : NULL);
}

static struct json_object *regions_json(const struct stat_session *session)
{
	struct json_object *array = cli_json_array();

	for (size_t i = 0; i < session->regions.n; i++) {
		const struct stat_region *region = &session->regions.items[i];
		struct json_object *object = cli_json_append(array, cli_json_object());

		cli_json_set(object, "name", cli_json_text(region->name));
		cli_json_set(object, "calls", cli_json_number(region->calls.mean));
		set_integer(object, "runs", region->calls.n, true);
		add_report(object, session, &region->report);
	}
	return array;
}

struct json_object *stat_json(const struct stat_session *session, const struct stat_report *report)
{
	struct json_object *document = cli_json_object();

	set_integer(document, "version", STAT_JSON_VERSION, true);
	cli_json_set(document, "time", cli_json_number(report->time_s));
	if (isnan(report->time_s))
		add_summary(document, session);
	add_report(document, session, report);
	if (isnan(report->time_s) && session->options.control)
		cli_json_set(document, "regions", regions_json(session));
	return document;
}

void stat_print_json(const struct stat_session *session, const struct stat_report *report)
{
	struct json_object *document = stat_json(session, report);

	if (isnan(report->time_s) && session->earlier)
		cli_json_set(document, "against", stat_against_json(session));
	cli_json_write(session->output.file, document, session->options.interval_ns > 0);
}
