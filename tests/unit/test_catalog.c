/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parsers behind presets and portable metrics. tests/host/test_recipes.py has the recipes themselves. */
#include "base/buf.h"
#include "catalog/papi_table.h"
#include "catalog/recipe.h"
#include "support/unit.h"

#define HEAD "pmtally-recipe 1\nfamily f\nsource s\nmatch any\n"

static void assert_terms(const struct tally_definition *definition, const char *expected)
{
	struct tally_buf text = { 0 };

	assert_non_null(definition);
	for (size_t i = 0; i < definition->terms.n; i++)
		tally_buf_printf(&text, "%s%g %s", i > 0 ? ", " : "", definition->terms.items[i].weight,
				 definition->terms.items[i].event);
	assert_string_equal(tally_buf_text(&text), expected);
	tally_buf_free(&text);
}

static void presets_are_found_by_any_of_their_names(void **state)
{
	size_t n = 0;

	for (const struct tally_named *preset; (preset = tally_preset(n)); n++)
		assert_ptr_equal(tally_preset_find(preset->name), preset);
	assert_int_equal(n, 108 + 6);
	assert_string_equal(tally_preset_find("papi_l1_dcm")->name, "L1_DCM");
	assert_string_equal(tally_preset_find("total_inst")->name, "TOT_INS");
	assert_string_equal(tally_preset_find("CPU_CLOCK")->unit, "nanosec");
	assert_null(tally_preset_find("PAPI_"));
}

/* Writes one random weighted sum in both notations, and gives its value at the operands. */
static double random_sum(uint64_t *seed, unsigned depth, const double *operands, struct tally_buf *postfix,
			 struct tally_buf *infix)
{
	unsigned shape = depth == 0 ? 0 : random_below(seed, 5), number = random_below(seed, 4);

	if (shape == 0) {
		tally_buf_printf(postfix, "N%u|", number);
		tally_buf_printf(infix, "N%u", number);
		return operands[number];
	}
	tally_buf_printf(infix, "(");

	double value = random_sum(seed, depth - 1, operands, postfix, infix);
	char sign = " +-*/"[shape];

	tally_buf_printf(infix, "%c", sign);
	if (shape <= 2) {
		value += (sign == '+' ? 1 : -1) * random_sum(seed, depth - 1, operands, postfix, infix);
	} else {
		value = sign == '*' ? value * (1 << number) : value / (1 << number);
		tally_buf_printf(postfix, "%d|", 1 << number);
		tally_buf_printf(infix, "%d", 1 << number);
	}
	tally_buf_printf(postfix, "%c|", sign);
	tally_buf_printf(infix, ")");
	return value;
}

static void weights_give_the_formulas_value(void **state)
{
	static const double operands[] = { 3, 1009, 65537, 1000003 };

	for (uint64_t trial = 1; trial <= 1000; trial++) {
		struct tally_buf postfix = { 0 }, infix = { 0 };
		double weights[2][TALLY_MAX_TERMS], sums[2] = { 0 };
		uint64_t seed = trial;
		double value = random_sum(&seed, 4, operands, &postfix, &infix);
		int rc = tally_weights_of_postfix(postfix.text, 4, weights[0]);

		assert_int_equal(tally_weights_of_infix(infix.text, 4, weights[1]), rc);
		for (size_t i = 0; rc == 0 && i < 8; i++)
			sums[i / 4] += weights[i / 4][i % 4] * operands[i % 4];
		if (sums[0] != value || sums[1] != value)
			fail_msg("seed %u: %s", (unsigned)trial, infix.text);
		tally_buf_free(&postfix);
		tally_buf_free(&infix);
	}
}

static void formulas_that_are_no_weighted_sum_are_refused(void **state)
{
	static const char *const not_sums[] = { "N0*N1", "N0/N1", "1/N0", "N0+1", "N0/0", "N0*#" };
	static const char *const malformed[] = { "", "N2", "N0+", "N0 N1", "(N0", "N0)", "X" };
	double weights[TALLY_MAX_TERMS];

	for (size_t i = 0; i < TALLY_COUNT_OF(not_sums); i++)
		assert_int_equal(tally_weights_of_infix(not_sums[i], 2, weights), -EDOM);
	for (size_t i = 0; i < TALLY_COUNT_OF(malformed); i++)
		assert_int_equal(tally_weights_of_infix(malformed[i], 2, weights), -EINVAL);
	assert_int_equal(tally_weights_of_infix("N0 - 3*N1 - N0/2", 2, weights), 0);
	assert_true(weights[0] == 0.5 && weights[1] == -3);
}

