/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What instance labels say about CPUs and jobs. */

#include "cli/client.h"
#include "cli/top/series.h"

/* Adds the CPUs that a per-CPU series has values for, and keeps the list in the frame's order. */
MUST_CHECK int top_place_cpus(top_cpus *cpus, struct cli_client *client, struct top_series *series,
			      const struct cli_metric *metric);

/* Adds the jobs that have a value in metric and are not in the frame yet. */
MUST_CHECK int top_place_jobs(struct top_frame *frame, struct cli_client *client,
			      const struct cli_metric *metric);
