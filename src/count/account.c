/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns what the ledger's rows gain into a cgroup's counts, scaled interval by interval as the system's are.
 */

#include "count/ledger_internal.h"

#include <math.h>

#define WINDOW_NS (2 * TALLY_SECOND) /* of the recent duty cycle */
#define LONGEST_WAIT_NS TALLY_SECOND /* off the PMU, that scaling may make up for */

struct column_sum {
	unsigned epoch; /* of the column */
	bool late, interrupted;
	uint64_t total;
	double fraction;
	uint64_t unscaled; /* counted in `pending`, in which the counter has not run yet */
	struct times pending, recent, life;
};

int tally_account_init(struct tally_account *account, const struct tally_ledger *ledger, uint32_t row)
{
	*account = (struct tally_account){ .row = row, .changed = true };
	account->sums = tally_array_new(ledger->table->n_columns, sizeof(*account->sums));
	return account->sums ? 0 : -ENOMEM;
}

void tally_account_clear(struct tally_account *account)
{
	free(account->sums);
}

static void add_times(struct times *sum, struct times more)
{
	sum->enabled_ns += more.enabled_ns;
	sum->running_ns += more.running_ns;
}

static void credit(struct column_sum *sum, const union tally_table_cell *gain)
{
	struct times times = { gain->enabled_ns,
			       gain->enabled_ns - TALLY_MIN(gain->waited_ns, gain->enabled_ns) };

	if (sum->recent.enabled_ns > WINDOW_NS)
		sum->recent = (struct times){ sum->recent.enabled_ns / 2, sum->recent.running_ns / 2 };
	add_times(&sum->recent, times);
	add_times(&sum->life, times);
	add_times(&sum->pending, times);
	sum->unscaled += gain->count;
	sum->interrupted |= gain->lost_ns > 0;
	if (sum->pending.running_ns == 0 && sum->pending.enabled_ns > 0 &&
	    sum->pending.enabled_ns < LONGEST_WAIT_NS)
		return;
	if (sum->pending.running_ns == 0)
		sum->interrupted |= sum->pending.enabled_ns > 0;
	else
		sum->fraction += (double)sum->unscaled *
				 (double)(sum->pending.enabled_ns - sum->pending.running_ns) /
				 (double)sum->pending.running_ns;
	sum->total += sum->unscaled + (uint64_t)sum->fraction;
	sum->fraction -= trunc(sum->fraction);
	sum->unscaled = 0;
	sum->pending = (struct times){ 0 };
}

static uint64_t empty(uint64_t *number)
{
	return __atomic_load_n(number, __ATOMIC_RELAXED) ? __atomic_exchange_n(number, 0, __ATOMIC_ACQUIRE)
							 : 0;
}

/* An account's sum for a column that has changed hands starts again. */
static struct column_sum sum_of(const struct tally_account *account, const struct tally_ledger *ledger,
				size_t column)
{
	unsigned epoch = ledger->columns[column].epoch;

	return account->sums[column].epoch == epoch
		       ? account->sums[column]
		       : (struct column_sum){ .epoch = epoch, .late = account->time_ns > 0 };
}

void tally_account_take(struct tally_account *account, struct tally_ledger *ledger, uint32_t row)
{
	union tally_table_cell *cells = row_at(ledger, row);
	uint64_t time_ns = empty(&cells->head.time_ns);

	for (size_t column = 0; time_ns > 0 && column < ledger->table->control->n_columns; column++) {
		union tally_table_cell *cell = &cells[1 + column], gain;

		/* In the opposite order to the program's, so that no wait comes without its time. */
		gain.lost_ns = empty(&cell->lost_ns);
		gain.waited_ns = empty(&cell->waited_ns);
		gain.enabled_ns = empty(&cell->enabled_ns);
		gain.count = empty(&cell->count);
		for (struct tally_account *to = account; to; to = to->parent) {
			to->sums[column] = sum_of(to, ledger, column);
			credit(&to->sums[column], &gain);
		}
	}
	for (struct tally_account *to = account; to && time_ns > 0; to = to->parent) {
		to->time_ns += time_ns;
		to->uid = to->uid ? to->uid : (uid_t)cells->head.uid;
		to->changed = true;
	}
}

void tally_account_collect(struct tally_account *account, struct tally_ledger *ledger)
{
	if (account->row && __atomic_load_n(&row_at(ledger, account->row)->head.time_ns, __ATOMIC_RELAXED))
		tally_account_take(account, ledger, account->row);
}

struct tally_credit tally_account_credit(const struct tally_account *account,
					 const struct tally_ledger *ledger, const struct tally_watch *watch,
					 bool final)
{
	struct tally_credit result = { .has_value = watch->n_terms > 0, .duty = 1 };
	bool ran = false;
	double real = 0;

	for (const struct term *term = watch->terms; term < watch->terms + watch->n_terms; term++) {
		struct column_sum sum = sum_of(account, ledger, term->counter->column - 1);
		struct times times = final ? sum.life : sum.recent;

		if (sum.life.enabled_ns > 0 && sum.life.running_ns == 0)
			result.has_value = false;
		else if (final && sum.pending.enabled_ns > 0) /* no later interval will make up for it */
			sum.total = (uint64_t)((double)sum.total * (double)sum.life.enabled_ns /
					       (double)(sum.life.enabled_ns - sum.pending.enabled_ns));
		if (times.enabled_ns > 0)
			result.duty = fmin(result.duty, (double)times.running_ns / (double)times.enabled_ns);
		ran |= sum.life.enabled_ns > 0;
		result.late |= sum.late;
		result.interrupted |= sum.interrupted;
		result.count += (uint64_t)(int64_t)term->part->weight * sum.total;
		real += term->part->weight * (double)sum.total;
	}
	if (!watch->whole || real < 0)
		result.count = real > 0 ? (uint64_t)real : 0;
	if (result.interrupted && !ran)
		result.has_value = false;
	return result;
}
