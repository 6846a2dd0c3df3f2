/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/registry.h"
#include "base/file.h"
#include "job/attached_file.h"
#include "model/model.h"
#include "support/served.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

struct rig {
	struct model *model;
	struct agent_registry *registry;
	struct tally_buf log;
	struct tally_err err;
	char path[32];
};

static const struct agent_shape counter = { .type = 2, .semantics = 1, .units = 0x001000, .indom = 5000 };

static void keep_line(void *data, enum tally_log_level level, const char *line)
{
	tally_buf_printf(data, "%s\n", line);
}

static void reopen(struct rig *rig)
{
	agent_registry_free(rig->registry);
	assert_int_equal(agent_registry_open(model_ctx(rig->model), rig->path, &rig->registry), 0);
}

static int set_up(void **state)
{
	static struct rig rig;

	rig = (struct rig){ .model = model_new(1), .path = "/tmp/pmtally-registry.XXXXXX" };
	model_ctx(rig.model)->log = keep_line;
	model_ctx(rig.model)->log_data = &rig.log;
	close(mkstemp(rig.path));
	reopen(&rig);
	*state = &rig;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	agent_registry_free(rig->registry);
	model_free(rig->model);
	tally_buf_free(&rig->log);
	remove_state_file(rig->path);
	return 0;
}

static int try_add(struct rig *rig, const char *name)
{
	struct agent_record *record;

	return agent_registry_add(rig->registry, AGENT_RECORD_METRIC, name, counter, &record, &rig->err);
}

static uint32_t id_of(const struct rig *rig, const char *name)
{
	const struct agent_record *record = agent_registry_by_name(rig->registry, AGENT_RECORD_METRIC, name);

	return record ? record->id : UINT32_MAX;
}

static uint32_t add(struct rig *rig, const char *name)
{
	assert_int_equal(try_add(rig, name), 0);
	return id_of(rig, name);
}

static const char *numbered(size_t n)
{
	static char name[64];

	snprintf(name, sizeof(name), "perfevent.hwcounters.e%zu.value", n);
	return name;
}

static char *content(const struct rig *rig, size_t *length)
{
	char *text = NULL;

	assert_int_equal(tally_file_read(AT_FDCWD, rig->path, 1 << 20, &text, length, NULL), 0);
	return text;
}

static void overwrite(const struct rig *rig, const char *text, size_t length)
{
	assert_int_equal(tally_file_replace_unsynced(rig->path, text, length, 0644, NULL), 0);
}

/* Archives hold these numbers. */
static void test_identifiers_never_change(void **state)
{
	struct rig *rig = *state;
	struct agent_record *indom;

	assert_int_equal(add(rig, "perfevent.version"), 0);
	assert_int_equal(add(rig, "perfevent.active"), 1);
	assert_int_equal(add(rig, "perfevent.derived.active"), 1 << 10);
	assert_int_equal(add(rig, "perfevent.hwcounters.page_faults.value"), 154 << 10 | 383);
	assert_int_equal(agent_registry_add(rig->registry, AGENT_RECORD_INDOM, "cpu",
					    (struct agent_shape){ 0 }, &indom, NULL),
			 0);
	assert_int_equal(indom->id, 1321589);
}

static void test_a_full_registry_has_distinct_numbers_and_none_of_pmdaperfevents(void **state)
{
	struct rig *rig = *state;
	struct agent_record *record;

	for (size_t i = 0; i < AGENT_MAX_NAMES; i++) {
		enum agent_record_kind kind = i % 2 ? AGENT_RECORD_INDOM : AGENT_RECORD_METRIC;

		assert_int_equal(agent_registry_add(rig->registry, kind, numbered(i), counter, &record, NULL),
				 0);
		assert_in_range(record->id, kind == AGENT_RECORD_INDOM ? 4096 : 0, (1 << 22) - 1);
		assert_true(kind == AGENT_RECORD_INDOM || record->id % 1024 >= 2);
	}
	for (size_t i = 0; i < AGENT_MAX_NAMES; i++) {
		record = agent_registry_at(rig->registry, i);
		assert_ptr_equal(agent_registry_by_id(rig->registry, record->kind, record->id), record);
	}
	assert_int_equal(try_add(rig, "one.more"), -EDQUOT);
	assert_contains(rig->err.text, rig->path);
	assert_int_equal(try_add(rig, numbered(0)), 0);
}

