/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Runs numbered tasks on all CPUs. The workers are processes: libpcp has locks that threads would queue at,
 * and an archive that crashes it then costs only one task.
 */

#include "base/buf.h"

struct report_tasks {
	size_t n;
	const char *progress; /* such as "Reading nodes", for a terminal on stderr */
	void (*work)(void *data, size_t task, struct tally_buf *out); /* in a worker */
	/* In the caller, in any order. bytes is NULL if the worker died. */
	void (*take)(void *data, size_t task, const char *bytes, size_t length);
	void *data;
};

MUST_CHECK int report_run_tasks(const struct report_tasks *tasks, struct tally_err *err);
