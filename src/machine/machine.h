/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/cpuset.h"
#include "base/error.h"

/* What a machine is: its CPUs and PMUs. It never changes; after hotplug, read a new one. */
struct tally_machine;

/* -1 for what the machine does not say. */
struct tally_topology {
	int core, die, package, node;
};

/* sysfs_root is "/sys" outside tests. Release with tally_machine_free(). */
int tally_machine_read(const char *sysfs_root, struct tally_machine **out, struct tally_err *err);
/* A machine file, as `pmtally snapshot` writes it. */
int tally_machine_load(const char *path, struct tally_machine **out, struct tally_err *err);
/* The same from clean text; origin names it in errors. */
int tally_machine_parse(const char *origin, const char *text, struct tally_machine **out,
			struct tally_err *err);
void tally_machine_free(struct tally_machine *machine);

bool tally_machine_is_live(const struct tally_machine *machine); /* read from sysfs, not from a file */
const struct tally_cpuset *tally_machine_online(const struct tally_machine *machine);
const struct tally_cpuset *
tally_machine_isolated(const struct tally_machine *machine); /* isolcpus and nohz_full */
struct tally_topology tally_machine_topology(const struct tally_machine *machine, int cpu);
bool tally_machine_has_core_pmu(const struct tally_machine *machine);
