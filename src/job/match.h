/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Which cgroups the config's [cgroup] and [jobs] sections name. */

#include "config/config.h"

/* Bits, since a pattern with ** can give both. */
enum tally_cgroup_match {
	TALLY_MATCH_NONE = 0,
	TALLY_MATCH_BELOW = 1, /* a cgroup below it could match */
	TALLY_MATCH_FULL = 2,
};

/* A glob, matched name by name. '*' does not cross a '/', and the name "**" stands for any number of names.
 */
unsigned tally_cgroup_match(const char *pattern, const char *path);
unsigned tally_section_match(const struct tally_config *config, const struct tally_config_cgroup *section,
			     const char *path);
unsigned tally_config_match(const struct tally_config *config, const char *path); /* any section's */
