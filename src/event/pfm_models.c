/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What libpfm4 knows only for the machine that it runs on: its tables by CPU model, and their kernel PMUs. */
#include "base/text.h"
#include "event/pfm.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CASCADE_LAKE_STEPPING 5

static const struct model {
	const char *core, *uncore; /* the uncore is a prefix of tables' names */
	unsigned char numbers[8];  /* Intel's models of family 6 */
} models[] = {
	{ "core", NULL, { 0x0f, 0x17, 0x1d } },
	{ "nhm", "nhm_unc", { 0x1a, 0x1e, 0x1f } },
	{ "nhm_ex", NULL, { 0x2e } },
	{ "wsm", "wsm_unc", { 0x25 } },
	{ "wsm_dp", "wsm_unc", { 0x2c, 0x2f } },
	{ "snb", "snb_unc", { 0x2a } },
	{ "snb_ep", "snbep_unc", { 0x2d } },
	{ "ivb", "ivb_unc", { 0x3a } },
	{ "ivb_ep", "ivbep_unc", { 0x3e } },
	{ "hsw", NULL, { 0x3c, 0x45, 0x46 } },
	{ "hsw_ep", "hswep_unc", { 0x3f } },
	{ "bdw", NULL, { 0x3d, 0x47 } },
	{ "bdw_ep", "bdx_unc", { 0x4f, 0x56 } },
	{ "skl", NULL, { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 } },
	{ "skx", "skx_unc", { 0x55 } },
	{ "clx", "skx_unc", { 0 } },
	{ "knl", "knl_unc", { 0x57 } },
	{ "knm", "knm_unc", { 0x85 } },
	{ "icl", NULL, { 0x7d, 0x7e, 0x8c, 0x8d, 0xa7 } },
	{ "icx", "icx_unc", { 0x6a, 0x6c } },
	{ "spr", "spr_unc", { 0x8f } },
	{ "amd64_fam15h_interlagos", "amd64_fam15h_nb", { 0 } },
	{ "amd64_fam19h_zen3", "amd64_fam19h_zen3_l3", { 0 } },
};

static const char *intel_table(unsigned number, const char *cpu_id)
{
	if (number == 0x55 && strtoul(strrchr(cpu_id, '-') + 1, NULL, 16) >= FIRST_CASCADE_LAKE_STEPPING)
		return "clx";
	for (size_t i = 0; number > 0 && number <= 0xff && i < TALLY_COUNT_OF(models); i++)
		if (memchr(models[i].numbers, (int)number, sizeof(models[i].numbers)))
			return models[i].core;
	return NULL;
}

static const char *amd_table(struct tally_cpu_model cpu)
{
	switch (cpu.family) {
	case 0x10:
		return cpu.model < 4   ? "amd64_fam10h_barcelona"
		       : cpu.model < 8 ? "amd64_fam10h_shanghai"
				       : "amd64_fam10h_istanbul";
	case 0x15:
		return "amd64_fam15h_interlagos";
	case 0x17:
		return cpu.model < 0x30 ? "amd64_fam17h_zen1" : "amd64_fam17h_zen2";
	case 0x19:
		return cpu.model >= 0x60 || cpu.model >> 4 == 1 ? "amd64_fam19h_zen4" : "amd64_fam19h_zen3";
	default:
		return NULL;
	}
}

const char *tally_pfm_core_table(struct tally_cpu_model cpu, const char *cpu_id)
{
	static const char *const by_id[][2] = {
		{ "0x00000000410fd030", "arm_ac53" },
		{ "0x00000000410fd070", "arm_ac57" },
		{ "0x00000000410fd0c0", "arm_n1" },
		{ "0x00000000410fd490", "arm_n2" },
		{ "0x00000000410fd400", "arm_v1" },
		{ "0x00000000410fd4f0", "arm_v2" },
		{ "0x004b", "power8" },
		{ "0x004c", "power8" },
		{ "0x004d", "power8" },
		{ "0x004e", "power9" },
		{ "0x0080", "power10" },
	};

	if (cpu.vendor == TALLY_VENDOR_INTEL && cpu.family == 6)
		return intel_table(cpu.model, cpu_id);
	if (cpu.vendor == TALLY_VENDOR_AMD)
		return amd_table(cpu);
	for (size_t i = 0; i < TALLY_COUNT_OF(by_id); i++)
		if (tally_starts_with(cpu_id, by_id[i][0]))
			return by_id[i][1];
	return NULL;
}

bool tally_pfm_comes_with(const char *core, const char *table)
{
	bool is_zen2_or_later = strstr(core, "_zen") && !strstr(core, "_zen1");

	if (strcmp(core, table) == 0 || (is_zen2_or_later && strcmp(table, "amd64_rapl") == 0))
		return true;
	for (size_t i = 0; i < TALLY_COUNT_OF(models); i++) {
		if (strcmp(models[i].core, core) != 0)
			continue;
		if (tally_pfm_vendor(core) == TALLY_VENDOR_INTEL && strcmp(table, "ix86arch") == 0)
			return true;
		if (strcmp(table, "rapl") == 0)
			return tally_pfm_vendor(core) == TALLY_VENDOR_INTEL && strcmp(core, "core") != 0 &&
			       !tally_starts_with(core, "nhm") && !tally_starts_with(core, "wsm");
		return models[i].uncore && tally_starts_with(table, models[i].uncore);
	}
	return false;
}

