/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "support/demanding.h"

#include <math.h>
#include <stdlib.h>

/* TOT_INS gains 1 each microsecond on each CPU. */
#define INS_PER_SECOND (DEMANDING_CPUS * 1000000.0)

static int set_up(void **state)
{
	*state = demanding_new();
	return 0;
}

static int tear_down(void **state)
{
	demanding_free(*state);
	return 0;
}

static int enable(struct demanding *rig, uid_t uid, const char *list)
{
	return tally_ondemand_enable(rig->ondemand, uid, uid, list, &rig->err);
}

static void wait_s(struct demanding *rig, unsigned seconds)
{
	demanding_run(rig, seconds * TALLY_SECOND);
}

static void assert_seconds(uint64_t instructions, double seconds)
{
	assert_true(instructions != NO_VALUE);
	if (fabs((double)instructions / INS_PER_SECOND - seconds) > 0.1)
		fail_msg("counted %g s, not %g s", (double)instructions / INS_PER_SECOND, seconds);
}

static void assert_enabled(const struct demanding *rig, uid_t uid, const char *expected)
{
	struct tally_buf names = { 0 };
	size_t n = 0;

	for (size_t i = 0; i < tally_ondemand_size(rig->ondemand); i++)
		n += tally_demand_is_enabled_by(tally_ondemand_demand(rig->ondemand, i), uid);
	tally_buf_printf(&names, "%s", expected);
	for (char *rest = names.text, *name; *expected && (name = strsep(&rest, " ")); n--)
		assert_true(tally_demand_is_enabled_by(demanding_demand(rig, name), uid));
	assert_int_equal(n, 0);
	tally_buf_free(&names);
}

static void lists_take_any_separator_case_and_glob(void **state)
{
	static const char *const cases[][2] = {
		{ "TOT_INS,L1_DCM", "TOT_INS L1_DCM" },
		{ " papi_tot_ins ,, l1_dcm\n", "TOT_INS L1_DCM" },
		{ "total_inst\xc2\xa0TOT_INS\r\n", "TOT_INS" },
		{ "L1*", "L1_DCM L1_ICM" },
		{ "PAPI_br_??[sp] PAGE_FAULTS", "BR_INS BR_MSP page_faults" },
		{ "e7 e7", "e7" },
		{ "All", "TOT_INS TOT_CYC L1_DCM L1_ICM BR_INS BR_MSP page_faults" },
		{ "*", "TOT_INS TOT_CYC L1_DCM L1_ICM BR_INS BR_MSP page_faults" },
	};
	struct demanding *rig = *state;

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		assert_int_equal(enable(rig, ROOT, cases[i][0]), 0);
		assert_enabled(rig, ROOT, cases[i][1]);
		assert_int_equal(tally_ondemand_disable(rig->ondemand, ROOT, cases[i][0], NULL), 0);
		assert_enabled(rig, ROOT, "");
		assert_int_equal(model_stats(rig->machine.model).open_fds, 0);
	}
}

static void a_failed_store_changes_nothing(void **state)
{
	static const struct {
		const char *list, *reason;
		int code;
	} cases[] = {
		{ "TOT_CYC e9 nonsense", "nonsense: unknown event", -ENOENT },
		{ "TOT_CYC FP_OPS", "FP_OPS: no definition", -ENODEV },
		{ "TOT_CYC FP_*", "matches nothing that this machine can count", -ENODEV },
		{ "TOT_CYC Z*", "matches no event", -ENOENT },
		{ " , ", "empty", -EINVAL },
		{ "e9 e1\x1b[2J/", "plain ASCII", -EINVAL },
		{ "e9:u e9_u", "conflicts with that of e9:u", -EEXIST },
		{ "e9.u e9", "conflicts with that of e9.u", -EEXIST },
		{ "e9level", "not a counter", -EOPNOTSUPP },
		{ "TOT_CYC L1_DCM L1_ICM e9", "multiplexing is off", -ENOSPC },
		{ "TOT_CYC e66", "e66", -EOPNOTSUPP },
	};
	struct demanding *rig = *state;
	size_t size = tally_ondemand_size(rig->ondemand);

	tally_ondemand_set_multiplex(rig->ondemand, false);
	model_fail_open(rig->machine.model, MODEL_CORE_TYPE, 66, -ENOENT);
	assert_int_equal(enable(rig, ALICE, "TOT_INS"), 0);
	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		assert_int_equal(enable(rig, ALICE, cases[i].list), cases[i].code);
		assert_contains(rig->err.text, cases[i].reason);
		assert_int_equal(tally_ondemand_size(rig->ondemand), size);
		assert_enabled(rig, ALICE, "TOT_INS");
		demanding_run(rig, 0);
		assert_int_equal(model_stats(rig->machine.model).open_fds, DEMANDING_CPUS);
	}
	wait_s(rig, 10);
	assert_int_equal(tally_ondemand_reset(rig->ondemand, ALICE, "TOT_INS nonsense", NULL), -ENOENT);
	assert_int_equal(tally_ondemand_disable(rig->ondemand, ALICE, "TOT_INS nonsense", NULL), -ENOENT);
	assert_true(demanding_probe(rig, ALICE, "TOT_INS") >= (uint64_t)(10 * INS_PER_SECOND));
}

