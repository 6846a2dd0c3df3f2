/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"
#include "cli/stat/stat.h"

#include <json-c/json.h>
#include <math.h>

#define FORMAT_VERSION 1

static void add_spread(struct json_object *object, const struct stat_series *series)
{
	cli_json_set(object, "runs", cli_allocated(json_object_new_int64(series->n)));
	cli_json_set(object, "stddev", cli_json_number(stat_series_deviation(series)));
	cli_json_set(object, "min", series->n ? cli_json_number(series->min) : NULL);
	cli_json_set(object, "max", series->n ? cli_json_number(series->max) : NULL);
}

static struct json_object *row_json(const struct stat_session *session, const struct stat_row *row)
{
	struct json_object *object = cli_json_object(), *value = NULL;

	if (row->values.n > 0)
		value = stat_row_is_integer(row) ? cli_allocated(json_object_new_uint64(row->count))
						 : cli_json_number(row->values.mean);
	cli_json_set(object, "event", cli_json_text(row->event->name));
	cli_json_set(object, "cpu", row->cpu < 0 ? NULL : cli_allocated(json_object_new_int(row->cpu)));
	cli_json_set(object, "value", value);
	cli_json_set(object, "unit", cli_json_text(stat_row_unit(row)));
	if (session->options.repeat > 1)
		add_spread(object, &row->values);
	cli_json_set(object, "duty", cli_json_number(row->duty));
	cli_json_set(object, "state", cli_json_text(tally_state_name(row->state)));
	cli_json_set(object, "complete", cli_allocated(json_object_new_boolean(!row->incomplete)));
	cli_json_set(object, "user_only", cli_allocated(json_object_new_boolean(row->event->user_only)));
	cli_json_set(object, "reason", cli_json_text(row->reason));
	return object;
}

static struct json_object *member(struct json_object *object, const char *key)
{
	struct json_object *found = json_object_object_get(object, key);

	return found ? found : cli_json_set(object, key, cli_json_object());
}

static void add_ratios(struct json_object *document, const struct stat_session *session,
		       const struct stat_report *report)
{
	struct json_object *of_all = member(document, "ratios");
	struct json_object *by_cpu = session->options.per_cpu ? member(document, "cpu_ratios") : NULL;
	char cpu[16];

	for (struct stat_ratio ratio = { 0 }; stat_next_ratio(session, report, &ratio);) {
		snprintf(cpu, sizeof(cpu), "%d", ratio.cpu);

		struct json_object *object = member(ratio.cpu < 0 ? of_all : member(by_cpu, cpu), ratio.name);

		cli_json_set(object, "value", cli_json_number(ratio.result.value));
		cli_json_set(object, "estimated",
			     cli_allocated(json_object_new_boolean(ratio.result.estimated)));
	}
}

static struct json_object *texts_json(char *const *texts, size_t most)
{
	struct json_object *array = cli_json_array();

	for (size_t i = 0; texts && i < most && texts[i]; i++)
		cli_json_append(array, cli_json_text(texts[i]));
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

	cli_json_set(document, "scope", cli_json_text(scopes[options->scope]));
	cli_json_set(document, "pid", options->pid ? cli_allocated(json_object_new_int(options->pid)) : NULL);
	cli_json_set(document, "cgroup", cli_json_text(options->cgroup));
	cli_json_set(document, "command", texts_json(options->command, SIZE_MAX));
	cli_json_set(document, "exit_status", cli_allocated(json_object_new_int(session->exit_code)));
	cli_json_set(document, "signal",
		     session->killed_by ? cli_allocated(json_object_new_int(session->killed_by)) : NULL);
	cli_json_set(document, "passes", cli_allocated(json_object_new_int64(session->n_passes)));
	cli_json_set(document, "runs", cli_allocated(json_object_new_int64(session->total.elapsed_s.n)));
	cli_json_set(document, "notes", texts_json(session->notes.items, session->notes.n));
}

void stat_print_json(const struct stat_session *session, const struct stat_report *report)
{
	struct json_object *document = cli_json_object(), *events = cli_json_array();

	cli_json_set(document, "version", cli_allocated(json_object_new_int(FORMAT_VERSION)));
	cli_json_set(document, "time", cli_json_number(report->time_s));
	if (isnan(report->time_s))
		add_summary(document, session);
	cli_json_set(document, "elapsed", cli_json_number(report->elapsed_s.mean));
	if (session->options.repeat > 1)
		cli_json_set(document, "elapsed_stddev",
			     cli_json_number(stat_series_deviation(&report->elapsed_s)));
	for (size_t i = 0; i < report->rows.n; i++)
		cli_json_append(events, row_json(session, &report->rows.items[i]));
	cli_json_set(document, "events", events);
	add_ratios(document, session, report);
	cli_json_write(session->out, document, session->options.interval_ns > 0);
}
