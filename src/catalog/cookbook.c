/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "catalog/cookbook.h"

#include "base/map.h"
#include "base/text.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct loader {
	struct tally_cookbook *book;
	const struct tally_ctx *ctx;
	const struct tally_machine *machine;
	const struct tally_natives *natives;
	unsigned conditions;
	struct tally_map seen; /* file names: an earlier directory's file replaces a later one's */
};

static bool fits(const char *glob, const char *name)
{
	return fnmatch(glob, name, FNM_CASEFOLD) == 0;
}

static bool is_met(const struct loader *loader, const struct tally_recipe_match *match)
{
	char id[TALLY_CPU_ID_SIZE + 1];
	const char *name;

	switch (match->kind) {
	case TALLY_MATCH_CPU:
		snprintf(id, sizeof(id), "%s-",
			 tally_machine_cpu_id(loader->machine)); /* it may have no stepping */
		return fits(match->glob, id) || fits(match->glob, tally_machine_cpu_id(loader->machine));
	case TALLY_MATCH_LIBPFM4:
		for (size_t i = 0; (name = tally_natives_pfm_pmu(loader->natives, i)); i++)
			if (fits(match->glob, name))
				return true;
		return false;
	case TALLY_MATCH_PMU:
		tally_for_each_pmu (pmu, loader->machine)
			if (fits(match->glob, pmu->name))
				return true;
		return false;
	case TALLY_MATCH_ANY:
		break;
	}
	return true;
}

/* libpfm4 takes some new CPUs for older ones, so the CPU's own identity decides where both sides give it. */
static bool is_for_this_machine(const struct loader *loader, const struct tally_recipe *recipe)
{
	bool by_cpu = false;

	for (size_t i = 0; *tally_machine_cpu_id(loader->machine) && i < recipe->matches.n; i++)
		by_cpu |= recipe->matches.items[i].kind == TALLY_MATCH_CPU;
	for (size_t i = 0; i < recipe->matches.n; i++) {
		const struct tally_recipe_match *match = &recipe->matches.items[i];

		if (!(by_cpu && match->kind == TALLY_MATCH_LIBPFM4) && is_met(loader, match))
			return true;
	}
	return false;
}

static MUST_CHECK int load_file(struct loader *loader, const char *path)
{
	AUTO_FREE char *text = NULL;
	struct tally_recipe recipe;
	struct tally_err err;

	if (tally_map_get_name(&loader->seen, strrchr(path, '/')))
		return 0;
	if (tally_map_put_name(&loader->seen, strrchr(path, '/'), loader) < 0)
		return -ENOMEM;
	if (tally_text_load(path, TALLY_MAX_RECIPE_BYTES, &text, &err) < 0 ||
	    (*text && tally_recipe_parse(path, text, loader->conditions, &recipe, &err) < 0)) {
		tally_log(loader->ctx, TALLY_LOG_WARNING, "%s; this recipe is skipped", err.text);
		return err.code == -ENOMEM ? -ENOMEM : 0;
	}
	if (!*text)
		return 0;
	if (!is_for_this_machine(loader, &recipe))
		recipe.matches.n = 0;

	/* Another machine's recipe is kept only for the metrics that it declares. */
	int rc =
		recipe.matches.n + recipe.metrics.n > 0 ? tally_list_push(&loader->book->recipes, recipe) : 1;

	if (rc != 0)
		tally_recipe_free(&recipe);
	return TALLY_MIN(rc, 0);
}

static int is_recipe(const struct dirent *entry)
{
	return fnmatch("*.recipe", entry->d_name, FNM_PERIOD) == 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static MUST_CHECK int load_folder(struct loader *loader, const char *folder)
{
	AUTO_FREE struct dirent **entries = NULL;
	char path[PATH_MAX + NAME_MAX + 1];
	int n = scandir(folder, &entries, is_recipe, by_name), rc = 0;

	if (n < 0 && errno == ENOMEM)
		return -ENOMEM;
	if (n < 0 && errno != ENOENT)
		tally_log(loader->ctx, TALLY_LOG_WARNING, "cannot read the recipes in %s: %s", folder,
			  strerror(errno));
	for (int i = 0; i < n; i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, entries[i]->d_name);
		rc = rc ?: load_file(loader, path);
		free(entries[i]);
	}
	return rc;
}

static bool applies(const struct tally_recipe *recipe)
{
	return recipe->matches.n > 0;
}

static MUST_CHECK int add_suggestions(struct tally_cookbook *book, const struct tally_recipe *recipe,
				      bool essential)
{
	for (size_t i = 0; applies(recipe) && i < recipe->suggestions.n; i++)
		if (recipe->suggestions.items[i].essential == essential &&
		    tally_list_push(&book->suggestions, &recipe->suggestions.items[i]) < 0)
			return -ENOMEM;
	return 0;
}

