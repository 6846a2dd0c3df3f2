/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Directories that stand in for the machine's. */

#include "base/error.h"

/* Makes the directory `to`, with a link to each entry of `from`, if there is one, but those that `except`
 * names. */
MUST_CHECK int sandbox_mirror(const char *from, const char *to, const char *const *except,
			      struct tally_err *err);

/* Copies the *.conf files of `from`, if there is one, over any links of the same name in `to`. */
MUST_CHECK int sandbox_copy_configs(const char *from, const char *to, struct tally_err *err);

MUST_CHECK int sandbox_copy(const char *from, const char *to, struct tally_err *err);
MUST_CHECK int sandbox_link(const char *target, const char *path, struct tally_err *err);
MUST_CHECK int sandbox_write(const char *path, const char *text, struct tally_err *err);

/* Never follows a link, even one that another user swaps in meanwhile. */
void sandbox_remove_tree(int parent_fd, const char *name);
