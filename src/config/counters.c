/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sections behind perfevent.hwcounters.*: which of them apply, and where their events count. */
#include "config/apply.h"

#include "config/cpu_choice.h"
#include "event/boxes.h"
#include "event/list.h"

#include <stdio.h>
#include <string.h>

#define MOST_NAMED 12

/* How many events have had each placement so far. */
struct turns {
	size_t taken[TALLY_ON_ONE_CPU + 1];
};

static MUST_CHECK int resolve_name(struct tally_apply *apply, const struct tally_section *section,
				   const char *name, struct tally_event **out, struct tally_err *err)
{
	/* Under [dynamic], cpu.cache_misses is the kernel's event, not the portable metric. */
	return tally_apply_look_up(apply, name, section->kind == TALLY_SECTION_DYNAMIC && strchr(name, '.'),
				   out, err);
}

static MUST_CHECK int resolve_entry(struct tally_apply *apply, const struct tally_section *section,
				    const struct tally_entry *entry, struct tally_event **out,
				    struct tally_err *err)
{
	const char *name = entry->spelling ? entry->spelling : entry->name.text;
	int rc = resolve_name(apply, section, name, out, err);
	char bound[2 * TALLY_MAX_EVENT_NAME];

	if (rc < 0 || entry->cpu_choice != TALLY_ON_ONE_CPU ||
	    !tally_part_has_own_cpus(&(*out)->parts.items[0]))
		return rc;
	/* The number then picks the package, die or cache that holds that CPU. */
	tally_event_unref(*out);
	*out = NULL;
	snprintf(bound, sizeof(bound), "%s:cpu=%d", name, (int)entry->cpu);
	return resolve_name(apply, section, bound, out, err);
}

static void warn_of_excluded_homes(struct tally_apply *apply, const struct tally_entry *entry,
				   const struct tally_event *event)
{
	for (size_t i = 0; i < event->parts.n; i++) {
		struct tally_cpuset lost = event->parts.items[i].cpus;

		tally_cpuset_intersect(&lost, &apply->config->settings.excluded_cpus);
		if (tally_part_has_own_cpus(&event->parts.items[i]) && tally_cpuset_next(&lost, -1) >= 0) {
			tally_report(&apply->report, TALLY_WARNING, entry->name.at,
				     "%s skips what only CPU %d can count; remove that CPU from exclude_cpus",
				     entry->name.text, tally_cpuset_next(&lost, -1));
			return;
		}
	}
}

static bool is_round_robin(const struct tally_entry *entry)
{
	return entry->cpu_choice == TALLY_ON_NEXT_CPU || entry->cpu_choice == TALLY_ON_NEXT_OF_NODES;
}

/* An earlier round-robin line of the section that says the same, whose turn this one would not share. */
static const struct tally_entry *earlier_twin(const struct tally_section *section,
					      const struct tally_entry *entry)
{
	for (const struct tally_entry *other = section->entries.items; other < entry; other++)
		if (other->cpu_choice == entry->cpu_choice && !other->spelling && !entry->spelling &&
		    strcmp(other->name.text, entry->name.text) == 0)
			return other;
	return NULL;
}

/* The event on its CPUs, or NULL. */
static struct tally_event *place_entry(struct tally_apply *apply, const struct tally_section *section,
				       const struct tally_entry *entry, size_t turn, struct tally_err *why)
{
	AUTO_EVENT struct tally_event *event = NULL;

	if (resolve_entry(apply, section, entry, &event, why) < 0)
		return NULL;
	warn_of_excluded_homes(apply, entry, event);
	if (tally_choose_cpus(event, entry, turn, tally_catalog_machine(apply->catalog),
			      &apply->config->settings.excluded_cpus, why) < 0)
		return NULL;
	return tally_event_ref(event);
}

