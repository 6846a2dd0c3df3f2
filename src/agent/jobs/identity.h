/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Whose job a cgroup is, and where it runs: tally.job.id and its like, and the same as labels. */

#include "agent/jobs/view.h"
#include "job/cgroups.h"

/* All take a view whose data is a pointer to the cgroups, which may be NULL. */
static inline struct tally_cgroups *job_view_cgroups(const struct job_view *view)
{
	return *(struct tally_cgroups **)view->data;
}

MUST_CHECK int job_by_id_add(struct job_view *view, bool restricted, struct tally_err *err);
MUST_CHECK int job_identity_add_metrics(struct job_view *view, bool restricted, struct tally_err *err);
void job_identity_label(void *view, int instance, struct tally_buf *out);
/* Has the names of new owners looked up, so that the first fetch finds them. */
void job_identity_name_users(const struct job_view *view);
