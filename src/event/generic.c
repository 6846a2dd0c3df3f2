/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's generic hardware, cache and software events, by perf's names and those of libpfm4's perf::
 * table. */
#include "base/text.h"
#include "event/resolver.h"
#include "event/terms.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

struct generic {
	const char *name, *other_name, *constant; /* the constant follows PERF_COUNT_HW_ or PERF_COUNT_SW_ */
	const char *description;
	const char *arm_alias;
};

/* Both are indexed by the kernel's config. */
static const struct generic hardware[] = {
	{ "cycles", "cpu-cycles", "CPU_CYCLES", "Core clock cycles while not halted", "cpu_cycles" },
	{ "instructions", NULL, "INSTRUCTIONS", "Instructions retired", "inst_retired" },
	{ "cache-references", NULL, "CACHE_REFERENCES", "Cache accesses, at a level that depends on the CPU",
	  "l1d_cache" },
	{ "cache-misses", NULL, "CACHE_MISSES", "Cache misses, at a level that depends on the CPU",
	  "l1d_cache_refill" },
	{ "branches", "branch-instructions", "BRANCH_INSTRUCTIONS", "Branch instructions retired",
	  "br_retired" },
	{ "branch-misses", NULL, "BRANCH_MISSES", "Mispredicted branches", "br_mis_pred" },
	{ "bus-cycles", NULL, "BUS_CYCLES", "Bus clock cycles", "bus_cycles" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", "STALLED_CYCLES_FRONTEND",
	  "Cycles stalled in the front end", "stall_frontend" },
	{ "stalled-cycles-backend", "idle-cycles-backend", "STALLED_CYCLES_BACKEND",
	  "Cycles stalled in the back end", "stall_backend" },
	{ "ref-cycles", NULL, "REF_CPU_CYCLES", "Reference cycles while not halted", NULL },
};

static const struct generic software[] = {
	{ "cpu-clock", NULL, "CPU_CLOCK", "Nanoseconds on the CPU's clock", NULL },
	{ "task-clock", NULL, "TASK_CLOCK", "Nanoseconds in which the task ran", NULL },
	{ "page-faults", "faults", "PAGE_FAULTS", "Page faults", NULL },
	{ "context-switches", "cs", "CONTEXT_SWITCHES", "Context switches", NULL },
	{ "cpu-migrations", "migrations", "CPU_MIGRATIONS", "Migrations of a task to another CPU", NULL },
	{ "minor-faults", NULL, "PAGE_FAULTS_MIN", "Page faults that needed no I/O", NULL },
	{ "major-faults", NULL, "PAGE_FAULTS_MAJ", "Page faults that needed I/O", NULL },
	{ "alignment-faults", NULL, "ALIGNMENT_FAULTS", "Unaligned accesses that the kernel fixed up", NULL },
	{ "emulation-faults", NULL, "EMULATION_FAULTS", "Instructions that the kernel emulated", NULL },
	{ "dummy", NULL, "DUMMY", "Nothing: a placeholder that stays at 0", NULL },
	{ "bpf-output", NULL, "BPF_OUTPUT", "Nothing: a channel for BPF programs", NULL },
	{ "cgroup-switches", NULL, "CGROUP_SWITCHES", "Context switches to a task of another cgroup", NULL },
};

/* The words of a cache event, indexed by the kernel's numbers. The first of each row is the one listed. */
#define SYNONYMS 6
typedef const char *const words[SYNONYMS];

static words caches[] = {
	{ "L1-dcache", "PERF_COUNT_HW_CACHE_L1D", "l1d", "l1-d", "L1-data" },
	{ "L1-icache", "PERF_COUNT_HW_CACHE_L1I", "l1i", "l1-i", "L1-instruction" },
	{ "LLC", "PERF_COUNT_HW_CACHE_LL" },
	{ "dTLB", "PERF_COUNT_HW_CACHE_DTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "PERF_COUNT_HW_CACHE_ITLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "PERF_COUNT_HW_CACHE_BPU", "bpu", "btb" },
	{ "node", "PERF_COUNT_HW_CACHE_NODE" },
};
static words operations[] = { { "load", "loads", "read" },
			      { "store", "stores", "write" },
			      { "prefetch", "prefetches" } };
