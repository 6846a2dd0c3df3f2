/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Lists of nodes as Slurm writes them: "n1,n[03-05,9],rack[1-2]n[1-4]". */

#include "base/array.h"

#define REPORT_MOST_NODES 100000

typedef TALLY_LIST(char *) report_nodelist;

/* Appends each name. 0, -EINVAL, -E2BIG or -ENOMEM. Release with report_nodelist_free() either way. */
MUST_CHECK int report_nodelist_parse(const char *text, report_nodelist *out, struct tally_err *err);
void report_nodelist_free(report_nodelist *list);
