/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "demand/internal.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

struct point *point_ref(struct point *point)
{
	if (point)
		point->refs++;
	return point;
}

void point_unref(struct point *point)
{
	if (point && --point->refs == 0)
		free(point);
}

static void demand_free(struct tally_demand *demand)
{
	for (size_t i = 0; i < demand->holds.n; i++)
		point_unref(demand->holds.items[i].zero);
	free(demand->holds.items);
	point_unref(demand->past);
	tally_watch_close(demand->watch);
	tally_event_unref(demand->event);
	free(demand->refusal);
	free(demand->unavailable);
	free(demand->leaf);
	free(demand->name);
	free(demand);
}

int demand_add(struct tally_ondemand *ondemand, const char *name, const char *leaf, struct tally_event *event,
	       struct tally_demand **out)
{
	struct tally_demand *demand = malloc(sizeof(*demand));

	if (!demand) {
		tally_event_unref(event);
		return -ENOMEM;
	}
	*demand = (struct tally_demand){
		.ondemand = ondemand,
		.index = ondemand->demands.n,
		.name = strdup(name),
		.leaf = strdup(leaf),
		.native = ondemand->demands.n >= ondemand->n_presets,
		.event = event,
	};
	if (!demand->name || !demand->leaf || tally_list_push(&ondemand->demands, demand) < 0) {
		demand_free(demand);
		return -ENOMEM;
	}
	*out = demand;
	return 0;
}

void demands_truncate(struct tally_ondemand *ondemand, size_t n)
{
	while (ondemand->demands.n > n)
		demand_free(ondemand->demands.items[--ondemand->demands.n]);
}

void demand_resolve(struct tally_demand *demand)
{
	struct tally_ondemand *ondemand = demand->ondemand;
	struct tally_event *event = NULL;
	struct tally_err err = { 0 };
	int rc = ondemand->host.resolve(ondemand->host.data, demand->name, &event, &err);

	if (rc == 0 && demand->watch)
		rc = tally_watch_rebind(demand->watch, event);
	else if (rc == 0 && !demand->native)
		rc = probe_preset(ondemand, event, &err);
	if (rc == -ENOMEM)
		tally_log(ondemand->ctx, TALLY_LOG_ERROR, "out of memory while resolving %s", demand->name);
	if (rc < 0) {
		tally_event_unref(event);
		event = NULL;
		/* The watch says what is wrong, and resumes if its CPU comes back. */
		if (demand->watch)
			return;
	}
	tally_event_unref(demand->event);
	demand->event = event;
	free(demand->unavailable);
	demand->unavailable = rc < 0 ? strdup(err.text) : NULL;
}

void demands_read(struct tally_ondemand *ondemand, const demand_list *demands)
{
	for (size_t i = 0; i < demands->n; i++)
		if (demands->items[i]->watch)
			tally_watch_want(demands->items[i]->watch, 0);
	tally_engine_read(ondemand->engine);
}

uint32_t demand_gaps(const struct tally_demand *demand)
{
	struct tally_status status = { 0 };

	if (demand->watch)
		tally_watch_status(demand->watch, &status);
	return status.gaps + (demand->past ? demand->past->total.gaps : 0);
}

bool demand_is_interrupted(const struct tally_demand *demand)
{
	struct tally_status status;

	tally_watch_status(demand->watch, &status);
	return status.state > TALLY_STARTING;
}

int demand_mark(struct tally_demand *demand, struct point **out)
{
	const struct point *past = demand->past;

	if (!demand->watch) {
		*out = point_ref(demand->past);
		return 0;
	}

	size_t n_cpus = TALLY_MAX(tally_engine_cpu_limit(demand->ondemand->engine), past ? past->n_cpus : 0);
	struct point *point = calloc(1, sizeof(*point) + n_cpus * sizeof(point->cpus[0]));
	struct tally_sample total, *samples = calloc(n_cpus + 1, sizeof(*samples));

	if (!point || !samples) {
		free(point);
		free(samples);
		return -ENOMEM;
	}
	if (past)
		memcpy(point, past, sizeof(*past) + past->n_cpus * sizeof(past->cpus[0]));
	point->refs = 1;
	point->n_cpus = n_cpus;
	point->total.gaps = demand_gaps(demand) - demand_is_interrupted(demand);
	tally_watch_last_total(demand->watch, &total);
	point->total.count += total.count;
	for (size_t i = tally_watch_last_samples(demand->watch, samples); i-- > 0;)
		point->cpus[samples[i].cpu] += samples[i].count;
	free(samples);
	*out = point;
	return 0;
}

