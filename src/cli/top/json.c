/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"
#include "cli/top/top.h"

#include <json-c/json.h>

static const char *const unit_names[] = {
	[TOP_PER_SECOND] = "count/s", [TOP_BYTES_PER_SECOND] = "byte/s",
	[TOP_WATTS] = "watt",	      [TOP_CPUS] = "s/s",
	[TOP_RATIO] = "ratio",	      [TOP_PERCENT] = "percent",
};

static struct json_object *text_or_null(const char *text)
{
	return cli_json_text(text[0] ? text : NULL);
}

static void add_numbered(struct json_object *object, int number, double value)
{
	char key[16];

	snprintf(key, sizeof(key), "%d", number);
	json_object_object_add(object, key, cli_json_number(value));
}

static struct json_object *by_cpu(const struct top_frame *frame, const struct top_measure *measure)
{
	struct json_object *values = json_object_new_object();

	for (size_t i = 0; i < frame->cpus.n && measure->scope == TOP_CPU; i++)
		add_numbered(values, frame->cpus.items[i].number,
			     top_measure_at(measure, frame->cpus.items[i].number));
	return values;
}

static struct json_object *by_package(const struct top_frame *frame, const struct top_measure *measure)
{
	struct json_object *values = json_object_new_object();

	for (size_t first = 0; first < frame->cpus.n; first = top_frame_package_end(frame, first)) {
		if (frame->cpus.items[first].package >= 0)
			add_numbered(values, frame->cpus.items[first].package,
				     top_measure_in_package(measure, frame, first));
	}
	for (size_t i = 0; i < measure->points.n && measure->scope == TOP_PACKAGE; i++)
		add_numbered(values, measure->points.items[i].id,
			     top_measure_at(measure, measure->points.items[i].id));
	return values;
}

static struct json_object *describe(const struct top_measure *measure, double value, bool estimated)
{
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, "name", cli_json_text(measure->name));
	json_object_object_add(object, "metric", text_or_null(measure->metric));
	json_object_object_add(object, "unit", cli_json_text(unit_names[measure->unit]));
	json_object_object_add(object, "value", cli_json_number(value));
	json_object_object_add(object, "estimated", json_object_new_boolean(estimated));
	return object;
}

static struct json_object *machine_measures(const struct top_frame *frame)
{
	struct json_object *measures = json_object_new_array();

	for (size_t i = 0; i < frame->measures.n; i++) {
		const struct top_measure *measure = &frame->measures.items[i];

		if (measure->scope == TOP_JOB)
			continue;

		struct json_object *object =
			describe(measure, top_measure_total(measure), measure->estimated);

		json_object_object_add(object, "reason", text_or_null(measure->reason));
		json_object_object_add(object, "packages", by_package(frame, measure));
		json_object_object_add(object, "cpus", by_cpu(frame, measure));
		json_object_array_add(measures, object);
	}
	return measures;
}

static struct json_object *describe_job(const struct top_frame *frame, const struct top_job *job)
{
	struct json_object *object = json_object_new_object(), *measures = json_object_new_array();

	for (size_t i = 0; i < frame->measures.n; i++) {
		const struct top_measure *measure = &frame->measures.items[i];

		if (measure->scope == TOP_JOB)
			json_object_array_add(measures, describe(measure, top_measure_at(measure, job->id),
								 top_job_is_estimated(job, measure)));
	}
	json_object_object_add(object, "cgroup", cli_json_text(job->cgroup));
	json_object_object_add(object, "title", text_or_null(job->title));
	json_object_object_add(object, "user", text_or_null(job->user));
	json_object_object_add(object, "measures", measures);
	return object;
}

void top_print_json(const struct top_frame *frame)
{
	struct json_object *document = json_object_new_object(), *jobs = json_object_new_array();

	for (size_t i = 0; i < frame->jobs.n; i++)
		json_object_array_add(jobs, describe_job(frame, &frame->jobs.items[i]));
	json_object_object_add(document, "host", cli_json_text(frame->host));
	json_object_object_add(document, "time", cli_json_number(frame->time));
	json_object_object_add(document, "interval",
			       frame->interval_s > 0 ? cli_json_number(frame->interval_s) : NULL);
	json_object_object_add(document, "notice", text_or_null(frame->notice));
	json_object_object_add(document, "measures", machine_measures(frame));
	json_object_object_add(document, "jobs", jobs);
	puts(json_object_to_json_string_ext(document,
					    JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(document);
}
