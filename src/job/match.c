/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/match.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Copies the next name off a path. False at the end. */
static bool next_name(const char **rest, char out[PATH_MAX])
{
	*rest += strspn(*rest, "/");

	size_t length = strcspn(*rest, "/");

	snprintf(out, PATH_MAX, "%.*s", (int)length, *rest);
	*rest += length;
	return length > 0;
}

/* As a glob does for letters: after a mismatch, the last "**" takes one more name. */
unsigned tally_cgroup_match(const char *pattern, const char *path)
{
	const char *after_stars = NULL, *taken_by_stars = NULL;
	char glob[PATH_MAX], name[PATH_MAX];

	for (;;) {
		bool has_glob = next_name(&pattern, glob);

		if (has_glob && strcmp(glob, "**") == 0) {
			after_stars = pattern;
			taken_by_stars = path;
			continue;
		}

		bool has_name = next_name(&path, name);

		if (!has_name && !has_glob)
			return TALLY_MATCH_FULL | (after_stars ? TALLY_MATCH_BELOW : 0);
		if (!has_name)
			return TALLY_MATCH_BELOW;
		/* systemd's names hold backslashes, so those escape nothing. */
		if (has_glob && fnmatch(glob, name, FNM_NOESCAPE) == 0)
			continue;
		if (!after_stars)
			return TALLY_MATCH_NONE;
		next_name(&taken_by_stars, name);
		pattern = after_stars;
		path = taken_by_stars;
	}
}

unsigned tally_section_match(const struct tally_config *config, const struct tally_config_cgroup *section,
			     const char *path)
{
	if (!section->is_jobs)
		return tally_cgroup_match(section->pattern, path);
	return TALLY_MATCH_BELOW | (tally_layouts_match(&config->layouts, path, NULL) ? TALLY_MATCH_FULL : 0);
}

unsigned tally_config_match(const struct tally_config *config, const char *path)
{
	unsigned match = TALLY_MATCH_NONE;

	for (size_t i = 0; i < config->cgroups.n; i++)
		match |= tally_section_match(config, &config->cgroups.items[i], path);
	return match;
}
