/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libpfm4's names, and libpfm4 itself as the judge of what they mean. */
#include "event/pfm.h"
#include "event/resolver.h"
#include "support/naming.h"

#include <limits.h>
#include <perfmon/pfmlib_perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>

#define SYSFS_PMUS "/sys/bus/event_source/devices"

static void a_machine_file_has_the_tables_of_its_cpu(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "sandy-bridge-ep", "");
	naming_need_pfm(naming, "snb_ep");
	assert_string_equal(tally_natives_pfm_pmu(naming->natives, 0), "snb_ep");
	assert_true(tally_natives_match_pfm_pmu(naming->natives, "SNBEP_UNC_IMC3"));
	assert_true(tally_natives_match_pfm_pmu(naming->natives, "perf"));
	assert_false(tally_natives_match_pfm_pmu(naming->natives, "skx"));
	assert_parts(naming, "INSTRUCTIONS_RETIRED", "cpu 4:c0 0-31");
	assert_int_equal(naming->event->parts.items[0].pmu_counters, 4);
	assert_refused(naming, "skx::INSTRUCTIONS_RETIRED", -ENODEV,
		       "another CPU than this machine's, which is snb_ep");
	naming_plan(naming, "zen4", "pmtally/libpfm4:amd64_rapl amd64_fam19h_zen4 perf\n");
	assert_string_equal(tally_natives_pfm_pmu(naming->natives, 0), "amd64_fam19h_zen4");
	naming_plan(naming, "emerald-rapids", "");
	assert_parts(naming, "UNHALTED_CORE_CYCLES", "cpu 4:3c 0-15");
	assert_refused(naming, "L2_RQSTS:MISS", -ENOENT, "add the event files");
	naming_plan(naming, "alder-lake", "");
	assert_parts(naming, "INSTRUCTION_RETIRED", "cpu_atom 10:c0 4-7; cpu_core 4:c0 0-3");
}

static void energy_names_do_not_depend_on_the_cpu_that_plans(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "emerald-rapids", "");
	assert_parts(naming, "RAPL_ENERGY_DRAM", "power 9:3 0,4");
	naming_plan(naming, "skylake-sp", "");
	assert_parts(naming, "rapl::RAPL_ENERGY_DRAM:cpu=4", "power 9:3 4");
	assert_true(naming->event->energy && naming->event->scale == 0x1p-32);
}

static void a_file_that_names_no_cpu_takes_a_prefix_or_a_section_at_its_word(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "pmtally/cpu_id:\n");
	naming_need_pfm(naming, "skx");
	assert_parts(naming, "skx_unc_imc1::UNC_M_CAS_COUNT:RD", "uncore_imc_1 15:304 0,4");
	assert_refused(naming, "L2_RQSTS:MISS", -ENOENT, "does not say which CPU it has");
	assert_refused(naming, "amd64_fam19h_zen3::RETIRED_INSTRUCTIONS", -ENODEV, "another CPU");
	assert_false(tally_natives_match_pfm_pmu(naming->natives, "amd64_fam19h_zen3"));
	assert_false(tally_natives_match_pfm_pmu(naming->natives, "snb_ep"));
	assert_true(tally_natives_match_pfm_pmu(naming->natives, "skx_unc_cha0"));
	assert_true(tally_natives_match_pfm_pmu(naming->natives, "skx"));
	assert_false(tally_natives_match_pfm_pmu(naming->natives, "icx"));
	assert_parts(naming, "L2_RQSTS:MISS", "cpu 4:3f24 0-15");
}

static void the_sandy_bridge_cache_box_encodes_with_its_filter(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "sandy-bridge-ep-old-kernel", "");
	naming_need_pfm(naming, "snb_ep");
	assert_parts(naming, "snbep_unc_cbo0::UNC_C_TOR_INSERTS:MISS_ALL", "uncore_cbox_0 20:a35 0,8");
	assert_parts(naming, "snbep_unc_cbo0::UNC_C_TOR_INSERTS:NID_MISS_ALL:nf=0x1:cpu=0",
		     "uncore_cbox_0 20:4a35:400 0");
	assert_int_equal(naming->event->parts.items[0].encoding.flags, 0);
	assert_int_equal(
		naming_part(naming, "snbep_unc_cbo0::UNC_C_TOR_INSERTS:cpu=8:MISS_ALL:D")->encoding.flags,
		TALLY_PINNED);
	assert_int_equal(naming_event(naming, "snbep_unc_imc*::UNC_M_CAS_COUNT:RD")->parts.n, 4);
	assert_parts(naming, "UNC_M_CAS_COUNT:RD", "uncore_imc_0 14:304 0,8");
	assert_refused(naming, "snbep_unc_r2pcie::UNC_R2_CLOCKTICKS", -ENODEV, "no PMU uncore_r2pcie");
}

