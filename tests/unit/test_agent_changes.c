/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The whole agent through reloads, restarts and hotplug, on the modelled server. */
#include "support/served_public.h"

#include <math.h>
#include <stdlib.h>

/* Reloads and restarts */

static void test_events_that_stay_lose_nothing_in_a_reload(void **state)
{
	struct served *rig = served_new(2, "[perf]\nr09\nr0a\n");
	const struct tally_ctx *ctx = model_ctx(rig->model);
	double before = number(rig, R9, 1);
	uint64_t then_ns = tally_now_ns(ctx);

	assert_int_equal(served_reload(rig, "[perf]\npage-faults\nr0b\nr09\n"), 0);
	assert_near(number(rig, "perfevent.active", -1), 6, 0);
	served_run(rig, TALLY_SECOND);
	assert_near(number(rig, R9, 1) - before, (double)(tally_now_ns(ctx) - then_ns) / 100, 1e-6);
	assert_near(fact(rig, "tally.event.gaps", PERFEVENT "r09"), 0, 0);
	assert_near(number(rig, "tally.agent.descriptors", -1), 6, 0);
	served_free(rig);
}

static int count_names(const struct served *rig, const char *name, bool traverse)
{
	char **names;
	int *statuses, n = agent_answer_children(rig->agent, name, traverse, &names, &statuses);

	free(names);
	free(statuses);
	return n;
}

static void test_a_removed_event_resolves_for_good_and_is_not_listed(void **state)
{
	struct served *rig = served_new(2, "[perf]\nr09\nr0a\n");
	pmDesc before, after;

	assert_true(agent_answer_desc(rig->agent, served_pmid(rig, R9), &before) >= 0);
	assert_int_equal(count_names(rig, "perfevent.hwcounters", false), 2);
	assert_int_equal(served_reload(rig, "[perf]\nr0a\n"), 0);
	for (int restarts = 0; restarts < 2; restarts++, served_start(rig)) {
		assert_true(agent_answer_desc(rig->agent, served_pmid(rig, R9), &after) >= 0);
		assert_memory_equal(&before, &after, sizeof(before));
		assert_int_equal(served_fetch(rig, SERVED_PUBLIC, R9)->numval, 0);
		assert_string_equal(instances(rig, R9), "");
		assert_int_equal(count_names(rig, "perfevent.hwcounters", true), 2);
		assert_int_equal(count_names(rig, R9, true), 1);
		assert_int_equal(served_event(rig, PERFEVENT "r09"), -1);
	}
	assert_int_equal(count_names(rig, "perfevent.nonsense", true), PM_ERR_NAME);
	served_free(rig);
}

static void test_every_break_shows_as_a_gap(void **state)
{
	struct served *rig = served_new(2, "[perf]\nRAW:x rawcode=0x9\n");
	const char *event = PERFEVENT "RAW_x";

	served_start(rig);
	assert_near(fact(rig, "tally.event.gaps", event), 1, 0);
	served_reload(rig, "[perf]\nr0a\n");
	assert_near(fact(rig, "tally.event.gaps", PERFEVENT "r0a"), 0, 0);
	served_reload(rig, "[perf]\nRAW:x rawcode=0x9\n");
	assert_near(fact(rig, "tally.event.gaps", event), 2, 0);
	served_reload(rig, "[perf]\nRAW:x rawcode=0x13\n");
	assert_near(fact(rig, "tally.event.gaps", event), 3, 0);
	assert_near(gain(rig, PERFEVENT "RAW_x.value", 0), 20 * PER_SECOND, 0);
	served_free(rig);
}

static void test_a_bad_file_changes_nothing(void **state)
{
	struct served *rig = served_new(2, "[perf]\nr09\n");

	assert_int_equal(served_reload(rig, "[perf\nr0a\n"), -EINVAL);
	assert_contains(served_text(rig, SERVED_PUBLIC, "tally.config.messages", -1), "perfevent.conf:1:");
	served_set_online(rig, 1, false);
	served_set_online(rig, 1, true);
	assert_near(gain(rig, R9, 1), 10 * PER_SECOND, 0);
	assert_int_equal(served_reload(rig, "[perf]\nr09\n"), 0);
	assert_string_equal(served_text(rig, SERVED_PUBLIC, "tally.config.messages", -1), "");
	served_free(rig);
}

static void test_a_derived_event_carries_on_when_its_formula_changes(void **state)
{
	struct served *rig = served_new(2, "[perf]\nr09\nr0a\n[sum:derived]\nr09\nr0a\n");
	const char *sum = "perfevent.derived.sum.value";

	served_run(rig, 100 * TALLY_SECOND);

	double before = number(rig, sum, 1);
	double was_away = number(rig, sum, 0);

	served_set_online(rig, 0, false);
	served_reload(rig, "[perf]\nr09\n[sum:derived]\nr09\n");
	served_set_online(rig, 0, true);
	served_run(rig, TALLY_MS);
	assert_near(number(rig, sum, 0), was_away, 1e-3);
	assert_near(number(rig, sum, 1), before, 1e-3);
	assert_true(number(rig, sum, 1) >= before);
	assert_near(gain(rig, sum, 1), 10 * PER_SECOND, 0);
	served_free(rig);
}

