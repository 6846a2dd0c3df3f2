/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The words for what stops a counter. */

#include "base/buf.h"
#include "event/event.h"
#include "kernel/kernel.h"

/* Appends the cause and remedy of a failed open. Returns the code that a refusal has: see tally_watch_open().
 */
MUST_CHECK int tally_explain_open(struct tally_ctx *ctx, const struct tally_part *part,
				  const struct tally_open_args *open_args, int code, struct tally_buf *out);

/* Whether the NMI watchdog has a counter that this part could use. */
static inline bool tally_watchdog_competes(const struct tally_part *part)
{
	return part->watchdog &&
	       (!(part->quirks & TALLY_HAS_CYCLE_COUNTER) || part->fixed_counter == TALLY_CYCLE_COUNTER);
}

#define TALLY_MOST_NAMES 6

/* Writes "A, B, C, D, E, F and others". Start with { .out = buffer }. */
struct tally_name_list {
	struct tally_buf *out;
	size_t n;
};

void tally_name_list_add(struct tally_name_list *list, const char *name);
void tally_name_list_end(const struct tally_name_list *list);
