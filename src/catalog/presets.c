/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "catalog/presets.h"

#include <string.h>

#define PREFIX "PAPI_"
#define CASE_BIT ('a' ^ 'A')

static const struct preset {
	struct tally_named named;
	const char *generic;
} presets[] = {
	{ { "BRU_IDL", "Cycles with no work for the branch units", "count" }, NULL },
	{ { "BR_CN", "Conditional branches", "count" }, NULL },
	{ { "BR_INS", "Branches", "count" }, "branch-instructions" },
	{ { "BR_MSP", "Mispredicted branches", "count" }, "branch-misses" },
	{ { "BR_NTK", "Conditional branches not taken", "count" }, NULL },
	{ { "BR_PRC", "Conditional branches predicted correctly", "count" }, NULL },
	{ { "BR_TKN", "Conditional branches taken", "count" }, NULL },
	{ { "BR_UCN", "Unconditional branches", "count" }, NULL },
	{ { "BTAC_M", "Branch target buffer misses", "count" }, NULL },
	{ { "CA_CLN", "Requests to own a cache line that is clean", "count" }, NULL },
	{ { "CA_INV", "Requests to invalidate a cache line", "count" }, NULL },
	{ { "CA_ITV", "Requests that another cache supply a line", "count" }, NULL },
	{ { "CA_SHR", "Requests to own a cache line that is shared", "count" }, NULL },
	{ { "CA_SNP", "Snoop requests", "count" }, NULL },
	{ { "CSR_FAL", "Conditional stores that failed", "count" }, NULL },
	{ { "CSR_SUC", "Conditional stores that succeeded", "count" }, NULL },
	{ { "CSR_TOT", "Conditional stores", "count" }, NULL },
	{ { "DP_OPS", "Operations in double precision, counting each element of a vector", "count" }, NULL },
	{ { "FAD_INS", "Floating-point additions, as instructions", "count" }, NULL },
	{ { "FDV_INS", "Floating-point divisions, as instructions", "count" }, NULL },
	{ { "FMA_INS", "Fused multiply-add instructions", "count" }, NULL },
	{ { "FML_INS", "Floating-point multiplications, as instructions", "count" }, NULL },
	{ { "FNV_INS", "Floating-point reciprocals, as instructions", "count" }, NULL },
	{ { "FPU_IDL", "Cycles with no work for the floating-point units", "count" }, NULL },
	{ { "FP_INS", "Floating-point instructions", "count" }, NULL },
	{ { "FP_OPS", "Floating-point operations", "count" }, NULL },
	{ { "FP_STAL", "Cycles that the floating-point units spent waiting", "count" }, NULL },
	{ { "FSQ_INS", "Floating-point square roots, as instructions", "count" }, NULL },
	{ { "FUL_CCY", "Cycles in which completion ran at full width", "count" }, NULL },
	{ { "FUL_ICY", "Cycles in which issue ran at full width", "count" }, NULL },
	{ { "FXU_IDL", "Cycles with no work for the integer units", "count" }, NULL },
	{ { "HW_INT", "Hardware interrupts", "count" }, NULL },
	{ { "INT_INS", "Integer instructions", "count" }, NULL },
	{ { "L1_DCA", "L1 dcache accesses", "count" }, NULL },
	{ { "L1_DCH", "L1 dcache hits", "count" }, NULL },
	{ { "L1_DCM", "L1 dcache misses", "count" }, NULL },
	{ { "L1_DCR", "L1 dcache reads", "count" }, "L1-dcache-loads" },
	{ { "L1_DCW", "L1 dcache writes", "count" }, "L1-dcache-stores" },
	{ { "L1_ICA", "L1 icache accesses", "count" }, "L1-icache-loads" },
	{ { "L1_ICH", "L1 icache hits", "count" }, NULL },
	{ { "L1_ICM", "L1 icache misses", "count" }, "L1-icache-load-misses" },
	{ { "L1_ICR", "L1 icache reads", "count" }, "L1-icache-loads" },
	{ { "L1_ICW", "L1 icache writes", "count" }, NULL },
	{ { "L1_LDM", "Loads that miss the L1 cache", "count" }, "L1-dcache-load-misses" },
	{ { "L1_STM", "Stores that miss the L1 cache", "count" }, "L1-dcache-store-misses" },
	{ { "L1_TCA", "L1 cache accesses, for data and instructions", "count" }, NULL },
	{ { "L1_TCH", "L1 cache hits, for data and instructions", "count" }, NULL },
	{ { "L1_TCM", "L1 cache misses, for data and instructions", "count" }, NULL },
	{ { "L1_TCR", "L1 cache reads, for data and instructions", "count" }, NULL },
	{ { "L1_TCW", "L1 cache writes, for data and instructions", "count" }, NULL },
	{ { "L2_DCA", "L2 cache accesses, for data", "count" }, NULL },
	{ { "L2_DCH", "L2 cache hits, for data", "count" }, NULL },
	{ { "L2_DCM", "L2 cache misses, for data", "count" }, NULL },
	{ { "L2_DCR", "L2 cache reads, for data", "count" }, NULL },
	{ { "L2_DCW", "L2 cache writes, for data", "count" }, NULL },
	{ { "L2_ICA", "L2 cache accesses, for instructions", "count" }, NULL },
	{ { "L2_ICH", "L2 cache hits, for instructions", "count" }, NULL },
	{ { "L2_ICM", "L2 cache misses, for instructions", "count" }, NULL },
	{ { "L2_ICR", "L2 cache reads, for instructions", "count" }, NULL },
	{ { "L2_ICW", "L2 cache writes, for instructions", "count" }, NULL },
	{ { "L2_LDM", "Loads that miss the L2 cache", "count" }, NULL },
	{ { "L2_STM", "Stores that miss the L2 cache", "count" }, NULL },
	{ { "L2_TCA", "L2 cache accesses, for data and instructions", "count" }, NULL },
	{ { "L2_TCH", "L2 cache hits, for data and instructions", "count" }, NULL },
	{ { "L2_TCM", "L2 cache misses, for data and instructions", "count" }, NULL },
	{ { "L2_TCR", "L2 cache reads, for data and instructions", "count" }, NULL },
	{ { "L2_TCW", "L2 cache writes, for data and instructions", "count" }, NULL },
	{ { "L3_DCA", "L3 cache accesses, for data", "count" }, NULL },
	{ { "L3_DCH", "L3 cache hits, for data", "count" }, NULL },
	{ { "L3_DCM", "L3 cache misses, for data", "count" }, NULL },
	{ { "L3_DCR", "L3 cache reads, for data", "count" }, NULL },
	{ { "L3_DCW", "L3 cache writes, for data", "count" }, NULL },
	{ { "L3_ICA", "L3 cache accesses, for instructions", "count" }, NULL },
	{ { "L3_ICH", "L3 cache hits, for instructions", "count" }, NULL },
	{ { "L3_ICM", "L3 cache misses, for instructions", "count" }, NULL },
	{ { "L3_ICR", "L3 cache reads, for instructions", "count" }, NULL },
	{ { "L3_ICW", "L3 cache writes, for instructions", "count" }, NULL },
	{ { "L3_LDM", "Loads that miss the L3 cache", "count" }, NULL },
	{ { "L3_STM", "Stores that miss the L3 cache", "count" }, NULL },
	{ { "L3_TCA", "L3 cache accesses, for data and instructions", "count" }, NULL },
	{ { "L3_TCH", "L3 cache hits, for data and instructions", "count" }, NULL },
	{ { "L3_TCM", "L3 cache misses, for data and instructions", "count" }, NULL },
	{ { "L3_TCR", "L3 cache reads, for data and instructions", "count" }, NULL },
	{ { "L3_TCW", "L3 cache writes, for data and instructions", "count" }, NULL },
	{ { "LD_INS", "Load instructions", "count" }, NULL },
	{ { "LST_INS", "Load and store instructions", "count" }, NULL },
	{ { "LSU_IDL", "Cycles with no work for the load and store units", "count" }, NULL },
	{ { "MEM_RCY", "Cycles stalled waiting to read memory", "count" }, NULL },
	{ { "MEM_SCY", "Cycles stalled waiting for memory", "count" }, NULL },
	{ { "MEM_WCY", "Cycles stalled waiting to write memory", "count" }, NULL },
	{ { "PRF_DM", "Data prefetches that miss the cache", "count" }, NULL },
	{ { "REF_CYC", "Reference cycles while not halted", "count" }, "ref-cycles" },
	{ { "RES_STL", "Cycles stalled waiting for any resource", "count" }, NULL },
	{ { "SP_OPS", "Operations in single precision, counting each element of a vector", "count" }, NULL },
	{ { "SR_INS", "Store instructions", "count" }, NULL },
	{ { "STL_CCY", "Cycles in which nothing completed", "count" }, NULL },
	{ { "STL_ICY", "Cycles in which nothing was issued", "count" }, NULL },
	{ { "SYC_INS", "Synchronisation instructions", "count" }, NULL },
	{ { "TLB_DM", "dTLB misses", "count" }, NULL },
	{ { "TLB_IM", "iTLB misses", "count" }, "iTLB-load-misses" },
	{ { "TLB_SD", "TLB entries shot down by another CPU", "count" }, NULL },
	{ { "TLB_TL", "dTLB and iTLB misses", "count" }, NULL },
	{ { "TOT_CYC", "Core cycles while not halted", "count" }, "cycles" },
	{ { "TOT_IIS", "Instructions issued, retired or not", "count" }, NULL },
	{ { "TOT_INS", "Instructions retired", "count" }, "instructions" },
	{ { "VEC_DP", "Vector instructions in double precision", "count" }, NULL },
	{ { "VEC_INS", "Vector instructions", "count" }, NULL },
	{ { "VEC_SP", "Vector instructions in single precision", "count" }, NULL },
	{ { "page_faults", "Page faults", "count" }, "page-faults" },
	{ { "minor_faults", "Page faults served without I/O", "count" }, "minor-faults" },
	{ { "major_faults", "Page faults that needed I/O", "count" }, "major-faults" },
	{ { "context_switches", "Context switches", "count" }, "context-switches" },
	{ { "cpu_migrations", "CPU migrations", "count" }, "cpu-migrations" },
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
	/* Every line of every recipe asks, so most presets are told apart by their first letter. */
	for (size_t i = 0; i < TALLY_COUNT_OF(presets); i++)
		if ((*name | CASE_BIT) == (*presets[i].named.name | CASE_BIT) &&
		    strcasecmp(name, presets[i].named.name) == 0)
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
