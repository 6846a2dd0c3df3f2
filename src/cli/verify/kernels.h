/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Small pieces of work whose counts are known beforehand. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VERIFY_MOST_KERNELS 16
#define VERIFY_MOST_ANSWERS 3

struct verify_answer {
	const char *metric; /* NULL past the last */
	uint64_t expected;
};

struct verify_lanes;

struct verify_kernel {
	char name[40];
	struct verify_answer answers[VERIFY_MOST_ANSWERS];
	double tolerance; /* a fraction of the answer, or of `work` if the answer is 0 */

	/* Returns the work that its results show it to have done, which must be `work`. */
	uint64_t (*run)(const struct verify_kernel *kernel, void *memory);
	uint64_t work;
	size_t bytes; /* of the page-aligned memory that it needs */
	bool streams; /* verify_fill() must have been through that memory */

	/* For floating-point kernels. */
	bool is_double;
	void (*arithmetic)(struct verify_lanes *lanes, uint64_t rounds, uint64_t fused);
};

/* Each appends the kernels that this CPU can run, and returns the end. With 0 bytes there are no streams. */
struct verify_kernel *verify_add_kernels(struct verify_kernel *end, size_t stream_bytes);
struct verify_kernel *verify_add_flop_kernels(struct verify_kernel *end);

uint64_t verify_fill(const struct verify_kernel *kernel, void *memory);
