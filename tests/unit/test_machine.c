/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "support/naming.h"

#include <stdio.h>

#define PMUS "bus/event_source/devices/"
#define CPUS "devices/system/cpu/"

static const char *listed(struct naming *naming, const struct tally_cpuset *cpus)
{
	tally_buf_clear(&naming->text);
	tally_cpuset_format(cpus, &naming->text);
	return tally_buf_text(&naming->text);
}

static const char *firsts(struct naming *naming, enum tally_scope scope)
{
	struct tally_cpuset cpus = *tally_machine_online(naming->machine);

	tally_machine_one_per_unit(naming->machine, scope, &cpus);
	return listed(naming, &cpus);
}

static const char *fault(struct naming *naming, const char *text)
{
	struct tally_machine *machine = NULL;

	assert_true(tally_machine_parse("node.txt", text, &machine, &naming->err) < 0);
	assert_null(machine);
	return naming->err.text;
}

static void a_bad_machine_file_names_the_line(void **state)
{
	struct naming *naming = *state;

	assert_contains(fault(naming, "# a comment\n\n[perf]\n"), "node.txt:3: expected PATH:CONTENT");
	assert_contains(fault(naming, CPUS "online:0-3\n" PMUS "cpu/type:four\n"),
			"node.txt:2: 'four' is not a number");
	assert_contains(fault(naming, CPUS "online:3-0\n"), "node.txt:1: '3-0' is not a CPU list");
	assert_contains(fault(naming, PMUS "power/cpumask:0,x\n"), "node.txt:1:");
	assert_contains(fault(naming, CPUS "online:\n"), "lists no CPU");
	assert_contains(fault(naming, CPUS "online:0-8192\n"), "limit of 8192 CPUs");
	assert_contains(fault(naming, CPUS "online:0\npmtally/format:2\n"),
			"node.txt:2: this pmtally reads machine files of format 1");
	assert_contains(fault(naming, ""), "describes no CPU and no PMU");
	assert_contains(fault(naming, "root:x:0:0\n"), "describes no CPU and no PMU");
}

static void grep_output_loads_as_it_is(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, NULL,
		    "/sys/" CPUS "online:0-1\n  ./" CPUS "online : 0-3  # the later line wins\n" CPUS
		    "nohz_full:(null)\n" CPUS "isolated:3\n" CPUS
		    "modalias:cpu:type:x86,ven0000fam0006mod00CF:feature:,0000\n");
	assert_string_equal(listed(naming, tally_machine_online(naming->machine)), "0-3");
	assert_string_equal(listed(naming, tally_machine_isolated(naming->machine)), "3");
	assert_string_equal(tally_machine_cpu_id(naming->machine), "GenuineIntel-6-CF-0");
}

static void a_captured_machine_loads_as_the_same_machine(void **state)
{
	struct naming *naming = *state;
	struct tally_buf first = { 0 }, second = { 0 };

	naming_write(naming, "proc/cpuinfo",
		     "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: "
		     "Xeon\nstepping\t: 11\n\nmodel\t: 1\n");
	naming_live(naming, "skylake-sp", "");
	assert_true(tally_machine_is_live(naming->machine));
	assert_string_equal(tally_machine_cpu_id(naming->machine), "GenuineIntel-6-55-B");
	tally_machine_format(naming->machine, &first);
	naming_plan(naming, NULL, first.text);
	tally_machine_format(naming->machine, &second);
	assert_string_equal(first.text, second.text);
	assert_parts(naming, "uncore_imc_10/cas_count_read/", "uncore_imc_10 17:304 0,4");
	tally_buf_free(&first);
	tally_buf_free(&second);
}

static void cpus_are_identified_as_perf_spells_them(void **state)
{
	struct naming *naming = *state;

	naming_write(naming, "proc/cpuinfo",
		     "processor\t: 0\ncpu\t\t: POWER9\nrevision\t: 2.2 (pvr 004e 1202)\n");
	naming_live(naming, NULL, CPUS "online:0\n");
	assert_string_equal(tally_machine_cpu_id(naming->machine), "0x004e1202");
	assert_int_equal(tally_machine_cpu_model(naming->machine).vendor, TALLY_VENDOR_POWER);
	naming_plan(naming, "arm-big-little", "");
	assert_string_equal(tally_machine_cpu_id(naming->machine), "0x00000000410fd030");
	assert_string_equal(tally_machine_find_pmu(naming->machine, "armv8_cortex_a72")->cpu_id,
			    "0x00000000410fd080");
	naming_plan(naming, "zen4", "");
	assert_int_equal(tally_machine_cpu_model(naming->machine).family, 0x19);
	assert_int_equal(tally_machine_cpu_model(naming->machine).model, 0x11);
}

