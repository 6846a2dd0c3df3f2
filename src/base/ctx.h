/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define TALLY_MS UINT64_C(1000000)
#define TALLY_SECOND UINT64_C(1000000000)
#define TALLY_NEVER UINT64_MAX

enum tally_log_level {
	TALLY_LOG_ERROR,
	TALLY_LOG_WARNING,
	TALLY_LOG_INFO,
	TALLY_LOG_DEBUG
};

/* line has no newline and no control characters. */
typedef void tally_log_fn(void *data, enum tally_log_level level, const char *line);

struct tally_kernel;

/* The library reaches the kernel, the clock and the log only through this, so that tests can swap them. */
struct tally_ctx {
	struct tally_kernel *kernel;
	tally_log_fn *log; /* may be NULL */
	void *log_data;
};

void tally_log(const struct tally_ctx *ctx, enum tally_log_level level, const char *format, ...)
	TALLY_PRINTF(3, 4);
