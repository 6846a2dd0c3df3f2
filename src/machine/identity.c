/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which CPU a machine has. */
#include "base/text.h"
#include "machine/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIDR_VARIANT_AND_REVISION UINT64_C(0xf0000f)

/* The hexadecimal number that follows marker in text, or 0. */
static unsigned hex_after(const char *text, const char *marker, size_t digits)
{
	const char *at = strstr(text, marker);
	char number[9];

	snprintf(number, TALLY_MIN(digits + 1, sizeof(number)), "%s", at ? at + strlen(marker) : "");
	return (unsigned)strtoul(number, NULL, 16);
}

void tally_capture_cpu_id(char *cpuinfo, struct tally_buf *out)
{
	const char *vendor = NULL, *family = NULL, *model = NULL, *stepping = "0";

	for (char *line; (line = tally_next_line(&cpuinfo)) && *line;) {
		char *colon = strchr(line, ':');

		if (!colon)
			continue;
		*colon = '\0';

		const char *key = tally_trim(line), *value = tally_trim(colon + 1),
			   *pvr = strstr(value, "(pvr ");

		if (strcmp(key, "vendor_id") == 0)
			vendor = value;
		else if (strcmp(key, "cpu family") == 0)
			family = value;
		else if (strcmp(key, "model") == 0)
			model = value;
		else if (strcmp(key, "stepping") == 0)
			stepping = value;
		else if (strcmp(key, "revision") == 0 && pvr) /* "2.2 (pvr 004e 1202)" */
			tally_buf_printf(out, "pmtally/cpu_id:0x%04x%04x\n", hex_after(pvr, " ", 4),
					 hex_after(pvr + strlen("(pvr "), " ", 4));
	}
	if (vendor && family && model)
		tally_buf_printf(out, "pmtally/cpu_id:%s-%s-%lX-%lX\n", vendor, family,
				 strtoul(model, NULL, 10), strtoul(stepping, NULL, 10));
}

/* The words that follow key on its line, each after a comma; at most `most` of them. */
static void add_words(const char *text, const char *key, size_t most, struct tally_buf *out)
{
	const char *at = strstr(text, key) ? strstr(text, key) + strlen(key) : "";

	for (size_t length; most-- > 0 && (length = strcspn(at += strspn(at, " "), " \n")) > 0; at += length)
		tally_buf_printf(out, ",%.*s", (int)length, at);
}

void tally_capture_s390_id(const char *sysinfo, const char *service_levels, struct tally_buf *out)
{
	const char *counters = strstr(service_levels, "CPU-MF: Counter facility:") ?: "";

	tally_buf_printf(out, "pmtally/cpu_id:IBM");
	add_words(sysinfo, "\nType:", 1, out);
	add_words(sysinfo, "\nModel:", 2, out);
	add_words(counters, "version=", 1, out);
	add_words(counters, "authorization=", 1, out);
	tally_buf_add(out, "\n", 1);
}

void tally_machine_arm_id(const struct tally_machine *machine, int cpu, char id[TALLY_CPU_ID_SIZE])
{
	char path[96];
	uint64_t midr;

	snprintf(path, sizeof(path), CPU_FOLDER "/cpu%d/regs/identification/midr_el1", cpu);

	const char *text = tally_dir_content(tally_machine_files(machine), path);

	if (text && tally_parse_u64(text, &midr) == 0)
		snprintf(id, TALLY_CPU_ID_SIZE, "0x%016" PRIx64, midr & ~MIDR_VARIANT_AND_REVISION);
}

/* For a file made with grep: "cpu:type:x86,ven0000fam0006mod00CF:feature:...". It has no stepping. */
static void id_from_modalias(const char *modalias, char id[TALLY_CPU_ID_SIZE])
{
	if (!modalias || !strstr(modalias, "x86,ven"))
		return;

	unsigned vendor = hex_after(modalias, "ven", 4);

	if (vendor == 0 || vendor == 2)
		snprintf(id, TALLY_CPU_ID_SIZE, "%s-%u-%X-0", vendor == 0 ? "GenuineIntel" : "AuthenticAMD",
			 hex_after(modalias, "fam", 4), hex_after(modalias, "mod", 4));
}

