/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The default and hpc sets: what the recipes suggest, as far as it needs no multiplexing. */
#include "config/apply.h"

#include "catalog/sum.h"
#include "plan/fit.h"

#include <limits.h>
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

static unsigned spare_for(const struct picker *picker, const struct tally_part *part, bool may_use_spare)
{
	const struct tally_pmu *pmu =
		tally_machine_find_pmu(tally_catalog_machine(picker->apply->catalog), part->pmu);
	/* From Zen 4 on, a user's ref-cycles takes a general counter too. */
	bool ref_cycles =
		!(part->quirks & TALLY_HAS_CYCLE_COUNTER) && tally_dir_line(pmu->events, "ref-cycles");

	return picker->apply->config->settings.reserve_counters +
	       (may_use_spare ? 0 : SPARE_COUNTERS + ref_cycles + tally_unsound_counters(part));
}

/* The NMI watchdog may be turned on at any time. */
static bool may_have_watchdog(const struct tally_part *part)
{
	return !(part->quirks & TALLY_NAMED_COUNTERS);
}

/* Whether all that is on this part's CPUs fits there, and leaves some counters. */
static bool leaves(const struct picker *picker, const struct tally_part *part, unsigned spare)
{
	const struct tally_part *on_cpu[TALLY_MOST_AT_ONCE];

	tally_for_each_cpu (cpu, &part->cpus) {
		size_t n = 0;

		for (size_t j = 0; j < picker->core_parts.n && n < TALLY_MOST_AT_ONCE; j++)
			if (tally_cpuset_has(&picker->core_parts.items[j]->cpus, cpu))
				on_cpu[n++] = picker->core_parts.items[j];
		if (!tally_parts_fit(on_cpu, n, spare, may_have_watchdog(part)))
			return false;
	}
	return true;
}

/* Whether the parts from `first` on fit their CPUs. */
static bool fits(const struct picker *picker, size_t first, bool may_use_spare)
{
	for (size_t i = first; i < picker->core_parts.n; i++) {
		const struct tally_part *part = picker->core_parts.items[i];

		if (part->fixed_counter &&
		    !(may_have_watchdog(part) && part->fixed_counter == TALLY_CYCLE_COUNTER))
			continue; /* it takes nothing from the others */
		if (!leaves(picker, part, spare_for(picker, part, may_use_spare)))
			return false;
	}
	return true;
}

static bool is_portable(const struct picker *picker, const char *name)
{
	return tally_catalog_find_portable(picker->apply->catalog, name);
}

static const struct tally_config_event *find_portable(const struct picker *picker, const char *name)
{
	const struct tally_named *metric = tally_catalog_find_portable(picker->apply->catalog, name);

	return metric ? tally_config_find(&picker->apply->config->portable, metric->name) : NULL;
}

/* Whether the config still lacks this name. If so, and there is an event, it is added. */
static bool add(struct picker *picker, const struct tally_pick *pick, struct tally_event *event)
{
	struct tally_apply *apply = picker->apply;
	bool portable = is_portable(picker, pick->name);
	tally_config_events *list = portable ? &apply->config->portable : &apply->config->counters;
	AUTO_FREE char *leaf = tally_report_allocated(&apply->report, tally_metric_leaf(pick->name));

	if (!leaf || tally_config_find(list, leaf))
		return false;
	if (event) {
		tally_buf_printf(&picker->picked, "%s%s%s", picker->picked.length > 0 ? ", " : "",
				 portable ? "tally." : "perfevent.hwcounters.", leaf);
		if (portable && pick->event != pick->name)
			tally_buf_printf(&picker->picked, " (from %s)", pick->event);
		tally_apply_add(apply, list, &(struct tally_word){ pick->name, picker->at }, leaf,
				tally_event_ref(event), NULL);
	}
	return true;
}

/* Another name for a portable metric follows it, also to a fallback. */
static struct tally_event *resolve(struct picker *picker, const char *name)
{
	const struct tally_config_event *counted = find_portable(picker, name);

	return counted && counted->event ? tally_event_ref(counted->event)
					 : tally_apply_resolve(picker->apply, name, NULL);
}

/* Takes all of a suggestion or none of it. True if the config then has it. */
static bool consider(struct picker *picker, const struct tally_suggestion *suggestion, bool may_use_spare)
{
	struct tally_event *events[TALLY_MAX_TERMS] = { 0 }; /* NULL where the config has that name already */
	size_t before = picker->core_parts.n;
	bool wanted = !picker->apply->report.out_of_memory;

	for (size_t i = 0; wanted && i < suggestion->picks.n; i++) {
		if (!add(picker, &suggestion->picks.items[i], NULL))
			continue;
		events[i] = resolve(picker, suggestion->picks.items[i].event);
		count_in(picker, events[i]);
		wanted = events[i];
	}
	wanted = wanted && fits(picker, before, may_use_spare);
	for (size_t i = 0; i < suggestion->picks.n; i++) {
		if (events[i] && !(wanted && add(picker, &suggestion->picks.items[i], events[i])))
			picker->core_parts.n = before;
		tally_event_unref(events[i]);
	}
	return wanted;
}

