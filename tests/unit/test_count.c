/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Values are right or absent, through faults, releases and hotplug. */

#include "support/modelled.h"

static const struct tally_policy share = { 0 };

static void scaling_is_by_interval_and_never_by_zero(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *watch = modelled_watch(&rig, modelled_core(&rig, 0));

	model_script_read(rig.model, 0, 1000, 0);
	assert_int_equal(modelled_total(&rig, watch), NO_VALUE);
	model_script_read(rig.model, 100, 2000, 500);
	assert_int_equal(modelled_total(&rig, watch), 400);
	model_script_read(rig.model, 110, 3000, 1500);
	assert_int_equal(modelled_total(&rig, watch), 410);
	modelled_free(&rig);
}

static void multiplexing_is_not_ignored(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *watch = modelled_watch(&rig, modelled_core(&rig, 0));
	struct tally_sample duty;

	model_script_read(rig.model, 1000, 3 * TALLY_SECOND, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, watch), 3000);
	assert_int_equal(tally_watch_duties(watch, &duty), 1);
	assert_near(duty.value, 1.0 / 3, 1e-9);
	modelled_free(&rig);
}

static void fast_sampling_of_multiplexed_counters_loses_nothing(void **state)
{
	struct modelled rig = modelled_new(1, 2);
	struct tally_watch *w[8];
	uint64_t last = 0;

	assert_int_equal(modelled_open_core(&rig, 0, 8, share, w), 0);
	tally_watch_settle(w, 8, TALLY_SECOND);
	for (int i = 0; i < 5000; i++) {
		uint64_t total = modelled_total(&rig, w[7]);

		assert_true(total != NO_VALUE && total >= last);
		last = total;
		modelled_run(&rig, TALLY_MS);
	}
	assert_near(last, 8 * 5000000, 0.01);
	assert_int_equal(modelled_status(&rig, w[7]).gaps, 0);
	modelled_free(&rig);
}

static void a_dead_counter_does_not_look_idle(void **state)
{
	static const int faults[] = { MODEL_EMPTY_READ, MODEL_ZEROED_READ, -EIO };

	for (size_t i = 0; i < TALLY_COUNT_OF(faults); i++) {
		struct modelled rig = modelled_new(2, 4);
		struct tally_watch *watch = modelled_watch(&rig, modelled_core(&rig, 0));

		modelled_run(&rig, TALLY_SECOND);
		assert_int_equal(modelled_total(&rig, watch), 2000000);
		model_fail_reads(rig.model, faults[i]);
		assert_int_equal(modelled_total(&rig, watch), NO_VALUE);
		assert_int_equal(modelled_status(&rig, watch).state, TALLY_LOST);
		assert_contains(modelled_status(&rig, watch).reason, "it will be");
		model_fail_reads(rig.model, 0);
		modelled_run(&rig, TALLY_SECOND);
		assert_in_range(modelled_total(&rig, watch), 3800000, 4000000);
		assert_int_equal(modelled_status(&rig, watch).gaps, 1);
		assert_int_equal(tally_engine_deadline(rig.engine), TALLY_NEVER);
		modelled_free(&rig);
	}
}

static void hotplug_that_nobody_announced_is_noticed(void **state)
{
	for (size_t n = 1; n <= 2; n++) { /* a group of two is broken up; a single event only freezes */
		struct modelled rig = modelled_new(2, 4);
		struct tally_watch *w[2];

		assert_int_equal(modelled_open_core(&rig, 0, n, share, w), 0);
		modelled_run(&rig, TALLY_SECOND);
		model_set_online(rig.model, 1, false);
		model_set_online(rig.model, 1, true);
		modelled_run(&rig, TALLY_SECOND);
		assert_int_equal(modelled_on(&rig, w[n - 1], 1), NO_VALUE);
		assert_contains(modelled_status(&rig, w[0]).reason, "on CPU 1: the counter stopped");
		modelled_run(&rig, TALLY_SECOND);
		assert_in_range(modelled_on(&rig, w[n - 1], 1), n * 1900000, n * 2000000);
		assert_int_equal(modelled_status(&rig, w[0]).gaps, 1);
		modelled_free(&rig);
	}
}

