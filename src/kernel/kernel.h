/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/ctx.h"
#include "kernel/batch.bpf.h"
#include "kernel/encoding.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Where a perf event counts. */
struct tally_open_args {
	int cpu;       /* -1: wherever the thread runs */
	pid_t thread;  /* -1: everything on the CPU; 0: the caller */
	int cgroup_fd; /* -1: none */
	bool inherit;  /* also the thread's later threads and children */
	bool start_on_exec;
};

/* What one read of a group's leader gives. */
struct tally_group_read {
	uint64_t n, enabled_ns, running_ns;
	uint64_t counts[];
};

/* The kernel limits a group read to 16 KiB. */
#define TALLY_MAX_GROUP 2045

/* The one seam to the kernel's counters and clock. Every call that can fail returns -errno. */
struct tally_kernel {
	/* With leader_fd -1 it opens a leader, disabled. Only a leader takes TALLY_PINNED and
	 * TALLY_EXCLUSIVE. */
	int (*open)(struct tally_kernel *self, const struct tally_encoding *what,
		    const struct tally_open_args *where, int leader_fd);
	/* Bytes read: 0 from a pinned group that has lost its counters. */
	ssize_t (*read)(struct tally_kernel *self, int fd, struct tally_group_read *out, size_t size);
	/*
	 * Reads events of one CPU with one interrupt; *out is borrowed until the next call. May be NULL, and
	 * -EOPNOTSUPP is final. An event that was read this way leaves its group only some time after
	 * close(). Unless then_fd is -1, that BPF program runs in the same interrupt; close it with close().
	 */
	int (*read_many)(struct tally_kernel *self, int cpu, const int *fds, size_t n, int then_fd,
			 const struct tally_event_read **out);
	const char *read_many_failure; /* why read_many gave -EOPNOTSUPP; may be NULL */
	/* A leader's switch is its whole group's. */
	int (*enable)(struct tally_kernel *self, int fd, bool on);
	void (*close)(struct tally_kernel *self, int fd);

	/* Powercap files and MSRs. Close them with close(). */
	int (*open_register)(struct tally_kernel *self, const struct tally_encoding *what, int cpu);
	int (*read_register)(struct tally_kernel *self, int fd, const struct tally_encoding *what,
			     uint64_t *out);

	int (*current_cpu)(struct tally_kernel *self);
	/* Moves the calling thread to one CPU; -1 gives it back its former CPUs. */
	int (*run_on)(struct tally_kernel *self, int cpu);
	/* kernel.perf_event_paranoid, or INT_MIN if it cannot be read. */
	int (*paranoia)(struct tally_kernel *self);

	uint64_t (*now_ns)(struct tally_kernel *self); /* CLOCK_MONOTONIC */
	void (*sleep_ns)(struct tally_kernel *self, uint64_t duration_ns);
};

/* The running kernel. NULL if memory ran out. */
struct tally_kernel *tally_kernel_new_linux(void);
void tally_kernel_free_linux(struct tally_kernel *kernel); /* NULL is fine */

/* Raises the soft limit on descriptors to the hard one, and returns it. */
size_t tally_raise_descriptor_limit(void);

static inline uint64_t tally_now_ns(const struct tally_ctx *ctx)
{
	return ctx->kernel->now_ns(ctx->kernel);
}

/* In these three, TALLY_NEVER is no limit. */
static inline uint64_t tally_deadline_in(const struct tally_ctx *ctx, uint64_t duration_ns)
{
	uint64_t now_ns = tally_now_ns(ctx);

	return duration_ns > TALLY_NEVER - now_ns ? TALLY_NEVER : now_ns + duration_ns;
}

static inline bool tally_is_past(const struct tally_ctx *ctx, uint64_t deadline_ns)
{
	return deadline_ns != TALLY_NEVER && tally_now_ns(ctx) >= deadline_ns;
}

static inline uint64_t tally_time_left(const struct tally_ctx *ctx, uint64_t deadline_ns)
{
	if (deadline_ns == TALLY_NEVER)
		return TALLY_NEVER;

	uint64_t now_ns = tally_now_ns(ctx);

	return deadline_ns > now_ns ? deadline_ns - now_ns : 0;
}
