/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/identity.h"

#include "base/file.h"
#include "base/text.h"
#include "job/pid_handle.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES (1 << 20)
#define JOB_AD_VARIABLE "_CONDOR_JOB_AD="

bool tally_slurmstepd_job(const char *title, char *id, size_t size)
{
	char number[11], after;

	return sscanf(title, "slurmstepd: [%10[0-9]%c", number, &after) == 2 && after == '.' &&
	       snprintf(id, size, "%s", number) > 0;
}

bool tally_job_ad_job(const char *ad, char *id, size_t size)
{
	char cluster[11] = "", process[11] = "", line[64];

	for (const char *at = ad, *end; *at; at = end + (*end == '\n')) {
		end = strchrnul(at, '\n');
		snprintf(line, sizeof(line), "%.*s", (int)TALLY_MIN(end - at, 63), at);
		if (sscanf(line, "ClusterId = %10[0-9]", cluster) != 1)
			sscanf(line, "ProcId = %10[0-9]", process);
	}
	return cluster[0] && process[0] && snprintf(id, size, "%s.%s", cluster, process) > 0;
}

/* The job chooses this path, so it must name nothing that an open could set off or hang on. */
static bool read_job_ad(const struct tally_pid_handle *process, const char *path, char *id, size_t size)
{
	AUTO_FREE char *ad = NULL;
	char name[PATH_MAX];
	struct stat file;

	if (path[0] != '/' || strcmp(strrchr(path, '/'), "/.job.ad") != 0)
		return false;
	snprintf(name, sizeof(name), "root%s", path);

	AUTO_CLOSE int fd = openat(process->dir_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
	return fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
	       tally_file_read(AT_FDCWD, name, MAX_FILE_BYTES, &ad, NULL, NULL) == 0 &&
	       tally_job_ad_job(ad, id, size);
}

static bool find_id(const struct tally_pid_handle *process, uid_t uid, unsigned options, char *id,
		    size_t size)
{
	AUTO_FREE char *text = NULL;
	size_t length;

	if (options & TALLY_ID_FROM_SLURMSTEPD) /* a job's own processes can give themselves any title */
		return uid == 0 &&
		       tally_file_read(process->dir_fd, "cmdline", MAX_FILE_BYTES, &text, NULL, NULL) == 0 &&
		       tally_slurmstepd_job(text, id, size);
	if (tally_file_read(process->dir_fd, "environ", MAX_FILE_BYTES, &text, &length, NULL) < 0)
		return false;
	for (const char *variable = text; variable < text + length; variable += strlen(variable) + 1)
		if (tally_starts_with(variable, JOB_AD_VARIABLE))
			return read_job_ad(process, variable + strlen(JOB_AD_VARIABLE), id, size);
	return false;
}

static bool lacks_id(const struct tally_labels *labels)
{
	return !labels->job_id[0] &&
	       (labels->layout_options & (TALLY_ID_FROM_SLURMSTEPD | TALLY_ID_FROM_JOB_AD));
}

bool tally_identity_is_incomplete(const struct tally_labels *labels)
{
	return labels->scheduler[0] && (!labels->has_uid || lacks_id(labels));
}

static bool ask_process(pid_t pid, void *data)
{
	struct tally_labels *labels = data;
	struct tally_tracer tracer = { 0 };
	struct tally_pid_handle process;
	char id[sizeof(labels->job_id)];

	if (tally_pid_handle_open(pid, &process, NULL) < 0)
		return false;
	if (tally_pid_handle_tracer(&process, &tracer) == 0) {
		if (!labels->has_uid && tracer.uid != 0) {
			labels->has_uid = true;
			labels->uid = tracer.uid;
		}
		if (lacks_id(labels) && find_id(&process, tracer.uid, labels->layout_options, id, sizeof(id)))
			tally_labels_set_job_id(labels, id);
	}
	tally_pid_handle_close(&process);
	return !tally_identity_is_incomplete(labels);
}

void tally_identity_look(struct tally_labels *labels, const struct tally_cgroupfs *fs, const char *path)
{
	char job[PATH_MAX];

	snprintf(job, sizeof(job), "%.*s",
		 (int)(labels->job_path_length ? labels->job_path_length : PATH_MAX), path);
	tally_ignore(
		tally_cgroupfs_search(fs, job, ask_process, labels)); /* what it cannot find stays unknown */
}