static void nothing_goes_backwards_after_hotplug(void **state)
{
	struct modelled rig = modelled_new(2, 4);
	struct tally_watch *w[2];

	assert_int_equal(modelled_open_core(&rig, 0, 2, share, w), 0);
	modelled_run(&rig, TALLY_SECOND);
	modelled_set_online(&rig, 1, false);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_on(&rig, w[1], 1), NO_VALUE);
	assert_int_equal(modelled_total(&rig, w[1]), 2 * 3000000);
	modelled_set_online(&rig, 1, true);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_on(&rig, w[1], 1), 2 * 2000000);
	assert_int_equal(modelled_status(&rig, w[1]).gaps, 1);
	modelled_free(&rig);
}

static void excluded_cpus_are_not_disturbed_and_may_join_later(void **state)
{
	struct modelled rig = modelled_new(4, 4);

	tally_engine_free(rig.engine);
	tally_cpuset_remove(&rig.settings.cpus, 0);
	tally_cpuset_remove(&rig.settings.cpus, 3);
	assert_int_equal(tally_engine_new(model_ctx(rig.model), &rig.settings, &rig.engine), 0);
	rig.target = tally_engine_system(rig.engine);

	struct tally_watch *watch = modelled_watch(&rig, modelled_core(&rig, 0));

	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, watch), 2000000);
	assert_int_equal(model_calls_on(rig.model, 0) + model_calls_on(rig.model, 3), 0);
	modelled_set_online(&rig, 3, true);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_on(&rig, watch, 3), 1000000);
	assert_int_equal(modelled_status(&rig, watch).cpus_counting, 3);
	modelled_free(&rig);
}

static void counters_that_a_rival_takes_are_regained(void **state)
{
	struct modelled rig = modelled_new(1, 6);
	struct tally_watch *w[6];

	assert_int_equal(modelled_open_core(&rig, 0, 6, share, w), 0);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, w[0]), 1000000);
	model_rival(rig.model, 0, 6);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, w[0]), NO_VALUE);
	assert_contains(modelled_status(&rig, w[0]).reason, "another program");
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, w[0]), NO_VALUE);
	model_rival(rig.model, 0, 0);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, w[0]), 2000000); /* the gap is not guessed at */
	assert_int_equal(modelled_status(&rig, w[0]).gaps, 1);
	assert_int_equal(modelled_stats(&rig).groups, 1);
	modelled_free(&rig);
}

static void a_group_that_stops_running_is_split(void **state)
{
	struct modelled rig = modelled_new(1, 6);
	struct tally_watch *w[6];

	assert_int_equal(modelled_open_core(&rig, 0, 6, share, w), 0);
	model_rival(rig.model, 0, 3);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, w[0]), NO_VALUE);
	modelled_run(&rig, 10 * TALLY_SECOND);
	assert_int_equal(modelled_stats(&rig).groups, 2);
	for (size_t i = 0; i < 6; i++) {
		assert_near(modelled_total(&rig, w[i]), (i + 1) * 10000000, 0.01);
		assert_int_equal(modelled_status(&rig, w[i]).state, TALLY_MULTIPLEXED);
	}
	modelled_free(&rig);
}

static void an_event_refused_for_a_rival_starts_when_it_leaves(void **state)
{
	struct modelled rig = modelled_new(1, 4);

	model_rival(rig.model, 0, 4);

	struct tally_watch *watch = modelled_watch(&rig, modelled_core(&rig, 0));

	modelled_run(&rig, 60 * TALLY_SECOND);
	assert_int_equal(modelled_status(&rig, watch).code, -EBUSY);
	model_rival(rig.model, 0, 0);
	modelled_run(&rig, 11 * TALLY_SECOND);
	assert_int_equal(modelled_status(&rig, watch).state, TALLY_EXACT);
	assert_int_equal(tally_engine_deadline(rig.engine), TALLY_NEVER);
	modelled_free(&rig);
}

