/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/ctx.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void tally_log(const struct tally_ctx *ctx, enum tally_log_level level, const char *format, ...)
{
	char line[2048];
	va_list args;

	if (!ctx->log)
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	ctx->log(ctx->log_data, level, tally_make_printable(line));
}
