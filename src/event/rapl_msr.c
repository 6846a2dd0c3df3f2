/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Energy from Intel's and AMD's model-specific registers, through /dev/cpu/N/msr. */
#include "base/text.h"
#include "event/rapl.h"
#include "kernel/kernel.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define INTEL_UNITS 0x606
#define INTEL_POWER_INFO 0x614
#define AMD_UNITS 0xc0010299
#define POWER_UNIT_FIELD(units_msr) field((units_msr), 0, 0xf)
#define ENERGY_UNIT_FIELD(units_msr) field((units_msr), 8, 0x1f)

static const uint32_t intel_energy[] = { [RAPL_PACKAGE] = 0x611,
					 [RAPL_CORES] = 0x639,
					 [RAPL_GRAPHICS] = 0x641,
					 [RAPL_DRAM] = 0x619,
					 [RAPL_PLATFORM] = 0x64d };
static const uint32_t amd_energy[RAPL_PLATFORM + 1] = {
	[RAPL_PACKAGE] = 0xc001029b, [RAPL_CORES] = 0xc001029a
};

static struct tally_encoding field(uint32_t msr, unsigned shift, uint64_t mask)
{
	return (struct tally_encoding){
		.source = TALLY_SOURCE_MSR, .config = msr, .config1 = shift, .config2 = mask
	};
}

static bool is_amd(const struct tally_machine *machine)
{
	return tally_machine_cpu_model(machine).vendor == TALLY_VENDOR_AMD;
}

static bool is_x86(const struct tally_machine *machine)
{
	return is_amd(machine) || tally_machine_cpu_model(machine).vendor == TALLY_VENDOR_INTEL;
}

static MUST_CHECK int read_live(struct tally_kernel *kernel, struct tally_encoding what, int cpu,
				uint64_t *out)
{
	int fd = kernel->open_register(kernel, &what, cpu);
	int rc = fd < 0 ? fd : kernel->read_register(kernel, fd, &what, out);

	if (fd >= 0)
		kernel->close(kernel, fd);
	return rc;
}

/*
 * Of the first package of a live machine where it is not 0; else as a snapshot recorded it. -EIO for a
 * register that the CPU lacks.
 */
static MUST_CHECK int read_field(const struct tally_natives *natives, struct tally_encoding what,
				 uint64_t *out)
{
	struct tally_dir recorded = tally_dir_below(tally_machine_files(natives->machine), "pmtally/msr");
	char name[24];

	if (tally_machine_is_live(natives->machine)) {
		struct tally_cpuset cpus = *tally_machine_online(natives->machine);
		int rc = -ENOENT;

		tally_machine_one_per_unit(natives->machine, TALLY_SCOPE_PACKAGE, &cpus);
		tally_for_each_cpu (cpu, &cpus)
			if ((rc = read_live(natives->ctx->kernel, what, cpu, out)) < 0 || *out != 0)
				break;
		return rc;
	}
	snprintf(name, sizeof(name), "0x%" PRIx64, what.config);

	const char *text = tally_dir_content(recorded, name);

	if (!text || tally_parse_u64(text, out) < 0)
		return recorded.n > 0 ? -EIO : -ENOENT;
	*out = *out >> what.config1 & what.config2;
	return 0;
}

static bool is_model(const struct tally_machine *machine, const char *numbers)
{
	struct tally_cpu_model cpu = tally_machine_cpu_model(machine);

	return cpu.vendor == TALLY_VENDOR_INTEL && cpu.family == 6 && cpu.model > 0 && cpu.model <= 0xff &&
	       strchr(numbers, (int)cpu.model);
}

enum tally_scope tally_rapl_platform_scope(const struct tally_machine *machine)
{
	static const char sapphire_rapids_and_later_servers[] = "\x8f\xcf\xad\xae\xaf\xdd";

	return is_model(machine, sapphire_rapids_and_later_servers) ? TALLY_SCOPE_PACKAGE
								    : TALLY_SCOPE_MACHINE;
}

bool tally_rapl_platform_may_run(const struct tally_natives *natives)
{
	uint64_t value;

	if (tally_rapl_platform_scope(natives->machine) == TALLY_SCOPE_MACHINE ||
	    tally_powercap_has(natives->machine, "psys"))
		return true;
	if (read_field(natives, field(intel_energy[RAPL_PLATFORM], 0, UINT32_MAX), &value) == 0)
		return value != 0;
	return !tally_powercap_has(natives->machine,
				   "package"); /* powercap leaves out a meter that reads 0 */
}

