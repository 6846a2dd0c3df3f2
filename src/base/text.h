/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Turns a file as people save it into clean text: UTF-16 with a byte-order mark becomes UTF-8, the mark and
 * zero-width spaces go, CRLF and CR become LF, and no-break spaces become spaces. A NUL byte is an error that
 * names `origin` and the line. The caller frees *out.
 */
MUST_CHECK int tally_text_clean(const char *origin, const void *bytes, size_t length, char **out,
				struct tally_err *err);

/* Reads a file of at most max_bytes and cleans it. */
MUST_CHECK int tally_text_load(const char *path, size_t max_bytes, char **out, struct tally_err *err);

/* Cuts the next line off *rest, in place. NULL at the end. */
char *tally_next_line(char **rest);

/* Cuts white space off both ends, in place. */
char *tally_trim(char *text);

bool tally_starts_with(const char *text, const char *prefix);

/* All of text as a number, whatever the locale: decimal or 0x hexadecimal, no sign. -EINVAL or -ERANGE. */
MUST_CHECK int tally_parse_u64(const char *text, uint64_t *out);

/* All of text as a finite number with a decimal point, whatever the locale. */
MUST_CHECK int tally_parse_double(const char *text, double *out);

/* Replaces control characters and bytes that are not UTF-8 by '?', in place, for terminals, logs and JSON. */
char *tally_make_printable(char *text);
