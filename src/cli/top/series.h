/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One counter metric, followed from sample to sample. */

#include "cli/client_metric.h"
#include "cli/top/frame.h"

struct top_reading {
	int instance;
	uint64_t name_hash; /* PCP may give an instance's number to another */
	uint64_t bits;
	double number;
};

/* All zeros, then top_series_describe(). Release with top_series_free(). */
struct top_series {
	struct top_measure measure; /* the latest rates */
	double factor;		    /* from the metric's units a second to the measure's */
	TALLY_LIST(struct top_reading) readings;
	double time;	   /* of the readings */
	double interval_s; /* that the rates cover */
	double gaps;	   /* tally.event.gaps at the readings; NAN if unknown */
	size_t n_placed;   /* how many instances it had when their labels were last read */
};

/* False if top has no use for the metric. */
bool top_series_describe(struct top_series *series, const struct cli_metric *metric);
void top_series_free(struct top_series *series);

/* Drops the readings of instances that have no value now, since a rate must not span a break. */
void top_series_drop_missing(struct top_series *series, const struct cli_metric *metric);
/* Works out the rates since the last call, and keeps the new readings. */
MUST_CHECK int top_series_advance(struct top_series *series, const struct cli_metric *metric);

/* The CPU, package or job that a value is for; -1 if its name does not say. */
int top_series_id(const struct top_series *series, const struct cli_value *value);
