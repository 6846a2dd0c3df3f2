/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * On a hybrid CPU, a thread's event is off its PMU both while it is multiplexed and while the thread is on
 * the other kind of core, and the kernel's times do not tell the two apart. This measures the time on one
 * kind. It is a pinned software event whose group has a disabled hardware member: the member keeps the group
 * to that PMU's CPUs, and takes no counter.
 */

#include "kernel/kernel.h"

#define CORE_TIMER_DESCRIPTORS 2

/* All zeros is closed. */
struct core_timer {
	size_t n;
	int fds[CORE_TIMER_DESCRIPTORS]; /* the leader first, which is opened disabled */
};

/* For the PMU of `like`. Close it on failure too. */
MUST_CHECK int tally_core_timer_open(struct core_timer *timer, struct tally_kernel *kernel,
				     struct tally_encoding like, struct tally_open_args where);
void tally_core_timer_close(struct core_timer *timer, struct tally_kernel *kernel);
