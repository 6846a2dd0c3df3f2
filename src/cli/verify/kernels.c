/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/verify/kernels.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Enough that the few thousand instructions which read a counter do not show. */
#define LOOP_ROUNDS UINT64_C(20000000)
#define PAGES 2000
#define LINE_BYTES 64

/* Three instructions, one of them a branch: add 3 to %0, take 1 from %1, and repeat until that is 0. */
#if defined(__x86_64__)
#define LOOP "1: add $3, %0; sub $1, %1; jnz 1b"
#elif defined(__aarch64__) || defined(__arm__)
#define LOOP "1: add %0, %0, #3; subs %1, %1, #1; bne 1b"
#elif defined(__powerpc64__)
#define LOOP "1: addic %0, %0, 3; addic. %1, %1, -1; bne 1b"
#define LOOP_CLOBBERS , "xer"
#elif defined(__s390x__)
#define LOOP "1: aghi %0, 3; aghi %1, -1; jne 1b"
#endif
#ifndef LOOP_CLOBBERS
#define LOOP_CLOBBERS
#endif

#ifdef LOOP
static uint64_t run_loop(const struct verify_kernel *kernel, void *memory)
{
	unsigned long instructions = 0, rounds = LOOP_ROUNDS;

	__asm__ volatile(LOOP : "+r"(instructions), "+r"(rounds) : : "cc" LOOP_CLOBBERS);
	return instructions;
}
#endif

static size_t page_bytes(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

static uint64_t touch_pages(const struct verify_kernel *kernel, void *memory)
{
	volatile unsigned char *bytes = memory;
	unsigned char present[PAGES];
	size_t step = page_bytes();
	uint64_t n = 0;

	/* This fails only where there are no huge pages to prevent. */
	(void)madvise(memory, kernel->bytes, MADV_NOHUGEPAGE);
	if (madvise(memory, kernel->bytes, MADV_DONTNEED) < 0)
		return 0;
	for (size_t at = 0; at < kernel->bytes; at += step)
		bytes[at] = 1;
	if (mincore(memory, kernel->bytes, present) < 0)
		return 0;
	for (size_t i = 0; i < PAGES; i++)
		n += present[i] & 1;
	return n;
}

/* One byte is enough to move its whole line. */
uint64_t verify_fill(const struct verify_kernel *kernel, void *memory)
{
	volatile unsigned char *bytes = memory;
	size_t at = 0;

	for (; at < kernel->bytes; at += LINE_BYTES)
		bytes[at] = LINE_BYTES;
	return at;
}

static uint64_t read_stream(const struct verify_kernel *kernel, void *memory)
{
	const volatile unsigned char *bytes = memory;
	uint64_t sum = 0;

	for (size_t at = 0; at < kernel->bytes; at += LINE_BYTES)
		sum += bytes[at];
	return sum;
}

struct verify_kernel *verify_add_kernels(struct verify_kernel *end, size_t stream_bytes)
{
	/* The caches may keep an eighth of a stream, and other programs add traffic. */
	struct verify_kernel stream = {
		.tolerance = 0.25, .work = stream_bytes, .bytes = stream_bytes, .streams = true
	};

#ifdef LOOP
	*end++ = (struct verify_kernel){
		.name = "loop",
		.answers = { { "cpu.instructions", 3 * LOOP_ROUNDS }, { "cpu.branches", LOOP_ROUNDS } },
		.tolerance = 0.01,
		.run = run_loop,
		.work = 3 * LOOP_ROUNDS,
	};
#endif
	end = verify_add_flop_kernels(end);
	*end++ = (struct verify_kernel){
		.name = "new pages",
		.answers = { { "cpu.page_faults", PAGES } },
		.tolerance = 0.02,
		.run = touch_pages,
		.work = PAGES,
		.bytes = PAGES * page_bytes(),
	};
	for (int writes = 0; stream_bytes > 0 && writes <= 1; writes++, end++) {
		*end = stream;
		snprintf(end->name, sizeof(end->name), "%s %zu MiB", writes ? "write" : "read",
			 stream_bytes >> 20);
		end->answers[0] = (struct verify_answer){ writes ? "memory.write_bytes" : "memory.read_bytes",
							  stream_bytes };
		end->run = writes ? verify_fill : read_stream;
	}
	return end;
}