static void what_a_user_can_make_the_agent_keep_is_bounded(void **state)
{
	struct demanding *rig = *state;
	struct tally_buf list = { 0 };

	for (int i = 0; i < TALLY_MAX_USER_NATIVES; i++)
		tally_buf_printf(&list, "e1_%d ", i);
	assert_int_equal(enable(rig, ALICE, list.text), 0);
	assert_int_equal(enable(rig, ALICE, "e2"), -EDQUOT);
	assert_int_equal(enable(rig, BOB, "e3"), 0);
	assert_int_equal(enable(rig, BOB, "e1_0"), 0);
	assert_int_equal(enable(rig, ROOT, "e2"), 0);
	for (int i = 0; i < TALLY_MAX_EVENTS; i++)
		tally_buf_printf(&list, "TOT_INS ");
	assert_int_equal(enable(rig, ROOT, list.text), -E2BIG);
	tally_buf_clear(&list);
	tally_buf_printf(&list, "e%0*d", TALLY_MAX_EVENT_NAME, 1);
	assert_int_equal(enable(rig, ROOT, list.text), -ENAMETOOLONG);
	tally_buf_free(&list);
}

static void each_user_starts_at_zero_on_one_counter(void **state)
{
	struct demanding *rig = *state;
	struct tally_watch *configured = modelled_watch(&rig->machine, modelled_core(&rig->machine, 0));

	wait_s(rig, 100);
	assert_int_equal(enable(rig, ALICE, "TOT_INS"), 0);
	wait_s(rig, 10);
	assert_seconds(demanding_probe(rig, BOB, "TOT_INS"), 0);
	wait_s(rig, 5);
	assert_seconds(demanding_probe(rig, ALICE, "TOT_INS"), 15);
	assert_seconds(demanding_probe(rig, BOB, "TOT_INS"), 5);
	assert_seconds(modelled_total(&rig->machine, configured), 115);
	assert_int_equal(model_stats(rig->machine.model).open_fds, DEMANDING_CPUS);
}

static void a_reset_moves_only_that_users_later_connections(void **state)
{
	struct demanding *rig = *state;
	struct tally_reader *logger = tally_reader_new(rig->ondemand, ALICE), *later;
	struct tally_sample samples[DEMANDING_CPUS];

	assert_seconds(demanding_fetch(rig, logger, "TOT_INS"), 0);
	assert_int_equal(enable(rig, BOB, "TOT_INS"), 0);
	wait_s(rig, 10);
	assert_int_equal(tally_ondemand_reset(rig->ondemand, ALICE, "all", NULL), 0);
	wait_s(rig, 3);
	assert_seconds(demanding_fetch(rig, logger, "TOT_INS"), 13);
	assert_seconds(demanding_probe(rig, BOB, "TOT_INS"), 13);
	later = tally_reader_new(rig->ondemand, ALICE);
	assert_seconds(demanding_fetch(rig, later, "TOT_INS"), 3);
	assert_int_equal(tally_reader_samples(later, demanding_demand(rig, "TOT_INS"), samples),
			 DEMANDING_CPUS);
	assert_seconds(samples[1].count * DEMANDING_CPUS, 3);
	assert_null(tally_demand_watch(demanding_demand(rig, "TOT_CYC")));
	tally_reader_free(logger);
	tally_reader_free(later);
}

