/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Other users of the PMU. They go straight to the kernel, and share no code with what they test. */

#include "workload.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_COUNTERS 64
#define LOOP_INSTRUCTIONS 2000000

static int open_pinned(uint64_t config, int cpu)
{
	bool own = cpu < 0;
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_HARDWARE,
					.config = config,
					.pinned = 1,
					.exclude_kernel = own };

	return (int)syscall(SYS_perf_event_open, &attr, own ? 0 : -1, cpu, -1, 0);
}

/* A pinned event that finds no counter opens all the same, and then reads nothing. */
static bool read_count(int fd, uint64_t *count)
{
	return read(fd, count, sizeof(*count)) == sizeof(*count);
}

static void pin_while_they_fit(uint64_t config, int cpu)
{
	for (int n = 0; n < MOST_COUNTERS; n++) {
		int fd = open_pinned(config, cpu);
		uint64_t count;

		if (fd < 0 && errno == ENODEV) /* the CPU is offline */
			return;
		if (fd < 0)
			err(1, "perf_event_open on CPU %d", cpu);
		if (!read_count(fd, &count)) {
			close(fd);
			return;
		}
	}
}

void pin_every_counter(void)
{
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		pin_while_they_fit(PERF_COUNT_HW_INSTRUCTIONS, cpu);
		pin_while_they_fit(PERF_COUNT_HW_CPU_CYCLES, cpu);
	}
}

void count_under_pinned(uint64_t n)
{
	int fds[MOST_COUNTERS];
	uint64_t counts[MOST_COUNTERS] = { 0 };

	if (n > MOST_COUNTERS)
		errx(2, "at most %d pinned events", MOST_COUNTERS);
	for (uint64_t i = 0; i < n; i++) {
		fds[i] = open_pinned(PERF_COUNT_HW_INSTRUCTIONS, -1);
		if (fds[i] < 0)
			err(1, "perf_event_open");
	}
	run_instructions(LOOP_INSTRUCTIONS);
	for (uint64_t i = 0; i < n; i++) {
		if (!read_count(fds[i], &counts[i]))
			counts[i] = UINT64_MAX;
	}
	for (uint64_t i = 0; i < n; i++) {
		if (counts[i] == UINT64_MAX)
			puts("lost");
		else
			printf("%" PRIu64 "\n", counts[i]);
		close(fds[i]);
	}
}