static words results[] = { { "access", "refs", "reference", "ops" }, { "misses", "miss" } };

static int find_named(const struct generic *table, size_t n, const char *prefix, const char *name)
{
	const char *constant = strncasecmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : "";

	for (size_t i = 0; i < n; i++)
		if (tally_names_alike(name, table[i].name) || strcasecmp(constant, table[i].constant) == 0 ||
		    (table[i].other_name && tally_names_alike(name, table[i].other_name)))
			return (int)i;
	return -1;
}

/* Takes a word of one of the rows, and the separator after it, off *at. The row, or -1. */
static int take_word(const char **at, words *rows, size_t n)
{
	for (size_t row = 0; row < n; row++) {
		for (size_t i = 0; i < SYNONYMS && rows[row][i]; i++) {
			size_t length = strlen(rows[row][i]);

			if (strncasecmp(*at, rows[row][i], length) == 0 && strchr("-:.", (*at)[length])) {
				*at += length + ((*at)[length] != '\0');
				return (int)row;
			}
		}
	}
	return -1;
}

/* What follows the cache event at the start of name, or NULL if there is none. */
static const char *parse_cache(const char *name, uint64_t *config)
{
	bool is_constant = strncasecmp(name, "PERF_COUNT_", strlen("PERF_COUNT_")) == 0;
	int cache = take_word(&name, caches, TALLY_COUNT_OF(caches));

	if (cache < 0)
		return NULL;

	int result = take_word(&name, results, TALLY_COUNT_OF(results));
	int operation = take_word(&name, operations, TALLY_COUNT_OF(operations));

	if (result < 0)
		result = take_word(&name, results, TALLY_COUNT_OF(results));
	if ((operation < 0 && result < 0 && !is_constant) || (*name && name[-1] == '-'))
		return NULL;
	/* Left out, the result is an access to perf and a miss to libpfm4. */
	*config =
		(uint64_t)(cache | TALLY_MAX(operation, 0) << 8 | (result < 0 ? is_constant : result) << 16);
	return name;
}

/* What follows the generic event at the start of name, or NULL if there is none. */
static const char *parse_generic(const char *name, struct tally_encoding *out, const char **description)
{
	char head[NAME_SIZE];
	size_t length = strcspn(name, ":.");

	snprintf(head, sizeof(head), "%.*s", (int)length, name);

	int in_hardware = find_named(hardware, TALLY_COUNT_OF(hardware), "PERF_COUNT_HW_", head);
	int in_software = find_named(software, TALLY_COUNT_OF(software), "PERF_COUNT_SW_", head);

	*out = (struct tally_encoding){ .type = PERF_TYPE_HW_CACHE };
	*description = "A generic cache event of the kernel";
	if (in_hardware < 0 && in_software < 0)
		return parse_cache(name, &out->config);
	out->type = in_hardware >= 0 ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
	out->config = (uint64_t)TALLY_MAX(in_hardware, in_software);
	*description = (in_hardware >= 0 ? hardware : software)[out->config].description;
	return name + length;
}

/* With several core PMUs the upper half of config picks one. Arm kernels before 6.6 do not know that. */
static struct tally_encoding aim_at(const struct tally_machine *machine, const struct tally_pmu *pmu,
				    struct tally_encoding generic)
{
	const char *arm_alias =
		generic.type == PERF_TYPE_HARDWARE ? hardware[generic.config].arm_alias : NULL;
	struct tally_terms terms = tally_terms_start(machine, pmu);
	struct tally_alias alias;

	if (!pmu->hybrid)
		return generic;
	if (arm_alias && tally_machine_cpu_model(machine).vendor == TALLY_VENDOR_ARM &&
	    tally_alias_find(machine, pmu, arm_alias, &alias, NULL) > 0 &&
	    tally_terms_apply(&terms, alias.terms, NULL) == 0)
		return terms.encoding;
	generic.config |= (uint64_t)pmu->type << 32;
	return generic;
}

