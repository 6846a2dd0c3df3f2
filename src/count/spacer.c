/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel schedules a CPU's flexible events before any thread's, so on a full PMU a thread's events would
 * never run. Two more system-wide events give them a turn: whenever the rotation starts at the first, the
 * second, being exclusive, does not fit and ends the CPU's pass with one counter in use.
 */

#include "count/internal.h"

static struct tally_event *spacer_event(const struct tally_part *filler, uint32_t flags)
{
	struct tally_event *event = tally_event_new("the events of counted processes");
	struct tally_part part = *filler;

	part.name = NULL;
	part.weight = 1;
	part.encoding.flags |= flags;
	if (event && tally_event_add_part(event, &part) < 0) {
		tally_event_unref(event);
		return NULL;
	}
	return event;
}

int tally_spacers_add(struct tally_target *target, const struct tally_part *like)
{
	for (size_t i = 0; i < target->spacers.n; i++)
		if (parts_compete(target->spacers.items[i]->terms[0].part, like))
			return 0;

	struct tally_part filler = tally_plan_filler(target->engine->ctx, like);
	struct tally_event *events[] = { spacer_event(&filler, 0), spacer_event(&filler, TALLY_EXCLUSIVE) };
	struct tally_policy policy = { .all_or_nothing = true };
	int rc = events[0] && events[1] ? tally_list_reserve(&target->spacers, target->spacers.n + 2)
					: -ENOMEM;

	if (rc == 0)
		rc = tally_watch_open(tally_engine_system(target->engine), events, 2, &policy,
				      target->spacers.items + target->spacers.n, NULL);
	if (rc == 0)
		target->spacers.n += 2;
	tally_event_unref(events[0]);
	tally_event_unref(events[1]);
	return rc;
}

void tally_spacers_drop(struct tally_target *target)
{
	while (target->spacers.n > 0)
		tally_watch_close(target->spacers.items[--target->spacers.n]);
}
