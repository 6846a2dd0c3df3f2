/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "support/server.h"

#include <linux/perf_event.h>

#define DEVICES "bus/event_source/devices/"
#define CORE_COUNTERS 8
#define BOX_COUNTERS 4

static const char *const core_files[] = {
	"format/event:config:0-7",	  "format/umask:config:8-15",
	"format/edge:config:18",	  "format/inv:config:23",
	"format/cmask:config:24-31",	  "events/cpu-cycles:event=0x3c",
	"events/instructions:event=0xc0", NULL,
};

static const char *const memory_files[] = {
	"format/event:config:0-7",
	"format/umask:config:8-15",
	"events/cas_count_read:event=0x04,umask=0x03",
	"events/cas_count_write:event=0x04,umask=0x0c",
	NULL,
};

static const char *const power_files[] = {
	"format/event:config:0-7",	 "events/energy-pkg:event=0x02",
	"events/energy-pkg.scale:1e-5",	 "events/energy-pkg.unit:Joules",
	"events/energy-ram:event=0x03",	 "events/energy-ram.scale:1e-6",
	"events/energy-ram.unit:Joules", NULL,
};

static void describe_pmu(const char *name, unsigned type, const char *const *files, const char *cpumask,
			 struct tally_buf *out)
{
	tally_buf_printf(out, DEVICES "%s/type:%u\n", name, type);
	for (; files && *files; files++)
		tally_buf_printf(out, DEVICES "%s/%s\n", name, *files);
	if (cpumask)
		tally_buf_printf(out, DEVICES "%s/cpumask:%s\n", name, cpumask);
}

static void describe_cpus(const char *path, const struct tally_cpuset *cpus, struct tally_buf *out)
{
	tally_buf_printf(out, "devices/system/%s:", path);
	tally_cpuset_format(cpus, out);
	tally_buf_printf(out, "\n");
}

static void describe_topology(int n_cpus, const struct tally_cpuset *offline, struct tally_cpuset *leaders,
			      struct tally_buf *out)
{
	struct tally_cpuset present = { 0 }, online = { 0 }, packages[2] = { 0 };
	int half = (n_cpus + 1) / 2;

	for (int cpu = 0; cpu < n_cpus; cpu++) {
		tally_cpuset_add(&present, cpu);
		if (offline && tally_cpuset_has(offline, cpu))
			continue;
		if (tally_cpuset_last(&packages[cpu / half]) < 0)
			tally_cpuset_add(leaders, cpu);
		tally_cpuset_add(&online, cpu);
		tally_cpuset_add(&packages[cpu / half], cpu);
		tally_buf_printf(out, "devices/system/cpu/cpu%d/topology/physical_package_id:%d\n", cpu,
				 cpu / half);
		tally_buf_printf(out, "devices/system/cpu/cpu%d/topology/core_id:%d\n", cpu, cpu % half);
	}
	describe_cpus("cpu/present", &present, out);
	describe_cpus("cpu/online", &online, out);
	describe_cpus("node/node0/cpulist", &packages[0], out);
	describe_cpus("node/node1/cpulist", &packages[1], out);
}

void server_describe(int n_cpus, const struct tally_cpuset *offline, struct tally_buf *out)
{
	struct tally_cpuset leaders = { 0 };
	struct tally_buf cpumask = { 0 };

	tally_buf_printf(out, "pmtally/cpu_id:GenuineIntel-6-55-4\n");
	describe_topology(n_cpus, offline, &leaders, out);
	tally_cpuset_format(&leaders, &cpumask);
	describe_pmu("software", PERF_TYPE_SOFTWARE, NULL, NULL, out);
	describe_pmu("tracepoint", PERF_TYPE_TRACEPOINT, NULL, NULL, out);
	describe_pmu("breakpoint", PERF_TYPE_BREAKPOINT, NULL, NULL, out);
	describe_pmu("cpu", MODEL_CORE_TYPE, core_files, NULL, out);
	describe_pmu("power", SERVER_POWER_TYPE, power_files, cpumask.text, out);
	describe_pmu("uncore_imc_0", SERVER_IMC_TYPE, memory_files, cpumask.text, out);
	describe_pmu("uncore_imc_1", SERVER_IMC_TYPE + 1, memory_files, cpumask.text, out);
	for (int id = 0; id < SERVER_TRACEPOINTS; id++)
		tally_buf_printf(out, "kernel/tracing/events/model/e%d/id:%d\n", id, id);
	tally_buf_free(&cpumask);
}

struct model *server_model(const struct tally_machine *machine)
{
	const struct tally_cpuset *online = tally_machine_online(machine);
	struct model *model = model_new(tally_cpuset_last(online) + 1);

	for (int cpu = 0; cpu < tally_cpuset_last(online); cpu++)
		if (!tally_cpuset_has(online, cpu))
			model_set_online(model, cpu, false);
	tally_for_each_pmu (pmu, machine) {
		if (pmu->class == TALLY_PMU_CORE)
			model_add_pmu(model,
				      (struct model_pmu){ .type = pmu->type, .counters = CORE_COUNTERS });
		else if (pmu->class == TALLY_PMU_UNCORE || pmu->class == TALLY_PMU_FREE)
			model_add_pmu(model, (struct model_pmu){ .type = pmu->type,
								 .uncore = true,
								 .counters = pmu->class == TALLY_PMU_UNCORE
										     ? BOX_COUNTERS
										     : 0 });
	}
	return model;
}