/* The most general recipe has the first word on what a metric is and on what is essential. */
static MUST_CHECK int build_index(struct tally_cookbook *book)
{
	for (size_t i = book->recipes.n; i-- > 0;) {
		const struct tally_recipe *recipe = &book->recipes.items[i];

		if (add_suggestions(book, recipe, true) < 0)
			return -ENOMEM;
		for (size_t j = 0; j < recipe->metrics.n; j++)
			if (!tally_cookbook_metric(book, recipe->metrics.items[j].name) &&
			    tally_list_push(&book->metrics, recipe->metrics.items[j]) < 0)
				return -ENOMEM;
	}
	for (size_t i = 0; i < book->recipes.n; i++)
		if (add_suggestions(book, &book->recipes.items[i], false) < 0)
			return -ENOMEM;
	return 0;
}

static void warn_of_undeclared(const struct loader *loader, const struct tally_recipe *recipe)
{
	for (size_t i = 0; i < recipe->definitions.n; i++) {
		const char *name = recipe->definitions.items[i].name;

		if (strchr(name, '.') && !tally_cookbook_metric(loader->book, name))
			tally_log(loader->ctx, TALLY_LOG_WARNING,
				  "the recipe for %s defines %s, which no \"metric\" line declares; fix the "
				  "name, or add that line",
				  recipe->family, name);
	}
}

int tally_cookbook_load(struct tally_cookbook *book, const struct tally_ctx *ctx,
			const struct tally_machine *machine, const struct tally_natives *natives,
			const char *data_path)
{
	struct loader loader = { .book = book, .ctx = ctx, .machine = machine, .natives = natives };
	int rc = 0;

	loader.conditions = (tally_machine_smt(machine) != TALLY_SMT_ON ? TALLY_IF_NO_SMT : 0U) |
			    (tally_machine_has_core_pmu(machine) ? 0U : TALLY_IF_NO_PMU);
	while (rc == 0 && *(data_path += strspn(data_path, ":"))) {
		size_t length = strcspn(data_path, ":");
		char folder[PATH_MAX];

		snprintf(folder, sizeof(folder), "%.*s/recipes", (int)length, data_path);
		rc = load_folder(&loader, folder);
		data_path += length;
	}
	tally_map_free(&loader.seen);
	if (rc < 0 || build_index(book) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < book->recipes.n; i++)
		warn_of_undeclared(&loader, &book->recipes.items[i]);
	return 0;
}

void tally_cookbook_free(struct tally_cookbook *book)
{
	for (size_t i = 0; i < book->recipes.n; i++)
		tally_recipe_free(&book->recipes.items[i]);
	free(book->recipes.items);
	free(book->metrics.items);
	free(book->suggestions.items);
}

const struct tally_named *tally_cookbook_metric(const struct tally_cookbook *book, const char *name)
{
	for (size_t i = 0; i < book->metrics.n; i++)
		if (strcasecmp(book->metrics.items[i].name, name) == 0)
			return &book->metrics.items[i];
	return NULL;
}

const struct tally_recipe *tally_cookbook_find(const struct tally_cookbook *book, const char *name)
{
	for (size_t i = 0; i < book->recipes.n; i++) {
		const struct tally_recipe *recipe = &book->recipes.items[i];

		for (size_t j = 0; applies(recipe) && j < recipe->definitions.n; j++)
			if (strcasecmp(recipe->definitions.items[j].name, name) == 0)
				return recipe;
	}
	return NULL;
}

bool tally_cookbook_has_section(const struct tally_cookbook *book, const char *name)
{
	for (size_t i = 0; i < book->recipes.n; i++) {
		const struct tally_recipe *recipe = &book->recipes.items[i];

		for (size_t j = 0; applies(recipe) && j < recipe->sections.n; j++)
			if (strcasecmp(recipe->sections.items[j], name) == 0)
				return true;
	}
	return false;
}

static bool is_constrained(const struct tally_constraint *constraint, const struct tally_part *part)
{
	/* AMD's core events have four more bits. */
	uint64_t high = part->kind == TALLY_KIND_CORE ? part->code >> 24 & 0xf00 : 0;
	char event[8], with_mask[16];

	snprintf(event, sizeof(event), "%02x", (unsigned)(high | (part->code & 0xff)));
	snprintf(with_mask, sizeof(with_mask), "%s:%02x", event, (unsigned)(part->code >> 8 & 0xff));
	return (fits(constraint->event, event) ||
		(strchr(constraint->event, ':') && fits(constraint->event, with_mask))) &&
	       (fits(constraint->pmu, part->pmu) ||
		(strcmp(part->pmu, "cpu_core") == 0 && fits(constraint->pmu, "cpu")));
}

void tally_cookbook_constrain(const struct tally_cookbook *book, bool counters_known, struct tally_part *part)
{
	for (size_t i = book->recipes.n; i-- > 0;) {
		const struct tally_recipe *recipe = &book->recipes.items[i];

		if (!applies(recipe))
			continue;
		if (recipe->counters && part->kind == TALLY_KIND_CORE && !counters_known)
			part->pmu_counters = recipe->counters;
		for (size_t j = 0; j < recipe->constraints.n; j++) {
			if (is_constrained(&recipe->constraints.items[j], part)) {
				part->barred |= recipe->constraints.items[j].barred;
				part->quirks |= recipe->constraints.items[j].quirks;
			}
		}
	}
}
