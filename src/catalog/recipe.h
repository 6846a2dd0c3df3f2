/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One recipe file, as docs/portable-metrics.md describes it. */

#include "catalog/catalog.h"
#include "catalog/sum.h"

#define TALLY_MAX_RECIPE_BYTES (256 << 10)

/* What a line that starts with "if" can ask of the machine. */
enum tally_condition {
	TALLY_IF_NO_SMT = 1 << 0,
	TALLY_IF_NO_PMU = 1 << 1,
};

enum tally_match_kind {
	TALLY_MATCH_CPU,
	TALLY_MATCH_LIBPFM4,
	TALLY_MATCH_PMU,
	TALLY_MATCH_ANY,
};

struct tally_recipe_match {
	enum tally_match_kind kind;
	const char *glob;
};

/* One event of a `constraint` line. */
struct tally_constraint {
	const char *pmu, *event; /* globs */
	uint32_t barred;
	unsigned quirks;
};

struct tally_recipe {
	char *text; /* all strings point into it */
	const char *family;
	unsigned counters; /* 0 if it does not say */
	TALLY_LIST(struct tally_recipe_match) matches;
	TALLY_LIST(const char *) sections;
	TALLY_LIST(struct tally_constraint) constraints;
	TALLY_LIST(struct tally_term) events; /* `event` lines */
	TALLY_LIST(struct tally_named) metrics;
	tally_definitions definitions; /* of one name, the first that resolves is used */
	TALLY_LIST(struct tally_suggestion) suggestions;
};

/* Leaves out the lines whose condition is not among `conditions`. Release with tally_recipe_free(). */
MUST_CHECK int tally_recipe_parse(const char *origin, const char *text, unsigned conditions,
				  struct tally_recipe *out, struct tally_err *err);
void tally_recipe_free(struct tally_recipe *recipe);
