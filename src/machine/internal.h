/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/array.h"
#include "machine/machine.h"

#define CPU_FOLDER "devices/system/cpu"
#define NODE_FOLDER "devices/system/node"
#define PMU_FOLDER "bus/event_source/devices"

struct cpu_topology {
	struct tally_topology ids;
	int first_thread, first_in_cache; /* -1 if unknown */
};

struct tally_machine {
	char *origin;
	char *text; /* the lines point into it */
	TALLY_LIST(struct tally_line) lines;
	bool live;

	struct tally_cpuset online, present, isolated;
	struct cpu_topology *topology; /* by CPU number */
	int n_topology;

	char cpu_id[TALLY_CPU_ID_SIZE];
	struct tally_cpu_model model;
	TALLY_LIST(struct tally_pmu) pmus;
};

/* The files of a live machine that matter, as a machine file. */
MUST_CHECK int tally_sysfs_capture(const char *sysfs_root, struct tally_buf *out, struct tally_err *err);
/* Appends the line that identifies the CPU, from the text of /proc/cpuinfo. Cuts cpuinfo up. */
void tally_capture_cpu_id(char *cpuinfo, struct tally_buf *out);
/* The same from /proc/sysinfo and /proc/service_levels. */
void tally_capture_s390_id(const char *sysinfo, const char *service_levels, struct tally_buf *out);

/* The steps from lines to a machine, in order. */
MUST_CHECK int tally_machine_find_cpus(struct tally_machine *machine, struct tally_err *err);
void tally_machine_identify(struct tally_machine *machine);
MUST_CHECK int tally_machine_find_pmus(struct tally_machine *machine, struct tally_err *err);

/* Leaves id as it is unless the machine gives that CPU's Arm MIDR. */
void tally_machine_arm_id(const struct tally_machine *machine, int cpu, char id[TALLY_CPU_ID_SIZE]);

/* These leave *out as it is and give 0 for an absent file, and give 1 if it is there. */
MUST_CHECK int tally_machine_cpu_list(const struct tally_machine *machine, struct tally_dir dir,
				      const char *path, struct tally_cpuset *out, struct tally_err *err);
MUST_CHECK int tally_machine_number(const struct tally_machine *machine, struct tally_dir dir,
				    const char *path, int *out, struct tally_err *err);