static struct tally_cpu_model model_from_id(const char *id)
{
	struct tally_cpu_model model = { 0 };
	const char *dash = strchr(id, '-');
	char *end;

	if (tally_starts_with(id, "0x"))
		model.vendor = strlen(id) > strlen("0x004e1202") ? TALLY_VENDOR_ARM : TALLY_VENDOR_POWER;
	else if (tally_starts_with(id, "IBM,"))
		model.vendor = TALLY_VENDOR_S390;
	else if (tally_starts_with(id, "GenuineIntel"))
		model.vendor = TALLY_VENDOR_INTEL;
	else if (tally_starts_with(id, "AuthenticAMD") || tally_starts_with(id, "HygonGenuine"))
		model.vendor = TALLY_VENDOR_AMD;
	if (dash) {
		model.family = (unsigned)strtoul(dash + 1, &end, 10);
		model.model = hex_after(end, "-", 8);
	}
	return model;
}

static enum tally_vendor vendor_from_pmus(struct tally_dir pmus)
{
	static const struct {
		const char *prefix;
		enum tally_vendor vendor;
	} signs[] = {
		{ "amd_", TALLY_VENDOR_AMD },
		{ "ibs_", TALLY_VENDOR_AMD },
		{ "armv", TALLY_VENDOR_ARM },
		{ "apple_", TALLY_VENDOR_ARM },
		{ "cpum_", TALLY_VENDOR_S390 },
		{ "hv_", TALLY_VENDOR_POWER },
		{ "cpu/format/pmcxsel", TALLY_VENDOR_POWER },
		{ "cpu_core/", TALLY_VENDOR_INTEL },
		{ "cpu/format/offcore_rsp", TALLY_VENDOR_INTEL },
		{ "cpu/events/slots", TALLY_VENDOR_INTEL },
		{ "cstate_", TALLY_VENDOR_INTEL },
		{ "intel_", TALLY_VENDOR_INTEL },
		{ "uncore_", TALLY_VENDOR_INTEL },
	};

	for (size_t s = 0; s < TALLY_COUNT_OF(signs); s++)
		for (size_t i = 0; i < pmus.n; i++)
			if (tally_starts_with(tally_dir_name(pmus, i), signs[s].prefix))
				return signs[s].vendor;
	return TALLY_VENDOR_UNKNOWN;
}

void tally_machine_identify(struct tally_machine *machine)
{
	struct tally_dir files = tally_machine_files(machine);
	const char *recorded = tally_dir_content(files, "pmtally/cpu_id");

	id_from_modalias(tally_dir_content(files, CPU_FOLDER "/modalias"), machine->cpu_id);
	tally_machine_arm_id(machine, tally_cpuset_next(&machine->online, -1), machine->cpu_id);
	if (recorded)
		snprintf(machine->cpu_id, sizeof(machine->cpu_id), "%s", recorded);
	machine->model = model_from_id(machine->cpu_id);
	if (!machine->cpu_id[0])
		machine->model.vendor = vendor_from_pmus(tally_dir_below(files, PMU_FOLDER));
}

const char *tally_machine_cpu_id(const struct tally_machine *machine)
{
	return machine->cpu_id;
}

struct tally_cpu_model tally_machine_cpu_model(const struct tally_machine *machine)
{
	return machine->model;
}

bool tally_machine_has_watchdog(const struct tally_machine *machine)
{
	const char *recorded = tally_dir_content(tally_machine_files(machine), "pmtally/nmi_watchdog");
	bool x86 = machine->model.vendor == TALLY_VENDOR_INTEL || machine->model.vendor == TALLY_VENDOR_AMD;

	if (!recorded)
		return x86;
	return strcmp(recorded, "0") != 0 && (x86 || machine->model.vendor == TALLY_VENDOR_ARM);
}
