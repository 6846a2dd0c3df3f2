/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What perf's metric expressions may ask about the machine. */

#include "base/file.h"
#include "cli/stat/metrics.h"
#include "kernel/kernel.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>

#define TSC_TRIAL_NS (20 * TALLY_MS)
#define MIDR_VERSION UINT64_C(0x00f0000f) /* variant and revision */

/* The last number in a file, in C's notation; NAN if it cannot be read. */
static double last_number_in(const char *path)
{
	AUTO_FREE char *text = NULL;
	size_t length;

	if (tally_file_read(AT_FDCWD, path, 1 << 16, &text, &length, NULL) < 0)
		return NAN;
	while (length > 0 && !strchr(",-", text[length - 1]))
		length--;
	return (double)strtoull(text + length, NULL, 0);
}

static double count_units(const struct stat_session *session, enum tally_scope scope)
{
	struct tally_cpuset cpus = *tally_machine_online(session->machine);

	tally_machine_one_per_unit(session->machine, scope, &cpus);
	return (double)tally_cpuset_count(&cpus);
}

static bool has_smt(const struct stat_session *session)
{
	return count_units(session, TALLY_SCOPE_CORE) < count_units(session, TALLY_SCOPE_CPU);
}

/* Whether each core that is counted is counted with all its threads. */
static bool is_core_wide(const struct stat_session *session)
{
	if (!has_smt(session))
		return true;
	if (session->options.scope != STAT_SYSTEM && session->options.scope != STAT_CGROUP)
		return false;

	struct tally_cpuset others = *tally_machine_online(session->machine);

	tally_cpuset_subtract(&others, &session->cpus);
	tally_for_each_cpu (other, &others)
		tally_for_each_cpu (cpu, &session->cpus)
			if (tally_machine_same_unit(session->machine, TALLY_SCOPE_CORE, cpu, other))
				return false;
	return true;
}

static double tsc_hz(struct stat_session *session)
{
#if defined(__x86_64__) || defined(__i386__)
	if (session->metrics->tsc_hz == 0) {
		uint64_t start_ns = tally_now_ns(session->ctx), start = __builtin_ia32_rdtsc();

		session->ctx->kernel->sleep_ns(session->ctx->kernel, TSC_TRIAL_NS);

		uint64_t end_ns = tally_now_ns(session->ctx), end = __builtin_ia32_rdtsc();

		session->metrics->tsc_hz = (double)(end - start) * TALLY_SECOND / (double)(end_ns - start_ns);
	}
	return session->metrics->tsc_hz;
#else
	return NAN;
#endif
}

static double slots_per_cycle(const struct stat_session *session)
{
	char path[160];

	tally_for_each_pmu (pmu, session->machine) {
		snprintf(path, sizeof(path), "/sys/bus/event_source/devices/%s/caps/slots", pmu->name);
		if (pmu->class == TALLY_PMU_CORE && last_number_in(path) > 0)
			return last_number_in(path);
	}
	return NAN;
}

/* Only Arm's tables ask: is it this core, in this version or a later one? */
static double is_at_least(const char *wanted_text)
{
	double found = last_number_in("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
	uint64_t wanted = strtoull(wanted_text, NULL, 16), midr = isnan(found) ? 0 : (uint64_t)found;

	return (midr & ~MIDR_VERSION) == (wanted & ~MIDR_VERSION) && midr >= wanted;
}

double stat_literal(struct stat_session *session, const struct tally_node *node)
{
	static const struct {
		const char *name;
		enum tally_scope scope;
	} units[] = {
		{ "num_cpus_online", TALLY_SCOPE_CPU },
		{ "num_cores", TALLY_SCOPE_CORE },
		{ "num_dies", TALLY_SCOPE_DIE },
		{ "num_packages", TALLY_SCOPE_PACKAGE },
	};
	const char *name = node->name;

	if (node->op == TALLY_OP_CPUID)
		return is_at_least(name);
	for (size_t i = 0; i < TALLY_COUNT_OF(units); i++)
		if (strcasecmp(name, units[i].name) == 0)
			return count_units(session, units[i].scope);
	if (strcasecmp(name, "num_cpus") == 0)
		return last_number_in("/sys/devices/system/cpu/present") + 1;
	if (strcasecmp(name, "smt_on") == 0)
		return has_smt(session);
	if (strcasecmp(name, "core_wide") == 0)
		return is_core_wide(session);
	if (strcasecmp(name, "system_tsc_freq") == 0)
		return tsc_hz(session);
	if (strcasecmp(name, "slots") == 0)
		return slots_per_cycle(session);
	if (strcasecmp(name, "has_pmem") == 0)
		return access("/sys/firmware/acpi/tables/NFIT", F_OK) == 0;
	return NAN;
}
