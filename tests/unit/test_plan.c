/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Conflicts are found when events are asked for. */

#include "plan/reason.h"
#include "support/modelled.h"

#include <math.h>

static const struct tally_policy share = { 0 }, whole = { .all_or_nothing = true };

static void twelve_events_on_six_counters_take_turns(void **state)
{
	struct modelled rig = modelled_new(2, 6);
	struct tally_watch *w[12];

	assert_int_equal(modelled_open_core(&rig, 0, 12, share, w), 0);
	assert_int_equal(modelled_stats(&rig).groups, 4);
	modelled_run(&rig, 2 * TALLY_SECOND);
	for (size_t i = 0; i < 12; i++) {
		assert_int_equal(modelled_verdict(w[i]).state, TALLY_MULTIPLEXED);
		assert_near(modelled_verdict(w[i]).duty, 0.5, 1e-9);
		assert_contains(modelled_verdict(w[i]).reason, i < 6 ? "e6, e7" : "e0, e1");
		assert_near(modelled_total(&rig, w[i]), (i + 1) * 4000000, 1e-3);
		assert_near(modelled_status(&rig, w[i]).duty, 0.5, 0.01);
	}
	modelled_free(&rig);
}

static void without_multiplexing_the_losers_are_named(void **state)
{
	struct modelled rig = modelled_new(2, 6);
	struct tally_watch *w[12];

	assert_int_equal(modelled_open_core(&rig, 0, 12, (struct tally_policy){ .no_multiplex = true }, w),
			 0);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, w[5]), 12000000);
	assert_int_equal(modelled_status(&rig, w[5]).state, TALLY_EXACT);
	assert_int_equal(modelled_total(&rig, w[6]), NO_VALUE);
	assert_int_equal(modelled_status(&rig, w[6]).code, -ENOSPC);
	assert_contains(modelled_status(&rig, w[6]).reason, "conflicts with e0, e1, e2, e3, e4, e5");
	assert_int_equal(tally_engine_deadline(rig.engine), TALLY_NEVER);
	modelled_free(&rig);
}

static void a_failed_request_changes_nothing(void **state)
{
	struct modelled rig = modelled_new(2, 4);
	struct tally_watch *running = modelled_watch(&rig, modelled_core(&rig, 9)), *w[4];

	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(
		modelled_open_core(&rig, 0, 4,
				   (struct tally_policy){ .all_or_nothing = true, .no_multiplex = true }, w),
		-ENOSPC);
	assert_contains(rig.err.text, "e3: multiplexing is off");
	assert_int_equal(model_stats(rig.model).open_fds, 2);
	assert_int_equal(modelled_total(&rig, running), 20000000);
	assert_int_equal(modelled_status(&rig, running).gaps, 0);
	modelled_free(&rig);
}

static void a_seventh_pinned_event_is_refused(void **state)
{
	struct modelled rig = modelled_new(1, 6);
	struct tally_watch *w[7];

	for (size_t i = 0; i < 7; i++) {
		struct tally_event *event = modelled_core(&rig, i);

		event->parts.items[0].encoding.flags = TALLY_PINNED;
		assert_int_equal(modelled_open(&rig, &event, 1, whole, &w[i]), i < 6 ? 0 : -ENOSPC);
	}
	assert_contains(rig.err.text, "conflicts with the pinned e0, e1, e2, e3, e4, e5");
	modelled_free(&rig);
}

static void a_fifth_breakpoint_is_refused(void **state)
{
	static const char *const names[] = { "a", "b", "c", "d", "e" };
	struct modelled rig = modelled_new(2, 4);
	struct tally_event *events[5];
	struct tally_watch *w[5];

	for (size_t i = 0; i < 5; i++)
		events[i] = model_event(rig.model, names[i], PERF_TYPE_BREAKPOINT, i);
	assert_int_equal(modelled_open(&rig, events, 5, (struct tally_policy){ .retry = true }, w), 0);
	assert_int_equal(modelled_verdict(w[3]).state, TALLY_EXACT);
	assert_contains(modelled_verdict(w[4]).reason, "conflicts with a, b, c, d");
	tally_watch_close(w[0]);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, w[4]), 10000000);
	modelled_free(&rig);
}

