/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Learns what each archive holds from its metadata, so that only those that matter need be read. */

#include "cli/report/query.h"

enum report_relevance {
	REPORT_USELESS,
	REPORT_UNLIKELY, /* no cgroup's path shows the job's ID, but tally.job.id might */
	REPORT_RELEVANT,
};

struct report_archive {
	const char *path, *host; /* from query->texts */
	double first, last;	 /* last is known only with -S or -T */
	enum report_relevance relevance;
};

typedef TALLY_LIST(struct report_archive) report_archives;

/* The archives at query->paths that open and have a sample, by host and then time. */
MUST_CHECK int report_survey(struct report_query *query, report_archives *out, struct tally_err *err);
