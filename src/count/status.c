/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a watch is counted, and why not. */

#include "count/internal.h"
#include "plan/reason.h"

#include <math.h>

/* A few turns of multiplexing; until then the expected duty cycle is the better figure. */
#define MEASURABLE_NS (100 * TALLY_MS)

/* The cell that speaks for a watch. */
struct finding {
	enum tally_state state;
	const struct term *term;
	size_t site;
	double duty;
};

const char *tally_state_name(enum tally_state state)
{
	static const char *const names[] = {
		[TALLY_EXACT] = "exact",       [TALLY_MULTIPLEXED] = "shared", [TALLY_STARTING] = "starting",
		[TALLY_RELEASED] = "released", [TALLY_LOST] = "lost",	       [TALLY_REFUSED] = "refused",
	};

	return names[state];
}

static const struct cell *cell_of(const struct finding *finding)
{
	return cell_at(finding->term->counter, finding->site);
}

static void keep_worse(struct finding *worst, struct finding found)
{
	if (!worst->term || found.state > worst->state ||
	    (found.state == worst->state && found.duty < worst->duty))
		*worst = found;
}

static struct times recent_times(const struct cell *cell)
{
	const struct group *group = cell->group;

	if (!group)
		return tally_cell_times(cell);
	return (struct times){ group->recent[0].enabled_ns + group->recent[1].enabled_ns,
			       group->recent[0].running_ns + group->recent[1].running_ns };
}

static double duty_of(struct times times, double expected, bool final)
{
	if (times.enabled_ns == 0 || (times.enabled_ns < MEASURABLE_NS && !final))
		return expected;
	return TALLY_MIN((double)times.running_ns / (double)times.enabled_ns, 1);
}

static enum tally_state cell_state(const struct counter *counter, const struct cell *cell)
{
	if (cell->assignment && cell->assignment->code)
		return TALLY_REFUSED;
	if (cell->ended)
		return TALLY_EXACT;
	if (is_released(counter->target->engine, counter->part.kind) && !counter->target->finished)
		return TALLY_RELEASED;
	if (cell->trouble == TROUBLE_OPEN && cell->enabled_ns == 0)
		return TALLY_REFUSED;
	if (cell->trouble != TROUBLE_NONE || counter->target->finished ||
	    (cell->group && cell->group->state == GROUP_STARVED))
		return TALLY_LOST;
	return cell->group && cell->group->state == GROUP_RUNNING ? TALLY_EXACT : TALLY_STARTING;
}

/* CPUs each have a duty cycle, and the lowest speaks. A job's time is spread over its sites, so there it is
 * summed. */
static void examine(const struct term *term, struct finding *worst)
{
	const struct tally_target *target = term->counter->target;
	struct finding counted = { .term = NULL };
	struct times sum = { 0 };

	for_each_site (site, &term->counter->sites) {
		const struct cell *cell = cell_at(term->counter, site);

		if (!term_wants(term, site))
			continue;

		struct finding found = { cell_state(term->counter, cell), term, site, NAN };
		struct times times = recent_times(cell);

		if (found.state != TALLY_EXACT) {
			keep_worse(worst, found);
			continue;
		}
		found.duty = duty_of(times, cell->assignment->duty, false);
		sum.enabled_ns += times.enabled_ns;
		sum.running_ns += times.running_ns;
		keep_worse(&counted, found);
	}
	if (!counted.term)
		return;
	if (!target->kind->always_runs)
		counted.duty = duty_of(sum, cell_of(&counted)->assignment->duty, true);
	counted.state = counted.duty < TALLY_EXACT_DUTY ? TALLY_MULTIPLEXED : TALLY_EXACT;
	keep_worse(worst, counted);
}

static void name_others(const struct tally_target *target, size_t site, const struct finding *finding,
			struct tally_name_list *names)
{
	for (size_t i = 0; i < target->counters.n && names->n <= TALLY_MOST_NAMES; i++) {
		const struct counter *other = target->counters.items[i];

		if (cell_is_assigned(cell_at(other, site)) &&
		    cell_at(other, site)->assignment != cell_of(finding)->assignment &&
		    parts_compete(&other->part, finding->term->part))
			tally_name_list_add(names, other->part.name);
	}
}

