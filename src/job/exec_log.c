/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/exec_log.h"

#include "base/file.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* One page for the header and one for the records. */
static size_t ring_size(void)
{
	return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

void tally_exec_log_open(struct tally_exec_log *log, pid_t pid)
{
	/* Written backwards and mapped read-only, the ring always starts with the newest record. */
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.comm = 1,
		.mmap = 1,
		.task = 1,
		.write_backward = 1,
	};
	AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	void *ring = fd < 0 ? MAP_FAILED : mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, fd, 0);

	log->ring = ring == MAP_FAILED ? NULL : ring;
}

static const struct perf_event_header *record_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
	return (const void *)((const char *)ring + ring->data_offset + position % ring->data_size);
}

bool tally_exec_log_shows_loss(const struct tally_exec_log *log)
{
	if (!log->ring)
		return false;

	uint64_t head = __atomic_load_n(&log->ring->data_head, __ATOMIC_ACQUIRE);
	const struct perf_event_header *last = record_at(log->ring, head),
				       *before = record_at(log->ring, head + last->size);

	return last->type == PERF_RECORD_EXIT && before->type == PERF_RECORD_COMM &&
	       (before->misc & PERF_RECORD_MISC_COMM_EXEC);
}

void tally_exec_log_close(struct tally_exec_log *log)
{
	if (log->ring)
		munmap(log->ring, ring_size());
	log->ring = NULL;
}
