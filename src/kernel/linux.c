/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kernel/kernel.h"

#include "base/array.h"
#include "base/cpuset.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/batch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Headers before Linux 6.3 lack config3. A kernel accepts a longer attr than it knows if the rest is 0. */
#define CONFIG3_OFFSET 128

union wide_attr {
	struct perf_event_attr attr;
	uint64_t words[CONFIG3_OFFSET / 8 + 1];
};

typedef cpu_set_t affinity[TALLY_MAX_CPUS / CPU_SETSIZE];

struct linux_kernel {
	struct tally_kernel seam;
	struct tally_batcher batcher;
	affinity home;
	bool away;
};

/*
 * Uncore drivers move an event to the CPU that serves its package. RAPL's does so even where the package has
 * none left, and the kernel then oopses. A package has one while this CPU is online, and the kernel answers
 * this read only once a change of the CPU's state has ended.
 */
static bool is_offline(int cpu)
{
	char path[64], state;

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC); /* a CPU without the file cannot go offline */

	return fd >= 0 && read(fd, &state, 1) == 1 && state == '0';
}

static int open_event(struct tally_kernel *self, const struct tally_encoding *what,
		      const struct tally_open_args *where, int leader_fd)
{
	bool leads = leader_fd < 0, in_cgroup = where->cgroup_fd >= 0;
	union wide_attr wide;
	struct perf_event_attr *attr = &wide.attr;

	memset(&wide, 0, sizeof(wide));
	attr->size = sizeof(wide);
	attr->type = what->type;
	attr->config = what->config;
	attr->config1 = what->config1;
	attr->config2 = what->config2;
	wide.words[CONFIG3_OFFSET / 8] = what->config3;
	attr->bp_type = what->bp_type;
	attr->read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->disabled = leads;
	attr->inherit = where->inherit;
	attr->enable_on_exec = leads && where->start_on_exec;
	attr->pinned = leads && (what->flags & TALLY_PINNED);
	attr->exclusive = leads && (what->flags & TALLY_EXCLUSIVE);
	attr->exclude_user = !!(what->flags & TALLY_EXCLUDE_USER);
	attr->exclude_kernel = !!(what->flags & TALLY_EXCLUDE_KERNEL);
	attr->exclude_hv = !!(what->flags & TALLY_EXCLUDE_HV);
	attr->exclude_idle = !!(what->flags & TALLY_EXCLUDE_IDLE);
	attr->exclude_host = !!(what->flags & TALLY_EXCLUDE_HOST);
	attr->exclude_guest = !!(what->flags & TALLY_EXCLUDE_GUEST);
	if (what->type >= PERF_TYPE_MAX && where->cpu >= 0 && is_offline(where->cpu))
		return -ENODEV; /* as the kernel says for other PMUs */

	long fd = syscall(SYS_perf_event_open, attr, in_cgroup ? where->cgroup_fd : where->thread, where->cpu,
			  leader_fd, PERF_FLAG_FD_CLOEXEC | (in_cgroup ? PERF_FLAG_PID_CGROUP : 0));

	return fd < 0 ? tally_errno() : (int)fd;
}

static ssize_t read_group(struct tally_kernel *self, int fd, struct tally_group_read *out, size_t size)
{
	ssize_t got = read(fd, out, size);

	return got < 0 ? tally_errno() : got;
}

static int read_many(struct tally_kernel *self, int cpu, const int *fds, size_t n, int then_fd,
		     const struct tally_event_read **out)
{
	return tally_batcher_read(&((struct linux_kernel *)self)->batcher, cpu, fds, n, then_fd, out);
}

static int enable(struct tally_kernel *self, int fd, bool on)
{
	return ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0 ? tally_errno() : 0;
}

static void close_fd(struct tally_kernel *self, int fd)
{
	tally_batcher_forget(&((struct linux_kernel *)self)->batcher, fd);
	close(fd);
}

