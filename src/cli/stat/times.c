/* SPDX-License-Identifier: GPL-2.0-or-later */
/* user_time and system_time, from the kernel's own accounts. */

#include "base/file.h"
#include "base/text.h"
#include "cli/stat/meter.h"

#include <fcntl.h>
#include <string.h>

#define MAX_FILE ((size_t)1 << 24)
#define FIELDS_BEFORE_TIMES 11 /* in /proc/PID/stat, after the name */

/* Takes n numbers from *at, and gives the sum of those whose bit is in the mask. */
static uint64_t sum_of(char *at, unsigned n, unsigned mask)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < n; i++) {
		uint64_t number = strtoull(at, &at, 10);

		sum += mask >> i & 1 ? number : 0;
	}
	return sum;
}

static uint64_t from_ticks(uint64_t ticks)
{
	return ticks * (TALLY_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static MUST_CHECK int of_task(const struct stat_source *source, struct stat_cpu_times *out,
			      struct tally_err *err)
{
	AUTO_FREE char *text = NULL;
	char path[64];

	if (source->is_thread)
		snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", source->pid, source->pid);
	else
		snprintf(path, sizeof(path), "/proc/%d/stat", source->pid);

	char *at =
		tally_file_read(AT_FDCWD, path, MAX_FILE, &text, NULL, NULL) < 0 ? NULL : strrchr(text, ')');

	for (int field = 0; at && field <= FIELDS_BEFORE_TIMES; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return tally_fail(err, -ESRCH,
				  "%d had ended, and the kernel keeps its times only for its parent",
				  source->pid);

	/* Its own user and system time, then those of the children that its process has waited for. */
	unsigned user = source->is_thread ? 0x1 : 0x5;

	*out = (struct stat_cpu_times){ from_ticks(sum_of(at, 4, user)),
					from_ticks(sum_of(at, 4, user << 1)) };
	return 0;
}

static MUST_CHECK int of_cpus(const struct tally_cpuset *cpus, struct stat_cpu_times *out,
			      struct tally_err *err)
{
	AUTO_FREE char *text = NULL;
	int rc = tally_file_read(AT_FDCWD, "/proc/stat", MAX_FILE, &text, NULL, err);

	*out = (struct stat_cpu_times){ 0 };
	for (char *rest = text, *line;
	     rc == 0 && (line = tally_next_line(&rest)) && tally_starts_with(line, "cpu");) {
		char *at = line + strlen("cpu");

		if (*at == ' ' ? cpus != NULL : !cpus || !tally_cpuset_has(cpus, (int)strtol(at, &at, 10)))
			continue;
		/* user, nice, system, idle, iowait, irq, softirq */
		out->user_ns += from_ticks(sum_of(at, 7, 0x03));
		out->system_ns += from_ticks(sum_of(at, 7, 0x64));
	}
	return rc;
}

static MUST_CHECK int of_cgroup(const char *name, struct stat_cpu_times *out, struct tally_err *err)
{
	AUTO_CLOSE int fd = stat_open_cgroup(name, err);
	AUTO_FREE char *text = NULL;

	if (fd < 0)
		return fd;

	char *user = tally_file_read(fd, "cpu.stat", MAX_FILE, &text, NULL, NULL) < 0
			     ? NULL
			     : strstr(text, "user_usec");
	char *system = user ? strstr(text, "system_usec") : NULL;

	if (!system)
		return tally_fail(err, -ENODATA, "only cgroup v2 keeps a cgroup's user and system time");
	*out = (struct stat_cpu_times){ 1000 * sum_of(user + strlen("user_usec"), 1, 1),
					1000 * sum_of(system + strlen("system_usec"), 1, 1) };
	return 0;
}

int stat_read_cpu_times(const struct stat_source *source, const struct tally_cpuset *cpus,
			struct stat_cpu_times *out, struct tally_err *err)
{
	*out = source->final_times;
	if (source->has_final_times)
		return 0;
	if (source->cgroup && cpus)
		return tally_fail(err, -ENODATA,
				  "the kernel does not keep a cgroup's user and system time by CPU");
	return source->cgroup ? of_cgroup(source->cgroup, out, err)
	       : source->pid  ? of_task(source, out, err)
			      : of_cpus(cpus, out, err);
}
