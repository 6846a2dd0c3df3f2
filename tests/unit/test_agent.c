/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The configured events, through the whole agent, on the modelled server. */
#include "support/served_public.h"

#include <math.h>
#include <stdlib.h>

static size_t times_logged(const struct served *rig, const char *text)
{
	size_t n = 0;

	for (const char *at = tally_buf_text(&rig->log); (at = strstr(at, text)); at++)
		n++;
	return n;
}

static void test_placements_give_instances_numbered_as_their_cpus(void **state)
{
	struct served *rig = served_new(8, "[perf]\npage-faults\nr09 node\nr0a 6\n");

	assert_string_equal(instances(rig, FAULTS), "cpu0 cpu1 cpu2 cpu3 cpu4 cpu5 cpu6 cpu7");
	assert_string_equal(instances(rig, R9), "cpu0 cpu4");
	assert_string_equal(instances(rig, PERFEVENT "r0a.dutycycle"), "cpu6");
	assert_near(gain(rig, R9, 4), 10 * PER_SECOND, 0);
	assert_near(number(rig, PERFEVENT "r0a.dutycycle", 6), 1, 0);
	assert_near(number(rig, "perfevent.active", -1), 8 + 2 + 1, 0);
	served_free(rig);
}

static void test_labels_give_the_true_place(void **state)
{
	struct served *rig = served_new(8, "[perf]\nr09 6\n");
	pmLabelSet *sets;
	pmDesc desc;

	assert_int_equal(agent_answer_desc(rig->agent, served_pmid(rig, R9), &desc), 0);
	assert_int_equal(agent_answer_label(rig->agent, SERVED_PUBLIC, desc.indom, PM_LABEL_INSTANCES, &sets),
			 1);
	assert_int_equal(sets[0].inst, 6);
	assert_string_equal(sets[0].json, "{\"cpu\":6,\"core\":2,\"package\":1,\"node\":1}");
	pmFreeLabelSets(sets, 1);
	served_free(rig);
}

static void test_a_label_holds_any_text(void **state)
{
	struct tally_buf labels = { 0 };

	agent_label_text(&labels, "unit", "a\"b\\c\n\xff");
	agent_label_number(&labels, "uid", 7);
	assert_string_equal(labels.text, "\"unit\":\"a\\\"b\\\\c??\",\"uid\":7");
	tally_buf_free(&labels);
}

static void test_cpu_numbers_are_not_assumed_dense(void **state)
{
	struct served *rig = served_prepare(5, "[perf]\npage-faults\n");

	served_set_online(rig, 0, false);
	served_set_online(rig, 2, false);
	served_start(rig);
	assert_string_equal(instances(rig, FAULTS), "cpu1 cpu3 cpu4");
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, FAULTS)->numval, 3);
	assert_true(gain(rig, FAULTS, 4) > 0);
	served_free(rig);
}

static void test_one_failure_on_every_cpu_is_one_line_and_the_rest_count(void **state)
{
	struct served *rig = served_prepare(64, "[perf]\nr09\npage-faults\n");

	model_fail_open(rig->model, MODEL_CORE_TYPE, 9, -ENOENT);
	served_start(rig);
	served_run(rig, 100 * TALLY_SECOND);
	assert_int_equal(times_logged(rig, "r09"), 1);
	assert_contains(tally_buf_text(&rig->log),
			"r09 is refused: the kernel's cpu PMU does not have this event");
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, R9)->numval, 0);
	assert_string_equal(word(rig, "tally.event.state", PERFEVENT "r09"), "refused");
	assert_contains(word(rig, "tally.event.reason", PERFEVENT "r09"), "does not have this event");
	assert_near(number(rig, "perfevent.active", -1), 64, 0);
	served_free(rig);
}