static void users_share_a_counter_and_each_starts_at_zero(void **state)
{
	struct modelled rig = modelled_new(2, 4);
	struct tally_watch *first = modelled_watch(&rig, modelled_core(&rig, 0));

	modelled_run(&rig, TALLY_SECOND);

	struct tally_watch *second = modelled_watch(&rig, modelled_core(&rig, 0));

	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(model_stats(rig.model).open_fds, 2);
	assert_int_equal(modelled_total(&rig, first), 4000000);
	tally_watch_close(first);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, second), 4000000);
	modelled_free(&rig);
}

static void a_counter_that_spreads_to_more_cpus_keeps_its_counts(void **state)
{
	struct modelled rig = modelled_new(8, 4);
	struct tally_watch *on_5 = modelled_watch(&rig, modelled_on_cpu(modelled_core(&rig, 0), 5));

	model_advance(rig.model, TALLY_MS);
	assert_int_equal(modelled_on(&rig, on_5, 5), 1000);

	struct tally_watch *on_2 = modelled_watch(&rig, modelled_on_cpu(modelled_core(&rig, 0), 2));

	model_advance(rig.model, TALLY_MS);

	struct tally_watch *everywhere = modelled_watch(&rig, modelled_core(&rig, 0));

	model_advance(rig.model, TALLY_MS);
	assert_int_equal(modelled_on(&rig, on_5, 5), 3000);
	assert_int_equal(modelled_on(&rig, on_5, 2), NO_VALUE);
	assert_int_equal(modelled_total(&rig, on_2), 2000);
	assert_int_equal(modelled_total(&rig, everywhere), 8000);
	assert_int_equal(modelled_stats(&rig).descriptors, 8);
	modelled_free(&rig);
}

static void removing_an_event_costs_the_others_nothing(void **state)
{
	static const size_t leaving[] = { 1, 0, 2 }; /* a member, then two leaders */
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *w[4];

	assert_int_equal(modelled_open_core(&rig, 0, 4, share, w), 0);
	for (size_t i = 0; i < 3; i++) {
		modelled_run(&rig, TALLY_SECOND);
		tally_watch_close(w[leaving[i]]);
	}
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, w[3]), 16000000);
	assert_int_equal(modelled_status(&rig, w[3]).gaps, 0);
	assert_int_equal(model_counters_in_use(rig.model, 0), 1);
	modelled_free(&rig);
}

static void a_fetch_reads_each_group_that_it_needs_once(void **state)
{
	struct modelled rig = modelled_new(4, 6);
	struct tally_watch *w[12];

	assert_int_equal(modelled_open_core(&rig, 0, 12, share, w), 0);
	modelled_run(&rig, TALLY_SECOND);

	uint64_t reads = model_stats(rig.model).reads;

	for (size_t i = 0; i < 6; i++)
		tally_watch_want(w[i], 0);
	tally_engine_read(rig.engine);
	assert_int_equal(model_stats(rig.model).reads, reads + 4);
	tally_watch_want(w[0], TALLY_SECOND);
	tally_engine_read(rig.engine);
	assert_int_equal(model_stats(rig.model).reads, reads + 4);
	modelled_free(&rig);
}

