/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events named by their PMU: perf's pmu/terms/, perfevent.conf's pmu.event, and a bare sysfs event. */
#include "base/text.h"
#include "event/boxes.h"
#include "event/resolver.h"
#include "event/terms.h"
#include "event/vendor.h"

#include <ctype.h>
#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What stands between the slashes. */
struct body {
	const char *event; /* the term that names an event, or NULL */
	char fields[NAME_SIZE];
};

bool tally_term_is_for_perf(const char *term)
{
	static const char *const keys[] = { "name",	    "period",	   "freq",
					    "metric-id",    "percore",	   "time",
					    "call-graph",   "branch_type", "stack-size",
					    "max-stack",    "nr",	   "overwrite",
					    "no-overwrite", "aux-output",  "aux-sample-size" };
	size_t length = strcspn(term, "=");

	for (size_t i = 0; i < TALLY_COUNT_OF(keys); i++)
		if (strlen(keys[i]) == length && strncmp(term, keys[i], length) == 0)
			return true;
	return false;
}

/* perf's event=NAME is the same as NAME. */
static bool names_event(const char *term)
{
	return tally_starts_with(term, "event=") && isalpha((unsigned char)term[strlen("event=")]);
}

static MUST_CHECK int split_body(struct lookup *lookup, const struct tally_pmu *pmu, char *text,
				 struct body *body)
{
	struct tally_terms terms = tally_terms_start(lookup->machine, pmu);
	size_t used = 0;

	for (char *term; (term = strsep(&text, ","));) {
		char key[NAME_SIZE];
		const char *value = strchr(term, '=');

		snprintf(key, sizeof(key), "%.*s", (int)strcspn(term, "="), term);

		bool is_field = tally_terms_has_field(&terms, key);

		if (!*term || (!is_field && tally_term_is_for_perf(key)))
			continue;
		if (!is_field && value && strcmp(key, "cpu") == 0) {
			if (tally_modifier_place(&lookup->modifiers, term, lookup->err) < 0 ||
			    tally_machine_check_cpu(lookup->machine, lookup->modifiers.cpu, lookup->err) < 0)
				return -EINVAL;
		} else if (names_event(term) && !body->event) {
			body->event = value + 1;
		} else if (is_field || value || body->event) {
			used += (size_t)snprintf(body->fields + used, sizeof(body->fields) - used, "%s,",
						 term);
		} else {
			body->event = term;
		}
	}
	if (!body->event && used == 0)
		return tally_fail(lookup->err, -EINVAL,
				  "there is no event between the slashes; write %s/EVENT/ or %s/event=0xNN/",
				  pmu->name, pmu->name);
	return 0;
}

/* perf's rNNN. */
static bool parse_raw(const char *name, uint64_t *config)
{
	char number[NAME_SIZE + 2];

	if (*name != 'r' && *name != 'R')
		return false;
	snprintf(number, sizeof(number), "%s%s", strncasecmp(name + 1, "0x", 2) == 0 ? "" : "0x", name + 1);
	return tally_parse_u64(number, config) == 0;
}

/* Starts terms off with a named event. 0 if the PMU has none of that name, 1 if it has. */
static MUST_CHECK int find_event(struct lookup *lookup, const char *name, struct tally_terms *terms,
				 struct tally_alias *alias)
{
	int rc = tally_alias_find(lookup->machine, terms->pmu, name, alias, lookup->err);

	if (rc != 0)
		return rc < 0 || tally_terms_apply(terms, alias->terms, lookup->err) < 0 ? -EINVAL : 1;

	/* L1I.MISSES and ITLB.MISS also read as generic cache events. */
	bool vendor_first = strchr(name, '.');

	if (vendor_first && (rc = tally_vendor_apply(lookup, name, terms, alias)) != 0)
		return rc;
	if (tally_generic_encode(lookup->machine, terms->pmu, name, &terms->encoding) ||
	    parse_raw(name, &terms->encoding.config))
		return 1;
	return vendor_first ? 0 : tally_vendor_apply(lookup, name, terms, alias);
}

int tally_lookup_add_alias(struct lookup *lookup, const struct tally_terms *terms,
			   const struct tally_alias *alias)
{
	struct tally_event *event = lookup->event;
	size_t first = event->parts.n;
	int rc = tally_terms_finish(terms, lookup->err);

	if (rc < 0)
		return rc;
	if (first == 0) {
		event->scale = alias->scale;
		snprintf(event->unit, sizeof(event->unit), "%s", alias->unit);
	}
	/* Boxes and kinds of core may differ in scale, and the event has only the first one's. */
	rc = tally_lookup_add(lookup, terms->pmu, terms->encoding,
			      first == 0 ? 1 : alias->scale / event->scale);
	for (size_t i = first; i < event->parts.n; i++) {
		struct tally_part *part = &event->parts.items[i];

		part->gauge = alias->gauge;
		if (alias->per_package) {
			tally_machine_one_per_unit(lookup->machine, TALLY_SCOPE_DIE, &part->cpus);
			part->every_cpu = false;
			part->system_only = true;
		}
	}
	return rc;
}