static void a_lapsed_hold_never_passes_for_a_whole_run(void **state)
{
	struct demanding *rig = *state;

	assert_seconds(demanding_probe(rig, ROOT, "TOT_INS"), 0);
	wait_s(rig, 119);
	assert_seconds(demanding_probe(rig, ROOT, "TOT_INS"), 119);
	wait_s(rig, 121);
	assert_int_equal(model_stats(rig->machine.model).open_fds, 0);
	assert_int_equal(tally_ondemand_deadline(rig->ondemand), TALLY_NEVER);
	assert_string_equal(demanding_status(rig, ROOT, "TOT_INS").state, "lapsed");
	assert_string_equal(demanding_status(rig, BOB, "TOT_INS").state, "idle");
	assert_int_equal(demanding_probe(rig, ROOT, "TOT_INS"), NO_VALUE);

	struct tally_demand_status status = demanding_status(rig, ROOT, "TOT_INS");

	assert_contains(status.reason, "auto-enable timed out");
	assert_int_equal(status.gaps, 1);
	wait_s(rig, 2);
	assert_seconds(demanding_probe(rig, ROOT, "TOT_INS"), 2);
}

static void a_reset_of_what_is_not_held_starts_it_or_fails(void **state)
{
	struct demanding *rig = *state;

	assert_int_equal(tally_ondemand_reset(rig->ondemand, ROOT, "TOT_INS", NULL), 0);
	wait_s(rig, 7);
	assert_seconds(demanding_probe(rig, ROOT, "TOT_INS"), 7);
	tally_ondemand_set_auto_enable(rig->ondemand, 0);
	assert_int_equal(tally_ondemand_reset(rig->ondemand, ROOT, "TOT_INS", &rig->err), -ENODATA);
	assert_contains(rig->err.text, "enable it first");
}

static void a_blanket_fetch_leaves_configured_events_alone(void **state)
{
	struct demanding *rig = *state;
	struct tally_reader *scraper = tally_reader_new(rig->ondemand, ROOT);
	struct tally_demand *all[DEMANDING_EVENTS];
	struct tally_watch *configured[3];
	uint64_t opens = 0, total;

	assert_int_equal(modelled_open_core(&rig->machine, 20, 3, (struct tally_policy){ .guarded = true },
					    configured),
			 0);
	for (size_t i = 0; i < DEMANDING_EVENTS; i++)
		all[i] = demanding_demand(rig, demanding_events[i]);
	for (int scrape = 0; scrape < 5; scrape++) {
		size_t with_value = 0;

		assert_int_equal(tally_reader_want(scraper, all, DEMANDING_EVENTS, 0), 0);
		tally_engine_read(rig->machine.engine);
		for (size_t i = 0; i < DEMANDING_EVENTS; i++)
			with_value += tally_reader_total(scraper, all[i], &total) == 0;
		assert_int_equal(with_value, 2); /* the free counter, and the software event */
		wait_s(rig, 5);
		if (scrape > 0)
			assert_int_equal(model_stats(rig->machine.model).opens, opens);
		opens = model_stats(rig->machine.model).opens;
	}
	assert_int_equal(modelled_status(&rig->machine, configured[0]).state, TALLY_EXACT);

	struct tally_demand_status status = demanding_status(rig, ROOT, "BR_MSP");

	assert_string_equal(status.state, "refused");
	assert_contains(status.reason, "pmstore papi.control.enable BR_MSP");
	assert_int_equal(enable(rig, ROOT, "BR_MSP"), 0);
	wait_s(rig, 1);
	assert_near(demanding_fetch(rig, scraper, "BR_MSP"), 6 * INS_PER_SECOND, 0.05);
	tally_reader_free(scraper);
}

static void a_lower_floor_lets_a_fetch_share_counters(void **state)
{
	struct demanding *rig = *state;

	assert_int_equal(enable(rig, ALICE, "e20 e21 e22 e23"), 0);
	assert_int_equal(demanding_probe(rig, BOB, "TOT_INS"), NO_VALUE);
	rig->settings.duty_floor = 0.4;
	tally_ondemand_configure(rig->ondemand, &rig->settings);
	assert_seconds(demanding_probe(rig, BOB, "TOT_INS"), 0);
	assert_string_equal(demanding_status(rig, BOB, "TOT_INS").state, "shared");
}

