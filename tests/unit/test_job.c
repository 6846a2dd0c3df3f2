/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cgroup paths, labels and mounts, and the saved attachments. tests/host has the kernel's side. */

#include "base/file.h"
#include "job/attached_file.h"
#include "job/identity.h"
#include "job/match.h"
#include "support/modelled.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER_ID "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"

static int make_file(void **state)
{
	char path[] = "/tmp/pmtally-job.XXXXXX";
	int fd = mkstemp(path);

	*state = strdup(path);
	return fd < 0 ? -1 : close(fd);
}

static int remove_file(void **state)
{
	remove_state_file(*state);
	free(*state);
	return 0;
}

static const char *holding(void **state, const char *text)
{
	assert_int_equal(tally_file_replace_unsynced(*state, text, strlen(text), 0600, NULL), 0);
	return *state;
}

static void labels_come_from_every_known_layout(void **state)
{
	static const char *const cases[][2] = {
		/* job|step|uid|unit|container */
		{ "/slurm/uid_1000/job_42", "42||1000||" },
		{ "/slurm_node7/uid_0/job_42/step_batch/task_0", "42|batch|0||" },
		{ "/system.slice/slurmstepd.scope/job_9", "9||-|slurmstepd.scope|" },
		{ "/system.slice/n1_slurmstepd.scope/job_9/step_0/user", "9|0|-|n1_slurmstepd.scope|" },
		{ "/slurm/uid_1/job_1/job_2/uid_2", "1||1||" },
		{ "/slurm/uid_4294967296/job_12x", "||-||" },
		{ "/batch/job_5", "||-||" },
		{ "/user.slice/user-1000.slice/user@1000.service/slurm/job_5", "||1000|user@1000.service|" },
		{ "/system.slice/system-getty.slice", "||-|system-getty.slice|" },
		{ "/system.slice/a\\x2db.service/inner.slice", "||-|a\\x2db.service|" },
		{ "/docker/" ID, "||-||" ID },
		{ "/kubepods.slice/cri-containerd-" ID ".scope", "||-|cri-containerd-" ID ".scope|" ID },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "||-|libpod-conmon-" ID ".scope|" },
		{ "/docker/" ID "0", "||-||" },
		{ "/lxc.payload.web", "||-||web" },
		{ "/docker/" OUTER_ID "/kubelet/" ID, "||-||" ID },
		{ "/", "||-||" },
	};
	struct tally_labels labels;
	char got[512], uid[16];

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		tally_labels_parse(cases[i][0], &labels);
		snprintf(uid, sizeof(uid), "%u", labels.uid);
		snprintf(got, sizeof(got), "%s|%s|%s|%s|%s", labels.slurm_job, labels.slurm_step,
			 labels.has_uid ? uid : "-", labels.unit, labels.container_id);
		assert_string_equal(got, cases[i][1]);
	}
}

static void a_user_is_named_only_from_the_passwd_file(void **state)
{
	const char *file = holding(state, "+::::::\nroot:x:0:0::/:/bin/sh\nann:x:1000:1::/:/bin/sh\n");
	struct tally_labels root = { .has_uid = true }, ann = { .has_uid = true, .uid = 1000 };
	struct tally_labels remote = { .has_uid = true, .uid = 5 }, unknown = { 0 };

	tally_labels_name_user(&root, file);
	tally_labels_name_user(&ann, file);
	tally_labels_name_user(&remote, file);
	tally_labels_name_user(&unknown, file);
	assert_string_equal(root.user, "root");
	assert_string_equal(ann.user, "ann");
	assert_string_equal(remote.user, "");
	assert_string_equal(unknown.user, "");
}

static void any_path_gives_one_word_that_leads_back_to_it(void **state)
{
	struct tally_labels labels;

	for (uint64_t run = 0; run < 3000; run++) {
		uint64_t seed = run;
		char path[24] = "/", back[sizeof(path)] = "", *to = back;

		for (unsigned i = 1, n = random_below(&seed, sizeof(path)); i < n; i++)
			path[i] = (char)(1 + random_below(&seed, 255));

		char *name = tally_cgroup_name(path);

		for (const char *at = name; *at; at += *at == '%' ? 3 : 1)
			*to++ = (char)(*at == '%' ? strtol((char[]){ at[1], at[2], 0 }, NULL, 16) : *at);
		if (strcmp(back, path) != 0 || strpbrk(name, " \t\n\"\x1b"))
			fail_msg("seed %" PRIu64, run);
		tally_labels_parse(name, &labels);
		free(name);
	}
}

