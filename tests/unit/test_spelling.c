/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's own names for events, in perf's spelling and perfevent.conf's. */
#include "support/naming.h"

#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>

#define PMUS "bus/event_source/devices/"

static void assert_same(struct naming *naming, const char *a, const char *b)
{
	naming_event(naming, a);

	struct tally_event *first = tally_event_ref(naming->event);
	bool same = tally_event_same(first, naming_event(naming, b));

	tally_event_unref(first);
	if (!same)
		fail_msg("%s and %s differ", a, b);
}

static uint32_t flags(struct naming *naming, const char *name)
{
	return naming_event(naming, name)->parts.items[0].encoding.flags;
}

static void spellings_of_one_event_share_a_counter(void **state)
{
	static const char *const faults[] = { "faults",
					      "perf::PAGE-FAULTS",
					      "PERF_COUNT_SW_PAGE_FAULTS:u:k",
					      "software.page-faults",
					      "software.page_faults",
					      "software/config=2/",
					      "software/faults/",
					      "page-faults:uk" };
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	for (size_t i = 0; i < TALLY_COUNT_OF(faults); i++)
		assert_same(naming, "page-faults", faults[i]);
	assert_same(naming, "r00c0", "cpu/instructions/");
	assert_same(naming, "r003c:u", "cpu/event=0x3c,umask=0/u");
	assert_same(naming, "cpu/r0x3c/", "CPU/EVENT=60,name=mine,period=1000/");
	assert_same(naming, "cycles:D", "perf::CPU-CYCLES:pinned");
	assert_same(naming, "LLC-load-misses", "perf::PERF_COUNT_HW_CACHE_LL:MISS:READ");
	assert_same(naming, "cas_count_read", "uncore_imc.cas_count_read");
	assert_same(naming, "msr.tsc:cpu=3", "msr/tsc,cpu=3/");
}

static void a_dynamic_name_with_underscores_for_dashes_is_accepted(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	assert_parts(naming, "cpu.cpu_cycles", "cpu 4:3c 0-15");
	assert_refused(naming, "cpu.cpu_cycels", -ENOENT, "did you mean cpu-cycles");
	assert_refused(naming, "software.page-fault", -ENOENT, "did you mean page-faults");
}

static void formats_are_followed_in_full(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, NULL,
		    PMUS "box/type:30\n" PMUS "box/cpumask:0\n" PMUS
			 "box/format/event:config:0-7,32-35,59-60\n" PMUS "box/format/flag:config:18\n" PMUS
			 "box/format/a:config1:0-63\n" PMUS "box/format/b:config2:4-7\n" PMUS
			 "box/format/c:config3:63\n" PMUS "box/format/future:config4:0-7\n" PMUS
			 "box/events/named:event=0x12,b=3\n");
	assert_parts(naming, "box/event=0x3fff/", "box 30:1800000f000000ff 0");
	assert_parts(naming, "box/event=1,flag,a=0xffffffffffffffff,b=15,c/",
		     "box 30:40001:ffffffffffffffff:f0:8000000000000000 0");
	assert_parts(naming, "box/b=4,named/", "box 30:12:0:40 0");
	assert_parts(naming, "box/config=0xffff,event=1,config3=2/", "box 30:ff01:0:0:2 0");
	assert_refused(naming, "box/event=0x4000/", -EINVAL, "at most 0x3fff");
	assert_refused(naming, "box/event=-1/", -EINVAL, "expected a decimal or 0x number");
	assert_refused(naming, "box/evnt=1/", -EINVAL, "did you mean event");
	assert_refused(naming, "box/future=1/", -EINVAL, "does not support: 'config4:0-7'");
	assert_refused(naming, "box/event=1", -EINVAL, "both slashes");
	assert_refused(naming, "box//", -EINVAL, "no event between");
	assert_refused(naming, "bux/event=1/", -ENODEV, "did you mean box");
}

