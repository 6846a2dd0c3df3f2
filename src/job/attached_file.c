/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/attached_file.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define HEADER "pmtally-attached 1 "
#define MAX_FILE ((size_t)4 << 20)

enum field {
	PID,
	START_TICKS,
	UID,
	GID,
	N_FIELDS
};

int tally_attachments_save(const struct tally_processes *processes, const char *path, const char *boot_id,
			   struct tally_err *err)
{
	struct tally_buf text = { 0 };

	tally_buf_printf(&text, HEADER "%s\n", boot_id);
	for (size_t i = 0; i < tally_processes_size(processes); i++) {
		const struct tally_process *process = tally_processes_at(processes, i);

		for (size_t a = 0; a < process->attachers.n && !process->job.ended_ns; a++)
			tally_buf_printf(&text, "%d %" PRIu64 " %u %u\n", process->proc.pid,
					 process->proc.start_ticks, process->attachers.items[a].uid,
					 process->attachers.items[a].gid);
	}

	int rc = text.failed ? tally_no_memory(err)
			     : tally_file_replace_unsynced(path, text.text, text.length, 0600, err);

	tally_buf_free(&text);
	return rc;
}

static bool parse_line(char *line, struct tally_attachment *out)
{
	uint64_t fields[N_FIELDS];

	for (size_t i = 0; i < N_FIELDS; i++)
		if (!line || tally_parse_u64(strsep(&line, " "), &fields[i]) < 0)
			return false;
	*out = (struct tally_attachment){ (pid_t)fields[PID],
					  fields[START_TICKS],
					  { (uid_t)fields[UID], (gid_t)fields[GID] } };
	return !line && fields[PID] > 0 && fields[PID] <= INT_MAX && fields[UID] <= UINT32_MAX &&
	       fields[GID] <= UINT32_MAX;
}

int tally_attachments_parse(const char *origin, char *text, const char *boot_id, tally_attachment_list *out,
			    struct tally_err *err)
{
	char *line = tally_next_line(&text);
	struct tally_attachment attachment;

	*out = (tally_attachment_list){ 0 };
	if (!line || !tally_starts_with(line, HEADER))
		return tally_fail(err, -EINVAL,
				  "%s:1: this is not version 1 of the list of attached processes", origin);
	if (!boot_id[0] || strcmp(line + strlen(HEADER), boot_id) != 0)
		return 0;
	for (unsigned number = 2; (line = tally_next_line(&text)); number++) {
		if (!line[0])
			continue;
		if (!parse_line(line, &attachment))
			return tally_fail(err, -EINVAL,
					  "%s:%u: expected a PID, a start time, a uid and a gid", origin,
					  number);
		if (tally_list_push(out, attachment) < 0)
			return tally_no_memory(err);
	}
	return 0;
}

static void attach_again(struct tally_processes *processes, struct tally_attachment attachment)
{
	size_t n_before = tally_processes_size(processes);
	struct tally_pid_handle proc;
	struct tally_err err;

	if (tally_pid_handle_open(attachment.pid, &proc, NULL) < 0)
		return;
	if (proc.start_ticks == attachment.start_ticks)
		tally_ignore(tally_processes_attach(processes, attachment.user,
						    &(tally_pids){ .items = &attachment.pid, .n = 1 }, &err));
	if (tally_processes_size(processes) > n_before)
		tally_job_note(&tally_processes_at(processes, n_before)->job.missed,
			       "the agent restarted, and its counts began again from 0");
	tally_pid_handle_close(&proc);
}

int tally_attachments_restore(struct tally_processes *processes, const char *path, const char *boot_id,
			      struct tally_err *err)
{
	tally_attachment_list saved;
	char *text;
	int rc = tally_text_load(path, MAX_FILE, &text, err);

	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	rc = tally_attachments_parse(path, text, boot_id, &saved, err);
	for (size_t i = 0; i < saved.n; i++)
		attach_again(processes, saved.items[i]);
	free(saved.items);
	free(text);
	return rc;
}
