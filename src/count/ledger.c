/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/ledger_internal.h"

#include <unistd.h>

/* Rows */

static uint32_t take_free_row(struct tally_ledger *ledger, size_t leaving)
{
	if (ledger->n_free > leaving) {
		uint32_t row = ledger->free_rows[ledger->first_free++ % TALLY_ROWS];

		ledger->n_free--;
		memset(row_at(ledger, row), 0,
		       (ledger->table->n_columns + 1) * sizeof(union tally_table_cell));
		return row;
	}
	return ledger->n_rows_used + 1 < TALLY_ROWS ? ++ledger->n_rows_used : 0;
}

static uint32_t take_row(struct tally_ledger *ledger)
{
	uint32_t row = take_free_row(ledger, 64);

	return row ? row : take_free_row(ledger, 0);
}

static void top_up_spare_rows(struct tally_ledger *ledger)
{
	struct tally_table_control *control = ledger->table->control;

	for (uint32_t row;
	     control->given - __atomic_load_n(&control->taken, __ATOMIC_RELAXED) < TALLY_SPARE_ROWS &&
	     (row = take_row(ledger));) {
		control->spare[control->given % TALLY_SPARE_ROWS] = row;
		__atomic_store_n(&control->given, control->given + 1, __ATOMIC_RELEASE);
	}
}

static void give_back(struct tally_ledger *ledger, uint32_t row)
{
	ledger->free_rows[(ledger->first_free + ledger->n_free++) % TALLY_ROWS] = row;
}

int tally_ledger_add_row(struct tally_ledger *ledger, uint32_t cgroup, uint32_t *row)
{
	*row = take_row(ledger);
	if (*row == 0)
		return -ENOSPC;

	int rc = tally_bpf_put(ledger->table->items[TALLY_TABLE_ROWS].fd, cgroup, *row, false);

	if (rc < 0) {
		give_back(ledger, *row);
		*row = 0;
	}
	return rc;
}

static void flush_cpu(const struct tally_ledger *ledger, size_t cpu)
{
	if (!ledger->table->cpus[cpu].ignored) /* it fails for a CPU that is offline, and so runs no row */
		tally_ignore(tally_bpf_run(ledger->table->items[TALLY_TABLE_FLUSH].fd, (int)cpu));
}

static uint32_t row_on(const struct tally_ledger *ledger, size_t cpu)
{
	return __atomic_load_n(&ledger->table->cpus[cpu].row, __ATOMIC_RELAXED);
}

void tally_ledger_merge(struct tally_ledger *ledger, uint32_t cgroup, uint32_t row,
			struct tally_account *into)
{
	if (row == 0)
		return;
	tally_bpf_delete(ledger->table->items[TALLY_TABLE_ROWS].fd, cgroup);
	for (size_t cpu = 0; cpu < ledger->table->n_cpus; cpu++)
		if (row_on(ledger, cpu) == row ||
		    __atomic_load_n(&ledger->table->cpus[cpu].busy, __ATOMIC_RELAXED))
			flush_cpu(ledger, cpu);
	tally_account_take(into, ledger, row);
	give_back(ledger, row);
	top_up_spare_rows(ledger);
}

void tally_ledger_flush(struct tally_ledger *ledger)
{
	for (size_t cpu = 0; cpu < ledger->table->n_cpus; cpu++)
		flush_cpu(ledger, cpu);
}

void tally_ledger_want(struct tally_ledger *ledger)
{
	for (size_t cpu = 0; cpu < ledger->table->n_cpus; cpu++)
		if (row_on(ledger, cpu))
			tally_cpuset_add(&ledger->due, (int)cpu);
	ledger->is_wanted = true;
}

int tally_ledger_flusher(const struct tally_ledger *ledger, size_t site)
{
	return ledger && tally_cpuset_has(&ledger->due, (int)site)
		       ? ledger->table->items[TALLY_TABLE_FLUSH].fd
		       : -1;
}

void tally_ledger_flushed(struct tally_ledger *ledger, size_t site)
{
	tally_cpuset_remove(&ledger->due, (int)site);
}

