/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

/* An empty part is a failure, since any text would have it. */
#define assert_contains(text, part)                                                                          \
	do {                                                                                                 \
		const char *text_ = (text), *part_ = (part);                                                 \
		if (!text_ || !*part_ || !strstr(text_, part_))                                              \
			fail_msg("\"%s\" is not in \"%s\"", part_, text_ ? text_ : "(null)");                \
	} while (0)

/* A reason is empty for an event that is exact, and otherwise names the culprit. */
#define assert_reason(reason, culprit)                                                                       \
	do {                                                                                                 \
		const char *culprit_ = (culprit);                                                            \
		if (culprit_)                                                                                \
			assert_contains((reason), culprit_);                                                 \
		else                                                                                         \
			assert_string_equal((reason), "");                                                   \
	} while (0)

/* The path of a file in the data folder beside the checkout, in a static buffer. Skips the test if it is
 * absent. */
const char *shared_data_or_skip(const char *relative_path);

/* A small generator for seeded tests: a number below limit. */
unsigned random_below(uint64_t *seed, unsigned limit);

/* Also removes the copy that is kept of a damaged one. */
void remove_state_file(const char *path);
