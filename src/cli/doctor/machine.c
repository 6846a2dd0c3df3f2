/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"
#include "build-config.h"
#include "cli/doctor/doctor.h"
#include "count/probe.h"
#include "kernel/kernel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <perfmon/pfmlib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SYSCTL_FIX "'sysctl kernel.%s', and put that setting in /etc/sysctl.d/ to keep it."

static bool file_holds(const char *path, const char *word)
{
	char *text;

	if (tally_file_read(AT_FDCWD, path, 64 << 20, &text, NULL, NULL) < 0)
		return false;

	bool found = strstr(text, word);

	free(text);
	return found;
}

/* Page faults stand in for every event: all kernels can count them. */
static int try_to_count(struct tally_kernel *kernel, struct tally_open_args where, uint32_t flags)
{
	const struct tally_encoding faults = { .type = PERF_TYPE_SOFTWARE,
					       .config = PERF_COUNT_SW_PAGE_FAULTS,
					       .flags = flags };
	int fd = kernel->open(kernel, &faults, &where, -1);

	if (fd >= 0)
		kernel->close(kernel, fd);
	return TALLY_MIN(fd, 0);
}

/* False if this user can count nothing. */
static bool check_permission(struct doctor *doctor)
{
	struct tally_kernel *kernel = doctor->ctx->kernel;
	int level = kernel->paranoia(kernel),
	    cpu = tally_cpuset_next(tally_machine_online(doctor->machine), -1);
	int own = try_to_count(kernel, (struct tally_open_args){ .cpu = -1, .cgroup_fd = -1 },
			       TALLY_EXCLUDE_KERNEL | TALLY_EXCLUDE_HV);
	int all = try_to_count(kernel, (struct tally_open_args){ .cpu = cpu, .thread = -1, .cgroup_fd = -1 },
			       0);

	if (own == -ENOSYS && level == INT_MIN) {
		doctor_advise(
			doctor_report(doctor, "permission", DOCTOR_PROBLEM, "This kernel has no perf_event."),
			"Boot a kernel built with CONFIG_PERF_EVENTS.");
	} else if (own == -EACCES && level > 2 && geteuid() != 0) {
		doctor_advise(doctor_report(doctor, "permission", DOCTOR_PROBLEM,
					    "kernel.perf_event_paranoid is %d, so you can count nothing "
					    "yourself. An agent that root starts can.",
					    level),
			      "To let users count their own programs, run " SYSCTL_FIX,
			      "perf_event_paranoid=2");
	} else if (own < 0 || (all < 0 && geteuid() == 0)) {
		doctor_advise(doctor_report(doctor, "permission", DOCTOR_PROBLEM,
					    "perf_event_open is refused (%s; kernel.perf_event_paranoid is "
					    "%d), as by a container or a security module.",
					    strerror(own < 0 ? -own : -all), level),
			      "Run on the host, or give the container CAP_PERFMON (--cap-add PERFMON) and a "
			      "seccomp profile that allows perf_event_open.");
	} else if (all < 0) {
		doctor_advise(doctor_report(doctor, "permission", DOCTOR_OK,
					    "kernel.perf_event_paranoid is %d: you can count your own "
					    "programs%s, and read the rest through the agent.",
					    level, level > 1 ? " in user mode" : ""),
			      "For 'pmtally stat -a' without root, run " SYSCTL_FIX, "perf_event_paranoid=0");
	} else if (level > 2) {
		doctor_advise(
			doctor_report(
				doctor, "permission", DOCTOR_WARNING,
				"You can count everything, but kernel.perf_event_paranoid is %d, which on "
				"many kernels keeps ordinary users from counting even their own programs.",
				level),
			"Run " SYSCTL_FIX, "perf_event_paranoid=2");
	} else {
		doctor_report(doctor, "permission", DOCTOR_OK,
			      "You can count everything (kernel.perf_event_paranoid is %d).", level);
	}
	return own == 0;
}

static bool check_pmu(struct doctor *doctor)
{
	static const char guest_fix[] = "Have the hypervisor pass the PMU through: '-cpu host,pmu=on' for "
					"QEMU, host-passthrough for libvirt, "
					"virtual CPU performance counters for VMware. In a cloud, choose an "
					"instance type that has one.";

	if (tally_machine_has_core_pmu(doctor->machine)) {
		doctor_report(doctor, "pmu", DOCTOR_OK, "The kernel drives this CPU's counters.");
		return true;
	}
	if (file_holds("/proc/cpuinfo", " hypervisor") || access("/sys/hypervisor/type", F_OK) == 0)
		doctor_advise(doctor_report(doctor, "pmu", DOCTOR_WARNING,
					    "This virtual machine has no PMU, so it counts no instructions, "
					    "cycles or cache misses. Software events work."),
			      "%s", guest_fix);
	else
		doctor_advise(doctor_report(doctor, "pmu", DOCTOR_WARNING,
					    "The kernel has found no PMU, so it counts no instructions, "
					    "cycles or cache misses. Software events work."),
			      "On bare metal, 'dmesg | grep -iE \"pmu|performance events\"' says why; a new "
			      "CPU needs a new kernel. In a virtual machine: %s",
			      guest_fix);
	return false;
}

