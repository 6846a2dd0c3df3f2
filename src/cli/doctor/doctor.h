/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "config/config.h"

enum doctor_level {
	DOCTOR_OK,
	DOCTOR_SKIPPED, /* it does not apply, or an earlier finding prevents it */
	DOCTOR_WARNING, /* pmtally works, but counts less than it could */
	DOCTOR_PROBLEM,
};

struct doctor_finding {
	const char *check;
	enum doctor_level level;
	char found[1024], fix[1024]; /* fix is "" if there is nothing to do */
};

struct doctor {
	struct tally_ctx *ctx;
	const struct tally_machine *machine;
	struct tally_catalog *catalog;
	const char *config_path; /* as the user named it, or NULL */
	size_t n_findings, n_at_level[DOCTOR_PROBLEM + 1];
	struct doctor_finding findings[16];
};

/* Each check reports exactly once. */
void doctor_report(struct doctor *doctor, const char *check, enum doctor_level level, const char *format, ...)
	TALLY_PRINTF(4, 5);
void doctor_advise(struct doctor *doctor, const char *format, ...)
	TALLY_PRINTF(2, 3); /* the last finding's fix */

void doctor_check_machine(struct doctor *doctor); /* the kernel, the PMU and libpfm4 */
void doctor_check_service(struct doctor *doctor); /* pmcd, the agent, its config and pmlogger */

/* What the service's checks need from the config: the file is NULL for the default set. Free the result. */
struct tally_config *doctor_check_config(struct doctor *doctor, const char *file);
/* The most file descriptors that its system-wide events, or those of one job, need. 0 if all are refused. */
size_t doctor_descriptors(const struct tally_config *config, bool for_job);
void doctor_check_logger(struct doctor *doctor, const struct tally_config *config);
