/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Performance-monitoring registers for a QEMU guest that has none. This is built into the guest's kernel,
 * below Linux's own drivers. Each event advances at a fixed rate, which tests/rig/x86_rates.py also knows.
 */

#ifndef RIG_EMULATION_H
#define RIG_EMULATION_H

#include <asm/rig.h>
#include <linux/bits.h>

#define PACKAGES 2
#define COUNTER_MASK GENMASK_ULL(47, 0)
#define SELECT_ENABLE BIT_ULL(22)

enum model {
	SANDY_BRIDGE_EP = 1,
	SKYLAKE_SP,
	SAPPHIRE_RAPIDS, /* and Granite Rapids */
	ALDER_LAKE,
	ZEN_3,
	ZEN_4, /* and Zen 5 */
};

struct counter {
	u64 select;
	u64 value;
	u64 remainder; /* in millionths of a count */
};

/* One access to a register. */
struct access {
	bool write;
	u64 value;
};

/* cpuid.c */
enum model rig_model(void);
unsigned int rig_package(void);

static inline bool rig_is_amd(void)
{
	return rig_model() >= ZEN_3;
}

/* counter.c */
u64 rig_elapsed(u64 *since);
u64 rig_since_boot(u64 per_ms);
void rig_advance(struct counter *counter, u64 per_ms, u64 ns);
bool rig_transfer(struct access *access, u64 *reg);
bool rig_constant(struct access *access, u64 value);

/* Each says whether the register is one of its own. */
bool rig_core_msr(u32 msr, struct access *access);
bool rig_uncore_msr(u32 msr, struct access *access);
bool rig_energy_msr(u32 msr, struct access *access);

#endif
