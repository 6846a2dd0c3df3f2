/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From libpfm4's encodings to the kernel's, for this machine or another. */
#include "event/pfm_encode.h"

#include "event/resolver.h"

#include <fnmatch.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_LEVELS (PFM_PLM0 | PFM_PLM3)
/* Bits of a raw register value that the kernel sets itself: enable, interrupt and privilege levels. */
#define X86_CONTROL_BITS UINT64_C(0x530000)
#define X86_ENABLE_BIT UINT64_C(0x400000)
#define ARM_CONTROL_BITS UINT64_C(0xc8000000)
#define INTEL_TOPDOWN_EVENT 0xa4
#define CMASK_SHIFT 24

static void take_modes(const struct perf_event_attr *attr, struct tally_modifiers *modifiers)
{
	unsigned levels = (attr->exclude_user ? 0U : TALLY_MODE_USER) |
			  (attr->exclude_kernel ? 0U : TALLY_MODE_KERNEL) |
			  (attr->exclude_hv ? 0U : TALLY_MODE_HYPERVISOR);

	/* perf's letters, where given, replace libpfm4's defaults. */
	if (!(modifiers->named & TALLY_MODES_LEVEL) || attr->exclude_user || attr->exclude_kernel) {
		modifiers->named |= TALLY_MODES_LEVEL;
		modifiers->wanted |= levels;
	}
}

static MUST_CHECK int encode_for_perf(const char *qualified, struct tally_pfm_code *out, int *index,
				      char **full, uint32_t *type)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t request = { .attr = &attr, .fstr = full, .size = sizeof(request) };
	int rc = pfm_get_os_event_encoding(qualified, DEFAULT_LEVELS, PFM_OS_PERF_EVENT_EXT, &request);

	if (rc != PFM_SUCCESS)
		return rc;
	out->encoding = (struct tally_encoding){ .config = attr.config,
						 .config1 = attr.config1,
						 .config2 = attr.config2 };
	take_modes(&attr, &out->modifiers);
	*index = request.idx;
	*type = attr.type;
	return rc;
}

/* libpfm4's perf encoding of an uncore event needs the PMU in this machine's own sysfs. The raw one does not.
 */
static MUST_CHECK int encode_raw(const struct tally_pfm_table *table, const char *qualified,
				 struct tally_pfm_code *out, int *index, char **full)
{
	uint64_t codes[8] = { 0 };
	pfm_pmu_encode_arg_t request = {
		.codes = codes, .fstr = full, .count = (int)TALLY_COUNT_OF(codes), .size = sizeof(request)
	};
	int rc = pfm_get_os_event_encoding(qualified, DEFAULT_LEVELS, PFM_OS_NONE, &request);
	enum tally_vendor vendor = tally_pfm_vendor(table->name);

	if (rc != PFM_SUCCESS)
		return rc;
	if ((vendor == TALLY_VENDOR_INTEL || vendor == TALLY_VENDOR_AMD) && (codes[0] & X86_ENABLE_BIT))
		codes[0] &= ~X86_CONTROL_BITS;
	else if (vendor == TALLY_VENDOR_ARM && table->core)
		codes[0] &= ~ARM_CONTROL_BITS;
	/* A cache box's two filter registers are the halves of config1. */
	if (strstr(table->name, "_unc_cbo") || strstr(table->name, "_unc_cha"))
		out->encoding =
			(struct tally_encoding){ .config = codes[0], .config1 = codes[1] | codes[2] << 32 };
	else
		out->encoding = (struct tally_encoding){ .config = codes[0],
							 .config1 = codes[1],
							 .config2 = codes[2] };
	*index = request.idx;
	return rc;
}

