/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/dir.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* The first line whose first `length` bytes sort after key, or with `or_equal` not before it. */
static size_t bound(struct tally_dir dir, const char *key, size_t length, bool or_equal)
{
	size_t low = 0, high = dir.n;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		int order = strncmp(tally_dir_name(dir, middle), key, length);

		if (order > 0 || (order == 0 && or_equal))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

struct tally_dir tally_dir_below(struct tally_dir dir, const char *folder)
{
	char prefix[PATH_MAX];

	snprintf(prefix, sizeof(prefix), "%s/", folder);

	size_t length = strlen(prefix), first = bound(dir, prefix, length, true);
	size_t end = bound(dir, prefix, length, false);

	if (first == end)
		return (struct tally_dir){ 0 };
	return (struct tally_dir){ dir.lines + first, end - first, dir.prefix_length + length };
}

const struct tally_line *tally_dir_line(struct tally_dir dir, const char *path)
{
	size_t at = bound(dir, path, strlen(path) + 1, true);

	return at < dir.n && strcmp(tally_dir_name(dir, at), path) == 0 ? &dir.lines[at] : NULL;
}

const char *tally_dir_content(struct tally_dir dir, const char *path)
{
	const struct tally_line *line = tally_dir_line(dir, path);

	return line ? line->content : NULL;
}

bool tally_dir_next_folder(struct tally_dir *rest, char *name, size_t size, struct tally_dir *out)
{
	while (rest->n > 0) {
		const char *path = tally_dir_name(*rest, 0);
		size_t length = strcspn(path, "/");
		bool is_folder = path[length] == '/' && length > 0 && length < size;
		size_t n = is_folder ? bound(*rest, path, length + 1, false) : 1;

		*out = (struct tally_dir){ rest->lines, n, rest->prefix_length + length + 1 };
		rest->lines += n;
		rest->n -= n;
		if (is_folder) {
			memcpy(name, path, length);
			name[length] = '\0';
			return true;
		}
	}
	return false;
}
