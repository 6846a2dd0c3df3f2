/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Loads BPF programs with libbpf. The library is in memory only during a load, so it costs no start-up time
 * and no resident memory. To add a program, write NAME.bpf.c and list it in meson.build, which then defines
 * tally_NAME_image.
 */

#include "base/error.h"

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
