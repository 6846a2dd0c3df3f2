/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/places.h"

#include <json-c/json.h>

static struct json_object *label_of(struct json_object *labels, int instance, const char *name)
{
	struct json_object *set, *label;
	char key[16];

	snprintf(key, sizeof(key), "%d", instance);
	if (!json_object_object_get_ex(labels, key, &set) || !json_object_object_get_ex(set, name, &label))
		return NULL;
	return label;
}

static int by_package(const void *a, const void *b)
{
	const struct top_cpu *left = a, *right = b;

	if (left->package != right->package)
		return left->package < right->package ? -1 : 1;
	return (left->number > right->number) - (left->number < right->number);
}

static struct top_cpu *find_cpu(top_cpus *cpus, int number)
{
	for (size_t i = 0; i < cpus->n; i++) {
		if (cpus->items[i].number == number)
			return &cpus->items[i];
	}
	return NULL;
}

int top_place_cpus(top_cpus *cpus, struct cli_client *client, struct top_series *series,
		   const struct cli_metric *metric)
{
	struct json_object *labels = NULL;
	bool asked = false;

	if (series->n_placed == metric->values.n && !series->measure.partial)
		return 0;
	if (tally_list_reserve(cpus, cpus->n + metric->values.n + 1) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < metric->values.n; i++) {
		int number = top_series_id(series, &metric->values.items[i]);
		struct top_cpu *cpu = find_cpu(cpus, number);

		if (number < 0 || (cpu && cpu->package >= 0))
			continue;
		if (!asked)
			labels = cli_client_labels(client, metric);
		asked = true;

		struct json_object *package = label_of(labels, metric->values.items[i].instance, "package");

		if (!cpu)
			cpu = &cpus->items[cpus->n++];
		*cpu = (struct top_cpu){ number, package ? json_object_get_int(package) : -1 };
	}
	json_object_put(labels);
	qsort(cpus->items, cpus->n, sizeof(*cpus->items), by_package);
	series->n_placed = metric->values.n;
	return 0;
}

static void name_job(struct top_job *job, struct json_object *labels)
{
	static const char *const titles[][2] = {
		{ "slurm_job", "job %s" },
		{ "container_id", "container %.12s" },
		{ "unit", "%s" },
	};
	struct json_object *user = label_of(labels, job->id, "user");

	for (size_t i = 0; i < TALLY_COUNT_OF(titles) && !job->title[0]; i++) {
		struct json_object *label = label_of(labels, job->id, titles[i][0]);

		if (label)
			snprintf(job->title, sizeof(job->title), titles[i][1], json_object_get_string(label));
	}
	if (user)
		snprintf(job->user, sizeof(job->user), "%s", json_object_get_string(user));
}

static bool has_job(const struct top_frame *frame, int id)
{
	for (size_t i = 0; i < frame->jobs.n; i++) {
		if (frame->jobs.items[i].id == id)
			return true;
	}
	return false;
}

int top_place_jobs(struct top_frame *frame, struct cli_client *client, const struct cli_metric *metric)
{
	struct json_object *labels = NULL;
	size_t before = frame->jobs.n;

	for (size_t i = 0; i < metric->values.n; i++) {
		const struct cli_value *value = &metric->values.items[i];
		struct top_job job = { .id = value->instance };

		if (has_job(frame, job.id))
			continue;
		snprintf(job.cgroup, sizeof(job.cgroup), "%s", value->name);
		if (tally_list_push(&frame->jobs, job) < 0)
			return -ENOMEM;
	}
	if (frame->jobs.n > before)
		labels = cli_client_labels(client, metric);
	for (size_t i = before; i < frame->jobs.n; i++)
		name_job(&frame->jobs.items[i], labels);
	json_object_put(labels);
	return 0;
}
