/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RAPL:* from each of its three sources. */
#include "support/naming.h"

#include <locale.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TWO_PACKAGES "sandy-bridge-ep-old-kernel"

static double weight(struct naming *naming, const char *name)
{
	return naming_event(naming, name)->parts.items[0].weight;
}

static void set_msr(struct naming *naming, uint32_t msr, unsigned shift, uint64_t mask, uint64_t value)
{
	model_set_register(
		naming->model,
		&(struct tally_encoding){
			.source = TALLY_SOURCE_MSR, .config = msr, .config1 = shift, .config2 = mask },
		value);
}

static void write_zone(struct naming *naming, const char *zone, const char *file, const char *content)
{
	char path[128];

	snprintf(path, sizeof(path), "sys/class/powercap/intel-rapl:%s/%s", zone, file);
	naming_write(naming, path, content);
}

static void add_zone(struct naming *naming, const char *zone, const char *name, const char *range)
{
	write_zone(naming, zone, "name", name);
	write_zone(naming, zone, "max_energy_range_uj", range);
}

static void a_raw_step_of_2_to_the_32_is_exactly_one_joule(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "sandy-bridge-ep", "");
	assert_true(naming_event(naming, "power/energy-pkg/")->scale * 0x1p32 == 1);
	assert_true(naming->event->energy);
	assert_true(naming_event(naming, "power/event=2/")->energy);
	assert_parts(naming, "RAPL:PACKAGE_ENERGY", "power 9:2 0,8");
	assert_true(weight(naming, "rapl:dram_energy") * 0x1p32 == 1000);
	assert_true(naming->event->scale == 1 && naming->event->energy);
	assert_string_equal(naming->event->unit, "mJ");
	assert_parts(naming, "RAPL:PP0_ENERGY:cpu=8", "power 9:1 8");
}

static void a_scale_reads_the_same_in_a_decimal_comma_locale(void **state)
{
	struct naming *naming = *state;
	char path[96], *argv[] = { "localedef", "--quiet", "-i", "de_DE", "-f", "ISO-8859-1", path, NULL };
	pid_t child;

	snprintf(path, sizeof(path), "%s/comma", naming->folder);
	if (posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) == 0)
		waitpid(child, NULL, 0);
	setenv("LOCPATH", naming->folder, 1);
	if (!setlocale(LC_NUMERIC, "comma")) {
		print_message("skipped: cannot make the locale de_DE\n");
		skip();
	}
	assert_string_equal(localeconv()->decimal_point, ",");
	a_raw_step_of_2_to_the_32_is_exactly_one_joule(state);
	setlocale(LC_NUMERIC, "C");
}

static void each_meter_is_read_once(void **state)
{
	struct naming *naming = *state;

	naming_plan(naming, "emerald-rapids", "");
	assert_parts(naming, "RAPL:PSYS_ENERGY", "power 9:5 0,4"); /* either may hold it; the other reads 0 */
	assert_refused(naming, "RAPL:PP1_ENERGY", -ENODEV, "no source");
	naming_plan(naming, "emerald-rapids", "pmtally/cpu_id:GenuineIntel-6-55-4\n");
	assert_parts(naming, "RAPL:PSYS_ENERGY", "power 9:5 0");
	naming_plan(naming, "emerald-rapids", "pmtally/msr/0x64d:0x0\n");
	assert_refused(naming, "RAPL:PSYS_ENERGY", -ENODEV, "its meter stays at 0");
	naming_plan(naming, "emerald-rapids", "pmtally/powercap/0/name:package-0\n");
	assert_refused(naming, "RAPL:PSYS_ENERGY", -ENODEV, "its meter stays at 0");
	naming_plan(naming, "zen4", "bus/event_source/devices/power/cpumask:0,2,4,6\n");
	assert_int_equal(tally_cpuset_count(&naming_part(naming, "RAPL:PACKAGE_ENERGY")->cpus), 2);
	assert_int_equal(tally_cpuset_count(&naming_part(naming, "power/energy-pkg/")->cpus), 2);
	naming_plan(naming, "zen4", "");
	assert_parts(naming, "RAPL:PP0_ENERGY", "power_core 9:1 0-7");
	assert_refused(naming, "RAPL:DRAM_ENERGY", -ENODEV, "does not measure it");
}

static void amds_dies_share_a_powercap_meter(void **state)
{
	struct naming *naming = *state;

	add_zone(naming, "0", "package-0-die-0", "65532610987");
	add_zone(naming, "1", "package-0-die-1", "65532610987");
	add_zone(naming, "2", "package-1-die-2", "65532610987");
	add_zone(naming, "3", "package-1-die-3", "65532610987");
	naming_write(naming, "proc/cpuinfo", "vendor_id : AuthenticAMD\ncpu family : 25\nmodel : 17\n");
	naming_live(naming, TWO_PACKAGES, "pmtally/cpu_id:AuthenticAMD-25-11-1\n");
	assert_int_equal(tally_machine_cpu_model(naming->machine).vendor, TALLY_VENDOR_AMD);
	assert_int_equal(naming_event(naming, "RAPL:PACKAGE_ENERGY")->parts.n, 2);
}

