/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What kind each PMU is, and on which CPUs it is opened. */
#include "base/text.h"
#include "machine/internal.h"

#include <ctype.h>
#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PMUS 4096
#define MOST_CPUS_IN_CACHE 32

/* sysfs tells neither whether counters run freely nor, without a cpumask, what they cover. First match wins.
 */
static const struct family {
	const char *pattern;
	enum tally_pmu_class class;
	enum tally_scope scope;
} families[] = {
	{ "software", TALLY_PMU_SOFTWARE, TALLY_SCOPE_CPU },
	{ "tracepoint", TALLY_PMU_SOFTWARE, TALLY_SCOPE_CPU },
	{ "breakpoint", TALLY_PMU_BREAKPOINT, TALLY_SCOPE_CPU },
	{ "[ku]probe", TALLY_PMU_SAMPLING, TALLY_SCOPE_CPU },
	{ "ibs_*", TALLY_PMU_SAMPLING, TALLY_SCOPE_CPU },
	{ "intel_pt", TALLY_PMU_SAMPLING, TALLY_SCOPE_CPU },
	{ "intel_bts", TALLY_PMU_SAMPLING, TALLY_SCOPE_CPU },
	{ "arm_spe*", TALLY_PMU_SAMPLING, TALLY_SCOPE_CPU },
	{ "cs_etm", TALLY_PMU_SAMPLING, TALLY_SCOPE_CPU },
	{ "cpum_sf", TALLY_PMU_SAMPLING, TALLY_SCOPE_CPU },
	{ "cpum_cf_diag", TALLY_PMU_SAMPLING, TALLY_SCOPE_CPU },
	{ "trace_imc", TALLY_PMU_SAMPLING, TALLY_SCOPE_CPU },
	{ "cpu", TALLY_PMU_CORE, TALLY_SCOPE_CPU },
	{ "cpu_*", TALLY_PMU_CORE, TALLY_SCOPE_CPU },
	{ "cpum_cf", TALLY_PMU_CORE, TALLY_SCOPE_CPU },
	{ "armv[6-9]*", TALLY_PMU_CORE, TALLY_SCOPE_CPU },
	{ "msr", TALLY_PMU_FREE, TALLY_SCOPE_CPU },
	{ "pai_*", TALLY_PMU_FREE, TALLY_SCOPE_CPU },
	{ "vpa_pmu", TALLY_PMU_FREE, TALLY_SCOPE_CPU },
	{ "thread_imc", TALLY_PMU_FREE, TALLY_SCOPE_CPU },
	{ "core_imc", TALLY_PMU_FREE, TALLY_SCOPE_CORE },
	{ "nest_*_imc", TALLY_PMU_FREE, TALLY_SCOPE_PACKAGE },
	{ "hv_*", TALLY_PMU_FREE, TALLY_SCOPE_MACHINE },
	{ "power", TALLY_PMU_FREE, TALLY_SCOPE_DIE },
	{ "power_core", TALLY_PMU_FREE, TALLY_SCOPE_CORE },
	{ "cstate_core", TALLY_PMU_FREE, TALLY_SCOPE_CORE },
	{ "cstate_*", TALLY_PMU_FREE, TALLY_SCOPE_DIE },
	{ "i915*", TALLY_PMU_FREE, TALLY_SCOPE_MACHINE },
	{ "xe_*", TALLY_PMU_FREE, TALLY_SCOPE_MACHINE },
	{ "uncore_*free_running*", TALLY_PMU_FREE, TALLY_SCOPE_DIE },
	{ "uncore*", TALLY_PMU_UNCORE, TALLY_SCOPE_DIE },
	{ "amd_l[23]", TALLY_PMU_UNCORE, TALLY_SCOPE_CACHE },
	{ "amd_iommu*", TALLY_PMU_UNCORE, TALLY_SCOPE_MACHINE },
	{ "amd_nb", TALLY_PMU_UNCORE, TALLY_SCOPE_NODE },
	{ "amd_*", TALLY_PMU_UNCORE, TALLY_SCOPE_PACKAGE },
};

static struct family family_of(const struct tally_machine *machine, const char *name, struct tally_dir dir)
{
	/* Unlike Intel's, AMD's dies share one energy meter. */
	if (strcmp(name, "power") == 0 && machine->model.vendor == TALLY_VENDOR_AMD)
		return (struct family){ name, TALLY_PMU_FREE, TALLY_SCOPE_PACKAGE };
	for (size_t i = 0; i < TALLY_COUNT_OF(families); i++)
		if (fnmatch(families[i].pattern, name, 0) == 0)
			return families[i];
	if (tally_dir_line(dir, "cpumask"))
		return (struct family){ name, TALLY_PMU_UNCORE, TALLY_SCOPE_PACKAGE };
	if (tally_dir_line(dir, "cpus"))
		return (struct family){ name, TALLY_PMU_CORE, TALLY_SCOPE_CPU };
	for (size_t i = 0; i < dir.n; i++)
		if (strstr(tally_dir_name(dir, i), ".per-pkg"))
			return (struct family){ name, TALLY_PMU_UNCORE, TALLY_SCOPE_DIE };
	/* Such a driver moves all of its events to one CPU, as arm_dmc620 does. */
	return (struct family){ name, TALLY_PMU_UNCORE, TALLY_SCOPE_MACHINE };
}