static void patterns_match_name_by_name(void **state)
{
	assert_int_equal(tally_cgroup_match("/slurm/*/job_*", "/slurm/uid_1/job_2"), TALLY_MATCH_FULL);
	assert_int_equal(tally_cgroup_match("slurm//*/job_*/", "/slurm/uid_1/job_2"), TALLY_MATCH_FULL);
	assert_int_equal(tally_cgroup_match("/slurm/*/job_*", "/slurm/uid_1"), TALLY_MATCH_BELOW);
	assert_int_equal(tally_cgroup_match("/slurm/*/job_*", "/"), TALLY_MATCH_BELOW);
	assert_int_equal(tally_cgroup_match("/slurm/*/job_*", "/slurm/uid_1/job_2/step_0"), TALLY_MATCH_NONE);
	assert_int_equal(tally_cgroup_match("/slurm/*/job_*", "/slurmd"), TALLY_MATCH_NONE);
	assert_int_equal(tally_cgroup_match("/a\\x2d*.service", "/a\\x2db.service"), TALLY_MATCH_FULL);
	assert_int_equal(tally_cgroup_match("/", "/"), TALLY_MATCH_FULL);
	assert_int_equal(tally_cgroup_match("/t/**/job_*", "/t/a/b/job_1"),
			 TALLY_MATCH_FULL | TALLY_MATCH_BELOW);
	assert_int_equal(tally_cgroup_match("/t/**/job_*", "/t/job_1"), TALLY_MATCH_FULL | TALLY_MATCH_BELOW);
	assert_int_equal(tally_cgroup_match("/t/**/job_*", "/t/job_1/step_0"), TALLY_MATCH_BELOW);
	assert_int_equal(tally_cgroup_match("/**/a/**/a/b", "/a/a/x/a/b"),
			 TALLY_MATCH_FULL | TALLY_MATCH_BELOW);
	assert_int_equal(tally_cgroup_match("/t/**/job_*", "/u/job_1"), TALLY_MATCH_NONE);
}

#define POD "0a1b2c3d-1111-2222-3333-444455556666"
#define POD_UNIT "0a1b2c3d_1111_2222_3333_444455556666.slice"

static void every_schedulers_jobs_are_known_at_any_depth(void **state)
{
	static const char *const cases[][2] = {
		/* scheduler|ID|uid, or "" if that very cgroup is no job */
		{ "/slurm/uid_1000/job_42", "slurm|42|1000" },
		{ "/slurm_n1/uid_7/job_42/step_0", "" },
		{ "/a/b/system.slice/n1_slurmstepd.scope/job_9", "slurm|9|-" },
		{ "/system.slice/slurmstepd.scope/s8FJ2M0QW7XA00", "slurm||-" },
		{ "/system.slice/slurmstepd.scope/system", "" },
		{ "/user.slice/user-5.slice/slurmstepd.scope/job_9", "" },
		{ "/pbs_jobs.service/jobid/17.head.example", "pbs|17.head.example|-" },
		{ "/pbspro/17.head", "pbs|17.head|-" },
		{ "/pbspro.slice/pbspro-17.head.slice", "pbs|17.head|-" },
		{ "/pbs_jobs.service/jobs/17.2", "pbs|17.2|-" },
		{ "/pbs_jobs.service/jobs/17/child", "" },
		{ "/lsf/cluster1/job.1234.5678.1700000000", "lsf|1234|-" },
		{ "/lsf/cluster1/job.1234.5678.1700000000/leaf", "" },
		{ "/htcondor/condor_var_lib_condor_execute_slot1_2@n1.example", "htcondor||-" },
		{ "/system.slice/htcondor/x_slot1.slice", "" },
		{ "/system.slice/htcondor/x_slot1.slice/x_slot1.scope", "htcondor||-" },
		{ "/user.slice/user-9.slice/user@9.service/app.slice/imp-shell-3-fTE9HHdZvi3.service",
		  "flux|fTE9HHdZvi3|-" },
		{ "/kubepods/burstable/pod" POD, "kubernetes|" POD "|-" },
		{ "/kubepods/pod" POD "/" ID, "" },
		{ "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" POD_UNIT,
		  "kubernetes|" POD "|-" },
		{ "/x.scope/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod" POD_UNIT,
		  "kubernetes|" POD "|-" },
		{ "/kubepods.slice/kubepods-besteffort.slice", "" },
		{ "/", "" },
	};
	tally_layouts layouts = { 0 };
	struct tally_labels labels = { 0 };
	struct tally_err err;

	assert_int_equal(tally_layouts_load(getenv("PMTALLY_DATA_PATH"), &layouts, &err), 0);
	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		struct tally_layout_match match;
		char got[256] = "", uid[16];

		if (tally_layouts_match(&layouts, cases[i][0], &match)) {
			snprintf(uid, sizeof(uid), "%u", match.uid);
			snprintf(got, sizeof(got), "%s|%s|%s", match.layout->scheduler, match.id,
				 match.has_uid ? uid : "-");
		}
		assert_string_equal(got, cases[i][1]);
	}
	tally_labels_find_job(&labels, &layouts, "/kubepods/pod" POD "/" ID);
	assert_string_equal(labels.job_id, POD);
	tally_layouts_free(&layouts);
}