void tally_ledger_flush_the_rest(struct tally_ledger *ledger)
{
	if (!ledger->is_wanted)
		return;
	tally_for_each_cpu (cpu, &ledger->due)
		flush_cpu(ledger, (size_t)cpu);
	ledger->due = (struct tally_cpuset){ 0 };
	ledger->is_wanted = false;
}

/* News */

int tally_ledger_fd(const struct tally_ledger *ledger)
{
	return ledger->table->items[TALLY_TABLE_NEWS].fd;
}

bool tally_ledger_take_news(struct tally_ledger *ledger, struct tally_table_news *out)
{
	top_up_spare_rows(ledger);
	return tally_table_take_news(ledger->table, out);
}

void tally_ledger_losses(const struct tally_ledger *ledger, uint64_t *made, uint64_t *all)
{
	*made = __atomic_load_n(&ledger->table->control->lost_made, __ATOMIC_RELAXED);
	*all = *made + __atomic_load_n(&ledger->table->control->lost_removed, __ATOMIC_RELAXED);
}

/* Columns */

/* What the CPU is running is credited under the old token first. */
static void set_token(const struct tally_ledger *ledger, size_t cpu, size_t column, uint32_t token)
{
	uint32_t *at = &ledger->table->cpus[cpu].columns[column].token;

	if (*at == token)
		return;
	if (*at > TALLY_TOKEN_BROKEN && row_on(ledger, cpu))
		flush_cpu(ledger, cpu);
	if (*at > TALLY_TOKEN_BROKEN && token <= TALLY_TOKEN_BROKEN)
		tally_bpf_delete(ledger->table->items[TALLY_TABLE_COLUMNS].fd,
				 (uint32_t)(cpu * TALLY_MAX_COLUMNS + column));
	__atomic_store_n(at, token, __ATOMIC_SEQ_CST);
	if (token > TALLY_TOKEN_BROKEN && row_on(ledger, cpu))
		flush_cpu(ledger, cpu);
}

void tally_ledger_follow(struct counter *counter, size_t site, bool counting)
{
	struct tally_ledger *ledger = counter->target->engine->ledger;
	struct group *group = cell_at(counter, site)->group;
	size_t column = counter->column - 1;

	if (counter->column == 0 || site >= ledger->table->n_cpus)
		return;
	set_token(ledger, site, column, TALLY_TOKEN_BROKEN);
	if (!counting || tally_bpf_put(ledger->table->items[TALLY_TABLE_COLUMNS].fd,
				       (uint32_t)(site * TALLY_MAX_COLUMNS + column),
				       (uint32_t)tally_group_member(group, counter)->fd, true) < 0)
		return;
	group->in_bpf_map = true;
	set_token(ledger, site, column, TALLY_TOKEN_BROKEN + 1 + ledger->n_tokens++ % INT32_MAX);
}

/* Whether a term of these watches has the counter; with `before`, one that comes before that term. */
static bool is_used(const struct counter *counter, struct tally_watch *const *watches, size_t n,
		    const struct term *before)
{
	for (size_t w = 0; w < n; w++)
		for (const struct term *term = watches[w]->terms;
		     term < watches[w]->terms + watches[w]->n_terms; term++)
			if (term->counter == counter)
				return term != before;
	return false;
}

size_t tally_ledger_columns_for(struct tally_watch *const *watches, size_t n)
{
	size_t n_columns = 0;

	for (size_t w = 0; w < n; w++)
		for (const struct term *term = watches[w]->terms;
		     term < watches[w]->terms + watches[w]->n_terms; term++)
			n_columns += !is_used(term->counter, watches, n, term);
	return n_columns;
}

size_t tally_ledger_columns(const struct tally_ledger *ledger)
{
	return ledger->table->n_columns;
}

static void free_column(struct tally_ledger *ledger, size_t column)
{
	for (size_t cpu = 0; cpu < ledger->table->n_cpus; cpu++)
		set_token(ledger, cpu, column, TALLY_TOKEN_ABSENT);
	ledger->columns[column].counter->column = 0;
	ledger->columns[column].counter = NULL;
}

