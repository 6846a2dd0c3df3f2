/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which CPUs are online, and which of them share a core, a cache, a die, a package or a node. */
#include "base/text.h"
#include "machine/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct cpu_topology nowhere = { { -1, -1, -1, -1 }, -1, -1 };

static const struct cpu_topology *topology_of(const struct tally_machine *machine, int cpu)
{
	return cpu >= 0 && cpu < machine->n_topology ? &machine->topology[cpu] : &nowhere;
}

/* N of a folder such as cpuN, or -1. */
static int folder_number(const char *name, const char *prefix)
{
	uint64_t number;

	if (!tally_starts_with(name, prefix) || tally_parse_u64(name + strlen(prefix), &number) < 0)
		return -1;
	return number < TALLY_MAX_CPUS ? (int)number : -1;
}

/* A partial machine file may lack the list of online CPUs. Then they are those that it mentions, or CPU 0. */
static MUST_CHECK int infer_online(struct tally_machine *machine, struct tally_err *err)
{
	struct tally_dir files = tally_machine_files(machine), rest = tally_dir_below(files, CPU_FOLDER), dir;
	struct tally_cpuset offline = { 0 }, listed;
	char name[32];

	for (size_t i = 0; i < files.n; i++) {
		const char *path = tally_dir_name(files, i), *leaf = strrchr(path, '/');

		if (!leaf || (strcmp(leaf, "/cpus") != 0 && strcmp(leaf, "/cpumask") != 0 &&
			      strcmp(leaf, "/cpulist") != 0))
			continue;

		int rc = tally_machine_cpu_list(machine, files, path, &listed, err);

		if (rc < 0)
			return rc;
		if (rc > 0)
			tally_cpuset_unite(&machine->online, &listed);
	}
	while (tally_dir_next_folder(&rest, name, sizeof(name), &dir)) {
		const char *online = tally_dir_content(dir, "online");
		int cpu = folder_number(name, "cpu");

		if (cpu >= 0)
			tally_cpuset_add(online && strcmp(online, "0") == 0 ? &offline : &machine->online,
					 cpu);
	}
	tally_cpuset_subtract(&machine->online, &offline);
	tally_cpuset_unite(&machine->present, &offline);
	if (tally_cpuset_count(&machine->online) == 0)
		tally_cpuset_add(&machine->online, 0);
	return 0;
}

static MUST_CHECK int read_cpu_lists(struct tally_machine *machine, struct tally_dir cpus,
				     struct tally_err *err)
{
	struct tally_cpuset tickless = { 0 };
	int rc;

	if ((rc = tally_machine_cpu_list(machine, cpus, "present", &machine->present, err)) < 0 ||
	    (rc = tally_machine_cpu_list(machine, cpus, "isolated", &machine->isolated, err)) < 0 ||
	    (rc = tally_machine_cpu_list(machine, cpus, "nohz_full", &tickless, err)) < 0 ||
	    (rc = tally_machine_cpu_list(machine, cpus, "online", &machine->online, err)) < 0)
		return rc;
	tally_cpuset_unite(&machine->isolated, &tickless);
	if (rc == 0)
		return infer_online(machine, err);
	if (tally_cpuset_count(&machine->online) == 0)
		return tally_fail(err, -EINVAL, "%s: " CPU_FOLDER "/online lists no CPU", machine->origin);
	return 0;
}

static MUST_CHECK int first_listed(const struct tally_machine *machine, struct tally_dir dir,
				   const char *path, int *out, struct tally_err *err)
{
	struct tally_cpuset listed;
	int rc = tally_machine_cpu_list(machine, dir, path, &listed, err);

	if (rc > 0)
		*out = tally_cpuset_next(&listed, -1);
	return rc;
}

static MUST_CHECK int read_position(const struct tally_machine *machine, struct tally_dir dir,
				    struct cpu_topology *at, struct tally_err *err)
{
	if (tally_machine_number(machine, dir, "topology/core_id", &at->ids.core, err) < 0 ||
	    tally_machine_number(machine, dir, "topology/die_id", &at->ids.die, err) < 0 ||
	    tally_machine_number(machine, dir, "topology/physical_package_id", &at->ids.package, err) < 0 ||
	    first_listed(machine, dir, "topology/thread_siblings_list", &at->first_thread, err) < 0 ||
	    first_listed(machine, dir, "cache/index3/shared_cpu_list", &at->first_in_cache, err) < 0)
		return -EINVAL;
	return 0;
}

