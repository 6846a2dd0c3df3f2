/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a config holds that `pmtally check` does not print. tests/host/test_config.py has the rest. */
#include "config/config.h"
#include "model/model.h"
#include "support/unit.h"

#include <stdlib.h>

static const char machine_text[] = "devices/system/cpu/online:0-7\ndevices/system/cpu/isolated:6\n";

struct rig {
	struct model *model;
	struct tally_machine *machine;
	struct tally_catalog *catalog;
	struct tally_config *config;
};

static int set_up(void **state)
{
	struct rig *rig = *state = calloc(1, sizeof(*rig));

	if (!rig || tally_machine_parse("machine", machine_text, &rig->machine, NULL) < 0)
		return -1;
	rig->model = model_new(8);
	return tally_catalog_new(model_ctx(rig->model), rig->machine, NULL, &rig->catalog, NULL);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	tally_config_free(rig->config);
	tally_catalog_free(rig->catalog);
	tally_machine_free(rig->machine);
	model_free(rig->model);
	free(rig);
	return 0;
}

static const struct tally_config *parse(struct rig *rig, const char *text, size_t n_errors)
{
	tally_config_free(rig->config);
	assert_int_equal(tally_config_parse(rig->catalog, "conf", text, &rig->config, NULL), 0);
	assert_int_equal(rig->config->n_syntax_errors, n_errors);
	return rig->config;
}

static void every_setting_is_read(void **state)
{
	static const char text[] =
		"[Settings]\nsections ALL\nexclude_cpus 1,3-4, isolated\nreserve_counters=2\n"
		"multiplex: off\nduty_floor = .25\nauto_enable 0\nshare_window 50\n"
		"batch_reads no\nyield configured\nkeep_final 4294967295\nmax_job_descriptors 99\n";
	const struct tally_settings *settings = &parse(*state, text, 0)->settings;

	assert_true(settings->all_sections && !settings->multiplex && !settings->batch_reads);
	assert_int_equal(settings->excluded_cpus.words[0], 0x5a);
	assert_int_equal(settings->reserve_counters, 2);
	assert_true(settings->duty_floor == 0.25);
	assert_int_equal(settings->auto_enable_s, 0);
	assert_int_equal(settings->share_window_ns, 50 * TALLY_MS);
	assert_int_equal(settings->yield, TALLY_YIELD_CONFIGURED);
	assert_int_equal(settings->keep_final_ns, UINT32_MAX * TALLY_SECOND);
	assert_int_equal(settings->max_job_descriptors, 99);
}

static void a_bad_value_leaves_the_default(void **state)
{
	static const char text[] =
		"[settings]\nmultiplex maybe\nduty_floor 2\nauto_enable -1\nkeep_final 4294967296\n";
	const struct tally_settings *settings = &parse(*state, text, 4)->settings;

	assert_true(settings->multiplex && settings->batch_reads && settings->duty_floor == 1);
	assert_int_equal(settings->auto_enable_s, 120);
	assert_int_equal(settings->keep_final_ns, 600 * TALLY_SECOND);
}

static void access_rules_are_read(void **state)
{
	static const char text[] = "[access]\nread user:pcp,GROUP:Hpc user:1000 # more\n"
				   "control \"group:domain users\"\nhide cgroups\npublic_refresh 250\n";
	const struct tally_access_rules *access = &parse(*state, text, 0)->access;

	assert_int_equal(access->read.n, 3);
	assert_true(!access->read.items[0].is_group && access->read.items[1].is_group);
	assert_string_equal(access->read.items[1].name, "Hpc");
	assert_string_equal(access->read.items[2].name, "1000");
	assert_string_equal(access->control.items[0].name, "domain users");
	assert_int_equal(access->control.items[0].line, 3);
	assert_true(access->hide_cgroups && access->release.n == 0);
	assert_int_equal(access->public_refresh_ns, 250 * TALLY_MS);
}

static void a_slip_in_access_rules_lets_nobody_in(void **state)
{
	static const char *const slips[] = { "[access]\nrelease alice\n", "[access]\nrelease\n" };

	for (size_t i = 0; i < TALLY_COUNT_OF(slips); i++) {
		const struct tally_access_rules *access = &parse(*state, slips[i], 1)->access;

		assert_int_equal(access->release.n, 1);
		assert_string_equal(access->release.items[0].name, "0");
	}
	assert_int_equal(parse(*state, "[access]\ncontrol user: alice\n", 2)->access.control.n, 0);
}

static void only_an_event_on_every_cpu_takes_in_new_cpus(void **state)
{
	const struct tally_config *config =
		parse(*state, "[perf]\npage-faults\nminor-faults node\n[settings]\nexclude_cpus 0\n", 0);

	assert_true(config->counters.items[0].event->parts.items[0].every_cpu);
	assert_false(config->counters.items[1].event->parts.items[0].every_cpu);
	assert_int_equal(config->counters.items[1].event->parts.items[0].cpus.words[0], 0x2);
}

static void a_leaf_never_has_an_empty_part(void **state)
{
	static const char *const cases[][2] = {
		{ "snbep_unc_imc0::UNC_M_CAS_COUNT:RD", "snbep_unc_imc0__UNC_M_CAS_COUNT_RD" },
		{ "software.page-faults", "software.page_faults" },
		{ ".a...b.", "_a._.b_" },
		{ "caf\xc3\xa9", "caf__" },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		char *leaf = tally_metric_leaf(cases[i][0]);

		assert_string_equal(leaf, cases[i][1]);
		free(leaf);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_setting_is_read),
		cmocka_unit_test(a_bad_value_leaves_the_default),
		cmocka_unit_test(access_rules_are_read),
		cmocka_unit_test(a_slip_in_access_rules_lets_nobody_in),
		cmocka_unit_test(only_an_event_on_every_cpu_takes_in_new_cpus),
		cmocka_unit_test(a_leaf_never_has_an_empty_part),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
