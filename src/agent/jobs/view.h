/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The metrics that cgroups and processes have alike: counts, and the facts that qualify them. */

#include "agent/metric.h"
#include "job/job.h"

struct job_view {
	struct agent *agent;
	struct agent_indom *indom;
	void *data;
	size_t (*size)(void *data);
	/* NULL if this client does not see it. */
	const struct tally_job *(*at)(void *data, size_t index, const struct agent_client *client);
	void (*refresh)(void *data); /* before a fetch or a listing; may be NULL */

	/* False if the jobs have watches of their own, which are then wanted one by one. May be NULL. */
	bool (*want_all)(void *data, uint64_t max_age_ns);

	uint64_t refreshed_for, gathered_for; /* a fetch's serial, plus 1 */
	/* Shallow copies of the jobs that this fetch shows, side by side: each count goes through them all.
	 */
	TALLY_LIST(struct tally_job) shown;
	struct tally_buf text;
};

void job_view_clear(struct job_view *view);

/* An agent_indom_ops.list, with the view as its data. */
void job_view_list(void *data, const struct agent_client *client, struct agent_instances *out);

/* Asks for a read of the counts with this leaf, or with NULL of all. */
void job_view_want(struct job_view *view, const struct agent_fetch *fetch, const char *leaf);

/* Adds BRANCH.state, .reason, .complete, .dutycycle, .since and .ended. */
MUST_CHECK int job_view_add_facts(struct job_view *view, const char *branch, bool restricted,
				  struct tally_err *err);
/* Adds BRANCH.LEAF for the counts with that leaf. The caller fills in the type, the units, help and flags. */
const struct agent_metric *job_view_add_count(struct job_view *view, const char *branch, const char *leaf,
					      struct agent_metric metric);
/* Gives tally.event.* the worst of a count's running jobs, or the state and reason given here if it has none.
 */
void job_view_explain(struct job_view *view, const struct agent_metric *count, struct agent_fetch *fetch,
		      const char *state, const char *reason);
