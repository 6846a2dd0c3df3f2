/* SPDX-License-Identifier: GPL-2.0-or-later */
/* [cgroup "PATTERN"] and [jobs], whose events are served below tally.cgroup. */
#include "config/apply.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

static bool names_absent_pmu(const struct tally_apply *apply, const char *name)
{
	const char *slash = strchr(name, '/');
	char pmu[64];

	if (!slash)
		return strstr(name, "::");
	snprintf(pmu, sizeof(pmu), "%.*s", (int)(slash - name), name);
	return !tally_machine_find_pmu(tally_catalog_machine(apply->catalog), pmu);
}

static bool is_machine_wide(const struct tally_event *event, const char **pmu)
{
	for (size_t i = 0; i < event->parts.n; i++) {
		*pmu = event->parts.items[i].pmu;
		if (event->parts.items[i].system_only)
			return true;
	}
	return false;
}

static void add_cgroup_event(struct tally_apply *apply, const struct tally_entry *entry,
			     tally_config_events *list)
{
	const struct tally_named *named = tally_preset_find(entry->name.text);
	struct tally_err why;
	const char *pmu;
	struct tally_event *event = tally_apply_resolve(apply, entry->name.text, &why);

	/* Like a section for another CPU, so that one config suits a mixed cluster. */
	if (!event && why.code == -ENODEV && names_absent_pmu(apply, entry->name.text)) {
		tally_report(&apply->report, TALLY_NOTE, entry->name.at, "%s is skipped: %s",
			     entry->name.text, why.text);
		return;
	}
	if (!named)
		named = tally_catalog_find_portable(apply->catalog, entry->name.text);
	if (event && is_machine_wide(event, &pmu)) {
		tally_err_set(&why, -EINVAL,
			      "the PMU %s cannot count for a cgroup; count it system-wide instead", pmu);
		tally_event_unref(event);
		event = NULL;
	}
	tally_apply_add(apply, list, &entry->name, named ? named->name : entry->leaf, event, &why);
}

/* Sections with the same pattern are one. NULL if memory ran out. */
static struct tally_config_cgroup *cgroup_for(struct tally_apply *apply, const struct tally_section *section)
{
	struct tally_config *config = apply->config;
	const char *pattern = section->names.n > 0 ? section->names.items[0].text : "[jobs]";

	for (size_t i = 0; i < config->cgroups.n; i++)
		if (strcmp(config->cgroups.items[i].pattern, pattern) == 0)
			return &config->cgroups.items[i];

	struct tally_config_cgroup cgroup = { .pattern = strdup(pattern),
					      .is_jobs = section->names.n == 0,
					      .line = section->at.line };

	if (cgroup.pattern && tally_list_push(&config->cgroups, cgroup) == 0)
		return &config->cgroups.items[config->cgroups.n - 1];
	free(cgroup.pattern);
	return tally_report_allocated(&apply->report, NULL);
}

static void add_the_nodes_own(struct tally_apply *apply, const struct tally_section *section)
{
	struct tally_config_cgroup *jobs = cgroup_for(apply, section);
	const char *pmu;

	for (size_t i = 0; jobs && i < apply->config->portable.n; i++) {
		const struct tally_config_event *own = &apply->config->portable.items[i];

		if (own->event && tally_starts_with(own->leaf, "cpu.") &&
		    !is_machine_wide(own->event, &pmu) && !tally_config_find(&jobs->events, own->leaf) &&
		    tally_apply_has_room(apply, section->at))
			tally_apply_add(apply, &jobs->events, &(struct tally_word){ own->leaf, section->at },
					own->leaf, tally_event_ref(own->event), NULL);
	}
	if (jobs && jobs->events.n == 0)
		tally_report(&apply->report, TALLY_WARNING, section->at,
			     "this section counts nothing; list events below it, or put \"default\" under "
			     "[portable]");
}

static void load_layouts(struct tally_apply *apply)
{
	struct tally_config *config = apply->config;
	struct tally_position at = { config->cgroups.items[0].line, 1 };
	struct tally_err err;

	if (tally_report_result(&apply->report,
				tally_layouts_load(tally_default_data_path(), &config->layouts, &err)) < 0)
		tally_report(&apply->report, TALLY_WARNING, at, "%s; the rest of that file is ignored",
			     err.text);
	else if (config->layouts.n == 0)
		tally_report(&apply->report, TALLY_WARNING, at,
			     "no scheduler is known, because there is no " TALLY_LAYOUTS_FILE " in %s",
			     tally_default_data_path());
}

void tally_apply_cgroups(struct tally_apply *apply)
{
	for (size_t i = 0; i < apply->syntax->sections.n; i++) {
		const struct tally_section *section = &apply->syntax->sections.items[i];

		if (section->kind != TALLY_SECTION_CGROUP)
			continue;
		if (section->entries.n == 0 && section->names.n == 0)
			add_the_nodes_own(apply, section);
		else if (section->entries.n == 0)
			tally_report(&apply->report, TALLY_WARNING, section->at,
				     "this section counts nothing; list events below it, such as cpu_clock");
		for (size_t j = 0; j < section->entries.n; j++) {
			const struct tally_entry *entry = &section->entries.items[j];
			struct tally_config_cgroup *cgroup = tally_apply_has_room(apply, entry->name.at)
								     ? cgroup_for(apply, section)
								     : NULL;

			if (cgroup)
				add_cgroup_event(apply, entry, &cgroup->events);
		}
	}
	if (apply->config->cgroups.n > 0)
		load_layouts(apply);
}
