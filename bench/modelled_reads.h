/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Bare reads on the model of the kernel: one group on each CPU. */

#include "model/model.h"

#include <linux/perf_event.h>
#include <stdlib.h>

struct bench_groups {
	struct tally_kernel *kernel;
	int n_cpus;
	int leaders[TALLY_MAX_CPUS];
};

static inline void bench_groups_open(struct bench_groups *groups, struct model *model, int n_cpus,
				     uint64_t n_events)
{
	struct tally_kernel *kernel = model_ctx(model)->kernel;

	groups->kernel = kernel;
	groups->n_cpus = n_cpus;
	for (int cpu = 0; cpu < n_cpus; cpu++) {
		struct tally_open_args place = { .cpu = cpu, .thread = -1, .cgroup_fd = -1 };
		struct tally_encoding what = { .type = PERF_TYPE_TRACEPOINT };

		groups->leaders[cpu] = kernel->open(kernel, &what, &place, -1);
		while (++what.config < n_events)
			if (kernel->open(kernel, &what, &place, groups->leaders[cpu]) < 0)
				abort();
	}
}

static inline void bench_groups_read(const struct bench_groups *groups)
{
	static uint64_t buffer[TALLY_MAX_GROUP + sizeof(struct tally_group_read)];

	for (int cpu = 0; cpu < groups->n_cpus; cpu++)
		if (groups->kernel->read(groups->kernel, groups->leaders[cpu],
					 (struct tally_group_read *)buffer, sizeof(buffer)) <= 0)
			abort();
}
