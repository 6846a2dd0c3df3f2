/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * fixed-work SECONDS: repeats one small piece of work and prints the nanoseconds that it lost to
 * interruptions. A piece takes well under a microsecond, so whatever makes one much slower than the fastest
 * came from outside.
 */

#include "bench/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define INTERRUPTED_NS 500
#define DESCHEDULED_NS 200000 /* another task or the hypervisor, not an interrupt */

int main(int argc, char **argv)
{
	uint64_t last_ns = bench_ns(CLOCK_MONOTONIC), fastest_ns = UINT64_MAX / 2, lost_ns = 0;
	uint64_t end_ns = last_ns + (uint64_t)(strtod(argc > 1 ? argv[1] : "1", NULL) * 1e9);

	while (last_ns < end_ns) {
		for (unsigned i = 0; i < 50; i++)
			__asm__ volatile("" : : "r"(i));

		uint64_t now_ns = bench_ns(CLOCK_MONOTONIC), took_ns = now_ns - last_ns;

		if (took_ns < fastest_ns)
			fastest_ns = took_ns;
		if (took_ns > fastest_ns + INTERRUPTED_NS && took_ns < DESCHEDULED_NS)
			lost_ns += took_ns - fastest_ns;
		last_ns = now_ns;
	}
	printf("%" PRIu64 "\n", lost_ns);
	return 0;
}
