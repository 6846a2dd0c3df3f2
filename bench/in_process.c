/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * in-process plan: prints the milliseconds that planning 200 core events for 512 modelled CPUs takes.
 * in-process reads CPUS EVENTS: prints those that the model takes to read such a group on each CPU.
 * in-process allocations: prints our own heap allocations for each steady fetch.
 */

#include "base/text.h"
#include "bench/clock.h"
#include "bench/modelled_reads.h"
#include "support/modelled.h"
#include "support/served.h"

#include <stdio.h>

#define FETCHES 1000
#define PLANNED_EVENTS 200
#define READ_ROUNDS 10

/* The linker sends our own calls here; those made inside libraries go straight through. */
static uint64_t allocations;

#define COUNTED(type, name, parameters, ...)                                                                 \
	type __real_##name parameters;                                                                       \
	type __wrap_##name parameters;                                                                       \
	type __wrap_##name parameters                                                                        \
	{                                                                                                    \
		allocations++;                                                                               \
		return __real_##name(__VA_ARGS__);                                                           \
	}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
COUNTED(void *, malloc, (size_t size), size)
COUNTED(void *, calloc, (size_t n, size_t size), n, size)
COUNTED(void *, realloc, (void *old, size_t size), old, size)
COUNTED(void *, reallocarray, (void *old, size_t n, size_t size), old, n, size)
COUNTED(char *, strdup, (const char *text), text)
COUNTED(char *, strndup, (const char *text, size_t n), text, n)
/* NOLINTEND(bugprone-macro-parentheses) */

static double planning_ms(void)
{
	struct modelled rig = modelled_new(512, 8);
	struct tally_event *events[PLANNED_EVENTS];
	struct tally_watch *watches[PLANNED_EVENTS];

	for (size_t i = 0; i < PLANNED_EVENTS; i++)
		events[i] = modelled_core(&rig, i);

	uint64_t start_ns = bench_ns(CLOCK_MONOTONIC);

	assert_int_equal(tally_watch_open(rig.target, events, PLANNED_EVENTS,
					  &(struct tally_policy){ .all_or_nothing = true }, watches, NULL),
			 0);

	double took_ms = (double)(bench_ns(CLOCK_MONOTONIC) - start_ns) / 1e6;

	for (size_t i = 0; i < PLANNED_EVENTS; i++)
		tally_event_unref(events[i]);
	modelled_free(&rig);
	return took_ms;
}

static double bare_reads_ms(int n_cpus, uint64_t n_events)
{
	static struct bench_groups groups;
	struct model *model = model_new(n_cpus);

	bench_groups_open(&groups, model, n_cpus, n_events);

	uint64_t start_ns = bench_ns(CLOCK_PROCESS_CPUTIME_ID);

	for (int i = 0; i < READ_ROUNDS; i++)
		bench_groups_read(&groups);

	double took_ms = (double)(bench_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / 1e6;

	model_free(model);
	return took_ms / READ_ROUNDS;
}

static double allocations_per_fetch(void)
{
	static const char *const metrics[] = {
		"perfevent.hwcounters.model_e0.value",
		"perfevent.hwcounters.model_e0.dutycycle",
		"perfevent.active",
		"tally.cpu.instructions",
		"tally.energy.package",
		"papi.system.page_faults",
		"tally.event.state",
	};
	struct served *rig =
		served_new(8, "[perf]\nmodel:e0\n[portable]\ncpu.instructions\nenergy.package\n");
	uint64_t warm = 0;

	for (int round = -FETCHES; round < FETCHES; round++) {
		if (round == 0)
			warm = allocations;
		for (size_t i = 0; i < TALLY_COUNT_OF(metrics); i++) {
			served_run(rig, TALLY_MS);
			assert_true(served_fetch(rig, SERVED_ROOT, metrics[i])->numval > 0);
		}
	}
	assert_true(warm > 0);

	size_t fetches = FETCHES * TALLY_COUNT_OF(metrics);
	double each = (double)(allocations - warm) / (double)fetches;

	served_free(rig);
	return each;
}

int main(int argc, char **argv)
{
	uint64_t n_cpus, n_events;

	if (argc == 2 && strcmp(argv[1], "plan") == 0)
		printf("%g\n", planning_ms());
	else if (argc == 2 && strcmp(argv[1], "allocations") == 0)
		printf("%g\n", allocations_per_fetch());
	else if (argc == 4 && strcmp(argv[1], "reads") == 0 && tally_parse_u64(argv[2], &n_cpus) == 0 &&
		 n_cpus <= TALLY_MAX_CPUS && tally_parse_u64(argv[3], &n_events) == 0)
		printf("%g\n", bare_reads_ms((int)n_cpus, n_events));
	else
		return 2;
	return 0;
}
