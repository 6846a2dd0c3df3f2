/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splits what is counted into the places that get a row each, and names them as perf does. */

#include "base/file.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/stat.h"

#include <fcntl.h>
#include <string.h>

#define MAX_CACHES 8

/* -1 if the kernel does not say. */
static int cpu_number(int cpu, const char *folder, const char *file)
{
	AUTO_FREE char *text = NULL;
	char path[128];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/%s/%s", cpu, folder, file);
	return tally_file_read(AT_FDCWD, path, 1 << 16, &text, NULL, NULL) < 0 ? -1
									       : (int)strtol(text, NULL, 10);
}

/* The cache of that level, or the highest for 0. As in perf, its first CPU is its ID. */
static void name_cache(int cpu, unsigned wanted, char *out, size_t size)
{
	int level = -1, id = -1;
	char folder[32];

	for (int index = 0; index < MAX_CACHES; index++) {
		snprintf(folder, sizeof(folder), "cache/index%d", index);

		int found = cpu_number(cpu, folder, "level");

		if (found <= level || (wanted && found != (int)wanted))
			continue;
		level = found;
		id = cpu_number(cpu, folder, "shared_cpu_list");
	}
	snprintf(out, size, "-L%d-ID%d", level, id);
}

static void label_cpu(const struct stat_session *session, int cpu, char *out, size_t size)
{
	struct tally_topology at = tally_machine_topology(session->machine, cpu);
	enum stat_split split = session->options.split;

	if (split == STAT_BY_CPU || split == STAT_BY_NODE || split == STAT_BY_SOCKET) {
		snprintf(out, size, "%s%d",
			 split == STAT_BY_CPU	 ? "CPU"
			 : split == STAT_BY_NODE ? "N"
						 : "S",
			 split == STAT_BY_CPU	 ? cpu
			 : split == STAT_BY_NODE ? TALLY_MAX(at.node, 0)
						 : at.package);
		return;
	}

	size_t length = (size_t)snprintf(out, size, "S%d-D%d", at.package,
					 TALLY_MAX(cpu_number(cpu, "topology", "die_id"), 0));

	if (split == STAT_BY_CORE)
		snprintf(out + length, size - length, "-C%d", cpu_number(cpu, "topology", "core_id"));
	else if (split == STAT_BY_CLUSTER)
		snprintf(out + length, size - length, "-CLS%d", cpu_number(cpu, "topology", "cluster_id"));
	else if (split == STAT_BY_CACHE)
		name_cache(cpu, session->options.cache_level, out + length, size - length);
}

static int by_label(const void *a, const void *b)
{
	return strverscmp(((const struct stat_place *)a)->label, ((const struct stat_place *)b)->label);
}

static void add_places(struct stat_session *session, const char *cgroup)
{
	struct stat_place place = { .cgroup = cgroup };
	size_t first = session->places.n;

	if (session->options.split == STAT_UNSPLIT) {
		cli_need_memory(tally_list_push(&session->places, place) == 0);
		return;
	}
	tally_for_each_cpu (cpu, &session->cpus) {
		size_t at = first;

		label_cpu(session, cpu, place.label, sizeof(place.label));
		while (at < session->places.n && strcmp(session->places.items[at].label, place.label) != 0)
			at++;
		if (at == session->places.n) {
			place.cpus = cli_allocated(calloc(1, sizeof(*place.cpus)));
			cli_need_memory(tally_list_push(&session->places, place) == 0);
		}
		tally_cpuset_add(session->places.items[at].cpus, cpu);
	}
	qsort(session->places.items + first, session->places.n - first, sizeof(place), by_label);
}

static int find_cpus(struct stat_session *session)
{
	const char *list = session->options.cpu_list;
	struct tally_err err;

	session->cpus = *tally_machine_online(session->machine);
	if (!list)
		return CLI_OK;
	if (tally_cpuset_parse(list, &session->cpus, &err) < 0)
		return cli_misuse("-C: %s", err.text);
	tally_for_each_cpu (cpu, &session->cpus)
		if (tally_machine_check_cpu(session->machine, (uint64_t)cpu, &err) < 0)
			return cli_fail(CLI_USAGE, "-C: %s", err.text);
	return tally_cpuset_count(&session->cpus) > 0 ? CLI_OK : cli_misuse("-C names no CPU");
}

int stat_find_places(struct stat_session *session)
{
	int exit_code = find_cpus(session);

	if (exit_code == CLI_OK)
		exit_code = stat_find_cgroups(session);
	if (exit_code != CLI_OK || session->options.split == STAT_BY_THREAD)
		return exit_code;
	if (!session->options.for_each_cgroup)
		add_places(session, NULL);
	for (size_t i = 0; session->options.for_each_cgroup && i < session->cgroups.n; i++)
		add_places(session, session->cgroups.items[i]);
	return CLI_OK;
}

void stat_name_thread(struct stat_place *place, pid_t tid)
{
	AUTO_FREE char *name = NULL;
	char path[64];
	size_t length;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", tid, tid);
	if (tally_file_read(AT_FDCWD, path, 4096, &name, &length, NULL) == 0 && length > 0)
		snprintf(place->thread, sizeof(place->thread), "%.*s", (int)length - 1, name);
	snprintf(place->label, sizeof(place->label), "%s-%d", tally_make_printable(place->thread),
		 place->tid);
}

size_t stat_thread_place(struct stat_session *session, pid_t tid)
{
	struct stat_place place = { .tid = tid };

	/* The threads of -p are there again in the next run. Those of a command are not, but their IDs may
	 * be. */
	for (size_t i = 0; session->options.scope == STAT_PROCESS && i < session->places.n; i++)
		if (session->places.items[i].tid == tid)
			return i;
	stat_name_thread(&place, tid);
	cli_need_memory(tally_list_push(&session->places, place) == 0);
	return session->places.n - 1;
}

bool stat_place_has(const struct stat_session *session, size_t place, const struct stat_event *entry)
{
	const struct tally_cpuset *cpus = session->places.items[place].cpus;
	struct tally_cpuset common;

	if (stat_event_is_placeless(entry))
		return place == 0;
	if (!cpus || !entry->event)
		return true;
	tally_event_cpus(entry->event, &common);
	tally_cpuset_intersect(&common, cpus);
	return tally_cpuset_next(&common, -1) >= 0;
}

bool stat_is_split(const struct stat_session *session)
{
	return session->options.split != STAT_UNSPLIT || session->options.for_each_cgroup;
}