static void add_members(struct tally_apply *apply, const struct tally_section *section,
			const struct tally_entry *entry, size_t turn, const tally_event_list *members)
{
	struct tally_report *report = &apply->report;
	AUTO_FREE struct tally_event **events =
		tally_report_allocated(report, tally_array_new(members->n, sizeof(struct tally_event *)));
	AUTO_FREE struct tally_err *whys =
		tally_report_allocated(report, tally_array_new(members->n, sizeof(*whys)));
	struct tally_entry member = *entry;
	struct tally_err of_group = { 0 };

	if (!events || !whys)
		return;
	for (size_t i = 0; i < members->n; i++) {
		member.name.text = members->items[i].name;
		events[i] = place_entry(apply, section, &member, turn, &whys[i]);
		whys[i].code = events[i] ? 0 : -EINVAL;
	}
	if (!members->items[0].is_weak)
		tally_ignore(tally_report_result(
			report, tally_events_join(events, members->items, members->n, &of_group)));
	for (size_t i = 0; i < members->n; i++) {
		char *leaf = tally_report_allocated(report, tally_metric_leaf(members->items[i].name));

		member.name.text = members->items[i].name;
		if (leaf && (i == 0 || tally_apply_has_room(apply, entry->name.at)))
			tally_apply_add(apply, &apply->config->counters, &member.name, leaf, events[i],
					whys[i].code ? &whys[i] : &of_group);
		else
			tally_event_unref(events[i]);
		free(leaf);
	}
}

/* Each member is a metric of its own. */
static void add_group(struct tally_apply *apply, const struct tally_section *section,
		      const struct tally_entry *entry, size_t turn)
{
	tally_event_list members = { 0 };

	if (tally_report_result(&apply->report, tally_event_list_parse(entry->name.text, &members, NULL)) ==
	    0)
		add_members(apply, section, entry, turn, &members);
	tally_event_list_free(&members);
}

/* One [dynamic] section serves a mixed cluster, so a PMU that this machine lacks is no error. */
static bool is_for_other_machines(const struct tally_apply *apply, const struct tally_section *section,
				  const struct tally_entry *entry, const struct tally_err *why)
{
	const char *name = entry->name.text;
	char pmu[64];

	snprintf(pmu, sizeof(pmu), "%.*s", (int)strcspn(name, "./:"), name);

	struct tally_boxes boxes = tally_boxes_match(tally_catalog_machine(apply->catalog), pmu);

	return section->kind == TALLY_SECTION_DYNAMIC && why->code == -ENODEV && name[strlen(pmu)] == '.' &&
	       !tally_boxes_next(&boxes, NULL);
}

static void add_entry(struct tally_apply *apply, const struct tally_section *section,
		      const struct tally_entry *entry, size_t turn)
{
	const struct tally_entry *twin = is_round_robin(entry) ? earlier_twin(section, entry) : NULL;
	struct tally_err why = { 0 };

	if (entry->cpu_choice == TALLY_ON_EVERY_CPU &&
	    tally_portable_bare(entry->name.text) != entry->name.text) {
		tally_apply_portable_name(apply, &entry->name);
		return;
	}
	if (twin) {
		tally_report(&apply->report, TALLY_NOTE, entry->name.at,
			     "%s repeats line %u, and is counted once", entry->name.text, twin->name.at.line);
		return;
	}
	if (*entry->name.text == '{') {
		add_group(apply, section, entry, turn);
		return;
	}

	struct tally_event *event = place_entry(apply, section, entry, turn, &why);

	if (!event && is_for_other_machines(apply, section, entry, &why))
		tally_report(&apply->report, TALLY_NOTE, entry->name.at, "%s is skipped: %s",
			     entry->name.text, why.text);
	else
		tally_apply_add(apply, &apply->config->counters, &entry->name, entry->leaf, event, &why);
}

/* Like pmdaperfevent, this deals out CPUs from a section's last line upwards, and refused events get a turn.
 */
static void add_section(struct tally_apply *apply, const struct tally_section *section, struct turns *turns)
{
	for (size_t i = 0; i < section->entries.n; i++)
		turns->taken[section->entries.items[i].cpu_choice]++;

	struct turns left = *turns;

	for (size_t i = 0; i < section->entries.n; i++) {
		const struct tally_entry *entry = &section->entries.items[i];

		if (tally_apply_has_room(apply, entry->name.at))
			add_entry(apply, section, entry, --left.taken[entry->cpu_choice]);
	}
}

static bool has_table(struct tally_apply *apply, const char *name)
{
	return tally_report_result(&apply->report, tally_natives_match_pfm_pmu(
							   tally_catalog_natives(apply->catalog), name)) > 0;
}

