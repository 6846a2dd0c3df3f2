/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "support/demanding.h"

#include "base/text.h"
#include "catalog/catalog.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *const demanding_events[DEMANDING_EVENTS] = {
	"TOT_INS", "TOT_CYC", "L1_DCM", "L1_ICM", "BR_INS", "BR_MSP", "page_faults",
};

static int resolve(void *data, const char *name, struct tally_event **out, struct tally_err *err)
{
	const struct demanding *rig = data;
	uint64_t config = 0;

	while (config < DEMANDING_EVENTS && strcmp(demanding_events[config], name) != 0)
		config++;
	if (config < DEMANDING_EVENTS) {
		*out = model_event(rig->machine.model, name,
				   config == DEMANDING_EVENTS - 1 ? PERF_TYPE_SOFTWARE : MODEL_CORE_TYPE,
				   config);
		return 0;
	}
	if (tally_preset_find(name))
		return tally_fail(err, -ENODEV, "no definition for this CPU");
	if (name[0] != 'e' || name[1] < '0' || name[1] > '9')
		return tally_fail(err, -ENOENT, "unknown event");
	config = strtoull(name + 1, NULL, 10);
	/* Whatever follows a colon stands for a modifier, which changes the encoding. */
	*out = model_event(rig->machine.model, name, MODEL_CORE_TYPE,
			   config + (strchr(name, ':') ? 1 << 20 : 0));
	(*out)->parts.items[0].gauge = strstr(name, "level") != NULL;
	return 0;
}

static void open_ondemand(struct demanding *rig)
{
	const struct tally_ondemand_host host = {
		.data = rig,
		.resolve = resolve,
		.state_file = rig->state_file,
		.boot_id = rig->boot_id,
	};

	assert_int_equal(tally_ondemand_new(model_ctx(rig->machine.model), rig->machine.engine, &host,
					    &rig->settings, &rig->ondemand),
			 0);
}

struct demanding *demanding_new(void)
{
	struct demanding *rig = malloc(sizeof(*rig));

	assert_non_null(rig);
	*rig = (struct demanding){
		.machine = modelled_new(DEMANDING_CPUS, 4),
		.settings = { .auto_enable_s = 120, .multiplex = true, .duty_floor = 1 },
		.boot_id = "first-boot",
		.directory = "/tmp/pmtally-holds-XXXXXX",
	};
	assert_non_null(mkdtemp(rig->directory));
	snprintf(rig->state_file, sizeof(rig->state_file), "%s/holds", rig->directory);
	open_ondemand(rig);
	return rig;
}

void demanding_free(struct demanding *rig)
{
	tally_ondemand_free(rig->ondemand);
	modelled_free(&rig->machine);
	remove_state_file(rig->state_file);
	assert_int_equal(rmdir(rig->directory), 0); /* so no draft was left behind */
	free(rig);
}

int demanding_restart(struct demanding *rig, bool released)
{
	struct modelled *machine = &rig->machine;

	tally_ondemand_free(rig->ondemand);
	tally_engine_free(machine->engine);
	assert_int_equal(tally_engine_new(model_ctx(machine->model), &machine->settings, &machine->engine),
			 0);
	machine->target = tally_engine_system(machine->engine);
	tally_engine_release(machine->engine, released);
	open_ondemand(rig);

	int rc = tally_ondemand_restore(rig->ondemand, &rig->err);

	demanding_run(rig, 0);
	return rc;
}

uint64_t demanding_now_ns(struct demanding *rig)
{
	return tally_now_ns(model_ctx(rig->machine.model));
}

void demanding_run(struct demanding *rig, uint64_t duration_ns)
{
	for (uint64_t end_ns = demanding_now_ns(rig) + duration_ns;;) {
		tally_ondemand_work(rig->ondemand);

		uint64_t now_ns = demanding_now_ns(rig),
			 next_ns = TALLY_MIN(tally_ondemand_deadline(rig->ondemand), end_ns);

		modelled_run(&rig->machine, next_ns > now_ns ? next_ns - now_ns : 0);
		if (now_ns >= end_ns)
			return;
	}
}

struct tally_demand *demanding_demand(const struct demanding *rig, const char *name)
{
	for (size_t i = 0; i < tally_ondemand_size(rig->ondemand); i++)
		if (strcmp(tally_demand_name(tally_ondemand_demand(rig->ondemand, i)), name) == 0)
			return tally_ondemand_demand(rig->ondemand, i);
	return NULL;
}

uint64_t demanding_fetch(struct demanding *rig, struct tally_reader *reader, const char *name)
{
	struct tally_demand *demand = demanding_demand(rig, name);
	uint64_t total;

	assert_non_null(demand);
	assert_int_equal(tally_reader_want(reader, &demand, 1, 0), 0);
	tally_engine_read(rig->machine.engine);
	return tally_reader_total(reader, demand, &total) == 0 ? total : NO_VALUE;
}

uint64_t demanding_probe(struct demanding *rig, uid_t uid, const char *name)
{
	struct tally_reader *reader = tally_reader_new(rig->ondemand, uid);
	uint64_t total = demanding_fetch(rig, reader, name);

	tally_reader_free(reader);
	return total;
}

struct tally_demand_status demanding_status(struct demanding *rig, uid_t uid, const char *name)
{
	struct tally_reader *reader = tally_reader_new(rig->ondemand, uid);
	const struct tally_demand *demand = demanding_demand(rig, name);
	struct tally_demand_status status;

	if (tally_demand_watch(demand))
		tally_watch_want(tally_demand_watch(demand), 0);
	tally_engine_read(rig->machine.engine);
	tally_reader_status(reader, demand, &status);
	tally_reader_free(reader);
	return status;
}
