/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names from Intel's perfmon files and perf's pmu-events files. */
#include "base/text.h"
#include "event/vendor.h"
#include "support/naming.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void use_emerald_rapids_files(struct naming *naming, const char *more)
{
	char files[PATH_MAX], link[PATH_MAX];

	assert_non_null(realpath(shared_data_or_skip("vendor-events"), files));
	naming_write(naming, "events/README", "");
	snprintf(link, sizeof(link), "%s/events/perfmon", naming->folder);
	assert_int_equal(symlink(files, link), 0);
	naming_plan(naming, "emerald-rapids", more);
}

static void intels_names_encode_by_the_kernels_formats(void **state)
{
	struct naming *naming = *state;

	use_emerald_rapids_files(naming, "");
	assert_parts(naming, "cycles", "cpu 0:0 0-15");
	assert_null(naming->natives->vendor); /* nothing has needed the files yet */
	assert_parts(naming, "INST_RETIRED.ANY", "cpu 4:c0 0-15");
	assert_parts(naming, "cpu_clk_unhalted.ref_tsc", "cpu 4:300 0-15");
	assert_parts(naming, "CYCLE_ACTIVITY.STALLS_TOTAL", "cpu 4:40004a3 0-15");
	assert_parts(naming, "OCR.DEMAND_DATA_RD.ANY_RESPONSE", "cpu 4:12a:10001 0-15");
	assert_parts(naming, "MEM_TRANS_RETIRED.LOAD_LATENCY_GT_32", "cpu 4:1cd:20 0-15");
	assert_parts(naming, "L2_RQSTS:MISS:c=2:i:u:cpu=3", "cpu 4:2803f24 3");
	assert_parts(naming, "cpu/L2_RQSTS.MISS,cmask=1/", "cpu 4:1003f24 0-15");
	assert_parts(naming, "uncore_cha_2/UNC_CHA_TOR_INSERTS.IA_MISS/",
		     "uncore_cha_2 22:c001fe00000135 0,4");
	assert_parts(naming, "UNC_IIO_DATA_REQ_OF_CPU.MEM_READ.PART1",
		     "uncore_iio_0 40:7002000000483 0,4; uncore_iio_1 41:7002000000483 0,4");
	assert_parts(naming, "UNC_IIO_CLOCKTICKS_FREERUN",
		     "uncore_iio_free_running_0 42:10ff 0,4; uncore_iio_free_running_1 43:10ff 0,4");
	assert_int_equal(naming_event(naming, "UNC_M_CAS_COUNT.RD")->parts.n, 8);
	assert_refused(naming, "L2_RQSTS.MIS", -ENOENT, "did you mean L2_RQSTS.MISS");
	naming_plan(naming, "zen4", "");
	assert_refused(naming, "L2_RQSTS.MISS", -ENOENT, "unknown event");
}

static void every_emerald_rapids_event_encodes_or_has_a_reason(void **state)
{
	size_t refused = 0;
	struct naming *naming = *state;

	use_emerald_rapids_files(naming, "");
	assert_true(tally_vendor_has_events(naming->natives));
	assert_int_equal(naming->natives->vendor->events.n, 404 + 289);
	for (size_t i = 0; i < naming->natives->vendor->events.n; i++) {
		const struct tally_vendor_event *event = &naming->natives->vendor->events.items[i];

		if (strstr(event->pmu, "hbm") ||
		    strstr(event->pmu, "cxl")) { /* boxes that this model lacks */
			assert_refused(naming, event->name, -ENODEV, event->pmu);
			refused++;
		} else {
			naming_event(naming, event->name);
		}
	}
	assert_int_equal(refused, 10);
}

