/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "config/config.h"

/* Lines and columns count from 1, columns in characters. All zeros stands for the whole file. */
struct tally_position {
	unsigned line, column;
};

/* Collects a config's diagnostics. Running out of memory is remembered, so check once, at the end. */
struct tally_report {
	struct tally_config *config;
	bool out_of_memory;
};

void tally_report(struct tally_report *report, enum tally_severity severity, struct tally_position at,
		  const char *format, ...) TALLY_PRINTF(4, 5);

/* Puts the diagnostics in the order of the file. 0 or -ENOMEM. */
MUST_CHECK int tally_report_finish(struct tally_report *report);

/* These give their argument, having noted whether it shows that memory ran out. */
void *tally_report_allocated(struct tally_report *report, void *pointer);
MUST_CHECK int tally_report_result(struct tally_report *report, int rc);
