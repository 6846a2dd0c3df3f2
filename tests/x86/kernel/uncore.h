/* SPDX-License-Identifier: GPL-2.0-or-later */

/* The uncore boxes of uncore.c, for the buses that lead to them. */

#ifndef RIG_UNCORE_H
#define RIG_UNCORE_H

#include "emulation.h"

#define CACHE_BOXES 2
#define MOST_CHANNELS 4
#define BOX_COUNTERS 4 /* Intel's */

/* Where a box's registers are, from its base, and how far apart those of its counters are. */
struct layout {
	u32 control, filter, select, select_step, count, count_step;
};

bool rig_memory_box(unsigned int package, unsigned int channel, const struct layout *layout, u32 offset,
		    struct access *access);

/* Sapphire Rapids describes its boxes in a table. */
#define DISCOVERY_TABLE(package) (0xd0000000 + 0x10000 * (package))
#define DISCOVERED_CACHE_BOX(n) (0x2000 + 0x10 * (n))
extern const struct layout rig_discovered_cache_layout;

/* Alder Lake's memory controllers */
#define CLIENT_MEMORY 0xd2000000

#endif
