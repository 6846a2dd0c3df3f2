/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libpfm4's [TABLE::]EVENT[:MASK...][:MODIFIER...]. */
#include "base/text.h"
#include "event/pfm_encode.h"
#include "event/resolver.h"

#include <ctype.h>
#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <string.h>

static bool next_event(int *index, pfm_event_info_t *info)
{
	*info = (pfm_event_info_t){ .size = sizeof(*info) };
	if (*index < 0 || pfm_get_event_info(*index, PFM_OS_PERF_EVENT, info) != PFM_SUCCESS)
		return false;
	*index = pfm_get_event_next(*index);
	return true;
}

static bool get_attribute(const pfm_event_info_t *event, int index, pfm_event_attr_info_t *info)
{
	*info = (pfm_event_attr_info_t){ .size = sizeof(*info) };
	return index < event->nattrs &&
	       pfm_get_event_attr_info(event->idx, index, PFM_OS_PERF_EVENT, info) == PFM_SUCCESS;
}

/* The event that name starts with. */
static bool find_event(const struct tally_pfm_table *table, const char *name, pfm_event_info_t *info)
{
	char qualified[NAME_SIZE + 64];

	snprintf(qualified, sizeof(qualified), "%s::%.*s", table->name, (int)strcspn(name, ":."), name);

	int index = table->first_event < 0 ? -1 : pfm_find_event(qualified);

	return next_event(&index, info);
}

/*
 * Copies name without the words that are perf's letters and not libpfm4's own: to libpfm4, :e is edge
 * detection and :D may be a mask. False if there are none.
 */
static bool take_letters(const pfm_event_info_t *event, const char *name, char out[NAME_SIZE],
			 struct tally_modifiers *modifiers)
{
	char copy[NAME_SIZE], *rest = copy;
	pfm_event_attr_info_t attribute;

	snprintf(copy, sizeof(copy), "%s", name);

	char *end = stpcpy(out, strsep(&rest, ":"));

	for (const char *word; (word = strsep(&rest, ":"));) {
		bool is_own = false;

		for (int i = 0; !is_own && get_attribute(event, i, &attribute); i++)
			is_own = strcasecmp(word, attribute.name) == 0;
		if (is_own || tally_modifier_letters(modifiers, word, NULL) <= 0)
			end = stpcpy(stpcpy(end, ":"), word);
	}
	return strcmp(out, name) != 0;
}

/* Fails for the first word after the event that is neither a mask nor a modifier; else gives 0. */
static MUST_CHECK int explain_words(const pfm_event_info_t *event, const char *name, struct tally_err *err)
{
	char copy[NAME_SIZE], *rest = copy;
	pfm_event_attr_info_t attribute;

	snprintf(copy, sizeof(copy), "%s", name);
	strsep(&rest, ":.");
	for (char *word; (word = strsep(&rest, ":."));) {
		struct tally_modifiers unused = { 0 };
		struct tally_suggest suggest = { .wrong = word };
		bool known = isdigit((unsigned char)word[0]) && word[1] == 'x';

		known |= tally_modifier_os(&unused, word, NULL) > 0 ||
			 tally_modifier_letters(&unused, word, NULL) > 0;
		*strchrnul(word, '=') = '\0';
		for (int i = 0; get_attribute(event, i, &attribute); i++) {
			known |= strcasecmp(word, attribute.name) == 0;
			tally_suggest_offer(&suggest, attribute.name);
		}
		if (!known) {
			tally_err_set(err, -EINVAL,
				      "%s has no mask or modifier '%s' (see 'pmtally list -m %s')",
				      event->name, word, event->name);
			tally_suggest_append(&suggest, err);
			return -EINVAL;
		}
	}
	return 0;
}

static MUST_CHECK int explain_refusal(const pfm_event_info_t *event, const char *name, int code,
				      struct tally_err *err)
{
	AUTO_BUF struct tally_buf masks = { 0 };
	pfm_event_attr_info_t attribute;

	if (code == PFM_ERR_NOMEM)
		return tally_no_memory(err);
	if (!err || explain_words(event, name, err) < 0)
		return -EINVAL;
	for (int i = 0; code == PFM_ERR_UMASK && masks.length < 200 && get_attribute(event, i, &attribute);
	     i++)
		if (attribute.type == PFM_ATTR_UMASK)
			tally_buf_printf(&masks, "%s%s", masks.length ? ", " : "; its masks include ",
					 attribute.name);
	return tally_fail(err, -EINVAL, "libpfm4 refuses it: %s%s (see 'pmtally list -m %s')",
			  pfm_strerror(code), tally_buf_text(&masks), event->name);
}

/* Every kind of core counts the events that the architecture defines. */
static bool is_architectural(const struct tally_pfm_table *table, uint64_t config)
{
	if (tally_pfm_vendor(table->name) == TALLY_VENDOR_ARM)
		return (config & ~UINT64_C(0x403f)) == 0;
	return strcmp(table->name, "ix86arch") == 0;
}