static void a_bad_layout_is_named_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "batch /job", "f:1: the first line" },
		{ "pmtally-schedulers 1\n\nbatch", "f:3: write a scheduler's name" },
		{ "pmtally-schedulers 1\nbatch /job_(?<name>x)", "f:2: the only named groups" },
		{ "pmtally-schedulers 1\nbatch /job_(?<id>[0-9]+",
		  "f:2: the pattern is not a regular expression" },
		{ "pmtally-schedulers 1\nbatch /job_.* id-from-env",
		  "f:2: \"id-from-env\" is not an option" },
		{ "pmtally-schedulers 1\nbatch /(a{60}){60}", "f:2: the counts" },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		tally_layouts layouts = { 0 };
		struct tally_err err;
		char text[128];

		snprintf(text, sizeof(text), "%s", cases[i][0]);
		assert_int_equal(tally_layouts_parse("f", text, &layouts, &err), -EINVAL);
		assert_contains(err.text, cases[i][1]);
		tally_layouts_free(&layouts);
	}
}

static void ids_are_read_from_a_title_or_a_job_ad(void **state)
{
	char id[32];

	assert_true(tally_slurmstepd_job("slurmstepd: [42.batch]", id, sizeof(id)));
	assert_string_equal(id, "42");
	assert_false(tally_slurmstepd_job("slurmstepd: [42]", id, sizeof(id)));
	assert_true(tally_job_ad_job("AutoClusterId = 1\nProcId = 0\nClusterId = 77", id, sizeof(id)));
	assert_string_equal(id, "77.0");
	assert_false(tally_job_ad_job("ClusterId = 77\n", id, sizeof(id)));
}

static void the_mount_is_v1s_perf_event_else_v2(void **state)
{
#define V2 "none /sys/fs/cgroup/cpu cgroup rw,cpu,name=perf_event 0 0\nnone /un\\040ified cgroup2 rw 0 0\n"
	struct tally_cgroupfs fs;
	struct tally_err err;

	assert_int_equal(tally_cgroupfs_find(holding(state, V2), &fs, &err), 0);
	assert_string_equal(fs.mount, "/un ified");
	assert_int_equal(fs.version, 2);
	holding(state, V2 "none /both cgroup rw,freezer,perf_event 0 0\nnone /again cgroup2 rw 0 0\n");
	assert_int_equal(tally_cgroupfs_find(*state, &fs, &err), 0);
	assert_string_equal(fs.mount, "/both");
	assert_int_equal(fs.version, 1);
	assert_int_equal(tally_cgroupfs_find(holding(state, "proc /proc proc rw 0 0\n"), &fs, &err), -ENOENT);
	assert_contains(err.text, "perf_event controller");
}

/* How many processes come back from a file that names this one. */
static size_t restored(void **state, const char *boot_id, uint64_t later_ticks, const char *tail, int code)
{
	struct modelled rig = modelled_new(1, 4);
	struct tally_processes *processes;
	struct tally_pid_handle self;
	char text[256];

	assert_int_equal(tally_pid_handle_open(getpid(), &self, NULL), 0);
	snprintf(text, sizeof(text), "pmtally-attached 1 %s\n%d %" PRIu64 " 0 0\n%s", boot_id, getpid(),
		 self.start_ticks + later_ticks, tail);
	assert_int_equal(tally_processes_new(model_ctx(rig.model), rig.engine, &processes), 0);
	assert_int_equal(tally_attachments_restore(processes, holding(state, text), "boot", &rig.err), code);

	size_t n = tally_processes_size(processes);

	tally_processes_free(processes);
	tally_pid_handle_close(&self);
	modelled_free(&rig);
	return n;
}

static void attachments_come_back_only_to_the_same_process_in_the_same_boot(void **state)
{
	assert_int_equal(restored(state, "boot", 0, "", 0), 1);
	assert_int_equal(restored(state, "other", 0, "", 0), 0);
	assert_int_equal(restored(state, "boot", 1, "", 0), 0);
	assert_int_equal(restored(state, "boot", 0, "1 2 3\n", -EINVAL), 1);
	assert_int_equal(restored(state, "boot", 0, "4294967297 0 0 0\n", -EINVAL), 1);
}

#define TEST_WITH_FILE(test) cmocka_unit_test_setup_teardown(test, make_file, remove_file)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(labels_come_from_every_known_layout),
		TEST_WITH_FILE(a_user_is_named_only_from_the_passwd_file),
		cmocka_unit_test(any_path_gives_one_word_that_leads_back_to_it),
		cmocka_unit_test(patterns_match_name_by_name),
		cmocka_unit_test(every_schedulers_jobs_are_known_at_any_depth),
		cmocka_unit_test(a_bad_layout_is_named_with_its_line),
		cmocka_unit_test(ids_are_read_from_a_title_or_a_job_ad),
		TEST_WITH_FILE(the_mount_is_v1s_perf_event_else_v2),
		TEST_WITH_FILE(attachments_come_back_only_to_the_same_process_in_the_same_boot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
