/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stdint.h>

enum tally_source {
	TALLY_SOURCE_PERF,
	/*
	 * The file /sys/class/powercap/intel-rapl:<config>[:<config1 - 1>]/<enum tally_powercap_file type>.
	 * config2 is the highest value before it wraps (max_energy_range_uj).
	 */
	TALLY_SOURCE_POWERCAP,
	/* (register <config> of /dev/cpu/N/msr >> config1) & config2; it wraps past config2. */
	TALLY_SOURCE_MSR,
};

enum tally_powercap_file {
	TALLY_POWERCAP_ENERGY,	      /* energy_uj */
	TALLY_POWERCAP_THERMAL_SPEC,  /* constraint_0_max_power_uw */
	TALLY_POWERCAP_MAXIMUM_POWER, /* constraint_1_max_power_uw */
	TALLY_POWERCAP_MINIMUM_POWER, /* constraint_0_min_power_uw */
};

/* The perf_event_attr bits of the same names. */
enum tally_flag {
	TALLY_EXCLUDE_USER = 1 << 0,
	TALLY_EXCLUDE_KERNEL = 1 << 1,
	TALLY_EXCLUDE_HV = 1 << 2,
	TALLY_EXCLUDE_IDLE = 1 << 3,
	TALLY_EXCLUDE_HOST = 1 << 4,
	TALLY_EXCLUDE_GUEST = 1 << 5,
	TALLY_PINNED = 1 << 6,
	TALLY_EXCLUSIVE = 1 << 7,
};

/* What to open. Equal bytes share one counter, so there is no padding, and unused fields are 0. */
struct tally_encoding {
	uint32_t source; /* enum tally_source */
	uint32_t type;
	uint32_t flags; /* enum tally_flag */
	uint32_t bp_type;
	uint64_t config;
	uint64_t config1; /* a breakpoint's address */
	uint64_t config2; /* a breakpoint's length */
	uint64_t config3;
};
