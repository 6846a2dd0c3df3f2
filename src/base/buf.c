/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/buf.h"

#include "base/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(struct tally_buf *buf, size_t more)
{
	char *grown = buf->failed ? NULL : tally_grow(buf->text, &buf->room, buf->length + more + 1, 1);

	if (grown)
		buf->text = grown;
	else
		buf->failed = true;
	return grown != NULL;
}

void tally_buf_add(struct tally_buf *buf, const char *bytes, size_t length)
{
	if (!make_room(buf, length))
		return;
	memcpy(buf->text + buf->length, bytes, length);
	buf->length += length;
	buf->text[buf->length] = '\0';
}

void tally_buf_printf(struct tally_buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int length = vsnprintf(NULL, 0, format, args);
	va_end(args);
	if (length < 0)
		buf->failed = true;
	if (length < 0 || !make_room(buf, (size_t)length))
		return;
	va_start(args, format);
	vsnprintf(buf->text + buf->length, (size_t)length + 1, format, args);
	va_end(args);
	buf->length += (size_t)length;
}

const char *tally_buf_text(const struct tally_buf *buf)
{
	return buf->text ? buf->text : "";
}

char *tally_buf_take(struct tally_buf *buf)
{
	char *text = buf->failed ? NULL : strdup(tally_buf_text(buf));

	tally_buf_free(buf);
	return text;
}

void tally_buf_clear(struct tally_buf *buf)
{
	buf->length = 0;
	buf->failed = false;
	if (buf->text)
		buf->text[0] = '\0';
}

void tally_buf_free(struct tally_buf *buf)
{
	free(buf->text);
	*buf = (struct tally_buf){ 0 };
}
