/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"

#include "base/array.h"
#include "base/file.h"

#include <fcntl.h>
#include <iconv.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
	const char *from, *to;
} replacements[] = {
	{ "\r\n", "\n" },	 { "\r", "\n" }, { "\xef\xbb\xbf", "" }, /* byte-order mark */
	{ "\xe2\x80\x8b", "" },						 /* zero-width space */
	{ "\xc2\xa0", " " },						 /* no-break space */
	{ "\xe2\x80\x87", " " },					 /* figure space */
	{ "\xe2\x80\x89", " " },					 /* thin space */
	{ "\xe2\x80\xaf", " " },					 /* narrow no-break space */
	{ "\xe3\x80\x80", " " },					 /* ideographic space */
};

/* Replaces the bytes that are no part of a UTF-8 character: all of them, or those equal to `only`. */
static MUST_CHECK int replace_strays(char *text, char only, char with)
{
	iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");

	if ((intptr_t)decoder == -1)
		return -ENOMEM;
	while (*text) {
		wchar_t character = 0;
		char *next = text, *out = (char *)&character;

		iconv(decoder, &next, &(size_t){ strnlen(text, 4) }, &out, &(size_t){ sizeof(character) });
		if (character == 0 || character > 0x10ffff) {
			next = text + 1;
			if (!only || *text == only)
				*text = with;
		}
		text = next;
	}
	iconv_close(decoder);
	return 0;
}

static MUST_CHECK int from_utf16(const void *bytes, size_t length, char *text, size_t *text_length)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	char *in = (char *)bytes, *end = text;
	size_t room = 2 * length;

	if ((intptr_t)converter == -1)
		return tally_errno();

	int rc = iconv(converter, &in, &length, &end, &room) == (size_t)-1 ? tally_errno() : 0;

	iconv_close(converter);
	*text_length = (size_t)(end - text);
	return rc;
}

static void replace_oddities(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		size_t i = *from == '\r' || (*from & 0x80) ? 0 : TALLY_COUNT_OF(replacements);

		while (i < TALLY_COUNT_OF(replacements) && !tally_starts_with(from, replacements[i].from))
			i++;
		if (i < TALLY_COUNT_OF(replacements)) {
			from += strlen(replacements[i].from);
			to = mempcpy(to, replacements[i].to, strlen(replacements[i].to));
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not see AUTO_FREE */
int tally_text_clean(const char *origin, const void *bytes, size_t length, char **out, struct tally_err *err)
{
	bool utf16 = length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
	AUTO_FREE char *text = calloc((utf16 ? 2 * length : length) + 1, 1);

	if (!text)
		return tally_no_memory(err);
	if (!utf16 && length > 0)
		memcpy(text, bytes, length);
	if (utf16 && from_utf16(bytes, length, text, &length) < 0)
		return tally_fail(
			err, -EILSEQ,
			"%s: has a UTF-16 byte-order mark, but is not valid UTF-16. Save it as UTF-8",
			origin);
	if (strlen(text) < length) {
		size_t line = 1;

		for (const char *at = text; *at; at++)
			line += *at == '\n';
		return tally_fail(err, -EILSEQ, "%s:%zu: a NUL byte; save the file as UTF-8 text", origin,
				  line);
	}
	if (strchr(text, '\xa0') && replace_strays(text, '\xa0', ' ') < 0) /* Latin-1's no-break space */
		return tally_no_memory(err);
	replace_oddities(text);
	*out = text;
	text = NULL;
	return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

int tally_text_load(const char *path, size_t max_bytes, char **out, struct tally_err *err)
{
	AUTO_FREE char *bytes = NULL;
	size_t length;
	int rc = tally_file_read(AT_FDCWD, path, max_bytes, &bytes, &length, err);

	return rc < 0 ? rc : tally_text_clean(path, bytes, length, out, err);
}

char *tally_next_line(char **rest)
{
	return *rest && **rest ? strsep(rest, "\n") : NULL;
}

char *tally_trim(char *text)
{
	static const char blanks[] = " \t\n\r\f\v";

	text += strspn(text, blanks);
	for (size_t n = strlen(text); n > 0 && strchr(blanks, text[n - 1]); n--)
		text[n - 1] = '\0';
	return text;
}

bool tally_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

int tally_parse_u64(const char *text, uint64_t *out)
{
	bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	const char *digits = hex ? text + 2 : text;

	if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
		return -EINVAL;
	errno = 0;

	uint64_t number = strtoull(digits, NULL, hex ? 16 : 10);

	if (errno)
		return -ERANGE;
	*out = number;
	return 0;
}

int tally_parse_double(const char *text, double *out)
{
	if (!*text || text[strspn(text, "0123456789+-.eE")])
		return -EINVAL;

	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
	char *end;

	if (!plain)
		return -ENOMEM;

	double number = strtod_l(text, &end, plain);

	freelocale(plain);
	if (*end)
		return -EINVAL;
	if (!isfinite(number))
		return -ERANGE;
	*out = number;
	return 0;
}

char *tally_make_printable(char *text)
{
	bool is_ascii = true;

	for (char *at = text; *at; at++) {
		if (*at == '\xc2' && (at[1] & 0xe0) == 0x80) /* U+0080 to U+009F */
			at[0] = at[1] = '?';
		else if (!(*at & 0xe0) || *at == 0x7f)
			*at = '?';
		is_ascii &= !(*at & 0x80);
	}
	if (!is_ascii && replace_strays(text, 0, '?') < 0)
		for (char *at = text; *at; at++)
			if (*at & 0x80)
				*at = '?';
	return text;
}
