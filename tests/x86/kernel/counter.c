/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Counting, and the MSR and RDPMC hooks. A counter catches up when it is accessed, so there is no timer. */

#include <linux/bug.h>
#include <linux/irqflags.h>
#include <linux/math64.h>
#include <linux/moduleparam.h>
#include <linux/sched/clock.h>
#include <linux/time64.h>

#include <asm/msr.h>

#include "emulation.h"

bool rig_bpf_reads_counters = true;
module_param_named(bpf_reads_counters, rig_bpf_reads_counters, bool, 0644);

static int warn(const char *text, const struct kernel_param *parameter)
{
	WARN(true, "%s", text);
	return 0;
}

/* For the test that a warning fails a test. */
module_param_call(warn, warn, NULL, NULL, 0200);

u64 rig_elapsed(u64 *since)
{
	u64 now = sched_clock(), ns = now > *since ? now - *since : 0;

	*since += ns;
	return ns;
}

u64 rig_since_boot(u64 per_ms)
{
	return mul_u64_u64_div_u64(sched_clock(), per_ms, NSEC_PER_MSEC);
}

void rig_advance(struct counter *counter, u64 per_ms, u64 ns)
{
	counter->remainder += ns % NSEC_PER_MSEC * per_ms;
	counter->value += ns / NSEC_PER_MSEC * per_ms + counter->remainder / NSEC_PER_MSEC;
	counter->remainder %= NSEC_PER_MSEC;
}

bool rig_transfer(struct access *access, u64 *reg)
{
	if (access->write)
		*reg = access->value;
	else
		access->value = *reg;
	return true;
}

bool rig_constant(struct access *access, u64 value)
{
	return rig_transfer(access, &value);
}

static bool access_msr(u32 msr, struct access *access)
{
	unsigned long flags;
	bool ours;

	raw_local_irq_save(flags);
	ours = rig_core_msr(msr, access) || rig_uncore_msr(msr, access) || rig_energy_msr(msr, access);
	raw_local_irq_restore(flags);
	return ours;
}

bool rig_read_msr(u32 msr, u64 *value)
{
	struct access access = { .write = false };
	bool ours = access_msr(msr, &access);

	*value = access.value;
	return ours;
}
EXPORT_SYMBOL(rig_read_msr);

bool rig_write_msr(u32 msr, u64 value)
{
	return access_msr(msr, &(struct access){ .write = true, .value = value });
}
EXPORT_SYMBOL(rig_write_msr);

static u32 amd_msr_of_pmc(u32 counter)
{
	if (counter < 6)
		return MSR_F15H_PERF_CTR + 2 * counter;
	if (counter >= 10 && counter < 16)
		return MSR_F16H_L2I_PERF_CTR + 2 * (counter - 10);
	return MSR_F15H_NB_PERF_CTR + 2 * (counter - (counter < 10 ? 6 : 12));
}

static u32 intel_msr_of_pmc(u32 counter)
{
	if (counter & BIT(29))
		return MSR_PERF_METRICS;
	return (counter & BIT(30) ? MSR_CORE_PERF_FIXED_CTR0 : MSR_IA32_PMC0) + (counter & 0xff);
}

bool rig_read_pmc(u32 counter, u64 *value)
{
	return rig_read_msr(rig_is_amd() ? amd_msr_of_pmc(counter) : intel_msr_of_pmc(counter), value);
}
EXPORT_SYMBOL(rig_read_pmc);
