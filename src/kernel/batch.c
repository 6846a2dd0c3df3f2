/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kernel/batch.h"

#include "base/array.h"
#include "kernel/bpf.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

extern const struct tally_bpf_image tally_batch_image;

enum {
	PROGRAM,
	EVENTS,
	EXCHANGE,
	N_ITEMS
};

struct tally_batch_program {
	struct tally_bpf_item items[N_ITEMS];
	struct tally_batch_exchange *exchange;
	size_t fd_limit;
	bool enrolled[]; /* by descriptor */
};

static MUST_CHECK int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return syscall(SYS_bpf, command, attr, sizeof(*attr)) < 0 ? tally_errno() : 0;
}

static MUST_CHECK int run(const struct tally_batch_program *program, int cpu)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
#ifdef BPF_F_TEST_RUN_ON_CPU /* a build with older headers has no program to run */
	attr.test.prog_fd = (uint32_t)program->items[PROGRAM].fd;
	attr.test.flags = BPF_F_TEST_RUN_ON_CPU;
	attr.test.cpu = (uint32_t)cpu;
#endif
	return call_bpf(BPF_PROG_TEST_RUN, &attr);
}

static MUST_CHECK int set_enrolled(struct tally_batch_program *program, int fd, bool enrolled)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = (uint32_t)program->items[EVENTS].fd;
	attr.key = (uintptr_t)&fd;
	attr.value = enrolled ? (uintptr_t)&fd : 0;

	int rc = call_bpf(enrolled ? BPF_MAP_UPDATE_ELEM : BPF_MAP_DELETE_ELEM, &attr);

	program->enrolled[fd] = enrolled && rc == 0;
	return rc;
}

static MUST_CHECK int make_room(struct tally_batcher *batcher, int highest_fd)
{
	if (batcher->program && (size_t)highest_fd < batcher->program->fd_limit)
		return 0;
	tally_batcher_free(batcher);

	size_t fd_limit = 2 * (size_t)highest_fd + 256;
	struct tally_batch_program *program = calloc(1, sizeof(*program) + fd_limit);

	if (!program)
		return tally_no_memory(&batcher->failure);
	program->fd_limit = fd_limit;
	program->items[PROGRAM].name = "pmtally_read";
	program->items[EVENTS] =
		(struct tally_bpf_item){ .name = "pmtally_events", .max_entries = (uint32_t)fd_limit };
	program->items[EXCHANGE].name = "pmtally_batch";

	int rc = tally_bpf_load(&tally_batch_image, program->items, N_ITEMS, &batcher->failure);

	if (rc < 0) {
		free(program);
		return rc;
	}
	batcher->program = program;
	program->exchange = mmap(NULL, sizeof(*program->exchange), PROT_READ | PROT_WRITE, MAP_SHARED,
				 program->items[EXCHANGE].fd, 0);
	if (program->exchange == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
		return tally_fail(&batcher->failure, tally_errno(), "cannot map a BPF array: %s",
				  strerror(errno));
	return 0;
}

static MUST_CHECK int read_batch(struct tally_batch_program *program, int cpu, const int *fds, size_t n)
{
	program->exchange->n = n;
	for (size_t i = 0; i < n; i++) {
		int rc = program->enrolled[fds[i]] ? 0 : set_enrolled(program, fds[i], true);

		if (rc < 0)
			return rc;
		program->exchange->reads[i].fd = fds[i];
	}
	return run(program, cpu);
}

int tally_batcher_read(struct tally_batcher *batcher, int cpu, const int *fds, size_t n,
		       const struct tally_event_read **out)
{
	int highest_fd = 0;

	for (size_t i = 0; i < n; i++)
		highest_fd = TALLY_MAX(highest_fd, fds[i]);
	if (batcher->failure.code < 0 || make_room(batcher, highest_fd) < 0)
		return -EOPNOTSUPP;

	int rc = read_batch(batcher->program, cpu, fds, n);

	if (rc < 0 && rc != -ENXIO) /* -ENXIO: that CPU is offline */
		tally_err_set(&batcher->failure, -EOPNOTSUPP,
			      "the kernel does not run the BPF program: %s. That needs Linux 5.10",
			      strerror(-rc));
	*out = batcher->program->exchange->reads;
	return rc;
}

void tally_batcher_forget(struct tally_batcher *batcher, int fd)
{
	struct tally_batch_program *program = batcher->program;

	if (!program || (size_t)fd >= program->fd_limit || !program->enrolled[fd])
		return;
	/* The map lets go of the event only after an RCU grace period. It must not hold a counter until then.
	 */
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	tally_ignore(set_enrolled(program, fd, false)); /* deleting an entry that exists cannot fail */
}

void tally_batcher_free(struct tally_batcher *batcher)
{
	struct tally_batch_program *program = batcher->program;

	if (!program)
		return;
	munmap(program->exchange, sizeof(*program->exchange));
	tally_bpf_close(program->items, N_ITEMS);
	free(program);
	batcher->program = NULL;
}

int tally_batch_reads_check(struct tally_err *err)
{
	struct tally_batcher batcher = { 0 };
	const struct tally_event_read *reads;

	tally_ignore(tally_batcher_read(&batcher, sched_getcpu(), NULL, 0, &reads)); /* it keeps the reason */
	tally_batcher_free(&batcher);
	*err = batcher.failure;
	return err->code;
}