/* Closes the watch and keeps what it counted. Without the memory for that, it had better count on. */
static bool retire_watch(struct tally_demand *demand)
{
	struct point *end;

	if (!demand->watch)
		return true;
	if (demand_mark(demand, &end) < 0) {
		tally_log(demand->ondemand->ctx, TALLY_LOG_ERROR,
			  "out of memory: the counters of %s stay as they are", demand->name);
		return false;
	}
	end->total.gaps++;
	point_unref(demand->past);
	demand->past = end;
	tally_watch_close(demand->watch);
	demand->watch = NULL;
	return true;
}

static bool needs_watch(const struct tally_demand *demand)
{
	struct tally_status status = { .state = TALLY_REFUSED };

	if (demand->watch)
		tally_watch_status(demand->watch, &status);
	return status.state == TALLY_REFUSED;
}

static void adopt_successor(struct tally_demand *demand)
{
	struct tally_watch *watch = demand->successor;
	struct tally_status status;

	demand->successor = NULL;

	/* It is held from now, but will count only from later. */
	tally_watch_status(watch, &status);
	if (status.state == TALLY_RELEASED && status.gaps == 0)
		tally_watch_add_gaps(watch, 1);
	if (retire_watch(demand))
		demand->watch = watch;
	else
		tally_watch_close(watch);
	free(demand->refusal);
	demand->refusal = NULL;
}

int demands_open(struct tally_ondemand *ondemand, const demand_list *demands, enum tally_purpose purpose,
		 struct tally_err *err)
{
	struct tally_request request = { 0 };

	for (size_t i = 0; i < demands->n; i++)
		if (needs_watch(demands->items[i]))
			tally_request_add(&request, demands->items[i]->event, &demands->items[i]->successor);

	int rc = tally_request_open(&request, tally_engine_system(ondemand->engine),
				    tally_policy_for(&ondemand->settings, purpose), err);

	for (size_t i = 0; i < demands->n; i++)
		if (demands->items[i]->successor)
			adopt_successor(demands->items[i]);
	return rc;
}

static bool is_held(const struct tally_demand *demand)
{
	for (size_t i = 0; i < demand->holds.n; i++)
		if (hold_is_live(&demand->holds.items[i]))
			return true;
	return false;
}

void demand_tidy(struct tally_demand *demand)
{
	for (size_t i = demand->holds.n; i-- > 0;) {
		struct hold *hold = &demand->holds.items[i];

		if (hold_is_live(hold))
			continue;
		hold_set_zero(hold, NULL);
		if (hold->untold == RUPTURE_NONE && hold->told == RUPTURE_NONE) {
			tally_list_remove(&demand->holds, i);
			demand->ondemand->n_holds--;
		}
	}
	if (demand->watch && is_held(demand))
		tally_watch_guard(demand->watch, tally_demand_is_enabled(demand));
	else
		retire_watch(demand);
}

void demands_tidy(struct tally_ondemand *ondemand)
{
	/* Events that stop together share one last read. */
	for (size_t i = 0; i < ondemand->demands.n; i++)
		if (ondemand->demands.items[i]->watch && !is_held(ondemand->demands.items[i]))
			tally_watch_want(ondemand->demands.items[i]->watch, 0);
	tally_engine_read(ondemand->engine);
	for (size_t i = 0; i < ondemand->demands.n; i++)
		demand_tidy(ondemand->demands.items[i]);
}

const char *tally_demand_name(const struct tally_demand *demand)
{
	return demand->name;
}

const char *tally_demand_leaf(const struct tally_demand *demand)
{
	return demand->leaf;
}

bool tally_demand_is_native(const struct tally_demand *demand)
{
	return demand->native;
}

uid_t tally_demand_creator(const struct tally_demand *demand)
{
	return demand->creator;
}

struct tally_event *tally_demand_event(const struct tally_demand *demand)
{
	return demand->event;
}

bool tally_demand_is_enabled(const struct tally_demand *demand)
{
	for (size_t i = 0; i < demand->holds.n; i++)
		if (demand->holds.items[i].stored)
			return true;
	return false;
}

bool tally_demand_is_enabled_by(const struct tally_demand *demand, uid_t uid)
{
	const struct hold *hold = hold_find(demand, uid);

	return hold && hold->stored;
}
