/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters that the vendor's files let an event use, by its code, for a plan that cannot ask the kernel.
 */
#include "event/vendor.h"

#include <string.h>

/* The counter mask, inversion, any-thread and edge bits, which make a variant of the same event. */
#define VARIANT_BITS UINT64_C(0xffa40000)
#define LOWER_FOUR 0xfU

static unsigned register_of(const char *terms)
{
	if (strstr(terms, "offcore_rsp="))
		return TALLY_NEEDS_OFFCORE;
	return strstr(terms, "ldlat=")	    ? TALLY_NEEDS_LDLAT
	       : strstr(terms, "frontend=") ? TALLY_NEEDS_FILTER
					    : 0;
}

static MUST_CHECK int add_rule(const struct tally_machine *machine, const struct tally_vendor_event *event,
			       struct tally_vendor_events *vendor)
{
	const struct tally_pmu *pmu =
		event->counters && !*event->refusal ? tally_vendor_next_pmu(machine, event, NULL) : NULL;

	if (!pmu)
		return 0;

	struct tally_terms terms = tally_terms_start(machine, pmu);

	if (tally_terms_apply(&terms, event->terms, NULL) < 0)
		return 0;
	return tally_list_push(&vendor->rules,
			       (struct tally_counter_rule){ pmu, terms.encoding.config, event->counters,
							    register_of(event->terms) });
}

static MUST_CHECK int make_rules(struct tally_natives *natives)
{
	struct tally_vendor_events *all = tally_vendor_all(natives), *vendor = natives->vendor;
	int rc = all ? 0 : -ENOMEM;

	for (size_t i = 0; rc == 0 && i < vendor->events.n && !vendor->events.items[i].from_table; i++)
		rc = add_rule(natives->machine, &vendor->events.items[i], vendor);
	for (size_t i = 0; rc == 0 && i < all->events.n; i++)
		rc = add_rule(natives->machine, &all->events.items[i], vendor);
	tally_vendor_free(all);
	if (vendor) {
		vendor->has_rules = rc == 0;
		vendor->rules.n = rc == 0 ? vendor->rules.n : 0;
	}
	return rc;
}

/* Where the files have several events with one code, it can use the counters of any of them. */
static void constrain(const struct tally_natives *natives, struct tally_part *part)
{
	const struct tally_vendor_events *vendor = natives->vendor;
	uint32_t of_pmu = 0, of_variants = 0, of_code = 0;
	unsigned registers = 0;

	for (const struct tally_counter_rule *rule = vendor->rules.items;
	     rule < tally_list_end(&vendor->rules); rule++) {
		if (!tally_pmu_same_kind(rule->pmu->name, part->pmu))
			continue;
		of_pmu |= rule->counters;
		if ((rule->config ^ part->code) & ~VARIANT_BITS)
			continue;
		of_variants |= rule->counters;
		of_code |= rule->config == part->code ? rule->counters : 0;
		registers |= rule->registers;
	}

	uint32_t usable = of_code ?: of_variants;

	/* The files speak of a thread's four counters, but with SMT off in the firmware it has eight. */
	if (usable && part->barred != TALLY_ALL_BARRED &&
	    !(part->kind == TALLY_KIND_CORE && usable == LOWER_FOUR && of_pmu == LOWER_FOUR))
		part->barred |= ~usable &
				(part->pmu_counters
					 ? (uint32_t)((UINT64_C(1) << TALLY_MIN(part->pmu_counters, 31U)) - 1)
					 : LOWER_FOUR);
	if (part->encoding.config1)
		part->quirks |= registers;
}

int tally_natives_constrain(struct tally_natives *natives, struct tally_event *event)
{
	/* Only Intel's files name counters. */
	if (tally_machine_cpu_model(natives->machine).vendor != TALLY_VENDOR_INTEL ||
	    !tally_event_needs_hardware(event))
		return 0;
	if (!(natives->vendor && natives->vendor->has_rules) && make_rules(natives) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < event->parts.n; i++)
		if (event->parts.items[i].kind == TALLY_KIND_CORE ||
		    event->parts.items[i].kind == TALLY_KIND_UNCORE)
			constrain(natives, &event->parts.items[i]);
	return 0;
}
