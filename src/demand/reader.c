/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "demand/reader.h"

#include "demand/internal.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_TURN_NS (250 * TALLY_MS)
#define REFUSAL_NS (60 * TALLY_SECOND)

struct tally_reader *tally_reader_new(struct tally_ondemand *ondemand, uid_t uid)
{
	struct tally_reader *reader = malloc(sizeof(*reader));

	if (reader)
		*reader = (struct tally_reader){ .ondemand = ondemand, .uid = uid };
	return reader;
}

void tally_reader_free(struct tally_reader *reader)
{
	if (!reader)
		return;
	for (size_t i = 0; i < reader->seats.n; i++) {
		struct seat *seat = &reader->seats.items[i];

		if (seat->holds) {
			struct hold *hold = hold_find(reader->ondemand->demands.items[i], reader->uid);

			hold->readers--;
			hold_linger(reader->ondemand, hold);
		}
		point_unref(seat->zero);
	}
	free(reader->seats.items);
	free(reader);
}

static struct seat *take_seat(struct tally_reader *reader, const struct tally_demand *demand)
{
	if (demand->index >= reader->seats.n) {
		if (tally_list_reserve(&reader->seats, demand->index + 1) < 0)
			return NULL;
		while (reader->seats.n <= demand->index)
			reader->seats.items[reader->seats.n++] = (struct seat){ 0 };
	}
	return &reader->seats.items[demand->index];
}

static uint64_t engine_generation(const struct tally_ondemand *ondemand)
{
	struct tally_engine_stats stats;

	tally_engine_stats(ondemand->engine, &stats);
	return stats.generation;
}

static bool may_start(const struct tally_demand *demand)
{
	const struct tally_ondemand *ondemand = demand->ondemand;

	if (!demand->event || ondemand->settings.auto_enable_s == 0)
		return false;
	return !demand->refusal || demand->retry_at_ns <= tally_now_ns(ondemand->ctx) ||
	       demand->refused_in_generation != engine_generation(ondemand);
}

static void refuse(struct tally_demand *demand, const char *reason, int code)
{
	bool no_room = code == -ENOSPC;
	struct tally_buf text = { 0 };

	tally_buf_printf(&text, "a fetch could not start it: %s", reason);
	if (no_room && demand->ondemand->settings.multiplex)
		tally_buf_printf(&text,
				 "; to multiplex it, run `pmstore papi.control.enable %s`, or lower "
				 "duty_floor in perfevent.conf",
				 demand->name);
	else if (no_room)
		tally_buf_printf(&text, "; disable other events, or run `pmstore papi.control.multiplex 1`");
	free(demand->refusal);
	demand->refusal = tally_buf_take(&text);
}

/* Closes the new watches that were refused, and waits for the first values of the rest. */
static MUST_CHECK int sift(const demand_list *started)
{
	AUTO_FREE struct tally_watch **running = tally_array_new(started->n, sizeof(*running));
	size_t n = 0;

	for (size_t i = 0; i < started->n; i++) {
		struct tally_demand *demand = started->items[i];
		struct tally_status status;

		tally_watch_status(demand->watch, &status);
		if (status.state == TALLY_REFUSED) {
			refuse(demand, status.reason, status.code);
			tally_watch_close(demand->watch);
			demand->watch = NULL;
		} else if (running) {
			running[n++] = demand->watch;
		}
	}
	tally_watch_settle(running, n, FIRST_TURN_NS);
	return running ? 0 : -ENOMEM;
}

static MUST_CHECK int start(struct tally_ondemand *ondemand, const demand_list *demands)
{
	/* For this purpose only a lack of memory is a failure. */
	if (demands_open(ondemand, demands, TALLY_FOR_FETCH, NULL) < 0)
		return -ENOMEM;
	tally_engine_catch_up(ondemand->engine);

	int rc = sift(demands);

	for (size_t i = 0; i < demands->n; i++) {
		demands->items[i]->refused_in_generation = engine_generation(ondemand);
		demands->items[i]->retry_at_ns = tally_now_ns(ondemand->ctx) + REFUSAL_NS;
	}
	return rc;
}

/* Gives the connection a hold, and its user one with a zero if they had none. */
static MUST_CHECK int take_hold(struct tally_reader *reader, struct tally_demand *demand, bool just_started)
{
	struct point *zero = NULL;
	struct hold *hold;
	int rc = hold_get(demand, reader->uid, &hold, NULL);

	if (rc < 0)
		return rc;
	if (!hold_is_live(hold)) {
		if (!just_started && demand_mark(demand, &zero) < 0)
			return -ENOMEM;
		hold_set_zero(hold, just_started ? demand->past : zero);
		point_unref(zero);
		if (hold->untold == RUPTURE_NONE)
			hold->earlier_gaps = reader->ondemand->lost_holds;
		hold->began_ns = tally_now_ns(reader->ondemand->ctx);
		reader->ondemand->save_at_ns = 0;
	}
	hold->readers++;
	hold->lingering = false;
	seat_of(reader, demand)->holds = true;
	return 0;
}

