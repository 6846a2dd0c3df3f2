/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One entry of a vendor's event file, put into the terms of the kernel's sysfs formats. */
#include "base/text.h"
#include "event/boxes.h"
#include "event/vendor.h"

#include <ctype.h>
#include <inttypes.h>
#include <json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct draft {
	struct json_object *entry;
	char pmu[96], unit[32], refusal[200];
	struct tally_buf terms;
	double scale;
	bool core;
};

const char *tally_vendor_field(struct json_object *entry, const char *key)
{
	struct json_object *value;

	if (!json_object_object_get_ex(entry, key, &value) || !value)
		return "";
	return json_object_get_string(value);
}

/* Of a list such as "0x2A,0x2B" the first; the kernel moves to the other by itself. 0 if the field is absent.
 */
static uint64_t number(struct draft *draft, const char *key)
{
	const char *text = tally_vendor_field(draft->entry, key);
	char first[40];
	uint64_t value = 0;

	snprintf(first, sizeof(first), "%.*s", (int)strcspn(text, ","), text);

	const char *trimmed = tally_trim(first);

	if (*trimmed && strcmp(trimmed, "null") != 0 && strcasecmp(trimmed, "na") != 0 &&
	    tally_parse_u64(trimmed, &value) < 0)
		snprintf(draft->refusal, sizeof(draft->refusal),
			 "the vendor's file gives %s as '%.40s', which is not a number", key, text);
	return value;
}

static void add_term(struct draft *draft, const char *field, uint64_t value)
{
	if (value)
		tally_buf_printf(&draft->terms, ",%s=0x%" PRIx64, field, value);
}

static void name_pmu(struct draft *draft, const struct tally_machine *machine, const char *unit)
{
	static const char *const renamed[][2] = {
		{ "CBO", "uncore_cbox" },   { "SBO", "uncore_sbox" },	{ "QPI LL", "uncore_qpi" },
		{ "UPI LL", "uncore_upi" }, { "iMPH-U", "uncore_arb" }, { "NCU", "uncore_clock" },
		{ "MCHBM", "uncore_hbm" },  { "L3PMC", "amd_l3" },	{ "DFPMC", "amd_df" },
		{ "UMCPMC", "amd_umc" },
	};
	bool is_intel_uncore = tally_machine_cpu_model(machine).vendor == TALLY_VENDOR_INTEL &&
			       strncasecmp(unit, "cpu", 3) != 0;
	const char *comma = strchr(unit, ',');

	if (comma) /* "hisi_sccl,ddrc" is hisi_sccl1_ddrc0 and its kin */
		snprintf(draft->pmu, sizeof(draft->pmu), "%.*s*_%.30s*", (int)TALLY_MIN(comma - unit, 30),
			 unit, comma + 1);
	else
		snprintf(draft->pmu, sizeof(draft->pmu), "%s%.60s", is_intel_uncore ? "uncore_" : "", unit);
	for (char *at = draft->pmu; *at; at++)
		*at = (char)tolower((unsigned char)*at);

	struct tally_boxes boxes = tally_boxes_match(machine, draft->pmu);

	for (size_t i = 0; i < TALLY_COUNT_OF(renamed); i++)
		if (strcasecmp(unit, renamed[i][0]) == 0 && !tally_boxes_next(&boxes, NULL))
			snprintf(draft->pmu, sizeof(draft->pmu), "%s", renamed[i][1]);
}

/* Intel's files number the fixed counters, where the kernel wants the event that each one counts. */
static const char *fixed_core_terms(const char *name)
{
	static const char *const fixed[][2] = {
		{ "INST_RETIRED.ANY", "event=0xc0" },
		{ "CPU_CLK_UNHALTED.THREAD", "event=0x3c" },
		{ "CPU_CLK_UNHALTED.CORE", "event=0x3c" },
		{ "CPU_CLK_UNHALTED.THREAD_ANY", "event=0x3c,any=1" },
		{ "CPU_CLK_UNHALTED.REF", "event=0x0,umask=0x3" },
		{ "CPU_CLK_UNHALTED.REF_TSC", "event=0x0,umask=0x3" },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(fixed); i++)
		if (strcasecmp(name, fixed[i][0]) == 0)
			return fixed[i][1];
	return NULL;
}

