/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Expressions, ratios.conf, and which of stat's events make a ratio. tests/host/test_ratios.py has the rest.
 */
#include "base/text.h"
#include "cli/stat/ratios.c" // NOLINT(bugprone-suspicious-include): the commands are in no library
#include "cli/stat/report.c" // NOLINT(bugprone-suspicious-include)
#include "cli/stat/sums.c"   // NOLINT(bugprone-suspicious-include)
#include "support/naming.h"

#include <ftw.h>
#include <json.h>

void cli_need_memory(bool had_enough)
{
	assert_true(had_enough);
}

void *cli_allocated(void *memory)
{
	assert_non_null(memory);
	return memory;
}

static void assert_value(const char *what, double value, double expected)
{
	if (isnan(expected) ? !isnan(value) : !(fabs(value - expected) <= 1e-9 * fabs(expected)))
		fail_msg("%s is %.12g, not %.12g", what, value, expected);
}

static struct tally_quantity known_name(const void *data, const struct tally_node *node)
{
	static const struct {
		const char *name;
		int op;
		struct tally_quantity is;
	} known[] = {
		{ "two", TALLY_OP_NAME, { 2, false } },
		{ "guess", TALLY_OP_NAME, { 3, true } },
		{ "minimum", TALLY_OP_NAME, { 4, false } },
		{ "iffy", TALLY_OP_NAME, { 5, false } },
		{ "topdown-retiring:k", TALLY_OP_NAME, { 6, false } },
		{ "cpu/INST.ANY,cmask=1/", TALLY_OP_NAME, { 7, false } },
		{ "2e", TALLY_OP_NAME, { 8, false } },
		{ "SMT_on", TALLY_OP_LITERAL, { 1, false } },
		{ "two", TALLY_OP_HAS_EVENT, { 1, false } },
		{ "two", TALLY_OP_SOURCE_COUNT, { 12, false } },
		{ "0x410fd493", TALLY_OP_CPUID, { 1, false } },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(known); i++)
		if (known[i].op == node->op && strcmp(known[i].name, node->name) == 0)
			return known[i].is;
	return (struct tally_quantity){ NAN, false };
}

static void expressions_mean_what_they_do_in_perf(void **state)
{
	static const struct {
		const char *text;
		double value;
		bool estimated;
	} cases[] = {
		{ "1 + 2 * 3 - 4 / 8", 6.5, false },
		{ "10 - 3 - 2", 5, false },
		{ " (1+2)*-two - --1 ", -7, false },
		{ "7.9 % 4", 3, false },
		{ "1e3 + .5 + 25e-2 + 2e", 1008.75, false },
		{ "1 + 1 > 1 & 2 < 3", 1, false },
		{ "1 | 1 & 0", 1, false },
		{ "1 ^ 2", 0, false },
		{ "1 | 1 ^ 1", 1, false },
		{ "min(minimum, iffy) + max(1, 10)", 14, false },
		{ "1 if 0 else 2 if #SMT_on else 3", 2, false },
		{ "1 + 1 if two > 5 else 3 + 3", 6, false },
		{ "d_ratio(1, 0) + d_ratio(1, 4)", 0.25, false },
		{ "topdown\\-retiring:k * cpu@INST.ANY\\,cmask\\=1@", 42, false },
		{ "has_event(two) + source_count(two) + strcmp_cpuid_str(0x410fd493)", 14, false },
		{ "two / guess * 3", 2, true },
		{ "two if 1 else guess", 2, false },
		{ "two if guess else 0", 2, true },
		{ "two if 1 else absent", 2, false },
		{ "(absent | 1) + (0 & absent)", 1, false },
		{ "1 if absent else 1", NAN, false },
		{ "absent | 0", NAN, false },
		{ "absent > 0", NAN, false },
		{ "0 * absent", NAN, false },
		{ "max(absent, 0)", NAN, false },
		{ "d_ratio(absent, 0)", NAN, false },
		{ "1 / (1 / 0)", NAN, false },
		{ "1 % 0", NAN, false },
		{ "NaN", NAN, false },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		struct tally_expr expr;

		assert_int_equal(tally_expr_parse(cases[i].text, &expr, NULL), 0);

		struct tally_quantity result = tally_expr_value(&expr, known_name, NULL);

		assert_value(cases[i].text, result.value, cases[i].value);
		assert_int_equal(result.estimated, cases[i].estimated);
		tally_expr_free(&expr);
	}
}

static void assert_bad_file(const char *text, const char *message)
{
	struct tally_ratios ratios;
	struct tally_err err;

	assert_true(tally_ratios_parse("file", strdup(text), &ratios, &err) < 0);
	assert_contains(err.text, message);
	assert_int_equal(ratios.ratios.n + ratios.inputs.n, 0);
}

