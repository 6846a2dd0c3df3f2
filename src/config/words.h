/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "config/report.h"

struct tally_word {
	const char *text;
	struct tally_position at;
};

/* Cuts one line into words, in place, and keeps track of their columns. */
struct tally_words {
	char *rest;
	struct tally_position at; /* of rest */
};

/* Drops the line's comment and the blanks around it. */
struct tally_words tally_words_of(char *line, unsigned number);

/* Moves on by some bytes. */
void tally_words_skip(struct tally_words *words, size_t bytes);

/*
 * The next word, up to a blank or one of `separators`. One that starts with a double quote runs to the next,
 * and comes without them. False at the end of the line.
 */
bool tally_words_next(struct tally_words *words, const char *separators, struct tally_word *out);

bool tally_word_is(const struct tally_word *word, const char *keyword); /* in any letter case */

/* The word's index in a list that ends with NULL, or -1. */
int tally_word_find(const struct tally_word *word, const char *const *keywords);

/* Reports a syntax error: the word is not `what`. Gives the nearest keywords, or else all of them. */
void tally_word_reject(struct tally_report *report, const struct tally_word *word, const char *what,
		       const char *const *keywords);