/* With the event itself, or with one that it then pushes onto a counter that the event could use. */
static bool watchdog_competes(const struct tally_target *target, const struct finding *finding)
{
	for (size_t i = 0; i < target->counters.n; i++)
		if (parts_compete(&target->counters.items[i]->part, finding->term->part) &&
		    tally_watchdog_competes(&target->counters.items[i]->part))
			return true;
	return false;
}

static void explain_multiplexing(const struct finding *finding, struct tally_buf *out)
{
	struct tally_target *target = finding->term->counter->target;
	struct tally_name_list names = { .out = out };
	int cpu =
		target->kind->by_cpu ? (int)finding->site : tally_cpuset_next(&finding->term->part->cpus, -1);

	tally_buf_printf(out, "an estimate: it is multiplexed on the %s PMU with ", finding->term->part->pmu);
	if (watchdog_competes(target, finding) ||
	    watchdog_competes(tally_engine_system(target->engine), finding))
		tally_name_list_add(&names, "the NMI watchdog");
	name_others(target, finding->site, finding, &names);
	if (target != tally_engine_system(target->engine) && cpu >= 0)
		name_others(tally_engine_system(target->engine), (size_t)cpu, finding, &names);
	tally_name_list_end(&names);
	if (names.n == 0)
		tally_buf_printf(out, "the events of jobs or other programs");
}

/* Names the part and the CPUs, if only some of them are affected. */
static void explain_where(const struct finding *finding, struct tally_buf *out)
{
	const struct term *term = finding->term;
	struct tally_cpuset affected = { 0 };
	bool everywhere = true;

	if (!term->counter->target->kind->by_cpu)
		return;
	for_each_site (site, &term->counter->sites) {
		if (!term_wants(term, site))
			continue;
		if (cell_state(term->counter, cell_at(term->counter, site)) == finding->state)
			tally_cpuset_add(&affected, (int)site);
		else
			everywhere = false;
	}
	if (everywhere)
		return;
	tally_buf_printf(out, "on CPU ");
	tally_cpuset_format(&affected, out);
	tally_buf_printf(out, ": ");
}

static MUST_CHECK int explain_trouble(const struct finding *finding, struct tally_buf *out)
{
	struct tally_target *target = finding->term->counter->target;
	struct tally_open_args open_args = target->kind->open_args(target, finding->site);
	const struct cell *cell = cell_of(finding);

	explain_where(finding, out);
	if (cell->assignment && cell->assignment->code) {
		tally_buf_printf(out, "%s", cell->assignment->reason);
		return cell->assignment->code;
	}
	if (cell->trouble == TROUBLE_OPEN)
		return tally_explain_open(target->engine->ctx, finding->term->part, &open_args, cell->error,
					  out);
	if (cell->trouble == TROUBLE_READ)
		tally_buf_printf(out, "reading it failed (%s); it will be tried again",
				 strerror(-cell->error));
	else if (cell->trouble == TROUBLE_EVICTED)
		tally_buf_printf(out, "it is pinned, and another program or the NMI watchdog took its "
				      "counter; it will be tried again");
	else if (cell->trouble == TROUBLE_FROZEN)
		tally_buf_printf(out,
				 "the counter stopped, as when its CPU goes offline; it will be reopened");
	else if (target->finished)
		tally_buf_printf(out, "the process or cgroup ended before it could be counted");
	else
		tally_buf_printf(out,
				 "another program or the NMI watchdog is using the counters of the %s PMU; "
				 "counting resumes when they are free",
				 finding->term->part->pmu);
	return 0;
}

/* Then its count is a true 0, but a surprising one. */
static bool kept_to_other_cores(const struct tally_watch *watch)
{
	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++)
		if (!needs_core_timer(term->counter) || !parts_compete(term->part, watch->terms->part) ||
		    tally_term_times(term).enabled_ns > 0)
			return false;
	return watch->target->finished;
}