static void parameters_must_be_given(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "power9-smt8", "");
	assert_parts(naming, "hv_24x7/PM_PB_CYC,chip=1/", "hv_24x7 10:800010001 0");
	assert_parts(naming, "hv_24x7/CPM_CS_32MHZ_CYC,core=3,domain=2,lpar=5/", "hv_24x7 10:7800030002:5 0");
	assert_refused(naming, "hv_24x7.PM_PB_CYC", -EINVAL, "hv_24x7/EVENT,chip=N/");
	assert_refused(naming, "hv_24x7/CPM_CS_32MHZ_CYC,domain=2/", -EINVAL, "needs a value for 'core'");
}

static void sysfs_gives_scale_unit_and_levels(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp",
		    PMUS "cqm/type:50\n" PMUS "cqm/events/occupancy:config=1\n" PMUS
			 "cqm/events/occupancy.per-pkg:1\n" PMUS "cqm/events/occupancy.snapshot:1\n" PMUS
			 "cqm/events/bad:config=2\n" PMUS "cqm/events/bad.scale:0,5\n");
	assert_parts(naming, "cqm/occupancy/", "cqm 50:1 0,4");
	assert_true(naming->event->parts.items[0].gauge && !naming->event->parts.items[0].every_cpu);
	assert_refused(naming, "cqm/occupancy.snapshot/", -ENOENT, "no event");
	assert_refused(naming, "cqm/bad/", -EINVAL, "'0,5', which is not a positive number");
	assert_string_equal(naming_event(naming, "imc/cas_count_read/")->unit, "MiB");
	assert_true(naming->event->scale == 64.0 / (1 << 20) && naming->event->parts.items[3].weight == 1);

	double scale = 0;

	assert_true(tally_natives_sysfs_scale(naming->natives,
					      naming_part(naming, "uncore_imc_1/event=4,umask=3/"), &scale));
	assert_true(scale == 0x1p-14);
	assert_false(tally_natives_sysfs_scale(naming->natives, naming_part(naming, "uncore_imc_1/event=5/"),
					       &scale));
}

static void modifiers_set_only_what_the_pmu_takes(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	assert_int_equal(flags(naming, "cycles"), TALLY_EXCLUDE_GUEST);
	assert_int_equal(flags(naming, "cycles:k"), TALLY_EXCLUDE_GUEST | TALLY_EXCLUDE_USER);
	assert_int_equal(flags(naming, "cycles:uG"), TALLY_EXCLUDE_HOST | TALLY_EXCLUDE_KERNEL);
	assert_int_equal(flags(naming, "cpu/event=1/GHIDepp"),
			 TALLY_EXCLUDE_IDLE | TALLY_PINNED | TALLY_EXCLUSIVE);
	assert_int_equal(flags(naming, "cycles:pinned=0:mg:mh"), 0);
	assert_int_equal(flags(naming, "cs:u"), TALLY_EXCLUDE_KERNEL);
	assert_int_equal(flags(naming, "msr/tsc/"), 0);
	assert_int_equal(flags(naming, "power/energy-pkg/uk"), 0);
	assert_int_equal(flags(naming, "uncore_imc_0/clockticks/D"), TALLY_PINNED);
	assert_refused(naming, "msr/tsc/u", -EINVAL, "PMU msr cannot count user");
	assert_refused(naming, "cycles:z", -EINVAL, "unknown modifier 'z'");
	assert_refused(naming, "cycles:u=2", -EINVAL, "takes 0 or 1");
	naming_plan(naming, "arm-big-little", "");
	assert_int_equal(flags(naming, "cycles"), TALLY_EXCLUDE_GUEST | TALLY_EXCLUDE_HV);
	assert_int_equal(flags(naming, "cycles:ukh"), TALLY_EXCLUDE_GUEST);
}