/* Codes that libpfm4 4.13 has wrong. One that a later release has corrected no longer matches. */
static const struct wrong_code {
	const char *event; /* a pattern for libpfm4's full name */
	uint16_t wrong, right;
	uint8_t cmask, frontend;
} wrong_codes[] = {
	{ "spr::CPU_CLK_UNHALTED:THREAD:*", 0x0200, 0x003c, 0, 0 },
	{ "spr::INT_MISC:UNKNOWN_BRANCH_CYCLES:*", 0x07ad, 0x40ad, 0, 7 },
	{ "spr::UOPS_RETIRED:MS:*", 0x08c2, 0x04c2, 0, 8 },
	{ "spr::ARITH:I*_ACTIVE:*", 0x08b0, 0x08b0, 1, 0 },
	{ "spr::MEM_TRANS_RETIRED:STORE_SAMPLE:*", 0x03cd, 0x02cd, 0, 0 },
	{ "ic[lx]::MEM_LOAD_MISC_RETIRED:UC:*", 0x04c4, 0x04d4, 0, 0 },
	{ "ivb*::MOVE_ELIMINATION:INT_ELIMINATED:*", 0x0458, 0x0158, 0, 0 },
	{ "ivb*::MOVE_ELIMINATION:INT_NOT_ELIMINATED:*", 0x0158, 0x0458, 0, 0 },
	{ "[ih][vs][bw]ep_unc_imc*::UNC_M_CAS_COUNT:RD_RMM:*", 0x1004, 0x2004, 0, 0 },
	{ "[ih][vs][bw]ep_unc_imc*::UNC_M_CAS_COUNT:RD_WMM:*", 0x2004, 0x1004, 0, 0 },
	{ "ivbep_unc_ha*::UNC_H_BYPASS_IMC:NOT_TAKEN:*", 0x0114, 0x0214, 0, 0 },
	{ "ivbep_unc_ha*::UNC_H_BYPASS_IMC:TAKEN:*", 0x0214, 0x0114, 0, 0 },
	{ "hswep_unc_*_STALL_NO_SBO_CREDIT:SBO1_AD:*", 0x012c, 0x022c, 0, 0 },
	{ "hswep_unc_*_STALL_NO_SBO_CREDIT:SBO0_BL:*", 0x012c, 0x042c, 0, 0 },
	{ "hswep_unc_*_STALL_NO_SBO_CREDIT:SBO1_BL:*", 0x012c, 0x082c, 0, 0 },
};

static void correct(const char *full, struct tally_encoding *encoding)
{
	/* TOPDOWN:*_SLOTS lack their event code. */
	if (strstr(full, "::TOPDOWN:") && strstr(full, "_SLOTS:") && (encoding->config & 0x80ff) == 0)
		encoding->config |= INTEL_TOPDOWN_EVENT;
	for (const struct wrong_code *code = wrong_codes; code < wrong_codes + TALLY_COUNT_OF(wrong_codes);
	     code++) {
		if ((uint16_t)encoding->config != code->wrong || fnmatch(code->event, full, 0) != 0)
			continue;
		encoding->config ^= (uint64_t)(code->wrong ^ code->right);
		if ((encoding->config >> CMASK_SHIFT & 0xff) == 0)
			encoding->config |= (uint64_t)code->cmask << CMASK_SHIFT;
		encoding->config1 |= code->frontend;
		return;
	}
}

static const struct tally_pmu *uncore_of_type(const struct tally_machine *machine, uint32_t type)
{
	tally_for_each_pmu (pmu, machine)
		if (pmu->type == type && pmu->class == TALLY_PMU_UNCORE)
			return pmu;
	return NULL;
}

static MUST_CHECK int encode(const struct tally_pfm *pfm, const struct tally_pfm_table *table,
			     const char *qualified, struct tally_pfm_code *out)
{
	pfm_event_info_t info = { .size = sizeof(info) };
	/* For a table whose PMU we cannot name, libpfm4 may still find one on a live machine. */
	bool ask_sysfs = !table->core && !table->pmu && tally_machine_is_live(pfm->machine);
	AUTO_FREE char *full = NULL;
	uint32_t type = 0;
	int index = -1;
	int rc = table->core || ask_sysfs ? encode_for_perf(qualified, out, &index, &full, &type)
					  : PFM_ERR_NOTSUPP;

	out->pmu = ask_sysfs && rc == PFM_SUCCESS ? uncore_of_type(pfm->machine, type) : table->pmu;
	if (rc == PFM_ERR_NOTSUPP) {
		free(full);
		full = NULL;
		rc = encode_raw(table, qualified, out, &index, &full);
	}
	if (rc == PFM_SUCCESS) {
		if (full && !out->uncorrected)
			correct(full, &out->encoding);
		out->description =
			pfm_get_event_info(index, PFM_OS_NONE, &info) == PFM_SUCCESS ? info.desc : NULL;
	}

	return rc;
}

int tally_pfm_encode(const struct tally_pfm *pfm, const struct tally_pfm_table *table, const char *name,
		     struct tally_pfm_code *out)
{
	char qualified[NAME_SIZE + 64];

	snprintf(qualified, sizeof(qualified), "%s::%s", table->name, name);
	if (tally_modifiers_extract(&out->modifiers, qualified, tally_modifier_os, NULL) < 0 ||
	    (!out->uncorrected &&
	     tally_modifiers_extract(&out->modifiers, qualified, tally_modifier_host, NULL) < 0))
		return PFM_ERR_ATTR_VAL;
	return encode(pfm, table, qualified, out);
}