#define START "pmtally-ratios 1\ninput a\n"

static void errors_are_named_with_their_line(void **state)
{
	static const char *const cases[][2] = {
		{ "# nothing\n", "file is empty" },
		{ "pmtally-ratios 2\n", "file:1: expected 'pmtally-ratios 1'" },
		{ "pmtally-ratios 1\nunit watt", "file:2: expected 'input' or 'ratio'" },
		{ START "input a", "file:3: a is already defined" },
		{ START "input a b", "'a b' is not a name" },
		{ START "events", "nothing follows 'events'" },
		{ START "unit watt", "an input cannot have 'unit watt'" },
		{ START "ratio r", "expected 'ratio NAME = EXPRESSION'" },
		{ START "ratio r = a /", "expected a name, a number or '(' at the end" },
		{ START "ratio r = (a", "expected ')'" },
		{ START "ratio r = min(a)", "expected ',' at ')'" },
		{ START "ratio r = a if a", "expected 'else'" },
		{ START "ratio r = a * 1,000", "expected an operator at ',000'" },
		{ START "ratio r = a * 1.0.0", "expected a number at '1.0.0'" },
		{ START "ratio r = a + r", "no input or ratio above is called r" },
		{ START "ratio r = a * #SMT_on", "cannot ask the machine about SMT_on" },
		{ START "ratio r = 1", "r has no input" },
		{ START "ratio r = a\n\nunit furlong", "file:5: a ratio cannot have 'unit furlong'" },
		{ START "ratio r = a\nshow all", "'all' is not stat, top or pcp" },
		{ START "ratio r = a\nshow top=x,y", "'x,y' is not a name" },
		{ START "ratio r = a\nshow top\nratio s = a\nshow top=r", "file:6: top already shows a r" },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++)
		assert_bad_file(cases[i][0], cases[i][1]);
}

static void what_is_too_big_is_refused(void **state)
{
	struct tally_buf deep = { 0 }, wide = { 0 }, doubling = { 0 };

	tally_buf_printf(&deep, START "ratio r = ");
	tally_buf_printf(&wide, START "ratio r = a");
	tally_buf_printf(&doubling, START "ratio r0 = a\n");
	for (int i = 0; i < 50000; i++) {
		tally_buf_printf(&deep, "(");
		tally_buf_printf(&wide, "+a");
		tally_buf_printf(&doubling, "ratio r%d = r%d + r%d\n", i + 1, i, i);
	}
	assert_bad_file(deep.text, "nested over 200 deep");
	assert_bad_file(wide.text, "over 4096 terms");
	assert_bad_file(doubling.text, "with the ratios that it names, it has over 4096 terms");
	tally_buf_free(&deep);
	tally_buf_free(&wide);
	tally_buf_free(&doubling);
}

static unsigned n_parsed;

static int parse_metrics_of(const char *path, const struct stat *file, int type)
{
	static const char *const keys[] = { "MetricExpr", "MetricThreshold" };
	struct json_object *table =
		type == FTW_F && strstr(path, ".json") ? json_object_from_file(path) : NULL;
	size_t n = json_object_is_type(table, json_type_array) ? json_object_array_length(table) : 0;

	for (size_t i = 0; i < 2 * n; i++) {
		struct json_object *text =
			json_object_object_get(json_object_array_get_idx(table, i / 2), keys[i % 2]);
		struct tally_expr expr;
		struct tally_err err;

		if (!text)
			continue;
		if (tally_expr_parse(json_object_get_string(text), &expr, &err) < 0)
			fail_msg("%s: %s: %s", path, json_object_get_string(text), err.text);
		tally_expr_free(&expr);
		n_parsed++;
	}
	json_object_put(table);
	return 0;
}

static void every_metric_in_perfs_tables_parses(void **state)
{
	const char *folder = getenv("PMTALLY_EVENT_TREE");

	if (!folder) {
		print_message("set PMTALLY_EVENT_TREE=$(scripts/event-tree)\n");
		skip();
		return;
	}
	assert_int_equal(ftw(folder, parse_metrics_of, 8), 0);
	print_message("%u expressions\n", n_parsed);
	assert_true(n_parsed > 1000);
}

/* What stat counted of one event: on each of its CPUs with -A. NAN is no value, and less than 0 an estimate.
 */
struct counted {
	const char *event;
	double value;
};

#define MOST_EVENTS 16
#define MOST_CPUS 16