static void test_a_lost_counter_is_absent_logged_and_regained(void **state)
{
	struct served *rig = served_new(2, "[perf]\nr09\n");
	double since = fact(rig, "tally.event.since", PERFEVENT "r09");

	model_rival(rig->model, 1, 8);
	served_run(rig, TALLY_SECOND);
	number(rig, R9, 1);
	served_run(rig, TALLY_SECOND);
	assert_near(number(rig, "perfevent.active", -1), 1, 0);
	assert_true(isnan(number(rig, R9, 1)));
	assert_string_equal(word(rig, "tally.event.state", PERFEVENT "r09"), "lost");
	model_rival(rig->model, 1, 0);
	served_run(rig, 100 * TALLY_SECOND);
	assert_near(number(rig, "perfevent.active", -1), 2, 0);
	assert_near(fact(rig, "tally.event.gaps", PERFEVENT "r09"), 1, 0);
	assert_true(fact(rig, "tally.event.since", PERFEVENT "r09") != since);
	assert_int_equal(times_logged(rig, "r09 is lost"), 1);
	assert_int_equal(times_logged(rig, "r09 is counted again"), 1);
	served_free(rig);
}

static void test_excluded_cpus_are_not_disturbed(void **state)
{
	struct served *rig = served_new(4, "[settings]\nexclude_cpus 1\n[perf]\nr09\npage-faults\n");

	assert_string_equal(instances(rig, R9), "cpu0 cpu2 cpu3");
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, FAULTS)->numval, 3);
	assert_int_equal(served_fetch(rig, SERVED_ROOT, "papi.system.TOT_INS")->numval, 1);
	assert_int_equal(model_calls_on(rig->model, 1), 0);
	served_free(rig);
}

static void test_portable_metrics_are_summed_by_package(void **state)
{
	struct served *rig = served_new(8, NULL);
	pmDesc desc;

	assert_string_equal(instances(rig, "tally.memory.read_bytes"), "package0 package1");
	assert_near(gain(rig, "tally.memory.read_bytes", 1), 2 * 64 * 5 * PER_SECOND, 0);
	assert_near(gain(rig, "tally.energy.package", 1), 30 * 1e6, 1e-6);
	assert_near(gain(rig, "tally.cpu.instructions", 7), 0xc1 * PER_SECOND, 0);
	assert_near(gain(rig, PERFEVENT "INSTRUCTIONS_RETIRED.value", 7), 0xc1 * PER_SECOND, 0);
	assert_true(agent_answer_desc(rig->agent, served_pmid(rig, "tally.memory.read_bytes"), &desc) >= 0);
	assert_string_equal(pmUnitsStr(&desc.units), "byte");
	assert_near(number(rig, "tally.agent.collisions", -1), 0, 0);
	served_free(rig);
}

static void test_a_sum_with_a_part_missing_has_no_value(void **state)
{
	struct served *rig = served_prepare(4, "[portable]\nmemory.read_bytes\n");

	model_fail_open(rig->model, SERVER_IMC_TYPE + 1, 0x304, -EINVAL);
	served_start(rig);
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, "tally.memory.read_bytes")->numval, 0);
	assert_contains(word(rig, "tally.event.reason", "tally.memory.read_bytes"), "uncore_imc_1");
	served_free(rig);
}

static void test_derived_events_add_by_position(void **state)
{
	struct served *rig = served_new(4, "[perf]\nr09\nr0a\nr0b 1\nr0c 3\n"
					   "[sum:derived]\nr09 0.5\nr0a 2.0\n[apart:derived]\nr0b\nr0c\n"
					   "[none:derived]\nr0d\n");

	assert_near(gain(rig, "perfevent.derived.sum.value", 3), (10 * 0.5 + 11 * 2) * PER_SECOND, 0);
	assert_string_equal(instances(rig, "perfevent.derived.apart.value"), "cpu1");
	assert_near(gain(rig, "perfevent.derived.apart.value", 1), (12 + 13) * PER_SECOND, 0);
	assert_near(number(rig, "perfevent.derived.active", -1), 2, 0);
	assert_string_equal(word(rig, "tally.event.state", "perfevent.derived.sum"), "exact");
	assert_string_equal(word(rig, "tally.event.state", "perfevent.derived.none"), "refused");

	served_set_online(rig, 3, false);
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, "perfevent.derived.apart.value")->numval, 0);
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, "perfevent.derived.sum.value")->numval, 3);
	served_free(rig);
}

