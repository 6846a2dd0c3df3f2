/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/probe.h"
#include "model/model.h"
#include "support/unit.h"

static struct model *machine_with_pmu(void)
{
	struct model *model = model_new(2);

	model_add_pmu(model, (struct model_pmu){ .type = MODEL_CORE_TYPE, .counters = 4 });
	return model;
}

static struct tally_probe probe_and_free(struct model *model)
{
	struct tally_probe probe = tally_probe_pmu(model_ctx(model), 1);

	assert_int_equal(model_stats(model).open_fds, 0);
	assert_int_equal(model_calls_on(model, 0), 0);
	model_free(model);
	return probe;
}

static struct tally_probe probe_that_reads(uint64_t count, uint64_t enabled_ns, uint64_t running_ns)
{
	struct model *model = machine_with_pmu();

	model_script_read(model, count, enabled_ns, running_ns);
	return probe_and_free(model);
}

static void a_true_count_passes(void **state)
{
	assert_int_equal(probe_that_reads(3 * TALLY_PROBE_LOOPS + 20, TALLY_MS, TALLY_MS).verdict,
			 TALLY_PROBE_TRUE);
}

static void a_virtual_pmu_lies(void **state)
{
	struct tally_probe probe = probe_that_reads(395, TALLY_SECOND, TALLY_SECOND);

	assert_int_equal(probe.verdict, TALLY_PROBE_FALSE);
	assert_int_equal(probe.instructions, 395);
	assert_int_equal(probe_that_reads(0, TALLY_MS, TALLY_MS).verdict, TALLY_PROBE_FALSE);
	assert_int_equal(probe_that_reads(UINT64_C(1) << 47, TALLY_MS, TALLY_MS).verdict, TALLY_PROBE_FALSE);
}

static void a_short_turn_is_not_taken_for_a_lie(void **state)
{
	assert_int_equal(probe_that_reads(395, TALLY_MS, 100).verdict, TALLY_PROBE_BUSY);
}

static void a_rival_with_every_counter_is_not_taken_for_a_lie(void **state)
{
	struct model *model = machine_with_pmu();

	model_rival(model, 1, 4);
	assert_int_equal(probe_and_free(model).verdict, TALLY_PROBE_BUSY);
}

static void failures_keep_their_cause(void **state)
{
	struct model *model = machine_with_pmu();
	struct tally_probe no_pmu = probe_and_free(model_new(2));

	assert_int_equal(no_pmu.verdict, TALLY_PROBE_UNAVAILABLE);
	assert_int_equal(no_pmu.code, -ENOENT);
	model_fail_reads(model, -EIO);
	assert_int_equal(probe_and_free(model).code, -EIO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_true_count_passes),
		cmocka_unit_test(a_virtual_pmu_lies),
		cmocka_unit_test(a_short_turn_is_not_taken_for_a_lie),
		cmocka_unit_test(a_rival_with_every_counter_is_not_taken_for_a_lie),
		cmocka_unit_test(failures_keep_their_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
