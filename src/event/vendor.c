/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/vendor.h"

#include "base/text.h"
#include "event/boxes.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const struct tally_vendor_events no_memory = { .error = { -ENOMEM, "out of memory" } };

static const struct tally_vendor_events *loaded(struct tally_natives *natives)
{
	if (!natives->vendor)
		natives->vendor = tally_vendor_load(natives, false);
	return natives->vendor ? natives->vendor : &no_memory;
}

const char *tally_vendor_error(struct tally_natives *natives)
{
	return loaded(natives)->error.code ? loaded(natives)->error.text : NULL;
}

bool tally_vendor_has_events(struct tally_natives *natives)
{
	return loaded(natives)->events.n > 0 || loaded(natives)->tables.n > 0;
}

const struct tally_table_metric *tally_natives_metric(struct tally_natives *natives, size_t index)
{
	if (!natives->metrics)
		natives->metrics = tally_vendor_load(natives, true);
	return natives->metrics && index < natives->metrics->metrics.n
		       ? &natives->metrics->metrics.items[index]
		       : NULL;
}

/* Adds the tables' events of that name, or all for NULL, to a list. */
static MUST_CHECK int take_from_tables(struct tally_natives *natives, const char *name,
				       struct tally_vendor_events *into)
{
	struct tally_vendor_events *vendor = natives->vendor;
	struct tally_err error;

	for (size_t i = 0; i < vendor->tables.n; i++) {
		int rc = tally_table_take(into, natives->machine, &vendor->tables.items[i], name, &error);

		if (rc == -ENOMEM)
			return rc;
		if (rc < 0 && !vendor->error.code) {
			tally_log(natives->ctx, TALLY_LOG_WARNING, "%s; its events are skipped", error.text);
			vendor->error = error;
		}
	}
	return 0;
}

struct tally_vendor_events *tally_vendor_all(struct tally_natives *natives)
{
	struct tally_vendor_events *all = loaded(natives) == &no_memory ? NULL : calloc(1, sizeof(*all));

	if (all && take_from_tables(natives, NULL, all) == 0)
		return all;
	tally_vendor_free(all);
	return NULL;
}

/* Makes sure that the list of events has all of that name. */
static MUST_CHECK int fetch(struct lookup *lookup, const char *name)
{
	if (loaded(lookup->natives) == &no_memory)
		return tally_no_memory(lookup->err);

	struct tally_vendor_events *vendor = lookup->natives->vendor;
	size_t before = vendor->events.n;

	for (size_t i = before; i-- > 0 && vendor->events.items[i].from_table;)
		if (strcasecmp(vendor->events.items[i].name, name) == 0)
			return 0;
	if (!*name || take_from_tables(lookup->natives, name, vendor) == 0)
		return 0;
	while (vendor->events.n > before) /* some kinds of core would pass for all */
		free((char *)vendor->events.items[--vendor->events.n].name);
	return tally_no_memory(lookup->err);
}

static bool is_on(const struct tally_machine *machine, const struct tally_vendor_event *event,
		  const struct tally_pmu *pmu)
{
	const struct tally_pmu *box = tally_vendor_next_pmu(machine, event, NULL);

	while (box && box != pmu)
		box = tally_vendor_next_pmu(machine, event, box);
	return box != NULL;
}

static MUST_CHECK int apply(struct lookup *lookup, const struct tally_vendor_event *event,
			    struct tally_terms *terms, struct tally_alias *alias)
{
	struct tally_err error;

	if (*event->refusal)
		return tally_fail(lookup->err, -EINVAL, "%s", event->refusal);
	if (tally_terms_apply(terms, event->terms, &error) < 0)
		return tally_fail(lookup->err, error.code, "this kernel cannot program the vendor's %s: %s",
				  event->terms, error.text);
	*alias = (struct tally_alias){
		.name = event->name, .terms = event->terms, .unit = event->unit, .scale = event->scale
	};
	return tally_lookup_describe(lookup, event->description);
}

int tally_vendor_apply(struct lookup *lookup, const char *name, struct tally_terms *terms,
		       struct tally_alias *alias)
{
	if (fetch(lookup, name) < 0)
		return -ENOMEM;

