/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Counters that a package shares. Those of package 1 run twice as fast as those of package 0. */

#include <linux/moduleparam.h>
#include <linux/string.h>

#include <asm/msr.h>

#include "uncore.h"

#define MOST_COUNTERS 16

enum kind {
	CACHE,
	MEMORY,
	FABRIC,
	KINDS
};

struct box {
	struct counter counters[MOST_COUNTERS];
	u64 control, filter, since, extra_counts;
};

/* The drivers use a box from one CPU at a time, so there is no lock. */
static struct box boxes[PACKAGES][KINDS][MOST_CHANNELS];

/* Raising it adds to every counter that runs, so that a test need not wait for one to fill. */
static unsigned long extra_counts;
module_param(extra_counts, ulong, 0644);

const struct layout rig_discovered_cache_layout = { 0, 0xe, 2, 1, 8, 1 };

static bool is_discovered(void)
{
	return rig_model() == SAPPHIRE_RAPIDS;
}

static bool is_counting(const struct box *box, enum kind kind, u64 select)
{
	if (rig_is_amd())
		return select & (kind == MEMORY ? BIT(31) : SELECT_ENABLE);
	if (is_discovered())
		return select && !(box->control & BIT(0));
	return select & SELECT_ENABLE && !(box->control & BIT(8));
}

static u64 rate_of(const struct box *box, enum kind kind, u64 select)
{
	bool by_node = rig_model() == SANDY_BRIDGE_EP && kind == CACHE && select & 0x4000;

	return (select & 0xffff) + (by_node ? (box->filter >> 10 & 0xff) << 16 : 0);
}

static struct box *current_box(unsigned int package, enum kind kind, unsigned int n)
{
	struct box *box = &boxes[package][kind][n];
	u64 ns = rig_elapsed(&box->since), extra = READ_ONCE(extra_counts) - box->extra_counts;

	box->extra_counts += extra;
	for (struct counter *counter = box->counters; counter < box->counters + MOST_COUNTERS; counter++) {
		if (!is_counting(box, kind, counter->select))
			continue;
		rig_advance(counter, rate_of(box, kind, counter->select) * (package + 1), ns);
		counter->value += extra;
		if (counter->value > COUNTER_MASK && rig_is_amd() && kind == MEMORY)
			counter->value = BIT_ULL(48) | COUNTER_MASK; /* it stops, with an overflow bit */
		else
			counter->value &= COUNTER_MASK;
	}
	return box;
}

static bool control_box(struct box *box, struct access *access)
{
	unsigned int reset_at = is_discovered() ? 8 : 0;

	rig_transfer(access, &box->control);
	for (int i = 0; i < BOX_COUNTERS; i++) {
		if (box->control & BIT(reset_at))
			box->counters[i].select = 0;
		if (box->control & BIT(reset_at + 1))
			box->counters[i].value = 0;
	}
	box->control &= ~(3ULL << reset_at);
	return true;
}

static bool intel_box(struct box *box, const struct layout *layout, u32 offset, struct access *access)
{
	if (offset == layout->control)
		return control_box(box, access);
	if (layout->filter && offset == layout->filter)
		return rig_transfer(access, &box->filter);
	for (u32 i = 0; i < BOX_COUNTERS; i++) {
		if (offset == layout->select + i * layout->select_step)
			return rig_transfer(access, &box->counters[i].select);
		if (offset == layout->count + i * layout->count_step)
			return rig_transfer(access, &box->counters[i].value);
	}
	return false;
}

bool rig_memory_box(unsigned int package, unsigned int channel, const struct layout *layout, u32 offset,
		    struct access *access)
{
	return intel_box(current_box(package, MEMORY, channel), layout, offset, access);
}

static bool cache_box(u32 offset, u32 size, const struct layout *layout, struct access *access)
{
	return offset < CACHE_BOXES * size &&
	       intel_box(current_box(rig_package(), CACHE, offset / size), layout, offset % size, access);
}

/* A select and a count for each counter, in turn. */
static bool amd_box(enum kind kind, u32 offset, u32 counters, struct access *access)
{
	struct counter *counter;

	if (offset >= 2 * counters)
		return false;
	counter = &current_box(rig_package(), kind, 0)->counters[offset / 2];
	return rig_transfer(access, offset % 2 ? &counter->value : &counter->select);
}

bool rig_uncore_msr(u32 msr, struct access *access)
{
	static const struct layout sandy_bridge = { 0x4, 0x14, 0x10, 1, 0x16, 1 },
				   skylake = { 0, 5, 1, 1, 8, 1 };

	switch (rig_model()) {
	case SANDY_BRIDGE_EP:
		return cache_box(msr - 0xd00, 0x20, &sandy_bridge, access);
	case SKYLAKE_SP:
		return cache_box(msr - 0xe00, 0x10, &skylake, access);
	case SAPPHIRE_RAPIDS:
		return cache_box(msr - DISCOVERED_CACHE_BOX(0), 0x10, &rig_discovered_cache_layout, access);
	case ALDER_LAKE:
		return false;
	default:
		return amd_box(CACHE, msr - MSR_F16H_L2I_PERF_CTL, 6, access) ||
		       amd_box(FABRIC, msr - MSR_F15H_NB_PERF_CTL, 16, access) ||
		       amd_box(MEMORY, msr - MSR_F19H_UMC_PERF_CTL, 8, access);
	}
}
