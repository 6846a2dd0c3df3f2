/* SPDX-License-Identifier: GPL-2.0-or-later */
/* tally.cpu.* for each CPU, tally.memory.* and tally.energy.* for each package, and their totals,
 * tally.node.*. */
#include "agent/configured/configured.h"
#include "base/text.h"

static void list_packages(void *data, const struct agent_client *client, struct agent_instances *out)
{
	const struct configured *configured = data;
	char name[24];

	for (size_t i = 0; i < configured->packages.n; i++) {
		const struct package *package = &configured->packages.items[i];

		snprintf(name, sizeof(name), "package%d", package->number);
		if (package->online)
			agent_add_instance(out, package->number, name);
	}
}

static void label_package(void *data, int number, struct tally_buf *labels)
{
	const struct configured *configured = data;
	AUTO_BUF struct tally_buf cpus = { 0 };

	for (size_t i = 0; i < configured->packages.n; i++)
		if (configured->packages.items[i].number == number)
			tally_cpuset_format(&configured->packages.items[i].cpus, &cpus);
	agent_label_number(labels, "package", number);
	if (cpus.length > 0 && cpus.length < 250) /* a list that was cut would be wrong */
		agent_label_text(labels, "cpu_list", cpus.text);
}

int portable_start(struct configured *configured, struct tally_err *err)
{
	static const struct agent_indom_ops ops = {
		list_packages, label_package, "Processor packages (sockets)",
		"{\"device_type\":\"package\",\"indom_name\":\"per package\"}"
	};

	return agent_indom_add(configured->agent, "package", &ops, configured, &configured->package_indom,
			       err);
}

static struct package *package_numbered(struct configured *configured, int number)
{
	for (size_t i = 0; i < configured->packages.n; i++)
		if (configured->packages.items[i].number == number)
			return &configured->packages.items[i];
	if (tally_list_push(&configured->packages, (struct package){ .number = number }) < 0)
		return NULL;
	return &configured->packages.items[configured->packages.n - 1];
}

int portable_follow_packages(struct configured *configured)
{
	for (size_t i = 0; i < configured->packages.n; i++)
		configured->packages.items[i].online = false;
	tally_for_each_cpu (cpu, agent_cpus(configured->agent)) {
		struct package *package =
			package_numbered(configured, agent_package_of(configured->agent, cpu));

		if (!package)
			return -ENOMEM;
		package->online = true;
		tally_cpuset_add(&package->cpus, cpu);
	}
	return 0;
}

int portable_serve(struct counted *counted, struct tally_err *err)
{
	struct agent *agent = counted->owner->agent;
	const char *leaf = counted->entry->leaf;
	const struct tally_named *named = tally_catalog_find_portable(agent_catalog(agent), leaf);
	char name[AGENT_MAX_NAME_LENGTH + 2];

	if (!named)
		return tally_fail(err, -ENOENT, "there is no such portable metric");
	snprintf(name, sizeof(name), "tally.%s", leaf);
	counted->by_package = !tally_starts_with(leaf, "cpu.");

	struct agent_metric metric = {
		.name = name,
		.type = PM_TYPE_U64,
		.semantics = PM_SEM_COUNTER,
		.units = agent_units(named->unit),
		.indom = counted->by_package ? counted->owner->package_indom : agent_cpu_indom(agent),
		.help = named->description,
		.ops = &counted_metric_ops,
		.data = counted,
	};

	if (agent_metric_add(agent, &metric, &counted->value, err) < 0)
		return err->code;
	snprintf(name, sizeof(name), "tally.node.%s", counted->by_package ? leaf : leaf + strlen("cpu."));
	if (counted->by_package)
		*strchr(name + strlen("tally.node."), '.') = '_';
	metric.indom = NULL;
	metric.long_help =
		"The whole node's total. It keeps what a CPU or package counted before it went offline.\n"
		"It has no value while any online CPU or package has none.";
	metric.ops = &counted_total_ops;
	return agent_metric_add(agent, &metric, &counted->total, err);
}
