/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Keeps attachments across a restart of the agent, in the file that docs/jobs.md describes. */

#include "job/process_list.h"

struct tally_attachment {
	pid_t pid;
	uint64_t start_ticks;
	struct tally_attacher user;
};

typedef TALLY_LIST(struct tally_attachment) tally_attachment_list;

/* As tally_state_file_load(). The caller frees *out, which has the sound lines even after a failure. */
MUST_CHECK int tally_attachments_load(const char *path, const char *boot_id, tally_attachment_list *out,
				      struct tally_err *err);
MUST_CHECK int tally_attachments_save(const struct tally_processes *processes, const char *path,
				      const char *boot_id, struct tally_err *err);
/*
 * Attaches again to the processes that are still there, and marks their counts as incomplete. It goes on
 * after a failure, and returns the first.
 */
MUST_CHECK int tally_attachments_restore(struct tally_processes *processes, const char *path,
					 const char *boot_id, struct tally_err *err);
