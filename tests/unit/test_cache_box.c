/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cache box of a two-socket Sandy Bridge EP: four counters, of which event 0x35 may use two, and one
 * filter. */

#include "event/native.h"
#include "support/modelled.h"

#include <stdio.h>
#include <stdlib.h>

#define INSERTS "snbep_unc_cbo0::UNC_C_TOR_INSERTS:"
#define MOST_EVENTS 3

enum driver {
	CURRENT,
	OLD
};

static const char *const machine_files[] = { "sandy-bridge-ep.txt", "sandy-bridge-ep-old-kernel.txt" };

static uint64_t allowed(const struct tally_encoding *event)
{
	return (event->config & 0xff) == 0x35 ? 0x3 : 0xf;
}

static bool different_filters(const struct tally_encoding *a, const struct tally_encoding *b)
{
	return a->config1 && b->config1 && a->config1 != b->config1;
}

/* The old driver sets the filter register for every event, whether that uses it or not. */
static bool different_registers(const struct tally_encoding *a, const struct tally_encoding *b)
{
	return a->config1 != b->config1;
}

static struct modelled count_on(const char *file, enum driver driver, const char *const *names,
				struct tally_policy policy, struct tally_watch **out)
{
#if !defined(__x86_64__) && !defined(__i386__)
	print_message("skipped: libpfm4 has the Sandy Bridge tables only on x86\n");
	skip();
#endif
	struct modelled rig = modelled_new(32, 4);
	struct tally_event *events[MOST_EVENTS] = { 0 };
	struct tally_machine *machine;
	struct tally_natives *natives;
	char path[4096];
	size_t n = 0;

	snprintf(path, sizeof(path), "%s/tests/machines/%s", getenv("PMTALLY_SOURCE"), file);
	assert_int_equal(tally_machine_load(path, &machine, &rig.err), 0);
	assert_int_equal(tally_natives_new(model_ctx(rig.model), machine, "", &natives, &rig.err), 0);
	for (; names[n]; n++)
		if (tally_natives_resolve(natives, names[n], &events[n], &rig.err) < 0)
			fail_msg("%s: %s", names[n], rig.err.text);
	tally_natives_free(natives);
	tally_machine_free(machine);
	model_add_pmu(rig.model, (struct model_pmu){
					 .type = events[0]->parts.items[0].encoding.type,
					 .counters = 4,
					 .uncore = true,
					 .allowed = allowed,
					 .clash = driver == OLD ? different_registers : different_filters,
					 .skips_validation = driver == OLD,
				 });
	assert_int_equal(modelled_open(&rig, events, n, policy, out), 0);
	return rig;
}

static void expect(enum driver driver, const char *const *names, enum tally_state state)
{
	for (size_t f = 0; f < TALLY_COUNT_OF(machine_files); f++) {
		struct tally_watch *w[MOST_EVENTS];
		struct modelled rig =
			count_on(machine_files[f], driver, names, (struct tally_policy){ 0 }, w);
		size_t n = 0;

		for (; names[n]; n++) /* up front, before any time has passed */
			assert_int_equal(modelled_verdict(w[n]).state, state);
		assert_reason(modelled_verdict(w[n - 1]).reason,
			      state == TALLY_MULTIPLEXED ? names[0] : NULL);
		modelled_run(&rig, TALLY_SECOND);
		for (size_t i = 0; i < n; i++)
			assert_near(modelled_on(&rig, w[i], 0), 0x36 * 1000000, 0.01);
		modelled_free(&rig);

		rig = count_on(machine_files[f], driver, names, (struct tally_policy){ .no_multiplex = true },
			       w);
		assert_int_equal(modelled_verdict(w[0]).state, TALLY_EXACT);
		assert_int_equal(modelled_verdict(w[n - 1]).state,
				 state == TALLY_MULTIPLEXED ? TALLY_REFUSED : TALLY_EXACT);
		assert_reason(modelled_verdict(w[n - 1]).reason,
			      state == TALLY_MULTIPLEXED ? names[0] : NULL);
		modelled_free(&rig);
	}
}

static const char *const pair[] = { INSERTS "MISS_ALL:cpu=0", INSERTS "NID_MISS_ALL:nf=0x1:cpu=0", NULL };

static void a_current_kernel_runs_the_pair(void **state)
{
	expect(CURRENT, pair, TALLY_EXACT);
}

static void an_old_kernel_that_opens_both_is_found_out(void **state)
{
	expect(OLD, pair, TALLY_MULTIPLEXED);
}

static void three_events_do_not_fit_two_counters(void **state)
{
	static const char *const three[] = { INSERTS "MISS_ALL", INSERTS "EVICTION", INSERTS "WB", NULL };

	expect(CURRENT, three, TALLY_MULTIPLEXED);
	expect(OLD, three, TALLY_MULTIPLEXED);
}

static void a_conflict_over_a_shared_register_shows_in_either_order(void **state)
{
	static const char *const first = INSERTS "NID_MISS_ALL:nf=0x1", *const second =
										INSERTS "NID_MISS_ALL:nf=0x2";

	expect(CURRENT, (const char *const[]){ first, second, NULL }, TALLY_MULTIPLEXED);
	expect(CURRENT, (const char *const[]){ second, first, NULL }, TALLY_MULTIPLEXED);
}

static void both_packages_count_at_the_same_time(void **state)
{
	for (size_t f = 0; f < TALLY_COUNT_OF(machine_files); f++) {
		struct tally_watch *watch;
		struct modelled rig =
			count_on(machine_files[f], CURRENT, (const char *const[]){ INSERTS "MISS_ALL", NULL },
				 (struct tally_policy){ 0 }, &watch);

		modelled_run(&rig, TALLY_SECOND);
		assert_int_equal(modelled_on(&rig, watch, 8), 0x36 * 1000000);
		assert_int_equal(modelled_total(&rig, watch), 2 * 0x36 * 1000000);
		modelled_free(&rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_current_kernel_runs_the_pair),
		cmocka_unit_test(an_old_kernel_that_opens_both_is_found_out),
		cmocka_unit_test(three_events_do_not_fit_two_counters),
		cmocka_unit_test(a_conflict_over_a_shared_register_shows_in_either_order),
		cmocka_unit_test(both_packages_count_at_the_same_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
