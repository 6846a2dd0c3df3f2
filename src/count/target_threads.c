/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Some threads and their descendants, wherever they run.
 *
 * The kernel schedules a CPU's flexible events before any thread's, so on a full PMU a thread's events would
 * never run. Two more system-wide events, the spacers, make room: whenever the rotation starts at the first,
 * the second, being exclusive, does not fit and ends the CPU's pass with one counter in use.
 */

#include "count/siteplan.h"

#include <stdlib.h>

struct threads_target {
	struct tally_target target;
	bool start_on_exec, is_lone;
	TALLY_LIST(struct tally_watch *) spacers;
	pid_t threads[]; /* by site */
};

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

static MUST_CHECK int add_spacer(struct threads_target *threads, const struct tally_part *filler,
				 uint32_t flags)
{
	struct tally_event *event = spacer_event(filler, flags);
	struct tally_policy policy = { .all_or_nothing = flags == 0 };
	struct tally_watch *watch;

	if (!event)
		return -ENOMEM;

	int rc = tally_watch_open(tally_engine_system(threads->target.engine), &event, 1, &policy, &watch,
				  NULL);

	tally_event_unref(event);
	if (rc < 0)
		return rc;
	if (watch->unfit || (flags && insist(watch) < 0) || tally_list_push(&threads->spacers, watch) < 0) {
		tally_watch_close(watch);
		return -ENOMEM;
	}
	return 0;
}

/* False if they cannot be had, or would take from the system's events what the settings promise them. */
static bool add_spacers(struct tally_target *target, const struct tally_part *like, double duty_floor)
{
	struct threads_target *threads = (struct threads_target *)target;

	if (duty_floor > 0 || target->engine->settings.reserve_counters)
		return false;
	for (size_t i = 0; i < threads->spacers.n; i++)
		if (parts_compete(threads->spacers.items[i]->terms[0].part, like))
			return true;

	struct tally_part filler = tally_plan_filler(target->engine->ctx, like);

	return add_spacer(threads, &filler, 0) == 0 && add_spacer(threads, &filler, TALLY_EXCLUSIVE) == 0;
}

static const struct tally_part *first_shut_out(const struct tally_plan *plan)
{
	for (size_t i = 0; i < plan->units.n; i++)
		if (plan->units.items[i].code == -EBUSY)
			return plan->units.items[i].parts.items[0];
	return NULL;
}

static bool is_all_pinned(const struct site_plan *alike)
{
	for (size_t i = 0; i < alike->plan.units.n && !alike->pinned; i++)
		if (!(alike->plan.units.items[i].parts.items[0]->encoding.flags & TALLY_PINNED))
			return false;
	return true;
}

static int plan(struct site_plan *alike)
{
	struct tally_plan *plan = &alike->plan;

	plan->leftovers = plan->kind == TALLY_KIND_CORE && !is_all_pinned(alike);
	if (tally_site_plan_run(alike) < 0)
		return -ENOMEM;

	const struct tally_part *shut_out =
		plan->leftovers && !plan->no_multiplex ? first_shut_out(plan) : NULL;

	if (!shut_out || !add_spacers(alike->target, shut_out, plan->duty_floor))
		return 0;
	alike->open_fraction = 1.0 / 3; /* at most: the spacers and one or more other groups rotate */
	tally_plan_reset(plan);
	plan->leftovers = false;
	plan->spare = 1;
	return tally_plan_run(plan);
}

static void recover(struct group *starved)
{
	const struct counter *counter = starved->members[starved->n - 1].counter;

	add_spacers(starved->target, &counter->part, counter->users.items[0]->watch->policy.duty_floor);
}

static struct tally_open_args open_args(const struct tally_target *target, size_t site)
{
	const struct threads_target *threads = (const struct threads_target *)target;

	return (struct tally_open_args){ .cpu = -1,
					 .thread = threads->threads[site],
					 .cgroup_fd = -1,
					 .inherit = !threads->is_lone,
					 .start_on_exec = threads->start_on_exec };
}

static const struct unfitness *why_unfit(const struct tally_part *part)
{
	static const struct unfitness bound = {
		-EOPNOTSUPP, "it is bound to some CPUs, and a process is counted wherever it runs"
	};
	const struct unfitness *unfit = tally_target_refuse_machine_wide(part);

	return unfit || part->every_cpu || part->hybrid ? unfit : &bound;
}

static void finish(struct tally_target *target)
{
	struct threads_target *threads = (struct threads_target *)target;

	while (threads->spacers.n > 0)
		tally_watch_close(threads->spacers.items[--threads->spacers.n]);
	free(threads->spacers.items);
}

static const struct target_kind threads_kind = {

	.inherited = true,
	.open_args = open_args,
	.plan = plan,
	.recover = recover,
	.why_unfit = why_unfit,
	.finish = finish,
};

int tally_target_new_threads(struct tally_engine *engine, const pid_t *threads, size_t n, bool start_on_exec,
			     struct tally_target **out)
{
	struct threads_target *made =
		tally_target_new(engine, &threads_kind, sizeof(*made) + n * sizeof(*threads), n);

	if (!made)
		return -ENOMEM;
	for (size_t i = 0; i < n; i++)
		made->threads[i] = threads[i];
	made->start_on_exec = start_on_exec;
	*out = &made->target;
	return 0;
}

int tally_target_new_lone_thread(struct tally_engine *engine, pid_t thread, bool start_on_exec,
				 struct tally_target **out)
{
	int rc = tally_target_new_threads(engine, &thread, 1, start_on_exec, out);

	if (rc == 0)
		((struct threads_target *)*out)->is_lone = true;
	return rc;
}
