/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * bare-reads CPUS TRACEPOINT_ID...: the other half of the floor. It opens the tracepoints as one group on
 * each CPU. For each line "COUNT" on stdin it reads every group COUNT times, and prints the CPU time that
 * took.
 */

#include "base/cpuset.h"
#include "bench/clock.h"
#include "kernel/kernel.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_group(struct tally_kernel *kernel, int cpu, char **ids)
{
	struct tally_open_args place = { .cpu = cpu, .thread = -1, .cgroup_fd = -1 };
	int leader_fd = -1;

	for (; *ids; ids++) {
		struct tally_encoding what = { .type = PERF_TYPE_TRACEPOINT,
					       .config = strtoull(*ids, NULL, 10) };
		int fd = kernel->open(kernel, &what, &place, leader_fd);

		if (fd < 0)
			return fd;
		if (leader_fd < 0)
			leader_fd = fd;
	}
	return kernel->enable(kernel, leader_fd, true) < 0 ? -EIO : leader_fd;
}

int main(int argc, char **argv)
{
	static int leaders[TALLY_MAX_CPUS];
	static uint64_t buffer[2048];
	struct tally_kernel *kernel = tally_kernel_new_linux();
	struct tally_cpuset cpus;
	char line[32];
	size_t n = 0;

	if (!kernel || argc < 3 || tally_cpuset_parse(argv[1], &cpus, NULL) < 0)
		return 2;
	tally_raise_descriptor_limit();
	tally_for_each_cpu (cpu, &cpus) {
		leaders[n] = open_group(kernel, cpu, argv + 2);
		if (leaders[n++] < 0) {
			fprintf(stderr, "bare-reads: %s\n", strerror(-leaders[n - 1]));
			return 1;
		}
	}
	while (fgets(line, sizeof(line), stdin)) {
		uint64_t start_ns = bench_ns(CLOCK_PROCESS_CPUTIME_ID);

		for (uint64_t left = strtoull(line, NULL, 10); left > 0; left--)
			for (size_t i = 0; i < n; i++)
				if (read(leaders[i], buffer, sizeof(buffer)) <= 0)
					return 1;
		printf("%" PRIu64 "\n", bench_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
		fflush(stdout);
	}
	tally_kernel_free_linux(kernel);
	return 0;
}
