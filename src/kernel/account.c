/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kernel/account.h"

#include "base/array.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NEWS_BYTES ((size_t)1 << 20)
/* Of a record in a ring buffer; older headers lack them. */
#define RECORD_HEADER 8
#define RECORD_BUSY (UINT32_C(1) << 31)

extern const struct tally_bpf_image tally_account_image;

enum {
	CONTROL = TALLY_TABLE_NEWS + 1,
	CPUS,
	CELLS,
	ON_SWITCH,
	ON_MOVE,
	ON_MKDIR,
	ON_RMDIR,
};

_Static_assert(ON_RMDIR + 1 == TALLY_TABLE_ITEMS, "one for each program and map");

static size_t page_bytes(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t cell_bytes(const struct tally_table *table)
{
	return TALLY_ROWS * (table->n_columns + 1) * sizeof(*table->cells);
}

static MUST_CHECK int map_all(struct tally_table *table)
{
	const struct tally_bpf_item *items = table->items;
	int news_fd = items[TALLY_TABLE_NEWS].fd;

	/* A ring buffer's data is mapped twice over, so that a record is in one piece where it wraps. */
	return (table->control = tally_bpf_map(items[CONTROL].fd, 0, sizeof(*table->control), true)) &&
			       (table->cpus = tally_bpf_map(items[CPUS].fd, 0,
							    table->n_cpus * sizeof(*table->cpus), true)) &&
			       (table->cells = tally_bpf_map(items[CELLS].fd, 0, cell_bytes(table), true)) &&
			       (table->consumed = tally_bpf_map(news_fd, 0, page_bytes(), true)) &&
			       (table->produced = tally_bpf_map(news_fd, page_bytes(),
								page_bytes() + 2 * NEWS_BYTES, false))
		       ? 0
		       : tally_errno();
}

static MUST_CHECK int attach_all(struct tally_table *table)
{
	/*
	 * A task that moves itself is seen at once. One that is moved while it runs elsewhere is seen at the
	 * interrupt that the move sends there (Linux 6.5), or else at the next tick. A kernel may also skip
	 * a program at a switch; the task that then runs is seen as it leaves the scheduler (Linux 6.16), or
	 * at that tick.
	 */
	static const struct {
		size_t program;
		const char *tracepoint; /* NULL if the program names it */
		bool optional;
	} hooks[] = { { ON_SWITCH, NULL, false },
		      { ON_MOVE, "cgroup_attach_task", false },
		      { ON_MOVE, "hrtimer_expire_exit", false },
		      { ON_MOVE, "csd_function_exit", true },
		      { ON_MOVE, "sched_exit_tp", true },
		      { ON_RMDIR, NULL, false },
		      { ON_MKDIR, NULL, false } };

	for (size_t i = 0; i < TALLY_COUNT_OF(hooks); i++) {
		int fd = tally_bpf_attach(table->items[hooks[i].program].fd, hooks[i].tracepoint);

		if (fd >= 0)
			table->links[table->n_links++] = fd;
		else if (!hooks[i].optional)
			return fd;
	}
	return 0;
}

int tally_table_new(size_t n_cpus, size_t n_columns, struct tally_table **out, struct tally_err *err)
{
	struct tally_table *table = malloc(sizeof(*table));

	if (!table)
		return tally_no_memory(err);
	*table = (struct tally_table){
		.n_cpus = n_cpus,
		.n_columns = n_columns,
		.items = {
			[TALLY_TABLE_FLUSH] = { .name = "pmtally_flush" },
			[TALLY_TABLE_COLUMNS] = { .name = "pmtally_columns", .max_entries = (uint32_t)(n_cpus * TALLY_MAX_COLUMNS) },
			[TALLY_TABLE_ROWS] = { .name = "pmtally_rows" },
			[TALLY_TABLE_NEWS] = { .name = "pmtally_news", .max_entries = NEWS_BYTES },
			[CONTROL] = { .name = "pmtally_control" },
			[CPUS] = { .name = "pmtally_cpus", .max_entries = (uint32_t)n_cpus },
			[CELLS] = { .name = "pmtally_cells", .max_entries = (uint32_t)(TALLY_ROWS * (n_columns + 1)) },
			[ON_SWITCH] = { .name = "pmtally_switch" },
			[ON_MOVE] = { .name = "pmtally_moved" },
			[ON_MKDIR] = { .name = "pmtally_mkdir" },
			[ON_RMDIR] = { .name = "pmtally_rmdir" },
		},
	};

	int rc = tally_bpf_load(&tally_account_image, table->items, TALLY_TABLE_ITEMS, err);

	if (rc < 0) {
		free(table);
		return rc;
	}
	if ((rc = map_all(table)) < 0 || (rc = attach_all(table)) < 0) {
		tally_table_free(table);
		return tally_fail(err, rc, "cannot set the BPF program up: %s", strerror(-rc));
	}
	table->control->row_cells = (uint32_t)n_columns + 1;
	*out = table;
	return 0;
}

static void unmap(const void *memory, size_t bytes)
{
	if (memory)
		munmap((void *)memory, bytes);
}

void tally_table_free(struct tally_table *table)
{
	while (table->n_links > 0)
		close(table->links[--table->n_links]);
	unmap(table->control, sizeof(*table->control));
	unmap(table->cpus, table->n_cpus * sizeof(*table->cpus));
	unmap(table->cells, cell_bytes(table));
	unmap(table->consumed, page_bytes());
	unmap(table->produced, page_bytes() + 2 * NEWS_BYTES);
	tally_bpf_close(table->items, TALLY_TABLE_ITEMS);
	free(table);
}

bool tally_table_take_news(struct tally_table *table, struct tally_table_news *out)
{
	unsigned long at = *table->consumed;

	if (at == __atomic_load_n(table->produced, __ATOMIC_ACQUIRE))
		return false;

	const char *record = (const char *)table->produced + page_bytes() + at % NEWS_BYTES;
	uint32_t length = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);

	if (length & RECORD_BUSY)
		return false;
	memcpy(out, record + RECORD_HEADER, TALLY_MIN(length, sizeof(*out)));
	__atomic_store_n(table->consumed, at + RECORD_HEADER + ((length + 7) & ~UINT32_C(7)),
			 __ATOMIC_SEQ_CST);
	return true;
}