/* Without cache topology, a mask that mostly steps evenly still shows how many CPUs share a cache. */
static void one_per_stride(struct tally_cpuset *cpus)
{
	int stride = 1, previous = -1;
	size_t n = tally_cpuset_count(cpus);

	for (int step = 2; step <= MOST_CPUS_IN_CACHE; step++) {
		size_t followed = 0;

		tally_for_each_cpu (cpu, cpus)
			followed += tally_cpuset_next(cpus, cpu) == cpu + step;
		if (followed * 2 > n)
			stride = step;
	}
	tally_for_each_cpu (cpu, cpus) {
		if (previous >= 0 && previous / stride == cpu / stride)
			tally_cpuset_remove(cpus, cpu);
		previous = cpu;
	}
}

/* After hotplug, some kernels list two CPUs of one cache in amd_l3's cpumask, which would count it twice. */
static void one_per_cache(const struct tally_machine *machine, struct tally_cpuset *cpus)
{
	int first = tally_cpuset_next(cpus, -1);

	if (first >= 0 && machine->topology[first].first_in_cache >= 0)
		tally_machine_one_per_unit(machine, TALLY_SCOPE_CACHE, cpus);
	else if (first >= 0)
		one_per_stride(cpus);
}

static MUST_CHECK int find_pmu_cpus(const struct tally_machine *machine, struct tally_dir dir,
				    struct tally_pmu *pmu, struct tally_err *err)
{
	int listed = tally_machine_cpu_list(machine, dir, "cpumask", &pmu->cpus, err);

	if (listed == 0)
		listed = tally_machine_cpu_list(machine, dir, "cpus", &pmu->cpus, err);
	if (listed < 0)
		return listed;
	if (!listed) {
		pmu->cpus = machine->online;
		tally_machine_one_per_unit(machine, pmu->scope, &pmu->cpus);
		return 0;
	}
	tally_cpuset_intersect(&pmu->cpus, &machine->online);
	if (strcmp(pmu->name, "amd_l3") == 0)
		one_per_cache(machine, &pmu->cpus);
	/* Some kernels list each of AMD's dies, which would count the package's energy once for each. */
	if (strcmp(pmu->name, "power") == 0 && pmu->scope == TALLY_SCOPE_PACKAGE &&
	    tally_machine_topology(machine, tally_cpuset_next(&machine->online, -1)).package >= 0)
		tally_machine_one_per_unit(machine, TALLY_SCOPE_PACKAGE, &pmu->cpus);
	return 0;
}

/* The machine's own `type` file replaces the given type. */
static MUST_CHECK int add_pmu(struct tally_machine *machine, const char *name, struct tally_dir dir, int type,
			      struct tally_err *err)
{
	struct tally_dir counters = tally_dir_below(tally_machine_files(machine), "pmtally/counters");
	struct family family = family_of(machine, name, dir);
	struct tally_pmu pmu = { .class = family.class,
				 .scope = family.scope,
				 .identifier = tally_dir_content(dir, "identifier"),
				 .formats = tally_dir_below(dir, "format"),
				 .events = tally_dir_below(dir, "events") };
	int n_counters = 0;

	if (machine->pmus.n == MAX_PMUS)
		return tally_fail(err, -E2BIG, "%s: more PMUs than the limit of %d", machine->origin,
				  MAX_PMUS);
	snprintf(pmu.name, sizeof(pmu.name), "%s", name);
	pmu.unreadable = tally_machine_number(machine, dir, "type", &type, err) < 0 ||
			 tally_machine_number(machine, counters, name, &n_counters, err) < 0 ||
			 find_pmu_cpus(machine, dir, &pmu, err) < 0;
	/* A machine file can be fixed. One driver's oddity must not stop the others. */
	if (pmu.unreadable && !machine->live)
		return -EINVAL;
	if (pmu.unreadable)
		pmu.cpus = (struct tally_cpuset){ 0 };
	pmu.type = (uint32_t)type;
	pmu.counters = (unsigned)n_counters;
	memcpy(pmu.cpu_id, machine->cpu_id, sizeof(pmu.cpu_id));
	tally_machine_arm_id(machine, tally_cpuset_next(&pmu.cpus, -1), pmu.cpu_id);
	return tally_list_push(&machine->pmus, pmu) < 0 ? tally_no_memory(err) : 0;
}