static void test_a_name_that_cannot_be_served_is_reported(void **state)
{
	struct served *rig = served_new(2, "[perf]\nr09\n[active:derived]\nr09\n");

	assert_contains(served_text(rig, SERVED_PUBLIC, "tally.config.messages", -1), "active");
	assert_near(number(rig, "perfevent.derived.active", -1), 0, 0);
	assert_true(gain(rig, R9, 0) > 0);
	served_free(rig);
}

/* The cost of a fetch */

static uint64_t reads_for(struct served *rig, int slot, const char *name)
{
	uint64_t before = model_stats(rig->model).reads;

	served_fetch(rig, slot, name);
	return model_stats(rig->model).reads - before;
}

static void test_a_fetch_reads_only_the_groups_that_it_needs(void **state)
{
	struct served *rig = served_new(4, "[perf]\nr09\nr0a\npage-faults\nmodel:e5\n");

	assert_int_equal(reads_for(rig, SERVED_PUBLIC, "perfevent.version"), 0);
	assert_int_equal(reads_for(rig, SERVED_PUBLIC, "tally.agent.reads"), 0);
	assert_int_equal(reads_for(rig, SERVED_PUBLIC, R9), 4);
	served_run(rig, 10 * TALLY_SECOND);
	assert_int_equal(reads_for(rig, SERVED_PUBLIC, "tally.event.state"), 8);
	assert_true(agent_deadline(rig->agent) == TALLY_NEVER);
	served_free(rig);
}

static void test_share_window_and_public_refresh_spare_reads(void **state)
{
	struct served *rig =
		served_new(2, "[settings]\nshare_window 100\n[access]\npublic_refresh 1000\n[perf]\nr09\n");

	served_fetch(rig, SERVED_ROOT, R9);
	served_run(rig, 2 * TALLY_SECOND);
	assert_int_equal(reads_for(rig, SERVED_PUBLIC, R9), 2);
	served_run(rig, 90 * TALLY_MS);
	assert_int_equal(reads_for(rig, SERVED_ROOT, R9), 0);
	served_run(rig, 20 * TALLY_MS);
	assert_int_equal(reads_for(rig, SERVED_PUBLIC, R9), 0);
	assert_int_equal(reads_for(rig, SERVED_PUBLIC, "tally.event.state"), 0);
	assert_int_equal(reads_for(rig, SERVED_ROOT, R9), 2);
	served_free(rig);
}

static void test_profiles_choose_instances(void **state)
{
	struct served *rig = served_new(8, "[perf]\nr09\npage-faults\n");
	int listed[] = { 6, 1, 3 };
	pmDesc desc;

	assert_true(agent_answer_desc(rig->agent, served_pmid(rig, R9), &desc) >= 0);

	pmInDomProfile own = { desc.indom, PM_PROFILE_EXCLUDE, 3, listed };
	pmProfile profile = { PM_PROFILE_INCLUDE, 1, &own };

	agent_set_profile(rig->agent, &profile);
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, R9)->numval, 3);
	assert_true(number(rig, R9, 6) > 0);
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, FAULTS)->numval, 8);
	own.state = PM_PROFILE_INCLUDE;
	profile.state = PM_PROFILE_EXCLUDE;
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, R9)->numval, 5);
	assert_true(isnan(number(rig, R9, 6)));
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, FAULTS)->numval, 0);
	assert_int_equal(served_fetch(rig, SERVED_PUBLIC, "perfevent.active")->numval, 1);
	served_free(rig);
}

