/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Merges the files that `pmtally stat --json` wrote for each rank. pmtally-stat(1) describes the result. */

#include <stdio.h>

struct json_object;

/* An exit code; it has said why unless that is CLI_OK. Release *out with json_object_put(). */
int stat_merge_files(char *const *paths, size_t n, struct json_object **out);
void stat_merge_print(FILE *out, struct json_object *merged); /* as a table */
