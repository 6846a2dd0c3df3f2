/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Random clients, stores, expiries, releases, reloads, hotplug, faults and restarts, against a plain
 * reference. PMTALLY_SEEDS=N runs more of them.
 */

#include "support/demanding.h"

#include <math.h>
#include <stdlib.h>

#define USERS 3
#define CLIENTS 5
#define STEPS 120
#define SOFTWARE (DEMANDING_EVENTS - 1)
/* Steps fall on even seconds and auto_enable is odd, so no expiry ties with a step. */
#define STEP_S 2

/* Running totals for one event, whether or not it is counted. A value is the difference of two. */
struct clock {
	double cpu_seconds;	 /* in which it could count */
	double doubt;		 /* CPU seconds that may or may not have been counted */
	unsigned breaks, upsets; /* those that must show as a gap, and those that may */
};

struct user {
	bool stored, lingering, owed_a_hole;
	uint64_t left_s;
	struct clock zero;
};

struct view {
	bool met, holds;
	struct clock zero;
	uint64_t last;
};

struct client {
	struct tally_reader *reader; /* NULL while not connected */
	unsigned user;
	struct view views[DEMANDING_EVENTS];
};

struct world {
	struct demanding *rig;
	uint64_t seed, now_s, origin_ns;
	unsigned first_seed, step, values_checked;
	uint32_t auto_enable_s;
	bool released, offline;
	struct clock clocks[DEMANDING_EVENTS], started[DEMANDING_EVENTS];
	struct user users[USERS][DEMANDING_EVENTS];
	struct client clients[CLIENTS];
};

