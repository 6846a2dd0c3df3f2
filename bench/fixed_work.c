/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * fixed-work SECONDS TRACEPOINT_ID: repeats one small piece of work, and prints the nanoseconds that it lost
 * to other tasks and to the interrupts that fire the tracepoint. The work is to read the count of both, which
 * tells them from the timer and the hypervisor: those cost far more than sampling does, and would drown it.
 */

#include "base/array.h"
#include "bench/clock.h"
#include "kernel/kernel.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>

static int repeat(struct tally_kernel *kernel, int fd, uint64_t duration_ns)
{
	uint64_t space[5], interrupts = 0, lost_ns = 0, fastest_ns = UINT64_MAX, unexplained_ns = 0;
	uint64_t last_ns = bench_ns(CLOCK_MONOTONIC), end_ns = last_ns + duration_ns;
	struct tally_group_read *seen = (struct tally_group_read *)space;

	while (last_ns < end_ns) {
		if (kernel->read(kernel, fd, seen, sizeof(space)) <= 0)
			return 1;

		uint64_t now_ns = bench_ns(CLOCK_MONOTONIC);

		fastest_ns = TALLY_MIN(fastest_ns, now_ns - last_ns);

		uint64_t delay_ns = now_ns - last_ns - fastest_ns, so_far = seen->counts[0] + seen->counts[1];

		/* An interrupt just after a read delays one piece and is counted by the next. */
		if (so_far != interrupts)
			lost_ns += delay_ns + unexplained_ns;
		unexplained_ns = so_far == interrupts ? delay_ns : 0;
		interrupts = so_far;
		last_ns = now_ns;
	}
	printf("%" PRIu64 "\n", lost_ns);
	return 0;
}

int main(int argc, char **argv)
{
	struct tally_kernel *kernel = argc == 3 ? tally_kernel_new_linux() : NULL;

	if (!kernel)
		return 2;

	struct tally_encoding what = { .type = PERF_TYPE_TRACEPOINT, .config = strtoull(argv[2], NULL, 10) };
	struct tally_encoding switches = { .type = PERF_TYPE_SOFTWARE,
					   .config = PERF_COUNT_SW_CONTEXT_SWITCHES };
	struct tally_open_args here = { .cpu = kernel->current_cpu(kernel), .thread = -1, .cgroup_fd = -1 };
	int fd = kernel->open(kernel, &what, &here, -1);
	int status = fd < 0 || kernel->open(kernel, &switches, &here, fd) < 0 ||
		     kernel->enable(kernel, fd, true) < 0 ||
		     repeat(kernel, fd, strtoull(argv[1], NULL, 10) * TALLY_SECOND);

	if (status)
		fputs("fixed-work: cannot count interrupts\n", stderr);
	tally_kernel_free_linux(kernel);
	return status;
}
