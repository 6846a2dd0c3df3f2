/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What is worked out from a report's rows: ratios, metrics and imbalance. Every format prints these. */

#include "cli/stat/sums.h"

struct stat_figure {
	size_t place; /* STAT_ALL_PLACES for the sum over all, also if there is only one */
	const char *name;
	struct tally_quantity result;  /* a metric's is in its unit, and may be absent */
	const struct stat_row *beside; /* the row that it is about; may be NULL */

	/* A ratio has these. */
	const struct tally_ratio *formula;
	const struct stat_series *runs; /* its value in each repeat; may be NULL */

	/* A metric has these. */
	const struct stat_metric *metric;
	double past_threshold; /* 1, 0 or NAN */
	const char *reason;    /* why it is absent */
};

struct stat_results {
	stat_row_list rows;
	TALLY_LIST(struct stat_figure) figures; /* by place, and those of all places last */
	TALLY_LIST(size_t) firsts;		/* for each place, its first figure */
};

struct stat_results stat_results_of(const struct stat_session *session, const struct stat_report *report);
void stat_results_free(struct stat_results *results);
/* The figures beside a row. Start with NULL. */
const struct stat_figure *stat_next_beside(const struct stat_results *results, const struct stat_row *row,
					   const struct stat_figure *after);
/* As people read it: a percentage, or GHz. */
double stat_figure_shown(const struct stat_figure *figure);

/* Once every pass of a repeat is done: keeps that repeat's ratios. */
void stat_record_ratios(struct stat_session *session);

/* How unevenly threads share an event. */
struct stat_imbalance {
	const struct stat_event *event;
	const struct stat_row *most;
	struct stat_series threads;
	double ratio; /* of the maximum to the mean */
};

/* Moves on to the next event that has one. Start with all zeros. */
bool stat_next_imbalance(const struct stat_session *session, const struct stat_report *report,
			 struct stat_imbalance *imbalance);