static void perfs_letters_never_override_libpfm4(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	naming_need_pfm(naming, "skx");
	assert_parts(naming, "INST_RETIRED:ANY_P:c=1:e", "cpu 4:10400c0 0-15");
	assert_int_equal(naming->event->parts.items[0].encoding.flags, TALLY_EXCLUDE_GUEST);
	assert_int_equal(naming_part(naming, "INST_RETIRED.ANY_P:uD")->encoding.flags,
			 TALLY_EXCLUDE_GUEST | TALLY_EXCLUDE_KERNEL | TALLY_PINNED);
	assert_int_equal(naming_part(naming, "INST_RETIRED:ANY_P:k:D")->encoding.flags,
			 TALLY_EXCLUDE_GUEST | TALLY_EXCLUDE_USER | TALLY_PINNED);

	struct tally_encoding raw = naming_part(naming, "r00c0")->encoding;

	assert_memory_equal(&naming_part(naming, "INSTRUCTIONS_RETIRED")->encoding, &raw, sizeof(raw));
}

static void slips_in_each_word_are_named(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	naming_need_pfm(naming, "skx");
	assert_refused(naming, "L2-RQSTS:MISS", -ENOENT, "did you mean L2_RQSTS");
	assert_refused(naming, "skx::L2_RQST:MISS", -ENOENT, "did you mean L2_RQSTS");
	assert_refused(naming, "sxk::L2_RQSTS:MISS", -ENOENT, "did you mean skx");
	assert_refused(naming, "L2_RQSTS:MIS", -EINVAL,
		       "no mask or modifier 'MIS' (see 'pmtally list -m L2_RQSTS'); did you mean MISS");
	assert_refused(naming, "FP_ARITH", -EINVAL, "its masks include");
	assert_refused(naming, "L2_RQSTS:MISS:c=999", -EINVAL, "invalid event attribute value");
	assert_refused(naming, "RETIRED_SSE_AVX_FLOPS:ANY", -ENOENT, "for other CPUs");
}

static void topdown_slots_get_their_event_code(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "emerald-rapids", "pmtally/cpu_id:GenuineIntel-6-8F-8\n");
	naming_need_pfm(naming, "spr");
	assert_parts(naming, "TOPDOWN:BACKEND_BOUND_SLOTS", "cpu 4:2a4 0-15");
	assert_parts(naming, "TOPDOWN:BAD_SPEC_SLOTS", "cpu 4:4a4 0-15");
	assert_parts(naming, "TOPDOWN:SLOTS", "cpu 4:400 0-15");
	assert_int_equal(naming->event->parts.items[0].pmu_counters, 8);
}

static const char *remark(struct naming *naming, const char *name)
{
	const struct tally_event *event = naming_event(naming, name);

	tally_buf_clear(&naming->text);
	assert_int_equal(tally_natives_remark(naming->natives, event, &naming->text), 0);
	return tally_buf_text(&naming->text);
}

static void wrong_codes_are_corrected_with_no_event_table(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "emerald-rapids", "pmtally/cpu_id:GenuineIntel-6-8F-8\n");
	naming_need_pfm(naming, "spr");
	assert_parts(naming, "cpu_clk_unhalted.thread", "cpu 4:3c 0-15");
	assert_parts(naming, "spr::CPU_CLK_UNHALTED:THREAD:u", "cpu 4:3c 0-15");
	assert_parts(naming, "UOPS_RETIRED:MS:c=2", "cpu 4:20004c2:8 0-15");
	assert_parts(naming, "int_misc.unknown_branch_cycles", "cpu 4:40ad:7 0-15");
	assert_parts(naming, "ARITH:IDIV_ACTIVE", "cpu 4:10008b0 0-15");
	assert_parts(naming, "MEM_TRANS_RETIRED:STORE_SAMPLE", "cpu 4:2cd 0-15");
	assert_contains(remark(naming, "TOPDOWN:BAD_SPEC_SLOTS"),
			"its code is 0x4a4, as in perf, and libpfm4 gives 0x400");
	assert_string_equal(remark(naming, "TOPDOWN:SLOTS"), "");
	naming_plan(naming, NULL, "pmtally/cpu_id:GenuineIntel-6-6A-6\ndevices/system/cpu/online:0\n");
	assert_parts(naming, "MEM_LOAD_MISC_RETIRED:UC", "cpu 4:4d4 0");
	naming_plan(naming, NULL, "pmtally/cpu_id:GenuineIntel-6-3E-4\ndevices/system/cpu/online:0\n");
	assert_parts(naming, "MOVE_ELIMINATION:INT_ELIMINATED", "cpu 4:158 0");
	assert_parts(naming, "MOVE_ELIMINATION:INT_NOT_ELIMINATED", "cpu 4:458 0");
	naming_plan(naming, NULL,
		    "pmtally/cpu_id:GenuineIntel-6-3F-2\nbus/event_source/devices/uncore_imc_0/type:9\n"
		    "bus/event_source/devices/uncore_r2pcie/type:10\n");
	assert_parts(naming, "UNC_M_CAS_COUNT:RD_RMM", "uncore_imc_0 9:2004 0");
	assert_parts(naming, "UNC_R2_STALL_NO_SBO_CREDIT:SBO1_BL", "uncore_r2pcie 10:82c 0");
}