/* The kernel gives free-running counters a PMU and codes of its own, which Intel's files do not hold. */
static void add_free_running(struct draft *draft, const char *name)
{
	const char *part = strstr(name, ".PART");
	unsigned port = part && isdigit((unsigned char)part[5]) ? (unsigned)(part[5] - '0') : 0, umask = 0;

	if (strcmp(name, "UNC_IIO_CLOCKTICKS_FREERUN") == 0)
		umask = 0x10;
	else if (part && tally_starts_with(name, "UNC_IIO_BANDWIDTH_IN."))
		umask = 0x20 + port;
	else if (part && tally_starts_with(name, "UNC_IIO_BANDWIDTH_OUT."))
		umask = 0x30 + port;
	if (!umask) {
		snprintf(draft->refusal, sizeof(draft->refusal),
			 "it is a free-running counter, for which the vendor's file has no "
			 "code; use the kernel's name from 'pmtally list free_running'");
		return;
	}
	snprintf(draft->pmu, sizeof(draft->pmu), "uncore_iio_free_running");
	tally_buf_printf(&draft->terms, "event=0xff,umask=0x%x", umask);
}

static void add_extra_register(struct draft *draft)
{
	uint64_t msr = number(draft, "MSRIndex");
	const char *field = msr == 0x1a6 || msr == 0x1a7 || (msr >= 0x3e0 && msr <= 0x3e3) ? "offcore_rsp"
			    : msr == 0x3f6						   ? "ldlat"
			    : msr == 0x3f7						   ? "frontend"
											   : NULL;

	if (field)
		add_term(draft, field, number(draft, "MSRValue"));
	else if (msr)
		snprintf(draft->refusal, sizeof(draft->refusal),
			 "it needs MSR 0x%" PRIx64 ", which the kernel has no field for", msr);
}

/* perf's files give a filter as terms. Intel's name the register, and give its value if there is just one. */
static void add_filter(struct draft *draft)
{
	const char *filter = tally_vendor_field(draft->entry, "Filter");

	if (strchr(filter, '='))
		tally_buf_printf(&draft->terms, ",%s", filter);
	else
		add_term(draft, "config1",
			 number(draft, "FILTER_VALUE") << (strcasecmp(filter, "Filter1") == 0 ? 32 : 0));
}

static void add_programmable(struct draft *draft)
{
	static const char *const plain[][2] = {
		{ "EdgeDetect", "edge" },	{ "Invert", "inv" },
		{ "AnyThread", "any" },		{ "Equal", "eq" },
		{ "PortMask", "ch_mask" },	{ "FCMask", "fc_mask" },
		{ "EnAllCores", "enallcores" }, { "EnAllSlices", "enallslices" },
		{ "SliceId", "sliceid" },	{ "ThreadMask", "threadmask" },
		{ "RdWrMask", "rdwrmask" },
	};
	/* Where a port or traffic class is given, the extended mask repeats those bits. */
	uint64_t extension =
		number(draft, "PortMask") || number(draft, "FCMask") ? 0 : number(draft, "UMaskExt");

	if (*tally_vendor_field(draft->entry, "ConfigCode"))
		tally_buf_printf(&draft->terms, "config=0x%" PRIx64, number(draft, "ConfigCode"));
	else
		tally_buf_printf(&draft->terms, "event=0x%" PRIx64,
				 number(draft, "EventCode") | number(draft, "ExtSel") << 8);
	add_term(draft, "umask", number(draft, "UMask") | extension << 8);
	add_term(draft, draft->core ? "cmask" : "thresh", number(draft, "CounterMask"));
	for (size_t i = 0; i < TALLY_COUNT_OF(plain); i++)
		add_term(draft, plain[i][1], number(draft, plain[i][0]));
	add_extra_register(draft);
	add_filter(draft);
}

