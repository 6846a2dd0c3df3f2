/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/array.h"
#include "base/pcp_compat.h"

#include <stdbool.h>

struct cli_value {
	int instance;  /* -1 if the metric has no instances */
	char *name;    /* the instance's, else "" */
	double number; /* NAN for a string */
	uint64_t bits; /* an integer in full, which a double cannot hold */
	char *text;    /* a string as it was sent, so not yet safe to print; NULL for a number */
};

/* Start with { .name = "..." }. Release with cli_metrics_free(). */
struct cli_metric {
	const char *name;
	double time; /* of the values, in seconds since the epoch; 0 before the first */
	pmDesc desc;
	bool known;			     /* the source has this name, and desc is filled */
	bool ignored;			     /* the caller now wants only its time, and no values */
	int code;			     /* 0, or PCP's reason for having no values, for pmErrStr() */
	int position;			     /* in the last result that had it */
	unsigned n_namings;		     /* while it stays the same, so do the instances' names */
	TALLY_LIST(struct cli_value) values; /* by rising instance */
};

/*
 * Gives the metrics that are in result its values, named from PCP's current context. Unless must_name, the
 * names stay if every metric has the instances that it had. 0 or -ENOMEM.
 */
MUST_CHECK int cli_metrics_take(struct cli_metric *metrics, size_t n, const pmResult *result, bool must_name);
void cli_metric_clear(struct cli_metric *metric);	     /* leaves it without values */
void cli_metrics_free(struct cli_metric *metrics, size_t n); /* their values, not the array */

/* NULL if there is no such value. */
const struct cli_value *cli_metric_value(const struct cli_metric *metric, int instance);
const struct cli_value *cli_metric_named(const struct cli_metric *metric, const char *instance_name);
/* The first value, for metrics without instances: NAN or NULL if there is none. */
double cli_metric_number(const struct cli_metric *metric);
const char *cli_metric_text(const struct cli_metric *metric);
