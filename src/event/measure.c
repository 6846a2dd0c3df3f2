/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What only the kernel can tell of a core PMU: it is asked on a live machine, and a machine file records it.
 */
#include "event/pfm.h"
#include "event/resolver.h"
#include "kernel/kernel.h"

#include <linux/perf_event.h>
#include <stdio.h>

#define MOST_COUNTERS 32
#define UNSUPPORTED_FOLDER "pmtally/unsupported"

/* Opens copies of an event in one group, which is never enabled. How many open; *code is why no more did. */
static unsigned open_copies(struct tally_kernel *kernel, struct tally_encoding event, unsigned most,
			    int *code)
{
	/* Arm's driver does not validate a disabled leader, unless exec would start it. */
	const struct tally_open_args own_thread = { .cpu = -1, .cgroup_fd = -1, .start_on_exec = true };
	int fds[MOST_COUNTERS];
	unsigned n = 0;

	event.flags = TALLY_EXCLUDE_KERNEL | TALLY_EXCLUDE_HV | TALLY_EXCLUDE_GUEST;
	while (n < most && (*code = kernel->open(kernel, &event, &own_thread, n ? fds[0] : -1)) >= 0)
		fds[n++] = *code;
	for (unsigned i = n; i-- > 0;)
		kernel->close(kernel, fds[i]);
	return n;
}

static unsigned measure_counters(const struct tally_natives *natives, const struct tally_pmu *pmu)
{
	enum tally_vendor vendor = tally_machine_cpu_model(natives->machine).vendor;
	struct tally_encoding general;
	int code = 0;

	/* On POWER an event names its counter, so copies of one say nothing of how many there are. */
	if (vendor == TALLY_VENDOR_POWER ||
	    !tally_generic_encode(natives->machine, pmu,
				  vendor == TALLY_VENDOR_ARM ? "instructions" : "branch-misses", &general))
		return 0;

	unsigned n = open_copies(natives->ctx->kernel, general, MOST_COUNTERS, &code);

	return code == -EINVAL || code == -ENOSPC ? n : 0; /* some drivers validate nothing */
}

unsigned tally_natives_measured_counters(struct tally_natives *natives, const struct tally_pmu *pmu)
{
	if (pmu->counters || pmu->class != TALLY_PMU_CORE || !tally_machine_is_live(natives->machine))
		return pmu->counters;
	for (size_t i = 0; i < TALLY_COUNT_OF(natives->measured); i++) {
		if (!natives->measured[i].pmu)
			natives->measured[i] = (struct measured){ pmu, measure_counters(natives, pmu) };
		if (natives->measured[i].pmu == pmu)
			return natives->measured[i].counters;
	}
	return measure_counters(natives, pmu);
}

static bool kernel_lacks(const struct tally_natives *natives, const struct tally_encoding *generic)
{
	int code;

	return open_copies(natives->ctx->kernel, *generic, 1, &code) == 0 &&
	       (code == -ENOENT || code == -EINVAL);
}

bool tally_pmu_lacks(const struct tally_natives *natives, const struct tally_pmu *pmu,
		     const struct tally_encoding *event)
{
	struct tally_dir recorded =
		tally_dir_below(tally_machine_files(natives->machine), UNSUPPORTED_FOLDER);
	struct tally_encoding listed;
	char names[2048], *rest = names;

	if (event->type != PERF_TYPE_HARDWARE && event->type != PERF_TYPE_HW_CACHE)
		return false;
	if (tally_machine_is_live(natives->machine))
		return pmu->hybrid &&
		       kernel_lacks(natives, event); /* with one kind of core, opening it tells */
	snprintf(names, sizeof(names), "%s", tally_dir_content(recorded, pmu->name) ?: "");
	for (const char *name; (name = tally_next_event_name(&rest));)
		if (tally_generic_encode(natives->machine, pmu, name, &listed) &&
		    listed.type == event->type && listed.config == event->config)
			return true;
	return false;
}

struct recorder {
	const struct tally_natives *natives;
	const struct tally_pmu *pmu;
	struct tally_buf *out;
};

static void record_if_lacking(void *data, const struct tally_native *native)
{
	const struct recorder *recorder = data;
	struct tally_encoding generic;

	if (tally_generic_encode(recorder->natives->machine, recorder->pmu, native->name, &generic) &&
	    kernel_lacks(recorder->natives, &generic))
		tally_buf_printf(recorder->out, " %s", native->name);
}

void tally_natives_snapshot(struct tally_natives *natives, struct tally_buf *out)
{
	tally_buf_printf(out, "pmtally/libpfm4:");
	for (size_t i = 0; tally_natives_pfm_pmu(natives, i); i++)
		tally_buf_printf(out, "%s%s", i ? " " : "", tally_natives_pfm_pmu(natives, i));
	tally_buf_printf(out, "\n");
	tally_for_each_pmu (pmu, natives->machine) {
		unsigned counters = tally_pmu_counters(natives, pmu);

		if (counters > 0)
			tally_buf_printf(out, "pmtally/counters/%s:%u\n", pmu->name, counters);
		if (pmu->class != TALLY_PMU_CORE)
			continue;
		tally_buf_printf(out, UNSUPPORTED_FOLDER "/%s:", pmu->name);
		tally_list_generic(&(struct lister){ natives, record_if_lacking,
						     &(struct recorder){ natives, pmu, out }, false });
		tally_buf_printf(out, "\n");
	}
	tally_snapshot_msrs(natives, out);
	tally_snapshot_tracepoints(natives->machine, out);
}