static void add_terms(struct draft *draft, const char *name)
{
	const char *type = tally_vendor_field(draft->entry, "CounterType");
	const char *fixed = draft->core ? fixed_core_terms(name) : NULL;

	if (*tally_vendor_field(draft->entry, "Compat"))
		snprintf(draft->refusal, sizeof(draft->refusal),
			 "it is only for some revisions of its PMU, which pmtally does not "
			 "tell apart; give its fields as PMU/FIELD=VALUE/");
	else if (fixed)
		tally_buf_printf(&draft->terms, "%s", fixed);
	else if (strcasecmp(type, "FREERUN") == 0)
		add_free_running(draft, name);
	else if (!draft->core && (strcasecmp(type, "FIXED") == 0 ||
				  strcasecmp(tally_vendor_field(draft->entry, "Counter"), "FIXED") == 0))
		tally_buf_printf(&draft->terms, "event=0xff");
	else
		add_programmable(draft);
}

/* "64Bytes", or "6.1e-5MiB". */
static void take_scale(struct draft *draft, const char *text)
{
	char digits[40];

	for (size_t length = TALLY_MIN(strspn(text, "0123456789.eE+-"), sizeof(digits) - 1); length > 0;
	     length--) {
		double scale;

		snprintf(digits, sizeof(digits), "%.*s", (int)length, text);
		if (tally_parse_double(digits, &scale) == 0 && scale > 0) {
			draft->scale = scale;
			snprintf(draft->unit, sizeof(draft->unit), "%s", text + length);
			return;
		}
	}
}

static MUST_CHECK int keep(struct tally_vendor_events *vendor, const struct draft *draft, const char *name)
{
	const char *brief = tally_vendor_field(draft->entry, "BriefDescription");
	struct tally_vendor_event event = { .scale = draft->scale };
	const char *texts[] = { draft->pmu, tally_buf_text(&draft->terms),
				*brief ? brief : tally_vendor_field(draft->entry, "PublicDescription"),
				draft->unit, draft->refusal };
	const char **fields[] = { &event.pmu, &event.terms, &event.description, &event.unit, &event.refusal };
	size_t size = strlen(name) + 1;

	for (size_t i = 0; i < TALLY_COUNT_OF(texts); i++)
		size += strlen(texts[i]) + 1;

	char *strings = draft->terms.failed ? NULL : malloc(size);

	if (!strings)
		return -ENOMEM;

	char *end = stpcpy(strings, name);

	event.name = strings;
	for (size_t i = 0; i < TALLY_COUNT_OF(texts); i++) {
		*fields[i] = end + 1;
		end = stpcpy(end + 1, texts[i]);
	}
	if (tally_list_push(&vendor->events, event) < 0) {
		free(strings);
		return -ENOMEM;
	}
	return 0;
}

int tally_vendor_add(struct tally_vendor_events *vendor, const struct tally_machine *machine,
		     struct json_object *entry, const char *core_pmu)
{
	const char *name = tally_vendor_field(entry, "EventName"), *unit = tally_vendor_field(entry, "Unit");
	struct draft draft = { .entry = entry,
			       .scale = 1,
			       .core = !*unit || strncasecmp(unit, "cpu", 3) == 0 };

	if (!*name) /* a metric */
		return 0;
	if (*unit)
		name_pmu(&draft, machine, unit);
	else
		snprintf(draft.pmu, sizeof(draft.pmu), "%s", core_pmu);
	add_terms(&draft, name);
	take_scale(&draft, tally_vendor_field(entry, "ScaleUnit"));

	int rc = keep(vendor, &draft, name);

	tally_buf_free(&draft.terms);
	return rc;
}