/* Takes the first that fits of the suggestion at this index and its fallbacks. */
static bool consider_line(struct picker *picker, size_t index, bool may_use_spare)
{
	const struct tally_suggestion *suggestion = tally_catalog_suggestion(picker->apply->catalog, index);

	do {
		if (consider(picker, suggestion, may_use_spare))
			return true;
		suggestion = tally_catalog_suggestion(picker->apply->catalog, ++index);
	} while (suggestion && suggestion->fallback);
	return false;
}

static void take_lines(struct picker *picker, bool hpc)
{
	const struct tally_suggestion *line;

	for (size_t i = 0; (line = tally_catalog_suggestion(picker->apply->catalog, i)); i++) {
		if (line->fallback || line->hpc != hpc)
			continue;
		/* The default set would rather take a fallback than the counters that it leaves to users. */
		if ((hpc || !consider_line(picker, i, false)) && line->essential)
			consider_line(picker, i, true);
	}
}

/* Names the line's portable metrics that the config still lacks. */
static void report_skipped(struct picker *picker, const struct tally_suggestion *line, const char *set)
{
	struct tally_buf names = { 0 };
	struct tally_err why = { 0 };
	bool countable = true;

	for (size_t i = 0; i < line->picks.n; i++) {
		const struct tally_pick *pick = &line->picks.items[i];
		struct tally_err problem;

		if (!is_portable(picker, pick->name) || find_portable(picker, pick->name))
			continue;

		AUTO_EVENT struct tally_event *event =
			tally_apply_resolve(picker->apply, pick->event, &problem);

		if (!event && countable && names.length > 0)
			tally_err_set(&why, problem.code, "for %s, %s", pick->name, problem.text);
		else if (!event && countable)
			why = problem;
		countable &= event != NULL;
		tally_buf_printf(&names, "%stally.%s", names.length > 0 ? ", " : "", pick->name);
	}
	if (names.length > 0 && countable)
		tally_report(
			&picker->apply->report, line->hpc ? TALLY_NOTE : TALLY_WARNING, picker->at,
			"the %s set skips %s: too few counters are left; list a metric under [portable] to "
			"count it first",
			set, tally_buf_text(&names));
	else if (names.length > 0 && line->hpc)
		tally_report(&picker->apply->report, TALLY_NOTE, picker->at, "the %s set skips %s: %s", set,
			     tally_buf_text(&names), why.text);
	picker->apply->report.out_of_memory |= names.failed;
	tally_buf_free(&names);
}

static void report_free_counters(struct picker *picker)
{
	unsigned fewest = UINT_MAX;

	for (size_t i = 0; i < picker->core_parts.n; i++) {
		unsigned spare = 0;

		while (spare < fewest && leaves(picker, picker->core_parts.items[i], spare + 1))
			spare++;
		fewest = spare;
	}
	if (picker->core_parts.n > 0)
		tally_report(&picker->apply->report, TALLY_NOTE, picker->at,
			     "the hpc set leaves %u general counter%s to users, with the NMI watchdog on%s",
			     fewest, fewest == 1 ? "" : "s",
			     fewest < SPARE_COUNTERS ? "; they can have all through 'pmtally release'" : "");
}

static void report(struct picker *picker, bool hpc)
{
	struct tally_apply *apply = picker->apply;
	const char *set = hpc ? "hpc" : "default";
	const struct tally_suggestion *line;

	if (!tally_catalog_suggestion(apply->catalog, 0)) {
		tally_report(&apply->report, TALLY_WARNING, picker->at,
			     "the %s set is empty, as no recipes were found; reinstall them, or set "
			     "PMTALLY_DATA_PATH to the directory that holds recipes/",
			     set);
		return;
	}
	tally_report(&apply->report, TALLY_NOTE, picker->at, "the %s set%s is %s", set,
		     tally_machine_has_core_pmu(tally_catalog_machine(apply->catalog))
			     ? ""
			     : ", as this machine has no hardware PMU,",
		     picker->picked.length > 0 ? tally_buf_text(&picker->picked)
					       : "counted already or does not fit");
	for (size_t i = 0; (line = tally_catalog_suggestion(apply->catalog, i)); i++)
		if (line->essential && !line->fallback && line->hpc == hpc)
			report_skipped(picker, line, set);
	if (hpc)
		report_free_counters(picker);
}

static void count_in_list(struct picker *picker, const tally_config_events *list)
{
	for (size_t i = 0; i < list->n; i++)
		count_in(picker, list->items[i].event);
}

static void apply_set(struct tally_apply *apply, struct tally_position at, bool hpc)
{
	struct picker picker = { .apply = apply, .at = at };

	count_in_list(&picker, &apply->config->counters);
	count_in_list(&picker, &apply->config->portable);
	if (hpc)
		take_lines(&picker, true);
	take_lines(&picker, false);
	report(&picker, hpc);

	apply->report.out_of_memory |= picker.picked.failed;
	tally_buf_free(&picker.picked);
	free(picker.core_parts.items);
}

void tally_apply_default_set(struct tally_apply *apply, struct tally_position at)
{
	apply_set(apply, at, false);
}

void tally_apply_hpc_set(struct tally_apply *apply, struct tally_position at)
{
	apply_set(apply, at, true);
}