static void add_rows(struct stat_session *session, const struct stat_event *entry, double value)
{
	struct tally_cpuset cpus;

	tally_event_cpus(entry->event, &cpus);
	for (size_t place = 0; place < session->places.n; place++) {
		if (session->options.split && !tally_cpuset_has(&cpus, (int)place))
			continue;

		struct stat_row *row = stat_report_row(&session->total, place, entry);

		row->values = (struct stat_series){ isnan(value) ? 0U : 1U, .mean = fabs(value) };
		row->quality.state = value < 0 ? TALLY_MULTIPLEXED : TALLY_EXACT;
	}
}

static void describe(struct tally_buf *out, const struct stat_session *session,
		     const struct tally_binding *binding, size_t place)
{
	struct tally_quantity result =
		stat_ratio_value((struct stat_view){ session, &session->total, .place = place }, binding);

	if (isnan(result.value))
		return;
	tally_buf_printf(out, "%s%s", out->length ? " " : "", binding->ratio->shown_as[TALLY_IN_STAT]);
	if (place != STAT_ALL_PLACES)
		tally_buf_printf(out, "@%zu", place);
	tally_buf_printf(out, "=%s%g", result.estimated ? "~" : "", result.value);
}

/* "NAME[@CPU]=[~]VALUE ..." for the ratios of two seconds, in a buffer of naming's. */
static const char *ratios_of(struct naming *naming, struct stat_options options, const struct counted *counts)
{
	struct tally_ctx *ctx = model_ctx(naming->model);
	struct stat_event entries[MOST_EVENTS], *events[MOST_EVENTS];
	struct stat_place places[MOST_CPUS] = { 0 };
	struct tally_cpuset cpus[MOST_CPUS] = { 0 };
	struct stat_session session = { .ctx = ctx,
					.machine = naming->machine,
					.options = options,
					.events.items = events,
					.places = { places, .n = options.split ? MOST_CPUS : 1 },
					.total.elapsed_s = { .n = 1, .mean = 2 } };
	struct tally_err err;

	assert_int_equal(tally_catalog_new(ctx, naming->machine, NULL, &session.catalog, NULL), 0);
	for (int cpu = 0; options.split && cpu < MOST_CPUS; cpu++)
		tally_cpuset_add(places[cpu].cpus = &cpus[cpu], cpu);
	for (size_t i = 0; counts[i].event; i++) {
		entries[i] = (struct stat_event){ .index = i };
		events[session.events.n++] = &entries[i];
		if (tally_catalog_resolve(session.catalog, counts[i].event, &entries[i].event, &err) < 0)
			fail_msg("%s: %s", counts[i].event, err.text);
		add_rows(&session, &entries[i], counts[i].value);
	}
	stat_bind_ratios(&session);
	tally_buf_clear(&naming->text);
	for (size_t i = 0; i < session.bindings.n; i++) {
		for (size_t place = 0; options.split && place < MOST_CPUS; place++)
			describe(&naming->text, &session, &session.bindings.items[i], place);
		describe(&naming->text, &session, &session.bindings.items[i], STAT_ALL_PLACES);
		free(session.bindings.items[i].operands.items);
	}
	for (size_t i = 0; i < session.events.n; i++)
		tally_event_unref(entries[i].event);
	for (size_t i = 0; i < session.sets.n; i++)
		free(session.sets.items[i].members.items);
	free(session.sets.items);
	free(session.bindings.items);
	stat_report_clear(&session.total);
	tally_ratios_free(&session.ratios);
	tally_catalog_free(session.catalog);
	return tally_buf_text(&naming->text);
}

#define COMMAND ((struct stat_options){ .scope = STAT_COMMAND })
#define SYSTEM ((struct stat_options){ .scope = STAT_SYSTEM })
#define BY_CPU ((struct stat_options){ .scope = STAT_SYSTEM, .split = STAT_BY_CPU })
#define assert_ratios(options, expected, ...)                                                                \
	assert_string_equal(ratios_of(*state, options, (const struct counted[]){ __VA_ARGS__, { 0 } }),      \
			    expected)