static MUST_CHECK int explain(const struct tally_watch *watch, const struct finding *finding,
			      const char **reason)
{
	struct tally_buf *out = &watch->target->engine->reason;
	int code = 0;

	tally_buf_clear(out);
	if (!finding->term) {
		tally_buf_printf(out, "%s",
				 watch->unfit ? watch->unfit->reason
					      : "its CPUs are all offline or excluded");
		code = watch->unfit ? watch->unfit->code : -EOPNOTSUPP;
	} else if (finding->state == TALLY_MULTIPLEXED) {
		explain_multiplexing(finding, out);
	} else if (finding->state == TALLY_STARTING) {
		tally_buf_printf(out, cell_of(finding)->group ? "waiting to be scheduled on the PMU"
							      : "its counters are being opened");
	} else if (finding->state == TALLY_RELEASED) {
		tally_buf_printf(out, "the counters are released to another program");
		code = -EBUSY;
	} else if (finding->state != TALLY_EXACT) {
		code = explain_trouble(finding, out);
	} else if (kept_to_other_cores(watch)) {
		tally_buf_printf(out, "the task did not run on the cores of the %s PMU",
				 finding->term->part->pmu);
	}
	*reason = tally_buf_text(out);
	return code;
}

static size_t count_cpus(const struct tally_watch *watch)
{
	size_t n = 0;

	for_each_site (site, &watch->sites) {
		bool any = false, all = true;

		for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
			if (term_wants(term, site)) {
				any = true;
				all = all && cell_at(term->counter, site)->group &&
				      cell_at(term->counter, site)->counting;
			}
		}
		n += any && all;
	}
	return n;
}

void tally_watch_status(const struct tally_watch *watch, struct tally_status *out)
{
	struct finding worst = { .state = TALLY_REFUSED, .duty = NAN };

	for (size_t t = 0; t < watch->n_terms; t++)
		examine(&watch->terms[t], &worst);

	bool never_ran = worst.state <= TALLY_MULTIPLEXED && tally_watch_never_ran(watch);

	*out = (struct tally_status){ .state = worst.state,
				      .duty = worst.duty,
				      .gaps = watch->gaps,
				      .cpus_counting = count_cpus(watch) };
	out->code = explain(watch, &worst, &out->reason);
	if (never_ran) {
		out->state = watch->target->finished ? TALLY_LOST : TALLY_STARTING;
		out->reason = "it has never been scheduled on the PMU, because other events use the counters";
	}
	if (out->state <= TALLY_MULTIPLEXED)
		out->since_ns = watch->since_ns;
	else
		out->duty = NAN;
}

static struct finding planned(const struct term *term, size_t site)
{
	const struct assignment *assignment = cell_at(term->counter, site)->assignment;

	if (!assignment) /* nothing is planned during a release */
		return (struct finding){ TALLY_RELEASED, term, site, 0 };
	if (assignment->code)
		return (struct finding){ TALLY_REFUSED, term, site, 0 };
	return (struct finding){ assignment->duty < TALLY_EXACT_DUTY ? TALLY_MULTIPLEXED : TALLY_EXACT, term,
				 site, assignment->duty };
}

void tally_watch_verdict(const struct tally_watch *watch, size_t part, struct tally_verdict *out)
{
	struct finding worst = { .state = TALLY_REFUSED };

	for (size_t t = 0; t < watch->n_terms; t++)
		for_each_site (site, &watch->terms[t].counter->sites)
			if ((part == TALLY_ALL_PARTS || part == t) && term_wants(&watch->terms[t], site))
				keep_worse(&worst, planned(&watch->terms[t], site));

	const struct assignment *assignment = worst.term ? cell_of(&worst)->assignment : NULL;

	*out = (struct tally_verdict){
		.state = worst.state > TALLY_MULTIPLEXED ? TALLY_REFUSED : worst.state,
		.duty = worst.duty,
		.verified = assignment ? assignment->verified : !watch->target->engine->settings.plan_only,
		.group = assignment && assignment->code == 0 ? assignment->id : 0,
	};
	out->code = explain(watch, &worst, &out->reason);
}
