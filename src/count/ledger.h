/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Credits system-wide counters to cgroups. A BPF program reads the counters whenever a CPU passes from one
 * row of its table to another, and gives each new cgroup a row as it is made. The ledger keeps the table's
 * columns on the engine's counters as those are reopened, and moves what the rows gain into accounts.
 */

#include "count/engine.h"
#include "kernel/account.bpf.h"

struct tally_ledger;
struct tally_account;

/* An engine has at most one, which is freed first. Errors as for tally_bpf_load(). */
MUST_CHECK int tally_ledger_new(struct tally_engine *engine, size_t n_columns, struct tally_ledger **out,
				struct tally_err *err);
void tally_ledger_free(struct tally_ledger *ledger); /* after its accounts; NULL is fine */

/* How many columns these system-wide watches need, and how many the ledger has. */
size_t tally_ledger_columns_for(struct tally_watch *const *watches, size_t n);
size_t tally_ledger_columns(const struct tally_ledger *ledger);
/* From now on it accounts for these, which must fit, and stay open until the next call. Collect every account
 * first. */
void tally_ledger_use(struct tally_ledger *ledger, struct tally_watch *const *watches, size_t n,
		      const struct tally_cpuset *excluded);

/* News of cgroups. The row of one that was made must go to tally_account_init() or tally_ledger_merge(). */

int tally_ledger_fd(const struct tally_ledger *ledger); /* readable while there is some */
bool tally_ledger_take_news(struct tally_ledger *ledger, struct tally_table_news *out);
/* How much of it has been lost so far: of cgroups that were made, and in all. */
void tally_ledger_losses(const struct tally_ledger *ledger, uint64_t *made, uint64_t *all);

/* Gives an existing cgroup a row. -EEXIST if it has one, of which news will come; -ENOSPC. Then call
 * tally_ledger_flush(). */
MUST_CHECK int tally_ledger_add_row(struct tally_ledger *ledger, uint32_t cgroup, uint32_t *row);
/* Takes a cgroup's row away. What it has gained goes to `into`, which may be NULL. */
void tally_ledger_merge(struct tally_ledger *ledger, uint32_t cgroup, uint32_t row,
			struct tally_account *into);

/* Has every CPU credit what it is running, and look up its row again. */
void tally_ledger_flush(struct tally_ledger *ledger);
/* The same for the CPUs that are running a row, in the next tally_engine_read() and in its interrupts. */
void tally_ledger_want(struct tally_ledger *ledger);

/* What a cgroup and those below it have counted. */
struct tally_account {
	struct tally_account *parent; /* gains all that this one does; the owner's to set */
	uint32_t row;
	bool changed; /* the owner's to clear */
	uid_t uid;    /* of the first process that was not root's; else 0 */
	uint64_t time_ns;
	struct column_sum *sums;
};

MUST_CHECK int tally_account_init(struct tally_account *account, const struct tally_ledger *ledger,
				  uint32_t row);
void tally_account_clear(struct tally_account *account); /* merge its row first */
/* Takes in what its row has gained. */
void tally_account_collect(struct tally_account *account, struct tally_ledger *ledger);

struct tally_credit {
	bool has_value;
	bool late;	  /* the account had run before the counter was first accounted for */
	bool interrupted; /* it ran while the counter did not */
	uint64_t count;
	double duty; /* recent, or with `final` over its life */
};

/* For one of the watches that the ledger uses. */
struct tally_credit tally_account_credit(const struct tally_account *account,
					 const struct tally_ledger *ledger, const struct tally_watch *watch,
					 bool final);