static void test_a_collision_is_reported_and_settled_for_good(void **state)
{
	struct rig *rig = *state;
	size_t n = 0;
	uint32_t moved = 0;

	while (agent_registry_collisions(rig->registry) == 0)
		moved = add(rig, numbered(++n));
	assert_contains(tally_buf_text(&rig->log), numbered(n));
	agent_registry_save(rig->registry);
	reopen(rig);
	assert_int_equal(add(rig, numbered(n)), moved);
	assert_int_equal(agent_registry_collisions(rig->registry), 1);

	overwrite(rig, "", 0);
	reopen(rig);
	assert_int_not_equal(add(rig, numbered(n)), moved);
}

static void test_a_name_keeps_its_descriptor(void **state)
{
	struct rig *rig = *state;
	struct agent_record *record;

	add(rig, "a.b");
	agent_registry_save(rig->registry);
	reopen(rig);
	assert_int_equal(try_add(rig, "a.b"), 0);
	assert_int_equal(agent_registry_add(rig->registry, AGENT_RECORD_METRIC, "a.b",
					    (struct agent_shape){ .type = 3 }, &record, NULL),
			 -EEXIST);
}

static void test_names_that_pcp_cannot_serve(void **state)
{
	static const char *const malformed[] = { "", ".a", "a.", "a..b", "a b", "a-b", "a\nb" };
	struct rig *rig = *state;
	char endless[AGENT_MAX_NAME_LENGTH + 2] = { 0 };

	for (size_t i = 0; i < TALLY_COUNT_OF(malformed); i++)
		assert_int_equal(try_add(rig, malformed[i]), -EINVAL);
	assert_int_equal(try_add(rig, memset(endless, 'a', sizeof(endless) - 1)), -EINVAL);
	add(rig, "a.b.c");
	assert_int_equal(try_add(rig, "a.b"), -EEXIST);
	assert_int_equal(try_add(rig, "a.b.c.d"), -EEXIST);
	assert_contains(rig->err.text, "conflicts with a.b.c;");
}

static void test_a_crash_at_any_byte_loses_no_earlier_name(void **state)
{
	struct rig *rig = *state;
	uint32_t ids[] = { add(rig, numbered(0)), add(rig, numbered(1)) };
	size_t length;

	agent_registry_save(rig->registry);

	char *text = content(rig, &length);

	for (size_t cut = 0, lines = 0; cut <= length; lines += text[cut++] == '\n') {
		overwrite(rig, text, cut);
		reopen(rig);
		add(rig, "later");
		agent_registry_save(rig->registry);
		reopen(rig);
		assert_int_not_equal(id_of(rig, "later"), UINT32_MAX);
		for (size_t i = 0; i < 2; i++)
			assert_int_equal(id_of(rig, numbered(i)), lines >= i + 2 ? ids[i] : UINT32_MAX);
	}
	assert_string_equal(tally_buf_text(&rig->log), "");
	free(text);
}

static void test_damage_never_gives_a_wrong_number(void **state)
{
	struct rig *rig = *state;
	uint32_t ids[] = { add(rig, numbered(0)), add(rig, numbered(1)), add(rig, numbered(2)) };
	uint64_t seed = 1;
	size_t length;

	agent_registry_save(rig->registry);

	char *text = content(rig, &length);

	for (size_t at = strlen("pmtally registry 1\n"); at < length; at++) {
		char sound = text[at];

		text[at] = (char)random_below(&seed, 256);
		overwrite(rig, text, length);
		text[at] = sound;
		reopen(rig);

		size_t n_right = 0;

		for (size_t i = 0; i < 3; i++)
			n_right += id_of(rig, numbered(i)) == ids[i];
		assert_int_equal(n_right, agent_registry_size(rig->registry));
		assert_true(n_right >= 1);
	}
	assert_contains(tally_buf_text(&rig->log), "damaged lines");
	free(text);
}

static void test_a_later_versions_file_is_left_alone(void **state)
{
	static const char later[] = "pmtally registry 2\nsomething new\n";
	struct rig *rig = *state;

	overwrite(rig, later, strlen(later));
	reopen(rig);
	add(rig, "a.b");
	agent_registry_save(rig->registry);

	char *text = content(rig, NULL);

	assert_string_equal(text, later);
	assert_contains(tally_buf_text(&rig->log), "another version");
	free(text);
}

static void test_a_full_disk_delays_new_names_and_harms_no_old_one(void **state)
{
	struct rig *rig = *state;
	struct rlimit usual, tight;

	add(rig, "old");
	agent_registry_save(rig->registry);
	add(rig, numbered(1));
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	tight = (struct rlimit){ .rlim_cur = 80, .rlim_max = usual.rlim_max };
	setrlimit(RLIMIT_FSIZE, &tight);
	agent_registry_save(rig->registry);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_contains(tally_buf_text(&rig->log), "cannot write");

	model_advance(rig->model, 60 * TALLY_SECOND);
	agent_registry_save(rig->registry);
	tally_buf_clear(&rig->log);
	reopen(rig);
	assert_int_equal(agent_registry_size(rig->registry), 2);
	assert_string_equal(tally_buf_text(&rig->log), "");
}