static void emerald_rapids_agrees_with_libpfm4s_spr(void **state)
{
	/* docs/events.md explains each. A later libpfm4 may have fewer. */
	static const char differing[] =
		"INST_RETIRED.ANY CPU_CLK_UNHALTED.THREAD INT_MISC.UNKNOWN_BRANCH_CYCLES ARITH.IDIV_ACTIVE "
		"ARITH.INT_DIVIDER_ACTIVE EXE.AMX_BUSY UOPS_RETIRED.MS MEM_TRANS_RETIRED.STORE_SAMPLE ";
	struct naming *naming = *state;
	struct tally_buf found = { 0 };
	size_t common = 0;
	char name[200];

	use_emerald_rapids_files(naming, "pmtally/libpfm4:spr\n");
	naming_need_pfm(naming, "spr");
	assert_true(tally_vendor_has_events(naming->natives));
	for (size_t i = 0; i < naming->natives->vendor->events.n; i++) {
		const struct tally_vendor_event *event = &naming->natives->vendor->events.items[i];
		struct tally_event *theirs = NULL;

		snprintf(name, sizeof(name), "spr::%s", event->name);
		if (strcmp(event->pmu, "cpu") != 0 ||
		    tally_natives_resolve(naming->natives, name, &theirs, NULL) < 0)
			continue;
		common++;
		snprintf(name, sizeof(name), "cpu/%s/", event->name);
		if (!tally_event_same(theirs, naming_event(naming, name)))
			tally_buf_printf(&found, "%s ", event->name);
		tally_event_unref(theirs);
	}
	assert_true(common > 250);
	for (char *rest = found.text, *one; (one = tally_next_event_name(&rest));)
		assert_contains(differing, one);
	tally_buf_free(&found);
}

static void a_mask_newer_than_libpfm4_comes_from_the_vendor(void **state)
{
	struct naming *naming = *state;

	naming_write(naming, "events/mine.json",
		     "[{\"EventName\": \"L2_RQSTS.NEW\", \"EventCode\": \"0x24\", \"UMask\": \"0x77\"},"
		     "{\"EventName\": \"L2_RQSTS.MISS\", \"EventCode\": \"0x1\"}]");
	naming_plan(naming, "skylake-sp", "");
	naming_need_pfm(naming, "skx");
	assert_parts(naming, "L2_RQSTS.NEW", "cpu 4:7724 0-15");
	assert_parts(naming, "L2_RQSTS:MISS", "cpu 4:3f24 0-15");
	assert_parts(naming, "L2_RQSTS.MISS", "cpu 4:1 0-15");
	assert_parts(naming, "L2_RQSTS.MISS:e:c=1", "cpu 4:1040001 0-15");
	assert_parts(naming, "L2_RQSTS.REFERENCES", "cpu 4:ff24 0-15");
}

static void perfs_files_for_amd(void **state)
{
	struct naming *naming = *state;

	naming_write(naming, "events/x86/mapfile.csv",
		     "Family-model,Version,Filename,EventType\nAuthenticAMD-25-1,v1,wrong,core\n"
		     "AuthenticAMD-25-[[:xdigit:]]{2},v1,newzen,core\n");
	naming_write(naming, "events/x86/wrong/core.json",
		     "[{\"EventName\": \"ex_wide\", \"EventCode\": \"0x1\"}]");
	naming_write(naming, "events/x86/newzen/core.json",
		     "[{\"EventName\": \"ex_wide\", \"EventCode\": \"0x1a0\", \"UMask\": \"0x1e\", "
		     "\"BriefDescription\": \"Wide.\"},"
		     "{\"MetricName\": \"ipc\", \"MetricExpr\": \"a / b\"},"
		     "{\"EventName\": \"l3.miss\", \"EventCode\": \"0x04\", \"UMask\": \"0x01\", \"Unit\": "
		     "\"L3PMC\", \"EnAllCores\": \"0x1\", \"ThreadMask\": \"0x3\"},"
		     "{\"EventName\": \"umc.rd\", \"EventCode\": \"0x0a\", \"RdWrMask\": \"0x1\", \"Unit\": "
		     "\"UMCPMC\", \"ScaleUnit\": \"64Bytes\"},"
		     "{\"EventName\": \"too.new\", \"EventCode\": \"0x1\", \"AnyThread\": \"1\"},"
		     "{\"EventName\": \"garbled\", \"EventCode\": \"0xZZ\"}]");
	naming_plan(naming, "zen4", "");
	assert_parts(naming, "ex_wide", "cpu 4:100001ea0 0-15");
	assert_string_equal(naming->event->description, "Wide.");
	assert_parts(naming, "l3.miss", "amd_l3 12:300800000000104 0,2,4,6");
	assert_true(naming_event(naming, "umc.rd")->scale == 64 && naming->event->parts.n == 4);
	assert_string_equal(naming->event->unit, "Bytes");
	assert_refused(naming, "too.new", -EINVAL, "this kernel cannot program");
	assert_refused(naming, "garbled", -EINVAL, "EventCode as '0xZZ'");
}