static void breakpoints_take_a_length_and_an_access(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "virtual-no-pmu", "");
	assert_parts(naming, "mem:0x1000", "breakpoint 5:0:1000:4 1,3-4");
	assert_int_equal(naming->event->parts.items[0].encoding.bp_type, HW_BREAKPOINT_RW);
	assert_parts(naming, "mem:0xffffffff81000000/8:w:k:cpu=3", "breakpoint 5:0:ffffffff81000000:8 3");
	assert_int_equal(naming->event->parts.items[0].encoding.bp_type, HW_BREAKPOINT_W);
	assert_int_equal(naming_part(naming, "mem:4096:x")->encoding.config2, sizeof(long));
	assert_int_equal(flags(naming, "mem:0x1000:u"), TALLY_EXCLUDE_KERNEL);
	assert_refused(naming, "mem:main:w", -EINVAL, "'main' is not an address");
	assert_refused(naming, "mem:0x1000:wx", -EINVAL, "both execution");
	assert_refused(naming, "mem:0x1000/0", -EINVAL, "length");
}

static void tracepoints_need_only_tracefs(void **state)
{
	struct naming *naming = *state;

	naming_live(naming, NULL, "devices/system/cpu/online:0-1\n");
	assert_refused(naming, "sched:sched_switch", -ENODEV, "mount -t tracefs");
	naming_write(naming, "sys/kernel/tracing/events/sched/sched_switch/id", "316");
	naming_write(naming, "sys/kernel/tracing/events/sched/sched_wakeup/id", "318");
	assert_parts(naming, "sched:sched_switch", "tracepoint 2:13c 0-1");
	assert_same(naming, "sched:sched_switch:k", "perf::SCHED:SCHED_SWITCH:k");
	assert_parts(naming, "sched:*:cpu=1", "tracepoint 2:13c 1; tracepoint 2:13e 1");
	assert_refused(naming, "sched:sched_swich", -ENOENT, "did you mean sched:sched_switch");

	naming_plan(naming, "virtual-no-pmu", "");
	assert_parts(naming, "sched:sched_wakeup", "tracepoint 2:13e 1,3-4");
	assert_refused(naming, "irq:softirq_entry", -ENOENT, "unknown event");
	naming_plan(naming, "zen4", "");
	assert_parts(naming, "irq:softirq_entry", "tracepoint 2:0 0-15");
}

static void a_hardware_event_with_no_pmu_has_a_reason_and_a_remedy(void **state)
{
	static const char *const names[] = { "cycles", "r003c", "LLC-loads", "cpu/event=0x3c/",
					     "cpu.instructions" };
	struct naming *naming = *state;

	naming_live(naming, "virtual-no-pmu", "");
	for (size_t i = 0; i < TALLY_COUNT_OF(names); i++)
		assert_refused(naming, names[i], -ENODEV,
			       "no hardware PMU; if it is a virtual machine, turn on");
	assert_refused(naming, "power.energy-pkg", -ENODEV, "no PMU power");
	assert_int_equal(naming_part(naming, "page-faults")->kind, TALLY_KIND_SOFTWARE);
}

static void a_wrong_name_gets_the_nearest(void **state)
{
	char long_name[TALLY_MAX_EVENT_NAME + 2] = "";
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	assert_refused(naming, "page-fualts", -ENOENT, "did you mean page-faults?");
	assert_refused(naming, "instrucions:u", -ENOENT, "did you mean instructions");
	assert_refused(naming, "cas_count_raed", -ENOENT, "did you mean cas_count_read");
	assert_refused(naming, "RAPL:PACKAGE_ENERGIE", -ENOENT, "did you mean PACKAGE_ENERGY");
	assert_null(strstr(naming_refusal(naming, "zzzzqqqq", -ENOENT), "did you mean"));
	assert_refused(naming, "", -EINVAL, "empty");
	assert_refused(naming, "{cycles", -EINVAL, "list the events without them");
	assert_refused(naming,
		       "page\xe2\x80\x91"
		       "faults",
		       -EINVAL, "byte 5 is 0xe2");
	memset(long_name, 'a', sizeof(long_name) - 1);
	assert_refused(naming, long_name, -EINVAL, "limited to 512 bytes");
}

