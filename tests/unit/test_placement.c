/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which PMUs and CPUs an event is counted on. */
#include "support/naming.h"

#include <linux/perf_event.h>

#include <stdio.h>

#define PMUS "bus/event_source/devices/"

static void cpu_numbers_are_not_assumed_dense(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "virtual-no-pmu", "");
	assert_parts(naming, "page-faults", "software 1:2 1,3-4");
	assert_true(naming->event->parts.items[0].every_cpu);
}

static void a_bad_cpu_is_an_error_and_never_another_cpu(void **state)
{
	static const char *const spellings[] = { "cs",	     "perf::CS:u",	   "software.cs",
						 "msr/tsc/", "sched:sched_switch", "mem:0x10:w" };
	static const char *const bad[][2] = {
		{ "-1", "not a CPU number" },
		{ "", "not a CPU number" },
		{ "1x", "not a CPU number" },
		{ "2", "CPU 2 is offline; the online CPUs are 1,3-4" },
		{ "6", "CPU 6 does not exist" },
		{ "4294967297", "does not exist" },
		{ "18446744073709551617", "not a CPU number" },
		{ "1:cpu=3", "given twice" },
	};
	struct naming *naming = *state;
	char name[96];

	naming_plan(naming, "virtual-no-pmu", "");
	for (size_t s = 0; s < TALLY_COUNT_OF(spellings); s++) {
		snprintf(name, sizeof(name), "%s:cpu=3", spellings[s]);

		const struct tally_part *part = naming_part(naming, name);

		assert_true(tally_cpuset_count(&part->cpus) == 1 && tally_cpuset_has(&part->cpus, 3) &&
			    !part->every_cpu);
		for (size_t i = 0; i < TALLY_COUNT_OF(bad); i++) {
			snprintf(name, sizeof(name), "%s:cpu=%s", spellings[s], bad[i][0]);
			assert_refused(naming, name, -EINVAL, bad[i][1]);
		}
	}
}

static void an_uncore_event_is_on_each_package_with_or_without_a_cpumask(void **state)
{
	static const char *const machines[] = { "sandy-bridge-ep", "sandy-bridge-ep-old-kernel" };
	struct naming *naming = *state;

	for (size_t i = 0; i < TALLY_COUNT_OF(machines); i++) {
		naming_plan(naming, machines[i], "");
		assert_parts(naming, "uncore_imc_2/cas_count_read/", "uncore_imc_2 16:304 0,8");

		const struct tally_part *part = &naming->event->parts.items[0];

		assert_true(part->kind == TALLY_KIND_UNCORE && part->system_only && !part->every_cpu);
		assert_parts(naming, "uncore_imc_2/cas_count_read/:cpu=25", "uncore_imc_2 16:304 25");
	}
}

static void a_wildcard_takes_the_boxes_of_one_kind(void **state)
{
	static const char *const names[] = { "uncore_imc_*/cas_count_read/", "uncore_imc*/event=4,umask=3/",
					     "uncore_imc/cas_count_read/",   "imc/cas_count_read/",
					     "*imc*/config=0x304/",	     "uncore_imc_*.cas_count_read" };
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	for (size_t i = 0; i < TALLY_COUNT_OF(names); i++)
		assert_parts(naming, names[i],
			     "uncore_imc_0 14:304 0,4; uncore_imc_1 15:304 0,4; uncore_imc_3 16:304 0,4; "
			     "uncore_imc_10 17:304 0,4");
	assert_parts(naming, "uncore_imc_1/clockticks/", "uncore_imc_1 15:ff 0,4");
	assert_parts(naming, "uncore_imc_[13]/clockticks/", "uncore_imc_1 15:ff 0,4; uncore_imc_3 16:ff 0,4");
	assert_int_equal(naming_part(naming, "uncore_imc_free_running_*/data_read/")->kind, TALLY_KIND_FREE);
}

static void a_sum_never_lacks_a_box(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", PMUS "uncore_imc_3/events/clockticks:event=0xff\n");
	assert_refused(naming, "uncore_imc_*/cas_count_read/", -ENOENT, "PMU uncore_imc_3 has no event");
	assert_refused(naming, "cas_count_read", -ENOENT, "PMU uncore_imc_3 has no event");
}

static void boxes_may_each_belong_to_one_package(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "zen4", "");
	assert_parts(naming, "amd_umc/event=0xa,rdwrmask=1/",
		     "amd_umc_0 20:10a 0; amd_umc_1 21:10a 0; amd_umc_2 22:10a 4; amd_umc_3 23:10a 4");
	assert_parts(naming, "amd_umc/event=0xa/:cpu=13", "amd_umc_2 22:a 13; amd_umc_3 23:a 13");
	assert_refused(naming, "amd_umc_0/event=0xa/:cpu=13", -EINVAL,
		       "CPU 13 cannot count it: PMU amd_umc_0 is on CPUs 0");
}

