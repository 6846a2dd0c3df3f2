/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A job is the runs that belong together, across its nodes. */

#include "cli/report/query.h"

/* It borrows the query's runs. One node of a job is a job too. */
struct report_job {
	const struct report_run *runs; /* by node, then start */
	size_t n_runs, n_nodes;
	const char *id;		      /* else the cgroup; "" for whole nodes */
	const char *scheduler, *user; /* "" if unknown */
	double uid;
	double start, end;
	bool has_ended;
	unsigned flaws;
};

typedef TALLY_LIST(struct report_job) report_jobs;

/* Reorders query->runs, and appends the jobs in its span that ran on any of its nodes. */
void report_join(struct report_query *query, report_jobs *out);
/* Steps through the nodes. Start with *node all zeros. */
bool report_next_node(const struct report_job *job, struct report_job *node);
/* Such as "n1, n2 and 5 more", of the nodes that have one of `flaws`; of all if that is 0. */
void report_name_nodes(const struct report_job *job, unsigned flaws, struct tally_buf *out);
/* A sentence for each of `flaws` that it has, with `separator` between them. */
void report_explain(const struct report_job *job, unsigned flaws, const char *separator,
		    struct tally_buf *out);
