/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * What scripts/x86-kernel makes the kernel call before it touches the hardware. Each function that returns a
 * bool says whether it has dealt with the access. Nearly all of the kernel includes this, so a change
 * rebuilds it.
 */

#ifndef RIG_HOOKS_H
#define RIG_HOOKS_H
#ifndef __ASSEMBLY__

#include <linux/types.h>

/* The decompressor, the vDSO and real mode are linked without the rest of the kernel. */
#if defined(__DISABLE_EXPORTS) || defined(BUILD_VDSO) || defined(_SETUP)
#define rig_read_msr(msr, value) false
#define rig_write_msr(msr, value) false
#define rig_read_pmc(counter, value) false
#define rig_cpuid native_cpuid
#else
bool rig_read_msr(u32 msr, u64 *value);
bool rig_write_msr(u32 msr, u64 value);
bool rig_read_pmc(u32 counter, u64 *value);
void rig_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx);
#endif

bool rig_read_pci(u32 bus, u32 devfn, int offset, int size, u32 *value);
bool rig_write_pci(u32 bus, u32 devfn, int offset, u32 value);

extern bool rig_bpf_reads_counters;

#endif
#endif
