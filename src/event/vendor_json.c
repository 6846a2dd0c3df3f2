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
	const char *threshold; /* the PMU's word for the counter mask */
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

static bool has_pmu(const struct tally_machine *machine, const char *name)
{
	struct tally_boxes boxes = tally_boxes_match(machine, name);

	return tally_boxes_next(&boxes, NULL) != NULL;
}

static bool is_revision(const struct tally_pmu *pmu, const char *revisions)
{
	return !revisions || !*revisions ||
	       (pmu->identifier && tally_vendor_matches(revisions, pmu->identifier));
}

const struct tally_pmu *tally_vendor_next_pmu(const struct tally_machine *machine,
					      const struct tally_vendor_event *event,
					      const struct tally_pmu *after)
{
	struct tally_boxes boxes = tally_boxes_match(machine, event->pmu);

	do
		after = tally_boxes_next(&boxes, after);
	while (after && !is_revision(after, event->revisions));
	return after;
}

static void name_pmu(struct draft *draft, const struct tally_machine *machine, const char *unit)
{
	static const char *const renamed[][2] = {
		{ "CBO", "uncore_cbox" },	{ "SBO", "uncore_sbox" },   { "QPI LL", "uncore_qpi" },
		{ "UPI LL", "uncore_upi" },	{ "iMPH-U", "uncore_arb" }, { "NCU", "uncore_clock" },
		{ "MCHBM", "uncore_hbm" },	{ "L3PMC", "amd_l3" },	    { "DFPMC", "amd_df" },
		{ "UMCPMC", "amd_umc" },	{ "CPU-M-CF", "cpum_cf" },  { "CPU-M-SF", "cpum_sf" },
		{ "PAI-CRYPTO", "pai_crypto" }, { "PAI-EXT", "pai_ext" },
	};
	/* What the kernel calls the same PMU on later CPUs. */
	static const char *const newer[][2] = { { "uncore_clock", "uncore_cncu" },
						{ "uncore_mdf", "uncore_mdf_sbo" } };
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

	for (size_t i = 0; i < TALLY_COUNT_OF(renamed); i++)
		if (strcasecmp(unit, renamed[i][0]) == 0 && !has_pmu(machine, draft->pmu))
			snprintf(draft->pmu, sizeof(draft->pmu), "%s", renamed[i][1]);
	for (size_t i = 0; i < TALLY_COUNT_OF(newer); i++)
		if (strcmp(draft->pmu, newer[i][0]) == 0 && !has_pmu(machine, draft->pmu) &&
		    has_pmu(machine, newer[i][1]))
			snprintf(draft->pmu, sizeof(draft->pmu), "%s", newer[i][1]);
}

/* Intel's files number the fixed counters, where the kernel wants the event that each one counts. */
static const char *fixed_core_terms(const char *name)
{
	static const char *const fixed[][2] = {
		{ "INST_RETIRED.ANY", "event=0xc0" },
		{ "INST_RETIRED.ANY_P", "event=0xc0" },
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
		{ "RdWrMask", "rdwrmask" },	{ "NodeType", "type" },
	};
	uint64_t umask = number(draft, "UMask") | number(draft, "UMaskExt") << 8;

	/* Where a port or traffic class is given, the rest of the mask repeats those bits. */
	if (number(draft, "PortMask") || number(draft, "FCMask"))
		umask &= 0xff;
	if (*tally_vendor_field(draft->entry, "ConfigCode"))
		tally_buf_printf(&draft->terms, "config=0x%" PRIx64, number(draft, "ConfigCode"));
	else if (*tally_vendor_field(draft->entry, "EventidCode"))
		tally_buf_printf(&draft->terms, "eventid=0x%" PRIx64, number(draft, "EventidCode"));
	else
		tally_buf_printf(&draft->terms, "event=0x%" PRIx64,
				 number(draft, "EventCode") | number(draft, "ExtSel") << 8);
	add_term(draft, "umask", umask);
	add_term(draft, draft->threshold, number(draft, "CounterMask"));
	for (size_t i = 0; i < TALLY_COUNT_OF(plain); i++)
		add_term(draft, plain[i][1], number(draft, plain[i][0]));
	add_extra_register(draft);
	add_filter(draft);
}