static void a_release_frees_the_hardware_and_leaves_one_gap(void **state)
{
	struct modelled rig = modelled_new(3, 4);
	struct tally_watch *core = modelled_watch(&rig, modelled_core(&rig, 0)), *refused;
	struct tally_watch *soft =
		modelled_watch(&rig, model_event(rig.model, "faults", PERF_TYPE_SOFTWARE, 0));

	modelled_run(&rig, TALLY_SECOND);
	tally_engine_release(rig.engine, true);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(model_counters_in_use(rig.model, 2), 0);
	assert_int_equal(modelled_total(&rig, core), NO_VALUE);
	assert_int_equal(modelled_status(&rig, core).state, TALLY_RELEASED);
	assert_int_equal(
		modelled_open_core(&rig, 5, 1, (struct tally_policy){ .all_or_nothing = true }, &refused),
		-EBUSY);

	struct tally_watch *late = modelled_watch(&rig, modelled_core(&rig, 1));

	assert_int_equal(tally_engine_deadline(rig.engine), TALLY_NEVER);
	tally_engine_release(rig.engine, false);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_total(&rig, core), 6000000);
	assert_int_equal(modelled_status(&rig, core).gaps, 1);
	assert_int_equal(modelled_total(&rig, late), 6000000);
	assert_int_equal(modelled_total(&rig, soft), 9000000);
	assert_int_equal(modelled_status(&rig, soft).gaps, 0);
	modelled_free(&rig);
}

static void a_sum_with_a_part_missing_has_no_value(void **state)
{
	struct modelled rig = modelled_new(1, 4);

	model_add_pmu(rig.model, (struct model_pmu){ .type = 20, .counters = 4, .uncore = true });
	model_add_pmu(rig.model, (struct model_pmu){ .type = 21, .counters = 4, .uncore = true });
	model_fail_open(rig.model, 21, 1, -ENODEV);
	for (uint64_t config = 0; config < 2; config++) {
		struct tally_event *a = model_event(rig.model, "a", 20, config),
				   *b = model_event(rig.model, "b", 21, config);
		struct tally_watch *sum = modelled_watch(&rig, modelled_formula("boxes", a, 1, b));

		modelled_run(&rig, TALLY_SECOND);
		assert_int_equal(modelled_total(&rig, sum), config ? NO_VALUE : 2000000);
		assert_reason(modelled_status(&rig, sum).reason, config ? "model21" : NULL);
	}
	modelled_free(&rig);
}

static void a_brace_group_is_counted_together_or_refused(void **state)
{
	for (size_t n = 3; n <= 5; n++) {
		struct modelled rig = modelled_new(1, 4);
		struct tally_event *plain[5],
			*events[7] = { modelled_core(&rig, 10), modelled_core(&rig, 11) };
		struct tally_watch *w[7];

		for (size_t i = 0; i < n; i++)
			plain[i] = modelled_core(&rig, i);
		for (size_t i = 0; i < n; i++)
			events[2 + i] = tally_event_in_group(plain[i], plain, n);
		assert_int_equal(modelled_open(&rig, events, 2 + n, (struct tally_policy){ 0 }, w), 0);
		modelled_run(&rig, TALLY_SECOND);
		for (size_t i = 0; i < n; i++) {
			assert_int_equal(modelled_verdict(w[2 + i]).group, modelled_verdict(w[2]).group);
			if (n <= 4)
				assert_near(modelled_total(&rig, w[2 + i]), (i + 1) * 1000000, 0.02);
			else
				assert_contains(modelled_status(&rig, w[2 + i]).reason, "counted together");
			tally_event_unref(plain[i]);
		}
		modelled_free(&rig);
	}
}

static void a_counter_that_saturates_is_reopened_in_time_and_loses_nothing(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_event *event = modelled_core(&rig, 0);

	event->parts.items[0].read_every_ns = TALLY_SECOND;
	event->parts.items[0].reopen_at = 2500000;

	struct tally_watch *watch = modelled_watch(&rig, event);
	uint64_t opens = model_stats(rig.model).opens;

	modelled_run(&rig, 10 * TALLY_SECOND);
	assert_int_equal(model_stats(rig.model).opens - opens, 3); /* after 3, 6 and 9 s */
	assert_int_equal(modelled_total(&rig, watch), 10000000);
	assert_int_equal(modelled_status(&rig, watch).gaps, 0);
	modelled_free(&rig);
}

