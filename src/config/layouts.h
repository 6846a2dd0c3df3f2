/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Where schedulers keep their jobs' cgroups: the lines of schedulers.conf, which docs/jobs.md describes. */

#include "base/array.h"

#include <regex.h>
#include <stdbool.h>
#include <sys/types.h>

#define TALLY_LAYOUTS_FILE "schedulers.conf"

enum tally_layout_option {
	TALLY_ID_FROM_SLURMSTEPD = 1 << 0,
	TALLY_ID_FROM_JOB_AD = 1 << 1,
	TALLY_UNDERSCORES_ARE_DASHES = 1 << 2,
	TALLY_IN_USER_SLICE = 1 << 3,
};

struct tally_layout {
	char scheduler[24]; /* "" for a cgroup that is no job */
	regex_t pattern;
	size_t id_group, uid_group; /* 0 for none */
	unsigned options;
};

typedef TALLY_LIST(struct tally_layout *) tally_layouts;

/* Appends those of a file, and cuts its text up. The lines before a bad one stay. */
MUST_CHECK int tally_layouts_parse(const char *origin, char *text, tally_layouts *out, struct tally_err *err);
/* Those of each directory of a data path. A bad file is a failure, but the other files are still read. */
MUST_CHECK int tally_layouts_load(const char *data_path, tally_layouts *out, struct tally_err *err);
void tally_layouts_free(tally_layouts *layouts);

struct tally_layout_match {
	const struct tally_layout *layout;
	char id[96]; /* "" if it is not in the path */
	bool has_uid;
	uid_t uid;
};

/* Whether this very cgroup is a job. The first layout that matches decides. out may be NULL. */
bool tally_layouts_match(const tally_layouts *layouts, const char *path, struct tally_layout_match *out);
