/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What instance labels say about CPUs and jobs. */

#include "cli/cli.h"
#include "cli/samples/series.h"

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
	const struct cli_cpu *left = a, *right = b;

	if (left->package != right->package)
		return left->package < right->package ? -1 : 1;
	return (left->number > right->number) - (left->number < right->number);
}

static struct cli_cpu *find_cpu(cli_cpus *cpus, int number)
{
	for (size_t i = 0; i < cpus->n; i++) {
		if (cpus->items[i].number == number)
			return &cpus->items[i];
	}
	return NULL;
}

void series_add_cpus(cli_cpus *cpus, struct cli_client *client, struct series *series,
		     const struct cli_metric *metric)
{
	struct json_object *labels = NULL;
	bool asked = false;

	if (series->n_labelled == metric->values.n && !series->counter.partial)
		return;
	cli_need_memory(tally_list_reserve(cpus, cpus->n + metric->values.n + 1) == 0);
	for (size_t i = 0; i < metric->values.n; i++) {
		int number = series_id(series, &metric->values.items[i]);
		struct cli_cpu *cpu = find_cpu(cpus, number);

		if (number < 0 || (cpu && cpu->package >= 0))
			continue;
		if (!asked)
			labels = cli_client_labels(client, metric);
		asked = true;

		struct json_object *package = label_of(labels, metric->values.items[i].instance, "package");

		if (!cpu)
			cpu = &cpus->items[cpus->n++];
		*cpu = (struct cli_cpu){ number, package ? json_object_get_int(package) : -1 };
	}
	json_object_put(labels);
	qsort(cpus->items, cpus->n, sizeof(*cpus->items), by_package);
	series->n_labelled = metric->values.n;
}

static void name_job(struct cli_job *job, struct json_object *labels)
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

static bool has_job(const cli_jobs *jobs, int id)
{
	for (size_t i = 0; i < jobs->n; i++) {
		if (jobs->items[i].id == id)
			return true;
	}
	return false;
}

void series_add_jobs(cli_jobs *jobs, struct cli_client *client, const struct cli_metric *metric)
{
	struct json_object *labels = NULL;
	size_t before = jobs->n;

	for (size_t i = 0; i < metric->values.n; i++) {
		const struct cli_value *value = &metric->values.items[i];
		struct cli_job job = { .id = value->instance };

		if (has_job(jobs, job.id))
			continue;
		snprintf(job.cgroup, sizeof(job.cgroup), "%s", value->name);
		cli_need_memory(tally_list_push(jobs, job) == 0);
	}
	if (jobs->n > before)
		labels = cli_client_labels(client, metric);
	for (size_t i = before; i < jobs->n; i++)
		name_job(&jobs->items[i], labels);
	json_object_put(labels);
}