static void energy_never_wraps_though_nobody_fetches(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_event *event = model_event(rig.model, "energy", 30, 0);
	struct tally_part *part = &event->parts.items[0];

	part->kind = TALLY_KIND_FREE;
	part->encoding =
		(struct tally_encoding){ .source = TALLY_SOURCE_MSR, .config = 0x611, .config2 = UINT32_MAX };
	part->read_every_ns = 60 * TALLY_SECOND;

	part->weight = 0.25;

	struct tally_encoding msr = part->encoding;
	uint32_t raw = 12345;

	model_set_register(rig.model, &msr, raw);

	struct tally_watch *watch = modelled_watch(&rig, event);

	for (int minute = 0; minute < 24 * 60; minute++) {
		model_set_register(rig.model, &msr, raw += 1000000000);
		modelled_run(&rig, 60 * TALLY_SECOND);
	}
	assert_int_equal(modelled_total(&rig, watch), UINT64_C(250000000) * 24 * 60);
	modelled_free(&rig);
}

static struct tally_event *top_down(struct modelled *rig, uint64_t config)
{
	struct tally_event *event =
		modelled_formula("topdown", modelled_core(rig, config), 0, modelled_core(rig, 4));

	event->parts.items[0].read_every_ns = 2 * TALLY_SECOND;
	event->parts.items[0].needs_leader = true;
	event->parts.items[1].leads = true;
	return event;
}

static void top_down_events_join_their_leader_and_are_read_unasked(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *first = modelled_watch(&rig, top_down(&rig, 0));
	uint64_t reads = model_stats(rig.model).reads;

	modelled_run(&rig, 10 * TALLY_SECOND);
	assert_int_equal(model_stats(rig.model).reads, reads + 5);

	struct tally_watch *second = modelled_watch(&rig, top_down(&rig, 1));

	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_stats(&rig).groups, 1);
	assert_int_equal(modelled_total(&rig, first), 11000000);
	assert_int_equal(modelled_total(&rig, second), 2000000);
	modelled_free(&rig);
}

static void a_rebound_watch_carries_on(void **state)
{
	struct modelled rig = modelled_new(2, 4);
	struct tally_watch *watch = modelled_watch(&rig, modelled_on_cpu(modelled_core(&rig, 0), 0));
	struct tally_event *moved = modelled_on_cpu(modelled_core(&rig, 0), 1);

	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(tally_watch_rebind(watch, moved), 0);
	tally_event_unref(moved);
	modelled_run(&rig, TALLY_SECOND);
	assert_int_equal(modelled_on(&rig, watch, 1), 1000000);
	assert_int_equal(modelled_total(&rig, watch), 2000000);
	assert_int_equal(model_stats(rig.model).open_fds, 1);
	modelled_free(&rig);
}

static void threads_keep_to_the_counters_that_the_system_leaves(void **state)
{
	struct modelled rig = modelled_new(1, 6);
	struct tally_watch *configured[4], *own[4];

	assert_int_equal(modelled_open_core(&rig, 0, 4, share, configured), 0);
	assert_int_equal(tally_target_new_threads(rig.engine, (pid_t[]){ 100 }, 1, false, &rig.target), 0);
	assert_int_equal(modelled_open_core(&rig, 10, 4, share, own), 0);
	modelled_run(&rig, 2 * TALLY_SECOND);
	tally_target_finish(rig.target);
	modelled_run(&rig, TALLY_SECOND);
	assert_near(modelled_total(&rig, own[3]), 14 * 2000000, 0.01);
	assert_near(modelled_status(&rig, own[3]).duty, 0.5, 0.02);
	assert_int_equal(modelled_status(&rig, configured[0]).state, TALLY_EXACT);
	modelled_free(&rig);
}

