/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The lists of events that a config's sections add to. */
#include "config/apply.h"

#include "config/cpu_choice.h"

#include <stdlib.h>
#include <string.h>

/* Each takes milliseconds, and a file meant for another CPU must not keep the agent from answering. */
#define MOST_SUGGESTIONS 50

const struct tally_config_event *tally_config_find(const tally_config_events *list, const char *leaf)
{
	for (size_t i = 0; i < list->n; i++)
		if (strcmp(list->items[i].leaf, leaf) == 0)
			return &list->items[i];
	return NULL;
}

static void free_event(struct tally_config_event *item)
{
	tally_event_unref(item->event);
	free(item->typed);
	free(item->leaf);
	free(item->refusal);
}

void tally_config_events_free(tally_config_events *list)
{
	for (size_t i = 0; i < list->n; i++)
		free_event(&list->items[i]);
	free(list->items);
}

bool tally_apply_has_room(struct tally_apply *apply, struct tally_position at)
{
	if (apply->n_events == TALLY_MAX_EVENTS)
		tally_report(&apply->report, TALLY_SYNTAX_ERROR, at,
			     "more than %d events apply to this machine, the limit; remove some",
			     TALLY_MAX_EVENTS);
	return apply->n_events++ < TALLY_MAX_EVENTS;
}

static MUST_CHECK int look_up(struct tally_catalog *catalog, const char *name, bool native,
			      struct tally_event **out, struct tally_err *why)
{
	return native ? tally_catalog_resolve_native(catalog, name, out, why)
		      : tally_catalog_resolve(catalog, name, out, why);
}

int tally_apply_look_up(struct tally_apply *apply, const char *name, bool native, struct tally_event **out,
			struct tally_err *why)
{
	int rc = look_up(apply->catalog, name, native, out, apply->n_unknown < MOST_SUGGESTIONS ? why : NULL);

	if (rc < 0 && why && apply->n_unknown >= MOST_SUGGESTIONS)
		rc = rc == -ENOENT ? tally_fail(why, rc,
						"unknown event; 'pmtally check %s' finds the nearest", name)
				   : look_up(apply->catalog, name, native, out, why);
	apply->n_unknown += rc == -ENOENT && why;
	return tally_report_result(&apply->report, rc);
}

struct tally_event *tally_apply_resolve(struct tally_apply *apply, const char *name, struct tally_err *why)
{
	const struct tally_entry everywhere = { .cpu_choice = TALLY_ON_EVERY_CPU };
	AUTO_EVENT struct tally_event *event = NULL;

	if (tally_apply_look_up(apply, name, false, &event, why) < 0 ||
	    tally_choose_cpus(event, &everywhere, 0, tally_catalog_machine(apply->catalog),
			      &apply->config->settings.excluded_cpus, why) < 0)
		return NULL;
	return tally_event_ref(event);
}

/* Warns if an event counts otherwise than under libpfm4, or one uncore PMU of several. */
static void report_remark(struct tally_apply *apply, const struct tally_word *typed,
			  const struct tally_event *event)
{
	AUTO_BUF struct tally_buf remark = { 0 };
	int rc = tally_natives_remark(tally_catalog_natives(apply->catalog), event, &remark);

	if (tally_report_result(&apply->report, rc) == 0 && remark.length > 0)
		tally_report(&apply->report, TALLY_WARNING, typed->at, "%s: %s", typed->text, remark.text);
}

static bool repeats(const struct tally_config_event *first, const char *typed,
		    const struct tally_event *event)
{
	if (first->event && event)
		return tally_event_same(first->event, event);
	return !first->event && !event && strcmp(first->typed, typed) == 0;
}

/* Names often come back in their own errors, and once is enough. */
static void report_refusal(struct tally_report *report, const struct tally_word *typed, const char *why)
{
	bool named = strstr(why, typed->text);

	tally_report(report, TALLY_REFUSAL, typed->at, "%s%s%s", named ? "" : typed->text, named ? "" : ": ",
		     why);
}

void tally_apply_add(struct tally_apply *apply, tally_config_events *list, const struct tally_word *typed,
		     const char *leaf, struct tally_event *event, const struct tally_err *why)
{
	struct tally_report *report = &apply->report;
	const struct tally_config_event *first = tally_config_find(list, leaf);
	struct tally_config_event item = { .line = typed->at.line, .event = event };
	struct tally_err taken;

	if (first && repeats(first, typed->text, event)) {
		tally_report(report, TALLY_NOTE, typed->at, "%s repeats line %u, and is counted once",
			     typed->text, first->line);
		tally_event_unref(event);
		return;
	}
	if (first && event) {
		tally_err_set(
			&taken, -EEXIST,
			"its metric name, %.200s, is taken by a different event or placement on line %u; "
			"remove one, or spell it another way, as with :cpu=N",
			leaf, first->line);
		why = &taken;
		tally_event_unref(event);
		item.event = NULL;
	}
	if (item.event && typed->at.line)
		report_remark(apply, typed, item.event);
	if (!item.event) {
		report_refusal(report, typed, why->text);
		item.refusal = tally_report_allocated(report, strdup(why->text));
	}
	item.typed = tally_report_allocated(report, strdup(typed->text));
	item.leaf = tally_report_allocated(report, strdup(leaf));
	if (report->out_of_memory || tally_report_result(report, tally_list_push(list, item)) < 0)
		free_event(&item);
}
