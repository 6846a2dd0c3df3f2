/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kernel/batch.h"

#include "base/array.h"
#include "kernel/bpf.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <unistd.h>

extern const struct tally_bpf_image tally_batch_image;

enum {
	PROGRAM,
	EVENTS,
	EXCHANGE,
	THEN,
	N_ITEMS
};

struct tally_batch_program {
	struct tally_bpf_item items[N_ITEMS];
	struct tally_batch_exchange *exchange;
	int then_fd; /* what is in THEN; -1 for nothing */
	size_t fd_limit;
	bool enrolled[]; /* by descriptor */
};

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
	program->items[THEN].name = "pmtally_then";
	program->then_fd = -1;

	int rc = tally_bpf_load(&tally_batch_image, program->items, N_ITEMS, &batcher->failure);

	if (rc < 0) {
		free(program);
		return rc;
	}
	batcher->program = program;
	program->exchange = tally_bpf_map(program->items[EXCHANGE].fd, 0, sizeof(*program->exchange), true);
	if (!program->exchange)
		return tally_fail(&batcher->failure, tally_errno(), "cannot map a BPF array: %s",
				  strerror(errno));
	return 0;
}

static MUST_CHECK int read_batch(struct tally_batch_program *program, int cpu, const int *fds, size_t n,
				 int then_fd)
{
	int rc;

	if (then_fd >= 0 && then_fd != program->then_fd) {
		if ((rc = tally_bpf_put(program->items[THEN].fd, 0, (uint32_t)then_fd, true)) < 0)
			return rc;
		program->then_fd = then_fd;
	}
	program->exchange->goes_on = then_fd >= 0;
	program->exchange->n = (uint32_t)n;
	for (size_t i = 0; i < n; i++) {
		if (!program->enrolled[fds[i]] &&
		    (rc = tally_bpf_put(program->items[EVENTS].fd, (uint32_t)fds[i], (uint32_t)fds[i],
					true)) < 0)
			return rc;
		program->enrolled[fds[i]] = true;
		program->exchange->reads[i].fd = fds[i];
	}
	return tally_bpf_run(program->items[PROGRAM].fd, cpu);
}

int tally_batcher_read(struct tally_batcher *batcher, int cpu, const int *fds, size_t n, int then_fd,
		       const struct tally_event_read **out)
{
	int highest_fd = 0;

	for (size_t i = 0; i < n; i++)
		highest_fd = TALLY_MAX(highest_fd, fds[i]);
	if (batcher->failure.code < 0 || make_room(batcher, highest_fd) < 0)
		return -EOPNOTSUPP;

	int rc = read_batch(batcher->program, cpu, fds, n, then_fd);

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

	if (program && fd == program->then_fd) {
		tally_bpf_delete(program->items[THEN].fd, 0);
		program->then_fd = -1;
	}
	if (!program || (size_t)fd >= program->fd_limit || !program->enrolled[fd])
		return;
	/* The map lets go of the event only after an RCU grace period. It must not hold a counter until then.
	 */
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	tally_bpf_delete(program->items[EVENTS].fd, (uint32_t)fd);
	program->enrolled[fd] = false;
}

void tally_batcher_free(struct tally_batcher *batcher)
{
	struct tally_batch_program *program = batcher->program;

	if (!program)
		return;
	if (program->exchange)
		munmap(program->exchange, sizeof(*program->exchange));
	tally_bpf_close(program->items, N_ITEMS);
	free(program);
	batcher->program = NULL;
}

int tally_batch_reads_check(struct tally_err *err)
{
	struct tally_batcher batcher = { 0 };
	const struct tally_event_read *reads;

	tally_ignore(
		tally_batcher_read(&batcher, sched_getcpu(), NULL, 0, -1, &reads)); /* it keeps the reason */
	tally_batcher_free(&batcher);
	*err = batcher.failure;
	return err->code;
}
