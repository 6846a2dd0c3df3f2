/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * The memory that account.bpf.c shares with user space. It is a table with a row for each cgroup that is
 * accounted for, and a column for each system-wide counter. The program adds to the cells, and user space
 * empties them.
 */

#include <stdint.h>

#define TALLY_MAX_COLUMNS 32
#define TALLY_ROWS 16384      /* row 0 is nobody's */
#define TALLY_SPARE_ROWS 4096 /* that new cgroups can take before user space has looked */

/* A row is a head, and then a cell for each column. */
union tally_table_cell {
	struct {
		uint64_t time_ns; /* written last, so 0 means that the row is empty */
		uint64_t uid;	  /* the first that is not root's */
	} head;
	struct {
		uint64_t count, enabled_ns;
		uint64_t waited_ns; /* of enabled_ns, off the PMU */
		uint64_t lost_ns;   /* while the counter could not be read */
	};
};

/* What a column is on one CPU. Any higher token stands for one spell of counting. */
enum {
	TALLY_TOKEN_ABSENT, /* its counter is not meant to count there */
	TALLY_TOKEN_BROKEN,
};

struct tally_table_cpu {
	uint64_t cgroup, since_ns; /* what is running, and since when it has not been credited */
	uint32_t row;
	uint16_t busy, ignored;
	struct tally_table_reading {
		uint32_t token, token_read;
		uint64_t count, enabled_ns, running_ns;
	} columns[TALLY_MAX_COLUMNS];
} __attribute__((aligned(64)));

#define TALLY_NEWS_PATH 1024 /* the kernel cuts it there */

/* A cgroup was made, or with no path, removed. */
struct tally_table_news {
	uint64_t time_ns;
	uint32_t cgroup; /* its inode number */
	uint32_t row;	 /* 0 if there was none to spare */
	char path[TALLY_NEWS_PATH];
};

struct tally_table_control {
	uint32_t n_columns, row_cells;
	uint32_t taken, given;		  /* spare rows, so far */
	uint64_t lost_made, lost_removed; /* news that found the ring buffer full */
	uint32_t spare[TALLY_SPARE_ROWS];
	struct tally_table_news news; /* the program's scratch */
};
