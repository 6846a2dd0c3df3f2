/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/attached_file.h"

#include "base/state_file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

static MUST_CHECK int parse_line(void *data, char *rest)
{
	uint32_t pid, uid, gid;
	uint64_t start_ticks;

	if (!tally_field_u32(&rest, INT_MAX, &pid) || pid == 0 || !tally_field_u64(&rest, &start_ticks) ||
	    !tally_field_u32(&rest, UINT32_MAX, &uid) || !tally_field_u32(&rest, UINT32_MAX, &gid) || rest)
		return -EINVAL;
	return tally_list_push((tally_attachment_list *)data,
			       (struct tally_attachment){ (pid_t)pid, start_ticks, { uid, gid } });
}

static const struct tally_state_format format = { "pmtally-attached ", " ", "\n", NULL, 0600, parse_line };

int tally_attachments_load(const char *path, const char *boot_id, tally_attachment_list *out,
			   struct tally_err *err)
{
	struct tally_state_file state = { 0 };

	*out = (tally_attachment_list){ 0 };

	int rc = boot_id[0] ? tally_state_file_load(&format, path, boot_id, out, &state, err) : 0;

	free(state.text);
	return rc;
}

int tally_attachments_save(const struct tally_processes *processes, const char *path, const char *boot_id,
			   struct tally_err *err)
{
	struct tally_buf text = { 0 };

	tally_state_file_begin(&format, boot_id, &text);
	for (size_t i = 0; i < tally_processes_size(processes); i++) {
		const struct tally_process *process = tally_processes_at(processes, i);

		for (size_t a = 0; a < process->attachers.n && !process->job.ended_ns; a++)
			tally_buf_printf(&text, "%d %" PRIu64 " %u %u\n", process->proc.pid,
					 process->proc.start_ticks, process->attachers.items[a].uid,
					 process->attachers.items[a].gid);
	}
	return tally_state_file_save(&format, path, &text, err);
}

/* A process that has ended is no failure. */
static MUST_CHECK int attach_again(struct tally_processes *processes, struct tally_attachment attachment,
				   struct tally_err *err)
{
	size_t n_before = tally_processes_size(processes);
	struct tally_pid_handle proc;
	int rc = tally_pid_handle_open(attachment.pid, &proc, err);

	if (rc < 0)
		return rc == -ESRCH ? 0 : rc;
	if (proc.start_ticks == attachment.start_ticks)
		rc = tally_processes_attach(processes, attachment.user,
					    &(tally_pids){ .items = &attachment.pid, .n = 1 }, err);
	if (tally_processes_size(processes) > n_before)
		tally_job_note(&tally_processes_at(processes, n_before)->job.missed,
			       "the agent restarted, and its counts began again from 0");
	tally_pid_handle_close(&proc);
	return rc == -ESRCH ? 0 : rc;
}

int tally_attachments_restore(struct tally_processes *processes, const char *path, const char *boot_id,
			      struct tally_err *err)
{
	tally_attachment_list saved;
	struct tally_err why;
	int rc = tally_attachments_load(path, boot_id, &saved, err);

	for (size_t i = 0; i < saved.n; i++)
		if (attach_again(processes, saved.items[i], &why) < 0 && rc == 0)
			rc = tally_fail(err, why.code, "cannot attach again after the restart: %s", why.text);
	free(saved.items);
	return rc;
}
