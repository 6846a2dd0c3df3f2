/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Each CPU's own counters, Intel's and AMD's. */

#include <linux/percpu.h>
#include <linux/smp.h>

#include <asm/msr.h>

#include "emulation.h"

#define GENERAL 8
#define FIXED 4
#define AMD_GENERAL 6

/* For each millisecond */
#define CYCLES 2000000
#define INSTRUCTIONS 3000000
#define REFERENCE_CYCLES 1000000
#define SLOTS 12000000
#define BRANCHES 500000

/* In 255ths of the slots, from the lowest byte: retiring, bad speculation, front end, back end, and a part of
 * each. */
#define TOP_DOWN_SHARES 0x281e0d144c331a66

/* No CPU has this event. Its rate says which CPU counts it. */
#define WHICH_CPU 0xfe

struct core {
	struct counter general[GENERAL], fixed[FIXED];
	u64 fixed_control, global_control, since;
};

static DEFINE_PER_CPU(struct core, cores);

static u64 rate_of(u64 select)
{
	u64 code = (select & 0xffff) + ((select >> 24 & 0xff) << 16) + ((select >> 32 & 0xf) << 20);
	bool amd = rig_is_amd(), golden_cove = rig_model() == SAPPHIRE_RAPIDS || rig_model() == ALDER_LAKE;

	if (code == (amd ? 0x76 : 0x3c))
		return CYCLES;
	if (code == 0xc0)
		return INSTRUCTIONS;
	if (code == (amd ? 0xc2 : 0xc4))
		return BRANCHES;
	if (code == 0x13c && golden_cove)
		return REFERENCE_CYCLES;
	if (code == 0x1a4 && golden_cove)
		return SLOTS;
	if (code == WHICH_CPU)
		return 1000 * (raw_smp_processor_id() + 1);
	return code;
}

static void advance_in_modes(struct counter *counter, u64 rate, u64 ns, bool user, bool kernel)
{
	rig_advance(counter, rate, ns * (3 * user + kernel) / 4);
	counter->value &= COUNTER_MASK;
}

/* Only for an MSR that is ours: others are accessed before there is any per-CPU data. */
static struct core *this_core(void)
{
	static const u64 fixed_rates[FIXED] = { INSTRUCTIONS, CYCLES, REFERENCE_CYCLES, SLOTS };
	struct core *core = raw_cpu_ptr(&cores);
	u64 ns = rig_elapsed(&core->since), enabled = rig_model() == ZEN_3 ? ~0ULL : core->global_control;

	for (int i = 0; i < GENERAL; i++) {
		u64 select = core->general[i].select;

		if (enabled & BIT_ULL(i) && select & SELECT_ENABLE)
			advance_in_modes(&core->general[i], rate_of(select), ns, select & BIT(16),
					 select & BIT(17));
	}
	for (int i = 0; i < FIXED; i++) {
		u64 modes = core->fixed_control >> 4 * i;

		if (enabled & BIT_ULL(32 + i))
			advance_in_modes(&core->fixed[i], fixed_rates[i], ns, modes & 2, modes & 1);
	}
	return core;
}

static bool intel_msr(u32 msr, struct access *access)
{
	switch (msr) {
	case MSR_P6_EVNTSEL0 ... MSR_P6_EVNTSEL0 + GENERAL - 1:
		return rig_transfer(access, &this_core()->general[msr - MSR_P6_EVNTSEL0].select);
	case MSR_IA32_PERFCTR0 ... MSR_IA32_PERFCTR0 + GENERAL - 1:
		return rig_transfer(access, &this_core()->general[msr - MSR_IA32_PERFCTR0].value);
	case MSR_IA32_PMC0 ... MSR_IA32_PMC0 + GENERAL - 1:
		return rig_transfer(access, &this_core()->general[msr - MSR_IA32_PMC0].value);
	case MSR_CORE_PERF_FIXED_CTR0 ... MSR_CORE_PERF_FIXED_CTR0 + FIXED - 1:
		return rig_transfer(access, &this_core()->fixed[msr - MSR_CORE_PERF_FIXED_CTR0].value);
	case MSR_CORE_PERF_FIXED_CTR_CTRL:
		return rig_transfer(access, &this_core()->fixed_control);
	case MSR_CORE_PERF_GLOBAL_CTRL:
		return rig_transfer(access, &this_core()->global_control);
	case MSR_IA32_PERF_CAPABILITIES: /* full-width writes, and PERF_METRICS */
		return rig_constant(access, BIT(13) | (rig_model() == SAPPHIRE_RAPIDS ? BIT(15) : 0));
	case MSR_PERF_METRICS:
		return rig_constant(access, TOP_DOWN_SHARES);
	default:
		return false;
	}
}

static bool amd_msr(u32 msr, struct access *access)
{
	u32 offset = msr - MSR_F15H_PERF_CTL;

	if (offset < 2 * AMD_GENERAL) {
		struct counter *counter = &this_core()->general[offset / 2];

		return rig_transfer(access, offset % 2 ? &counter->value : &counter->select);
	}
	return msr == MSR_AMD64_PERF_CNTR_GLOBAL_CTL && rig_transfer(access, &this_core()->global_control);
}

bool rig_core_msr(u32 msr, struct access *access)
{
	if (msr == MSR_IA32_APERF || msr == MSR_IA32_MPERF)
		return rig_constant(access,
				    rig_since_boot(msr == MSR_IA32_APERF ? CYCLES : REFERENCE_CYCLES));
	return rig_is_amd() ? amd_msr(msr, access) : intel_msr(msr, access);
}
