/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How many counters a PMU has, and which of them the architecture lets an event use. Recipes add a model's.
 */
#include "base/text.h"
#include "event/pfm.h"
#include "event/resolver.h"

#include <linux/perf_event.h>
#include <string.h>

#define UNCORE_FIXED_EVENT 0xff
#define INTEL_REF_CYCLES 0x300
#define INTEL_REF_CYCLES_GENERAL 0x13c

static bool is_generic(const struct tally_encoding *encoding)
{
	return encoding->type == PERF_TYPE_HARDWARE || encoding->type == PERF_TYPE_HW_CACHE;
}

/* From Sapphire Rapids on, new kernels map ref-cycles to an event that general counters have too. */
static bool has_general_ref_cycles(const struct tally_pmu *pmu)
{
	return strstr(tally_dir_content(pmu->events, "ref-cycles") ?: "", "event=0x3c");
}

/* The kernel's mapping differs by model, so this is the most constrained event of those that it may pick. */
static uint64_t intel_cache_code(uint64_t config)
{
	bool misses = config >> 16 == PERF_COUNT_HW_CACHE_RESULT_MISS;

	switch (config & 0xff) {
	case PERF_COUNT_HW_CACHE_LL:
	case PERF_COUNT_HW_CACHE_NODE:
		return 0x1b7;
	case PERF_COUNT_HW_CACHE_L1D:
	case PERF_COUNT_HW_CACHE_DTLB:
		return misses ? 0x151 : 0x81d0;
	default:
		return (config & 0xff) == PERF_COUNT_HW_CACHE_BPU ? 0xc4 : 0x151;
	}
}

static uint64_t code_of(enum tally_vendor vendor, const struct tally_pmu *pmu,
			const struct tally_encoding *encoding)
{
	static const uint32_t generic[TALLY_VENDOR_S390 + 1][PERF_COUNT_HW_MAX] = {
		[TALLY_VENDOR_INTEL] = { 0x3c, 0xc0, 0x4f2e, 0x412e, 0xc4, 0xc5, 0x13c, 0x10e, 0x1b1, 0x300 },
		[TALLY_VENDOR_AMD] = { 0x76, 0xc0, 0x77d, 0x77e, 0xc2, 0xc3, 0x76, 0xd0, 0xd1, 0x76 },
		[TALLY_VENDOR_ARM] = { 0x11 },
		[TALLY_VENDOR_POWER] = { 0x600f4, 0x500fa, 0x100fc, 0x3e054, 0x4d05e, 0x400f6, 0, 0x100f8,
					 0x1e054 },
		[TALLY_VENDOR_S390] = { 0, 1 },
	};
	uint64_t config = encoding->config & UINT32_MAX;

	if (!is_generic(encoding))
		return encoding->config;
	if (encoding->type == PERF_TYPE_HW_CACHE)
		return vendor == TALLY_VENDOR_INTEL ? intel_cache_code(config)
						    : generic[vendor][PERF_COUNT_HW_CACHE_MISSES];
	if (config == PERF_COUNT_HW_REF_CPU_CYCLES && has_general_ref_cycles(pmu))
		return INTEL_REF_CYCLES_GENERAL;
	return config < PERF_COUNT_HW_MAX ? generic[vendor][config] : 0;
}

static void tie_to_fixed_counter(struct tally_part *part, uint32_t counter)
{
	part->fixed_counter = counter;
	part->barred = TALLY_ALL_BARRED;
}

static void constrain_intel(const struct tally_pmu *pmu, struct tally_part *part)
{
	uint32_t event = part->code & 0xffff;

	part->leads = part->code == TALLY_SLOTS_CONFIG;
	part->needs_leader = (part->code & ~UINT64_C(0x700)) == 0x8000;
	if (part->code == 0x3c)
		part->fixed_counter = TALLY_CYCLE_COUNTER;
	else if (part->code == 0xc0)
		part->fixed_counter = 0x100;
	else if (part->code == INTEL_REF_CYCLES_GENERAL && has_general_ref_cycles(pmu))
		part->fixed_counter = INTEL_REF_CYCLES;
	else if (event == 0x100 || event == INTEL_REF_CYCLES || part->leads || part->needs_leader)
		tie_to_fixed_counter(part, event); /* event 0 is none: its mask names the counter */
}

static void constrain_power(struct tally_part *part)
{
	uint32_t counter = part->code >> 16 & 0xf;

	part->quirks |= TALLY_NAMED_COUNTERS;
	if (counter > 4)
		tie_to_fixed_counter(part, counter);
	else if (counter > 0)
		part->barred = ~(1U << (counter - 1));
}

/* libpfm4 gives Intel's number for a whole core, or twice the number. */
static unsigned intel_core_counters(const struct tally_machine *machine, const struct tally_pmu *pmu,
				    unsigned by_table)
{
	if (strcmp(pmu->name, "cpu_atom") == 0)
		return 6;
	if (by_table > 8 || pmu->hybrid || tally_dir_line(pmu->events, "slots") ||
	    (!by_table && tally_machine_cpu_model(machine).model >= 0xa7))
		return 8;
	return by_table == 8 && tally_machine_smt(machine) != TALLY_SMT_ABSENT ? 4 : by_table;
}

unsigned tally_pmu_counters(struct tally_natives *natives, const struct tally_pmu *pmu)
{
	unsigned measured = tally_natives_measured_counters(natives, pmu);

	if (measured || (pmu->class != TALLY_PMU_CORE && pmu->class != TALLY_PMU_UNCORE))
		return measured;

	unsigned by_table = tally_pfm_counters(natives->pfm, pmu);
	enum tally_vendor vendor = tally_machine_cpu_model(natives->machine).vendor;

	if (strcmp(pmu->name, "amd_l3") == 0)
		return 6;
	if (pmu->class != TALLY_PMU_CORE)
		return by_table;
	if (vendor == TALLY_VENDOR_INTEL)
		return intel_core_counters(natives->machine, pmu, by_table);
	return !by_table && (vendor == TALLY_VENDOR_AMD || vendor == TALLY_VENDOR_ARM) ? 6 : by_table;
}

void tally_part_constrain(struct tally_natives *natives, const struct tally_pmu *pmu, struct tally_part *part)
{
	enum tally_vendor vendor = tally_machine_cpu_model(natives->machine).vendor;

	part->pmu_counters = tally_pmu_counters(natives, pmu);
	part->code = code_of(vendor, pmu, &part->encoding);
	if (tally_starts_with(pmu->name, "uncore") && part->code == UNCORE_FIXED_EVENT)
		tie_to_fixed_counter(part, UNCORE_FIXED_EVENT);
	if (tally_starts_with(pmu->name, "uncore") && part->encoding.config1)
		part->quirks |= TALLY_NEEDS_FILTER;
	if (pmu->class != TALLY_PMU_CORE)
		return;
	part->watchdog = tally_machine_has_watchdog(natives->machine);
	if (vendor == TALLY_VENDOR_INTEL || vendor == TALLY_VENDOR_ARM)
		part->quirks |= TALLY_HAS_CYCLE_COUNTER;
	if (vendor == TALLY_VENDOR_INTEL)
		constrain_intel(pmu, part);
	else if (vendor == TALLY_VENDOR_POWER)
		constrain_power(part);
	else if (vendor == TALLY_VENDOR_ARM && part->code == 0x11)
		part->fixed_counter = TALLY_CYCLE_COUNTER;
	else if (vendor == TALLY_VENDOR_S390) /* each event has its own */
		part->fixed_counter = (uint32_t)part->code + 1;
}