static void perfs_spelling_sums_the_boxes_and_libpfm4s_says_that_it_does_not(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	naming_need_pfm(naming, "skx");
	assert_parts(naming, "inst_retired.any", "cpu 4:c0 0-15");
	assert_contains(naming_parts(naming, "unc_m_cas_count.rd"), "uncore_imc_1 ");
	assert_contains(remark(naming, "unc_m_cas_count.rd"), "corrected: it is the sum over");
	assert_int_equal(naming_event(naming, "UNC_M_CAS_COUNT:RD")->parts.n, 1);
	assert_contains(remark(naming, "UNC_M_CAS_COUNT:RD"), "write skx_unc_imc*::UNC_M_CAS_COUNT:RD");
	assert_string_equal(naming_part(naming, "skx_unc_imc1::UNC_M_CAS_COUNT.RD")->pmu, "uncore_imc_1");
	assert_string_equal(remark(naming, "skx_unc_imc1::UNC_M_CAS_COUNT.RD"), "");
	assert_string_equal(remark(naming, "skx_unc_imc*::UNC_M_CAS_COUNT:RD"), "");
}

static void perfs_modifiers_and_terms_stand_anywhere(void **state)
{
	static const char *const same[][2] = {
		{ "cycles:H", "cycles" },
		{ "r00c0:H", "r00c0" },
		{ "INST_RETIRED:ANY_P:H", "r00c0" },
		{ "INST_RETIRED:uD:ANY_P", "r00c0:uD" },
		{ "INST_RETIRED:ANY_P:D:c=1:e", "cpu/event=0xc0,cmask=1,edge/D" },
		{ "INST_RETIRED:ANY_P/name='a,b',period=7/k", "r00c0:k" },
		{ "cycles/name=x/u", "cycles:u" },
		{ "cpu/event=cpu-cycles,name=x.pinned/", "cpu/cpu-cycles/" },
		{ "mem:0x1000/8:w/name=x/u", "mem:0x1000/8:w:u" },
	};
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	naming_need_pfm(naming, "skx");
	for (size_t i = 0; i < TALLY_COUNT_OF(same); i++) {
		struct tally_encoding wanted = naming_part(naming, same[i][1])->encoding;

		if (memcmp(&naming_part(naming, same[i][0])->encoding, &wanted, sizeof(wanted)) != 0)
			fail_msg("%s is not %s", same[i][0], same[i][1]);
	}
	assert_true(naming_part(naming, "cycles:h")->encoding.flags & TALLY_EXCLUDE_USER);
	assert_refused(naming, "cycles/cmask=1/", -EINVAL, "cmask=1");
	assert_refused(naming, "nothing/event=1/", -ENODEV, "no PMU nothing");
	assert_refused(naming, "sched/sched_switch/", -ENODEV, "no PMU sched");
	naming_plan(naming, "zen4", "");
	assert_contains(remark(naming, "RETIRED_INSTRUCTIONS:H"), ":H is the host");
}

static bool is_corrected(const char *name)
{
	return strstr(name, "TOPDOWN") || (strstr(name, "ivbep") && strstr(name, "BYPASS_IMC")) ||
	       ((strstr(name, "ivbep") || strstr(name, "hswep")) &&
		(strstr(name, "RD_RMM") || strstr(name, "RD_WMM"))) ||
	       (strstr(name, "hswep") && strstr(name, "STALL_NO_SBO_CREDIT"));
}