static void smt8_and_a_node_without_cpus(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "power9-smt8", "");
	assert_string_equal(firsts(naming, TALLY_SCOPE_CORE), "0,8,16,24");
	assert_string_equal(firsts(naming, TALLY_SCOPE_NODE), "0,16");

	struct tally_topology at = tally_machine_topology(naming->machine, 31);

	assert_true(at.core == 1 && at.package == 1 && at.node == 8 && at.die == -1);
	assert_int_equal(tally_machine_topology(naming->machine, 32).package, -1);
	assert_int_equal(tally_machine_topology(naming->machine, -1).package, -1);
}

static void the_largest_machine_loads(void **state)
{
	struct naming *naming = *state;
	struct tally_buf text = { 0 };

	tally_buf_printf(&text, CPUS "online:0-8191\n" PMUS "uncore_imc_0/type:12\n");
	for (int cpu = 0; cpu < TALLY_MAX_CPUS; cpu++)
		tally_buf_printf(&text, CPUS "cpu%d/topology/physical_package_id:%d\n", cpu, cpu / 2048);
	naming_plan(naming, NULL, text.text);
	assert_parts(naming, "uncore_imc_0/event=1/", "uncore_imc_0 12:1 0,2048,4096,6144");
	assert_parts(naming, "cs:cpu=8191", "software 1:3 8191");
	tally_buf_free(&text);
}

static void real_topologies_give_one_counter_for_each_die(void **state)
{
	static const struct {
		const char *machine, *online, *dies;
		size_t nodes;
	} cases[] = {
		{ "topology-intel-cascadelake-snc2", "0-79", "0-1", 4 },
		{ "topology-intel-haswell-offline-cpu0-node0", "4-20", "4-5", 2 },
		{ "topology-intel-raptorlake-hybrid", "0-19", "0", 1 },
		{ "topology-qemu-guest-multi-die", "0-63", "0,8,16,24,32,40,48,56", 16 },
		{ "topology-s390-lpar-books-offline", "1-5,8-19", "1", 1 },
	};
	struct naming *naming = *state;

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		naming_shared(naming, cases[i].machine, "");
		assert_string_equal(listed(naming, &naming_part(naming, "cycles")->cpus), cases[i].online);
		naming_shared(naming, cases[i].machine, PMUS "uncore_imc_0/type:12\n");
		assert_string_equal(listed(naming, &naming_part(naming, "imc/event=1/")->cpus),
				    cases[i].dies);

		struct tally_cpuset nodes = *tally_machine_online(naming->machine);

		tally_machine_one_per_unit(naming->machine, TALLY_SCOPE_NODE, &nodes);
		assert_int_equal(tally_cpuset_count(&nodes), cases[i].nodes);
	}
	assert_refused(naming, "cs:cpu=6", -EINVAL, "CPU 6 is offline");
}

