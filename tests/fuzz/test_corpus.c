/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Replays the seeds, and every input that once broke a parser, with no fuzzer. */
#include "base/file.h"
#include "fuzz/targets.h"
#include "support/unit.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void replay(const struct fuzz_target *target)
{
	char pattern[PATH_MAX];
	glob_t inputs;

	snprintf(pattern, sizeof(pattern), "%s/tests/fuzz/corpus/%s/*", getenv("PMTALLY_SOURCE"),
		 target->name);
	assert_int_equal(glob(pattern, 0, NULL, &inputs), 0);
	for (size_t i = 0; i < inputs.gl_pathc; i++) {
		char *bytes;
		size_t length;

		print_message("%s\n", inputs.gl_pathv[i]);
		assert_int_equal(
			tally_file_read(AT_FDCWD, inputs.gl_pathv[i], 1 << 20, &bytes, &length, NULL), 0);
		target->run((const uint8_t *)bytes, length);
		free(bytes);
	}
	globfree(&inputs);
}

static void every_input_keeps_its_parsers_promises(void **state)
{
	for (size_t i = 0; fuzz_target(i); i++)
		replay(fuzz_target(i));
	fuzz_finish();
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_input_keeps_its_parsers_promises) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