	const struct tally_vendor_events *vendor = lookup->natives->vendor;

	for (size_t i = 0; i < vendor->events.n; i++) {
		const struct tally_vendor_event *event = &vendor->events.items[i];

		if (strcasecmp(event->name, name) == 0 && is_on(lookup->machine, event, terms->pmu)) {
			int rc = apply(lookup, event, terms, alias);

			return rc < 0 ? rc : 1;
		}
	}
	return 0;
}

/* Whether name starts with the event, whose dots may be written as libpfm4's colons. */
static bool starts_with_event(const char *name, const char *event)
{
	for (; *event; name++, event++)
		if (tolower((unsigned char)*name) != tolower((unsigned char)*event) &&
		    !(*name == ':' && *event == '.'))
			return false;
	return !*name || *name == ':';
}

/* libpfm4's c=N, e, i and t, Intel's cN, e1 and i1, or a field of the PMU. 0 for another word. */
static MUST_CHECK int apply_word(struct tally_terms *terms, const char *word, struct tally_err *err)
{
	const char *threshold = tally_terms_has_field(terms, "cmask") ? "cmask" : "thresh";
	const char *field = *word == 'c' ? threshold : *word == 'e' ? "edge" : *word == 'i' ? "inv" : NULL;
	char term[NAME_SIZE + 8];

	if (*word == 't') /* libpfm4's word for either */
		field = terms->pmu->class == TALLY_PMU_CORE ? "any" : threshold;

	if (field && (!word[1] || word[1] == '=' || isdigit((unsigned char)word[1])))
		snprintf(term, sizeof(term), "%s=%s", field, word[1] ? word + 1 + (word[1] == '=') : "1");
	else
		snprintf(term, sizeof(term), "%s", word);

	size_t key_length = strcspn(term, "=");
	char after_key = term[key_length];

	term[key_length] = '\0';
	if (!tally_terms_has_field(terms, term))
		return 0;
	term[key_length] = after_key;
	return tally_terms_apply(terms, term, err) < 0 ? -EINVAL : 1;
}

static MUST_CHECK int add_on_pmu(struct lookup *lookup, const struct tally_vendor_event *event,
				 const struct tally_pmu *pmu, const char *words)
{
	struct tally_terms terms = tally_terms_start(lookup->machine, pmu);
	struct tally_alias alias;
	char copy[NAME_SIZE], *rest = copy;
	int rc = apply(lookup, event, &terms, &alias);

	snprintf(copy, sizeof(copy), "%s", words);
	for (char *word; rc >= 0 && (word = strsep(&rest, ":"));) {
		rc = *word ? apply_word(&terms, word, lookup->err) : 1;
		if (rc == 0)
			rc = tally_modifiers_parse(&lookup->modifiers, word, tally_modifier_any, lookup->err);
	}
	return rc < 0 ? rc : tally_lookup_add_alias(lookup, &terms, &alias);
}

static size_t longest_match(const struct tally_vendor_event *events, size_t n, const char *name)
{
	size_t longest = 0;

	for (size_t i = 0; i < n; i++)
		if (starts_with_event(name, events[i].name))
			longest = TALLY_MAX(longest, strlen(events[i].name));
	return longest;
}

int tally_vendor_resolve_among(struct lookup *lookup, const struct tally_vendor_event *events, size_t n,
			       const char *name)
{
	size_t length = longest_match(events, n, name);
	const struct tally_vendor_event *absent = NULL;
	bool found = false;
	int rc;

	/* Each kind of core has its own entry. Where files repeat one, the first counts. */
	for (size_t i = 0; length > 0 && i < n; i++) {
		const struct tally_vendor_event *event = &events[i];

		if (strlen(event->name) != length || !starts_with_event(name, event->name))
			continue;
		absent = event;
		for (const struct tally_pmu *pmu = NULL;
		     (pmu = tally_vendor_next_pmu(lookup->machine, event, pmu)); found = true)
			if (!tally_lookup_counts_on(lookup, pmu) &&
			    (rc = add_on_pmu(lookup, event, pmu, name + length)) < 0)
				return rc;
	}
	if (found || !absent)
		return found ? 0 : NOT_MINE;
	if (absent->revisions && *absent->revisions)
		return tally_fail(lookup->err, -ENODEV,
				  "it needs a PMU %s whose identifier is %s, and this machine has none",
				  absent->pmu, absent->revisions);
	return tally_starts_with(absent->pmu, "cpu") && !tally_machine_has_core_pmu(lookup->machine)
		       ? tally_lookup_no_core_pmu(lookup)
		       : tally_lookup_no_pmu(lookup, absent->pmu);
}