/* NOT_MINE if the PMU lacks the named event. */
static MUST_CHECK int add_on_pmu(struct lookup *lookup, const struct tally_pmu *pmu, const struct body *body)
{
	struct tally_terms terms = tally_terms_start(lookup->machine, pmu);
	struct tally_alias alias = { .unit = "", .scale = 1 };
	int rc = body->event ? find_event(lookup, body->event, &terms, &alias) : 1;

	if (rc <= 0)
		return rc == 0 ? NOT_MINE : rc;
	if (body->fields[0] && terms.encoding.type != pmu->type)
		return tally_fail(lookup->err, -EINVAL,
				  "'%s' is a generic event, which takes no fields; give its event code",
				  body->event);
	rc = tally_terms_apply(&terms, body->fields, lookup->err);
	return rc < 0 ? rc : tally_lookup_add_alias(lookup, &terms, &alias);
}

static MUST_CHECK int unknown_alias(struct lookup *lookup, const struct tally_pmu *pmu, const char *name)
{
	struct tally_dir events = tally_pmu_events(lookup->machine, pmu);
	struct tally_suggest suggest = { .wrong = name };

	if (pmu->class == TALLY_PMU_SOFTWARE)
		tally_offer_software(&suggest);
	else if (events.n == 0)
		return tally_fail(lookup->err, -ENOENT,
				  "%s lists no named events for PMU %s, so '%s' is unknown; give its fields, "
				  "as in %s/event=0xNN/",
				  tally_machine_origin(lookup->machine), pmu->name, name, pmu->name);
	for (size_t i = 0; i < events.n; i++)
		if (tally_is_alias(tally_dir_name(events, i)))
			tally_suggest_offer(&suggest, tally_dir_name(events, i));
	tally_err_set(lookup->err, -ENOENT, "PMU %s has no event '%s'", pmu->name, name);
	tally_suggest_append(&suggest, lookup->err);
	return -ENOENT;
}

static MUST_CHECK int unknown_pmu(struct lookup *lookup, const char *pattern)
{
	struct tally_suggest suggest = { .wrong = pattern };

	if (!tally_machine_has_core_pmu(lookup->machine) &&
	    (strcmp(pattern, "cpu") == 0 || tally_starts_with(pattern, "cpu_") ||
	     tally_starts_with(pattern, "armv")))
		return tally_lookup_no_core_pmu(lookup);
	tally_for_each_pmu (pmu, lookup->machine)
		tally_suggest_offer(&suggest, pmu->name);

	int rc = tally_lookup_no_pmu(lookup, pattern);

	tally_suggest_append(&suggest, lookup->err);
	return rc;
}

static MUST_CHECK int add_on_boxes(struct lookup *lookup, const char *pattern, char *text, char *modifiers)
{
	struct tally_boxes boxes = tally_boxes_match(lookup->machine, pattern);
	const struct tally_pmu *first = tally_boxes_next(&boxes, NULL), *lacking = NULL;
	struct body body = { 0 };
	bool found = false;

	if (tally_modifiers_parse(&lookup->modifiers, modifiers, tally_modifier_any, lookup->err) < 0)
		return -EINVAL;
	if (!first)
		return unknown_pmu(lookup, pattern);
	if (split_body(lookup, first, text, &body) < 0)
		return -EINVAL;
	for (const struct tally_pmu *pmu = first; pmu; pmu = tally_boxes_next(&boxes, pmu)) {
		int rc = add_on_pmu(lookup, pmu, &body);

		if (rc < 0)
			return rc;
		found |= rc == 0;
		/* A kind of core may lack an event, but a sum over some boxes of a kind would be a wrong
		 * number. */
		if (rc == NOT_MINE && !lacking && pmu->class != TALLY_PMU_CORE && boxes.one_kind)
			lacking = pmu;
	}
	return found && !lacking ? 0 : unknown_alias(lookup, lacking ? lacking : first, body.event);
}

int tally_resolve_slashed(struct lookup *lookup, char *name)
{
	char *text = strchr(name, '/'), *modifiers = text ? strchr(text + 1, '/') : NULL;

	if (!text)
		return NOT_MINE;
	if (!modifiers || text == name)
		return tally_fail(lookup->err, -EINVAL,
				  "expected PMU/EVENT/ or PMU/FIELD=VALUE,.../, with both slashes");
	*text++ = *modifiers++ = '\0';
	return add_on_boxes(lookup, name, text, modifiers);
}

/* PMUs that people name on machines that lack them; the word before another dot may be anything. */
static bool is_usual_pmu(const char *name)
{
	static const char *const usual[] = { "power",	 "power_core",	 "msr",	   "cpu",      "cpu_core",
					     "cpu_atom", "cpu_lowpower", "uncore", "uncore_*", "cstate_*",
					     "amd_*",	 "hv_*",	 "*_imc",  "armv*",    "arm_*",
					     "hisi_*",	 "nvidia_*",	 "cpum_*", "pai_*",    "i915*" };

	for (size_t i = 0; i < TALLY_COUNT_OF(usual); i++)
		if (fnmatch(usual[i], name, 0) == 0)
			return true;
	return false;
}

