/* SPDX-License-Identifier: GPL-2.0-or-later */

/* RAPL. Package 1 draws twice the power of package 0. The driver ignores a domain whose register reads 0. */

#include <linux/moduleparam.h>

#include <asm/msr.h>

#include "emulation.h"

/* Added to every domain, so that a test need not wait for a register to wrap. */
static unsigned long extra_joules;
module_param(extra_joules, ulong, 0644);

/* The register counts 2^-bits joules. */
static bool meter(struct access *access, u64 watts, unsigned int bits)
{
	u64 units = rig_since_boot(watts * (rig_package() + 1) << bits) / 1000;

	return rig_constant(access, (u32)(units + (READ_ONCE(extra_joules) << bits)));
}

bool rig_energy_msr(u32 msr, struct access *access)
{
	enum model model = rig_model();
	unsigned int bits = model == SANDY_BRIDGE_EP || rig_is_amd() ? 16 : 14;

	if (msr == (rig_is_amd() ? MSR_AMD_RAPL_POWER_UNIT : MSR_RAPL_POWER_UNIT))
		return rig_constant(access, 0xa0003 | bits << 8);
	if (msr == (rig_is_amd() ? MSR_AMD_PKG_ENERGY_STATUS : MSR_PKG_ENERGY_STATUS))
		return meter(access, 100, bits);
	if (msr == MSR_PP0_ENERGY_STATUS && (model == SANDY_BRIDGE_EP || model == ALDER_LAKE))
		return meter(access, 60, bits);
	if (msr == MSR_DRAM_ENERGY_STATUS && model <= SAPPHIRE_RAPIDS)
		return meter(access, 20, model == SKYLAKE_SP ? 16 : bits);
	if (msr == MSR_PLATFORM_ENERGY_STATUS && model == ALDER_LAKE)
		return meter(access, 150, bits);
	return false;
}
