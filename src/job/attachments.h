/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Keeps attachments across a restart of the agent, in the file that docs/jobs.md describes. */

#include "job/processes.h"

int tally_attachments_save(const struct tally_processes *processes, const char *path, const char *boot_id,
			   struct tally_err *err);
/*
 * Attaches again to the processes that are still there, and marks their counts as incomplete. A missing file
 * and one from another boot are fine; a bad line ends it with -EINVAL.
 */
int tally_attachments_restore(struct tally_processes *processes, const char *path, const char *boot_id,
			      struct tally_err *err);