/* The texts in the next three tests are as release 1.0.0 wrote them. */

static void test_the_first_releases_registry_is_read_and_written_alike(void **state)
{
	static const char released[] =
		"pmtally registry 1\n"
		"indom 1321589 0 0 0 0 cpu 45027\n"
		"metric 158079 2 1 0x1000 1462037 perfevent.hwcounters.page_faults.value 48517\n";
	static const struct agent_shape shape = { 2, 1, 0x1000, 1462037 };
	struct rig *rig = *state;

	for (int round = 0; round < 2; round++) {
		struct agent_record *record;

		assert_int_equal(agent_registry_size(rig->registry), 2 * round);
		assert_int_equal(agent_registry_add(rig->registry, AGENT_RECORD_INDOM, "cpu",
						    (struct agent_shape){ 0 }, &record, NULL),
				 0);
		assert_int_equal(agent_registry_add(rig->registry, AGENT_RECORD_METRIC,
						    "perfevent.hwcounters.page_faults.value", shape, &record,
						    NULL),
				 0);
		agent_registry_save(rig->registry);

		char *text = content(rig, NULL);

		assert_string_equal(text, released);
		free(text);
		reopen(rig);
	}
	assert_string_equal(tally_buf_text(&rig->log), "");
}

static void test_the_first_releases_attached_processes_are_read(void **state)
{
	static const char released[] = "pmtally-attached 1 032e9a09\n2658 107152 0 0\n2659 107153 1001 100\n";
	struct rig *rig = *state;
	tally_attachment_list list;

	/* That release also read it without its last newline. */
	for (size_t cut = 0; cut <= 1; cut++) {
		overwrite(rig, released, strlen(released) - cut);
		assert_int_equal(tally_attachments_load(rig->path, "032e9a09", &list, &rig->err), 0);
		assert_int_equal(list.n, 2);
		assert_true(list.items[0].pid == 2658 && list.items[0].start_ticks == 107152);
		assert_true(list.items[1].user.uid == 1001 && list.items[1].user.gid == 100);
		free(list.items);
	}
}

static void test_a_damaged_count_of_starts_is_never_a_first_start(void **state)
{
	static const struct {
		const char *version, *boot_id, *tail;
		unsigned restarts;
	} cases[] = {
		{ "1", NULL, " 7\n", 7 },      { "1", "00000000-1111-4222-8333-444444444444", " 7\n", 0 },
		{ "1", "garbled", " 7\n", 1 }, { "1", NULL, " x\n", 1 },
		{ "1", NULL, " 7", 7 },	       { "1", "03", "", 1 },
		{ "2", NULL, " 7\n", 1 }
	};
	struct served *rig = served_new(1, "[perf]\n");
	char path[64], boot_id[40], line[128], *text;

	snprintf(path, sizeof(path), "%s/starts", rig->folder);
	snprintf(boot_id, sizeof(boot_id), "%s", agent_boot_id(rig->agent));
	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		snprintf(line, sizeof(line), "pmtally starts %s %s%s", cases[i].version,
			 cases[i].boot_id ? cases[i].boot_id : boot_id, cases[i].tail);
		assert_int_equal(tally_file_replace_unsynced(path, line, strlen(line), 0644, NULL), 0);
		served_start(rig);
		assert_int_equal(served_number(rig, SERVED_ROOT, "tally.agent.restarts", -1),
				 cases[i].restarts);
		snprintf(line, sizeof(line), "pmtally starts 1 %s %u\nholds are saved\n", boot_id,
			 cases[i].restarts + 1);
		assert_int_equal(tally_file_read(AT_FDCWD, path, 128, &text, NULL, NULL), 0);
		assert_string_equal(text, line);
		free(text);
	}
	served_free(rig);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_identifiers_never_change),
		TEST(test_a_full_registry_has_distinct_numbers_and_none_of_pmdaperfevents),
		TEST(test_a_collision_is_reported_and_settled_for_good),
		TEST(test_a_name_keeps_its_descriptor),
		TEST(test_names_that_pcp_cannot_serve),
		TEST(test_a_crash_at_any_byte_loses_no_earlier_name),
		TEST(test_damage_never_gives_a_wrong_number),
		TEST(test_a_later_versions_file_is_left_alone),
		TEST(test_a_full_disk_delays_new_names_and_harms_no_old_one),
		TEST(test_the_first_releases_registry_is_read_and_written_alike),
		TEST(test_the_first_releases_attached_processes_are_read),
		TEST(test_a_damaged_count_of_starts_is_never_a_first_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
