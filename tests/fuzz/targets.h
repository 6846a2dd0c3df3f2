/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Each parser, fed with any bytes. A target aborts if what comes out breaks a promise. */

#include <stddef.h>
#include <stdint.h>

struct fuzz_target {
	const char *name; /* also its folder in corpus/ */
	void (*run)(const uint8_t *bytes, size_t length);
};

/* NULL past the last. They read the source tree at $PMTALLY_SOURCE. */
const struct fuzz_target *fuzz_target(size_t index);

/* Frees the machines that the targets share. */
void fuzz_finish(void);
