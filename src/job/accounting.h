/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Counts for cgroups with no counters of their own: the ledger credits them with the system's. It hears of
 * each cgroup from the kernel, so it finds them too, and misses none that comes and goes while the agent is
 * not looking.
 */

#include "job/cgroup.h"
#include "job/finder.h"

struct tally_accounting;

/*
 * Makes *accounting follow the setting's config, and creates it if it is NULL. A failure says why cgroups
 * cannot be accounted for so; then free it. -E2BIG if only a new one would have room for the events. setting
 * and ops must outlive it.
 */
MUST_CHECK int tally_accounting_configure(struct tally_accounting **accounting,
					  struct tally_cgroup_setting *setting,
					  const struct tally_finder_ops *ops, void *data,
					  struct tally_err *err);
void tally_accounting_free(struct tally_accounting *accounting); /* calls nothing; NULL is fine */

int tally_accounting_fd(const struct tally_accounting *accounting);
/* When that is readable, and after configuring. False if it ran out of time. */
bool tally_accounting_work(struct tally_accounting *accounting, uint64_t deadline_ns);
struct tally_finder_stats tally_accounting_stats(const struct tally_accounting *accounting);

/* A fetch is: want, tally_engine_read(), and then publish, which brings the cgroups' counts up to date. */
void tally_accounting_want(struct tally_accounting *accounting, uint64_t max_age_ns);
void tally_accounting_publish(struct tally_accounting *accounting);
