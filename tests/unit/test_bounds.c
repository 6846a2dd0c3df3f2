/* SPDX-License-Identifier: GPL-2.0-or-later */
/* No call keeps the engine for long, however slow the kernel is. The times are on the model's clock. */

#include "support/modelled.h"

#include <fcntl.h>

#define SLICE_NS (50 * TALLY_MS)

static const struct tally_policy multiplexed = { .retry = true }, whole = { .all_or_nothing = true };

static uint64_t now_ns(const struct modelled *rig)
{
	return tally_now_ns(model_ctx(rig->model));
}

/* Does all the work, which must take many slices, none of them much too long. */
static void assert_sliced(struct modelled *rig)
{
	size_t slices = 0;

	for (bool more = true; more; slices++) {
		uint64_t start_ns = now_ns(rig);

		more = tally_engine_work(rig->engine, SLICE_NS);
		assert_in_range(now_ns(rig) - start_ns, 0, 4 * SLICE_NS);
	}
	assert_in_range(slices, 10, 10000);
}

static void begin_job(struct modelled *rig)
{
	assert_int_equal(tally_target_new_cgroup(rig->engine, open("/", O_PATH | O_CLOEXEC), &rig->target),
			 0);
}

/* Plans, and opens nothing. */
static int ask_for_core(struct modelled *rig, uint64_t first, size_t n, const struct tally_policy *policy,
			struct tally_watch **out)
{
	struct tally_event *events[TALLY_MAX_EVENTS];

	for (size_t i = 0; i < n; i++)
		events[i] = modelled_core(rig, first + i);

	int rc = tally_watch_open(rig->target, events, n, policy, out, &rig->err);

	for (size_t i = 0; i < n; i++)
		tally_event_unref(events[i]);
	return rc;
}

static void an_ended_job_frees_the_pmu_at_once_and_closes_in_slices(void **state)
{
	struct modelled rig = modelled_new(16, 4);
	struct tally_watch *w[4];

	begin_job(&rig);
	assert_int_equal(modelled_open_core(&rig, 0, 4, multiplexed, w), 0);
	model_advance(rig.model, TALLY_MS);
	model_slow_down(rig.model, 0, 40 * TALLY_MS);

	uint64_t start_ns = now_ns(&rig);

	tally_target_finish(rig.target);
	assert_int_equal(now_ns(&rig), start_ns);
	assert_int_equal(model_counters_in_use(rig.model, 15), 0);
	assert_int_equal(modelled_stats(&rig).descriptors, 64);
	assert_sliced(&rig);
	assert_int_equal(modelled_stats(&rig).descriptors, 0);
	assert_int_equal(model_stats(rig.model).open_fds, 0);
	assert_int_equal(modelled_total(&rig, w[1]), 16 * 2 * 1000);
	modelled_free(&rig);
}

/* The descriptors that are open at the moment when a job's 64 are, just after another such job has ended. */
static size_t descriptors_when_next_job_counts(size_t limit)
{
	struct modelled rig = modelled_new(16, 4);
	struct tally_watch *w[4];

	rig.settings.max_descriptors = limit;
	assert_int_equal(tally_engine_configure(rig.engine, &rig.settings), 0);
	begin_job(&rig);
	assert_int_equal(modelled_open_core(&rig, 0, 4, multiplexed, w), 0);
	tally_target_free(rig.target);
	begin_job(&rig);
	assert_int_equal(ask_for_core(&rig, 0, 4, &whole, w), 0);
	while (!tally_target_is_open(rig.target)) {
		tally_engine_work(rig.engine, 0);
		assert_in_range(model_stats(rig.model).open_fds, 0, limit);
	}

	size_t n_open = model_stats(rig.model).open_fds;

	modelled_free(&rig);
	return n_open;
}