/* The last step for a demand that is running: the connection's zero, and whether this fetch has a value. */
static void meet(struct tally_reader *reader, struct tally_demand *demand)
{
	struct seat *seat = seat_of(reader, demand);
	struct hold *hold = hold_find(demand, reader->uid);

	if (!seat->met) {
		/* With auto_enable at 0, a user may read without holding: then it counts from its start. */
		bool held = hold && hold_is_live(hold);

		seat->met = true;
		seat->zero = point_ref(held ? hold->zero : demand->past);
		seat->earlier_gaps = held ? hold->earlier_gaps : reader->ondemand->lost_holds;
	}
	if (!hold || (hold->untold == RUPTURE_NONE && hold->told == RUPTURE_NONE))
		return;
	if (hold->untold != RUPTURE_NONE) {
		seat->withheld_in = reader->fetches;
		reader->ondemand->save_at_ns = 0;
	}
	hold->told = hold->untold;
	hold->untold = RUPTURE_NONE;
	demand_tidy(demand);
}

/* The slow part of a fetch: `joining` are running, and `starting` are not. */
static MUST_CHECK int take_holds(struct tally_reader *reader, const demand_list *joining,
				 const demand_list *starting)
{
	int rc = starting->n > 0 ? start(reader->ondemand, starting) : 0;

	if (joining->n > 0)
		demands_read(reader->ondemand, joining);
	for (size_t i = 0; i < joining->n + starting->n; i++) {
		bool just_started = i >= joining->n;
		struct tally_demand *demand =
			just_started ? starting->items[i - joining->n] : joining->items[i];
		int taken = demand->watch ? take_hold(reader, demand, just_started) : -ENODATA;

		if (taken == 0)
			meet(reader, demand);
		else
			demand_tidy(demand);
		if (taken == -ENOMEM)
			rc = taken;
	}
	return rc;
}

static bool needs_read(const struct tally_reader *reader, const struct tally_demand *demand)
{
	const struct seat *seat = seat_of(reader, demand);

	return demand->watch && seat && seat->met;
}

int tally_reader_want(struct tally_reader *reader, struct tally_demand *const *demands, size_t n,
		      uint64_t max_age_ns)
{
	demand_list joining = { 0 }, starting = { 0 };
	bool failed = false;

	reader->fetches++;
	for (size_t i = 0; i < n; i++) {
		struct tally_demand *demand = demands[i];
		struct seat *seat = take_seat(reader, demand);

		failed |= !seat;
		if (!seat || seat->wanted_in == reader->fetches)
			continue;
		seat->wanted_in = reader->fetches;
		if (demand->watch && (seat->holds || reader->ondemand->settings.auto_enable_s == 0))
			meet(reader, demand);
		else if (demand->watch || may_start(demand))
			failed |= tally_list_push(demand->watch ? &joining : &starting, demand) < 0;
	}
	failed |= take_holds(reader, &joining, &starting) < 0;
	free(joining.items);
	free(starting.items);
	for (size_t i = 0; i < n; i++)
		if (needs_read(reader, demands[i]))
			tally_watch_want(demands[i]->watch, max_age_ns);
	return failed ? -ENOMEM : 0;
}

static const struct seat *seat_with_value(const struct tally_reader *reader,
					  const struct tally_demand *demand)
{
	const struct seat *seat = seat_of(reader, demand);

	return needs_read(reader, demand) && seat->withheld_in != reader->fetches ? seat : NULL;
}

static uint64_t point_count(const struct point *point, int cpu)
{
	if (!point)
		return 0;
	if (cpu < 0)
		return point->total.count;
	return (size_t)cpu < point->n_cpus ? point->cpus[cpu] : 0;
}

static uint64_t from_zero(const struct seat *seat, const struct tally_demand *demand,
			  const struct tally_sample *sample)
{
	struct tally_baseline zero = { .count = point_count(seat->zero, sample->cpu) };
	struct tally_baseline now = { .count = point_count(demand->past, sample->cpu) + sample->count };

	return tally_count_since(zero, now).count;
}

int tally_reader_total(const struct tally_reader *reader, struct tally_demand *demand, uint64_t *out)
{
	const struct seat *seat = seat_with_value(reader, demand);
	struct tally_sample total;

	if (!seat || tally_watch_total(demand->watch, &total) < 0)
		return -ENODATA;
	*out = from_zero(seat, demand, &total);
	return 0;
}

size_t tally_reader_samples(const struct tally_reader *reader, struct tally_demand *demand,
			    struct tally_sample *out)
{
	const struct seat *seat = seat_with_value(reader, demand);
	size_t n = seat ? tally_watch_samples(demand->watch, out) : 0;

	for (size_t i = 0; i < n; i++)
		out[i].count = from_zero(seat, demand, &out[i]);
	return n;
}

struct tally_watch *tally_demand_watch(const struct tally_demand *demand)
{
	return demand->watch;
}
