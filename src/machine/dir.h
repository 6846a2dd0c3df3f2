/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* One line of a machine file. */
struct tally_line {
	const char *path, *content;
	unsigned number;
};

/* A view of the files at any depth below a folder, sorted by path. All zeros is empty. */
struct tally_dir {
	const struct tally_line *lines;
	size_t n, prefix_length;
};

struct tally_dir tally_dir_below(struct tally_dir dir, const char *folder);
const struct tally_line *tally_dir_line(struct tally_dir dir, const char *path); /* NULL if absent */
const char *tally_dir_content(struct tally_dir dir, const char *path);		 /* NULL if absent */

/* Takes the first folder off *rest: its name goes to `name` and its files to *out. False at the end. */
bool tally_dir_next_folder(struct tally_dir *rest, char *name, size_t size, struct tally_dir *out);

static inline const char *tally_dir_name(struct tally_dir dir, size_t index)
{
	return dir.lines[index].path + dir.prefix_length;
}