static void a_new_job_waits_for_the_last_ones_descriptors_only_if_it_needs_them(void **state)
{
	assert_int_equal(descriptors_when_next_job_counts(128), 128);
	assert_in_range(descriptors_when_next_job_counts(100), 64, 100);
}

static void the_groups_of_one_cpu_open_in_slices(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *w[200];

	assert_int_equal(ask_for_core(&rig, 0, TALLY_COUNT_OF(w), &multiplexed, w), 0);
	model_slow_down(rig.model, 10 * TALLY_MS, 0);
	assert_sliced(&rig);
	assert_int_equal(modelled_stats(&rig).groups, 50);
	modelled_free(&rig);
}

static void groups_that_starve_on_every_cpu_are_split_in_slices(void **state)
{
	struct modelled rig = modelled_new(128, 4);
	struct tally_watch *w[4];

	assert_int_equal(modelled_open_core(&rig, 0, 4, multiplexed, w), 0);
	for (int cpu = 0; cpu < 128; cpu++)
		model_rival(rig.model, cpu, 2);
	model_advance(rig.model, TALLY_SECOND);
	assert_int_equal(modelled_status(&rig, w[0]).state, TALLY_LOST);
	model_advance(rig.model, TALLY_SECOND);
	model_slow_down(rig.model, TALLY_MS, 0);
	assert_sliced(&rig);
	assert_int_equal(modelled_stats(&rig).groups, 2 * 128);
	modelled_free(&rig);
}

static void a_split_keeps_to_the_time_limit_and_is_made_later(void **state)
{
	struct modelled rig = modelled_new(1, 16);
	struct tally_watch *w[16];

	assert_int_equal(modelled_open_core(&rig, 0, 16, multiplexed, w), 0);
	model_rival(rig.model, 0, 8);
	model_advance(rig.model, TALLY_SECOND);
	assert_int_equal(modelled_status(&rig, w[0]).state, TALLY_LOST);
	model_advance(rig.model, TALLY_SECOND);
	model_slow_down(rig.model, 50 * TALLY_MS, 0); /* the whole split would take over 5 s */
	tally_engine_limit_time(rig.engine, TALLY_SECOND);

	uint64_t start_ns = now_ns(&rig);

	tally_engine_work(rig.engine, TALLY_NEVER);
	assert_in_range(now_ns(&rig) - start_ns, TALLY_SECOND, 2 * TALLY_SECOND);
	assert_int_equal(modelled_stats(&rig).groups, 1);

	model_slow_down(rig.model, 0, 0);
	tally_engine_limit_time(rig.engine, TALLY_NEVER);
	assert_int_equal(modelled_status(&rig, w[0]).state, TALLY_LOST);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_status(&rig, w[0]).state, TALLY_MULTIPLEXED);
	modelled_free(&rig);
}

static void requests_made_during_a_release_are_planned_in_slices(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *w[16];

	tally_engine_release(rig.engine, true);
	for (size_t i = 0; i < TALLY_COUNT_OF(w); i++)
		assert_int_equal(modelled_open_core(&rig, i, 1, multiplexed, &w[i]), 0);
	tally_engine_release(rig.engine, false);
	model_slow_down(rig.model, TALLY_MS, 0);
	assert_sliced(&rig);
	assert_int_equal(modelled_stats(&rig).descriptors, TALLY_COUNT_OF(w));
	modelled_free(&rig);
}

