/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bytes that answer a fetch. libpcp decodes them, as it does for pmcd. */
#include "support/served_public.h"

#include <stdlib.h>

#define TRIALS 300
#define MOST_ASKED 12

static void describe_set(const pmValueSet *set, struct tally_buf *out)
{
	tally_buf_printf(out, "%u has %d:", set->pmid, set->numval);
	for (const pmValue *value = set->vlist; value < set->vlist + TALLY_MAX(set->numval, 0); value++) {
		const unsigned char *block = (const unsigned char *)value->value.pval;

		tally_buf_printf(out, " %d=", value->inst);
		if (set->valfmt == PM_VAL_INSITU)
			tally_buf_printf(out, "%d", value->value.lval);
		for (size_t i = 0; set->valfmt != PM_VAL_INSITU && i < value->value.pval->vlen; i++)
			tally_buf_printf(out, "%02x", block[i]);
	}
	tally_buf_printf(out, "\n");
}

static void test_a_metric_has_the_same_values_in_any_company(void **state)
{
	struct served *rig = served_new(8, "[perf]\npage-faults\nr09 6\nno-such-event\n");
	const pmID known[] = {
		served_pmid(rig, FAULTS),
		served_pmid(rig, R9),
		served_pmid(rig, PERFEVENT "r09.dutycycle"),
		served_pmid(rig, "perfevent.active"),
		served_pmid(rig, "perfevent.version"),
		served_pmid(rig, "tally.event.state"),
		served_pmid(rig, "tally.event.reason"),
		served_pmid(rig, "tally.job.id"),	     /* no value */
		served_pmid(rig, "papi.system.page_faults"), /* denied */
		pmID_build(AGENT_DOMAIN, 9, 0),
	};
	struct tally_buf alone = { 0 }, together = { 0 };

	for (uint64_t trial = 1; trial <= TRIALS; trial++) {
		uint64_t seed = trial;
		size_t n = 1 + random_below(&seed, MOST_ASKED);
		pmID asked[MOST_ASKED];

		tally_buf_clear(&alone);
		served_run(rig, TALLY_MS);
		for (size_t i = 0; i < n; i++) {
			asked[i] = known[random_below(&seed, TALLY_COUNT_OF(known))];
			assert_int_equal(served_fetch_ids(rig, SERVED_PUBLIC, &asked[i], 1), 0);
			describe_set(rig->result->vset[0], &alone);
		}
		for (int again = 0; again < 2; again++) { /* the second finds its blocks in place */
			tally_buf_clear(&together);
			assert_int_equal(served_fetch_ids(rig, SERVED_PUBLIC, asked, n), 0);
			for (size_t i = 0; i < n; i++)
				describe_set(rig->result->vset[i], &together);
			if (strcmp(together.text, alone.text) != 0)
				fail_msg("seed %d:\n%sbut alone:\n%s", (int)trial, together.text, alone.text);
		}
	}
	tally_buf_free(&alone);
	tally_buf_free(&together);
	served_free(rig);
}

static void test_a_text_of_any_length_arrives_whole(void **state)
{
	struct served *rig = served_new(2, "");
	char name[16] = "", config[32];

	for (size_t length = 1; length < sizeof(name); length++) {
		name[length - 1] = 'q';
		snprintf(config, sizeof(config), "[perf]\n%s\n", name);
		served_reload(rig, config);

		const pmValueBlock *block =
			served_fetch(rig, SERVED_ROOT, "tally.config.messages")->vlist[0].value.pval;
		const char *text = (const char *)block + PM_VAL_HDR_SIZE;

		assert_int_equal(block->vtype, PM_TYPE_STRING);
		assert_int_equal(block->vlen, PM_VAL_HDR_SIZE + strlen(text) + 1);
		assert_contains(text, name);
	}
	served_free(rig);
}

static void test_an_answer_past_the_limit_is_refused_and_the_next_is_whole(void **state)
{
	struct served *rig = served_new(4096, "[perf]\npage-faults\n");
	pmID pmids[3300]; /* of 20 bytes for each CPU: just over 256 MiB */

	for (size_t i = 0; i < TALLY_COUNT_OF(pmids); i++)
		pmids[i] = served_pmid(rig, FAULTS);
	assert_int_equal(served_fetch_ids(rig, SERVED_PUBLIC, pmids, TALLY_COUNT_OF(pmids)), PM_ERR_TOOBIG);
	assert_near(gain(rig, FAULTS, 4095), 3 * PER_SECOND, 0);
	served_free(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_metric_has_the_same_values_in_any_company),
		cmocka_unit_test(test_a_text_of_any_length_arrives_whole),
		cmocka_unit_test(test_an_answer_past_the_limit_is_refused_and_the_next_is_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