static void threads_get_turns_on_a_full_pmu_unless_they_yield(void **state)
{
	struct modelled rig = modelled_new(1, 6);
	struct tally_watch *configured[6], *own[2];

	assert_int_equal(modelled_open_core(&rig, 0, 6, share, configured), 0);
	assert_int_equal(tally_target_new_threads(rig.engine, (pid_t[]){ 100 }, 1, false, &rig.target), 0);
	assert_int_equal(modelled_open_core(&rig, 10, 2,
					    (struct tally_policy){ .all_or_nothing = true, .duty_floor = 1 },
					    own),
			 -EBUSY);
	assert_int_equal(modelled_open_core(&rig, 10, 2, share, own), 0);
	modelled_run(&rig, 3 * TALLY_SECOND);
	assert_near(modelled_total(&rig, own[1]), 12 * 3000000, 0.01);
	assert_near(modelled_status(&rig, own[1]).duty, modelled_verdict(own[1]).duty, 0.02);
	assert_near(modelled_total(&rig, configured[0]), 3000000, 0.01);
	tally_target_free(rig.target);
	modelled_run(&rig, 2 * TALLY_SECOND);
	assert_int_equal(modelled_status(&rig, configured[0]).state, TALLY_EXACT);
	modelled_free(&rig);
}

static void threads_get_turns_on_a_full_pmu_beside_the_watchdog(void **state)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_watch *configured[3], *own[2];

	model_rival(rig.model, 0, 1);
	assert_int_equal(modelled_open_core(&rig, 0, 3, share, configured), 0);
	assert_int_equal(tally_target_new_threads(rig.engine, (pid_t[]){ 100 }, 1, false, &rig.target), 0);
	assert_int_equal(modelled_open_core(&rig, 10, 2, share, own), 0);
	modelled_run(&rig, 3 * TALLY_SECOND);
	assert_near(modelled_total(&rig, own[1]), 12 * 3000000, 0.01);
	assert_near(modelled_total(&rig, configured[0]), 3000000, 0.01);
	assert_near(modelled_status(&rig, own[1]).duty, 2.0 / 3, 0.02);
	modelled_free(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scaling_is_by_interval_and_never_by_zero),
		cmocka_unit_test(multiplexing_is_not_ignored),
		cmocka_unit_test(fast_sampling_of_multiplexed_counters_loses_nothing),
		cmocka_unit_test(a_dead_counter_does_not_look_idle),
		cmocka_unit_test(hotplug_that_nobody_announced_is_noticed),
		cmocka_unit_test(nothing_goes_backwards_after_hotplug),
		cmocka_unit_test(excluded_cpus_are_not_disturbed_and_may_join_later),
		cmocka_unit_test(counters_that_a_rival_takes_are_regained),
		cmocka_unit_test(a_group_that_stops_running_is_split),
		cmocka_unit_test(an_event_refused_for_a_rival_starts_when_it_leaves),
		cmocka_unit_test(users_share_a_counter_and_each_starts_at_zero),
		cmocka_unit_test(a_counter_that_spreads_to_more_cpus_keeps_its_counts),
		cmocka_unit_test(removing_an_event_costs_the_others_nothing),
		cmocka_unit_test(a_fetch_reads_each_group_that_it_needs_once),
		cmocka_unit_test(a_release_frees_the_hardware_and_leaves_one_gap),
		cmocka_unit_test(a_sum_with_a_part_missing_has_no_value),
		cmocka_unit_test(a_brace_group_is_counted_together_or_refused),
		cmocka_unit_test(a_counter_that_saturates_is_reopened_in_time_and_loses_nothing),
		cmocka_unit_test(energy_never_wraps_though_nobody_fetches),
		cmocka_unit_test(top_down_events_join_their_leader_and_are_read_unasked),
		cmocka_unit_test(a_rebound_watch_carries_on),
		cmocka_unit_test(threads_keep_to_the_counters_that_the_system_leaves),
		cmocka_unit_test(threads_get_turns_on_a_full_pmu_unless_they_yield),
		cmocka_unit_test(threads_get_turns_on_a_full_pmu_beside_the_watchdog),

	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
