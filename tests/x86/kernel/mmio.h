/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Included ahead of Intel's uncore driver, whose memory-mapped registers it diverts to uncore.c. */

#ifndef RIG_MMIO_H
#define RIG_MMIO_H

#include <linux/io.h>

void __iomem *rig_map(u64 address);
u64 rig_read_mmio(const void __iomem *address);
void rig_write_mmio(const void __iomem *address, u32 value);

#undef ioremap
#undef iounmap
#undef readl
#undef readq
#undef writel
#define ioremap(address, size) rig_map(address)
#define iounmap(address) ((void)(address))
#define readl(address) ((u32)rig_read_mmio(address))
#define readq(address) rig_read_mmio(address)
#define writel(value, address) rig_write_mmio(address, value)

#endif
