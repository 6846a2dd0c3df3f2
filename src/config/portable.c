/* SPDX-License-Identifier: GPL-2.0-or-later */
/* [portable], whose events are served below tally. */
#include "config/apply.h"

#include "base/suggest.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Adds the metrics that match and that this machine has. False if the glob matches no name at all. */
static bool add_matching(struct tally_apply *apply, const char *glob, struct tally_position at)
{
	const struct tally_named *metric;
	bool matched = false;

	for (size_t i = 0; (metric = tally_catalog_portable(apply->catalog, i)); i++) {
		if (fnmatch(tally_portable_bare(glob), metric->name, FNM_CASEFOLD) != 0)
			continue;
		matched = true;
		if (tally_config_find(&apply->config->portable, metric->name))
			continue;

		struct tally_word typed = { metric->name, at };
		struct tally_event *event = tally_apply_resolve(apply, metric->name, NULL);

		if (event)
			tally_apply_add(apply, &apply->config->portable, &typed, metric->name, event, NULL);
	}
	return matched;
}

static void refuse_unknown(struct tally_apply *apply, const struct tally_word *name)
{
	struct tally_suggest suggest = { .wrong = tally_portable_bare(name->text) };
	const struct tally_named *metric;
	struct tally_err err;

	tally_err_set(&err, -ENOENT, "%s is not a portable metric", name->text);
	for (size_t i = 0; (metric = tally_catalog_portable(apply->catalog, i)); i++) {
		tally_suggest_offer(&suggest, metric->name);
		if (suggest.n == 0 && tally_word_is(name, strchr(metric->name, '.') + 1))
			tally_err_set(&err, -ENOENT, "%s; write %s", err.text, metric->name);
	}
	tally_suggest_offer(&suggest, "default");
	tally_suggest_offer(&suggest, "hpc");
	tally_suggest_append(&suggest, &err);
	tally_report(&apply->report, TALLY_REFUSAL, name->at, "%s%s", err.text,
		     strchr(err.text, ';') ? "" : "; other events go in a PMU's section or under [dynamic]");
}

void tally_apply_portable_name(struct tally_apply *apply, const struct tally_word *name)
{
	const struct tally_named *metric = tally_catalog_find_portable(apply->catalog, name->text);
	struct tally_err why;

	if (metric)
		tally_apply_add(apply, &apply->config->portable, name, metric->name,
				tally_apply_resolve(apply, metric->name, &why), &why);
	else if (!add_matching(apply, tally_word_is(name, "all") ? "*" : name->text, name->at))
		refuse_unknown(apply, name);
}

void tally_apply_portable(struct tally_apply *apply)
{
	const struct tally_word *default_set = NULL, *hpc_set = NULL;

	for (size_t i = 0; i < apply->syntax->sections.n; i++) {
		const struct tally_section *section = &apply->syntax->sections.items[i];

		for (size_t j = 0; section->kind == TALLY_SECTION_PORTABLE && j < section->entries.n; j++) {
			const struct tally_word *name = &section->entries.items[j].name;

			if (tally_word_is(name, "default"))
				default_set = name;
			else if (tally_word_is(name, "hpc"))
				hpc_set = name;
			else if (tally_apply_has_room(apply, name->at))
				tally_apply_portable_name(apply, name);
		}
	}
	if (hpc_set) /* which ends with the default set */
		tally_apply_hpc_set(apply, hpc_set->at);
	else if (default_set)
		tally_apply_default_set(apply, default_set->at);
}
