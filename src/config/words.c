/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/words.h"

#include "base/suggest.h"
#include "base/text.h"

#include <string.h>

static bool ends_word(char c, const char *separators)
{
	return c && (strchr(" \t\f\v", c) || strchr(separators, c));
}

void tally_words_skip(struct tally_words *words, size_t bytes)
{
	for (; bytes > 0; bytes--)
		words->at.column += (*words->rest++ & 0xc0) != 0x80;
}

struct tally_words tally_words_of(char *line, unsigned number)
{
	struct tally_words words = { line, { number, 1 } };
	bool quoted = false;
	char *end = line;

	for (; *end && (quoted || *end != '#'); end++)
		quoted ^= *end == '"';
	*end = '\0';
	tally_words_skip(&words, (size_t)(tally_trim(line) - line));
	return words;
}

bool tally_words_next(struct tally_words *words, const char *separators, struct tally_word *out)
{
	while (ends_word(*words->rest, separators))
		tally_words_skip(words, 1);
	if (!*words->rest)
		return false;

	char *end = *words->rest == '"' ? strchr(words->rest + 1, '"') : NULL;

	*out = (struct tally_word){ end ? words->rest + 1 : words->rest, words->at };
	if (!end)
		for (end = words->rest; *end && !ends_word(*end, separators);)
			end++;
	tally_words_skip(words, (size_t)(end - words->rest) + (*end != '\0'));
	*end = '\0';
	return true;
}

bool tally_word_is(const struct tally_word *word, const char *keyword)
{
	return strcasecmp(word->text, keyword) == 0;
}

int tally_word_find(const struct tally_word *word, const char *const *keywords)
{
	for (int i = 0; keywords[i]; i++)
		if (tally_word_is(word, keywords[i]))
			return i;
	return -1;
}

void tally_word_reject(struct tally_report *report, const struct tally_word *word, const char *what,
		       const char *const *keywords)
{
	struct tally_suggest suggest = { .wrong = word->text };
	struct tally_err err;

	tally_err_set(&err, -EINVAL, "\"%.80s\" is not %s", word->text, what);
	for (size_t i = 0; keywords[i]; i++)
		tally_suggest_offer(&suggest, keywords[i]);
	tally_suggest_append(&suggest, &err);
	for (size_t i = 0; suggest.n == 0 && keywords[i]; i++) {
		const char *before = i == 0 ? "; use " : keywords[i + 1] ? ", " : " or ";

		tally_err_set(&err, -EINVAL, "%s%s%s", err.text, before, keywords[i]);
	}
	tally_report(report, TALLY_SYNTAX_ERROR, word->at, "%s", err.text);
}
