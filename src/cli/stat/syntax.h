/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The lines of --control, and --output-pattern. Nothing here prints or exits. */

#include "base/buf.h"

#define STAT_MAX_REGION_NAME 255

enum stat_verb {
	STAT_ENABLE,
	STAT_DISABLE,
	STAT_PING,
	STAT_BEGIN,
	STAT_END,
};

/* One line of --control. It is cut up in place, and *region points into it. 0 or -EINVAL. */
MUST_CHECK int stat_parse_control(char *line, enum stat_verb *verb, const char **region,
				  struct tally_err *err);

/* Who writes a file of --output-pattern. */
struct stat_writer {
	int rank; /* -1 for none */
	int pid;
	char host[256];
};

MUST_CHECK int stat_expand_pattern(const char *pattern, const struct stat_writer *writer,
				   struct tally_buf *out, struct tally_err *err);
