/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/suggest.h"

#include "base/array.h"

#include <string.h>

/* Letter case and the kind of separator are the commonest slips, so they cost nothing. */
static char fold(char c)
{
	if (c == '-' || c == '.' || c == ':')
		return '_';
	return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t row[TALLY_SUGGEST_LENGTH];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t diagonal = row[0];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			size_t replace = diagonal + (fold(a[i - 1]) != fold(b[j - 1]));
			size_t skip = TALLY_MIN(row[j], row[j - 1]) + 1;

			diagonal = row[j];
			row[j] = TALLY_MIN(replace, skip);
		}
	}
	return row[b_length];
}

void tally_suggest_offer(struct tally_suggest *suggest, const char *name)
{
	size_t wrong_length = strlen(suggest->wrong), length = strlen(name);
	size_t farthest = TALLY_MAX(2, wrong_length / 3);

	if (length >= TALLY_SUGGEST_LENGTH || length > wrong_length + farthest ||
	    wrong_length > length + farthest)
		return;

	size_t distance = edit_distance(suggest->wrong, wrong_length, name, length), at = 0;

	for (; at < suggest->n && suggest->best[at].distance <= distance; at++)
		if (strcmp(suggest->best[at].name, name) == 0)
			return;
	if (distance > farthest || distance >= wrong_length || at == TALLY_SUGGEST_MOST)
		return;
	suggest->n = TALLY_MIN(suggest->n + 1, TALLY_SUGGEST_MOST);
	memmove(&suggest->best[at + 1], &suggest->best[at], (suggest->n - at - 1) * sizeof(suggest->best[0]));
	memcpy(suggest->best[at].name, name, length + 1);
	suggest->best[at].distance = distance;
}

void tally_suggest_append(const struct tally_suggest *suggest, struct tally_err *err)
{
	size_t n = suggest->n;

	/* Far names beside a near one only distract. */
	while (n > 1 && suggest->best[n - 1].distance > suggest->best[0].distance + 1)
		n--;
	for (size_t i = 0; err && i < n; i++) {
		const char *before = i == 0 ? "; did you mean " : i == n - 1 ? " or " : ", ";

		tally_err_set(err, err->code, "%s%s%s%s", err->text, before, suggest->best[i].name,
			      i == n - 1 ? "?" : "");
	}
}
