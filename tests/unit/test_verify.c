/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The results of pmtally verify's kernels show that they do the work that they claim, on every port. */
#include "cli/verify/flops.c"	// NOLINT(bugprone-suspicious-include): the commands are in no library
#include "cli/verify/kernels.c" // NOLINT(bugprone-suspicious-include)
#include "support/unit.h"

#include <string.h>

#define STREAM_BYTES (1 << 20)

static struct verify_kernel kernels[VERIFY_MOST_KERNELS], *end;

static uint64_t run(const struct verify_kernel *kernel, bool filled)
{
	void *memory =
		mmap(NULL, kernel->bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_true(memory != MAP_FAILED);
	if (filled)
		verify_fill(kernel, memory);

	uint64_t work = kernel->run(kernel, memory);

	munmap(memory, kernel->bytes + 1);
	return work;
}

static const struct verify_kernel *find(const char *name)
{
	for (const struct verify_kernel *kernel = kernels; kernel < end; kernel++)
		if (strcmp(kernel->name, name) == 0)
			return kernel;
	return NULL;
}

static void each_result_shows_the_expected_count(void **state)
{
	for (const struct verify_kernel *kernel = kernels; kernel < end; kernel++) {
		print_message("%s\n", kernel->name);
		assert_int_equal(run(kernel, kernel->streams), kernel->work);
		assert_int_equal(kernel->answers[0].expected, kernel->work);
	}
}

static void the_read_stream_sums_what_is_in_memory(void **state)
{
	assert_int_equal(run(find("read 1 MiB"), false), 0);
	assert_int_equal(run(find("read 1 MiB"), true), STREAM_BYTES);
}

static void each_width_has_its_number_of_lanes(void **state)
{
	static const struct {
		const char *name;
		uint64_t lanes;
	} widths[] = {
		{ "scalar single", 1 },	      { "128-bit SSE double", 2 },  { "128-bit SSE single", 4 },
		{ "256-bit AVX double", 4 },  { "256-bit AVX single", 8 },  { "512-bit AVX double", 8 },
		{ "512-bit AVX single", 16 }, { "128-bit NEON double", 2 }, { "128-bit NEON single", 4 },
		{ "512-bit SVE double", 8 },  { "512-bit SVE single", 16 },
	};
	const struct verify_kernel *scalar = find("scalar double");

	if (!scalar) {
		skip(); /* this architecture has no floating-point kernels */
		return;
	}
	assert_true(find("128-bit SSE single") || find("128-bit NEON single"));
	for (size_t i = 0; i < sizeof(widths) / sizeof(widths[0]); i++) {
		const struct verify_kernel *kernel = find(widths[i].name);

		if (!kernel)
			continue;
		assert_int_equal(kernel->work, widths[i].lanes * scalar->work);
		assert_int_equal(kernel->answers[strstr(kernel->name, "double") ? 1 : 2].expected,
				 kernel->work);
		assert_int_equal(kernel->answers[1].expected + kernel->answers[2].expected, kernel->work);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_result_shows_the_expected_count),
		cmocka_unit_test(the_read_stream_sums_what_is_in_memory),
		cmocka_unit_test(each_width_has_its_number_of_lanes),
	};

	end = verify_add_kernels(kernels, STREAM_BYTES);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