static void powercap_serves_what_the_power_pmu_lacks(void **state)
{
	struct naming *naming = *state;

	add_zone(naming, "0", "package-1", "262143328850"); /* zones need not be in the packages' order */
	add_zone(naming, "0:0", "dram", "65712999613");
	add_zone(naming, "a", "package-0", "262143328850");
	add_zone(naming, "a:0", "core", "262143328850");
	add_zone(naming, "a:1", "dram", "65712999613");
	write_zone(naming, "0", "constraint_0_max_power_uw", "115000000");
	write_zone(naming, "a", "constraint_0_max_power_uw", "115000000");
	naming_live(naming, TWO_PACKAGES, "");
	assert_parts(naming, "RAPL:PACKAGE_ENERGY",
		     "powercap 0:0:0:3d08f5c252 8; powercap 0:a:0:3d08f5c252 0");
	assert_parts(naming, "RAPL:DRAM_ENERGY:cpu=3", "powercap 0:a:2:f4cccccbd 3");

	const struct tally_part *dram = &naming->event->parts.items[0];

	assert_true(dram->encoding.source == TALLY_SOURCE_POWERCAP && dram->weight == 1e-3 && !dram->gauge);
	assert_in_range(dram->read_every_ns, TALLY_SECOND,
			65 * TALLY_SECOND); /* it wraps after 65 s at 1 kW */
	assert_parts(naming, "RAPL:THERMAL_SPEC", "powercap 1:0 8; powercap 1:a 0");
	assert_true(naming->event->parts.items[0].gauge && !naming->event->energy);
	assert_string_equal(naming->event->unit, "mW");
	assert_refused(naming, "RAPL:MINIMUM_POWER", -ENODEV, "no MSR device");

	naming_live(naming, "sandy-bridge-ep", "");
	assert_parts(naming, "RAPL:PACKAGE_ENERGY", "power 9:2 0,8");
	assert_parts(naming, "RAPL:THERMAL_SPEC", "powercap 1:0 8; powercap 1:a 0");
}

static void the_msr_device_is_the_last_resort(void **state)
{
	struct naming *naming = *state;

	naming_write(naming, "proc/cpuinfo", "vendor_id:GenuineIntel\ncpu family:6\nmodel:45\n");
	naming_live(naming, TWO_PACKAGES, "");
	assert_refused(naming, "RAPL:PACKAGE_ENERGY", -ENODEV, "modprobe");
	set_msr(naming, 0x606, 8, 0x1f, 16);
	set_msr(naming, 0x606, 0, 0xf, 3);
	set_msr(naming, 0x611, 0, UINT32_MAX, 12345);
	set_msr(naming, 0x641, 0, UINT32_MAX, 0);
	set_msr(naming, 0x614, 32, 0x7fff, 1200);
	assert_parts(naming, "RAPL:PACKAGE_ENERGY", "rapl-msr 0:611:0:ffffffff 0,8");
	assert_true(naming->event->parts.items[0].weight * 65536 == 1000);
	assert_in_range(naming->event->parts.items[0].read_every_ns, TALLY_SECOND, 65 * TALLY_SECOND);
	assert_parts(naming, "RAPL:MAXIMUM_POWER", "rapl-msr 0:614:20:7fff 0,8");
	assert_true(naming->event->parts.items[0].weight == 125);
	assert_refused(naming, "RAPL:PP1_ENERGY", -ENODEV, "does not measure it");
	assert_int_equal(model_stats(naming->model).open_fds, 0);
}

static void each_domain_has_its_own_unit(void **state)
{
	static const struct {
		const char *cpu, *event;
		double joules;
	} cases[] = {
		{ "GenuineIntel-6-3E-4", "RAPL:DRAM_ENERGY", 0x1p-14 },
		{ "GenuineIntel-6-55-4", "RAPL:PACKAGE_ENERGY", 0x1p-14 },
		{ "GenuineIntel-6-55-4", "RAPL:DRAM_ENERGY", 0x1p-16 },
		{ "GenuineIntel-6-6A-6", "RAPL:DRAM_ENERGY", 0x1p-16 },
		{ "GenuineIntel-6-8F-8", "RAPL:DRAM_ENERGY", 0x1p-14 },
		{ "GenuineIntel-6-8F-8", "RAPL:PSYS_ENERGY", 1 },
		{ "GenuineIntel-6-37-8", "RAPL:PACKAGE_ENERGY", 0x1p14 / 1e6 },
		{ "AuthenticAMD-25-11-1", "RAPL:PACKAGE_ENERGY", 0x1p-16 },
	};
	struct naming *naming = *state;
	char more[256];

	for (size_t i = 0; i < TALLY_COUNT_OF(cases); i++) {
		snprintf(more, sizeof(more),
			 "pmtally/cpu_id:%s\npmtally/msr/0x606:0xa0e03\npmtally/msr/0x64d:1\n"
			 "pmtally/msr/0xc0010299:0xa1003\npmtally/msr/0xc001029a:1\npmtally/msr/"
			 "0xc001029b:1\n",
			 cases[i].cpu);
		naming_plan(naming, TWO_PACKAGES, more);
		if (fabs(weight(naming, cases[i].event) / 1000 / cases[i].joules - 1) > 1e-12)
			fail_msg("%s on %s", cases[i].event, cases[i].cpu);
	}
	assert_parts(naming, "RAPL:PP0_ENERGY", "rapl-msr 0:c001029a:0:ffffffff 0-15");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		naming_test(a_raw_step_of_2_to_the_32_is_exactly_one_joule),
		naming_test(a_scale_reads_the_same_in_a_decimal_comma_locale),
		naming_test(each_meter_is_read_once),
		naming_test(amds_dies_share_a_powercap_meter),
		naming_test(powercap_serves_what_the_power_pmu_lacks),
		naming_test(the_msr_device_is_the_last_resort),
		naming_test(each_domain_has_its_own_unit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
