/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tally_err_set(struct tally_err *err, int code, const char *format, ...)
{
	char text[sizeof(err->text)];
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	int length = vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (length >= (int)sizeof(text)) {
		size_t end = sizeof(text) - sizeof("...");

		while (end > 0 && (text[end] & 0xc0) == 0x80) /* keep UTF-8 characters whole */
			end--;
		memcpy(text + end, "...", sizeof("..."));
	}
	err->code = code;
	memcpy(err->text, text, strlen(text) + 1);
}