/* The name in the header that this machine has, or NULL. */
static const char *matching_name(struct tally_apply *apply, const struct tally_section *section)
{
	for (size_t i = 0; i < section->names.n; i++) {
		const struct tally_word *name = &section->names.items[i];
		/* libpfm4's name for Zen 1 before there was a Zen 2 */
		const char *table = tally_word_is(name, "amd64_fam17h") ? "amd64_fam17h_zen1" : name->text;

		if (has_table(apply, name->text) || has_table(apply, table) ||
		    tally_catalog_has_section(apply->catalog, table))
			return name->text;
	}
	return NULL;
}

struct name_list {
	struct tally_buf text;
	size_t n;
};

/* line is 0 for a PMU rather than a section. */
static void list_name(struct name_list *list, const char *name, unsigned line)
{
	const char *before = list->n++ > 0 ? ", " : "";

	if (list->n == MOST_NAMED + 1)
		tally_buf_printf(&list->text, " and more");
	else if (list->n <= MOST_NAMED && line)
		tally_buf_printf(&list->text, "%s[%.40s] on line %u", before, name, line);
	else if (list->n <= MOST_NAMED)
		tally_buf_printf(&list->text, "%s%s", before, name);
}

static void warn_that_none_matches(struct tally_apply *apply, const struct name_list *skipped)
{
	const struct tally_natives *natives = tally_catalog_natives(apply->catalog);
	struct name_list found = { 0 };
	const char *pmu;

	for (size_t i = 0; (pmu = tally_natives_pfm_pmu(natives, i)); i++)
		list_name(&found, pmu, 0);

	tally_report(
		&apply->report, TALLY_WARNING, (struct tally_position){ 0 },
		"no section matches this machine, whose PMUs are %s; skipped %s; add one of these PMUs to a "
		"header, or add a [perf] section, which matches every machine",
		tally_buf_text(&found.text), tally_buf_text(&skipped->text));
	apply->report.out_of_memory |= found.text.failed;
	tally_buf_free(&found.text);
}

static void add_pmu_sections(struct tally_apply *apply, struct turns *turns)
{
	const struct tally_section *used = NULL;
	struct name_list hidden = { 0 }, skipped = { 0 };

	for (size_t i = 0; i < apply->syntax->sections.n; i++) {
		const struct tally_section *section = &apply->syntax->sections.items[i];

		if (section->kind != TALLY_SECTION_PMUS)
			continue;

		const char *name = matching_name(apply, section);

		if (!name) {
			list_name(&skipped, section->names.items[0].text, section->at.line);
		} else if (!used || apply->config->settings.all_sections) {
			used = section;
			add_section(apply, section, turns);
		} else if (section->entries.n > 0) {
			list_name(&hidden, name, section->at.line);
		}
	}
	if (!used && skipped.n > 0)
		warn_that_none_matches(apply, &skipped);
	if (used && hidden.n > 0 && !apply->syntax->sections_chosen)
		tally_report(&apply->report, TALLY_WARNING, used->at,
			     "only [%s] is used, the first section that matches, and not %s; to count them "
			     "too, put "
			     "\"sections all\" under [settings]",
			     matching_name(apply, used), tally_buf_text(&hidden.text));
	apply->report.out_of_memory |= hidden.text.failed || skipped.text.failed;
	tally_buf_free(&hidden.text);
	tally_buf_free(&skipped.text);
}

void tally_apply_counters(struct tally_apply *apply)
{
	const struct tally_section *sections = apply->syntax->sections.items, *top = &sections[0];
	struct turns turns = { 0 };

	if (top->entries.n > 0)
		tally_report(&apply->report, TALLY_WARNING, top->entries.items[0].name.at,
			     "events before any section header are counted on every machine; put [perf] "
			     "above them "
			     "to say so, or a PMU's name in brackets");
	add_pmu_sections(apply, &turns);
	add_section(apply, top, &turns);
	for (size_t i = 0; i < apply->syntax->sections.n; i++)
		if (sections[i].kind == TALLY_SECTION_DYNAMIC)
			add_section(apply, &sections[i], &turns);
}