/* On a hybrid machine the generic event runs on only one kind of core, and the first CPU is of that kind. */
static struct tally_probe probe_pmu(struct doctor *doctor)
{
	int first = tally_cpuset_next(tally_machine_online(doctor->machine), -1);
	struct tally_probe probe = tally_probe_pmu(doctor->ctx, first);

	if (probe.verdict == TALLY_PROBE_UNAVAILABLE) /* this process may be kept off that CPU */
		probe = tally_probe_pmu(doctor->ctx, doctor->ctx->kernel->current_cpu(doctor->ctx->kernel));
	return probe;
}

static void check_counting(struct doctor *doctor)
{
	struct tally_probe probe = probe_pmu(doctor);

	if (probe.verdict == TALLY_PROBE_TRUE)
		doctor_report(doctor, "counting", DOCTOR_OK,
			      "A loop of %" PRIu64 " turns counted %" PRIu64 " instructions.",
			      TALLY_PROBE_LOOPS, probe.instructions);
	else if (probe.verdict == TALLY_PROBE_FALSE)
		doctor_advise(doctor_report(doctor, "counting", DOCTOR_PROBLEM,
					    "A loop of %" PRIu64 " turns counted %" PRIu64
					    " instructions, which cannot be right. Do not trust this PMU.",
					    TALLY_PROBE_LOOPS, probe.instructions),
			      "Have the hypervisor pass the real PMU through, or configure only software "
			      "events here.");
	else if (probe.verdict == TALLY_PROBE_BUSY)
		doctor_advise(
			doctor_report(doctor, "counting", DOCTOR_WARNING,
				      "Another program has pinned every counter, so nothing else can count."),
			"Find it with 'ls -l /proc/*/fd | grep perf_event', as root, and stop it.");
	else
		doctor_advise(doctor_report(doctor, "counting", DOCTOR_PROBLEM,
					    "The PMU is listed, but does not count instructions (%s).",
					    strerror(-probe.code)),
			      "See 'dmesg | grep -iE \"pmu|performance events\"'. In a virtual machine, have "
			      "the hypervisor pass the real PMU through.");
}

static void check_watchdog(struct doctor *doctor)
{
	if (file_holds("/proc/sys/kernel/nmi_watchdog", "1"))
		doctor_advise(doctor_report(doctor, "watchdog", DOCTOR_WARNING,
					    "The NMI watchdog keeps one counter on every CPU, so fewer "
					    "events fit without multiplexing."),
			      "If you can do without it, run " SYSCTL_FIX, "nmi_watchdog=0");
	else
		doctor_report(doctor, "watchdog", DOCTOR_OK, "The NMI watchdog holds no counter.");
}

/* ix86arch is the handful of events that every Intel CPU has. */
static const char *libpfm_core_table(void)
{
	for (unsigned pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; pmu++) {
		pfm_pmu_info_t info = { .size = sizeof(info) };

		if (pfm_get_pmu_info((pfm_pmu_t)pmu, &info) == PFM_SUCCESS && info.is_present &&
		    info.type == PFM_PMU_TYPE_CORE && strcmp(info.name, "ix86arch") != 0)
			return info.desc;
	}
	return NULL;
}

static void count_vendor_event(void *data, const struct tally_native *native)
{
	if (native->role == TALLY_NATIVE_EVENT && strcmp(native->source, "vendor") == 0)
		++*(size_t *)data;
}

static void check_libpfm(struct doctor *doctor)
{
	const char *table = libpfm_core_table();
	size_t n_vendor_events = 0;

	if (!table)
		tally_natives_each(tally_catalog_natives(doctor->catalog), count_vendor_event,
				   &n_vendor_events);
	if (table)
		doctor_report(doctor, "libpfm4", DOCTOR_OK, "It knows this CPU as %s.", table);
	else if (n_vendor_events > 0)
		doctor_report(doctor, "libpfm4", DOCTOR_OK,
			      "It does not know this CPU, but the vendor's files name %zu events.",
			      n_vendor_events);
	else
		doctor_advise(
			doctor_report(doctor, "libpfm4", DOCTOR_WARNING,
				      "This CPU is newer than libpfm4, which has no event names for it. The "
				      "kernel's names and the portable metrics do not need it."),
			"Update libpfm4, or put the vendor's event files (Intel's perfmon JSON, or perf's "
			"pmu-events) in " TALLY_ADMIN_DATA_DIR "/events.");
}

void doctor_check_machine(struct doctor *doctor)
{
	bool may_count = check_permission(doctor), has_pmu = check_pmu(doctor);

	if (may_count && has_pmu)
		check_counting(doctor);
	else
		doctor_report(doctor, "counting", DOCTOR_SKIPPED,
			      has_pmu ? "You may not count." : "There is no PMU to try.");
	if (has_pmu)
		check_watchdog(doctor);
	else
		doctor_report(doctor, "watchdog", DOCTOR_SKIPPED, "There are no counters for it to hold.");
	check_libpfm(doctor);
}
