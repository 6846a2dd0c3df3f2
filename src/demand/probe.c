/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the kernel what it would count. Nothing here is ever enabled, so it takes no counter. */

#include "demand/internal.h"
#include "kernel/kernel.h"

#include <string.h>

#define MAX_COUNTERS 64

/* Arm's driver leaves a disabled leader out of its validation, unless it is to start on exec. */
static const struct tally_open_args self = { .cpu = -1, .thread = 0, .cgroup_fd = -1, .start_on_exec = true };

static void close_all(struct tally_kernel *kernel, const int *fds, size_t n)
{
	while (n > 0)
		kernel->close(kernel, fds[--n]);
}

int probe_preset(struct tally_kernel *kernel, const struct tally_event *event, struct tally_err *err)
{
	int fds[MAX_COUNTERS], rc = 0;
	size_t n = 0;

	for (size_t i = 0; rc == 0 && i < TALLY_MIN(event->parts.n, MAX_COUNTERS); i++) {
		const struct tally_part *part = &event->parts.items[i];

		if (part->kind != TALLY_KIND_CORE || part->system_only || part->hybrid)
			continue;

		int fd = kernel->open(kernel, &part->encoding, &self, n > 0 ? fds[0] : -1);

		if (fd >= 0)
			fds[n++] = fd;
		else if (fd == -ENOENT || fd == -EOPNOTSUPP || fd == -EINVAL)
			rc = tally_fail(err, -ENODEV, "the kernel's driver for the %s PMU cannot count %s%s",
					part->pmu, part->name,
					n > 0 ? " beside the rest of its formula" : "");
		else
			break; /* the engine explains the rest when it is asked for */
	}
	close_all(kernel, fds, n);
	return rc;
}

static const struct tally_part *first_part(const struct tally_ondemand *ondemand, const char *preset)
{
	for (size_t i = 0; i < ondemand->n_presets; i++) {
		const struct tally_event *event = ondemand->demands.items[i]->event;

		if (event && event->parts.n > 0 && strcmp(ondemand->demands.items[i]->name, preset) == 0)
			return &event->parts.items[0];
	}
	return NULL;
}

unsigned tally_ondemand_count_counters(const struct tally_ondemand *ondemand)
{
	struct tally_kernel *kernel = ondemand->ctx->kernel;
	const struct tally_part *part = first_part(ondemand, "BR_INS");
	int fds[MAX_COUNTERS];
	unsigned n = 0;

	if (!part && !(part = first_part(ondemand, "TOT_INS")))
		return 0;
	while (n < MAX_COUNTERS &&
	       (fds[n] = kernel->open(kernel, &part->encoding, &self, n > 0 ? fds[0] : -1)) >= 0)
		n++;
	close_all(kernel, fds, n);
	/* Some drivers validate nothing. */
	return n == 0 || n == MAX_COUNTERS ? part->pmu_counters : n - part->fixed_counter;
}
