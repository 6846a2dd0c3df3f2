/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/buf.h"

#define TALLY_SUGGEST_MOST 3
#define TALLY_SUGGEST_LENGTH 160

/* Finds the names nearest to a wrong one. Start with { .wrong = name }, then offer every right name. */
struct tally_suggest {
	const char *wrong;
	size_t n;
	struct {
		char name[TALLY_SUGGEST_LENGTH];
		size_t distance;
	} best[TALLY_SUGGEST_MOST];
};

void tally_suggest_offer(struct tally_suggest *suggest, const char *name);

/* Appends "; did you mean A, B or C?" to err's text, or nothing if no name came close. */
void tally_suggest_append(const struct tally_suggest *suggest, struct tally_err *err);