static void papis_table_is_read_for_one_cpu(void **state)
{
	static const char text[] = "CPU,skx_other\nPRESET,PAPI_A,NOT_DERIVED,WRONG\n"
				   "CPU,skx\n#\nCPU,clx\n"
				   "PRESET,PAPI_B,NOT_DERIVED,OLD\n"
				   "#PRESET,PAPI_A,NOT_DERIVED,WRONG\n"
				   "PRESET,PAPI_C, DERIVED_SUB, X:Y , Z,W,LDESC,'a, b',NOTE,\"c, d\"\n"
				   "PRESET,PAPI_D,DERIVED_CMPD,X,TAG\n"
				   "PRESET,PAPI_E,DERIVED_PS,X,Y\n"
				   "CPU,icx\nPRESET,PAPI_A,NOT_DERIVED,WRONG\n"
				   "CPU,skx\nPRESET,PAPI_B,DERIVED_POSTFIX,N0|512|128|/|*|N1|+,X,Y";
	struct tally_papi_table table;

	assert_int_equal(tally_papi_table_parse(text, "skx", &table), 0);
	assert_null(tally_papi_table_find(&table, "A"));
	assert_terms(tally_papi_table_find(&table, "B"), "4 X, 1 Y");
	assert_terms(tally_papi_table_find(&table, "C"), "1 X:Y, -1 Z, -1 W");
	assert_string_equal(tally_papi_table_find(&table, "C")->note, "c, d");
	assert_terms(tally_papi_table_find(&table, "D"), "1 X, 0 TAG");
	assert_contains(tally_papi_table_find(&table, "E")->refusal, "not a weighted sum");
	tally_papi_table_free(&table);
}

static void a_recipe_keeps_the_lines_for_this_machine(void **state)
{
	static const char text[] = HEAD "counters 4\nif no-smt: counters 8\nevent A r1 fixed\n"
					"if no-pmu: cpu.x = none: why\n"
					"cpu.x = 2 * a - cpu/event=1/ + 1e-3 * B note: so it is # comment\n";
	struct tally_recipe recipe;

	assert_int_equal(tally_recipe_parse("r", text, TALLY_IF_NO_SMT, &recipe, NULL), 0);
	assert_int_equal(recipe.counters, 8);
	assert_int_equal(recipe.definitions.n, 1);
	assert_terms(&recipe.definitions.items[0], "2 r1, -1 cpu/event=1/, 0.001 B");
	assert_true(recipe.definitions.items[0].terms.items[0].fixed_counter);
	assert_string_equal(recipe.definitions.items[0].note, "so it is");
	tally_recipe_free(&recipe);
}

static void a_bad_recipe_is_refused_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "family f\n", "r:1: a recipe starts with" },
		{ "pmtally-recipe 2\n", "r:1: the format is version \"2\"" },
		{ "pmtally-recipe 1\nfamily f\nmatch any\n", "\"source\"" },
		{ HEAD "countrs 4\n", "did you mean counters" },
		{ HEAD "constraint cpu 0-3\n", "r:5: write \"constraint PMU" },
		{ HEAD "constraint cpu pairs 03\n", "r:5: write \"constraint PMU" },
		{ HEAD "constraint cpu 0-32 03\n", "r:5: write \"constraint PMU" },
		{ HEAD "cpu.x = A / B\n", "r:5: \"/\" is not + or -" },
		{ HEAD "cpu.x = A +\n", "r:5: an event is missing" },
		{ HEAD "cpu.x = 2*A\n", "with the blanks" },
		{ HEAD "cpu.x = 0,5 * A\n", "0.5 * EVENT" },
		{ HEAD "if no-smt: TOT_INZ = A\n", "r:5: \"TOT_INZ\" is neither" },
		{ HEAD "metric cpu.watts microjoule Energy\n", "only they" },
	};
	struct tally_recipe recipe;
	struct tally_err err;

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		assert_int_equal(tally_recipe_parse("r", cases[i][0], 0, &recipe, &err), -EINVAL);
		assert_contains(err.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(presets_are_found_by_any_of_their_names),
		cmocka_unit_test(weights_give_the_formulas_value),
		cmocka_unit_test(formulas_that_are_no_weighted_sum_are_refused),
		cmocka_unit_test(papis_table_is_read_for_one_cpu),
		cmocka_unit_test(a_recipe_keeps_the_lines_for_this_machine),
		cmocka_unit_test(a_bad_recipe_is_refused_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
