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
		natives->vendor = tally_vendor_load(natives);
	return natives->vendor ? natives->vendor : &no_memory;
}

const char *tally_vendor_error(struct tally_natives *natives)
{
	return loaded(natives)->error.code ? loaded(natives)->error.text : NULL;
}

bool tally_vendor_has_events(struct tally_natives *natives)
{
	return loaded(natives)->events.n > 0;
}

static bool is_on(const struct tally_machine *machine, const struct tally_vendor_event *event,
		  const struct tally_pmu *pmu)
{
	struct tally_boxes boxes = tally_boxes_match(machine, event->pmu);
	const struct tally_pmu *box = tally_boxes_next(&boxes, NULL);

	while (box && box != pmu)
		box = tally_boxes_next(&boxes, box);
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
	const struct tally_vendor_events *vendor = loaded(lookup->natives);

	if (vendor == &no_memory)
		return tally_no_memory(lookup->err);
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

/* libpfm4's c=N, e and i, Intel's cN, e1 and i1, or a field of the PMU. 0 for another word. */
static MUST_CHECK int apply_word(struct tally_terms *terms, const char *word, struct tally_err *err)
{
	const char *threshold = tally_terms_has_field(terms, "cmask") ? "cmask" : "thresh";
	const char *field = *word == 'c' ? threshold : *word == 'e' ? "edge" : *word == 'i' ? "inv" : NULL;
	char term[NAME_SIZE + 8];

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
	const char *absent = NULL;
	bool found = false;
	int rc;

	/* Each kind of core has its own entry. Where files repeat one, the first counts. */
	for (size_t i = 0; length > 0 && i < n; i++) {
		const struct tally_vendor_event *event = &events[i];

		if (strlen(event->name) != length || !starts_with_event(name, event->name))
			continue;

		struct tally_boxes boxes = tally_boxes_match(lookup->machine, event->pmu);

		absent = event->pmu;
		for (const struct tally_pmu *pmu = NULL; (pmu = tally_boxes_next(&boxes, pmu)); found = true)
			if (!tally_lookup_counts_on(lookup, pmu) &&
			    (rc = add_on_pmu(lookup, event, pmu, name + length)) < 0)
				return rc;
	}
	if (found || !absent)
		return found ? 0 : NOT_MINE;
	return tally_starts_with(absent, "cpu") && !tally_machine_has_core_pmu(lookup->machine)
		       ? tally_lookup_no_core_pmu(lookup)
		       : tally_lookup_no_pmu(lookup, absent);
}

int tally_resolve_vendor(struct lookup *lookup, char *name)
{
	const struct tally_vendor_events *vendor = loaded(lookup->natives);

	if (vendor == &no_memory)
		return tally_no_memory(lookup->err);
	return tally_vendor_resolve_among(lookup, vendor->events.items, vendor->events.n, name);
}

static bool is_repeated(const struct tally_vendor_events *vendor, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (strcmp(vendor->events.items[i].name, vendor->events.items[index].name) == 0)
			return true;
	return false;
}

void tally_list_vendor(const struct lister *lister)
{
	const struct tally_vendor_events *vendor = loaded(lister->natives);

	for (size_t i = 0; i < vendor->events.n; i++) {
		const struct tally_vendor_event *event = &vendor->events.items[i];

		if (!lister->for_suggestions) {
			struct tally_boxes boxes = tally_boxes_match(lister->natives->machine, event->pmu);

			if (*event->refusal || !tally_boxes_next(&boxes, NULL) || is_repeated(vendor, i))
				continue;
		}
		tally_list_event(lister, "vendor", event->name, event->description);
	}
}