static void a_cache_listed_twice_is_counted_once(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "zen4", PMUS "amd_l3/cpumask:0,2-4,6\n");
	assert_parts(naming, "amd_l3/event=4/", "amd_l3 12:4 0,2,4,6");
	naming_plan(naming, NULL,
		    PMUS "amd_l3/type:12\n" PMUS "amd_l3/cpumask:0-7\n"); /* one core for each cache */
	assert_parts(naming, "amd_l3/event=4/", "amd_l3 12:4 0-7");
	naming_plan(naming, NULL, PMUS "amd_l3/type:12\n" PMUS "amd_l3/cpumask:0,4,8,12,16,20,24-25\n");
	assert_parts(naming, "amd_l3/event=4/", "amd_l3 12:4 0,4,8,12,16,20,24");
}

static void hybrid_cpus_count_on_their_own_pmus(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "alder-lake", "");
	assert_parts(naming, "cycles", "cpu_atom 0:a00000000 4-7; cpu_core 0:400000000 0-3");
	assert_true(naming->event->parts.items[0].hybrid && !naming->event->parts.items[0].every_cpu);
	assert_parts(naming, "cpu/event=0xc0/", "cpu_atom 10:c0 4-7; cpu_core 4:c0 0-3");
	assert_parts(naming, "cpu_atom/LLC-load-misses/", "cpu_atom 3:a00010002 4-7");
	assert_parts(naming, "cycles:cpu=5", "cpu_atom 0:a00000000 5");
	assert_refused(naming, "cpu_core/instructions/:cpu=5", -EINVAL, "PMU cpu_core is on CPUs 0-3");
	naming_plan(naming, "arm-big-little", "");
	assert_parts(naming, "instructions", "armv8_cortex_a53 8:8 0-3; armv8_cortex_a72 9:8 4-5");
	assert_parts(naming, "armv*/inst_retired/", "armv8_cortex_a53 8:8 0-3; armv8_cortex_a72 9:8 4-5");
	assert_parts(naming, "bus-cycles",
		     "armv8_cortex_a53 0:800000006 0-3; armv8_cortex_a72 0:900000006 4-5");
}

static void an_event_of_one_kind_of_core_opens_on_those_cpus_alone(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "alder-lake", "");
	assert_parts(naming, "mem-loads-aux", "cpu_core 4:8203 0-3");
	assert_parts(naming, "cpu_*/mem-loads-aux/", "cpu_core 4:8203 0-3");
	naming_plan(naming, "alder-lake", "devices/system/cpu/online:4-7\n");
	assert_parts(naming, "cycles", "cpu_atom 0:a00000000 4-7");
	assert_refused(naming, "mem-loads-aux", -ENODEV, "offline");
}

static void a_topdown_event_is_led_by_slots_and_read_often(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "emerald-rapids", "");
	assert_parts(naming, "topdown-retiring:u", "cpu 4:400 0-15; cpu 4:8000 0-15");

	const struct tally_part *slots = &naming->event->parts.items[0], *metric = slots + 1;

	assert_true(slots->leads && slots->weight == 0 && slots->encoding.flags == metric->encoding.flags);
	assert_true(!metric->leads && metric->weight == 1 && metric->fixed_counter);
	assert_in_range(metric->read_every_ns, TALLY_SECOND, 5 * TALLY_SECOND);
	assert_parts(naming, "r8300", "cpu 4:400 0-15; cpu 4:8300 0-15");
	assert_true(naming_part(naming, "slots")->leads);
	naming_plan(naming, "alder-lake", "");
	assert_parts(naming, "topdown-retiring",
		     "cpu_atom 10:c2 4-7; cpu_core 4:400 0-3; cpu_core 4:8000 0-3");
}

static void parts_tell_how_they_compete(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "emerald-rapids", "");
	assert_true(naming_part(naming, "cycles")->fixed_counter);
	assert_false(naming_part(naming, "branches")->fixed_counter);
	assert_int_equal(naming_part(naming, "branches")->pmu_counters, 8);
	assert_true(naming_part(naming, "msr/tsc/")->kind == TALLY_KIND_FREE &&
		    !naming->event->parts.items[0].system_only);
	assert_true(naming_part(naming, "power/energy-pkg/")->kind == TALLY_KIND_FREE &&
		    naming->event->parts.items[0].system_only);
	naming_plan(naming, "zen4", "");
	assert_false(naming_part(naming, "cycles")->fixed_counter);
	assert_int_equal(naming_part(naming, "cycles")->pmu_counters, 6);
	naming_plan(naming, "zen4", "pmtally/counters/cpu:5\n");
	assert_int_equal(naming_part(naming, "cycles")->pmu_counters, 5);
}

