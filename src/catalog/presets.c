/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "catalog/presets.h"

#include <string.h>

#define PREFIX "PAPI_"

static const struct preset {
	struct tally_named named;
	const char *generic;
} presets[] = {
	{ { "BRU_IDL", "Cycles with no work for the branch units", "count" }, NULL },
	{ { "BR_CN", "Branches that have a condition", "count" }, NULL },
	{ { "BR_INS", "Branches", "count" }, "branch-instructions" },
	{ { "BR_MSP", "Branches predicted wrongly", "count" }, "branch-misses" },
	{ { "BR_NTK", "Conditional branches that fell through", "count" }, NULL },
	{ { "BR_PRC", "Conditional branches predicted rightly", "count" }, NULL },
	{ { "BR_TKN", "Conditional branches that jumped", "count" }, NULL },
	{ { "BR_UCN", "Branches that have no condition", "count" }, NULL },
	{ { "BTAC_M", "Misses in the cache of branch targets", "count" }, NULL },
	{ { "CA_CLN", "Requests to own a cache line that is clean", "count" }, NULL },
	{ { "CA_INV", "Requests to invalidate a cache line", "count" }, NULL },
	{ { "CA_ITV", "Requests that another cache supply a line", "count" }, NULL },
	{ { "CA_SHR", "Requests to own a cache line that is shared", "count" }, NULL },
	{ { "CA_SNP", "Snoops asked of other caches", "count" }, NULL },
	{ { "CSR_FAL", "Conditional stores that failed", "count" }, NULL },
	{ { "CSR_SUC", "Conditional stores that succeeded", "count" }, NULL },
	{ { "CSR_TOT", "Conditional stores", "count" }, NULL },
	{ { "DP_OPS", "Operations in double precision, each element of a vector counting", "count" }, NULL },
	{ { "FAD_INS", "Floating-point additions, as instructions", "count" }, NULL },
	{ { "FDV_INS", "Floating-point divisions, as instructions", "count" }, NULL },
	{ { "FMA_INS", "Fused multiply-add instructions", "count" }, NULL },
	{ { "FML_INS", "Floating-point multiplications, as instructions", "count" }, NULL },
	{ { "FNV_INS", "Floating-point reciprocals, as instructions", "count" }, NULL },
	{ { "FPU_IDL", "Cycles with no work for the floating-point units", "count" }, NULL },
	{ { "FP_INS", "Instructions on floating-point numbers", "count" }, NULL },
	{ { "FP_OPS", "Arithmetic operations on floating-point numbers", "count" }, NULL },
	{ { "FP_STAL", "Cycles that the floating-point units spent waiting", "count" }, NULL },
	{ { "FSQ_INS", "Floating-point square roots, as instructions", "count" }, NULL },
	{ { "FUL_CCY", "Cycles in which completion ran at full width", "count" }, NULL },
	{ { "FUL_ICY", "Cycles in which issue ran at full width", "count" }, NULL },
	{ { "FXU_IDL", "Cycles with no work for the integer units", "count" }, NULL },
	{ { "HW_INT", "Interrupts from hardware", "count" }, NULL },
	{ { "INT_INS", "Instructions on integers", "count" }, NULL },
	{ { "L1_DCA", "Accesses to the level 1 cache, for data", "count" }, NULL },
	{ { "L1_DCH", "Hits in the level 1 cache, for data", "count" }, NULL },
	{ { "L1_DCM", "Misses in the level 1 cache, for data", "count" }, NULL },
	{ { "L1_DCR", "Reads from the level 1 cache, for data", "count" }, "L1-dcache-loads" },
	{ { "L1_DCW", "Writes to the level 1 cache, for data", "count" }, "L1-dcache-stores" },
	{ { "L1_ICA", "Accesses to the level 1 cache, for instructions", "count" }, "L1-icache-loads" },
	{ { "L1_ICH", "Hits in the level 1 cache, for instructions", "count" }, NULL },
	{ { "L1_ICM", "Misses in the level 1 cache, for instructions", "count" }, "L1-icache-load-misses" },
	{ { "L1_ICR", "Reads from the level 1 cache, for instructions", "count" }, "L1-icache-loads" },
	{ { "L1_ICW", "Writes to the level 1 cache, for instructions", "count" }, NULL },
	{ { "L1_LDM", "Loads that miss the level 1 cache", "count" }, "L1-dcache-load-misses" },
	{ { "L1_STM", "Stores that miss the level 1 cache", "count" }, "L1-dcache-store-misses" },
	{ { "L1_TCA", "Accesses to the level 1 cache, for data and instructions", "count" }, NULL },
	{ { "L1_TCH", "Hits in the level 1 cache, for data and instructions", "count" }, NULL },
	{ { "L1_TCM", "Misses in the level 1 cache, for data and instructions", "count" }, NULL },
	{ { "L1_TCR", "Reads from the level 1 cache, for data and instructions", "count" }, NULL },
	{ { "L1_TCW", "Writes to the level 1 cache, for data and instructions", "count" }, NULL },
	{ { "L2_DCA", "Accesses to the level 2 cache, for data", "count" }, NULL },
	{ { "L2_DCH", "Hits in the level 2 cache, for data", "count" }, NULL },
	{ { "L2_DCM", "Misses in the level 2 cache, for data", "count" }, NULL },
	{ { "L2_DCR", "Reads from the level 2 cache, for data", "count" }, NULL },
	{ { "L2_DCW", "Writes to the level 2 cache, for data", "count" }, NULL },
	{ { "L2_ICA", "Accesses to the level 2 cache, for instructions", "count" }, NULL },
	{ { "L2_ICH", "Hits in the level 2 cache, for instructions", "count" }, NULL },
	{ { "L2_ICM", "Misses in the level 2 cache, for instructions", "count" }, NULL },
	{ { "L2_ICR", "Reads from the level 2 cache, for instructions", "count" }, NULL },
	{ { "L2_ICW", "Writes to the level 2 cache, for instructions", "count" }, NULL },
	{ { "L2_LDM", "Loads that miss the level 2 cache", "count" }, NULL },
	{ { "L2_STM", "Stores that miss the level 2 cache", "count" }, NULL },
	{ { "L2_TCA", "Accesses to the level 2 cache, for data and instructions", "count" }, NULL },
	{ { "L2_TCH", "Hits in the level 2 cache, for data and instructions", "count" }, NULL },
	{ { "L2_TCM", "Misses in the level 2 cache, for data and instructions", "count" }, NULL },
	{ { "L2_TCR", "Reads from the level 2 cache, for data and instructions", "count" }, NULL },
	{ { "L2_TCW", "Writes to the level 2 cache, for data and instructions", "count" }, NULL },
	{ { "L3_DCA", "Accesses to the level 3 cache, for data", "count" }, NULL },
	{ { "L3_DCH", "Hits in the level 3 cache, for data", "count" }, NULL },
	{ { "L3_DCM", "Misses in the level 3 cache, for data", "count" }, NULL },
	{ { "L3_DCR", "Reads from the level 3 cache, for data", "count" }, NULL },
	{ { "L3_DCW", "Writes to the level 3 cache, for data", "count" }, NULL },
	{ { "L3_ICA", "Accesses to the level 3 cache, for instructions", "count" }, NULL },
	{ { "L3_ICH", "Hits in the level 3 cache, for instructions", "count" }, NULL },
	{ { "L3_ICM", "Misses in the level 3 cache, for instructions", "count" }, NULL },
	{ { "L3_ICR", "Reads from the level 3 cache, for instructions", "count" }, NULL },
	{ { "L3_ICW", "Writes to the level 3 cache, for instructions", "count" }, NULL },
	{ { "L3_LDM", "Loads that miss the level 3 cache", "count" }, NULL },
	{ { "L3_STM", "Stores that miss the level 3 cache", "count" }, NULL },
	{ { "L3_TCA", "Accesses to the level 3 cache, for data and instructions", "count" }, NULL },
	{ { "L3_TCH", "Hits in the level 3 cache, for data and instructions", "count" }, NULL },
	{ { "L3_TCM", "Misses in the level 3 cache, for data and instructions", "count" }, NULL },
	{ { "L3_TCR", "Reads from the level 3 cache, for data and instructions", "count" }, NULL },
	{ { "L3_TCW", "Writes to the level 3 cache, for data and instructions", "count" }, NULL },
	{ { "LD_INS", "Instructions that load", "count" }, NULL },
	{ { "LST_INS", "Instructions that load or store", "count" }, NULL },
	{ { "LSU_IDL", "Cycles with no work for the load and store units", "count" }, NULL },
	{ { "MEM_RCY", "Cycles spent waiting to read memory", "count" }, NULL },
	{ { "MEM_SCY", "Cycles spent waiting for memory", "count" }, NULL },
	{ { "MEM_WCY", "Cycles spent waiting to write memory", "count" }, NULL },
	{ { "PRF_DM", "Data prefetches that miss the cache", "count" }, NULL },
	{ { "REF_CYC", "Cycles of the fixed reference clock while not halted", "count" }, "ref-cycles" },
	{ { "RES_STL", "Cycles spent waiting for any resource", "count" }, NULL },
	{ { "SP_OPS", "Operations in single precision, each element of a vector counting", "count" }, NULL },
	{ { "SR_INS", "Instructions that store", "count" }, NULL },
	{ { "STL_CCY", "Cycles in which nothing completed", "count" }, NULL },
	{ { "STL_ICY", "Cycles in which nothing was issued", "count" }, NULL },
	{ { "SYC_INS", "Instructions that synchronise", "count" }, NULL },
	{ { "TLB_DM", "TLB misses for data", "count" }, NULL },
	{ { "TLB_IM", "TLB misses for instructions", "count" }, "iTLB-load-misses" },
	{ { "TLB_SD", "TLB entries shot down by another CPU", "count" }, NULL },
	{ { "TLB_TL", "TLB misses for data and instructions", "count" }, NULL },
	{ { "TOT_CYC", "Core cycles while not halted", "count" }, "cycles" },
	{ { "TOT_IIS", "Instructions sent for execution, retired or not", "count" }, NULL },
	{ { "TOT_INS", "Instructions retired", "count" }, "instructions" },
	{ { "VEC_DP", "Vector instructions in double precision", "count" }, NULL },
	{ { "VEC_INS", "Instructions on vectors", "count" }, NULL },
	{ { "VEC_SP", "Vector instructions in single precision", "count" }, NULL },
	{ { "page_faults", "Page faults", "count" }, "page-faults" },
	{ { "minor_faults", "Page faults served without I/O", "count" }, "minor-faults" },
	{ { "major_faults", "Page faults that needed I/O", "count" }, "major-faults" },
	{ { "context_switches", "Switches from one thread to another", "count" }, "context-switches" },
	{ { "cpu_migrations", "Moves of a thread to another CPU", "count" }, "cpu-migrations" },
	{ { "cpu_clock", "Time on a CPU; for a whole CPU, idle time counts too", "nanosec" }, "cpu-clock" },
};

const struct tally_named *tally_preset(size_t index)
{
	return index < TALLY_COUNT_OF(presets) ? &presets[index].named : NULL;
}

const char *tally_preset_bare(const char *name)
{
	return strncasecmp(name, PREFIX, strlen(PREFIX)) == 0 ? name + strlen(PREFIX) : name;
}

const struct tally_named *tally_preset_find(const char *name)
{
	name = tally_preset_bare(name);
	if (strcasecmp(name, "total_inst") == 0)
		name = "TOT_INS";
	for (size_t i = 0; i < TALLY_COUNT_OF(presets); i++)
		if (strcasecmp(name, presets[i].named.name) == 0)
			return &presets[i].named;
	return NULL;
}

const char *tally_preset_generic(const struct tally_named *preset)
{
	return ((const struct preset *)preset)->generic;
}

bool tally_preset_is_software(const struct tally_named *preset)
{
	return preset->name[0] >= 'a';
}