static void lists_split_outside_slashes(void **state)
{
	static const char *const expected[] = { "cycles", "cpu/event=1,umask=2/u", "mem:0x10/8:w", "cs",
						"TOT_INS" };
	char list[] = " cycles,,cpu/event=1,umask=2/u, mem:0x10/8:w,cs\tTOT_INS\n", *rest = list;

	for (size_t i = 0; i < TALLY_COUNT_OF(expected); i++)
		assert_string_equal(tally_next_event_name(&rest), expected[i]);
	assert_null(tally_next_event_name(&rest));
}

static void resolve_listed(void *data, const struct tally_native *native)
{
	/* Some of libpfm4's need a mask, and some of sysfs's a parameter. */
	if (native->role == TALLY_NATIVE_EVENT && strcmp(native->source, "libpfm4") != 0 &&
	    !strchr(native->description, '?'))
		assert_true(naming_event(data, native->name)->parts.n > 0);
}

static void every_listed_name_resolves(void **state)
{
	static const char *const machines[] = {
		"alder-lake",  "arm-big-little",  "emerald-rapids",
		"power9-smt8", "sandy-bridge-ep", "sandy-bridge-ep-old-kernel",
		"skylake-sp",  "virtual-no-pmu",  "zen4"
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(machines); i++) {
		naming_plan(*state, machines[i], "");
		tally_natives_each(((struct naming *)*state)->natives, resolve_listed, *state);
	}
}

static void any_string_gives_placed_parts_or_a_reason(void **state)
{
	static const char *const pieces[] = { "cpu",
					      "/",
					      "/",
					      ":",
					      ":",
					      "::",
					      ".",
					      ",",
					      "=",
					      "*",
					      "?",
					      "[",
					      "u",
					      "D",
					      "1",
					      "0x",
					      "r",
					      "event",
					      "cycles",
					      "cs",
					      "mem",
					      "RAPL",
					      "perf",
					      "skx",
					      "LLC",
					      "-",
					      "loads",
					      "uncore_imc",
					      "cas_count_read",
					      "INST_RETIRED",
					      "ANY_P",
					      "pinned",
					      "cpu=" };
	struct naming *naming = *state;

	naming_plan(naming, "skylake-sp", "");
	for (uint64_t seed = 0; seed < 500; seed++) {
		struct tally_event *event = NULL;
		uint64_t random = seed;

		tally_buf_clear(&naming->text);
		for (unsigned n = 1 + random_below(&random, 6); n > 0; n--)
			tally_buf_printf(&naming->text, "%s",
					 pieces[random_below(&random, TALLY_COUNT_OF(pieces))]);
		naming->err = (struct tally_err){ 0 };

		int rc = tally_natives_resolve(naming->natives, naming->text.text, &event, &naming->err);

		if (rc == 0 ? event->parts.n == 0 || tally_cpuset_count(&event->parts.items[0].cpus) == 0
			    : rc > 0 || rc != naming->err.code || !naming->err.text[0])
			fail_msg("seed %u: %s gave %d", (unsigned)seed, naming->text.text, rc);
		tally_event_unref(event);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		naming_test(spellings_of_one_event_share_a_counter),
		naming_test(a_dynamic_name_with_underscores_for_dashes_is_accepted),
		naming_test(formats_are_followed_in_full),
		naming_test(parameters_must_be_given),
		naming_test(sysfs_gives_scale_unit_and_levels),
		naming_test(modifiers_set_only_what_the_pmu_takes),
		naming_test(breakpoints_take_a_length_and_an_access),
		naming_test(tracepoints_need_only_tracefs),
		naming_test(a_hardware_event_with_no_pmu_has_a_reason_and_a_remedy),
		naming_test(a_wrong_name_gets_the_nearest),
		naming_test(lists_split_outside_slashes),
		naming_test(every_listed_name_resolves),
		naming_test(any_string_gives_placed_parts_or_a_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
