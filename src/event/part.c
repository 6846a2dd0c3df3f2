/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a PMU and an encoding to a placed part. */
#include "base/text.h"
#include "event/resolver.h"

#include <stdio.h>
#include <string.h>

/* Top-down metrics are 8-bit fractions of the slots since the last read. */
#define TOPDOWN_READ_NS (2 * TALLY_SECOND)
/* The power PMU counts 2^-32 J in 64 bits, which a busy package takes weeks to half fill. */
#define ENERGY_READ_NS (TALLY_SECOND * 24 * 3600)

/*
 * AMD's uncore counters have 48 bits and no interrupt, and the driver takes a step of 2^47 for a negative
 * one. Those of the memory controllers do not wrap but stop, and only some kernels reset them.
 */
#define AMD_UNCORE_READ_NS (TALLY_SECOND * 3600)
#define AMD_UMC_REOPEN_AT (UINT64_C(1) << 46)

static const enum tally_kind kinds[] = {
	[TALLY_PMU_SOFTWARE] = TALLY_KIND_SOFTWARE, [TALLY_PMU_BREAKPOINT] = TALLY_KIND_BREAKPOINT,
	[TALLY_PMU_CORE] = TALLY_KIND_CORE,	    [TALLY_PMU_FREE] = TALLY_KIND_FREE,
	[TALLY_PMU_UNCORE] = TALLY_KIND_UNCORE,	    [TALLY_PMU_SAMPLING] = TALLY_KIND_UNCORE,
};

/* False if no CPU is left. */
static bool choose_cpus(struct lookup *lookup, const struct tally_pmu *pmu, struct tally_part *part)
{
	int cpu = (int)lookup->modifiers.cpu;

	part->hybrid = pmu->hybrid;
	part->system_only = pmu->scope != TALLY_SCOPE_CPU || pmu->class == TALLY_PMU_UNCORE;
	if (!lookup->modifiers.bound) {
		part->cpus = pmu->cpus;
		part->every_cpu = pmu->scope == TALLY_SCOPE_CPU && !pmu->hybrid &&
				  tally_cpuset_equal(&pmu->cpus, tally_machine_online(lookup->machine));
		return tally_cpuset_next(&part->cpus, -1) >= 0;
	}
	if (!tally_pmu_covers(lookup->machine, pmu, cpu)) {
		lookup->uncovered = pmu;
		return false;
	}
	/* A process's hybrid parts follow it over all their PMU's CPUs, which would undo the binding. */
	part->system_only |= pmu->hybrid;
	tally_cpuset_add(&part->cpus, cpu);
	return true;
}

static void mark_energy(struct tally_event *event, struct tally_part *part)
{
	part->read_every_ns = ENERGY_READ_NS;
	event->energy = true;
	if (!event->unit[0]) {
		event->scale = 0x1p-32;
		snprintf(event->unit, sizeof(event->unit), "Joules");
	}
}

/* The kernel opens a top-down metric only in a group that `slots` leads. */
static MUST_CHECK int add_slots_leader(struct lookup *lookup, const struct tally_pmu *pmu,
				       struct tally_part slots)
{
	char name[] = "slots";

	slots.name = name;
	slots.encoding.config = TALLY_SLOTS_CONFIG;
	slots.weight = 0;
	tally_part_constrain(lookup->natives, pmu, &slots);
	return tally_event_add_part(lookup->event, &slots);
}

int tally_lookup_add(struct lookup *lookup, const struct tally_pmu *pmu, struct tally_encoding encoding,
		     double weight)
{
	struct tally_part part = {
		.pmu_type = pmu->type, .kind = kinds[pmu->class], .encoding = encoding, .weight = weight
	};

	if (pmu->unreadable)
		return tally_fail(
			lookup->err, -ENODEV,
			"PMU %s has an invalid type, cpumask or cpus file in /sys/bus/event_source/devices",
			pmu->name);
	if (pmu->class == TALLY_PMU_SAMPLING)
		return tally_fail(lookup->err, -EINVAL,
				  "PMU %s is for sampling or tracing, and cannot count; use 'perf record' "
				  "or 'perf probe' for it",
				  pmu->name);

	if (tally_pmu_lacks(lookup->natives, pmu, &encoding)) {
		lookup->lacking = pmu;
		return 0;
	}

	int rc = tally_modifiers_apply(&lookup->modifiers, lookup->machine, pmu, &part.encoding, lookup->err);

	if (rc < 0 || !choose_cpus(lookup, pmu, &part))
		return rc;
	memcpy(part.pmu, pmu->name, sizeof(part.pmu));
	if (strcmp(pmu->name, "power") == 0 || strcmp(pmu->name, "power_core") == 0)
		mark_energy(lookup->event, &part);
	if (tally_starts_with(pmu->name, "amd_"))
		part.read_every_ns = AMD_UNCORE_READ_NS;
	if (tally_starts_with(pmu->name, "amd_umc"))
		part.reopen_at = AMD_UMC_REOPEN_AT;
	tally_part_constrain(lookup->natives, pmu, &part);
	if (part.needs_leader && add_slots_leader(lookup, pmu, part) < 0)
		return tally_no_memory(lookup->err);
	if (part.needs_leader)
		part.read_every_ns = TOPDOWN_READ_NS;
	return tally_event_add_part(lookup->event, &part) < 0 ? tally_no_memory(lookup->err) : 0;
}

bool tally_lookup_counts_on(const struct lookup *lookup, const struct tally_pmu *pmu)
{
	for (size_t i = 0; i < lookup->event->parts.n; i++)
		if (strcmp(lookup->event->parts.items[i].pmu, pmu->name) == 0)
			return true;
	return false;
}

int tally_lookup_describe(struct lookup *lookup, const char *description)
{
	if (lookup->event->description || !description || !*description)
		return 0;
	lookup->event->description = strdup(description);
	return lookup->event->description ? 0 : tally_no_memory(lookup->err);
}

int tally_lookup_no_core_pmu(struct lookup *lookup)
{
	if (!tally_machine_is_live(lookup->machine))
		return tally_fail(lookup->err, -ENODEV,
				  "%s lists no core PMU, so that machine has no hardware counters for it",
				  tally_machine_origin(lookup->machine));
	return tally_fail(
		lookup->err, -ENODEV,
		"this machine has no hardware PMU; if it is a virtual machine, turn on its virtual PMU "
		"(QEMU: -cpu host), or count software events such as page-faults");
}

int tally_lookup_no_pmu(struct lookup *lookup, const char *pmu)
{
	if (!tally_machine_is_live(lookup->machine))
		return tally_fail(lookup->err, -ENODEV, "%s lists no PMU %s",
				  tally_machine_origin(lookup->machine), pmu);
	if (!tally_machine_has_core_pmu(lookup->machine))
		return tally_fail(lookup->err, -ENODEV,
				  "this machine has no PMU %s, and no hardware PMU at all, as is usual in a "
				  "virtual machine",
				  pmu);
	return tally_fail(
		lookup->err, -ENODEV,
		"this machine has no PMU %s: the hardware lacks it, or its driver is not loaded (see "
		"/sys/bus/event_source/devices)",
		pmu);
}
