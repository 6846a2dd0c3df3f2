/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>

#define TALLY_MAX_TERMS 32

struct tally_term {
	const char *event; /* what to resolve */
	const char *label; /* its name in messages, if that says more; may be NULL */
	double weight;
	bool fixed_counter;
};

/* How a preset or portable metric is counted. It borrows its strings. */
struct tally_definition {
	const char *name;
	TALLY_LIST(struct tally_term) terms;
	const char *refusal; /* why there are no terms */
	const char *note;    /* may be NULL */
};

typedef TALLY_LIST(struct tally_definition) tally_definitions;

void tally_definitions_free(tally_definitions *list);

/*
 * The weights that one of PAPI's formulas gives its operands N0, N1 and so on, postfix as in "N0|N1|4|*|+|"
 * or infix as in "N0+(N1*4)". -EINVAL if it is malformed, -EDOM if it is not a weighted sum.
 */
MUST_CHECK int tally_weights_of_postfix(const char *formula, size_t n, double weights[TALLY_MAX_TERMS]);
MUST_CHECK int tally_weights_of_infix(const char *formula, size_t n, double weights[TALLY_MAX_TERMS]);