static MUST_CHECK int add_code(struct lookup *lookup, struct tally_pfm_code *code, bool on_all_cores)
{
	struct tally_modifiers before = lookup->modifiers;
	int rc = tally_lookup_describe(lookup, code->description);

	lookup->modifiers = code->modifiers;
	tally_for_each_pmu (pmu, lookup->machine) {
		bool applies = pmu == code->pmu || (on_all_cores && pmu->class == TALLY_PMU_CORE);

		code->encoding.type = pmu->type;
		if (rc == 0 && applies && !tally_lookup_counts_on(lookup, pmu))
			rc = tally_lookup_add(lookup, pmu, code->encoding, 1);
	}
	lookup->modifiers = before;
	return rc;
}

/* NOT_MINE if the table lacks the event. */
static MUST_CHECK int add_from_table(struct lookup *lookup, const struct tally_pfm_table *table,
				     const char *name, bool named)
{
	struct tally_pfm_code code = { .uncorrected = lookup->as_libpfm4, .modifiers = lookup->modifiers };
	pfm_event_info_t event;
	char pmu[96], shorter[NAME_SIZE];

	if (!find_event(table, name, &event))
		return NOT_MINE;

	int rc = tally_pfm_encode(lookup->natives->pfm, table, name, &code);

	if (rc == PFM_ERR_ATTR && take_letters(&event, name, shorter, &code.modifiers))
		rc = tally_pfm_encode(lookup->natives->pfm, table, shorter, &code);
	if (rc != PFM_SUCCESS)
		return explain_refusal(&event, name, rc, lookup->err);
	if (!code.pmu && table->core)
		return tally_lookup_no_core_pmu(lookup);
	if (!code.pmu) {
		tally_pfm_kernel_name(table->name, pmu, sizeof(pmu));
		return tally_lookup_no_pmu(lookup, pmu);
	}
	return add_code(lookup, &code,
			table->core && is_architectural(table, code.encoding.config) &&
				(!named || strcmp(table->name, "ix86arch") == 0));
}

static MUST_CHECK int resolve_prefixed(struct lookup *lookup, const char *prefix, char *name);

/* As in libpfm4 the first table that has the event wins, but each kind of core has its own say. */
static MUST_CHECK int resolve_bare(struct lookup *lookup, char *name)
{
	struct tally_pfm *pfm = lookup->natives->pfm;
	bool is_raw_code = name[0] == 'r' && name[1] >= '0' && name[1] <= '9';

	if (is_raw_code || strcmp(name, pfm->last_unknown) == 0)
		return NOT_MINE;
	for (size_t i = 0; i < pfm->tables.n; i++) {
		const struct tally_pfm_table *table = &pfm->tables.items[i];
		pfm_event_info_t event;
		char prefix[96];

		if (!find_event(table, name, &event))
			continue;
		/* In perf's spelling an uncore event is the sum over its PMUs. */
		if (!table->core && table->pmu && tally_is_perf_spelling(name) && !lookup->as_libpfm4)
			return resolve_prefixed(
				lookup, tally_pfm_all_boxes(pfm, table->pmu->name, prefix, sizeof(prefix)),
				name);

		int rc = add_from_table(lookup, table, name, false);
		struct tally_err *err = lookup->err;

		lookup->err = NULL;
		while (rc == 0 && table->pmu && table->pmu->hybrid && ++i < pfm->tables.n)
			if (pfm->tables.items[i].core &&
			    add_from_table(lookup, &pfm->tables.items[i], name, false) == -ENOMEM)
				rc = tally_no_memory(err);
		lookup->err = err;
		return rc;
	}
	if (strlen(name) < sizeof(pfm->last_unknown))
		stpcpy(pfm->last_unknown, name);
	return NOT_MINE;
}

static MUST_CHECK int unknown_event(struct lookup *lookup, const struct tally_pfm_table *table, char *name)
{
	struct tally_suggest suggest = { .wrong = strsep(&name, ":.") };
	pfm_event_info_t event;

	for (int index = table->first_event; lookup->err && next_event(&index, &event);)
		tally_suggest_offer(&suggest, event.name);
	tally_err_set(lookup->err, -ENOENT, "libpfm4's %s has no event '%s'", table->name, suggest.wrong);
	tally_suggest_append(&suggest, lookup->err);
	return -ENOENT;
}

static MUST_CHECK int unknown_table(struct lookup *lookup, const char *prefix)
{
	const struct tally_pfm *pfm = lookup->natives->pfm;
	struct tally_suggest suggest = { .wrong = prefix };
	struct tally_pfm_table table;
	int id = 0;

	if (tally_pfm_next_known(pfm, prefix, &id, &table)) {
		bool has_own = pfm->tables.n > 0 && pfm->tables.items[0].core;

		return tally_fail(lookup->err, -ENODEV,
				  "libpfm4's %s is for another CPU than this machine's%s%s", prefix,
				  has_own ? ", which is " : "", has_own ? pfm->tables.items[0].name : "");
	}
	if (tally_pfm_has(pfm, prefix) || (pfm->model_unknown && tally_pfm_vendor(prefix) > TALLY_VENDOR_AMD))
		return tally_fail(
			lookup->err, -ENODEV,
			"the libpfm4 here has no table %s, so it cannot be checked here; check on a "
			"machine of that architecture, or use the kernel's names",
			prefix);
	for (size_t i = 0; tally_natives_pfm_pmu(lookup->natives, i); i++)
		tally_suggest_offer(&suggest, tally_natives_pfm_pmu(lookup->natives, i));
	for (id = 0; pfm->any_table && tally_pfm_next_known(pfm, NULL, &id, &table);)
		tally_suggest_offer(&suggest, table.name);
	tally_err_set(lookup->err, -ENOENT, "libpfm4 has no PMU '%s'", prefix);
	tally_suggest_append(&suggest, lookup->err);
	return -ENOENT;
}