static void give_column(struct tally_ledger *ledger, struct counter *counter)
{
	struct tally_table_control *control = ledger->table->control;
	uint32_t column = 0;

	while (ledger->columns[column].counter)
		column++;
	for (uint32_t row = 1; row <= ledger->n_rows_used; row++)
		row_at(ledger, row)[1 + column] = (union tally_table_cell){ .lost_ns = 0 };
	ledger->columns[column] = (struct column){ counter, ++ledger->n_epochs };
	counter->column = column + 1;
	control->n_columns = TALLY_MAX(control->n_columns, column + 1);
}

/* A CPU that is not in use yet may come online and run a job before its counters are open. */
static void set_tokens(struct tally_ledger *ledger, const struct term *term)
{
	struct counter *counter = term->counter;

	for (size_t cpu = 0; cpu < ledger->table->n_cpus; cpu++) {
		const struct group *group = cell_at(counter, cpu)->group;
		bool may_come = term->part->hybrid && !site_in_use(counter->target, cpu);

		if (!term_reaches(term, cpu) && !may_come)
			set_token(ledger, cpu, counter->column - 1, TALLY_TOKEN_ABSENT);
		else if (ledger->table->cpus[cpu].columns[counter->column - 1].token <= TALLY_TOKEN_BROKEN)
			tally_ledger_follow(counter, cpu, group && group->state != GROUP_PAUSED);
	}
}

void tally_ledger_use(struct tally_ledger *ledger, struct tally_watch *const *watches, size_t n,
		      const struct tally_cpuset *excluded)
{
	for (size_t cpu = 0; cpu < ledger->table->n_cpus; cpu++) {
		struct tally_table_cpu *state = &ledger->table->cpus[cpu];
		bool ignored = tally_cpuset_has(excluded, (int)cpu);

		state->ignored = ignored;
		if (ignored)
			state->cgroup = state->row = 0;
	}
	for (size_t column = 0; column < ledger->table->n_columns; column++)
		if (ledger->columns[column].counter &&
		    !is_used(ledger->columns[column].counter, watches, n, NULL))
			free_column(ledger, column);
	for (size_t w = 0; w < n; w++) {
		for (const struct term *term = watches[w]->terms;
		     term < watches[w]->terms + watches[w]->n_terms; term++) {
			if (term->counter->column == 0)
				give_column(ledger, term->counter);
			set_tokens(ledger, term);
		}
	}
}

int tally_ledger_new(struct tally_engine *engine, size_t n_columns, struct tally_ledger **out,
		     struct tally_err *err)
{
	size_t n_cpus = TALLY_MAX((size_t)TALLY_MAX(sysconf(_SC_NPROCESSORS_CONF), 1), engine->cpu_limit);

	if (!engine->ctx->kernel->read_many)
		return tally_fail(err, -ENOSYS, "this kernel runs no BPF programs");

	struct tally_ledger *ledger = calloc(1, sizeof(*ledger));

	if (!ledger)
		return tally_no_memory(err);

	int rc = tally_table_new(TALLY_MIN(n_cpus, TALLY_MAX_CPUS), n_columns, &ledger->table, err);

	if (rc < 0) {
		free(ledger);
		return rc;
	}
	ledger->engine = engine;
	top_up_spare_rows(ledger);
	*out = engine->ledger = ledger;
	return 0;
}

void tally_ledger_free(struct tally_ledger *ledger)
{
	if (!ledger)
		return;

	struct tally_bpf_item *flush = &ledger->table->items[TALLY_TABLE_FLUSH];

	for (size_t column = 0; column < ledger->table->n_columns; column++)
		if (ledger->columns[column].counter)
			ledger->columns[column].counter->column = 0;
	ledger->engine->ctx->kernel->close(ledger->engine->ctx->kernel,
					   flush->fd); /* batched reads know it */
	flush->fd = -1;
	ledger->engine->ledger = NULL;
	tally_table_free(ledger->table);
	free(ledger);
}
