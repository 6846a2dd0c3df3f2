/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a machine file holds beyond sysfs. */
#include "event/pfm.h"
#include "event/resolver.h"
#include "kernel/kernel.h"

#include <linux/perf_event.h>

#define MOST_COUNTERS 32

/*
 * How many events that only a general counter can count the kernel takes into one group, which is never
 * enabled. 0 if it takes none, or any number.
 */
static unsigned measure_counters(const struct tally_natives *natives, const struct tally_pmu *pmu)
{
	struct tally_kernel *kernel = natives->ctx->kernel;
	/* Arm's driver leaves a disabled leader out of its reckoning, unless exec would start it. */
	struct tally_open_args own_thread = {
		.start_on_exec = true, .cpu = tally_cpuset_next(&pmu->cpus, -1), .thread = 0, .cgroup_fd = -1
	};
	bool is_arm = tally_machine_cpu_model(natives->machine).vendor == TALLY_VENDOR_ARM;
	struct tally_encoding probe = { 0 };
	int fds[MOST_COUNTERS];
	unsigned n = 0;
	int fd = 0;

	tally_generic_encode(natives->machine, pmu, is_arm ? "instructions" : "branch-misses", &probe);
	probe.flags = TALLY_EXCLUDE_KERNEL | TALLY_EXCLUDE_HV | TALLY_EXCLUDE_GUEST;
	while (n < MOST_COUNTERS && (fd = kernel->open(kernel, &probe, &own_thread, n ? fds[0] : -1)) >= 0)
		fds[n++] = fd;
	for (unsigned i = n; i-- > 0;)
		kernel->close(kernel, fds[i]);
	return fd == -EINVAL || fd == -ENOSPC ? n : 0;
}

void tally_natives_snapshot(struct tally_natives *natives, struct tally_buf *out)
{
	tally_buf_printf(out, "pmtally/libpfm4:");
	for (size_t i = 0; tally_natives_pfm_pmu(natives, i); i++)
		tally_buf_printf(out, "%s%s", i ? " " : "", tally_natives_pfm_pmu(natives, i));
	tally_buf_printf(out, "\n");
	tally_for_each_pmu(pmu, natives->machine)
	{
		/* POWER ties events to certain counters, so copies of one say nothing of how many there are.
		 */
		bool measurable = pmu->class == TALLY_PMU_CORE &&
				  tally_machine_cpu_model(natives->machine).vendor != TALLY_VENDOR_POWER;
		unsigned counters = measurable ? measure_counters(natives, pmu) : 0;

		if (counters == 0)
			counters = tally_pmu_counters(natives, pmu);
		if (counters > 0)
			tally_buf_printf(out, "pmtally/counters/%s:%u\n", pmu->name, counters);
	}
	tally_snapshot_msrs(natives, out);
	tally_snapshot_tracepoints(natives->machine, out);
}
