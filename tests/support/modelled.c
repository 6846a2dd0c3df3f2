/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "support/modelled.h"

#include <stdio.h>
#include <stdlib.h>

struct modelled modelled_new(int n_cpus, unsigned counters)
{
	struct modelled rig = { .model = model_new(n_cpus) };

	model_add_pmu(rig.model, (struct model_pmu){ .type = MODEL_CORE_TYPE, .counters = counters });
	for (int cpu = 0; cpu < n_cpus; cpu++)
		tally_cpuset_add(&rig.settings.cpus, cpu);
	assert_int_equal(tally_engine_new(model_ctx(rig.model), &rig.settings, &rig.engine), 0);
	rig.target = tally_engine_system(rig.engine);
	return rig;
}

void modelled_free(struct modelled *rig)
{
	tally_engine_free(rig->engine);
	assert_int_equal(model_stats(rig->model).open_fds, 0);
	model_free(rig->model);
}

struct tally_event *modelled_core(struct modelled *rig, uint64_t config)
{
	char name[24];

	snprintf(name, sizeof(name), "e%u", (unsigned)config);
	return model_event(rig->model, name, MODEL_CORE_TYPE, config);
}

struct tally_event *modelled_formula(const char *name, struct tally_event *a, double factor,
				     struct tally_event *b)
{
	struct tally_event *sum = tally_event_new(name);

	assert_int_equal(tally_event_add(sum, a, 1), 0);
	assert_int_equal(tally_event_add(sum, b, factor), 0);
	tally_event_unref(a);
	tally_event_unref(b);
	return sum;
}

struct tally_event *modelled_on_cpu(struct tally_event *event, int cpu)
{
	event->parts.items[0].every_cpu = false;
	event->parts.items[0].cpus = (struct tally_cpuset){ 0 };
	tally_cpuset_add(&event->parts.items[0].cpus, cpu);
	return event;
}

int modelled_open(struct modelled *rig, struct tally_event **events, size_t n, struct tally_policy policy,
		  struct tally_watch **out)
{
	int rc = tally_watch_open(rig->target, events, n, &policy, out, &rig->err);

	for (size_t i = 0; i < n; i++)
		tally_event_unref(events[i]);
	assert_false(tally_engine_work(rig->engine, TALLY_NEVER));
	return rc;
}

struct tally_watch *modelled_watch(struct modelled *rig, struct tally_event *event)
{
	struct tally_watch *watch;

	assert_int_equal(modelled_open(rig, &event, 1, (struct tally_policy){ .retry = true }, &watch), 0);
	return watch;
}

int modelled_open_core(struct modelled *rig, uint64_t first, size_t n, struct tally_policy policy,
		       struct tally_watch **out)
{
	struct tally_event *events[TALLY_MAX_EVENTS];

	for (size_t i = 0; i < n; i++)
		events[i] = modelled_core(rig, first + i);
	return modelled_open(rig, events, n, policy, out);
}

void modelled_run(struct modelled *rig, uint64_t duration_ns)
{
	uint64_t end_ns = tally_now_ns(model_ctx(rig->model)) + duration_ns;

	for (;;) {
		tally_engine_work(rig->engine, TALLY_NEVER);

		uint64_t now_ns = tally_now_ns(model_ctx(rig->model));
		uint64_t next_ns = TALLY_MIN(tally_engine_deadline(rig->engine), end_ns);

		if (now_ns >= end_ns)
			return;
		assert_true(next_ns > now_ns);
		model_advance(rig->model, next_ns - now_ns);
	}
}

void modelled_set_online(struct modelled *rig, int cpu, bool online)
{
	model_set_online(rig->model, cpu, online);
	if (online)
		tally_cpuset_add(&rig->settings.cpus, cpu);
	else
		tally_cpuset_remove(&rig->settings.cpus, cpu);
	tally_engine_cpu_changed(rig->engine, cpu);
	assert_int_equal(tally_engine_configure(rig->engine, &rig->settings), 0);
	tally_engine_work(rig->engine, TALLY_NEVER);
}

static void read_watch(struct modelled *rig, struct tally_watch *watch)
{
	tally_watch_want(watch, 0);
	tally_engine_read(rig->engine);
}

uint64_t modelled_total(struct modelled *rig, struct tally_watch *watch)
{
	struct tally_sample total;

	read_watch(rig, watch);
	return tally_watch_total(watch, &total) == 0 ? total.count : NO_VALUE;
}

uint64_t modelled_on(struct modelled *rig, struct tally_watch *watch, int cpu)
{
	struct tally_sample *samples = test_calloc(tally_engine_cpu_limit(rig->engine), sizeof(*samples));
	uint64_t count = NO_VALUE;

	read_watch(rig, watch);
	for (size_t i = tally_watch_samples(watch, samples); i-- > 0;)
		if (samples[i].cpu == cpu)
			count = samples[i].count;
	test_free(samples);
	return count;
}

struct tally_status modelled_status(struct modelled *rig, struct tally_watch *watch)
{
	struct tally_status status;

	read_watch(rig, watch);
	tally_watch_status(watch, &status);
	return status;
}

struct tally_verdict modelled_verdict(const struct tally_watch *watch)
{
	struct tally_verdict verdict;

	tally_watch_verdict(watch, TALLY_ALL_PARTS, &verdict);
	return verdict;
}

struct tally_engine_stats modelled_stats(const struct modelled *rig)
{
	struct tally_engine_stats stats;

	tally_engine_stats(rig->engine, &stats);
	return stats;
}
