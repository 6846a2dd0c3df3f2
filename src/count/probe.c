/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/probe.h"

#include "kernel/kernel.h"

#include <linux/perf_event.h>

/* A turn of the loop takes at least one instruction, and an unoptimised or instrumented build a dozen. */
#define MOST_PER_LOOP 100

static void run_loop(void)
{
	for (unsigned i = 0; i < TALLY_PROBE_LOOPS; i++)
		__asm__ volatile("" : "+r"(i)); /* the compiler cannot shorten it */
}

static struct tally_probe judge(const struct tally_group_read *got, ssize_t size)
{
	if (size < 0)
		return (struct tally_probe){ .verdict = TALLY_PROBE_UNAVAILABLE, .code = (int)size };
	if (size == 0 || got->running_ns == 0 || got->running_ns < got->enabled_ns)
		return (struct tally_probe){ .verdict = TALLY_PROBE_BUSY };

	uint64_t count = got->counts[0];
	bool plausible = count >= TALLY_PROBE_LOOPS && count <= MOST_PER_LOOP * TALLY_PROBE_LOOPS;

	return (struct tally_probe){ .verdict = plausible ? TALLY_PROBE_TRUE : TALLY_PROBE_FALSE,
				     .instructions = count };
}

static struct tally_probe count_loop(struct tally_kernel *kernel, int cpu, uint32_t flags)
{
	const struct tally_encoding instructions = { .type = PERF_TYPE_HARDWARE,
						     .config = PERF_COUNT_HW_INSTRUCTIONS,
						     .flags = flags | TALLY_EXCLUDE_KERNEL |
							      TALLY_EXCLUDE_HV };
	const struct tally_open_args here = { .cpu = cpu, .thread = 0, .cgroup_fd = -1 };
	union {
		struct tally_group_read group;
		uint64_t room[4];
	} got = { 0 };
	int fd = kernel->open(kernel, &instructions, &here, -1);

	if (fd < 0)
		return judge(&got.group, fd);

	ssize_t size = kernel->enable(kernel, fd, true);

	if (size == 0) {
		run_loop();
		size = kernel->read(kernel, fd, &got.group, sizeof(got));
	}
	kernel->close(kernel, fd);
	return judge(&got.group, size);
}

struct tally_probe tally_probe_pmu(struct tally_ctx *ctx, int cpu)
{
	int rc = ctx->kernel->run_on(ctx->kernel, cpu);

	if (rc < 0)
		return judge(NULL, rc);

	struct tally_probe probe = count_loop(ctx->kernel, cpu, 0);

	/* Pinning takes a counter from others for that millisecond, so it is the second choice. */
	if (probe.verdict == TALLY_PROBE_BUSY)
		probe = count_loop(ctx->kernel, cpu, TALLY_PINNED);
	ctx->kernel->run_on(ctx->kernel, -1);
	return probe;
}
