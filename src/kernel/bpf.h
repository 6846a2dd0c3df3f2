/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Loads BPF programs with libbpf. The library is in memory only during a load, so it costs no start-up time
 * and no resident memory. To add a program, write NAME.bpf.c and list it in meson.build, which then defines
 * tally_NAME_image.
 */

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tally_bpf_image {
	const void *elf;
	size_t size;
};

/* A program or map that the caller wants a descriptor for. */
struct tally_bpf_item {
	const char *name;
	uint32_t max_entries; /* of a map; 0 keeps the source's */
	int fd;
};

/*
 * The caller closes each item's fd, unless this fails: with -ENOSYS if the build or
 * the machine has no libbpf, with -EPERM without permission, or with -EOPNOTSUPP and the verifier's reason.
 */
MUST_CHECK int tally_bpf_load(const struct tally_bpf_image *image, struct tally_bpf_item *items, size_t n,
			      struct tally_err *err);
void tally_bpf_close(struct tally_bpf_item *items, size_t n);

/* Runs a raw tracepoint program on one CPU. -ENXIO if that is offline. */
MUST_CHECK int tally_bpf_run(int program_fd, int cpu);
/* Gives a descriptor that keeps it attached. tracepoint is NULL for a program that names its own. */
MUST_CHECK int tally_bpf_attach(int program_fd, const char *tracepoint);
/* For maps whose keys and values have 32 bits. Adding fails with -EEXIST, unless it may replace. */
MUST_CHECK int tally_bpf_put(int map_fd, uint32_t key, uint32_t value, bool replace);
void tally_bpf_delete(int map_fd, uint32_t key);
void *tally_bpf_map(int map_fd, size_t offset, size_t bytes, bool writable); /* NULL, with errno */
