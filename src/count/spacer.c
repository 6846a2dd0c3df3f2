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

/* Beside the NMI watchdog an exclusive event never runs. That is no reason to refuse this one. */
static MUST_CHECK int insist(const struct tally_watch *exclusive)
{
	struct counter *counter = exclusive->terms[0].counter;
	struct assignment *assignment = tally_assignment_new(counter->target->engine, 0, "");

	if (!assignment)
		return -ENOMEM;
	for_each_site (site, &counter->sites)
		if (cell_at(counter, site)->assignment && cell_at(counter, site)->assignment->code == -EBUSY)
			tally_cell_assign(counter, site, assignment);
	tally_assignment_unref(assignment);
	return 0;
}

static MUST_CHECK int add_spacer(struct tally_target *target, const struct tally_part *filler, uint32_t flags)
{
	struct tally_event *event = spacer_event(filler, flags);
	struct tally_policy policy = { .all_or_nothing = flags == 0 };
	struct tally_watch *watch = NULL;
	int rc = event ? tally_watch_open(tally_engine_system(target->engine), &event, 1, &policy, &watch,
					  NULL)
		       : -ENOMEM;

	tally_event_unref(event);
	if (rc == 0 && watch->unfit)
		rc = watch->unfit->code;
	if (rc == 0 && flags)
		rc = insist(watch);
	if (rc == 0)
		rc = tally_list_push(&target->spacers, watch);
	if (rc < 0)
		tally_watch_close(watch);
	return rc;
}

int tally_spacers_add(struct tally_target *target, const struct tally_part *like)
{
	for (size_t i = 0; i < target->spacers.n; i++)
		if (parts_compete(target->spacers.items[i]->terms[0].part, like))
			return 0;

	struct tally_part filler = tally_plan_filler(target->engine->ctx, like);
	int rc = add_spacer(target, &filler, 0);

	return rc < 0 ? rc : add_spacer(target, &filler, TALLY_EXCLUSIVE);
}

void tally_spacers_drop(struct tally_target *target)
{
	while (target->spacers.n > 0)
		tally_watch_close(target->spacers.items[--target->spacers.n]);
}
