/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/cpuset.h"
#include "base/error.h"
#include "machine/dir.h"

/* What a machine is: its CPUs and PMUs. It never changes; after hotplug, read a new one. */
struct tally_machine;

/* -1 for what the machine does not say. */
struct tally_topology {
	int core, die, package, node;
};

/* sysfs_root is "/sys" outside tests. Release with tally_machine_free(). */
MUST_CHECK int tally_machine_read(const char *sysfs_root, struct tally_machine **out, struct tally_err *err);
/* A machine file, as `pmtally snapshot` writes it. */
MUST_CHECK int tally_machine_load(const char *path, struct tally_machine **out, struct tally_err *err);
/* The same from clean text; origin names it in errors. */
MUST_CHECK int tally_machine_parse(const char *origin, const char *text, struct tally_machine **out,
				   struct tally_err *err);
void tally_machine_free(struct tally_machine *machine);

bool tally_machine_is_live(const struct tally_machine *machine); /* read from sysfs, not from a file */
const struct tally_cpuset *tally_machine_online(const struct tally_machine *machine);
const struct tally_cpuset *
tally_machine_isolated(const struct tally_machine *machine); /* isolcpus and nohz_full */
struct tally_topology tally_machine_topology(const struct tally_machine *machine, int cpu);
bool tally_machine_has_core_pmu(const struct tally_machine *machine);
const char *tally_machine_origin(const struct tally_machine *machine); /* the sysfs root or the file's name */
struct tally_dir tally_machine_files(const struct tally_machine *machine);
/* Appends the machine as a machine file. */
void tally_machine_format(const struct tally_machine *machine, struct tally_buf *out);

/* Why `cpu` is not one to count on, as -EINVAL; 0 if it is online. */
MUST_CHECK int tally_machine_check_cpu(const struct tally_machine *machine, uint64_t cpu,
				       struct tally_err *err);

/* What a counter covers. CPUs whose unit the machine does not give fall into the next wider one. */
enum tally_scope {
	TALLY_SCOPE_CPU,
	TALLY_SCOPE_CORE,
	TALLY_SCOPE_CACHE, /* the CPUs that share an L3 */
	TALLY_SCOPE_DIE,
	TALLY_SCOPE_PACKAGE,
	TALLY_SCOPE_NODE, /* CPUs in no NUMA node form one more */
	TALLY_SCOPE_MACHINE,
};

bool tally_machine_same_unit(const struct tally_machine *machine, enum tally_scope scope, int a, int b);
/* Leaves in cpus only the first CPU of each unit. */
void tally_machine_one_per_unit(const struct tally_machine *machine, enum tally_scope scope,
				struct tally_cpuset *cpus);

enum tally_smt {
	TALLY_SMT_ON,	   /* or the machine does not say */
	TALLY_SMT_OFFLINE, /* off by Linux's switch, which gives a thread no more counters */
	TALLY_SMT_ABSENT,  /* or off in the firmware */
};

enum tally_smt tally_machine_smt(const struct tally_machine *machine);
/* Whether the NMI watchdog uses a core counter. An x86 machine file that does not say is taken to have it. */
bool tally_machine_has_watchdog(const struct tally_machine *machine);

enum tally_vendor {
	TALLY_VENDOR_UNKNOWN,
	TALLY_VENDOR_INTEL,
	TALLY_VENDOR_AMD,
	TALLY_VENDOR_ARM,
	TALLY_VENDOR_POWER,
	TALLY_VENDOR_S390,
};

#define TALLY_CPU_ID_SIZE 64

struct tally_cpu_model {
	enum tally_vendor vendor; /* told from the PMUs' names if a machine file gives no more */
	unsigned family, model;	  /* x86 only; 0 if unknown */
};

/*
 * As perf's mapfile.csv spells it: GenuineIntel-6-CF-2, AuthenticAMD-25-11-1, an Arm MIDR without variant and
 * revision (0x00000000410fd0c0), a POWER PVR (0x004e1202), or IBM,3931,704,A01,3.7,002f. "" if unknown.
 */
const char *tally_machine_cpu_id(const struct tally_machine *machine);
struct tally_cpu_model tally_machine_cpu_model(const struct tally_machine *machine);

enum tally_pmu_class {
	TALLY_PMU_SOFTWARE,
	TALLY_PMU_BREAKPOINT,
	TALLY_PMU_CORE,
	TALLY_PMU_FREE, /* free-running */
	TALLY_PMU_UNCORE,
	TALLY_PMU_SAMPLING, /* records samples or traces, and counts nothing */
};

/* A PMU whose type a machine file omits gets a number of its own from here up. */
#define TALLY_TYPE_UNKNOWN UINT32_C(0x7fff0000)

struct tally_pmu {
	char name[64];
	uint32_t type;
	enum tally_pmu_class class;
	enum tally_scope scope;
	struct tally_cpuset cpus;	/* online CPUs to open it on: one for each unit that it covers */
	bool unreadable;		/* its sysfs files make no sense, which leaves cpus empty */
	bool hybrid;			/* a core PMU that only some CPUs have */
	unsigned counters;		/* general counters, if a snapshot recorded them; else 0 */
	char cpu_id[TALLY_CPU_ID_SIZE]; /* of its CPUs, which differ on big.LITTLE */
	const char *identifier;		/* its revision, as some Arm uncore PMUs give it; else NULL */
	struct tally_dir formats, events;
};

/* In natural order: uncore_imc_2 comes before uncore_imc_10. NULL is before the first and after the last. */
const struct tally_pmu *tally_machine_next_pmu(const struct tally_machine *machine,
					       const struct tally_pmu *after);
const struct tally_pmu *tally_machine_find_pmu(const struct tally_machine *machine, const char *name);
/* Whether an event that is opened on `cpu` reaches this PMU. */
bool tally_pmu_covers(const struct tally_machine *machine, const struct tally_pmu *pmu, int cpu);
/* The length of a PMU's name without its box number: 10 for uncore_imc_3. */
size_t tally_pmu_kind_length(const char *name);
bool tally_pmu_same_kind(const char *a, const char *b);

#define tally_for_each_pmu(pmu, machine)                                                                     \
	for (const struct tally_pmu *(pmu) = NULL; ((pmu) = tally_machine_next_pmu((machine), (pmu)));)
