/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Intel's memory-mapped uncore registers. But for a discovery table, a mapping is just the physical address.
 */

#include <linux/export.h>

#include "mmio.h"
#include "uncore.h"

#define CHANNELS 2
#define CHANNEL_SIZE 0x1000
#define CHANNEL(package, n) (0xd1000000 + CHANNEL_SIZE * (CHANNELS * (package) + (n)))

enum {
	BY_MSR,
	BY_MMIO
};

enum {
	CACHE_TYPE = 0,
	MEMORY_TYPE = 6
};

struct entry {
	u64 shape, address, identity;
};

static const struct layout channel_layout = { 0, 0, 0x40, 4, 8, 8 };

static struct entry describe(u64 way, const struct layout *layout, u64 address, u64 type, u64 number)
{
	u64 shape = BOX_COUNTERS | layout->select << 8 | 48 << 16 | layout->count << 24 | way << 62;

	return (struct entry){ shape, address, type | number << 16 };
}

static void *discovery_table(unsigned int package)
{
	static struct entry tables[PACKAGES][1 + CACHE_BOXES + CHANNELS];
	struct entry *entry = tables[package];

	*entry++ = (struct entry){ sizeof(*entry) / 8 << 8 | (CACHE_BOXES + CHANNELS) << 16, 0x2ff0, 0 };
	for (int n = 0; n < CACHE_BOXES; n++)
		*entry++ = describe(BY_MSR, &rig_discovered_cache_layout, DISCOVERED_CACHE_BOX(n), CACHE_TYPE,
				    n);
	for (int n = 0; n < CHANNELS; n++)
		*entry++ = describe(BY_MMIO, &channel_layout, CHANNEL(package, n), MEMORY_TYPE, n);
	return tables[package];
}

void __iomem *rig_map(u64 address)
{
	for (unsigned int package = 0; package < PACKAGES; package++) {
		if (address == DISCOVERY_TABLE(package))
			return (void __iomem *)discovery_table(package);
	}
	return (void __iomem *)address;
}
EXPORT_SYMBOL(rig_map);

static void access_channel(u64 address, struct access *access)
{
	u64 n = (address - CHANNEL(0, 0)) / CHANNEL_SIZE;

	if (n < PACKAGES * CHANNELS)
		rig_memory_box(n / CHANNELS, n % CHANNELS, &channel_layout, address % CHANNEL_SIZE, access);
}

/* Free-running counts of cache lines, in each of two controllers. */
static u64 read_client_memory(u64 offset)
{
	switch (offset % 0x10000) {
	case 0xd840:
		return rig_since_boot(1500);
	case 0xd858:
		return rig_since_boot(1000);
	case 0xd8a0:
		return rig_since_boot(500);
	default:
		return 0;
	}
}

u64 rig_read_mmio(const void __iomem *address)
{
	struct access access = { .write = false };

	if (rig_model() == ALDER_LAKE)
		return read_client_memory((u64)address - CLIENT_MEMORY);
	access_channel((u64)address, &access);
	return access.value;
}
EXPORT_SYMBOL(rig_read_mmio);

void rig_write_mmio(const void __iomem *address, u32 value)
{
	access_channel((u64)address, &(struct access){ .write = true, .value = value });
}
EXPORT_SYMBOL(rig_write_mmio);
