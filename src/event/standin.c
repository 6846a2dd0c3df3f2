/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * libpfm4 fills its ix86arch and rapl tables by the CPU that it runs on, and only if it knows that CPU. These
 * stand in for them on a newer CPU and for a machine file.
 */
#include "event/vendor.h"

#include <stdio.h>
#include <string.h>

#define ARCHITECTURAL(event, fields, text)                                                                   \
	{                                                                                                    \
		.name = (event), .pmu = "cpu", .terms = (fields), .description = (text), .unit = "",         \
		.refusal = "", .scale = 1                                                                    \
	}

static const struct tally_vendor_event architectural[] = {
	ARCHITECTURAL("UNHALTED_CORE_CYCLES", "event=0x3c", "Core clock cycles while not halted"),
	ARCHITECTURAL("INSTRUCTION_RETIRED", "event=0xc0", "Instructions retired"),
	ARCHITECTURAL("INSTRUCTIONS_RETIRED", "event=0xc0", "Instructions retired"),
	ARCHITECTURAL("UNHALTED_REFERENCE_CYCLES", "event=0,umask=3", "Reference cycles while not halted"),
	ARCHITECTURAL("LLC_REFERENCES", "event=0x2e,umask=0x4f", "Accesses to the last-level cache"),
	ARCHITECTURAL("LLC_MISSES", "event=0x2e,umask=0x41", "Misses in the last-level cache"),
	ARCHITECTURAL("BRANCH_INSTRUCTIONS_RETIRED", "event=0xc4", "Branch instructions retired"),
	ARCHITECTURAL("MISPREDICTED_BRANCH_RETIRED", "event=0xc5", "Mispredicted branches retired"),
	/* perf's names for them and for the fixed counters, for a build with no event tables */
	ARCHITECTURAL("INST_RETIRED.ANY", "event=0xc0", "Instructions retired"),
	ARCHITECTURAL("INST_RETIRED.ANY_P", "event=0xc0", "Instructions retired"),
	ARCHITECTURAL("CPU_CLK_UNHALTED.THREAD", "event=0x3c", "Core clock cycles while not halted"),
	ARCHITECTURAL("CPU_CLK_UNHALTED.THREAD_P", "event=0x3c", "Core clock cycles while not halted"),
	ARCHITECTURAL("CPU_CLK_UNHALTED.REF_TSC", "event=0,umask=3", "Reference cycles while not halted"),
	ARCHITECTURAL("LONGEST_LAT_CACHE.REFERENCE", "event=0x2e,umask=0x4f",
		      "Accesses to the last-level cache"),
	ARCHITECTURAL("LONGEST_LAT_CACHE.MISS", "event=0x2e,umask=0x41", "Misses in the last-level cache"),
	ARCHITECTURAL("BR_INST_RETIRED.ALL_BRANCHES", "event=0xc4", "Branch instructions retired"),
	ARCHITECTURAL("BR_MISP_RETIRED.ALL_BRANCHES", "event=0xc5", "Mispredicted branches retired"),
};

static char *skip_prefix(char *name, const char *prefix)
{
	return strncasecmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

static MUST_CHECK int resolve_energy(struct lookup *lookup, char *name)
{
	static const char *const aliases[][2] = {
		{ "RAPL_ENERGY_PKG", "pkg" }, { "RAPL_ENERGY_CORES", "cores" }, { "RAPL_ENERGY_DRAM", "ram" },
		{ "RAPL_ENERGY_GPU", "gpu" }, { "RAPL_ENERGY_PSYS", "psys" },
	};
	const char *event = strsep(&name, ":");
	char slashed[NAME_SIZE + 32];

	for (size_t i = 0; i < TALLY_COUNT_OF(aliases); i++) {
		if (strcasecmp(event, aliases[i][0]) == 0) {
			snprintf(slashed, sizeof(slashed), "power/energy-%s/%s", aliases[i][1],
				 name ? name : "");
			return tally_resolve_slashed(lookup, slashed);
		}
	}
	return NOT_MINE;
}

int tally_resolve_standin(struct lookup *lookup, char *name)
{
	int rc = NOT_MINE;

	if (tally_machine_cpu_model(lookup->machine).vendor == TALLY_VENDOR_INTEL)
		rc = tally_vendor_resolve_among(lookup, architectural, TALLY_COUNT_OF(architectural),
						skip_prefix(name, "ix86arch::"));
	return rc == NOT_MINE
		       ? resolve_energy(lookup, skip_prefix(skip_prefix(name, "rapl::"), "amd64_rapl::"))
		       : rc;
}
