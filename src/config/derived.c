/* SPDX-License-Identifier: GPL-2.0-or-later */
/* [NAME:derived]: picks the alternative whose events are all counted. */
#include "config/apply.h"

#include "base/suggest.h"

#include <stdlib.h>
#include <string.h>

static const struct tally_config_event *find_counter(const struct tally_config *config,
						     const struct tally_entry *entry)
{
	const struct tally_config_event *counter = tally_config_find(&config->counters, entry->leaf);

	for (size_t i = 0; !counter && i < config->counters.n; i++)
		if (strcasecmp(config->counters.items[i].leaf, entry->leaf) == 0)
			counter = &config->counters.items[i];
	return counter;
}

static bool is_in_some_pmu_section(const struct tally_syntax *syntax, const struct tally_entry *entry)
{
	for (size_t i = 0; i < syntax->sections.n; i++) {
		const struct tally_section *section = &syntax->sections.items[i];

		for (size_t j = 0; section->kind == TALLY_SECTION_PMUS && j < section->entries.n; j++)
			if (strcasecmp(section->entries.items[j].leaf, entry->leaf) == 0)
				return true;
	}
	return false;
}

/* -ENXIO if the event belongs to another machine's section, which is no error. */
static MUST_CHECK int explain_missing(struct tally_apply *apply, const struct tally_entry *entry,
				      struct tally_err *err)
{
	const tally_config_events *counters = &apply->config->counters;
	struct tally_suggest suggest = { .wrong = entry->name.text };

	if (is_in_some_pmu_section(apply->syntax, entry))
		return tally_fail(err, -ENXIO, "%s is in a section that is not used here", entry->name.text);
	tally_err_set(err, -ENOENT,
		      "%s (line %u) is not counted; list it in a PMU's section or under [dynamic]",
		      entry->name.text, entry->name.at.line);
	for (size_t i = 0; i < counters->n; i++)
		tally_suggest_offer(&suggest, counters->items[i].typed);
	tally_suggest_append(&suggest, err);
	return -ENOENT;
}

static MUST_CHECK int find_scale(struct tally_apply *apply, const struct tally_entry *entry,
				 const struct tally_event *event, double *out, struct tally_err *err)
{
	struct tally_cpuset cpus;

	tally_event_cpus(event, &cpus);
	if (entry->cpu_choice == TALLY_ON_ONE_CPU && event->parts.items[0].kind != TALLY_KIND_UNCORE &&
	    (tally_cpuset_count(&cpus) > 1 || !tally_cpuset_has(&cpus, (int)entry->cpu)))
		return tally_fail(
			err, -EINVAL,
			"%d on line %u is a CPU, and %s has another placement; for a scale, write %d.0",
			(int)entry->cpu, entry->name.at.line, entry->name.text, (int)entry->cpu);
	*out = entry->perf_scale ? event->scale : entry->scale;
	if (entry->perf_scale && event->scale == 1 &&
	    !tally_natives_sysfs_scale(tally_catalog_natives(apply->catalog), &event->parts.items[0], out))
		return tally_fail(err, -EINVAL, "sysfs has no scale for %s; replace perf_scale by a number",
				  entry->name.text);
	return 0;
}

static size_t count_cpus(const struct tally_event *event)
{
	struct tally_cpuset cpus;

	tally_event_cpus(event, &cpus);
	return tally_cpuset_count(&cpus);
}

static MUST_CHECK int add_term(struct tally_apply *apply, const struct tally_entry *entry,
			       struct tally_config_derived *derived, struct tally_err *err)
{
	const struct tally_config_event *counters = apply->config->counters.items;
	const struct tally_config_event *counter = find_counter(apply->config, entry);

	if (!counter)
		return explain_missing(apply, entry, err);
	if (!counter->event)
		return tally_fail(err, -ENODEV, "%s on line %u is refused", counter->typed, counter->line);