static bool counts(const struct tally_pmu *pmu, const struct tally_encoding *generic)
{
	return generic->type == PERF_TYPE_SOFTWARE ? strcmp(pmu->name, "software") == 0
						   : pmu->class == TALLY_PMU_CORE;
}

bool tally_generic_encode(const struct tally_machine *machine, const struct tally_pmu *pmu, const char *name,
			  struct tally_encoding *out)
{
	struct tally_encoding generic;
	const char *description, *rest = parse_generic(name, &generic, &description);

	if (!rest || *rest || !counts(pmu, &generic))
		return false;
	*out = aim_at(machine, pmu, generic);
	return true;
}

char *tally_skip_perf_prefix(char *name)
{
	return strncasecmp(name, "perf::", strlen("perf::")) == 0 ? name + strlen("perf::") : name;
}

int tally_resolve_generic(struct lookup *lookup, char *name)
{
	struct tally_encoding generic;
	const char *description;
	char modifiers[NAME_SIZE];

	/* libpfm4 takes its masks and modifiers in any order. */
	name = tally_skip_perf_prefix(name);
	if (!parse_generic(name, &generic, &description))
		return NOT_MINE;

	bool is_software = generic.type == PERF_TYPE_SOFTWARE;

	if (tally_modifiers_extract(&lookup->modifiers, name, tally_modifier_any, lookup->err) < 0)
		return -EINVAL;
	snprintf(modifiers, sizeof(modifiers), "%s", parse_generic(name, &generic, &description) ?: name);
	if (tally_modifiers_parse(&lookup->modifiers, modifiers, tally_modifier_any, lookup->err) < 0)
		return -EINVAL;
	if (!is_software && !tally_machine_has_core_pmu(lookup->machine))
		return tally_lookup_no_core_pmu(lookup);
	tally_for_each_pmu (pmu, lookup->machine) {
		int rc = counts(pmu, &generic)
				 ? tally_lookup_add(lookup, pmu, aim_at(lookup->machine, pmu, generic), 1)
				 : 0;

		if (rc < 0)
			return rc;
	}
	return tally_lookup_describe(lookup, description);
}

void tally_offer_software(struct tally_suggest *suggest)
{
	for (size_t i = 0; i < TALLY_COUNT_OF(software); i++)
		tally_suggest_offer(suggest, software[i].name);
}

static void list_cache(const struct lister *lister, size_t cache)
{
	bool read_only = cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU;
	char name[64];

	for (size_t operation = 0; operation < (read_only ? 1 : TALLY_COUNT_OF(operations)); operation++) {
		if (cache == PERF_COUNT_HW_CACHE_L1I && operation == PERF_COUNT_HW_CACHE_OP_WRITE)
			continue;
		snprintf(name, sizeof(name), "%s-%s", caches[cache][0], operations[operation][1]);
		tally_list_event(lister, "generic", name, "Accesses, if the kernel maps them for this CPU");
		snprintf(name, sizeof(name), "%s-%s-misses", caches[cache][0], operations[operation][0]);
		tally_list_event(lister, "generic", name, "Misses, if the kernel maps them for this CPU");
	}
}

void tally_list_software(const struct lister *lister)
{
	for (size_t i = 0; i < TALLY_COUNT_OF(software); i++)
		if (!tally_starts_with(software[i].description, "Nothing"))
			tally_list_event(lister, "software", software[i].name, software[i].description);
}

void tally_list_generic(const struct lister *lister)
{
	if (!lister->for_suggestions && !tally_machine_has_core_pmu(lister->natives->machine))
		return;
	for (size_t i = 0; i < TALLY_COUNT_OF(hardware); i++)
		tally_list_event(lister, "generic", hardware[i].name, hardware[i].description);
	for (size_t cache = 0; cache < TALLY_COUNT_OF(caches); cache++)
		list_cache(lister, cache);
}