static int open_register(struct tally_kernel *self, const struct tally_encoding *what, int cpu)
{
	static const char *const files[] = {
		[TALLY_POWERCAP_ENERGY] = "energy_uj",
		[TALLY_POWERCAP_THERMAL_SPEC] = "constraint_0_max_power_uw",
		[TALLY_POWERCAP_MAXIMUM_POWER] = "constraint_1_max_power_uw",
		[TALLY_POWERCAP_MINIMUM_POWER] = "constraint_0_min_power_uw",
	};
	char path[128], subzone[24] = "";

	if (what->source == TALLY_SOURCE_MSR) {
		snprintf(path, sizeof(path), "/dev/cpu/%d/msr", cpu);
	} else if (what->type < TALLY_COUNT_OF(files)) {
		if (what->config1 > 0) /* the kernel numbers zones in hexadecimal */
			snprintf(subzone, sizeof(subzone), ":%" PRIx64, what->config1 - 1);
		snprintf(path, sizeof(path), "/sys/class/powercap/intel-rapl:%" PRIx64 "%s/%s", what->config,
			 subzone, files[what->type]);
	} else {
		return -EINVAL;
	}

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? tally_errno() : fd;
}

static int read_register(struct tally_kernel *self, int fd, const struct tally_encoding *what, uint64_t *out)
{
	if (what->source == TALLY_SOURCE_MSR) {
		uint64_t bits;

		if (pread(fd, &bits, sizeof(bits), (off_t)what->config) != sizeof(bits))
			return tally_errno();
		*out = bits >> what->config1 & what->config2;
		return 0;
	}

	char text[32];
	ssize_t got = pread(fd, text, sizeof(text) - 1, 0);

	if (got < 0)
		return tally_errno();
	text[got] = '\0';
	return tally_parse_u64(tally_trim(text), out);
}

static int current_cpu(struct tally_kernel *self)
{
	int cpu = sched_getcpu();

	return cpu < 0 ? tally_errno() : cpu;
}

static int run_on(struct tally_kernel *self, int cpu)
{
	struct linux_kernel *kernel = (struct linux_kernel *)self;
	affinity only;

	if (cpu < 0) {
		bool was_away = kernel->away;

		kernel->away = false;
		return was_away && sched_setaffinity(0, sizeof(affinity), kernel->home) < 0 ? tally_errno()
											    : 0;
	}
	if (!kernel->away && sched_getaffinity(0, sizeof(affinity), kernel->home) < 0)
		return tally_errno();
	CPU_ZERO_S(sizeof(only), only);
	CPU_SET_S((size_t)cpu, sizeof(only), only);
	if (sched_setaffinity(0, sizeof(only), only) < 0)
		return tally_errno();
	kernel->away = true;
	return 0;
}

static int paranoia(struct tally_kernel *self)
{
	AUTO_FREE char *text = NULL;

	if (tally_file_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 32, &text, NULL, NULL) < 0)
		return INT_MIN;
	return (int)strtol(text, NULL, 10);
}

static uint64_t now_ns(struct tally_kernel *self)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * TALLY_SECOND + (uint64_t)now.tv_nsec;
}

static void sleep_ns(struct tally_kernel *self, uint64_t duration_ns)
{
	struct timespec duration = { .tv_sec = (time_t)(duration_ns / TALLY_SECOND),
				     .tv_nsec = (long)(duration_ns % TALLY_SECOND) };

	nanosleep(&duration, NULL);
}

struct tally_kernel *tally_kernel_new_linux(void)
{
	struct linux_kernel *kernel = calloc(1, sizeof(*kernel));

	if (!kernel)
		return NULL;
	kernel->seam = (struct tally_kernel){
		.open = open_event,
		.read = read_group,
		.read_many = read_many,
		.read_many_failure = kernel->batcher.failure.text,
		.enable = enable,
		.close = close_fd,
		.open_register = open_register,
		.read_register = read_register,
		.current_cpu = current_cpu,
		.run_on = run_on,
		.paranoia = paranoia,
		.now_ns = now_ns,
		.sleep_ns = sleep_ns,
	};
	return &kernel->seam;
}

void tally_kernel_free_linux(struct tally_kernel *kernel)
{
	if (kernel)
		tally_batcher_free(&((struct linux_kernel *)kernel)->batcher);
	free(kernel);
}

size_t tally_raise_descriptor_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);

	struct rlimit raised = { limit.rlim_max, limit.rlim_max };

	if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
		limit = raised;
	return (size_t)TALLY_MIN(limit.rlim_cur, INT_MAX);
}
