/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "count/internal.h"
#include "count/ledger.h"
#include "kernel/account.h"

struct tally_ledger {
	struct tally_engine *engine;
	struct tally_table *table;
	struct column {
		struct counter *counter; /* NULL while it is free */
		unsigned epoch;		 /* differs for each counter that it has had */
	} columns[TALLY_MAX_COLUMNS];
	unsigned n_epochs;
	uint32_t n_tokens;
	struct tally_cpuset due; /* to be flushed by the read that is under way */
	bool is_wanted;

	/* Rows that have been given back wait as long as they can, since a CPU may be just about to credit
	 * one. */
	uint32_t n_rows_used, free_rows[TALLY_ROWS];
	size_t first_free, n_free;
};

static inline union tally_table_cell *row_at(const struct tally_ledger *ledger, uint32_t row)
{
	return ledger->table->cells + row * (ledger->table->n_columns + 1);
}

/* account.c. Empties the row into an account and its parents; with NULL, into none. */
void tally_account_take(struct tally_account *account, struct tally_ledger *ledger, uint32_t row);