static MUST_CHECK int read_nodes(struct tally_machine *machine, struct tally_err *err)
{
	struct tally_dir rest = tally_dir_below(tally_machine_files(machine), NODE_FOLDER), dir;
	char name[32];

	while (tally_dir_next_folder(&rest, name, sizeof(name), &dir)) {
		struct tally_cpuset cpus = { 0 };
		int node = folder_number(name, "node");
		int rc = node < 0 ? 0 : tally_machine_cpu_list(machine, dir, "cpulist", &cpus, err);

		if (rc < 0)
			return rc;
		tally_for_each_cpu (cpu, &cpus)
			if (cpu < machine->n_topology)
				machine->topology[cpu].ids.node = node;
	}
	return 0;
}

int tally_machine_find_cpus(struct tally_machine *machine, struct tally_err *err)
{
	struct tally_dir rest = tally_dir_below(tally_machine_files(machine), CPU_FOLDER), dir;
	char name[32];
	int rc = read_cpu_lists(machine, rest, err);

	if (rc < 0)
		return rc;

	int n = tally_cpuset_last(&machine->online) + 1;

	machine->topology = calloc((size_t)n, sizeof(*machine->topology));
	if (!machine->topology)
		return tally_no_memory(err);
	while (machine->n_topology < n)
		machine->topology[machine->n_topology++] = nowhere;
	while (tally_dir_next_folder(&rest, name, sizeof(name), &dir)) {
		int cpu = folder_number(name, "cpu");

		if (cpu >= 0 && cpu < n && read_position(machine, dir, &machine->topology[cpu], err) < 0)
			return -EINVAL;
	}
	return read_nodes(machine, err);
}

const struct tally_cpuset *tally_machine_online(const struct tally_machine *machine)
{
	return &machine->online;
}

const struct tally_cpuset *tally_machine_isolated(const struct tally_machine *machine)
{
	return &machine->isolated;
}

struct tally_topology tally_machine_topology(const struct tally_machine *machine, int cpu)
{
	return topology_of(machine, cpu)->ids;
}

int tally_machine_check_cpu(const struct tally_machine *machine, uint64_t cpu, struct tally_err *err)
{
	AUTO_BUF struct tally_buf online = { 0 };

	if (cpu < TALLY_MAX_CPUS && tally_cpuset_has(&machine->online, (int)cpu))
		return 0;
	tally_cpuset_format(&machine->online, &online);
	return tally_fail(err, -EINVAL, "CPU %" PRIu64 " %s; the online CPUs are %.200s", cpu,
			  cpu < TALLY_MAX_CPUS && tally_cpuset_has(&machine->present, (int)cpu)
				  ? "is offline"
				  : "does not exist",
			  tally_buf_text(&online));
}

bool tally_machine_same_unit(const struct tally_machine *machine, enum tally_scope scope, int a, int b)
{
	const struct cpu_topology *at_a = topology_of(machine, a), *at_b = topology_of(machine, b);
	bool same_package = at_a->ids.package == at_b->ids.package;
	bool same_die = same_package && at_a->ids.die == at_b->ids.die; /* die ids repeat in each package */

	switch (scope) {
	case TALLY_SCOPE_CPU:
		return a == b;
	case TALLY_SCOPE_CORE:
		if (at_a->first_thread >= 0)
			return at_a->first_thread == at_b->first_thread;
		return a == b || (at_a->ids.core >= 0 && same_die && at_a->ids.core == at_b->ids.core);
	case TALLY_SCOPE_CACHE:
		return at_a->first_in_cache >= 0 ? at_a->first_in_cache == at_b->first_in_cache : same_die;
	case TALLY_SCOPE_DIE:
		return same_die;
	case TALLY_SCOPE_PACKAGE:
		return same_package;
	case TALLY_SCOPE_NODE:
		return at_a->ids.node == at_b->ids.node;
	default:
		return true;
	}
}

void tally_machine_one_per_unit(const struct tally_machine *machine, enum tally_scope scope,
				struct tally_cpuset *cpus)
{
	if (scope == TALLY_SCOPE_CPU)
		return;
	tally_for_each_cpu (first, cpus)
		for (int cpu = tally_cpuset_next(cpus, first); cpu >= 0; cpu = tally_cpuset_next(cpus, cpu))
			if (tally_machine_same_unit(machine, scope, first, cpu))
				tally_cpuset_remove(cpus, cpu);
}

enum tally_smt tally_machine_smt(const struct tally_machine *machine)
{
	int first = tally_cpuset_next(&machine->online, -1);

	tally_for_each_cpu (cpu, &machine->online)
		if (topology_of(machine, cpu)->ids.core < 0 ||
		    (cpu != first && tally_machine_same_unit(machine, TALLY_SCOPE_CORE, first, cpu)))
			return TALLY_SMT_ON;
	return tally_cpuset_count(&machine->present) > tally_cpuset_count(&machine->online)
		       ? TALLY_SMT_OFFLINE
		       : TALLY_SMT_ABSENT;
}
