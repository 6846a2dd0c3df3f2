/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * One connection's view of the demands. It keeps the zero that its user had when it first fetched each event,
 * so its values never fall, and it holds what it has fetched until it is freed.
 */

#include "base/buf.h"
#include "demand/ondemand.h"

struct tally_reader;

/* NULL if memory ran out. Free every reader before its set. */
struct tally_reader *tally_reader_new(struct tally_ondemand *ondemand, uid_t uid);
void tally_reader_free(struct tally_reader *reader);

/*
 * Begins a fetch: starts what is not running and asks for a read. Call tally_engine_read(), then take the
 * values. A demand may be given twice. Nothing is allocated for those that the reader already holds. 0 or
 * -ENOMEM.
 */
MUST_CHECK int tally_reader_want(struct tally_reader *reader, struct tally_demand *const *demands, size_t n,
				 uint64_t max_age_ns);
/* -ENODATA if there is no value; the status says why. */
MUST_CHECK int tally_reader_total(const struct tally_reader *reader, struct tally_demand *demand,
				  uint64_t *out);
/* As tally_watch_samples(); only `cpu` and `count` are set. */
size_t tally_reader_samples(const struct tally_reader *reader, struct tally_demand *demand,
			    struct tally_sample *out);

/* The watch behind a demand, to have it read for its status. NULL while nobody holds it. */
struct tally_watch *tally_demand_watch(const struct tally_demand *demand);

struct tally_demand_status {
	const char *state; /* tally_state_name(), "lapsed" or "idle" */
	char reason[768];
	double duty;	   /* NAN while not counting */
	uint64_t since_ns; /* start of unbroken counting for this user; 0 while not counting */
	uint32_t gaps;	   /* since the zero: 0 means that the value is whole */
};

void tally_reader_status(const struct tally_reader *reader, const struct tally_demand *demand,
			 struct tally_demand_status *out);
/* One line. Root sees every user; others see their own holds, and how many users have more. */
void tally_reader_holders(const struct tally_reader *reader, const struct tally_demand *demand,
			  struct tally_buf *out);
/* For papi.control.status: why the user's last store failed, and what is counting. */
void tally_reader_summary(const struct tally_reader *reader, struct tally_buf *out);
