/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* perf's lists of events, such as cycles,{instructions,cpu/event=0xc4,name=jumps/}:u. */

#include "event/event.h"

struct tally_listed {
	char *name;	/* with its group's modifiers */
	unsigned group; /* the same for the members of one pair of braces; 0 outside braces */
	bool is_weak;	/* the group had the modifier W: its members may be counted apart */
};

typedef TALLY_LIST(struct tally_listed) tally_event_list;

/* Appends the events of text, which blanks or commas separate. At most TALLY_MAX_EVENTS in all. */
MUST_CHECK int tally_event_list_parse(const char *text, tally_event_list *list, struct tally_err *err);
void tally_event_list_free(tally_event_list *list);

/* The LABEL of an event with the term name=LABEL, and its length. NULL if it has none. */
const char *tally_event_label(const char *name, size_t *length);
/* Removes that term, in place. */
void tally_event_drop_label(char *name);

/*
 * Makes the n resolved members of a group count together, each replaced as by tally_event_in_group(). If one
 * is NULL, all become NULL, and it fails with -ENOENT. names are for the message.
 */
MUST_CHECK int tally_events_join(struct tally_event **events, const struct tally_listed *names, size_t n,
				 struct tally_err *err);
