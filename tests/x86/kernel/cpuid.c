/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Adds a PMU to what CPUID tells the kernel. The model is the one that QEMU was given, since user space runs
 * CPUID without this.
 */

#include <linux/export.h>

#include <asm/cpu.h>
#include <asm/processor.h>

#include "emulation.h"

#define FIRST_E_CORE 4 /* its APIC ID */

struct leaf {
	u32 a, b, c, d;
};

static struct leaf native(u32 number, u32 index)
{
	struct leaf leaf = { .a = number, .c = index };

	native_cpuid(&leaf.a, &leaf.b, &leaf.c, &leaf.d);
	return leaf;
}

static enum model identify(void)
{
	u32 signature = native(1, 0).a, model = x86_model(signature);

	if (x86_family(signature) != 6)
		return x86_family(signature) == 25 && model < 16 ? ZEN_3 : ZEN_4;
	switch (model) {
	case 45:
		return SANDY_BRIDGE_EP;
	case 85:
		return SKYLAKE_SP;
	case 151:
		return ALDER_LAKE;
	default:
		return SAPPHIRE_RAPIDS;
	}
}

enum model rig_model(void)
{
	static enum model model;

	if (!model)
		model = identify();
	return model;
}

static u32 apic_id(void)
{
	return native(0xb, 0).d;
}

static u32 thread_bits(void)
{
	return native(0xb, 0).a;
}

static u32 package_bits(void)
{
	return native(0xb, 1).a;
}

unsigned int rig_package(void)
{
	return (apic_id() >> package_bits()) % PACKAGES;
}

static struct leaf intel_pmu(void)
{
	const u32 widths = 48 << 16, fixed = 3 | 48 << 5, no_any_thread = BIT(15);
	/* Firmware that turns SMT off gives a thread its sibling's counters. */
	u32 general = thread_bits() ? 4 : 8;

	switch (rig_model()) {
	case SANDY_BRIDGE_EP:
		return (struct leaf){ 3 | general << 8 | widths | 7 << 24, 0, 0, fixed };
	case SKYLAKE_SP:
		return (struct leaf){ 4 | general << 8 | widths | 7 << 24, 0, 0, fixed };
	case ALDER_LAKE: /* what both kinds of core have; the driver adds the rest */
		return (struct leaf){ 5 | 6 << 8 | widths | 7 << 24, 0, 0x7, fixed | no_any_thread };
	default:
		return (struct leaf){ 5 | 8 << 8 | widths | 8 << 24, 0, 0xf, (fixed + 1) | no_any_thread };
	}
}

static void edit_intel(u32 number, u32 index, struct leaf *leaf)
{
	bool hybrid = rig_model() == ALDER_LAKE;

	if (number == 1)
		leaf->c |= BIT(15); /* PERF_CAPABILITIES */
	else if (number == 7 && index == 0 && hybrid)
		leaf->d |= BIT(15);
	else if (number == 0xa)
		*leaf = intel_pmu();
	else if (number == 0x1a && hybrid)
		leaf->a = (apic_id() < FIRST_E_CORE ? 0x40 : 0x20) << 24;
}

/* L1d, L1i and L2 belong to a core, and L3 to a package. */
static struct leaf amd_cache(u32 index)
{
	static const u32 type_and_level[] = { 1 | 1 << 5, 2 | 1 << 5, 3 | 2 << 5, 3 | 3 << 5 };
	static const u32 sets[] = { 64, 64, 1024, 65536 };
	u32 sharers = BIT(index == 3 ? package_bits() : thread_bits());

	if (index > 3)
		return (struct leaf){};
	return (struct leaf){ type_and_level[index] | (sharers - 1) << 14, 63 | 7 << 22, sets[index] - 1, 0 };
}

static void edit_amd(u32 number, u32 index, struct leaf *leaf)
{
	if (number == 0x80000000)
		leaf->a = 0x80000022;
	else if (number == 0x80000001) /* topology, and the counters of core, data fabric and L3 */
		leaf->c |= BIT(22) | BIT(23) | BIT(24) | BIT(28);
	else if (number == 0x80000007)
		leaf->d |= BIT(14); /* RAPL */
	else if (number == 0x8000001d)
		*leaf = amd_cache(index);
	else if (number == 0x8000001e)
		*leaf = (struct leaf){ apic_id(), apic_id() >> thread_bits() | (BIT(thread_bits()) - 1) << 8,
				       rig_package(), 0 };
	else if (number == 0x80000022 && rig_model() == ZEN_4) /* 8 counters over two memory controllers */
		*leaf = (struct leaf){ 1, 6 | 16 << 10 | 8 << 16, 0x3, 0 };
	else if (number > 0x80000008)
		*leaf = (struct leaf){};
}

void rig_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
	u32 number = *eax, index = *ecx;
	struct leaf leaf = native(number, index);

	if (number == 6)
		leaf.c |= BIT(0); /* APERF and MPERF */
	if (number == 0x80000007)
		leaf.d |= BIT(8); /* an invariant TSC, so that perf's clock is the counters' */
	if (rig_is_amd())
		edit_amd(number, index, &leaf);
	else
		edit_intel(number, index, &leaf);
	*eax = leaf.a;
	*ebx = leaf.b;
	*ecx = leaf.c;
	*edx = leaf.d;
}
EXPORT_SYMBOL(rig_cpuid);
