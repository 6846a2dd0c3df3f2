/* SPDX-License-Identifier: GPL-2.0-or-later */

/* The PCI devices in which Intel's uncore driver finds its packages and boxes. Each package has a bus. */

#include <linux/init.h>
#include <linux/pci.h>

#include <asm/pci_x86.h>

#include "uncore.h"

#define FIRST_BUS 0xfe

enum role {
	PLACEHOLDER, /* a slot's other functions are looked for only if it has function 0 */
	NODE_MAP,
	CACHE_BOX_MASK,
	DISCOVERY,
	CHANNEL
};

struct function {
	enum model model;
	u8 devfn;
	u16 id;
	enum role role;
	unsigned int number; /* of a channel, or the register with the node's ID */
};

static const struct function functions[] = {
	{ SANDY_BRIDGE_EP, PCI_DEVFN(11, 0), 0x3ce0, NODE_MAP, 0x40 },
	{ SANDY_BRIDGE_EP, PCI_DEVFN(16, 0), 0x3cb0, CHANNEL, 0 },
	{ SANDY_BRIDGE_EP, PCI_DEVFN(16, 1), 0x3cb1, CHANNEL, 1 },
	{ SANDY_BRIDGE_EP, PCI_DEVFN(16, 4), 0x3cb4, CHANNEL, 2 },
	{ SANDY_BRIDGE_EP, PCI_DEVFN(16, 5), 0x3cb5, CHANNEL, 3 },
	{ SKYLAKE_SP, PCI_DEVFN(8, 0), 0x2014, NODE_MAP, 0xc0 },
	{ SKYLAKE_SP, PCI_DEVFN(10, 0), 0x2040, PLACEHOLDER },
	{ SKYLAKE_SP, PCI_DEVFN(10, 2), 0x2042, CHANNEL, 0 },
	{ SKYLAKE_SP, PCI_DEVFN(10, 6), 0x2046, CHANNEL, 1 },
	{ SKYLAKE_SP, PCI_DEVFN(30, 0), 0x2083, CACHE_BOX_MASK },
	{ SAPPHIRE_RAPIDS, PCI_DEVFN(0, 0), 0x3250, NODE_MAP, 0xc0 },
	{ SAPPHIRE_RAPIDS, PCI_DEVFN(3, 0), 0x09a7, DISCOVERY },
};

static const struct layout channel_layout = { 0xf4, 0, 0xd8, 4, 0xa0, 8 };

static const struct function *find(u32 devfn)
{
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (functions[i].model == rig_model() && functions[i].devfn == devfn)
			return &functions[i];
	}
	return NULL;
}

/* A count is read in two halves, the low one first, which latches the other. */
static u32 read_channel(unsigned int package, unsigned int channel, u32 offset)
{
	static u32 high[PACKAGES][MOST_CHANNELS];
	struct access access = { .write = false };

	if (offset % 8 && offset - channel_layout.count < BOX_COUNTERS * 8)
		return high[package][channel];
	rig_memory_box(package, channel, &channel_layout, offset, &access);
	high[package][channel] = access.value >> 32;
	return access.value;
}

static u32 read_discovery(unsigned int package, u32 offset)
{
	switch (offset) {
	case PCI_BASE_ADDRESS_0:
		return DISCOVERY_TABLE(package);
	case 0x100: /* a vendor's capability, */
		return 0x10023;
	case 0x108: /* for performance monitoring */
		return 1;
	default:
		return 0;
	}
}

static u32 read_word(const struct function *function, unsigned int package, u32 offset)
{
	if (offset == PCI_VENDOR_ID)
		return PCI_VENDOR_ID_INTEL | function->id << 16;
	if (offset == PCI_CLASS_REVISION) /* a host bridge has extended configuration space */
		return (function->role == DISCOVERY ? PCI_CLASS_BRIDGE_HOST : PCI_CLASS_SYSTEM_OTHER) << 16;
	if (offset == PCI_CACHE_LINE_SIZE)
		return PCI_HEADER_TYPE_MFD << 16;
	switch (function->role) {
	case NODE_MAP:
		return offset == function->number	   ? package
		       : offset == function->number + 0x14 ? 076543210
							   : 0;
	case CACHE_BOX_MASK:
		return offset == 0x9c ? BIT(CACHE_BOXES) - 1 : 0;
	case DISCOVERY:
		return read_discovery(package, offset);
	case CHANNEL:
		return read_channel(package, function->number, offset);
	default:
		return 0;
	}
}

bool rig_read_pci(u32 bus, u32 devfn, int offset, int size, u32 *value)
{
	const struct function *function = find(devfn);

	if (rig_model() == ALDER_LAKE && bus == 0 && devfn == 0 && (offset == 0x48 || offset == 0x4c)) {
		*value = offset == 0x48 ? CLIENT_MEMORY | 1 : 0;
		return true;
	}
	if (bus < FIRST_BUS)
		return false;
	*value = function ? read_word(function, bus - FIRST_BUS, offset & ~3) >> offset % 4 * 8 : ~0U;
	*value &= GENMASK(size * 8 - 1, 0);
	return true;
}

bool rig_write_pci(u32 bus, u32 devfn, int offset, u32 value)
{
	const struct function *function = find(devfn);

	if (bus >= FIRST_BUS && function && function->role == CHANNEL)
		rig_memory_box(bus - FIRST_BUS, function->number, &channel_layout, offset,
			       &(struct access){ .write = true, .value = value });
	return bus >= FIRST_BUS;
}

static int __init scan_buses(void)
{
	for (int package = 0; package < PACKAGES; package++)
		pcibios_scan_specific_bus(FIRST_BUS + package);
	return 0;
}
subsys_initcall_sync(scan_buses);
