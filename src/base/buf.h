/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* A growing string. All zeros is empty. Running out of memory is remembered, so check once, at the end. */
struct tally_buf {
	char *text;
	size_t length, room;
	bool failed;
};

void tally_buf_add(struct tally_buf *buf, const char *bytes, size_t length);
void tally_buf_printf(struct tally_buf *buf, const char *format, ...) TALLY_PRINTF(2, 3);
const char *tally_buf_text(const struct tally_buf *buf); /* borrowed, never NULL */
char *tally_buf_take(struct tally_buf *buf); /* the caller frees it; NULL if memory ran out; empties buf */
void tally_buf_clear(struct tally_buf *buf); /* keeps the memory for reuse */
void tally_buf_free(struct tally_buf *buf);

/* For a buffer to be freed when it goes out of scope. */
#define AUTO_BUF __attribute__((cleanup(tally_buf_free)))
