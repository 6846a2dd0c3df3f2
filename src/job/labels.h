/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What a cgroup's path tells about its job. */

#include "config/layouts.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* A text is empty where the path does not show it. */
struct tally_labels {
	char scheduler[24], job_id[96];
	size_t job_path_length; /* of the job that it is, or is below */
	unsigned layout_options;
	char slurm_job[16], slurm_step[16];
	char unit[NAME_MAX + 1];
	char container_id[65];
	bool has_uid;
	uid_t uid;
	char user[65];
};

/* name is as from tally_cgroup_name(). Fills in what needs no layouts, but not `user`. */
void tally_labels_parse(const char *name, struct tally_labels *out);
/* Adds the innermost job that the cgroup is, or is below. */
void tally_labels_find_job(struct tally_labels *labels, const tally_layouts *layouts, const char *path);
void tally_labels_set_job_id(struct tally_labels *labels, const char *id);
/* Names the user from a passwd file alone: a directory server could hang. */
void tally_labels_name_user(struct tally_labels *labels, const char *passwd_file);

/*
 * A path as an instance name: spaces, '"', '%', control characters and bytes that are not UTF-8 become %XX,
 * so that different paths keep different names. The caller frees it; NULL if memory ran out.
 */
char *tally_cgroup_name(const char *path);
