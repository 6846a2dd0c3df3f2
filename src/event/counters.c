/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of a PMU's counters without asking the kernel. */
#include "base/text.h"
#include "event/pfm.h"
#include "event/resolver.h"

#include <linux/perf_event.h>
#include <string.h>

#define UNCORE_FIXED_EVENT 0xff

bool tally_is_intel_core(const struct tally_machine *machine, const struct tally_pmu *pmu)
{
	return pmu->class == TALLY_PMU_CORE && tally_machine_cpu_model(machine).vendor == TALLY_VENDOR_INTEL;
}

bool tally_is_slots(const struct tally_encoding *encoding)
{
	return encoding->config == TALLY_SLOTS_CONFIG;
}

bool tally_is_topdown_metric(const struct tally_encoding *encoding)
{
	return (encoding->config & ~UINT64_C(0x700)) == 0x8000;
}

static bool intel_has_fixed(const struct tally_encoding *encoding, bool generic, uint64_t config)
{
	if (generic)
		return config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_INSTRUCTIONS ||
		       config == PERF_COUNT_HW_REF_CPU_CYCLES;
	return config == 0x3c || config == 0xc0 || config == 0x100 || config == 0x300 ||
	       tally_is_slots(encoding) || tally_is_topdown_metric(encoding);
}

bool tally_has_fixed_counter(const struct tally_machine *machine, const struct tally_pmu *pmu,
			     const struct tally_encoding *encoding)
{
	bool generic = encoding->type == PERF_TYPE_HARDWARE;
	uint64_t config = generic ? encoding->config & UINT32_MAX : encoding->config;

	if (pmu->class != TALLY_PMU_CORE)
		return tally_starts_with(pmu->name, "uncore") && config == UNCORE_FIXED_EVENT;
	if (encoding->type == PERF_TYPE_HW_CACHE)
		return false;
	switch (tally_machine_cpu_model(machine).vendor) {
	case TALLY_VENDOR_INTEL:
		return intel_has_fixed(encoding, generic, config);
	case TALLY_VENDOR_ARM:
		return config == (generic ? PERF_COUNT_HW_CPU_CYCLES : 0x11);
	case TALLY_VENDOR_POWER: /* PMC5 and PMC6 */
		return generic ? config <= PERF_COUNT_HW_INSTRUCTIONS
			       : config == 0x500fa || config == 0x600f4;
	case TALLY_VENDOR_S390: /* each event has its own */
		return true;
	default:
		return false;
	}
}

/* libpfm4 gives Intel's number for a whole core, or twice the number. */
static unsigned intel_core_counters(const struct tally_machine *machine, const struct tally_pmu *pmu,
				    unsigned by_table)
{
	struct tally_cpu_model cpu = tally_machine_cpu_model(machine);
	bool has_topology = tally_machine_topology(machine, tally_cpuset_next(&pmu->cpus, -1)).core >= 0;

	if (strcmp(pmu->name, "cpu_atom") == 0)
		return 6;
	if (by_table > 8 || pmu->hybrid || tally_dir_line(pmu->events, "slots") ||
	    (!by_table && cpu.model >= 0xa7))
		return 8;
	if (by_table == 8 && (!has_topology || tally_machine_has_smt(machine)))
		return 4;
	return by_table;
}

unsigned tally_pmu_counters(const struct tally_natives *natives, const struct tally_pmu *pmu)
{
	if (pmu->counters || (pmu->class != TALLY_PMU_CORE && pmu->class != TALLY_PMU_UNCORE))
		return pmu->counters;

	unsigned by_table = tally_pfm_counters(natives->pfm, pmu);
	enum tally_vendor vendor = tally_machine_cpu_model(natives->machine).vendor;

	if (tally_is_intel_core(natives->machine, pmu))
		return intel_core_counters(natives->machine, pmu, by_table);
	if (strcmp(pmu->name, "amd_l3") == 0)
		return 6;
	if (by_table || pmu->class != TALLY_PMU_CORE)
		return by_table;
	return vendor == TALLY_VENDOR_AMD || vendor == TALLY_VENDOR_ARM ? 6 : 0;
}