static void a_snapshot_asks_the_kernel_how_many_counters_there_are(void **state)
{
	struct naming *naming = *state;

	model_add_pmu(naming->model, (struct model_pmu){ .type = MODEL_CORE_TYPE, .counters = 5 });
	naming_live(naming, "zen4", "");
	tally_buf_clear(&naming->text);
	tally_natives_snapshot(naming->natives, &naming->text);
	assert_contains(naming->text.text, "\npmtally/counters/cpu:5\n");
	assert_int_equal(model_stats(naming->model).open_fds, 0);
}

static void a_live_machine_is_asked_once_how_many_counters_there_are(void **state)
{
	struct naming *naming = *state;

	model_add_pmu(naming->model, (struct model_pmu){ .type = MODEL_CORE_TYPE, .counters = 5 });
	naming_live(naming, "zen4", "");
	assert_int_equal(naming_part(naming, "cycles")->pmu_counters, 5);
	assert_int_equal(naming_part(naming, "r11")->pmu_counters, 5);
	assert_int_equal(model_stats(naming->model).opens, 6);
}

static void a_generic_event_is_counted_on_the_kinds_of_core_that_have_it(void **state)
{
	struct naming *naming = *state;
	AUTO_BUF struct tally_buf recorded = { 0 };

	model_add_pmu(naming->model, (struct model_pmu){ .type = MODEL_CORE_TYPE, .counters = 8 });
	model_add_pmu(naming->model, (struct model_pmu){ .type = 10, .counters = 6 });
	model_fail_open(naming->model, PERF_TYPE_HW_CACHE, 0xa00010000, -ENOENT);
	naming_live(naming, "alder-lake", "");
	assert_parts(naming, "L1-dcache-load-misses", "cpu_core 3:400010000 0-3");
	tally_natives_snapshot(naming->natives, &recorded);
	naming_plan(naming, "alder-lake", recorded.text);
	assert_parts(naming, "L1-dcache-load-misses", "cpu_core 3:400010000 0-3");
	assert_refused(naming, "cpu_atom/L1-dcache-load-misses/", -ENODEV,
		       "cpu_atom PMU does not have this event");
	assert_int_equal(naming_event(naming, "L1-dcache-loads")->parts.n, 2);
}

static void amds_uncore_counters_are_read_and_reopened_before_they_stop(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "zen4", "bus/event_source/devices/amd_umc_99/cpumask:0\n");
	assert_in_range(naming_part(naming, "amd_umc_99/config=0xa/")->reopen_at, 1, (UINT64_C(1) << 47) - 1);
	assert_in_range(naming->event->parts.items[0].read_every_ns, 1, 3600 * TALLY_SECOND);
	assert_in_range(naming_part(naming, "amd_l3/config=4/")->read_every_ns, 1, 3600 * TALLY_SECOND);
	assert_false(naming->event->parts.items[0].reopen_at || naming->event->parts.items[0].needs_leader);
}

static void s390_counts_cycles_and_instructions_in_user_mode(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, NULL, "bus/event_source/devices/cpum_cf/type:8\n");
	assert_int_equal(naming_part(naming, "cycles:u")->encoding.flags, TALLY_EXCLUDE_KERNEL);
	assert_int_equal(naming_part(naming, "instructions:u")->encoding.flags, TALLY_EXCLUDE_KERNEL);
	assert_refused(naming, "cycles:k", -EINVAL, "cannot count user, kernel");
	assert_refused(naming, "cpum_cf/event=4/u", -EINVAL, "cannot count user, kernel");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		naming_test(cpu_numbers_are_not_assumed_dense),
		naming_test(a_bad_cpu_is_an_error_and_never_another_cpu),
		naming_test(an_uncore_event_is_on_each_package_with_or_without_a_cpumask),
		naming_test(a_wildcard_takes_the_boxes_of_one_kind),
		naming_test(a_sum_never_lacks_a_box),
		naming_test(boxes_may_each_belong_to_one_package),
		naming_test(a_cache_listed_twice_is_counted_once),
		naming_test(hybrid_cpus_count_on_their_own_pmus),
		naming_test(an_event_of_one_kind_of_core_opens_on_those_cpus_alone),
		naming_test(a_topdown_event_is_led_by_slots_and_read_often),
		naming_test(parts_tell_how_they_compete),
		naming_test(a_snapshot_asks_the_kernel_how_many_counters_there_are),
		naming_test(a_live_machine_is_asked_once_how_many_counters_there_are),
		naming_test(a_generic_event_is_counted_on_the_kinds_of_core_that_have_it),
		naming_test(amds_uncore_counters_are_read_and_reopened_before_they_stop),
		naming_test(s390_counts_cycles_and_instructions_in_user_mode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