static int64_t changes_told(struct served *rig)
{
	pmID pmid = served_pmid(rig, "perfevent.version");

	assert_int_equal(served_fetch_ids(rig, SERVED_PUBLIC, &pmid, 1), 0);
	return rig->result->timestamp.sec;
}

static void test_pmcd_is_told_of_new_names_once(void **state)
{
	struct served *rig = served_new(2, "[perf]\nr09\n");

	changes_told(rig);
	served_reload(rig, "[perf]\nr09\n");
	assert_int_equal(changes_told(rig), 0);
	served_reload(rig, "[perf]\nr09\nr0a\n");
	assert_int_equal(changes_told(rig), PMCD_NAMES_CHANGE);
	assert_int_equal(changes_told(rig), 0);
	served_free(rig);
}

/* Hotplug */

static void test_the_nodes_totals_keep_what_an_offline_package_counted(void **state)
{
	static const struct {
		const char *name;
		double rate; /* of one package, which has two CPUs */
	} totals[] = { { "tally.node.instructions", 2 * 0xc1 * PER_SECOND },
		       { "tally.node.memory_read_bytes", 2 * 64 * 5 * PER_SECOND },
		       { "tally.node.energy_package", 30 * 1e6 } };

	for (size_t i = 0; i < TALLY_COUNT_OF(totals); i++) {
		struct served *rig =
			served_new(4, "[portable]\ncpu.instructions\nmemory.read_bytes\nenergy.package\n");

		assert_near(gain(rig, totals[i].name, -1), 2 * totals[i].rate, 1e-6);

		double before = served_number(rig, SERVED_ROOT, totals[i].name, -1);

		served_set_online(rig, 2, false);
		served_set_online(rig, 3, false);
		served_run(rig, TALLY_SECOND);
		assert_near(served_number(rig, SERVED_ROOT, totals[i].name, -1) - before, totals[i].rate,
			    0.01);
		served_free(rig);
	}
}

static void test_nothing_steps_back_in_any_order_of_hotplug_and_reload(void **state)
{
	static const char config[] = "[perf]\nr09\nr0a 1\nr0b cpu_rr\nr0c cpu_rr\nr0d node\n"
				     "[all:derived]\nr09\n[apart:derived]\nr0b\nr0c\n"
				     "[portable]\nmemory.read_bytes\nenergy.package\n";
	static const char *const names[] = { R9,
					     PERFEVENT "r0a.value",
					     PERFEVENT "r0b.value",
					     PERFEVENT "r0d.value",
					     "perfevent.derived.all.value",
					     "perfevent.derived.apart.value",
					     "tally.memory.read_bytes",
					     "tally.energy.package" };
	struct served *rig = served_new(6, config);
	double last[TALLY_COUNT_OF(names)][6] = { 0 };
	uint64_t seed = 7;

	for (int step = 0; step < 40; step++) {
		int cpu = (int)random_below(&seed, 6);

		if (cpu == 5)
			assert_int_equal(served_reload(rig, config), 0);
		else
			served_set_online(rig, cpu, tally_cpuset_has(&rig->offline, cpu));
		served_run(rig, 200 * TALLY_MS);
		for (size_t i = 0; i < TALLY_COUNT_OF(names); i++) {
			for (int at = 0; at < 6; at++) {
				double now = served_number(rig, SERVED_ROOT, names[i], at);

				if (now < last[i][at])
					fail_msg("step %d: %s[%d] fell from %g to %g", step, names[i], at,
						 last[i][at], now);
				last[i][at] = fmax(last[i][at], now);
			}
		}
		for (int at = 0; at < 6; at++)
			assert_int_equal(!!isnan(number(rig, R9, at)), tally_cpuset_has(&rig->offline, at));
		assert_int_equal(!!isnan(number(rig, names[1], 1)), tally_cpuset_has(&rig->offline, 1));
		assert_true(number(rig, "tally.memory.read_bytes", 1) > 0);
	}
	served_free(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_events_that_stay_lose_nothing_in_a_reload),
		cmocka_unit_test(test_a_removed_event_resolves_for_good_and_is_not_listed),
		cmocka_unit_test(test_every_break_shows_as_a_gap),
		cmocka_unit_test(test_a_bad_file_changes_nothing),
		cmocka_unit_test(test_a_derived_event_carries_on_when_its_formula_changes),
		cmocka_unit_test(test_pmcd_is_told_of_new_names_once),
		cmocka_unit_test(test_the_nodes_totals_keep_what_an_offline_package_counted),
		cmocka_unit_test(test_nothing_steps_back_in_any_order_of_hotplug_and_reload),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