static void groups_are_sized_to_what_the_watchdog_leaves(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *w[4];

	model_rival(rig.model, 0, 1);
	assert_int_equal(modelled_open_core(&rig, 0, 4, share, w), 0);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_verdict(w[0]).state, TALLY_MULTIPLEXED);
	assert_near(modelled_total(&rig, w[3]), 4000000, 0.01);
	modelled_free(&rig);
}

static void a_formula_stays_in_one_group(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_event *events[] = {
		modelled_core(&rig, 0),
		modelled_core(&rig, 1),
		modelled_core(&rig, 2),
		modelled_formula("f", modelled_core(&rig, 3), 2, modelled_core(&rig, 4)),
		modelled_formula("g", modelled_core(&rig, 5), -1, modelled_core(&rig, 4)),
	};
	struct tally_watch *w[5];
	struct tally_verdict a, b;

	assert_int_equal(modelled_open(&rig, events, 5, share, w), 0);
	for (size_t i = 3; i < 5; i++) {
		tally_watch_verdict(w[i], 0, &a);
		tally_watch_verdict(w[i], 1, &b);
		assert_int_equal(a.group, b.group);
	}
	assert_int_equal(modelled_stats(&rig).groups, 2);
	modelled_run(&rig, TALLY_SECOND);
	assert_near(modelled_total(&rig, w[3]), 14000000, 1e-3);
	assert_near(modelled_total(&rig, w[4]), 1000000, 1e-3);
	modelled_free(&rig);
}

static void a_formula_larger_than_the_pmu_is_shared(void **state)
{
	struct modelled rig = modelled_new(1, 2);
	struct tally_event *pair =
		modelled_formula("pair", modelled_core(&rig, 0), 1, modelled_core(&rig, 1));
	struct tally_watch *sum =
		modelled_watch(&rig, modelled_formula("sum", pair, 1, modelled_core(&rig, 2)));

	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_status(&rig, sum).state, TALLY_MULTIPLEXED);
	assert_near(modelled_total(&rig, sum), 6000000, 1e-3);
	modelled_free(&rig);
}

static void events_on_different_cpus_do_not_compete(void **state)
{
	struct modelled rig = modelled_new(8, 2);
	struct tally_event *events[8];
	struct tally_watch *w[8];

	for (int i = 0; i < 8; i++)
		events[i] = modelled_on_cpu(modelled_core(&rig, (uint64_t)i), i);
	assert_int_equal(modelled_open(&rig, events, 8,
				       (struct tally_policy){ .all_or_nothing = true, .no_multiplex = true },
				       w),
			 0);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_on(&rig, w[5], 5), 6000000);
	assert_int_equal(modelled_on(&rig, w[5], 4), NO_VALUE);
	modelled_free(&rig);
}

static void a_floor_protects_guarded_events(void **state)
{
	struct modelled rig = modelled_new(2, 6);
	struct tally_watch *configured[4], *blanket[20], *halving[9];

	assert_int_equal(modelled_open_core(&rig, 0, 4, (struct tally_policy){ .guarded = true }, configured),
			 0);
	assert_int_equal(modelled_open_core(&rig, 3, 20, (struct tally_policy){ .duty_floor = 1 }, blanket),
			 0);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_status(&rig, configured[0]).state, TALLY_EXACT);
	for (size_t i = 0; i < 20; i++)
		assert_int_equal(modelled_total(&rig, blanket[i]), i < 3 ? (i + 4) * 2000000 : NO_VALUE);
	assert_contains(modelled_status(&rig, blanket[3]).reason, "lower the duty cycle of e0, e1");
	for (size_t i = 0; i < 20; i++)
		tally_watch_close(blanket[i]);

	assert_int_equal(modelled_open_core(&rig, 30, 9, (struct tally_policy){ .duty_floor = 0.5 }, halving),
			 0);
	modelled_run(&rig, 3 * TALLY_SECOND);
	assert_int_equal(modelled_verdict(halving[7]).state, TALLY_MULTIPLEXED);
	assert_int_equal(modelled_verdict(halving[8]).state, TALLY_REFUSED);
	assert_near(modelled_status(&rig, configured[0]).duty, 2.0 / 3, 0.02);
	modelled_free(&rig);
}

