/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What instance labels say about CPUs. */

#include "base/cpuset.h"
#include "cli/cli.h"
#include "cli/samples/series.h"

#include <json-c/json.h>

struct json_object *series_label(struct json_object *labels, int instance, const char *name)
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

/* An archive without per-CPU metrics still knows its CPUs from the packages' labels. */
static void add_packages(cli_cpus *cpus, struct cli_client *client, struct series *series,
			 const struct cli_metric *metric)
{
	if (series->n_labelled == metric->values.n || cpus->n > 0)
		return;

	struct json_object *labels = cli_client_labels(client, metric);

	for (size_t i = 0; i < metric->values.n; i++) {
		const struct cli_value *value = &metric->values.items[i];
		struct json_object *list = series_label(labels, value->instance, "cpu_list");
		struct tally_cpuset set;

		if (!list || tally_cpuset_parse(json_object_get_string(list), &set, NULL) < 0)
			continue;
		tally_for_each_cpu (cpu, &set)
			cli_need_memory(tally_list_push(cpus, (struct cli_cpu){
								      cpu, series_id(series, value) }) == 0);
	}
	json_object_put(labels);
	if (cpus->n > 0)
		qsort(cpus->items, cpus->n, sizeof(*cpus->items), by_package);
	series->n_labelled = metric->values.n;
}

void series_add_cpus(cli_cpus *cpus, struct cli_client *client, struct series *series,
		     const struct cli_metric *metric)
{
	struct json_object *labels = NULL;
	bool asked = false;

	if (series->counter.scope == CLI_PER_PACKAGE) {
		add_packages(cpus, client, series, metric);
		return;
	}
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

		struct json_object *package =
			series_label(labels, metric->values.items[i].instance, "package");

		if (!cpu)
			cpu = &cpus->items[cpus->n++];
		*cpu = (struct cli_cpu){ number, package ? json_object_get_int(package) : -1 };
	}
	json_object_put(labels);
	qsort(cpus->items, cpus->n, sizeof(*cpus->items), by_package);
	series->n_labelled = metric->values.n;
}
