/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "catalog/recipe.h"

/* The recipes for one machine. All zeros is empty. */
struct tally_cookbook {
	TALLY_LIST(struct tally_recipe) recipes; /* the first to define a name decides */
	TALLY_LIST(struct tally_named) metrics;	 /* of all recipes, also those for other machines */
	TALLY_LIST(const struct tally_suggestion *) suggestions;
};

/* Reads recipes/ below each directory. A bad file is logged and skipped. 0 or -ENOMEM. */
MUST_CHECK int tally_cookbook_load(struct tally_cookbook *book, const struct tally_ctx *ctx,
				   const struct tally_machine *machine, const struct tally_natives *natives,
				   const char *data_path);
void tally_cookbook_free(struct tally_cookbook *book);

const struct tally_named *tally_cookbook_metric(const struct tally_cookbook *book, const char *name);
/* The recipe that decides how a name is counted, or NULL. */
const struct tally_recipe *tally_cookbook_find(const struct tally_cookbook *book, const char *name);
bool tally_cookbook_has_section(const struct tally_cookbook *book, const char *name);
/* Adds what the recipes know of the counters that a part can use. */
void tally_cookbook_constrain(const struct tally_cookbook *book, bool counters_known,
			      struct tally_part *part);