/* 1 if libpfm4 accepts the name, and then we must give its encoding. */
static unsigned compare(struct naming *naming, const char *name)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t theirs = { .attr = &attr, .size = sizeof(theirs) };

	if (pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &theirs) !=
		    PFM_SUCCESS ||
	    attr.type == PERF_TYPE_TRACEPOINT || is_corrected(name))
		return 0;

	/* libpfm4 takes a privilege level for AMD's L3 and then counts all levels. We refuse it. */
	if (strstr(name, "_l3::") &&
	    (strstr(name, ":u") || strstr(name, ".u") || strstr(name, ":K") || strstr(name, ":h"))) {
		naming_refusal(naming, name, -EINVAL);
		return 1;
	}

	const struct tally_part *part = naming_part(naming, name);
	const struct tally_encoding *ours = &part->encoding;
	uint32_t flags = (attr.exclude_user ? TALLY_EXCLUDE_USER : 0U) |
			 (attr.exclude_kernel ? TALLY_EXCLUDE_KERNEL : 0U) |
			 (attr.pinned ? TALLY_PINNED : 0U) | (attr.exclusive ? TALLY_EXCLUSIVE : 0U);

	/* libpfm4 leaves some of a cache box's filters in config2, where the kernel does not look. */
	if (strstr(part->pmu, "_cbox_") || strstr(part->pmu, "_cha_")) {
		attr.config1 |= attr.config2 << 32;
		attr.config2 = 0;
	}
	if (part->kind == TALLY_KIND_CORE)
		flags |= (attr.exclude_host ? TALLY_EXCLUDE_HOST : 0U) |
			 (attr.exclude_guest ? TALLY_EXCLUDE_GUEST : 0U);
	if (ours->type != attr.type || ours->config != attr.config || ours->config1 != attr.config1 ||
	    ours->config2 != attr.config2 || ours->flags != flags ||
	    (theirs.cpu >= 0 &&
	     (tally_cpuset_count(&part->cpus) != 1 || !tally_cpuset_has(&part->cpus, theirs.cpu))))
		fail_msg("%s is %s with flags %#x, but to libpfm4 %u:%llx:%llx:%llx with %#x", name,
			 naming_parts(naming, name), naming_part(naming, name)->encoding.flags, attr.type,
			 (unsigned long long)attr.config, (unsigned long long)attr.config1,
			 (unsigned long long)attr.config2, flags);
	return 1;
}