static void reserved_counters_stay_free(void **state)
{
	struct modelled rig = modelled_new(1, 6);
	struct tally_watch *w[6];

	rig.settings.reserve_counters = 2;
	assert_int_equal(tally_engine_configure(rig.engine, &rig.settings), 0);
	assert_int_equal(modelled_open_core(&rig, 0, 6, share, w), 0);
	assert_int_equal(model_counters_in_use(rig.model, 0), 4);
	assert_contains(modelled_verdict(w[4]).reason, "2 counters are reserved");
	modelled_free(&rig);
}

static void the_descriptors_needed_are_reported(void **state)
{
	struct modelled rig = modelled_new(64, 8);
	struct tally_watch *w[4];

	rig.settings.max_descriptors = 200;
	assert_int_equal(tally_engine_configure(rig.engine, &rig.settings), 0);
	assert_int_equal(modelled_open_core(&rig, 0, 4, whole, w), -EMFILE);
	assert_contains(rig.err.text, "needs 256 file descriptors");
	assert_int_equal(modelled_open_core(&rig, 0, 4, share, w), 0);
	assert_int_equal(modelled_verdict(w[2]).state, TALLY_EXACT);
	assert_int_equal(modelled_verdict(w[3]).code, -EMFILE);
	modelled_free(&rig);
}

static void one_failure_on_64_cpus_is_one_reason_and_the_rest_count(void **state)
{
	struct modelled rig = modelled_new(64, 4);
	struct tally_watch *w[3];

	model_fail_open(rig.model, MODEL_CORE_TYPE, 1, -ENOENT);
	assert_int_equal(modelled_open_core(&rig, 0, 3, share, w), 0);
	modelled_run(&rig, TALLY_MS);
	assert_contains(modelled_status(&rig, w[1]).reason, "does not have this event");
	assert_int_equal(modelled_total(&rig, w[2]), 64 * 3000);
	model_fail_open(rig.model, MODEL_CORE_TYPE, 7, -EACCES);
	assert_int_equal(modelled_open_core(&rig, 7, 1, whole, w), -EACCES);
	assert_contains(rig.err.text, "perf_event_paranoid is 2");
	modelled_free(&rig);
}

static void planning_without_the_kernel_is_unverified(void **state)
{
	struct modelled rig = modelled_new(4, 2);
	struct tally_event *events[9];
	struct tally_watch *w[9];

	rig.settings.plan_only = true;
	assert_int_equal(tally_engine_configure(rig.engine, &rig.settings), 0);
	for (size_t i = 0; i < 9; i++) {
		events[i] = modelled_core(&rig, i);
		events[i]->parts.items[0].pmu_counters = 4;
		events[i]->parts.items[0].fixed_counter = i == 8;
	}
	assert_int_equal(modelled_open(&rig, events, 9, share, w), 0);
	assert_near(modelled_verdict(w[8]).duty, 0.5, 1e-9);
	assert_false(modelled_verdict(w[8]).verified);
	assert_int_equal(modelled_stats(&rig).descriptors_needed, 36);
	assert_int_equal(model_stats(rig.model).opens, 0);
	modelled_free(&rig);
}

static size_t request_at_random(struct modelled *rig, uint64_t *seed, struct tally_watch **w, uint64_t *rates)
{
	struct tally_policy policy = { .no_multiplex = random_below(seed, 4) == 0 };
	struct tally_event *events[8];
	size_t n = 1 + random_below(seed, 8);

	for (size_t i = 0; i < n; i++) {
		unsigned a = random_below(seed, 16), b = random_below(seed, 48);

		events[i] = modelled_core(rig, a);
		rates[i] = a + 1 + (b < 16 ? b + 1 : 0);
		if (b < 16)
			events[i] = modelled_formula("sum", events[i], 1, modelled_core(rig, b));
	}
	assert_int_equal(modelled_open(rig, events, n, policy, w), 0);
	return n;
}

