/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* --against: how this run differs from an earlier one, and whether that is more than noise. */

#include "cli/stat/saved.h"
#include "cli/stat/stat.h"

int stat_against_load(struct stat_session *session); /* before anything is run */
struct json_object *stat_against_json(const struct stat_session *session);
void stat_against_print(const struct stat_session *session, FILE *out);
