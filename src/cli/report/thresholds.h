/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* When a report has something to say, from thresholds.conf. docs/reports.md has the format. */

#include "base/ctx.h"

enum report_threshold {
	REPORT_SHORTEST_RUN,
	REPORT_IDLE_CPU_USE,
	REPORT_BEHIND_MEDIAN,
	REPORT_MEMORY_BACKEND_BOUND,
	REPORT_MEMORY_IPC,
	REPORT_MEMORY_BYTES_PER_CYCLE,
	REPORT_MEMORY_MPKI,
	REPORT_VECTOR_LEAST,
	REPORT_VECTOR_SCALAR,
	REPORT_FRONTEND_BOUND,
	REPORT_BAD_SPECULATION,
	REPORT_PEAK_FLOPS,
	REPORT_PEAK_BANDWIDTH,
	REPORT_N_THRESHOLDS
};

/* NAN is a threshold that is off. */
struct report_thresholds {
	double values[REPORT_N_THRESHOLDS];
};

/* Cuts up text, which is clean, and changes the thresholds that it names. A failure changes none. */
MUST_CHECK int report_thresholds_parse(const char *origin, char *text, struct report_thresholds *thresholds,
				       struct tally_err *err);
/* Reads each thresholds.conf on the data path, where an earlier one wins. It logs and skips bad ones. */
void report_thresholds_load(const struct tally_ctx *ctx, const char *data_path,
			    struct report_thresholds *out);
