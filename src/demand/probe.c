/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the kernel what it would count. Nothing here is ever enabled, so it takes no counter. */

#include "demand/internal.h"
#include "kernel/kernel.h"

#define MAX_COUNTERS 64

/* Arm's driver leaves a disabled leader out of its validation, unless it is to start on exec. */
static const struct tally_open_args self = { .cpu = -1, .thread = 0, .cgroup_fd = -1, .start_on_exec = true };

int probe_preset(struct tally_ondemand *ondemand, const struct tally_event *event, struct tally_err *err)
{
	struct tally_kernel *kernel = ondemand->ctx->kernel;
	const struct tally_part *lacking = NULL;
	int fds[MAX_COUNTERS];
	size_t n = 0;

	for (size_t i = 0; i < TALLY_MIN(event->parts.n, MAX_COUNTERS); i++) {
		const struct tally_part *part = &event->parts.items[i];

		if (part->kind != TALLY_KIND_CORE || part->system_only || part->hybrid)
			continue;

		int fd = kernel->open(kernel, &part->encoding, &self, n > 0 ? fds[0] : -1);

		if (fd < 0) { /* the engine explains other failures, when the event is asked for */
			lacking = fd == -ENOENT || fd == -EOPNOTSUPP || fd == -EINVAL ? part : NULL;
			break;
		}
		fds[n++] = fd;
	}
	for (size_t i = n; i-- > 0;) {
		/* Closing the machine's last core event makes x86 free buffers on every CPU, so one stays
		 * open. */
		if (i == 0 && ondemand->probe_fd < 0)
			ondemand->probe_fd = fds[i];
		else
			kernel->close(kernel, fds[i]);
	}
	if (!lacking)
		return 0;
	return tally_fail(err, -ENODEV, "the kernel's driver for the %s PMU cannot count %s%s", lacking->pmu,
			  lacking->name, n > 0 ? " together with the rest of its formula" : "");
}

void probes_end(struct tally_ondemand *ondemand)
{
	if (ondemand->probe_fd >= 0)
		ondemand->ctx->kernel->close(ondemand->ctx->kernel, ondemand->probe_fd);
	ondemand->probe_fd = -1;
}
