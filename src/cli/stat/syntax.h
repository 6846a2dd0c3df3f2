/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The small languages of stat's options. Nothing here prints or exits. */

#include "base/array.h"
#include "base/buf.h"

#include <stdbool.h>

struct stat_wanted {
	char *name;
	char *label;	/* of its name= term; NULL for none */
	unsigned group; /* the same for all in one pair of braces; 0 outside braces */
	bool is_weak;	/* :W, so its group may be split */
};

typedef TALLY_LIST(struct stat_wanted) stat_wanted_list;

/* Appends the events of one -e. 0, -EINVAL, -E2BIG or -ENOMEM. */
MUST_CHECK int stat_parse_event_list(const char *text, stat_wanted_list *list, struct tally_err *err);
void stat_wanted_free(stat_wanted_list *list);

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
