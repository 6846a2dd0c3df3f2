/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Loads and attaches account.bpf.c, and reaches its maps. */

#include "kernel/account.bpf.h"
#include "kernel/bpf.h"

#include <stdbool.h>

/* Its descriptors. */
enum tally_table_item {
	TALLY_TABLE_FLUSH, /* a program: it credits the CPU that it is run on, and looks up its row again */
	TALLY_TABLE_COLUMNS,
	TALLY_TABLE_ROWS,
	TALLY_TABLE_NEWS, /* readable while there is news */
	TALLY_TABLE_ITEMS = 11
};

struct tally_table {
	struct tally_table_control *control;
	struct tally_table_cpu *cpus;
	union tally_table_cell *cells;
	size_t n_cpus, n_columns;
	struct tally_bpf_item items[TALLY_TABLE_ITEMS];

	/* Private */
	int links[7];
	size_t n_links;
	unsigned long *consumed; /* of the ring buffer, whose data follows `produced` */
	const unsigned long *produced;
};

/* Errors as for tally_bpf_load(). No row is to spare yet. Release with tally_table_free(). */
MUST_CHECK int tally_table_new(size_t n_cpus, size_t n_columns, struct tally_table **out,
			       struct tally_err *err);
void tally_table_free(struct tally_table *table);

/* False if there is none. */
bool tally_table_take_news(struct tally_table *table, struct tally_table_news *out);
