/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Learns what each archive holds from its metadata, so that only those that matter need be read. */

#include "cli/report/query.h"

enum report_relevance {
	REPORT_USELESS,
	REPORT_UNLIKELY, /* it has jobs, and its metadata does not name this one */
	REPORT_RELEVANT,
};

struct report_archive {
	const char *path, *host; /* from query->texts */
	double first, last;	 /* last is known only with -S or -T */
	enum report_relevance relevance;
	bool has_ids; /* tally.job.id, which release 1.0 lacks */
};

typedef TALLY_LIST(struct report_archive) report_archives;

/* The archives at query->paths that open and have a sample, by host and then time. */
MUST_CHECK int report_survey(struct report_query *query, report_archives *out, struct tally_err *err);
/*
 * Release 1.0 uses a cgroup's number again after a reboot, which hides the earlier cgroup from the survey.
 * This looks in its archives for the cgroups of query->runs by name. 1 if any became relevant, else 0.
 */
MUST_CHECK int report_survey_again(const struct report_query *query, const report_archives *all,
				   struct tally_err *err);
