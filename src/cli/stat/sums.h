/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Sums rows over places, and only then divides. */

#include "cli/stat/stat.h"

/* The rows that a ratio is worked out from. */
struct stat_view {
	const struct stat_session *session;
	const struct stat_report *report;
	size_t place;
	bool is_wide; /* other places count too, if they have some of the CPUs */
	bool is_last; /* of the last run, not the mean */
};

struct tally_quantity stat_ratio_value(struct stat_view view, const struct tally_binding *binding);
/* An event's mean in one place or all, in its unit. Absent unless every row of it is sound. */
struct tally_quantity stat_sum(const struct stat_report *report, size_t place,
			       const struct stat_event *entry);