static MUST_CHECK int resolve_prefixed(struct lookup *lookup, const char *prefix, char *name)
{
	const struct tally_pfm *pfm = lookup->natives->pfm;
	struct tally_pfm_table table, absent = { 0 };
	bool found = false;
	int rc = 0;

	for (int id = 0; rc == 0 && tally_pfm_next_known(pfm, prefix, &id, &table);) {
		bool on_request = pfm->any_table && (tally_machine_is_live(pfm->machine) ||
						     tally_pfm_is_plausible(pfm, table.name));

		if (!on_request && !tally_pfm_has(pfm, table.name))
			continue;
		if (!table.pmu &&
		    strchr(prefix, '*')) { /* libpfm4 lists as many boxes as the largest part has */
			absent = absent.name ? absent : table;
			continue;
		}
		found = true;
		rc = add_from_table(lookup, &table, name, true);
	}
	if (!found && !absent.name)
		return unknown_table(lookup, prefix);
	if (!found) {
		table = absent;
		rc = add_from_table(lookup, &table, name, true);
	}
	return rc == NOT_MINE ? unknown_event(lookup, &table, name) : rc;
}

int tally_resolve_pfm(struct lookup *lookup, char *name)
{
	char *event = strstr(name, "::");

	if (strchr(name, ','))
		return NOT_MINE;
	if (!event)
		return resolve_bare(lookup, name);
	*event = '\0';
	if (strcasecmp(name, "perf") == 0 || strcasecmp(name, "perf_raw") == 0)
		return NOT_MINE;
	return resolve_prefixed(lookup, name, event + 2);
}

const char *tally_pfm_other_table(const struct tally_natives *natives, const char *name)
{
	struct tally_pfm_table table;
	pfm_event_info_t event;
	const char *newest = NULL;

	for (int id = 0; tally_pfm_next_known(natives->pfm, NULL, &id, &table);)
		if (find_event(&table, name, &event) &&
		    (!newest || (table.core && tally_pfm_is_plausible(natives->pfm, table.name))))
			newest = table.name;
	return newest;
}

static void list_table(const struct lister *lister, const struct tally_pfm_table *table, const char *prefix)
{
	pfm_event_info_t event;
	pfm_event_attr_info_t attribute;
	char name[NAME_SIZE];

	for (int index = table->first_event; next_event(&index, &event);) {
		snprintf(name, sizeof(name), "%s%s", prefix, event.name);
		tally_list_event(lister, "libpfm4", name, event.desc);
		for (int i = 0; !lister->for_suggestions && get_attribute(&event, i, &attribute); i++)
			lister->visit(lister->data,
				      &(struct tally_native){ attribute.type == PFM_ATTR_UMASK
								      ? TALLY_NATIVE_MASK
								      : TALLY_NATIVE_MODIFIER,
							      "libpfm4", attribute.name,
							      attribute.desc ? attribute.desc : "" });
	}
}

/* Boxes of one kind are listed once, as a wildcard. False for all but the first. */
static bool prefix_for(const struct tally_pfm *pfm, const struct tally_pfm_table *table, char *out,
		       size_t size)
{
	size_t stem = strlen(table->name), n = 0;

	while (!table->core && stem > 0 && isdigit((unsigned char)table->name[stem - 1]))
		stem--;
	snprintf(out, size, "%.*s*", (int)stem, table->name);
	for (size_t i = 0; i < pfm->tables.n; i++) {
		const struct tally_pfm_table *other = &pfm->tables.items[i];

		if (!table->core && other->pmu && tally_pfm_name_matches(out, other->name) && n++ == 0 &&
		    other != table)
			return false;
	}
	if (table->core && table == pfm->tables.items)
		*out = '\0';
	else if (n > 1)
		snprintf(out, size, "%.*s*::", (int)stem, table->name);
	else
		snprintf(out, size, "%s::", table->name);
	return true;
}

void tally_list_pfm(const struct lister *lister)
{
	const struct tally_pfm *pfm = lister->natives->pfm;
	char prefix[96];

	for (size_t i = 0; i < pfm->tables.n; i++) {
		const struct tally_pfm_table *table = &pfm->tables.items[i];

		if ((table->pmu || (table->core && lister->for_suggestions)) &&
		    prefix_for(pfm, table, prefix, sizeof(prefix)))
			list_table(lister, table, prefix);
	}
}
