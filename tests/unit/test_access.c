/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who has access, and what the others can learn about energy. */
#include "support/modelled.h"
#include "support/served.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	ALICE = 1001, /* in hpc */
	BOB,
	HPC = 2000,
	SLOT = 5,
};

static atomic_bool directory_hangs, directory_fails, alice_has_left_hpc;

static int consult(void)
{
	while (directory_hangs)
		usleep(1000);
	return directory_fails ? -EIO : 0;
}

static int ask(enum tally_question question, const char *name, uid_t uid, tally_ids *out)
{
	id_t id = uid == ALICE && !alice_has_left_hpc ? HPC : uid;

	if (question == TALLY_ASK_USER)
		id = strcmp(name, "alice") == 0 ? ALICE : strcmp(name, "bob") == 0 ? BOB : 0;
	if (question == TALLY_ASK_GROUP)
		id = strcmp(name, "hpc") == 0 ? HPC : 0;

	int rc = id == 0 ? -ENOENT : consult();

	return rc < 0 ? rc : tally_list_push(out, id);
}

static const struct tally_directory directory = { ask };

static struct served *start(const char *config)
{
	struct served *rig = served_prepare(2, config);

	rig->options.directory = &directory;
	served_start(rig);
	return rig;
}

/* Waits for look-ups until the answer is the one expected. */
static void expect(struct served *rig, uid_t uid, enum tally_right right, int expected)
{
	for (int tries = 0; tries < 1000 && agent_user_may(rig->agent, uid, uid, right) != expected; tries++)
		assert_true(agent_step(rig->agent, 10 * TALLY_MS) >= 0);
	assert_int_equal(agent_user_may(rig->agent, uid, uid, right), expected);
}

static int try_read(struct served *rig, int slot)
{
	return served_fetch(rig, slot, "papi.control.auto_enable")->numval;
}

static int try_control(struct served *rig, int slot)
{
	return served_store(rig, slot, "papi.control.auto_enable", "60");
}

static void test_only_root_is_let_in_by_default(void **state)
{
	struct served *rig = start("");

	served_connect(rig, SLOT, ALICE, 0);
	assert_int_equal(try_read(rig, SERVED_ROOT), 1);
	assert_int_equal(try_control(rig, SERVED_ROOT), 0);
	for (int slot = SERVED_PUBLIC; slot <= SLOT; slot++) {
		assert_int_equal(try_read(rig, slot), PM_ERR_PERMISSION);
		assert_int_equal(try_control(rig, slot), PM_ERR_PERMISSION);
		assert_int_equal(served_store(rig, slot, "tally.control.reload", "1"), PM_ERR_PERMISSION);
	}
	assert_int_equal(served_store(rig, SERVED_ROOT, "perfevent.active", "1"), PM_ERR_PERMISSION);
	expect(rig, BOB, TALLY_MAY_RELEASE, 1);
	served_free(rig);
}

static void test_rules_by_name_number_and_group(void **state)
{
	struct served *rig = start(
		"[access]\nread group:hpc user:7 user:nobody_here\ncontrol user:bob\nrelease group:hpc\n");

	expect(rig, ALICE, TALLY_MAY_READ, 1);
	expect(rig, ALICE, TALLY_MAY_CONTROL, 0);
	expect(rig, ALICE, TALLY_MAY_RELEASE, 1);
	expect(rig, BOB, TALLY_MAY_READ, 1);
	expect(rig, BOB, TALLY_MAY_CONTROL, 1);
	expect(rig, BOB, TALLY_MAY_RELEASE, 0);
	expect(rig, 7, TALLY_MAY_READ, 1);
	expect(rig, 8, TALLY_MAY_READ, 0);
	expect(rig, (uid_t)-1, TALLY_MAY_RELEASE, 0);
	assert_int_equal(agent_user_may(rig->agent, 9, HPC, TALLY_MAY_READ), 1);
	assert_contains(tally_buf_text(&rig->log), "the user 'nobody_here': it does not exist");
	served_free(rig);
}

static void test_a_reused_slot_keeps_no_credentials(void **state)
{
	struct served *rig = start("");

	agent_client_end(rig->agent, SERVED_ROOT);
	assert_int_equal(try_control(rig, SERVED_ROOT), PM_ERR_PERMISSION);

	served_connect(rig, SLOT, 0, 0);
	assert_int_equal(try_control(rig, SLOT), 0);
	served_connect(rig, SLOT, BOB, BOB);
	assert_int_equal(try_control(rig, SLOT), PM_ERR_PERMISSION);

	served_connect(rig, SLOT, 0, 0);
	agent_clients_end(rig->agent);
	assert_int_equal(try_control(rig, SLOT), PM_ERR_PERMISSION);
	served_free(rig);
}

static void test_malformed_credentials_are_none(void **state)
{
	static const char *const malformed[] = { "", "root", "-1", "4294967296", "0x" };
	struct served *rig = start("");

	for (size_t i = 0; i < TALLY_COUNT_OF(malformed); i++)
		agent_client_attribute(rig->agent, SLOT, PMDA_ATTR_USERID, malformed[i]);
	agent_client_attribute(rig->agent, SLOT, PMDA_ATTR_CONTAINER, "0");
	assert_int_equal(try_read(rig, SLOT), PM_ERR_PERMISSION);
	served_free(rig);
}