/* Each event, bare and with each mask, and each of those with some of the endings. */
static unsigned compare_table(struct naming *naming, const pfm_pmu_info_t *table)
{
	static const char *const endings[] = { ":u",	  ":K",	      ":h",	    ".u.k",
					       ":u=0",	  ":mg",      ":mh=1:mg",   ":excl",
					       ":pinned", ":cpu=010", ":period=99", ":e:c=2",
					       ":t=3",	  ":nf=1",    ":tf=1",	    ":ff=9" };
	pfm_event_info_t event = { .size = sizeof(event) };
	unsigned accepted = 0, turn = 0;
	char stem[200], name[256];

	for (int index = table->first_event; index >= 0; index = pfm_get_event_next(index)) {
		assert_int_equal(pfm_get_event_info(index, PFM_OS_NONE, &event), PFM_SUCCESS);
		for (int a = -1; a < event.nattrs; a++) {
			pfm_event_attr_info_t mask = { .size = sizeof(mask), .name = "" };

			if (a >= 0 && (pfm_get_event_attr_info(index, a, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
				       mask.type != PFM_ATTR_UMASK))
				continue;
			snprintf(stem, sizeof(stem), "%s::%s%s%s", table->name, event.name, a >= 0 ? ":" : "",
				 mask.name);
			accepted += compare(naming, stem);
			for (size_t n = table->type == PFM_PMU_TYPE_OS_GENERIC ? TALLY_COUNT_OF(endings) : 1;
			     n > 0; n--) {
				snprintf(name, sizeof(name), "%s%s", stem,
					 endings[turn++ % TALLY_COUNT_OF(endings)]);
				accepted += compare(naming, name);
			}
		}
	}
	return accepted;
}

/* The library with all of its tables, which pmtally's own start would leave without perf::. */
static int start_library(void **state)
{
	setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
	pfm_initialize();
	return unsetenv("LIBPFM_ENCODE_INACTIVE");
}

static unsigned compare_tables(struct naming *naming, pfm_pmu_type_t type)
{
	unsigned accepted = 0;

	for (int id = 0; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t table = { .size = sizeof(table) };

		if (pfm_get_pmu_info((pfm_pmu_t)id, &table) == PFM_SUCCESS && table.type == type &&
		    strcmp(table.name, "perf_raw") != 0 && !strstr(table.name, "rapl") &&
		    tally_natives_match_pfm_pmu(naming->natives, table.name))
			accepted += compare_table(naming, &table);
	}
	return accepted;
}

static void core_and_generic_strings_keep_their_meaning(void **state)
{
	static const char *const machines[] = { "sandy-bridge-ep", "skylake-sp", "zen4" };
	struct naming *naming = *state;

	for (size_t i = 0; i < TALLY_COUNT_OF(machines); i++) {
		naming_plan(naming, machines[i], "");
		naming_need_pfm(naming, "amd64_fam19h_zen4");
		assert_true(compare_tables(naming, PFM_PMU_TYPE_CORE) > 500);
	}
	assert_true(compare_tables(naming, PFM_PMU_TYPE_OS_GENERIC) > 500);
	assert_int_equal(compare(naming, "PERF_COUNT_HW_CACHE_L1D:u:WRITE:k:ACCESS") +
				 compare(naming, "perf_raw::r1c2:u") + compare(naming, "r0x1c2"),
			 3);
}

/* libpfm4 encodes an uncore event for perf only if it finds the PMU in /sys, so it is shown a made-up one. */
static void uncore_strings_keep_their_meaning(void **state)
{
	static const char *const cpus[] = { "GenuineIntel-6-2A-7", "GenuineIntel-6-2D-7",
					    "GenuineIntel-6-3E-4", "GenuineIntel-6-3F-2",
					    "GenuineIntel-6-4F-1", "GenuineIntel-6-55-4",
					    "GenuineIntel-6-57-1", "GenuineIntel-6-1A-5",
					    "AuthenticAMD-21-1-2", "AuthenticAMD-25-1-1" };
	static const char *const boxes[] = {
		"uncore",	"uncore_cbox_0", "uncore_cha_1",   "uncore_edc_eclk_0", "uncore_edc_uclk_0",
		"uncore_ha",	"uncore_ha_1",	 "uncore_iio_0",   "uncore_imc_0",	"uncore_irp",
		"uncore_m2m_0", "uncore_m2pcie", "uncore_m3upi_0", "uncore_mc_uclk_0",	"uncore_pcu",
		"uncore_qpi_1", "uncore_r2pcie", "uncore_r3qpi_0", "uncore_sbox_0",	"uncore_ubox",
		"uncore_upi_0", "amd_nb",	 "amd_l3"
	};
	struct naming *naming = *state;
	struct tally_buf lines = { 0 };
	char path[PATH_MAX], type[8];

	naming_plan(naming, "zen4", "");
	naming_need_pfm(naming, "skx");
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount(naming->folder, SYSFS_PMUS, NULL, MS_BIND, NULL) < 0) {
		print_message("skipped: a private mount needs root\n");
		skip();
	}
	for (size_t i = 0; i < TALLY_COUNT_OF(boxes); i++) {
		snprintf(path, sizeof(path), "%s/type", boxes[i]);
		snprintf(type, sizeof(type), "%zu", 20 + i);
		naming_write(naming, path, type);
		tally_buf_printf(&lines, "bus/event_source/devices/%s:%s\n", path, type);
	}
	for (size_t i = 0; i < TALLY_COUNT_OF(cpus); i++) {
		tally_buf_printf(&lines, "devices/system/cpu/online:0-15\npmtally/cpu_id:%s\n", cpus[i]);
		naming_plan(naming, NULL, lines.text);
		assert_true(compare_tables(naming, PFM_PMU_TYPE_UNCORE) > 0);
	}
	tally_buf_free(&lines);
	assert_int_equal(umount(SYSFS_PMUS), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		naming_test(a_machine_file_has_the_tables_of_its_cpu),
		naming_test(energy_names_do_not_depend_on_the_cpu_that_plans),
		naming_test(a_file_that_names_no_cpu_takes_a_prefix_or_a_section_at_its_word),
		naming_test(the_sandy_bridge_cache_box_encodes_with_its_filter),
		naming_test(perfs_letters_never_override_libpfm4),
		naming_test(slips_in_each_word_are_named),
		naming_test(topdown_slots_get_their_event_code),
		naming_test(wrong_codes_are_corrected_with_no_event_table),
		naming_test(perfs_spelling_sums_the_boxes_and_libpfm4s_says_that_it_does_not),
		naming_test(perfs_modifiers_and_terms_stand_anywhere),
		naming_test(core_and_generic_strings_keep_their_meaning),
		naming_test(uncore_strings_keep_their_meaning),
	};

	return cmocka_run_group_tests(tests, start_library, NULL);
}