static void a_fetch_begun_in_a_release_and_then_refused_can_be_enabled(void **state)
{
	struct demanding *rig = *state;

	assert_int_equal(enable(rig, ALICE, "e20 e21 e22 e23"), 0);
	tally_engine_release(rig->machine.engine, true);
	assert_int_equal(demanding_probe(rig, BOB, "TOT_INS"), NO_VALUE);
	assert_string_equal(demanding_status(rig, BOB, "TOT_INS").state, "released");
	assert_int_equal(enable(rig, BOB, "TOT_CYC"), -EBUSY);
	tally_engine_release(rig->machine.engine, false);
	wait_s(rig, 1);
	assert_int_equal(demanding_probe(rig, BOB, "TOT_INS"), NO_VALUE);
	assert_int_equal(enable(rig, BOB, "TOT_INS"), 0);
	wait_s(rig, 4);
	assert_seconds(demanding_probe(rig, BOB, "TOT_INS"), 4);
	assert_true(demanding_status(rig, BOB, "TOT_INS").gaps > 0);
}

static void a_preset_that_the_driver_lacks_is_not_countable(void **state)
{
	struct demanding *rig = *state;

	model_fail_open(rig->machine.model, MODEL_CORE_TYPE, 2, -ENOENT);
	tally_ondemand_rebind(rig->ondemand);
	assert_null(tally_demand_event(demanding_demand(rig, "L1_DCM")));
	assert_contains(demanding_status(rig, ROOT, "L1_DCM").reason, "driver");
	assert_int_equal(enable(rig, ROOT, "L1*"), 0);
	assert_enabled(rig, ROOT, "L1_ICM");
}

static void only_root_sees_who_else_holds(void **state)
{
	static const char *const expected[] = {
		"counting: TOT_CYC exact for uid 1001 (enabled); "
		"TOT_INS exact for uid 1001 (enabled), uid 1002 (fetched, 110 s left)",
		"your last store failed: enable: no ?[31m | "
		"counting: TOT_INS exact for uid 1002 (fetched, 110 s left), 1 other user",
	};
	struct demanding *rig = *state;

	assert_int_equal(enable(rig, ALICE, "TOT_INS TOT_CYC"), 0);
	demanding_probe(rig, BOB, "TOT_INS");
	tally_ondemand_note_store(rig->ondemand, BOB, "enable", &(struct tally_err){ .text = "no \x1b[31m" });
	wait_s(rig, 10);
	demanding_status(rig, ROOT, "TOT_INS");
	for (size_t i = 0; i < 2; i++) {
		struct tally_reader *reader = tally_reader_new(rig->ondemand, i ? BOB : ROOT);
		struct tally_buf text = { 0 };

		tally_reader_summary(reader, &text);
		assert_string_equal(text.text, expected[i]);
		tally_buf_free(&text);
		tally_reader_free(reader);
	}
	tally_ondemand_note_store(rig->ondemand, BOB, "enable", NULL);
	assert_null(tally_ondemand_last_failure(rig->ondemand, BOB));
}

static bool all_but_alice(void *data, uid_t uid, gid_t gid)
{
	return gid != ALICE;
}

static void a_user_who_is_shut_out_loses_stored_holds(void **state)
{
	struct demanding *rig = *state;

	assert_int_equal(enable(rig, ALICE, "TOT_INS TOT_CYC"), 0);
	assert_int_equal(enable(rig, BOB, "TOT_CYC"), 0);
	tally_ondemand_revoke(rig->ondemand, all_but_alice, NULL);
	assert_enabled(rig, ALICE, "");
	assert_enabled(rig, BOB, "TOT_CYC");
	wait_s(rig, 121);
	assert_int_equal(model_stats(rig->machine.model).open_fds, DEMANDING_CPUS);
	assert_int_equal(demanding_probe(rig, ALICE, "TOT_CYC"), NO_VALUE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(lists_take_any_separator_case_and_glob),
		TEST(a_failed_store_changes_nothing),
		TEST(what_a_user_can_make_the_agent_keep_is_bounded),
		TEST(each_user_starts_at_zero_on_one_counter),
		TEST(a_reset_moves_only_that_users_later_connections),
		TEST(a_lapsed_hold_never_passes_for_a_whole_run),
		TEST(a_reset_of_what_is_not_held_starts_it_or_fails),
		TEST(a_blanket_fetch_leaves_configured_events_alone),
		TEST(a_lower_floor_lets_a_fetch_share_counters),
		TEST(a_fetch_begun_in_a_release_and_then_refused_can_be_enabled),
		TEST(a_preset_that_the_driver_lacks_is_not_countable),
		TEST(only_root_sees_who_else_holds),
		TEST(a_user_who_is_shut_out_loses_stored_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
