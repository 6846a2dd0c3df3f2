/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/core_timer.h"

#include <linux/perf_event.h>

int tally_core_timer_open(struct core_timer *timer, struct tally_kernel *kernel, struct tally_encoding like,
			  struct tally_open_args where)
{
	const struct tally_encoding leader = { .type = PERF_TYPE_SOFTWARE,
					       .config = PERF_COUNT_SW_DUMMY,
					       .flags = TALLY_PINNED | TALLY_EXCLUDE_KERNEL |
							TALLY_EXCLUDE_HV };
	int fd = kernel->open(kernel, &leader, &where, -1);

	if (fd < 0)
		return fd;
	timer->fds[timer->n++] = fd;

	fd = kernel->open(kernel, &like, &where, fd);
	if (fd < 0)
		return fd;
	timer->fds[timer->n++] = fd;
	return kernel->enable(kernel, fd, false);
}

void tally_core_timer_close(struct core_timer *timer, struct tally_kernel *kernel)
{
	while (timer->n > 0)
		kernel->close(kernel, timer->fds[--timer->n]);
}