#define check(world, event, condition)                                                                       \
	do {                                                                                                 \
		if (!(condition))                                                                            \
			fail_msg("seed %u, step %u, %s: %s", (world)->first_seed, (world)->step,             \
				 demanding_events[event], #condition);                                       \
	} while (0)

/* The reference */

static bool has_client(const struct world *world, unsigned user, unsigned event)
{
	for (const struct client *client = world->clients; client < world->clients + CLIENTS; client++)
		if (client->reader && client->user == user && client->views[event].holds)
			return true;
	return false;
}

static bool holds(const struct world *world, unsigned user, unsigned event)
{
	return world->users[user][event].stored || world->users[user][event].lingering ||
	       has_client(world, user, event);
}

static bool runs(const struct world *world, unsigned event)
{
	for (unsigned user = 0; user < USERS; user++)
		if (holds(world, user, event))
			return true;
	return false;
}

static bool is_released(const struct world *world, unsigned event)
{
	return world->released && event != SOFTWARE;
}

static void expire(struct world *world)
{
	for (unsigned event = 0; event < DEMANDING_EVENTS; event++) {
		for (unsigned u = 0; u < USERS; u++) {
			struct user *user = &world->users[u][event];

			if (user->lingering && user->left_s + world->auto_enable_s <= world->now_s) {
				user->lingering = false;
				user->owed_a_hole |= !user->stored;
			}
		}
	}
}

static void linger(struct world *world, unsigned user, unsigned event)
{
	world->users[user][event].lingering = !has_client(world, user, event);
	world->users[user][event].left_s = world->now_s;
}

static void begin(struct world *world, unsigned user, unsigned event)
{
	if (!runs(world, event))
		world->started[event] = world->clocks[event];
	world->users[user][event].zero = world->clocks[event];
}

static void pass_second(struct world *world)
{
	for (unsigned event = 0; event < DEMANDING_EVENTS; event++) {
		struct clock *clock = &world->clocks[event];

		if (runs(world, event) && !is_released(world, event))
			clock->cpu_seconds += DEMANDING_CPUS - world->offline;
		else
			clock->breaks++;
	}
	world->now_s++;
	expire(world);
}

static void upset(struct world *world, double doubt)
{
	for (unsigned event = 0; event < DEMANDING_EVENTS; event++) {
		world->clocks[event].upsets++;
		world->clocks[event].doubt += doubt;
	}
}

/* Steps, each done to both */

static uint64_t overrun_ns(const struct world *world)
{
	return demanding_now_ns(world->rig) - world->origin_ns - world->now_s * TALLY_SECOND;
}

static void pass_time(struct world *world, unsigned seconds)
{
	uint64_t used_ns = overrun_ns(world);

	/* Trials take a moment, and it is not known where in it a counter started or a zero was set. */
	for (unsigned event = 0; event < DEMANDING_EVENTS; event++)
		world->clocks[event].doubt += DEMANDING_CPUS * (double)used_ns / 1e9;
	check(world, 0, used_ns < TALLY_SECOND);
	demanding_run(world->rig, seconds * TALLY_SECOND - used_ns);
	while (seconds-- > 0)
		pass_second(world);
}

static unsigned some_events(struct world *world)
{
	unsigned one = 1U << random_below(&world->seed, DEMANDING_EVENTS);
	unsigned others = random_below(&world->seed, 1 << DEMANDING_EVENTS);

	return one | (others & random_below(&world->seed, 1 << DEMANDING_EVENTS));
}

#define for_each_event(event, mask)                                                                          \
	for (unsigned(event) = 0; (event) < DEMANDING_EVENTS; (event)++)                                     \
		if ((mask) >> (event)&1)

static void check_value(struct world *world, struct client *client, unsigned event, uint64_t value)
{
	struct view *view = &client->views[event];
	const struct clock *now = &world->clocks[event];
	double expected = now->cpu_seconds - view->zero.cpu_seconds;
	double doubt = now->doubt - view->zero.doubt + DEMANDING_CPUS * (double)overrun_ns(world) / 1e9;
	struct tally_demand_status status;

	check(world, event,
	      fabs((double)value / 1e6 / (event + 1) - expected) <= doubt + 0.1 + 0.002 * expected);
	check(world, event, value >= view->last);
	view->last = value;
	world->values_checked++;

	tally_reader_status(client->reader, demanding_demand(world->rig, demanding_events[event]), &status);
	if (now->breaks != view->zero.breaks)
		check(world, event, status.gaps > 0);
	else if (now->upsets == view->zero.upsets)
		check(world, event, status.gaps == 0);
}

/* Whether the fetch has a value. */
static bool reference_fetch(struct world *world, struct client *client, unsigned event)
{
	struct user *user = &world->users[client->user][event];
	struct view *view = &client->views[event];
	bool hole = user->owed_a_hole;

	if (world->auto_enable_s == 0 && !runs(world, event))
		return false;
	if (world->auto_enable_s > 0 && !holds(world, client->user, event)) {
		begin(world, client->user, event);
		user->zero.breaks -= hole;
	}
	if (world->auto_enable_s > 0) {
		view->holds = true;
		user->lingering = false;
	}
	if (!view->met)
		view->zero = holds(world, client->user, event) ? user->zero : world->started[event];
	view->met = true;
	user->owed_a_hole = false;
	return !hole && !is_released(world, event);
}

static void fetch(struct world *world, struct client *client, unsigned events, bool reads_fail)
{
	struct tally_demand *demands[DEMANDING_EVENTS];
	struct tally_demand_status status;
	size_t n = 0;
	uint64_t value;

	for_each_event(event, events) demands[n++] = demanding_demand(world->rig, demanding_events[event]);
	assert_int_equal(tally_reader_want(client->reader, demands, n, 0), 0);
	tally_engine_read(world->rig->machine.engine);
	n = 0;
	for_each_event(event, events)
	{
		bool expected = reference_fetch(world, client, event) && !reads_fail;

		tally_reader_status(client->reader, demands[n], &status);
		check(world, event,
		      (tally_reader_total(client->reader, demands[n++], &value) == 0) == expected);
		if (expected)
			check_value(world, client, event, value);
		else
			check(world, event, status.reason[0] != '\0');
	}
}

static void disconnect(struct world *world, struct client *client)
{
	struct client was = *client;

	tally_reader_free(client->reader);
	*client = (struct client){ 0 };
	for (unsigned event = 0; event < DEMANDING_EVENTS; event++)
		if (was.views[event].holds)
			linger(world, was.user, event);
	expire(world);
}

static void step_client(struct world *world)
{
	struct client *client = &world->clients[random_below(&world->seed, CLIENTS)];

	if (!client->reader) {
		client->user = random_below(&world->seed, USERS);
		client->reader = tally_reader_new(world->rig->ondemand, client->user);
	}
	fetch(world, client, some_events(world), false);
	if (random_below(&world->seed, 3) == 0)
		disconnect(world, client);
}

enum verb {
	ENABLE,
	DISABLE,
	RESET
};

static void reference_store(struct world *world, enum verb verb, unsigned u, unsigned event)
{
	struct user *user = &world->users[u][event];

	if (verb == DISABLE) {
		bool was_stored = user->stored;

		user->stored = false;
		user->owed_a_hole &= !was_stored || holds(world, u, event);
		return;
	}
	if (verb == RESET || !holds(world, u, event)) {
		begin(world, u, event);
		user->owed_a_hole = false;
	}
	if (verb == ENABLE)
		user->stored = true;
	else if (!user->stored)
		linger(world, u, event);
}

static void step_store(struct world *world)
{
	enum verb verb = random_below(&world->seed, 3);
	unsigned user = random_below(&world->seed, USERS), events = some_events(world);
	bool bad_name = random_below(&world->seed, 8) == 0, succeeds = !bad_name;
	struct tally_ondemand *ondemand = world->rig->ondemand;
	struct tally_buf list = { 0 };

	for_each_event(event, events)
	{
		tally_buf_printf(&list, "%s,", demanding_events[event]);
		succeeds &= verb == DISABLE || runs(world, event) || !is_released(world, event);
		succeeds &= verb != RESET || holds(world, user, event) || world->auto_enable_s > 0;
	}
	tally_buf_printf(&list, "%s", bad_name ? "nonsense" : "");

	int rc = verb == ENABLE	   ? tally_ondemand_enable(ondemand, user, user, list.text, NULL)
		 : verb == DISABLE ? tally_ondemand_disable(ondemand, user, list.text, NULL)
				   : tally_ondemand_reset(ondemand, user, list.text, NULL);

	tally_buf_free(&list);
	check(world, 0, (rc == 0) == succeeds);
	for_each_event(event, succeeds ? events : 0) reference_store(world, verb, user, event);
}

static void step_auto_enable(struct world *world)
{
	static const uint32_t choices[] = { 0, 3, 7, 7, 21, 21 };

	world->auto_enable_s = choices[random_below(&world->seed, TALLY_COUNT_OF(choices))];
	tally_ondemand_set_auto_enable(world->rig->ondemand, world->auto_enable_s);
	expire(world);
}

static void step_wait(struct world *world)
{
	pass_time(world, STEP_S * (1 + random_below(&world->seed, 6)));
}

static void step_release(struct world *world)
{
	world->released = !world->released && random_below(&world->seed, 2);
	tally_engine_release(world->rig->machine.engine, world->released);
	demanding_run(world->rig, 0);
}

static void step_reload(struct world *world)
{
	tally_ondemand_configure(world->rig->ondemand, &world->rig->settings);
	tally_ondemand_rebind(world->rig->ondemand);
}

static void step_hotplug(struct world *world)
{
	world->offline = !world->offline;
	modelled_set_online(&world->rig->machine, 1, !world->offline);
	tally_ondemand_rebind(world->rig->ondemand);
	upset(world, 0);
}

static void step_failing_reads(struct world *world)
{
	struct client *client = &world->clients[random_below(&world->seed, CLIENTS)];
	unsigned held = 0;

	for (unsigned event = 0; event < DEMANDING_EVENTS; event++)
		held |= (unsigned)client->views[event].holds << event;
	if (!held)
		return;
	model_fail_reads(world->rig->machine.model, -EIO);
	fetch(world, client, held, true);
	model_fail_reads(world->rig->machine.model, 0);
	/* What was counted since the last good read may be gone. */
	upset(world, DEMANDING_CPUS * (double)(world->now_s + 10));
	pass_time(world, 10);
}

static void step_restart(struct world *world)
{
	for (struct client *client = world->clients; client < world->clients + CLIENTS; client++)
		disconnect(world, client);
	check(world, 0, demanding_restart(world->rig, world->released) == 0);
	for (unsigned event = 0; event < DEMANDING_EVENTS; event++) {
		world->started[event] = world->clocks[event];
		for (unsigned u = 0; u < USERS; u++) {
			struct user *user = &world->users[u][event];

			user->owed_a_hole |= holds(world, u, event);
			user->lingering = false;
			user->zero = world->clocks[event];
			user->zero.breaks--;
		}
	}
}

static void check_holds(const struct world *world)
{
	size_t running = 0;

	for (unsigned event = 0; event < DEMANDING_EVENTS; event++) {
		const struct tally_demand *demand = demanding_demand(world->rig, demanding_events[event]);

		check(world, event, (tally_demand_watch(demand) != NULL) == runs(world, event));
		for (unsigned user = 0; user < USERS; user++)
			check(world, event,
			      tally_demand_is_enabled_by(demand, user) == world->users[user][event].stored);
		running += runs(world, event);
	}
	if (running == 0)
		check(world, 0, model_stats(world->rig->machine.model).open_fds == 0);
	if (world->released)
		check(world, 0, model_counters_in_use(world->rig->machine.model, 0) == 0);
}

static void take_step(struct world *world)
{
	static const struct {
		void (*run)(struct world *);
		unsigned percent;
	} steps[] = {
		{ step_client, 50 },	 { step_store, 24 },	    { step_wait, 8 },
		{ step_auto_enable, 4 }, { step_release, 6 },	    { step_reload, 3 },
		{ step_hotplug, 2 },	 { step_failing_reads, 1 }, { step_restart, 2 },
	};
	size_t i = 0;

	for (unsigned roll = random_below(&world->seed, 100); roll >= steps[i].percent; i++)
		roll -= steps[i].percent;
	steps[i].run(world);
	pass_time(world, STEP_S);
	check_holds(world);
}

static unsigned run_seed(unsigned seed)
{
	struct world world = { .rig = demanding_new(), .seed = seed, .first_seed = seed, .auto_enable_s = 7 };

	world.rig->settings = (struct tally_settings){ .auto_enable_s = 7, .multiplex = true };
	tally_ondemand_configure(world.rig->ondemand, &world.rig->settings);
	world.origin_ns = demanding_now_ns(world.rig);
	for (world.step = 0; world.step < STEPS; world.step++)
		take_step(&world);
	for (size_t i = 0; i < CLIENTS; i++)
		tally_reader_free(world.clients[i].reader);
	demanding_free(world.rig);
	return world.values_checked;
}

static void the_share_agrees_with_the_reference(void **state)
{
	const char *wanted = getenv("PMTALLY_SEEDS");
	unsigned seeds = wanted ? (unsigned)strtoul(wanted, NULL, 10) : 40, values = 0;

	for (unsigned seed = 1; seed <= seeds; seed++)
		values += run_seed(seed);
	assert_true(values > seeds * STEPS / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_share_agrees_with_the_reference) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