static void stat_gives_every_ratio_its_value(void **state)
{
	naming_plan(*state, "emerald-rapids", "");
	assert_ratios(COMMAND, "cpus=0.5 ipc=2 clock=3e+09 branch_miss=0.01 cache_miss=0.25",
		      { "task-clock", 1e9 }, { "instructions", 6e9 }, { "cycles", 3e9 }, { "branches", 500 },
		      { "branch-misses", 5 }, { "cache-references", 80 }, { "cache-misses", 20 });
	assert_ratios(COMMAND, "l1d_mpki=30 dtlb_mpki=2 itlb_mpki=1", { "TOT_INS", 4000 },
		      { "cpu.l1d_misses", 120 }, { "dTLB-load-misses", 8 }, { "cpu.itlb_misses", 4 });
	assert_ratios(COMMAND, "stall_frontend=0.15 stall_backend=0.35", { "cpu.cycles", 2000 },
		      { "cpu.stalls_frontend", 300 }, { "stalled-cycles-backend", 700 });
	assert_ratios(COMMAND, "retiring=0.4 bad_speculation=0.1 frontend_bound=0.2 backend_bound=0.3",
		      { "cpu.slots", 100 }, { "cpu.slots_retiring", 40 }, { "cpu.slots_bad_speculation", 10 },
		      { "cpu.slots_frontend", 20 }, { "cpu.slots_backend", 30 });
	assert_ratios(COMMAND, "flop_rate=450 dp_flop_rate=300 sp_flop_rate=150", { "cpu.flops", 900 },
		      { "DP_OPS", 600 }, { "cpu.flops_sp", 300 });
	assert_ratios(SYSTEM, "read_bandwidth=3200 write_bandwidth=320 package_watts=95 dram_watts=7.5",
		      { "memory.read_bytes", 6400 }, { "memory.write_bytes", 640 },
		      { "energy.package", 190e6 }, { "energy.dram", 15e6 });
	assert_ratios(SYSTEM, "package_watts=95", { "power/energy-pkg/", 190 }); /* in joules */
}

static void stat_pairs_events_of_the_same_cpus_and_levels(void **state)
{
	naming_plan(*state, "emerald-rapids", "");
	assert_ratios(COMMAND, "", { "instructions:u", 6 }, { "cycles", 3 });
	assert_ratios(COMMAND, "ipc=3", { "instructions:k", 1 }, { "instructions:u", 6 }, { "cycles", 3 },
		      { "cycles:u", 2 });
	assert_ratios(COMMAND, "cpus=0.5", { "task-clock:u", 1e9 }, { "cycles:u", 3e9 });
	assert_ratios(SYSTEM, "cpus=0.5", { "cpu-clock", 1e9 }, { "cycles", 3e9 });
	assert_ratios(SYSTEM, "", { "instructions", 6 }, { "cycles:cpu=1", 3 });
	assert_ratios(SYSTEM, "ipc=2", { "cycles:cpu=1", 1 }, { "instructions", 6 }, { "cycles", 3 });
	assert_ratios(SYSTEM, "ipc=4", { "instructions", 6 }, { "instructions:cpu=1", 4 },
		      { "cycles:cpu=1", 1 });
	assert_ratios(SYSTEM, "", { "uncore_imc_0/cas_count_read/", 6 });
	assert_ratios(COMMAND, "ipc=~2", { "instructions", 6 }, { "cycles", -3 });
	assert_ratios(COMMAND, "", { "instructions", NAN }, { "cycles", 3 });
	assert_ratios(COMMAND, "", { "instructions", 0 }, { "cycles", 0 });
}

static void stat_sums_the_kinds_of_core_and_then_divides(void **state)
{
	naming_plan(*state, "alder-lake", "");
	assert_ratios(COMMAND, "ipc=2", { "cpu_core/instructions/", 7 }, { "cpu_core/cpu-cycles/", 2 },
		      { "cpu_atom/instructions/", 1 }, { "cpu_atom/cpu-cycles/", 2 });
	assert_ratios(COMMAND, "ipc=2", { "cpu_core/instructions/", 7 }, { "cpu_atom/instructions/", 1 },
		      { "cycles", 4 });
	assert_ratios(COMMAND, "", { "cpu_core/instructions/", 7 }, { "cycles", 4 });
	assert_ratios(COMMAND, "", { "cpu_core/instructions/", 7 }, { "cpu_atom/cpu-cycles/", 2 });
}

static void stat_gives_each_cpu_and_package_its_ratio(void **state)
{
	naming_plan(*state, "emerald-rapids", "");
	assert_ratios(BY_CPU, "ipc@1=3.5 ipc@3=0.5 ipc=2", { "instructions:cpu=1", 7 },
		      { "instructions:cpu=3", 1 }, { "cycles:cpu=1", 2 }, { "cycles:cpu=3", 2 });
	assert_ratios(BY_CPU, "package_watts@0=50 package_watts@4=50 package_watts=100",
		      { "energy.package", 1e8 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(expressions_mean_what_they_do_in_perf),
		cmocka_unit_test(errors_are_named_with_their_line),
		cmocka_unit_test(what_is_too_big_is_refused),
		cmocka_unit_test(every_metric_in_perfs_tables_parses),
		naming_test(stat_gives_every_ratio_its_value),
		naming_test(stat_pairs_events_of_the_same_cpus_and_levels),
		naming_test(stat_sums_the_kinds_of_core_and_then_divides),
		naming_test(stat_gives_each_cpu_and_package_its_ratio),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
