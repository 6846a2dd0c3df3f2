/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* All that a report says about one job, and the forms in which it says it. */

#include "cli/report/figures.h"
#include "cli/report/thresholds.h"

struct report_node {
	const char *name;
	struct report_job job;
	struct report_figures figures;
};

/* Of a measure over the nodes. */
struct report_spread {
	const struct report_node *lowest, *highest; /* NULL unless two nodes have it */
	double least, median, most;
	double imbalance; /* 1 - mean / most: the part of the nodes' time that the busiest leaves unused */
};

struct report_finding {
	const char *kind, *title, *advice;
	char *evidence;
};

struct report {
	const struct report_query *query;
	const struct report_job *job;
	struct report_thresholds thresholds;
	struct report_formulas formulas;
	struct report_figures figures;
	TALLY_LIST(struct report_node) nodes;
	size_t n_samples;	  /* in the longest time line */
	enum report_measure work; /* that nodes are compared by */
	TALLY_LIST(struct report_finding) findings;
	cli_names notes; /* on how far to trust it */
};

struct report_row {
	const char *title;
	struct cli_figure figure;
};

typedef TALLY_LIST(struct report_row) report_rows;

/* The four top-down shares: the ratio's name, and a title. */
#define REPORT_N_SHARES 4
extern const char *const report_shares[REPORT_N_SHARES][2];

/* query and job must outlive it. */
void report_make(struct report *report, const struct tally_ctx *ctx, const struct report_query *query,
		 const struct report_job *job);
void report_free(struct report *report);
struct report_spread report_spread_of(const struct report *report, enum report_measure measure);
/* A node whose rate of work is below this is far behind. NAN if that cannot be told. */
double report_least_work(const struct report *report);
/* Whether any node has a value. */
bool report_has(const struct report *report, enum report_measure measure);
/* The totals, for people. Release with free(items). */
report_rows report_totals(const struct report *report);
/* Such as "Job 42 of alice". */
void report_title(const struct report *report, struct tally_buf *out);
/* Its nodes, CPUs and times, as a sentence. */
void report_subtitle(const struct report *report, struct tally_buf *out);

void report_find(struct report *report); /* findings.c */

/* json.c */
#define REPORT_JSON_VERSION 1
struct json_object *report_job_json(const struct report_job *job, const struct report_figures *figures);
struct json_object *report_problems_json(const struct report_query *query);
struct json_object *report_json(const struct report *report);

void report_print(const struct report *report);			       /* text.c */
void report_page(const struct report *report, struct tally_buf *page); /* page.c */
