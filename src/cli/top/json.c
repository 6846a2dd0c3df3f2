/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"
#include "cli/top/top.h"

#include <json-c/json.h>

static struct json_object *text_or_null(const char *text)
{
	return cli_json_text(text[0] ? text : NULL);
}

static void add_numbered(struct json_object *object, int number, double value)
{
	char key[16];

	snprintf(key, sizeof(key), "%d", number);
	cli_json_set(object, key, cli_json_number(value));
}

static struct json_object *by_cpu(const struct top_frame *frame, const struct top_measure *measure)
{
	struct json_object *values = cli_json_object();

	for (size_t i = 0; i < frame->cpus.n && measure->scope == CLI_PER_CPU; i++)
		add_numbered(values, frame->cpus.items[i].number,
			     top_measure_at(measure, frame, frame->cpus.items[i].number));
	return values;
}

static struct json_object *by_package(const struct top_frame *frame, const struct top_measure *measure)
{
	struct json_object *values = cli_json_object();

	for (size_t first = 0; first < frame->cpus.n; first = top_frame_package_end(frame, first)) {
		if (frame->cpus.items[first].package >= 0 && measure->scope != CLI_PER_NODE)
			add_numbered(values, frame->cpus.items[first].package,
				     top_measure_in_package(measure, frame, first));
	}
	for (size_t i = 0; i < frame->packages.n && measure->scope == CLI_PER_PACKAGE; i++)
		add_numbered(values, frame->packages.items[i],
			     top_measure_at(measure, frame, frame->packages.items[i]));
	return values;
}

static struct json_object *describe(const struct top_measure *measure, double value, bool estimated)
{
	struct json_object *object = cli_json_object();

	cli_json_set(object, "name", cli_json_text(measure->name));
	cli_json_set(object, "metric", text_or_null(measure->metric));
	cli_json_set(object, "unit", cli_json_text(tally_unit_names[measure->unit]));
	cli_json_set(object, "value", cli_json_number(value));
	cli_json_set(object, "estimated", cli_allocated(json_object_new_boolean(estimated)));
	return object;
}

static struct json_object *machine_measures(const struct top_frame *frame)
{
	struct json_object *measures = cli_json_array();

	for (size_t i = 0; i < frame->measures.n; i++) {
		const struct top_measure *measure = &frame->measures.items[i];

		if (measure->scope == CLI_PER_JOB)
			continue;

		struct json_object *object =
			describe(measure, top_measure_total(measure, frame), measure->estimated);

		cli_json_set(object, "reason", text_or_null(measure->reason));
		cli_json_set(object, "packages", by_package(frame, measure));
		cli_json_set(object, "cpus", by_cpu(frame, measure));
		cli_json_append(measures, object);
	}
	return measures;
}

static struct json_object *describe_job(const struct top_frame *frame, const struct cli_job *job)
{
	struct json_object *object = cli_json_object(), *measures = cli_json_array();

	for (size_t i = 0; i < frame->measures.n; i++) {
		const struct top_measure *measure = &frame->measures.items[i];

		if (measure->scope == CLI_PER_JOB)
			cli_json_append(measures, describe(measure, top_measure_at(measure, frame, job->id),
							   top_job_is_estimated(job, measure)));
	}
	cli_json_set(object, "cgroup", cli_json_text(job->cgroup));
	cli_json_set(object, "id", text_or_null(job->job_id));
	cli_json_set(object, "scheduler", text_or_null(job->scheduler));
	cli_json_set(object, "title", text_or_null(job->title));
	cli_json_set(object, "user", text_or_null(job->user));
	cli_json_set(object, "measures", measures);
	return object;
}

void top_print_json(const struct top_frame *frame)
{
	struct json_object *document = cli_json_object(), *jobs = cli_json_array();

	for (size_t i = 0; i < frame->jobs.n; i++)
		cli_json_append(jobs, describe_job(frame, &frame->jobs.items[i]));
	cli_json_set(document, "host", cli_json_text(frame->host));
	cli_json_set(document, "time", cli_json_number(frame->time));
	cli_json_set(document, "interval", frame->interval_s > 0 ? cli_json_number(frame->interval_s) : NULL);
	cli_json_set(document, "notice", text_or_null(frame->notice));
	cli_json_set(document, "measures", machine_measures(frame));
	cli_json_set(document, "jobs", jobs);
	cli_json_write(stdout, document, true);
}
