/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Reads many events of one CPU with one interrupt, by running a small BPF program there. It needs Linux 5.10,
 * CAP_BPF and CAP_PERFMON. The program is attached to nothing and runs only when asked.
 */

#include "kernel/kernel.h"

/* Nothing is loaded until the first read. All zeros is the start. */
struct tally_bpf {
	struct tally_bpf_program *program;
	int error; /* why it cannot be had; it is not tried again */
};

/* See read_many in struct tally_kernel. */
MUST_CHECK int tally_bpf_read(struct tally_bpf *bpf, int cpu, const int *fds, size_t n,
			      const struct tally_event_read **out);
/* Call before closing any descriptor. */
void tally_bpf_forget(struct tally_bpf *bpf, int fd);
void tally_bpf_free(struct tally_bpf *bpf);