static void add_terms(struct draft *draft, const char *name)
{
	const char *type = tally_vendor_field(draft->entry, "CounterType");
	const char *fixed = draft->core ? fixed_core_terms(name) : NULL;

	if (fixed)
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

/* "0,1,2,3". A fixed counter is given in words, or as a number from 32 up. */
static uint32_t counters_of(const char *list)
{
	uint32_t mask = 0;

	for (char *end; isdigit((unsigned char)*list); list = end + strspn(end, ", ")) {
		unsigned long counter = strtoul(list, &end, 10);

		mask |= counter < 32 ? UINT32_C(1) << counter : 0;
	}
	return mask;
}

/* Replaces each of the strings by a copy, all in one allocation that starts at the first. */
static MUST_CHECK int copy_strings(const char **const *fields, size_t n)
{
	size_t size = 0;

	for (size_t i = 0; i < n; i++)
		size += strlen(*fields[i]) + 1;

	char *at = malloc(size);

	for (size_t i = 0; at && i < n; i++) {
		const char *text = *fields[i];

		*fields[i] = at;
		at = stpcpy(at, text) + 1;
	}
	return at ? 0 : -ENOMEM;
}

static const char *description_of(struct json_object *entry)
{
	const char *brief = tally_vendor_field(entry, "BriefDescription");

	return *brief ? brief : tally_vendor_field(entry, "PublicDescription");
}

static MUST_CHECK int keep(struct tally_vendor_events *vendor, const struct draft *draft, const char *name)
{
	struct tally_vendor_event event = {
		.name = name,
		.pmu = draft->pmu,
		.terms = tally_buf_text(&draft->terms),
		.description = description_of(draft->entry),
		.unit = draft->unit,
		.refusal = draft->refusal,
		.scale = draft->scale,
		.revisions = tally_vendor_field(draft->entry, "Compat"),
		.counters = counters_of(tally_vendor_field(draft->entry, "Counter")),
	};
	const char **const fields[] = { &event.name, &event.pmu,     &event.terms,    &event.description,
					&event.unit, &event.refusal, &event.revisions };

	if (draft->terms.failed || tally_list_reserve(&vendor->events, vendor->events.n + 1) < 0 ||
	    copy_strings(fields, TALLY_COUNT_OF(fields)) < 0)
		return -ENOMEM;
	vendor->events.items[vendor->events.n++] = event;
	return 0;
}

/* The uncore PMUs of servers call it thresh. */
static bool has_cmask(const struct tally_machine *machine, struct draft *draft)
{
	struct tally_vendor_event place = { .pmu = draft->pmu };
	const struct tally_pmu *pmu =
		number(draft, "CounterMask") ? tally_vendor_next_pmu(machine, &place, NULL) : NULL;

	return pmu && tally_dir_line(pmu->formats, "cmask");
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
	draft.threshold = draft.core || has_cmask(machine, &draft) ? "cmask" : "thresh";
	add_terms(&draft, name);
	take_scale(&draft, tally_vendor_field(entry, "ScaleUnit"));

	int rc = keep(vendor, &draft, name);

	tally_buf_free(&draft.terms);
	return rc;
}

int tally_vendor_add_metric(struct tally_vendor_events *vendor, const struct tally_machine *machine,
			    struct json_object *entry)
{
	struct tally_table_metric metric = {
		.name = tally_vendor_field(entry, "MetricName"),
		.expression = tally_vendor_field(entry, "MetricExpr"),
		.groups = tally_vendor_field(entry, "MetricGroup"),
		.threshold = tally_vendor_field(entry, "MetricThreshold"),
		.scale_unit = tally_vendor_field(entry, "ScaleUnit"),
		.description = description_of(entry),
		.pmu = tally_vendor_field(entry, "Unit"),
	};
	const char **const fields[] = { &metric.name,	   &metric.expression, &metric.groups,
					&metric.threshold, &metric.scale_unit, &metric.description,
					&metric.pmu };
	struct draft draft = { .entry = entry };
	struct tally_vendor_event place = { .pmu = draft.pmu,
					    .revisions = tally_vendor_field(entry, "Compat") };

	name_pmu(&draft, machine, metric.pmu);
	if (!*metric.name || !*metric.expression ||
	    (*place.revisions && !tally_vendor_next_pmu(machine, &place, NULL)))
		return 0;
	for (size_t i = 0; i < vendor->metrics.n; i++)
		if (strcasecmp(vendor->metrics.items[i].name, metric.name) == 0 &&
		    strcmp(vendor->metrics.items[i].pmu, metric.pmu) == 0)
			return 0;
	if (tally_list_reserve(&vendor->metrics, vendor->metrics.n + 1) < 0 ||
	    copy_strings(fields, TALLY_COUNT_OF(fields)) < 0)
		return -ENOMEM;
	vendor->metrics.items[vendor->metrics.n++] = metric;
	return 0;
}