static void real_pmu_lists_place_their_events(void **state)
{
	struct naming *naming = *state;

	naming_shared(naming, "pmus-amd-l3-cpumask-after-hotplug", "");
	assert_parts(naming, "amd_l3/event=4,umask=0xff/",
		     "amd_l3 :ff04 0,8,16,24,32,40,48,56,64,72,80,88,96,104,112,120");
	naming_shared(naming, "pmus-amd-zen4-server-types", "");
	assert_parts(naming, "amd_df/event=0x1f,umask=0x7fe/", "amd_df 11:700fe1f 0");
	assert_refused(naming, "ibs_op/config=0/", -EINVAL, "cannot count");
	naming_shared(naming, "pmus-arm-big-little-types", "");
	assert_parts(naming, "r11", "armv8_cortex_a53 8:11 0-3; armv8_cortex_a72 9:11 4-5");
	naming_shared(naming, "pmus-arm-vera-nvdlink", "");
	assert_parts(naming, "nvidia_nvdlink_pmu_*/in_rd_req/",
		     "nvidia_nvdlink_pmu_0 12:2 0; nvidia_nvdlink_pmu_1 14:2 88");
	assert_parts(naming, "nvidia_nvdlink_pmu_*/cycles/:cpu=88", "nvidia_nvdlink_pmu_1 14:0 88");
	naming_shared(naming, "pmus-intel-raptorlake-hybrid-types", "");
	assert_parts(naming, "instructions", "cpu_atom 0:700000001 4-11; cpu_core 0:400000001 0-3");
	assert_parts(naming, "uncore_imc_*/event=1/", "uncore_imc_0 18:1 0; uncore_imc_1 19:1 0");
	naming_shared(naming, "pmus-intel-alderlake-hybrid-events", "");
	assert_parts(naming, "cpu_core/mem-loads/", "cpu_core 4:1cd:3 0");
	naming_shared(naming, "pmus-intel-skylake-server-types", "");
	assert_int_equal(naming_event(naming, "uncore_iio_*/event=1/")->parts.n, 6);
	assert_int_equal(naming_event(naming, "uncore_cha/event=0/")->parts.n, 28);
	assert_refused(naming, "uncore_imc_*/cas_count_read/", -ENOENT, "lists no named events");
	naming_shared(naming, "pmus-s390-types", "");
	assert_parts(naming, "r20", "cpum_cf 8:20 0");
	assert_int_equal(naming_part(naming, "cycles")->encoding.flags, 0);
	naming_shared(naming, "pmus-intel-client-rebuilt", "");
	assert_parts(naming, "i915/bcs0-busy/", "i915 :1000 0");
	assert_true(naming_event(naming, "power/energy-pkg/")->scale == 0x1p-32);
	assert_true(naming_event(naming, "uncore_imc_free_running/data_read/")->scale == 0x1p-14);
	assert_refused(naming, "uncore_imc_*/event=4/", -ENODEV, "no PMU uncore_imc_*");
}

static void an_odd_pmu_is_counted_once_or_not_at_all_and_harms_no_other(void **state)
{
	struct naming *naming = *state;

	naming_live(naming, "skylake-sp",
		    "bus/event_source/devices/arm_dmc620_10008c/type:90\n"
		    "bus/event_source/devices/hisi_sccl1_ddrc0/cpumask:-1\n"
		    "bus/event_source/devices/odd/cpumask:none\n");
	assert_parts(naming, "arm_dmc620_10008c/config=1/", "arm_dmc620_10008c 90:1 0");
	assert_refused(naming, "hisi_sccl1_ddrc0/config=1/", -ENODEV, "offline");
	assert_refused(naming, "odd/config=1/", -ENODEV, "invalid type, cpumask or cpus file");
	assert_true(naming_part(naming, "cycles")->every_cpu);
}

static void an_ibm_z_is_identified_as_perf_does(void **state)
{
	struct naming *naming = *state;

	naming_write(naming, "proc/sysinfo",
		     "Manufacturer:         IBM\nType:                 3931\nModel:                704       "
		     "       A01\nModel Capacity: 704\n");
	naming_write(naming, "proc/service_levels",
		     "CPU-MF: Counter facility: version=3.7 authorization=002f\n");
	naming_live(naming, NULL, "devices/system/cpu/online:0\n");
	assert_string_equal(tally_machine_cpu_id(naming->machine), "IBM,3931,704,A01,3.7,002f");
	assert_int_equal(tally_machine_cpu_model(naming->machine).vendor, TALLY_VENDOR_S390);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		naming_test(an_ibm_z_is_identified_as_perf_does),
		naming_test(a_bad_machine_file_names_the_line),
		naming_test(grep_output_loads_as_it_is),
		naming_test(a_captured_machine_loads_as_the_same_machine),
		naming_test(cpus_are_identified_as_perf_spells_them),
		naming_test(smt8_and_a_node_without_cpus),
		naming_test(the_largest_machine_loads),
		naming_test(real_topologies_give_one_counter_for_each_die),
		naming_test(real_pmu_lists_place_their_events),
		naming_test(an_odd_pmu_is_counted_once_or_not_at_all_and_harms_no_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
