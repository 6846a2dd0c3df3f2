/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Reads many events of one CPU with one interrupt, by running a small BPF program there. It needs Linux 5.10,
 * CAP_BPF and CAP_PERFMON. The program is attached to nothing and runs only when asked.
 */

#include "base/error.h"
#include "kernel/batch.bpf.h"

#include <stddef.h>

/* Nothing is loaded until the first read. All zeros is the start. */
struct tally_batcher {
	struct tally_batch_program *program;
	struct tally_err failure; /* once there is one, it is not tried again */
};

/* See read_many in struct tally_kernel. */
MUST_CHECK int tally_batcher_read(struct tally_batcher *batcher, int cpu, const int *fds, size_t n,
				  int then_fd, const struct tally_event_read **out);
/* Call before closing any descriptor. */
void tally_batcher_forget(struct tally_batcher *batcher, int fd);
void tally_batcher_free(struct tally_batcher *batcher);

/* Tries a batched read. 0 if they work for this process; else as tally_bpf_load(), with the reason. */
MUST_CHECK int tally_batch_reads_check(struct tally_err *err);
