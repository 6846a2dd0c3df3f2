/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/array.h"
#include "base/cpuset.h"
#include "base/file.h"
#include "base/map.h"
#include "base/suggest.h"
#include "base/text.h"
#include "support/unit.h"

#include <fcntl.h>
#include <stdlib.h>

static void cpu_lists_survive_a_round_trip(void **state)
{
	for (uint64_t trial = 0; trial < 200; trial++) {
		struct tally_cpuset set = { 0 }, parsed;
		struct tally_buf text = { 0 };
		uint64_t seed = trial;

		for (unsigned n = random_below(&seed, 100); n > 0; n--)
			tally_cpuset_add(&set, (int)random_below(&seed, trial % 2 ? 130 : TALLY_MAX_CPUS));
		tally_cpuset_format(&set, &text);
		if (tally_cpuset_parse(tally_buf_text(&text), &parsed, NULL) < 0 ||
		    !tally_cpuset_equal(&set, &parsed))
			fail_msg("seed %u: %s", (unsigned)trial, tally_buf_text(&text));
		tally_buf_free(&text);
	}
}

static void bad_cpu_lists_are_errors(void **state)
{
	static const char *const bad[] = { "-1", "3-1", "1-", "a", "1x", "8192", "0-99999999999999999999" };
	struct tally_cpuset set;
	struct tally_err err;

	for (size_t i = 0; i < TALLY_COUNT_OF(bad); i++) {
		assert_true(tally_cpuset_parse(bad[i], &set, &err) < 0);
		assert_contains(err.text, bad[i]);
	}
}

#define BYTES(literal) literal, sizeof(literal) - 1

static void saved_text_is_cleaned(void **state)
{
	static const struct {
		const char *bytes;
		size_t length;
	} forms[] = {
		{ BYTES("\xef\xbb\xbfx y\r\nz") },
		{ BYTES("x\xc2\xa0y\rz") },
		{ BYTES("x\xa0y\nz") },
		{ BYTES("\xff\xfex\0 \0y\0\r\0\n\0z\0") },
		{ BYTES("\xfe\xff\0x\0 \0y\0\n\0z") },
	};
	struct tally_err err;
	char *text;

	for (size_t i = 0; i < TALLY_COUNT_OF(forms); i++) {
		assert_int_equal(tally_text_clean("f", forms[i].bytes, forms[i].length, &text, NULL), 0);
		assert_string_equal(text, "x y\nz");
		free(text);
	}
	/* Only a 0xA0 that is no part of a UTF-8 character is a space. Other Latin-1 stays. */
	assert_int_equal(tally_text_clean("f", BYTES("\xc3\xa0\xa0\xe9t\xe2\xa0\x80\xe9\xa0z"), &text, NULL),
			 0);
	assert_string_equal(text, "\xc3\xa0 \xe9t\xe2\xa0\x80\xe9 z");
	free(text);
	assert_int_equal(tally_text_clean("f", BYTES("a\nb\0c"), &text, &err), -EILSEQ);
	assert_contains(err.text, "f:2: a NUL byte");
}

static void users_text_cannot_drive_a_terminal(void **state)
{
	char text[] = "\xc3\xa0 \x1b[2J\n\xc2\x9b\xff\xe2\x82";

	assert_string_equal(tally_make_printable(text), "\xc3\xa0 ?[2J??????");

	/* An overlong form, a surrogate, one past U+10FFFF, and U+10FFFF itself. */
	char edges[] = "\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xf4\x8f\xbf\xbf";

	assert_string_equal(tally_make_printable(edges), "?? ??? ???? \xf4\x8f\xbf\xbf");
}

static void numbers_are_parsed_whole_or_not_at_all(void **state)
{
	uint64_t whole;
	double real;

	assert_int_equal(tally_parse_u64("010", &whole), 0);
	assert_int_equal(whole, 10);
	assert_int_equal(tally_parse_u64("0xffffffffffffffff", &whole), 0);
	assert_int_equal(whole, UINT64_MAX);
	assert_int_equal(tally_parse_u64("18446744073709551616", &whole), -ERANGE);
	assert_int_equal(tally_parse_u64("-1", &whole), -EINVAL);
	assert_int_equal(tally_parse_double("2.3283064365386962890625e-10", &real), 0);
	assert_true(real == 0x1p-32);
	assert_int_equal(tally_parse_double("0,5", &real), -EINVAL);
	assert_int_equal(tally_parse_double("1e999", &real), -ERANGE);
}

static void the_hash_never_changes(void **state)
{
	assert_int_equal(tally_hash("foobar", 6), UINT64_C(0x85944171f73967e8));
}

static void a_map_keeps_what_is_put_in_it(void **state)
{
	struct tally_map map = { 0 };
	int keys[1000];

	for (int i = 0; i < 1000; i++) {
		keys[i] = i;
		assert_int_equal(tally_map_put(&map, &i, sizeof(i), &keys[i]), 0);
	}
	for (int i = 0; i < 1000; i += 2)
		tally_map_remove(&map, &i, sizeof(i));
	for (int i = 0; i < 1000; i++)
		assert_ptr_equal(tally_map_get(&map, &i, sizeof(i)), i % 2 ? &keys[i] : NULL);
	tally_map_free(&map);
}

static void a_wrong_name_gets_the_nearest(void **state)
{
	struct tally_suggest suggest = { .wrong = "cpu_cycels" };
	struct tally_err err = { .text = "unknown" };

	tally_suggest_offer(&suggest, "instructions");
	tally_suggest_offer(&suggest, "cpu-cycles");
	tally_suggest_offer(&suggest, "cpu-cycles");
	tally_suggest_append(&suggest, &err);
	assert_string_equal(err.text, "unknown; did you mean cpu-cycles?");
}

static void an_endless_file_is_refused(void **state)
{
	struct tally_err err;
	char *text;

	assert_int_equal(tally_file_read(AT_FDCWD, "/dev/zero", 100000, &text, NULL, &err), -EFBIG);
	assert_contains(err.text, "limit of 100000 bytes");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpu_lists_survive_a_round_trip),
		cmocka_unit_test(bad_cpu_lists_are_errors),
		cmocka_unit_test(saved_text_is_cleaned),
		cmocka_unit_test(users_text_cannot_drive_a_terminal),
		cmocka_unit_test(numbers_are_parsed_whole_or_not_at_all),
		cmocka_unit_test(the_hash_never_changes),
		cmocka_unit_test(a_map_keeps_what_is_put_in_it),
		cmocka_unit_test(a_wrong_name_gets_the_nearest),
		cmocka_unit_test(an_endless_file_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
