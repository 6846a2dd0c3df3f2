/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/labels.h"

#include "base/buf.h"
#include "base/text.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define CONTAINER_ID_LENGTH 64

static bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length > suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

/* Whether part is a prefix, a 32-bit number and a suffix. */
static bool number_between(const char *part, const char *prefix, const char *suffix, uint32_t *out)
{
	if (!tally_starts_with(part, prefix))
		return false;

	const char *digits = part + strlen(prefix);
	size_t n = strspn(digits, DIGITS);
	unsigned long long number = strtoull(digits, NULL, 10);

	*out = (uint32_t)number;
	return n > 0 && number <= UINT32_MAX && strcmp(digits + n, suffix) == 0;
}

static void keep(char *label, size_t size, const char *text)
{
	if (!label[0] && strlen(text) < size)
		memcpy(label, text, strlen(text) + 1);
}

static void keep_uid(struct tally_labels *labels, uint32_t uid)
{
	if (!labels->has_uid)
		labels->uid = uid;
	labels->has_uid = true;
}

/* v1: /slurm[_NODE]/uid_U/job_J/step_S; v2: /system.slice/[NODE_]slurmstepd.scope/job_J/step_S */
static void read_slurm(const char *part, struct tally_labels *labels)
{
	uint32_t number;

	if (number_between(part, "uid_", "", &number))
		keep_uid(labels, number);
	else if (number_between(part, "job_", "", &number))
		keep(labels->slurm_job, sizeof(labels->slurm_job), part + strlen("job_"));
	else if (labels->slurm_job[0] && tally_starts_with(part, "step_"))
		keep(labels->slurm_step, sizeof(labels->slurm_step), part + strlen("step_"));
}

/* The innermost service or scope, else the innermost slice. */
static void read_unit(const char *part, struct tally_labels *labels)
{
	bool in_slice = !labels->unit[0] || ends_with(labels->unit, ".slice");
	uint32_t uid;

	if (ends_with(part, ".service") || ends_with(part, ".scope") ||
	    (in_slice && ends_with(part, ".slice"))) {
		labels->unit[0] = '\0';
		keep(labels->unit, sizeof(labels->unit), part);
	}
	if (number_between(part, "user-", ".slice", &uid))
		keep_uid(labels, uid);
}

/* Docker, containerd, CRI-O and Podman put 64 hexadecimal digits in the name, after '-' or ':' or alone.
 * Where containers are nested, the innermost counts. */
static void read_container(const char *part, struct tally_labels *labels)
{
	static const char lxc[] = "lxc.payload.";

	if (tally_starts_with(part, lxc) && strlen(part) < strlen(lxc) + sizeof(labels->container_id))
		snprintf(labels->container_id, sizeof(labels->container_id), "%s", part + strlen(lxc));
	if (strstr(part, "conmon")) /* that is the container's monitor */
		return;
	for (const char *at = part; *at; at++) {
		bool starts_word = at == part || at[-1] == '-' || at[-1] == ':';

		if (starts_word && strspn(at, DIGITS "abcdef") == CONTAINER_ID_LENGTH)
			memcpy(labels->container_id, at, CONTAINER_ID_LENGTH);
	}
}

void tally_labels_parse(const char *name, struct tally_labels *out)
{
	char copy[3 * PATH_MAX], *rest = copy;
	bool below_slurm = false, may_be_slurm = true;

	snprintf(copy, sizeof(copy), "%s", name);
	*out = (struct tally_labels){ 0 };
	for (const char *part; (part = strsep(&rest, "/"));) {
		if (below_slurm)
			read_slurm(part, out);
		read_unit(part, out);
		read_container(part, out);
		/* Users name the cgroups below their own slice, and must not pass them off as jobs. */
		may_be_slurm = may_be_slurm && strcmp(part, "user.slice") != 0;
		below_slurm = below_slurm || (may_be_slurm && strstr(part, "slurm"));
	}
}

void tally_labels_set_job_id(struct tally_labels *labels, const char *id)
{
	keep(labels->job_id, sizeof(labels->job_id), id);
	tally_make_printable(labels->job_id);
	if (strcmp(labels->scheduler, "slurm") == 0)
		keep(labels->slurm_job, sizeof(labels->slurm_job), labels->job_id);
}

void tally_labels_find_job(struct tally_labels *labels, const tally_layouts *layouts, const char *path)
{
	struct tally_layout_match match;
	char job[PATH_MAX], step[sizeof(labels->slurm_step)];

	snprintf(job, sizeof(job), "%s", path);
	while (job[0] && !tally_layouts_match(layouts, job, &match))
		*strrchr(job, '/') = '\0';
	if (!job[0]) { /* such as a site's own layout for Slurm, of which the path tells as much */
		keep(labels->scheduler, sizeof(labels->scheduler), labels->slurm_job[0] ? "slurm" : "");
		tally_labels_set_job_id(labels, labels->slurm_job);
		return;
	}
	keep(labels->scheduler, sizeof(labels->scheduler), match.layout->scheduler);
	labels->job_path_length = strlen(job);
	labels->layout_options = match.layout->options;
	labels->has_uid = match.has_uid; /* a slice that the job lies in is not its owner's */
	labels->uid = match.uid;
	tally_labels_set_job_id(labels, match.id);
	if ((labels->layout_options & TALLY_ID_FROM_SLURMSTEPD) &&
	    sscanf(path + strlen(job), "/step_%15[0-9a-z]", step) == 1)
		keep(labels->slurm_step, sizeof(labels->slurm_step), step);
}

void tally_labels_name_user(struct tally_labels *labels, const char *passwd_file)
{
	FILE *file = labels->has_uid ? fopen(passwd_file, "re") : NULL;
	struct passwd entry, *found;
	char line[4096];

	if (!file)
		return;
	while (!labels->user[0] && fgetpwent_r(file, &entry, line, sizeof(line), &found) == 0)
		if (entry.pw_uid == labels->uid && !strchr("+-", entry.pw_name[0])) /* not a NIS rule */
			keep(labels->user, sizeof(labels->user), entry.pw_name);
	fclose(file);
}

char *tally_cgroup_name(const char *path)
{
	char *printable = strdup(path);
	struct tally_buf name = { 0 };

	if (!printable)
		return NULL;
	tally_make_printable(printable);
	for (size_t i = 0; path[i]; i++) {
		if (printable[i] != path[i] || strchr(" \"%", path[i]))
			tally_buf_printf(&name, "%%%02X", (unsigned char)path[i]);
		else
			tally_buf_add(&name, &path[i], 1);
	}
	free(printable);
	return tally_buf_take(&name);
}