static void mark_hybrids(struct tally_machine *machine)
{
	size_t n_core = 0;

	for (size_t i = 0; i < machine->pmus.n; i++)
		n_core += machine->pmus.items[i].class == TALLY_PMU_CORE;
	for (size_t i = 0; i < machine->pmus.n; i++) {
		struct tally_pmu *pmu = &machine->pmus.items[i];

		pmu->hybrid = pmu->class == TALLY_PMU_CORE &&
			      (n_core > 1 || !tally_cpuset_equal(&pmu->cpus, &machine->online));
	}
}

/* In a machine file, one box may stand for the formats and events of all of its kind. */
static void fill_in_boxes(struct tally_machine *machine)
{
	for (size_t i = 1; i < machine->pmus.n; i++) {
		struct tally_pmu *pmu = &machine->pmus.items[i];
		const struct tally_pmu *before = pmu - 1;

		if (pmu->class == TALLY_PMU_CORE || !tally_pmu_same_kind(pmu->name, before->name))
			continue;
		if (pmu->formats.n == 0)
			pmu->formats = before->formats;
		if (pmu->events.n == 0)
			pmu->events = before->events;
	}
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(((const struct tally_pmu *)a)->name, ((const struct tally_pmu *)b)->name);
}

int tally_machine_find_pmus(struct tally_machine *machine, struct tally_err *err)
{
	/* Every kernel with perf_event has these, under fixed types, even if sysfs does not show them. */
	static const char *const builtin[] = { [PERF_TYPE_SOFTWARE] = "software",
					       [PERF_TYPE_TRACEPOINT] = "tracepoint",
					       [PERF_TYPE_BREAKPOINT] = "breakpoint" };
	struct tally_dir rest = tally_dir_below(tally_machine_files(machine), PMU_FOLDER), dir, none = { 0 };
	char name[sizeof(machine->pmus.items->name)];
	int rc;

	while (tally_dir_next_folder(&rest, name, sizeof(name), &dir)) {
		int type = strcmp(name, "cpu") == 0 ? PERF_TYPE_RAW
						    : (int)(TALLY_TYPE_UNKNOWN + machine->pmus.n);

		if ((rc = add_pmu(machine, name, dir, type, err)) < 0)
			return rc;
	}
	/* A file that describes only topology is planned with an ordinary core PMU. */
	if (!machine->live && machine->pmus.n == 0 &&
	    (rc = add_pmu(machine, "cpu", none, PERF_TYPE_RAW, err)) < 0)
		return rc;
	for (int type = 0; type < (int)TALLY_COUNT_OF(builtin); type++)
		if (builtin[type] && !tally_machine_find_pmu(machine, builtin[type]) &&
		    (rc = add_pmu(machine, builtin[type], none, type, err)) < 0)
			return rc;
	qsort(machine->pmus.items, machine->pmus.n, sizeof(*machine->pmus.items), by_name);
	mark_hybrids(machine);
	if (!machine->live)
		fill_in_boxes(machine);
	return 0;
}

const struct tally_pmu *tally_machine_next_pmu(const struct tally_machine *machine,
					       const struct tally_pmu *after)
{
	size_t index = after ? (size_t)(after - machine->pmus.items) + 1 : 0;

	return index < machine->pmus.n ? &machine->pmus.items[index] : NULL;
}

const struct tally_pmu *tally_machine_find_pmu(const struct tally_machine *machine, const char *name)
{
	tally_for_each_pmu (pmu, machine)
		if (strcasecmp(pmu->name, name) == 0)
			return pmu;
	return NULL;
}

bool tally_machine_has_core_pmu(const struct tally_machine *machine)
{
	tally_for_each_pmu (pmu, machine)
		if (pmu->class == TALLY_PMU_CORE)
			return true;
	return false;
}

bool tally_pmu_covers(const struct tally_machine *machine, const struct tally_pmu *pmu, int cpu)
{
	bool has_topology = tally_machine_topology(machine, cpu).package >= 0;

	if (tally_cpuset_has(&pmu->cpus, cpu))
		return true;
	/* With no topology, a CPU that another box of this kind lists is taken to be on that box's package.
	 */
	tally_for_each_pmu (other, machine)
		if (!has_topology && tally_pmu_same_kind(pmu->name, other->name) &&
		    tally_cpuset_has(&other->cpus, cpu))
			return false;
	tally_for_each_cpu (listed, &pmu->cpus)
		if (tally_machine_same_unit(machine, pmu->scope, listed, cpu))
			return true;
	return false;
}

size_t tally_pmu_kind_length(const char *name)
{
	size_t length = strlen(name), end = length;

	while (end > 0 && isdigit((unsigned char)name[end - 1]))
		end--;
	return end < length && end > 1 && name[end - 1] == '_' ? end - 1 : length;
}

bool tally_pmu_same_kind(const char *a, const char *b)
{
	size_t length = tally_pmu_kind_length(a);

	return length == tally_pmu_kind_length(b) && strncmp(a, b, length) == 0;
}
