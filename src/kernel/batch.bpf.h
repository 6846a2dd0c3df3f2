/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The memory that batch.bpf.c shares with user space. */

#include <stdint.h>

/* One event's part of a batched read. The first three are the kernel's struct bpf_perf_event_value. */
struct tally_event_read {
	uint64_t count, enabled_ns, running_ns;
	int32_t fd, status;
};

/* It bounds the time that the CPU spends with interrupts off. */
#define TALLY_MAX_READ_MANY 256

struct tally_batch_exchange {
	uint32_t n;
	uint32_t goes_on; /* to the program in pmtally_then */
	struct tally_event_read reads[TALLY_MAX_READ_MANY];
};