static void each_kind_of_core_has_its_own_file(void **state)
{
	struct naming *naming = *state;

	naming_write(naming, "events/mapfile.csv",
		     "GenuineIntel-6-97,V1,/ADL/events/small.json,hybridcore,0x20,0x000001,Atom\n"
		     "GenuineIntel-6-97,V1,/ADL/events/large.json,hybridcore,0x40,0x000001,Core\n"
		     "0x00000000410fd030,v1,arm/little,core\n0x00000000410fd080,v1,arm/big,core\n");
	naming_write(naming, "events/ADL/events/small.json",
		     "{\"Events\": [{\"EventName\": \"A.B\", \"EventCode\": \"0x11\"}]}");
	naming_write(naming, "events/ADL/events/large.json",
		     "{\"Events\": [{\"EventName\": \"A.B\", \"EventCode\": \"0x22\"}, {\"EventName\": "
		     "\"A.C\", \"EventCode\": \"0x33\"}]}");
	naming_write(naming, "events/common.json",
		     "[{\"EventName\": \"L2D_CACHE\", \"EventCode\": \"0x16\"}, {\"EventName\": \"UNUSED\", "
		     "\"EventCode\": \"0x17\"}]");
	naming_write(naming, "events/arm/little/cache.json", "[{\"ArchStdEvent\": \"L2D_CACHE\"}]");
	naming_write(naming, "events/arm/big/cache.json",
		     "[{\"ArchStdEvent\": \"L2D_CACHE\"}, {\"EventName\": \"BIG_ONLY\", \"EventCode\": "
		     "\"0xd0\"}]");
	naming_plan(naming, "alder-lake", "");
	assert_parts(naming, "A.B", "cpu_atom 10:11 4-7; cpu_core 4:22 0-3");
	assert_parts(naming, "A.C", "cpu_core 4:33 0-3");
	naming_plan(naming, "arm-big-little", "");
	assert_parts(naming, "l2d_cache", "armv8_cortex_a53 8:16 0-3; armv8_cortex_a72 9:16 4-5");
	assert_parts(naming, "big_only", "armv8_cortex_a72 9:d0 4-5");
	assert_refused(naming, "UNUSED", -ENOENT, "unknown event");
}

static void a_broken_file_is_named_and_the_rest_serve(void **state)
{
	struct naming *naming = *state;

	naming_write(naming, "events/a.json", "[\n{\"EventName\": \"LOST\",\n\"EventCode\" \"0x1\"}]");
	naming_write(naming, "events/b.json",
		     "\xef\xbb\xbf[{\"EventName\": \"KEPT\", \"EventCode\": \"0x2\"}, 7, null]\r\n");
	naming_plan(naming, "emerald-rapids", "");
	assert_parts(naming, "KEPT", "cpu 4:2 0-15");
	assert_refused(naming, "LOST", -ENOENT, "a.json:3: not JSON");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		naming_test(intels_names_encode_by_the_kernels_formats),
		naming_test(every_emerald_rapids_event_encodes_or_has_a_reason),
		naming_test(emerald_rapids_agrees_with_libpfm4s_spr),
		naming_test(a_mask_newer_than_libpfm4_comes_from_the_vendor),
		naming_test(perfs_files_for_amd),
		naming_test(each_kind_of_core_has_its_own_file),
		naming_test(a_broken_file_is_named_and_the_rest_serve),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