/* Whatever is asked for, each event has a reason, or counts at the duty cycle that was promised. */
static void random_requests_run_as_planned(void **state)
{
	for (uint64_t trial = 0; trial < 300; trial++) {
		uint64_t seed = trial, rates[24];
		struct modelled rig = modelled_new(1, 2 + random_below(&seed, 6));
		struct tally_watch *w[24];
		size_t n = 0;

		model_rival(rig.model, 0, random_below(&seed, 2));
		for (unsigned requests = 1 + random_below(&seed, 3); requests > 0; requests--)
			n += request_at_random(&rig, &seed, w + n, rates + n);
		modelled_run(&rig, 4 * TALLY_SECOND);
		for (size_t i = 0; i < n; i++) {
			struct tally_verdict verdict = modelled_verdict(w[i]);
			bool explained = verdict.state == TALLY_EXACT || *verdict.reason;
			double error = (double)modelled_total(&rig, w[i]) / (4e6 * (double)rates[i]) - 1;
			double duty = modelled_status(&rig, w[i]).duty;
			bool as_planned = fabs(error) < 0.01 && fabs(duty - verdict.duty) < 0.02;

			if (!explained || (verdict.state != TALLY_REFUSED && !as_planned))
				fail_msg("seed %u, event %zu: off by %g, duty %g for %g", (unsigned)trial, i,
					 error, duty, verdict.duty);
		}
		modelled_free(&rig);
	}
}

static bool is_first(const struct tally_encoding *event)
{
	return event->config == 0;
}

static void groups_are_sized_to_what_runs_under_the_smt_erratum(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *w[3];

	model_add_pmu(rig.model,
		      (struct model_pmu){ .type = MODEL_CORE_TYPE, .counters = 4, .halves = is_first });
	assert_int_equal(modelled_open_core(&rig, 0, 3, share, w), 0);
	modelled_run(&rig, 2 * TALLY_SECOND);
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(modelled_verdict(w[i]).state, TALLY_MULTIPLEXED);
		assert_near(modelled_total(&rig, w[i]), (i + 1) * 2000000, 1e-2);
	}
	modelled_free(&rig);
}

static void a_failed_open_blames_the_cpu_or_the_cgroup_if_no_event_opens_there(void **state)
{
	struct modelled rig = modelled_new(2, 4);
	AUTO_EVENT struct tally_event *event = modelled_core(&rig, 1);
	const struct tally_part *part = &event->parts.items[0];
	struct tally_open_args where = { .cpu = 1, .thread = -1, .cgroup_fd = 3 };
	AUTO_BUF struct tally_buf why = { 0 };

	assert_int_equal(tally_explain_open(model_ctx(rig.model), part, &where, -ENOENT, &why), -EOPNOTSUPP);
	assert_contains(why.text, "does not have this event");
	model_fail_open(rig.model, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, -ENOENT);
	assert_int_equal(tally_explain_open(model_ctx(rig.model), part, &where, -ENOENT, &why), -EOPNOTSUPP);
	assert_contains(why.text, "no perf_event controller");
	model_fail_open(rig.model, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0);
	model_set_online(rig.model, 1, false);
	assert_int_equal(tally_explain_open(model_ctx(rig.model), part, &where, -ENOENT, &why), -EBUSY);
	assert_contains(why.text, "CPU is offline");
	modelled_free(&rig);
}

static void a_core_event_stays_open_from_the_first_trial_to_the_last(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *w[12];

	assert_int_equal(modelled_open_core(&rig, 0, 12, share, w), 0);
	assert_int_equal(model_stats(rig.model).times_all_closed, 1);
	modelled_free(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(twelve_events_on_six_counters_take_turns),
		cmocka_unit_test(without_multiplexing_the_losers_are_named),
		cmocka_unit_test(a_failed_request_changes_nothing),
		cmocka_unit_test(a_seventh_pinned_event_is_refused),
		cmocka_unit_test(a_fifth_breakpoint_is_refused),
		cmocka_unit_test(groups_are_sized_to_what_the_watchdog_leaves),
		cmocka_unit_test(a_formula_stays_in_one_group),
		cmocka_unit_test(a_formula_larger_than_the_pmu_is_shared),
		cmocka_unit_test(events_on_different_cpus_do_not_compete),
		cmocka_unit_test(a_floor_protects_guarded_events),
		cmocka_unit_test(reserved_counters_stay_free),
		cmocka_unit_test(the_descriptors_needed_are_reported),
		cmocka_unit_test(one_failure_on_64_cpus_is_one_reason_and_the_rest_count),
		cmocka_unit_test(planning_without_the_kernel_is_unverified),
		cmocka_unit_test(random_requests_run_as_planned),
		cmocka_unit_test(groups_are_sized_to_what_runs_under_the_smt_erratum),
		cmocka_unit_test(a_failed_open_blames_the_cpu_or_the_cgroup_if_no_event_opens_there),
		cmocka_unit_test(a_core_event_stays_open_from_the_first_trial_to_the_last),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