static void test_a_large_fetch_with_repeats_and_strangers(void **state)
{
	struct served *rig = served_new(4096, "[perf]\npage-faults\nmodel:e9\n");
	pmID pmids[] = { served_pmid(rig, FAULTS), pmID_build(AGENT_DOMAIN, 9, 0),
			 served_pmid(rig, PERFEVENT "model_e9.value"), served_pmid(rig, FAULTS) };

	assert_int_equal(served_fetch_ids(rig, SERVED_PUBLIC, pmids, 4), 0);

	pmValueSet **sets = rig->result->vset;

	assert_int_equal(sets[1]->numval, PM_ERR_PMID);
	for (size_t i = 0; i < 4; i++) {
		const pmValue *values = sets[i]->vlist;
		pmAtomValue atom;

		assert_int_equal(sets[i]->pmid, pmids[i]);
		for (int cpu = 0; cpu < 4096 && i != 1; cpu++) {
			assert_int_equal(values[cpu].inst, cpu);
			assert_int_equal(
				pmExtractValue(sets[i]->valfmt, &values[cpu], PM_TYPE_64, &atom, PM_TYPE_64),
				0);
			assert_int_equal(atom.ll, i == 2 ? 100000 : 30000);
		}
	}
	served_free(rig);
}

static void test_every_client_hears_of_a_release_that_it_lived_through(void **state)
{
	struct served *rig = served_new(2, "[perf]\npage-faults\n");
	enum {
		DURING = 2,
		AFTER
	};

	agent_set_released(rig->agent, true);
	agent_client_at(rig->agent, DURING);
	agent_set_released(rig->agent, false);
	served_fetch(rig, SERVED_PUBLIC, FAULTS);
	for (int slot = SERVED_ROOT; slot <= AFTER; slot++) {
		assert_near(served_number(rig, slot, "perfevent.active", -1), slot == AFTER ? 2 : 0, 0);
		assert_near(served_number(rig, slot, "perfevent.active", -1), 2, 0);
	}
	served_free(rig);
}

static void test_running_out_of_descriptors_says_how_many_are_needed(void **state)
{
	struct served *rig = served_prepare(64, "[perf]\npage-faults\ncontext-switches\n");

	rig->options.descriptor_limit = 120;
	served_start(rig);
	assert_contains(tally_buf_text(&rig->log), "128");
	assert_true(number(rig, "tally.agent.descriptors", -1) <=
		    number(rig, "tally.agent.descriptor_limit", -1));
	assert_near(number(rig, "perfevent.active", -1), 64, 0);
	served_free(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_placements_give_instances_numbered_as_their_cpus),
		cmocka_unit_test(test_labels_give_the_true_place),
		cmocka_unit_test(test_a_label_holds_any_text),
		cmocka_unit_test(test_cpu_numbers_are_not_assumed_dense),
		cmocka_unit_test(test_one_failure_on_every_cpu_is_one_line_and_the_rest_count),
		cmocka_unit_test(test_a_lost_counter_is_absent_logged_and_regained),
		cmocka_unit_test(test_excluded_cpus_are_not_disturbed),
		cmocka_unit_test(test_portable_metrics_are_summed_by_package),
		cmocka_unit_test(test_a_sum_with_a_part_missing_has_no_value),
		cmocka_unit_test(test_derived_events_add_by_position),
		cmocka_unit_test(test_a_name_that_cannot_be_served_is_reported),
		cmocka_unit_test(test_a_fetch_reads_only_the_groups_that_it_needs),
		cmocka_unit_test(test_share_window_and_public_refresh_spare_reads),
		cmocka_unit_test(test_profiles_choose_instances),
		cmocka_unit_test(test_a_large_fetch_with_repeats_and_strangers),
		cmocka_unit_test(test_every_client_hears_of_a_release_that_it_lived_through),
		cmocka_unit_test(test_running_out_of_descriptors_says_how_many_are_needed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
