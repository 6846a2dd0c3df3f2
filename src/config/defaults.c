/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The default set: what the recipes suggest, as far as it needs no multiplexing. */
#include "config/apply.h"

#include "catalog/sum.h"
#include "plan/fit.h"

#include <stdlib.h>
#include <string.h>

/* For a user's cycles and instructions, whose fixed counters the set takes, or for an on-demand preset. */
#define SPARE_COUNTERS 2

struct picker {
	struct tally_apply *apply;
	struct tally_position at;
	TALLY_LIST(const struct tally_part *) core_parts; /* each counter once */
	struct tally_buf picked;
};

static void count_in(struct picker *picker, const struct tally_event *event)
{
	for (size_t i = 0; event && i < event->parts.n; i++) {
		const struct tally_part *part = &event->parts.items[i];
		bool wanted = part->kind == TALLY_KIND_CORE;

		for (size_t j = 0; wanted && j < picker->core_parts.n; j++)
			wanted = !tally_same_counter(picker->core_parts.items[j], part);
		if (wanted && tally_list_push(&picker->core_parts, part) < 0)
			picker->apply->report.out_of_memory = true;
	}
}

static unsigned spare_for(const struct picker *picker, const struct tally_part *part, bool essential)
{
	const struct tally_pmu *pmu =
		tally_machine_find_pmu(tally_catalog_machine(picker->apply->catalog), part->pmu);
	/* From Zen 4 on, a user's ref-cycles takes a general counter too. */
	bool ref_cycles =
		!(part->quirks & TALLY_HAS_CYCLE_COUNTER) && tally_dir_line(pmu->events, "ref-cycles");

	return picker->apply->config->settings.reserve_counters +
	       (essential ? 0 : SPARE_COUNTERS + ref_cycles + tally_unsound_counters(part));
}

/* Whether the parts from `first` on fit their CPUs. The NMI watchdog may be turned on at any time. */
static bool fits(const struct picker *picker, size_t first, bool essential)
{
	for (size_t i = first; i < picker->core_parts.n; i++) {
		const struct tally_part *part = picker->core_parts.items[i], *on_cpu[TALLY_MOST_AT_ONCE];
		unsigned spare = spare_for(picker, part, essential);
		bool watchdog = !(part->quirks & TALLY_NAMED_COUNTERS);

		if (part->fixed_counter && !(watchdog && part->fixed_counter == TALLY_CYCLE_COUNTER))
			continue; /* it takes nothing from the others */
		tally_for_each_cpu (cpu, &part->cpus) {
			size_t n = 0;

			for (size_t j = 0; j < picker->core_parts.n && n < TALLY_MOST_AT_ONCE; j++)
				if (tally_cpuset_has(&picker->core_parts.items[j]->cpus, cpu))
					on_cpu[n++] = picker->core_parts.items[j];
			if (!tally_parts_fit(on_cpu, n, spare, watchdog))
				return false;
		}
	}
	return true;
}

/* Whether the config still lacks this name. If so, and there is an event, it is added. */
static bool add(struct picker *picker, const struct tally_pick *pick, struct tally_event *event)
{
	struct tally_apply *apply = picker->apply;
	bool portable = tally_catalog_find_portable(apply->catalog, pick->name);
	tally_config_events *list = portable ? &apply->config->portable : &apply->config->counters;
	AUTO_FREE char *leaf = tally_report_allocated(&apply->report, tally_metric_leaf(pick->name));

	if (!leaf || tally_config_find(list, leaf))
		return false;
	if (event) {
		tally_buf_printf(&picker->picked, "%s%s%s", picker->picked.length > 0 ? ", " : "",
				 portable ? "tally." : "perfevent.hwcounters.", leaf);
		tally_apply_add(apply, list, &(struct tally_word){ pick->name, picker->at }, leaf,
				tally_event_ref(event), NULL);
	}
	return true;
}

/* Takes all of a suggestion or none of it. */
static void consider(struct picker *picker, const struct tally_suggestion *suggestion)
{
	struct tally_event *events[TALLY_MAX_TERMS] = { 0 }; /* NULL where the config has that name already */
	size_t before = picker->core_parts.n;
	bool wanted = true;

	for (size_t i = 0; wanted && i < suggestion->picks.n; i++) {
		if (!add(picker, &suggestion->picks.items[i], NULL))
			continue;
		events[i] = tally_apply_resolve(picker->apply, suggestion->picks.items[i].event, NULL);
		count_in(picker, events[i]);
		wanted = events[i];
	}
	wanted = wanted && fits(picker, before, suggestion->essential);
	for (size_t i = 0; i < suggestion->picks.n; i++) {
		if (events[i] && !(wanted && add(picker, &suggestion->picks.items[i], events[i])))
			picker->core_parts.n = before;
		tally_event_unref(events[i]);
	}
}

static void count_in_list(struct picker *picker, const tally_config_events *list)
{
	for (size_t i = 0; i < list->n; i++)
		count_in(picker, list->items[i].event);
}

void tally_apply_default_set(struct tally_apply *apply, struct tally_position at)
{

	struct picker picker = { .apply = apply, .at = at };
	const struct tally_suggestion *suggestion;
	bool has_pmu = tally_machine_has_core_pmu(tally_catalog_machine(apply->catalog));

	count_in_list(&picker, &apply->config->counters);
	count_in_list(&picker, &apply->config->portable);
	for (size_t i = 0; (suggestion = tally_catalog_suggestion(apply->catalog, i)); i++)
		if (!apply->report.out_of_memory)
			consider(&picker, suggestion);
	if (!tally_catalog_suggestion(apply->catalog, 0))
		tally_report(&apply->report, TALLY_WARNING, at,
			     "the default set is empty, as no recipes were found; reinstall them, or set "
			     "PMTALLY_DATA_PATH to the directory that holds recipes/");
	else
		tally_report(&apply->report, TALLY_NOTE, at, "the default set%s is %s",
			     has_pmu ? "" : ", as this machine has no hardware PMU,",
			     picker.picked.length > 0 ? tally_buf_text(&picker.picked)
						      : "counted already or does not fit");

	apply->report.out_of_memory |= picker.picked.failed;
	tally_buf_free(&picker.picked);
	free(picker.core_parts.items);
}
