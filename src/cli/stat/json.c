/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"
#include "cli/stat/stat.h"

#include <json-c/json.h>
#include <math.h>

#define FORMAT_VERSION 1

static void add_spread(struct json_object *object, const struct stat_series *series)
{
	json_object_object_add(object, "runs", json_object_new_int64(series->n));
	json_object_object_add(object, "stddev", cli_json_number(stat_series_deviation(series)));
	json_object_object_add(object, "min", series->n ? cli_json_number(series->min) : NULL);
	json_object_object_add(object, "max", series->n ? cli_json_number(series->max) : NULL);
}

static struct json_object *row_json(const struct stat_session *session, const struct stat_row *row)
{
	struct json_object *object = json_object_new_object(), *value = NULL;

	if (row->values.n > 0)
		value = stat_row_is_whole(row) ? json_object_new_uint64(row->count)
					       : cli_json_number(row->values.mean);
	json_object_object_add(object, "event", cli_json_text(row->event->name));
	json_object_object_add(object, "cpu", row->cpu < 0 ? NULL : json_object_new_int(row->cpu));
	json_object_object_add(object, "value", value);
	json_object_object_add(object, "unit", cli_json_text(stat_row_unit(row)));
	if (session->options.repeat > 1)
		add_spread(object, &row->values);
	json_object_object_add(object, "duty", cli_json_number(row->duty));
	json_object_object_add(object, "state", cli_json_text(tally_state_name(row->state)));
	json_object_object_add(object, "complete", json_object_new_boolean(!row->incomplete));
	json_object_object_add(object, "user_only", json_object_new_boolean(row->event->user_only));
	json_object_object_add(object, "reason", cli_json_text(row->reason));
	return object;
}

static struct json_object *ratios_json(const struct stat_session *session, const struct stat_report *report)
{
	struct json_object *ratios = json_object_new_object();
	struct stat_ratio ratio;

	for (size_t next = 0; stat_next_ratio(session, report, &next, &ratio);) {
		struct json_object *object = json_object_new_object();

		json_object_object_add(object, "value", cli_json_number(ratio.value));
		json_object_object_add(object, "estimated", json_object_new_boolean(ratio.estimated));
		json_object_object_add(ratios, ratio.name, object);
	}
	return ratios;
}

static struct json_object *texts_json(char *const *texts, size_t most)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; texts && i < most && texts[i]; i++)
		json_object_array_add(array, cli_json_text(texts[i]));
	return array;
}

static void add_summary(struct json_object *document, const struct stat_session *session)
{
	static const char *const scopes[] = {
		[STAT_COMMAND] = "command",
		[STAT_SYSTEM] = "system",
		[STAT_PROCESS] = "process",
		[STAT_CGROUP] = "cgroup",
	};
	const struct stat_options *options = &session->options;

	json_object_object_add(document, "scope", cli_json_text(scopes[options->scope]));
	json_object_object_add(document, "pid", options->pid ? json_object_new_int(options->pid) : NULL);
	json_object_object_add(document, "cgroup", cli_json_text(options->cgroup));
	json_object_object_add(document, "command", texts_json(options->command, SIZE_MAX));
	json_object_object_add(document, "exit_status", json_object_new_int(session->exit_code));
	json_object_object_add(document, "passes", json_object_new_int64(session->n_passes));
	json_object_object_add(document, "runs", json_object_new_int64(session->total.elapsed_s.n));
	json_object_object_add(document, "notes", texts_json(session->notes.items, session->notes.n));
}

void stat_print_json(const struct stat_session *session, const struct stat_report *report)
{
	struct json_object *document = json_object_new_object(), *events = json_object_new_array();
	int layout = session->options.interval_ns ? JSON_C_TO_STRING_PLAIN
						  : JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;

	json_object_object_add(document, "version", json_object_new_int(FORMAT_VERSION));
	json_object_object_add(document, "time", cli_json_number(report->time_s));
	if (isnan(report->time_s))
		add_summary(document, session);
	json_object_object_add(document, "elapsed", cli_json_number(report->elapsed_s.mean));
	if (session->options.repeat > 1)
		json_object_object_add(document, "elapsed_stddev",
				       cli_json_number(stat_series_deviation(&report->elapsed_s)));
	for (size_t i = 0; i < report->rows.n; i++)
		json_object_array_add(events, row_json(session, &report->rows.items[i]));
	json_object_object_add(document, "events", events);
	json_object_object_add(document, "ratios", ratios_json(session, report));
	fprintf(session->out, "%s\n",
		json_object_to_json_string_ext(document, layout | JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(document);
}
