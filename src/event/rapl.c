/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RAPL:*, in mJ and mW: from the power PMU, else powercap, else the MSR device. */
#include "event/rapl.h"

#include <stdio.h>
#include <string.h>

#define PREFIX "RAPL:"
/* No domain draws more, so a register is read at least twice before it can wrap. */
#define MOST_MILLIWATTS 2e6
#define LONGEST_READ_S 600.0

static const struct rapl_event events[] = {
	{ "PACKAGE_ENERGY", "Energy used by the package, in millijoules", RAPL_PACKAGE, TALLY_POWERCAP_ENERGY,
	  "energy-pkg", "package" },
	{ "PP0_ENERGY", "Energy used by the cores, in millijoules", RAPL_CORES, TALLY_POWERCAP_ENERGY,
	  "energy-cores", "core" },
	{ "PP1_ENERGY", "Energy used by the integrated graphics, in millijoules", RAPL_GRAPHICS,
	  TALLY_POWERCAP_ENERGY, "energy-gpu", "uncore" },
	{ "DRAM_ENERGY", "Energy used by the package's memory, in millijoules", RAPL_DRAM,
	  TALLY_POWERCAP_ENERGY, "energy-ram", "dram" },
	{ "PSYS_ENERGY", "Energy used by the whole platform, in millijoules", RAPL_PLATFORM,
	  TALLY_POWERCAP_ENERGY, "energy-psys", "psys" },
	{ "THERMAL_SPEC", "The package's thermal design power, in milliwatts", RAPL_PACKAGE,
	  TALLY_POWERCAP_THERMAL_SPEC, NULL, "package" },
	{ "MINIMUM_POWER", "The lowest power limit that the package takes, in milliwatts", RAPL_PACKAGE,
	  TALLY_POWERCAP_MINIMUM_POWER, NULL, "package" },
	{ "MAXIMUM_POWER", "The highest power limit that the package takes, in milliwatts", RAPL_PACKAGE,
	  TALLY_POWERCAP_MAXIMUM_POWER, NULL, "package" },
};

static MUST_CHECK int from_power_pmu(struct lookup *lookup, const struct rapl_event *rapl,
				     const char *pmu_name, const char *name)
{
	const struct tally_pmu *pmu = tally_machine_find_pmu(lookup->machine, pmu_name);
	struct tally_event *event = lookup->event;
	struct tally_alias alias;
	int rc = pmu && name ? tally_alias_find(lookup->machine, pmu, name, &alias, lookup->err) : 0;

	if (rc <= 0)
		return rc == 0 ? NOT_MINE : rc;

	struct tally_terms terms = tally_terms_start(lookup->machine, pmu);

	if (tally_terms_apply(&terms, alias.terms, lookup->err) < 0)
		return -EINVAL;
	rc = tally_lookup_add_alias(lookup, &terms, &alias);
	for (size_t i = 0; i < event->parts.n; i++) {
		event->parts.items[i].weight = event->scale * 1000;
		if (rapl->domain == RAPL_PLATFORM)
			tally_machine_one_per_unit(lookup->machine,
						   tally_rapl_platform_scope(lookup->machine),
						   &event->parts.items[i].cpus);
	}
	return rc;
}

int tally_rapl_add_register(struct lookup *lookup, const struct rapl_event *rapl,
			    const struct tally_encoding *encoding, const struct tally_cpuset *cpus,
			    enum tally_scope scope, double weight)
{
	struct tally_part part = { .kind = TALLY_KIND_FREE,
				   .encoding = *encoding,
				   .weight = weight,
				   .cpus = *cpus,
				   .system_only = true,
				   .gauge = rapl->file != TALLY_POWERCAP_ENERGY };
	double wrap_s = (double)encoding->config2 * weight / MOST_MILLIWATTS;

	snprintf(part.pmu, sizeof(part.pmu), "%s",
		 encoding->source == TALLY_SOURCE_MSR ? "rapl-msr" : "powercap");
	if (!part.gauge)
		part.read_every_ns = (uint64_t)(TALLY_MAX(1, TALLY_MIN(wrap_s / 2, LONGEST_READ_S)) *
						(double)TALLY_SECOND);
	if (lookup->modifiers.bound) {
		if (!tally_cpuset_has(cpus, (int)lookup->modifiers.cpu))
			return 0;
		part.cpus = (struct tally_cpuset){ 0 };
		tally_cpuset_add(&part.cpus, (int)lookup->modifiers.cpu);
	}
	tally_machine_one_per_unit(lookup->machine, scope, &part.cpus);
	if (tally_cpuset_count(&part.cpus) == 0)
		return 0;
	return tally_event_add_part(lookup->event, &part) < 0 ? tally_no_memory(lookup->err) : 0;
}

static MUST_CHECK int add_parts(struct lookup *lookup, const struct rapl_event *rapl)
{
	if (rapl->domain == RAPL_PLATFORM && !tally_rapl_platform_may_run(lookup->natives))
		return tally_fail(lookup->err, -ENODEV,
				  "this board does not report the platform's energy: its meter stays at 0");

	int rc = from_power_pmu(lookup, rapl, "power", rapl->alias);

	if (rc == NOT_MINE && rapl->domain == RAPL_CORES) /* AMD meters each core */
		rc = from_power_pmu(lookup, rapl, "power_core", "energy-core");
	if (rc == NOT_MINE)
		rc = tally_rapl_from_powercap(lookup, rapl);
	if (rc == NOT_MINE)
		rc = tally_rapl_from_msr(lookup, rapl);
	if (rc == NOT_MINE)
		return tally_fail(lookup->err, -ENODEV,
				  "this machine does not measure it: the power PMU, powercap and the MSR "
				  "device all lack it");
	if (rc < 0)
		return rc;
	lookup->event->scale = 1;
	lookup->event->energy = rapl->file == TALLY_POWERCAP_ENERGY;
	snprintf(lookup->event->unit, sizeof(lookup->event->unit), "%s", lookup->event->energy ? "mJ" : "mW");
	return tally_lookup_describe(lookup, rapl->description);
}

int tally_resolve_rapl(struct lookup *lookup, char *name)
{
	if (strncasecmp(name, PREFIX, strlen(PREFIX)) != 0 || name[strlen(PREFIX)] == ':')
		return NOT_MINE;

	struct tally_suggest suggest = { .wrong = name + strlen(PREFIX) };

	for (size_t i = 0; i < TALLY_COUNT_OF(events); i++) {
		if (tally_names_alike(suggest.wrong, events[i].name))
			return add_parts(lookup, &events[i]);
		tally_suggest_offer(&suggest, events[i].name);
	}
	tally_err_set(lookup->err, -ENOENT, "RAPL has no event '%s'%s", suggest.wrong,
		      strchr(suggest.wrong, ':') ? ", and takes no modifier but cpu=N" : "");
	tally_suggest_append(&suggest, lookup->err);
	return -ENOENT;
}

void tally_list_rapl(const struct lister *lister)
{
	for (size_t i = 0; i < TALLY_COUNT_OF(events); i++) {
		AUTO_EVENT struct tally_event *event = NULL;
		char name[32];

		snprintf(name, sizeof(name), PREFIX "%s", events[i].name);
		if (lister->for_suggestions ||
		    tally_natives_resolve(lister->natives, name, &event, NULL) == 0)
			tally_list_event(lister, "energy", name, events[i].description);
	}
}