int tally_resolve_vendor(struct lookup *lookup, char *name)
{
	char start[NAME_SIZE];

	/* Any colon may end the event's name, or stand for a dot in it. */
	for (size_t i = 0; i == 0 || name[i - 1]; i++) {
		start[i] = '\0';
		if ((!name[i] || name[i] == ':') && fetch(lookup, start) < 0)
			return -ENOMEM;
		start[i] = (char)(name[i] == ':' ? '.' : name[i]);
	}

	const struct tally_vendor_events *vendor = lookup->natives->vendor;

	return tally_vendor_resolve_among(lookup, vendor->events.items, vendor->events.n, name);
}

int tally_resolve_perf_spelling(struct lookup *lookup, char *name)
{
	char head[NAME_SIZE];

	if (!tally_is_perf_spelling(name))
		return NOT_MINE;
	snprintf(head, sizeof(head), "%.*s", (int)strcspn(name, ":"), name);
	if (fetch(lookup, head) < 0)
		return -ENOMEM;

	const struct tally_vendor_events *vendor = lookup->natives->vendor;

	return longest_match(vendor->events.items, vendor->events.n, head) == strlen(head)
		       ? tally_resolve_vendor(lookup, name)
		       : NOT_MINE;
}

static bool is_listed(const struct tally_machine *machine, const struct tally_vendor_event *event)
{
	return !*event->refusal && tally_vendor_next_pmu(machine, event, NULL);
}

static bool lists_name(const struct tally_machine *machine, const struct tally_vendor_event *events, size_t n,
		       const char *name)
{
	while (n-- > 0)
		if (strcmp(events[n].name, name) == 0 && is_listed(machine, &events[n]))
			return true;
	return false;
}

/* The first n events of a list, but for those among the first n_own of own. */
static void list_events(const struct lister *lister, const struct tally_vendor_event *events, size_t n,
			const struct tally_vendor_event *own, size_t n_own)
{
	const struct tally_machine *machine = lister->natives->machine;

	for (size_t i = 0; i < n; i++)
		if (lister->for_suggestions ||
		    (is_listed(machine, &events[i]) && !lists_name(machine, events, i, events[i].name) &&
		     !lists_name(machine, own, n_own, events[i].name)))
			tally_list_event(lister, "vendor", events[i].name, events[i].description);
}

static int suggest_name(void *lister, const char *name, size_t name_length, const char *entry, size_t length)
{
	char whole[NAME_SIZE];

	snprintf(whole, sizeof(whole), "%.*s", (int)name_length, name);
	tally_list_event(lister, "vendor", whole, NULL);
	return 0;
}

void tally_list_vendor(const struct lister *lister)
{
	const struct tally_vendor_events *vendor = loaded(lister->natives);
	size_t n_own = 0;

	while (n_own < vendor->events.n && !vendor->events.items[n_own].from_table)
		n_own++;
	list_events(lister, vendor->events.items, n_own, NULL, 0);
	/* A suggestion needs only the names, and a damaged table only costs the suggestion. */
	for (size_t i = 0; lister->for_suggestions && i < vendor->tables.n; i++)
		tally_ignore(tally_table_search(vendor->tables.items[i].path, NULL, suggest_name,
						(void *)lister, NULL));
	if (lister->for_suggestions || vendor->tables.n == 0)
		return;

	struct tally_vendor_events *all = tally_vendor_all(lister->natives);

	if (all)
		list_events(lister, all->events.items, all->events.n, vendor->events.items, n_own);
	else
		tally_log(lister->natives->ctx, TALLY_LOG_WARNING,
			  "out of memory; the event tables are not listed");
	tally_vendor_free(all);
}