bool tally_pfm_fits_uncore(const struct tally_machine *machine, const char *core)
{
	static const char *const with_cha[] = { "skx", "clx", "knl", "knm", "icx", "spr", "emr", "gnr" };
	bool has_cha = false;

	if (!tally_machine_find_pmu(machine, "uncore_pcu")) /* which only servers have */
		return true;
	for (size_t i = 0; i < TALLY_COUNT_OF(with_cha); i++)
		has_cha |= strcmp(core, with_cha[i]) == 0;
	return tally_machine_find_pmu(machine, "uncore_cha_0") ? has_cha : strstr(core, "_ep") != NULL;
}

enum tally_vendor tally_pfm_vendor(const char *table)
{
	if (tally_starts_with(table, "amd64"))
		return TALLY_VENDOR_AMD;
	if (tally_starts_with(table, "arm_") || tally_starts_with(table, "qcom_"))
		return TALLY_VENDOR_ARM;
	if (tally_starts_with(table, "power") || tally_starts_with(table, "ppc"))
		return TALLY_VENDOR_POWER;
	return tally_starts_with(table, "cpum_") ? TALLY_VENDOR_S390 : TALLY_VENDOR_INTEL;
}

static bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

void tally_pfm_kernel_name(const char *table, char *out, size_t size)
{
	static const char *const by_suffix[][2] = {
		{ "rapl", "power" }, { "_l3", "amd_l3" }, { "_nb", "amd_nb" }, { "_unc", "uncore" }
	};
	static const char *const renamed[][2] = { { "cbo", "cbox" },
						  { "sbo", "sbox" },
						  { "ubo", "ubox" },
						  { "imc_uclk", "mc_uclk" },
						  { "llc", "l3c" } };
	const char *box = strstr(table, "_unc_") ? strstr(table, "_unc_") + strlen("_unc_")
			  : strrchr(table, '_')	 ? strrchr(table, '_') + 1
						 : table;
	size_t length = strlen(box);

	for (size_t i = 0; i < TALLY_COUNT_OF(by_suffix); i++) {
		if (ends_with(table, by_suffix[i][0])) {
			snprintf(out, size, "%s", by_suffix[i][1]);
			return;
		}
	}
	while (length > 0 && isdigit((unsigned char)box[length - 1]))
		length--;

	const char *number = box + length;

	for (size_t i = 0; i < TALLY_COUNT_OF(renamed); i++) {
		if (strlen(renamed[i][0]) == length && strncmp(box, renamed[i][0], length) == 0) {
			box = renamed[i][1];
			length = strlen(box);
			break;
		}
	}
	snprintf(out, size, "uncore_%.*s%s%s", (int)length, box, *number ? "_" : "", number);
}

static const struct tally_pmu *uncore_pmu(const struct tally_machine *machine, const char *table)
{
	char name[96];

	tally_pfm_kernel_name(table, name, sizeof(name) - strlen("_0"));

	const struct tally_pmu *pmu = tally_machine_find_pmu(machine, name);

	if (ends_with(name, "_0"))
		name[strlen(name) - strlen("_0")] = '\0';
	else
		memcpy(name + strlen(name), "_0", sizeof("_0"));
	return pmu ? pmu : tally_machine_find_pmu(machine, name);
}

static bool is_for_small_cores(const char *table)
{
	return ends_with(table, "_grt") || ends_with(table, "_cmt") || ends_with(table, "_skt");
}

static const struct tally_pmu *core_pmu(const struct tally_machine *machine, const char *table)
{
	const struct tally_pmu *named =
		tally_machine_find_pmu(machine, is_for_small_cores(table) ? "cpu_atom" : "cpu_core");
	const struct tally_pmu *first = NULL;
	int first_cpu = tally_cpuset_next(tally_machine_online(machine), -1);

	if (named)
		return named;
	tally_for_each_pmu (pmu, machine) {
		if (pmu->class != TALLY_PMU_CORE)
			continue;

		const char *own = tally_pfm_core_table(tally_machine_cpu_model(machine), pmu->cpu_id);

		/* arm_ac53 is for armv8_cortex_a53. */
		if ((own && strcmp(own, table) == 0) ||
		    (tally_starts_with(table, "arm_ac") && ends_with(pmu->name, table + strlen("arm_ac"))))
			return pmu;
		if (!first || tally_cpuset_has(&pmu->cpus, first_cpu)) /* libpfm4 identifies the first CPU */
			first = pmu;
	}
	return first;
}

const struct tally_pmu *tally_pfm_kernel_pmu(const struct tally_machine *machine, const char *table,
					     bool core)
{
	return core ? core_pmu(machine, table) : uncore_pmu(machine, table);
}