	const struct tally_config_event *first =
		derived->terms.n > 0 ? &counters[derived->terms.items[0].counter] : counter;
	struct tally_derived_term term = { .counter = (size_t)(counter - counters) };

	if (count_cpus(first->event) != count_cpus(counter->event))
		return tally_fail(
			err, -EINVAL, "%s counts on %zu CPUs and %s on %zu; give them one placement",
			first->typed, count_cpus(first->event), counter->typed, count_cpus(counter->event));
	if (find_scale(apply, entry, counter->event, &term.scale, err) < 0)
		return -EINVAL;
	return tally_report_result(&apply->report, tally_list_push(&derived->terms, term)) < 0
		       ? tally_no_memory(err)
		       : 0;
}

/* On failure err tells of the first alternative that is meant for this machine, if there is one. */
static MUST_CHECK int choose(struct tally_apply *apply, const struct tally_section *section,
			     struct tally_config_derived *derived, struct tally_err *err)
{
	const struct tally_entry *entries = section->entries.items;

	if (section->has_errors || section->entries.n == 0)
		return tally_fail(err, -EINVAL, "%s",
				  section->has_errors ? "one of its lines has an error"
						      : "it lists no events");
	err->code = -ENXIO;
	for (size_t i = 0; i < section->entries.n;) {
		unsigned alternative = entries[i].alternative;
		struct tally_err why;
		int rc = 0;

		for (; i < section->entries.n && entries[i].alternative == alternative; i++)
			rc = rc ?: add_term(apply, &entries[i], derived, &why);
		if (rc == 0)
			return 0;
		derived->terms.n = 0;
		if (err->code == -ENXIO)
			*err = why;
	}
	return err->code;
}

static const char *name_problem(const struct tally_config *config, const char *leaf)
{
	if (strcmp(leaf, "active") == 0 || strncmp(leaf, "active.", 7) == 0)
		return "perfevent.derived.active is the number of derived events";
	for (size_t i = 0; i < config->derived.n; i++)
		if (strcmp(config->derived.items[i].leaf, leaf) == 0)
			return "an earlier derived event has the same metric name";
	return NULL;
}

/* Whether the config should have it, counted or refused. */
static bool settle(struct tally_apply *apply, const struct tally_section *section,
		   struct tally_config_derived *derived)
{
	struct tally_report *report = &apply->report;
	const char *name = section->names.items[0].text;
	struct tally_err why;
	int rc = choose(apply, section, derived, &why);
	const char *problem = name_problem(apply->config, derived->leaf);

	if (rc == -ENXIO) {
		tally_report(report, TALLY_NOTE, section->at, "[%s:derived] is skipped: %s", name, why.text);
		return false;
	}
	if (problem) {
		tally_report(report, TALLY_REFUSAL, section->at, "[%s:derived]: %s; rename it", name,
			     problem);
		return false;
	}
	if (rc < 0) {
		tally_report(report, TALLY_REFUSAL, section->at, "[%s:derived]: %s", name, why.text);
		derived->refusal = tally_report_allocated(report, strdup(why.text));
	}
	return !report->out_of_memory;
}

void tally_apply_derived(struct tally_apply *apply)
{
	for (size_t i = 0; i < apply->syntax->sections.n; i++) {
		const struct tally_section *section = &apply->syntax->sections.items[i];

		if (section->kind != TALLY_SECTION_DERIVED || !tally_apply_has_room(apply, section->at))
			continue;

		struct tally_config_derived derived = { .line = section->at.line };

		derived.leaf = tally_report_allocated(&apply->report,
						      tally_metric_leaf(section->names.items[0].text));
		if (derived.leaf && settle(apply, section, &derived) &&
		    tally_report_result(&apply->report, tally_list_push(&apply->config->derived, derived)) ==
			    0)
			continue;
		free(derived.leaf);
		free(derived.terms.items);
		free(derived.refusal);
	}
}
