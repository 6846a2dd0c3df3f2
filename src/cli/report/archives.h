/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "cli/client.h"

/*
 * Appends the archives at path, which is an archive, or a folder with archives or folders of them. Each is
 * named without a suffix. What cannot be listed is described in *problems.
 */
void report_find_archives(const char *path, cli_names *out, cli_names *problems);
/* Sorts them, and drops repeats. */
void report_sort_names(cli_names *names);
