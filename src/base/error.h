/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <errno.h>

#define TALLY_PRINTF(format_arg, first_arg) __attribute__((format(printf, format_arg, first_arg)))
/* For every function that returns -errno. */
#define MUST_CHECK __attribute__((warn_unused_result))
/* For a call whose failure changes nothing that matters. Say why beside it. */
#define tally_ignore(call) ((void)!(call))

/* Functions return 0 or -errno. Those that a user can make fail also say what was found and the remedy. */
struct tally_err {
	int code;
	char text[640];
};

/* err may be NULL, and err->text may be one of the arguments. */
void tally_err_set(struct tally_err *err, int code, const char *format, ...) TALLY_PRINTF(3, 4);

/* Fills err and gives code. A macro, so that the compiler and the analyser see the result. */
#define tally_fail(err, code, ...)                                                                           \
	__extension__({                                                                                      \
		int fail_code_ = (code);                                                                     \
		tally_err_set((err), fail_code_, __VA_ARGS__);                                               \
		fail_code_;                                                                                  \
	})

static inline int tally_no_memory(struct tally_err *err)
{
	return tally_fail(err, -ENOMEM, "out of memory");
}

/* The failure of the last C library call, as a code that is certain to be negative. */
static inline int tally_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}
