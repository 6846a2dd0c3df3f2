/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Energy from the zones of /sys/class/powercap, which count in microjoules and microwatts. */
#include "base/text.h"
#include "event/rapl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The CPUs of a top zone, named package-N, package-N-die-M or psys. */
static struct tally_cpuset cpus_of(const struct tally_machine *machine, const char *zone)
{
	struct tally_cpuset cpus = *tally_machine_online(machine);

	if (!tally_starts_with(zone, "package-"))
		return cpus;

	char *end;
	long package = strtol(zone + strlen("package-"), &end, 10);
	bool is_amd =
		tally_machine_cpu_model(machine).vendor == TALLY_VENDOR_AMD; /* whose dies share one meter */
	long die = tally_starts_with(end, "-die-") && !is_amd ? strtol(end + strlen("-die-"), NULL, 10) : -1;

	tally_for_each_cpu (cpu, &cpus) {
		struct tally_topology at = tally_machine_topology(machine, cpu);

		if (TALLY_MAX(at.package, 0) != package || (die >= 0 && at.die != die))
			tally_cpuset_remove(&cpus, cpu);
	}
	return cpus;
}

/* The wrap point of an energy counter, or the value of a power limit. 0 if the zone lacks it. */
static uint64_t recorded_value(struct tally_dir zone, enum tally_powercap_file file)
{
	static const char *const names[] = {
		[TALLY_POWERCAP_ENERGY] = "max_energy_range_uj",
		[TALLY_POWERCAP_THERMAL_SPEC] = "constraint_0_max_power_uw",
		[TALLY_POWERCAP_MAXIMUM_POWER] = "constraint_1_max_power_uw",
		[TALLY_POWERCAP_MINIMUM_POWER] = "constraint_0_min_power_uw",
	};
	const char *text = tally_dir_content(zone, names[file]);
	uint64_t value;

	return text && tally_parse_u64(text, &value) == 0 ? value : 0;
}

/* id is ZONE or ZONE.SUBZONE, in hexadecimal. */
static MUST_CHECK int add_zone(struct lookup *lookup, const struct rapl_event *rapl, struct tally_dir zones,
			       const char *id, uint64_t range)
{
	struct tally_encoding encoding = { .source = TALLY_SOURCE_POWERCAP, .type = rapl->file };
	char path[48], *end;

	encoding.config = strtoul(id, &end, 16);
	encoding.config1 = *end == '.' ? strtoul(end + 1, NULL, 16) + 1 : 0;
	encoding.config2 = rapl->file == TALLY_POWERCAP_ENERGY ? range : 0;
	snprintf(path, sizeof(path), "%.*s/name", (int)strcspn(id, "."), id);

	const char *top = tally_dir_content(zones, path);

	if (!top)
		return NOT_MINE;

	struct tally_cpuset cpus = cpus_of(lookup->machine, top), metered;

	tally_event_cpus(lookup->event, &metered);
	tally_cpuset_intersect(&metered, &cpus);
	if (tally_cpuset_count(&metered) > 0) /* by the zone of another die */
		return 0;
	return tally_rapl_add_register(lookup, rapl, &encoding, &cpus, TALLY_SCOPE_MACHINE, 1e-3);
}

int tally_rapl_from_powercap(struct lookup *lookup, const struct rapl_event *rapl)
{
	struct tally_dir zones = tally_dir_below(tally_machine_files(lookup->machine), "pmtally/powercap"),
			 rest = zones, zone;
	char id[24];

	/* On AMD the "core" zone meters one core, not all of the package's. */
	if (rapl->domain == RAPL_CORES && tally_machine_cpu_model(lookup->machine).vendor == TALLY_VENDOR_AMD)
		return NOT_MINE;
	while (tally_dir_next_folder(&rest, id, sizeof(id), &zone)) {
		const char *name = tally_dir_content(zone, "name");
		uint64_t value = recorded_value(zone, rapl->file);
		int rc = name && tally_starts_with(name, rapl->zone) && value > 0
				 ? add_zone(lookup, rapl, zones, id, value)
				 : 0;

		if (rc < 0)
			return rc;
	}
	return lookup->event->parts.n > 0 ? 0 : NOT_MINE;
}

bool tally_powercap_has(const struct tally_machine *machine, const char *name)
{
	struct tally_dir rest = tally_dir_below(tally_machine_files(machine), "pmtally/powercap"), zone;
	char id[24];

	while (tally_dir_next_folder(&rest, id, sizeof(id), &zone))
		if (tally_starts_with(tally_dir_content(zone, "name") ?: "", name))
			return true;
	return false;
}
