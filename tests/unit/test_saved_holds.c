/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"
#include "support/demanding.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static const char version_1[] = "pmtally-holds 1\n"
				"boot first-boot\n"
				"auto_enable 30 120\n"
				"native e9\n"
				"fetched 1002 0 0 TOT_CYC\n"
				"stored 1001 50 0 TOT_INS\n"
				"stored 1001 50 0 e9\n"
				"end\n";

static void write_state(const struct demanding *rig, const char *text, size_t length)
{
	assert_int_equal(tally_file_replace_unsynced(rig->state_file, text, length, 0600, NULL), 0);
}

static void assert_state(const struct demanding *rig, const char *expected)
{
	char *text;

	assert_int_equal(tally_file_read(AT_FDCWD, rig->state_file, 4096, &text, NULL, NULL), 0);
	assert_string_equal(text, expected);
	free(text);
}

static struct demanding *busy_rig(void)
{
	struct demanding *rig = demanding_new();

	tally_ondemand_set_auto_enable(rig->ondemand, 30);
	assert_int_equal(tally_ondemand_enable(rig->ondemand, ALICE, 50, "TOT_INS e9", NULL), 0);
	demanding_probe(rig, BOB, "TOT_CYC");
	demanding_run(rig, TALLY_SECOND);
	return rig;
}

static void holds_come_back_as_a_visible_break(void **state)
{
	struct demanding *rig = busy_rig();

	assert_state(rig, version_1);
	for (uint32_t restarts = 1; restarts <= 2; restarts++) {
		assert_int_equal(demanding_restart(rig, false), 0);
		assert_int_equal(demanding_status(rig, ALICE, "e9").gaps, restarts);
	}
	assert_int_equal(tally_ondemand_settings(rig->ondemand)->auto_enable_s, 30);
	demanding_run(rig, TALLY_SECOND);
	assert_int_equal(demanding_probe(rig, ALICE, "TOT_INS"), NO_VALUE);
	assert_contains(demanding_status(rig, ALICE, "TOT_INS").reason, "the agent restarted");
	assert_near(demanding_probe(rig, ALICE, "TOT_INS"), 2e6, 0.05);
	assert_null(tally_demand_watch(demanding_demand(rig, "TOT_CYC")));
	assert_int_equal(demanding_probe(rig, BOB, "TOT_CYC"), NO_VALUE);
	assert_contains(demanding_status(rig, BOB, "TOT_CYC").reason, "the agent restarted");
	demanding_free(rig);
}

static void a_reboot_clears_them(void **state)
{
	struct demanding *rig = busy_rig();

	rig->boot_id = "second-boot";
	assert_int_equal(demanding_restart(rig, false), 0);
	assert_int_equal(model_stats(rig->machine.model).open_fds, 0);
	assert_int_equal(tally_ondemand_settings(rig->ondemand)->auto_enable_s, 120);
	assert_true(demanding_probe(rig, BOB, "TOT_CYC") != NO_VALUE);
	demanding_free(rig);
}

static void an_edited_config_overrides_a_stored_setting(void **state)
{
	struct demanding *rig = busy_rig();

	tally_ondemand_configure(rig->ondemand, &rig->settings);
	assert_int_equal(tally_ondemand_settings(rig->ondemand)->auto_enable_s, 30);
	rig->settings.auto_enable_s = 600;
	assert_int_equal(demanding_restart(rig, false), 0);
	assert_int_equal(tally_ondemand_settings(rig->ondemand)->auto_enable_s, 600);
	demanding_free(rig);
}

static void a_file_cut_anywhere_keeps_its_complete_lines_and_shows_a_gap(void **state)
{
	size_t stored_end = (size_t)(strstr(version_1, "stored 1001 50 0 e9") - version_1);

	/* It is complete without its last newline. */
	for (size_t length = 0; length < strlen(version_1) - 1; length++) {
		struct demanding *rig = demanding_new();
		char kept[PATH_MAX], *text;

		write_state(rig, version_1, length);
		assert_int_equal(demanding_restart(rig, false), -EINVAL);
		assert_contains(rig->err.text, rig->state_file);
		assert_int_equal(tally_demand_is_enabled(demanding_demand(rig, "TOT_INS")),
				 length >= stored_end);
		demanding_probe(rig, ALICE, "TOT_INS");
		assert_int_equal(demanding_status(rig, ALICE, "TOT_INS").gaps, 1);
		demanding_run(rig, TALLY_SECOND);

		snprintf(kept, sizeof(kept), "%s.damaged", rig->state_file);
		assert_int_equal(tally_file_read(AT_FDCWD, kept, 4096, &text, NULL, NULL), 0);
		assert_true(strlen(text) == length && memcmp(text, version_1, length) == 0);
		free(text);
		demanding_free(rig);
	}
}