/* The mJ or mW of one count, given the exponent in the units register. */
static double count_size(const struct tally_machine *machine, const struct rapl_event *rapl,
			 uint64_t exponent)
{
	static const char silvermont_and_airmont[] = "\x37\x4a\x4c\x5a";
	static const char haswell_to_ice_lake_servers[] = "\x3f\x4f\x55\x56\x57\x6a\x6c\x85";
	static const char sapphire_and_emerald_rapids[] = "\x8f\xcf";

	if (is_model(machine, silvermont_and_airmont)) /* these count up from a microjoule and a milliwatt */
		return ldexp(rapl->file == TALLY_POWERCAP_ENERGY ? 1e-3 : 1, (int)exponent);
	if (rapl->domain == RAPL_DRAM && is_model(machine, haswell_to_ice_lake_servers))
		exponent = 16;
	if (rapl->domain == RAPL_PLATFORM && is_model(machine, sapphire_and_emerald_rapids))
		exponent = 0;
	return ldexp(1000, -(int)exponent);
}

static struct tally_encoding field_of(const struct tally_machine *machine, const struct rapl_event *rapl)
{
	static const unsigned shifts[] = { [TALLY_POWERCAP_THERMAL_SPEC] = 0,
					   [TALLY_POWERCAP_MINIMUM_POWER] = 16,
					   [TALLY_POWERCAP_MAXIMUM_POWER] = 32 };

	if (rapl->file == TALLY_POWERCAP_ENERGY)
		return field((is_amd(machine) ? amd_energy : intel_energy)[rapl->domain], 0, UINT32_MAX);
	return field(is_amd(machine) ? 0 : INTEL_POWER_INFO, shifts[rapl->file], 0x7fff);
}

static MUST_CHECK int no_device(struct lookup *lookup, int code)
{
	if (!tally_machine_is_live(lookup->machine))
		return tally_fail(
			lookup->err, -ENODEV,
			"%s records no source for it: no such event of the power PMU, powercap zone or "
			"MSR (a snapshot records MSRs when root takes it)",
			tally_machine_origin(lookup->machine));
	if (code == -EACCES || code == -EPERM)
		return tally_fail(lookup->err, -ENODEV,
				  "only the MSR device has it, and that needs root with CAP_SYS_RAWIO; if "
				  "the msr module was loaded after the agent started, restart the agent");
	return tally_fail(lookup->err, -ENODEV,
			  "neither the power PMU nor powercap has it, and there is no MSR device; %s",
			  tally_machine_has_core_pmu(lookup->machine)
				  ? "run 'modprobe -a rapl intel_rapl_msr msr', then restart the agent"
				  : "a virtual machine seldom has energy meters");
}

int tally_rapl_from_msr(struct lookup *lookup, const struct rapl_event *rapl)
{
	const struct tally_machine *machine = lookup->machine;
	struct tally_encoding encoding = field_of(machine, rapl);
	uint32_t units = is_amd(machine) ? AMD_UNITS : INTEL_UNITS;
	enum tally_scope scope = rapl->domain == RAPL_PLATFORM ? tally_rapl_platform_scope(machine)
				 : !is_amd(machine)	       ? TALLY_SCOPE_DIE
				 : rapl->domain == RAPL_CORES  ? TALLY_SCOPE_CORE
							       : TALLY_SCOPE_PACKAGE;
	uint64_t exponent, value;

	if (!is_x86(machine) || encoding.config == 0)
		return NOT_MINE;

	int rc = read_field(lookup->natives,
			    rapl->file == TALLY_POWERCAP_ENERGY ? ENERGY_UNIT_FIELD(units)
								: POWER_UNIT_FIELD(units),
			    &exponent);

	if (rc < 0 && rc != -EIO)
		return no_device(lookup, rc);
	/* A domain that the part or the board lacks reads as 0. */
	if (rc < 0 || read_field(lookup->natives, encoding, &value) < 0 || value == 0)
		return NOT_MINE;
	return tally_rapl_add_register(lookup, rapl, &encoding, tally_machine_online(machine), scope,
				       count_size(machine, rapl, exponent));
}

/* Of an energy counter only whether it runs is recorded. */
static void record(const struct tally_natives *natives, uint32_t msr, bool is_counter, struct tally_buf *out)
{
	uint64_t value;

	if (msr && read_field(natives, field(msr, 0, is_counter ? UINT32_MAX : UINT64_MAX), &value) == 0)
		tally_buf_printf(out, "pmtally/msr/0x%" PRIx32 ":0x%" PRIx64 "\n", msr,
				 is_counter ? value != 0 : value);
}

void tally_snapshot_msrs(const struct tally_natives *natives, struct tally_buf *out)
{
	bool amd = is_amd(natives->machine);

	if (!is_x86(natives->machine))
		return;
	record(natives, amd ? AMD_UNITS : INTEL_UNITS, false, out);
	record(natives, amd ? 0 : INTEL_POWER_INFO, false, out);
	for (size_t domain = 0; domain <= RAPL_PLATFORM; domain++)
		record(natives, (amd ? amd_energy : intel_energy)[domain], true, out);
}
