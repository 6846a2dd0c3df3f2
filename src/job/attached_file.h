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

/* Cuts up text. The lines before a bad one are in *out, which the caller frees; a file from another boot has
 * none. */
MUST_CHECK int tally_attachments_parse(const char *origin, char *text, const char *boot_id,
				       tally_attachment_list *out, struct tally_err *err);

MUST_CHECK int tally_attachments_save(const struct tally_processes *processes, const char *path,
				      const char *boot_id, struct tally_err *err);
/*
 * Attaches again to the processes that are still there, and marks their counts as incomplete. A missing file
 * and one from another boot are fine; a bad line ends it with -EINVAL.
 */
MUST_CHECK int tally_attachments_restore(struct tally_processes *processes, const char *path,
					 const char *boot_id, struct tally_err *err);
