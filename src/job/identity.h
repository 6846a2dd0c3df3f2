/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What only a job's processes can tell of it: whose it is, and under some schedulers its ID. */

#include "job/cgroupfs.h"
#include "job/labels.h"

/* Whether it is a job that still lacks one of them. */
bool tally_identity_is_incomplete(const struct tally_labels *labels);
void tally_identity_look(struct tally_labels *labels, const struct tally_cgroupfs *fs, const char *path);

/* The ID in a slurmstepd's title, such as "slurmstepd: [42.0]", and in HTCondor's job ad. False if there is
 * none. */
bool tally_slurmstepd_job(const char *title, char *id, size_t size);
bool tally_job_ad_job(const char *ad, char *id, size_t size);