int tally_resolve_dotted(struct lookup *lookup, char *name)
{
	char *modifiers = name, *event = strsep(&modifiers, ":"), *pmu = strsep(&event, ".");

	if (!event || !*event || !*pmu)
		return NOT_MINE;

	struct tally_boxes boxes = tally_boxes_match(lookup->machine, pmu);

	if (!tally_boxes_next(&boxes, NULL))
		return is_usual_pmu(pmu) ? unknown_pmu(lookup, pmu) : NOT_MINE;
	return add_on_boxes(lookup, pmu, event, modifiers);
}

int tally_resolve_raw(struct lookup *lookup, char *name)
{
	char *modifiers = strncasecmp(name, "perf_raw::", strlen("perf_raw::")) == 0
				  ? name + strlen("perf_raw::")
				  : name;
	uint64_t config;

	if (!parse_raw(strsep(&modifiers, ":."), &config))
		return NOT_MINE;

	if (tally_modifiers_parse(&lookup->modifiers, modifiers, tally_modifier_any, lookup->err) < 0)
		return -EINVAL;
	tally_for_each_pmu (pmu, lookup->machine) {
		struct tally_encoding raw = { .type = pmu->type, .config = config };
		int rc = pmu->class == TALLY_PMU_CORE ? tally_lookup_add(lookup, pmu, raw, 1) : 0;

		if (rc < 0)
			return rc;
	}
	return tally_machine_has_core_pmu(lookup->machine) ? 0 : tally_lookup_no_core_pmu(lookup);
}

/* A bare name is on the core PMUs that have it, else on the boxes of the one kind that has it. */
int tally_resolve_alias(struct lookup *lookup, char *name)
{
	char *modifiers = tally_skip_perf_prefix(name), *event = strsep(&modifiers, ":");
	const struct tally_pmu *owner = NULL, *other = NULL;
	char kind[sizeof(owner->name)];
	struct tally_alias alias;

	tally_for_each_pmu (pmu, lookup->machine) {
		if (tally_alias_find(lookup->machine, pmu, event, &alias, NULL) == 0)
			continue;
		if (!owner || pmu->class == TALLY_PMU_CORE)
			owner = pmu;
		else if (!tally_pmu_same_kind(owner->name, pmu->name))
			other = pmu;
	}
	if (!owner)
		return NOT_MINE;
	if (other && owner->class != TALLY_PMU_CORE)
		return tally_fail(lookup->err, -EINVAL,
				  "several kinds of PMU have this event; write %s/%s/ or %s/%s/", owner->name,
				  event, other->name, event);
	snprintf(kind, sizeof(kind), "%.*s", (int)tally_pmu_kind_length(owner->name), owner->name);
	return add_on_boxes(lookup, owner->class == TALLY_PMU_CORE ? "cpu" : kind, event, modifiers);
}

void tally_list_sysfs(const struct lister *lister)
{
	const struct tally_machine *machine = lister->natives->machine;

	tally_for_each_pmu (pmu, machine) {
		struct tally_dir events = tally_pmu_events(machine, pmu);
		char pattern[sizeof(pmu->name) + 2], name[NAME_SIZE], description[256];
		struct tally_alias alias;

		if (pmu->class == TALLY_PMU_SAMPLING ||
		    !tally_boxes_pattern(machine, pmu, pattern, sizeof(pattern)))
			continue;
		for (size_t i = 0; i < events.n; i++) {
			if (tally_alias_find(machine, pmu, tally_dir_name(events, i), &alias, NULL) <= 0)
				continue;
			snprintf(name, sizeof(name), "%s/%s/", pattern, alias.name);
			snprintf(description, sizeof(description), "%s%s%s", alias.terms,
				 *alias.unit ? "; in " : "", alias.unit);
			tally_list_event(lister, "sysfs", name, description);
		}
	}
}

bool tally_natives_sysfs_scale(const struct tally_natives *natives, const struct tally_part *part,
			       double *out)
{
	const struct tally_pmu *pmu = tally_machine_find_pmu(natives->machine, part->pmu);
	struct tally_dir events = pmu ? tally_pmu_events(natives->machine, pmu) : (struct tally_dir){ 0 };
	struct tally_alias alias;

	for (size_t i = 0; i < events.n; i++) {
		struct tally_terms terms = tally_terms_start(natives->machine, pmu);

		terms.encoding.flags = part->encoding.flags;
		if (tally_alias_find(natives->machine, pmu, tally_dir_name(events, i), &alias, NULL) > 0 &&
		    tally_terms_apply(&terms, alias.terms, NULL) == 0 &&
		    memcmp(&terms.encoding, &part->encoding, sizeof(terms.encoding)) == 0) {
			*out = alias.scale;
			return true;
		}
	}
	return false;
}