static void damage_is_named_by_line_and_costs_only_that_line(void **state)
{
#define HEAD "pmtally-holds 1\nboot first-boot\n"
#define SOUND "stored 0 0 0 BR_INS\n"
	static const struct {
		const char *text, *message;
		int code;
		bool restored;
	} cases[] = {
		{ "pmtally-holds 2\nboot first-boot\n" SOUND "end\n", "another version", -EPROTO, false },
		{ "pmtally-holds 10\nboot first-boot\n" SOUND "end\n", "another version", -EPROTO, false },
		{ "pmtally-holds 1\n" SOUND "end\n", ":1: the header", -EINVAL, false },
		{ HEAD "stored 4294967296 0 0 TOT_INS\n" SOUND "end\n", ":3:", -EINVAL, true },
		{ HEAD SOUND "stored 0 0 0\nend\n", ":4:", -EINVAL, true },
		{ HEAD SOUND "end\nstored 0 0 0 TOT_INS\n", ":5:", -EINVAL, true },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		struct demanding *rig = demanding_new();

		write_state(rig, cases[i].text, strlen(cases[i].text));
		assert_int_equal(demanding_restart(rig, false), cases[i].code);
		assert_contains(rig->err.text, cases[i].message);
		assert_int_equal(tally_demand_is_enabled(demanding_demand(rig, "BR_INS")), cases[i].restored);
		assert_false(tally_demand_is_enabled(demanding_demand(rig, "TOT_INS")));
		demanding_free(rig);
	}
}

static void an_event_that_has_gone_does_not_stop_the_rest(void **state)
{
	static const char text[] = "pmtally-holds 1\nboot first-boot\nnative gone\nstored 0 0 0 gone\n"
				   "stored 0 0 0 FP_OPS\nstored 0 0 0 TOT_INS\nend\n";
	struct demanding *rig = demanding_new();

	write_state(rig, text, strlen(text));
	assert_int_equal(demanding_restart(rig, false), 0);
	assert_true(tally_demand_is_enabled(demanding_demand(rig, "TOT_INS")));
	assert_string_equal(demanding_status(rig, ROOT, "FP_OPS").state, "refused");
	demanding_free(rig);
}

static void a_write_that_fails_leaves_the_old_file_and_is_tried_again(void **state)
{
	struct demanding *rig = busy_rig();
	struct rlimit before, tiny;

	signal(SIGXFSZ, SIG_IGN);
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
	tiny = (struct rlimit){ 20, before.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &tiny), 0);

	int rc = tally_ondemand_enable(rig->ondemand, BOB, BOB, "BR_INS", NULL);

	assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
	assert_int_equal(rc, 0);
	assert_state(rig, version_1);
	demanding_run(rig, 61 * TALLY_SECOND);
	assert_int_equal(tally_ondemand_deadline(rig->ondemand), TALLY_NEVER);
	assert_int_equal(demanding_restart(rig, false), 0);
	assert_true(tally_demand_is_enabled_by(demanding_demand(rig, "BR_INS"), BOB));
	demanding_free(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(holds_come_back_as_a_visible_break),
		cmocka_unit_test(a_reboot_clears_them),
		cmocka_unit_test(an_edited_config_overrides_a_stored_setting),
		cmocka_unit_test(a_file_cut_anywhere_keeps_its_complete_lines_and_shows_a_gap),
		cmocka_unit_test(damage_is_named_by_line_and_costs_only_that_line),
		cmocka_unit_test(an_event_that_has_gone_does_not_stop_the_rest),
		cmocka_unit_test(a_write_that_fails_leaves_the_old_file_and_is_tried_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