static void test_a_hung_directory_stops_only_those_who_need_it(void **state)
{
	directory_hangs = true;

	struct served *rig = start("[access]\nread group:hpc user:7\n[perf]\npage-faults\n");

	served_connect(rig, SLOT, ALICE, ALICE);
	served_connect(rig, SLOT + 1, 7, 7);
	assert_int_equal(try_read(rig, SLOT), PM_ERR_AGAIN);
	assert_int_equal(served_fetch(rig, SLOT, "perfevent.hwcounters.page_faults.value")->numval, 2);
	assert_int_equal(try_read(rig, SLOT + 1), 1);
	assert_int_equal(try_read(rig, SERVED_ROOT), 1);

	directory_hangs = false;
	expect(rig, ALICE, TALLY_MAY_READ, 1);
	assert_int_equal(try_read(rig, SLOT), 1);
	served_free(rig);
}

static void test_an_outage_keeps_the_last_answer_and_a_change_takes_effect(void **state)
{
	struct served *rig = start("[access]\nread group:hpc\n");

	served_connect(rig, SLOT, ALICE, ALICE);
	expect(rig, ALICE, TALLY_MAY_READ, 1);
	directory_fails = true;
	served_run(rig, 60 * TALLY_SECOND);
	assert_int_equal(try_read(rig, SLOT), 1);
	for (int tries = 0; tries < 1000 && !strstr(tally_buf_text(&rig->log), "groups of uid 1001"); tries++)
		assert_true(agent_step(rig->agent, 10 * TALLY_MS) >= 0);
	assert_contains(tally_buf_text(&rig->log), "cannot look up the groups of uid 1001");
	assert_int_equal(try_read(rig, SLOT), 1);

	directory_fails = false;
	alice_has_left_hpc = true;
	served_run(rig, 60 * TALLY_SECOND);
	expect(rig, ALICE, TALLY_MAY_READ, 0);
	assert_int_equal(try_read(rig, SLOT), PM_ERR_PERMISSION);
	alice_has_left_hpc = false;
	served_free(rig);
}

static void test_a_reload_changes_the_rights_of_connected_clients(void **state)
{
	struct served *rig = start("[access]\ncontrol user:7\n");

	served_connect(rig, SLOT, 7, 7);
	assert_int_equal(try_control(rig, SLOT), 0);
	served_reload(rig, "[access]\nread user:7\n");
	assert_int_equal(try_control(rig, SLOT), PM_ERR_PERMISSION);
	assert_contains(served_text(rig, SLOT, "papi.control.status", -1), "'control' line");
	served_free(rig);
}

static void test_the_public_gets_one_energy_reading_a_second_by_any_name(void **state)
{
	static const char *const names[] = {
		"tally.energy.package",
		"perfevent.hwcounters.RAPL_PACKAGE_ENERGY.value",
		"perfevent.hwcounters.power_energy_pkg_.value",
		"perfevent.hwcounters.power_event_2_.value",
		"perfevent.derived.joules.value",
	};
	struct served *rig =
		start("[perf]\nRAPL:PACKAGE_ENERGY\npower/energy-pkg/\npower/event=2/\n"
		      "[joules:derived]\nRAPL:PACKAGE_ENERGY 0.001\n[portable]\nenergy.package\n");
	double seen[TALLY_COUNT_OF(names)], root_saw = 0;
	int moments = 0;

	for (size_t i = 0; i < TALLY_COUNT_OF(names); i++) {
		served_run(rig, 100 * TALLY_MS);
		seen[i] = served_number(rig, SERVED_PUBLIC, names[i], 0);
	}
	for (int step = 0; step < 50; step++) {
		size_t n_changed = 0;

		served_run(rig, 100 * TALLY_MS);
		assert_true(served_number(rig, SERVED_ROOT, names[0], 0) > root_saw);
		root_saw = served_number(rig, SERVED_ROOT, names[0], 0);
		for (size_t i = 0; i < TALLY_COUNT_OF(names); i++) {
			double now = served_number(rig, SERVED_PUBLIC + step, names[i], 0);

			assert_true(now >= seen[i]);
			n_changed += now > seen[i];
			seen[i] = now;
		}
		assert_true(n_changed == 0 || n_changed == TALLY_COUNT_OF(names));
		moments += n_changed > 0;
	}
	assert_int_equal(moments, 5);
	served_free(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_root_is_let_in_by_default),
		cmocka_unit_test(test_rules_by_name_number_and_group),
		cmocka_unit_test(test_a_reused_slot_keeps_no_credentials),
		cmocka_unit_test(test_malformed_credentials_are_none),
		cmocka_unit_test(test_a_hung_directory_stops_only_those_who_need_it),
		cmocka_unit_test(test_an_outage_keeps_the_last_answer_and_a_change_takes_effect),
		cmocka_unit_test(test_a_reload_changes_the_rights_of_connected_clients),
		cmocka_unit_test(test_the_public_gets_one_energy_reading_a_second_by_any_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