static void planning_stops_asking_a_slow_kernel(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *w[400];

	model_slow_down(rig.model, TALLY_MS, 0);
	tally_engine_limit_time(rig.engine, TALLY_SECOND);

	uint64_t start_ns = now_ns(&rig);

	assert_int_equal(ask_for_core(&rig, 0, TALLY_COUNT_OF(w), &whole, w), -E2BIG);
	assert_non_null(strstr(rig.err.text, "fewer at a time"));
	assert_int_equal(modelled_stats(&rig).descriptors_needed, 0);
	assert_int_equal(ask_for_core(&rig, 0, TALLY_COUNT_OF(w), &multiplexed, w), 0);
	assert_in_range(now_ns(&rig) - start_ns, TALLY_SECOND, TALLY_SECOND + SLICE_NS);
	assert_false(modelled_verdict(w[0]).verified);

	model_slow_down(rig.model, 0, 0);
	tally_engine_limit_time(rig.engine, TALLY_NEVER);
	modelled_run(&rig, 2 * TALLY_SECOND);
	assert_near(modelled_total(&rig, w[9]), 10 * 2e6, 0.05);

	tally_engine_limit_time(rig.engine, TALLY_SECOND);
	assert_int_equal(ask_for_core(&rig, TALLY_COUNT_OF(w), 1, &whole, w), 0);
	assert_true(modelled_verdict(w[0]).verified);
	modelled_free(&rig);
}

static void events_past_the_limit_on_tallies_are_refused_and_the_rest_count(void **state)
{
	enum {
		FITTING = TALLY_MAX_TALLIES / TALLY_MAX_CPUS
	};
	struct modelled rig = modelled_new(TALLY_MAX_CPUS, 4);
	struct tally_event *events[FITTING + 1];
	struct tally_watch *w[FITTING + 1];
	struct tally_sample total;

	for (size_t i = 0; i <= FITTING; i++)
		events[i] = i == 0 ? modelled_core(&rig, 0) : tally_event_ref(events[0]);
	assert_int_equal(modelled_open(&rig, events, FITTING + 1, multiplexed, w), 0);
	model_advance(rig.model, TALLY_MS);
	assert_int_equal(modelled_total(&rig, w[FITTING - 1]), TALLY_MAX_CPUS * 1000);
	assert_int_equal(modelled_total(&rig, w[FITTING]), NO_VALUE);
	assert_int_equal(tally_watch_last_samples(w[FITTING], &total), 0);

	struct tally_status refused = modelled_status(&rig, w[FITTING]);

	assert_int_equal(refused.state, TALLY_REFUSED);
	assert_non_null(strstr(refused.reason, "2097152"));
	assert_int_equal(ask_for_core(&rig, 1, 1, &whole, &w[FITTING]), -E2BIG);
	tally_watch_close(w[0]);
	assert_int_equal(ask_for_core(&rig, 1, 1, &whole, &w[0]), 0);
	modelled_free(&rig);
}

static void events_bound_to_one_cpu_take_one_tally_each(void **state)
{
	struct modelled rig = modelled_new(TALLY_MAX_CPUS, 4);
	struct tally_event *events[TALLY_MAX_EVENTS];
	struct tally_watch *w[TALLY_MAX_EVENTS];

	for (int i = 0; i < TALLY_MAX_EVENTS; i++)
		events[i] = modelled_on_cpu(modelled_core(&rig, (uint64_t)i), i % 64 * 128);
	assert_int_equal(modelled_open(&rig, events, TALLY_MAX_EVENTS, whole, w), 0);
	assert_int_equal(modelled_stats(&rig).descriptors, TALLY_MAX_EVENTS);
	modelled_free(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_ended_job_frees_the_pmu_at_once_and_closes_in_slices),
		cmocka_unit_test(a_new_job_waits_for_the_last_ones_descriptors_only_if_it_needs_them),
		cmocka_unit_test(the_groups_of_one_cpu_open_in_slices),
		cmocka_unit_test(groups_that_starve_on_every_cpu_are_split_in_slices),
		cmocka_unit_test(requests_made_during_a_release_are_planned_in_slices),
		cmocka_unit_test(a_split_keeps_to_the_time_limit_and_is_made_later),
		cmocka_unit_test(planning_stops_asking_a_slow_kernel),
		cmocka_unit_test(events_past_the_limit_on_tallies_are_refused_and_the_rest_count),
		cmocka_unit_test(events_bound_to_one_cpu_take_one_tally_each),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
