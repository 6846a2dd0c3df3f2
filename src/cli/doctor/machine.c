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

#define PMU_MESSAGES "'dmesg | grep -iE \"pmu|performance events\"'"
#define LOOP_COUNTED "A loop of %" PRIu64 " iterations counted %" PRIu64 " instructions"
#define SYSCTL_FIX "'sysctl kernel.%s'. To keep the setting, put it in /etc/sysctl.d/."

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
		doctor_report(doctor, "permission", DOCTOR_PROBLEM, "This kernel has no perf_event.");
		doctor_advise(doctor, "Boot a kernel built with CONFIG_PERF_EVENTS.");
	} else if (own == -EACCES && level > 2 && geteuid() != 0) {
		doctor_report(doctor, "permission", DOCTOR_PROBLEM,
			      "kernel.perf_event_paranoid is %d, so you have no permission to count. "
			      "An agent that root starts is not affected.",
			      level);
		doctor_advise(doctor, "To let users count their own programs, run " SYSCTL_FIX,
			      "perf_event_paranoid=2");
	} else if (own < 0 || (all < 0 && geteuid() == 0)) {
		doctor_report(doctor, "permission", DOCTOR_PROBLEM,
			      "perf_event_open fails (%s; kernel.perf_event_paranoid is %d). "
			      "A container or a security module probably blocks it.",
			      strerror(own < 0 ? -own : -all), level);
		doctor_advise(doctor,
			      "Run on the host, or give the container CAP_PERFMON (--cap-add PERFMON) and a "
			      "seccomp profile that allows perf_event_open.");
	} else if (all < 0) {
		doctor_report(doctor, "permission", DOCTOR_OK,
			      "kernel.perf_event_paranoid is %d, so you can count your own programs%s. "
			      "System-wide counts come from the agent.",
			      level, level > 1 ? " in user mode" : "");
		doctor_advise(doctor, "For 'pmtally stat -a' without root, run " SYSCTL_FIX,
			      "perf_event_paranoid=0");
	} else if (level > 2) {
		doctor_report(doctor, "permission", DOCTOR_WARNING,
			      "You can count everything, but kernel.perf_event_paranoid is %d. "
			      "On many kernels, ordinary users then cannot count even their own programs.",
			      level);
		doctor_advise(doctor, "Run " SYSCTL_FIX, "perf_event_paranoid=2");
	} else {
		doctor_report(doctor, "permission", DOCTOR_OK,
			      "You can count everything (kernel.perf_event_paranoid is %d).", level);
	}
	return own == 0;
}

static bool check_pmu(struct doctor *doctor)
{
	if (tally_machine_has_core_pmu(doctor->machine)) {
		doctor_report(doctor, "pmu", DOCTOR_OK, "The kernel has a driver for this CPU's PMU.");
		return true;
	}

	bool is_guest =
		file_holds("/proc/cpuinfo", " hypervisor") || access("/sys/hypervisor/type", F_OK) == 0;

	doctor_report(doctor, "pmu", DOCTOR_WARNING,
		      "%s no PMU. Hardware events such as cycles and instructions cannot be counted. "
		      "Software events work.",
		      is_guest ? "This virtual machine has" : "The kernel found");
	doctor_advise(doctor,
		      "%sHave the hypervisor pass the PMU through: '-cpu host,pmu=on' for QEMU, "
		      "host-passthrough for "
		      "libvirt, virtual CPU performance counters for VMware. In a cloud, choose an instance "
		      "type that has a PMU.",
		      is_guest ? ""
			       : "On bare metal, " PMU_MESSAGES
				 " says why. A new CPU needs a new kernel. In a virtual machine: ");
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

	if (probe.verdict == TALLY_PROBE_TRUE) {
		doctor_report(doctor, "counting", DOCTOR_OK, LOOP_COUNTED ".", TALLY_PROBE_LOOPS,
			      probe.instructions);
	} else if (probe.verdict == TALLY_PROBE_FALSE) {
		doctor_report(doctor, "counting", DOCTOR_PROBLEM,
			      LOOP_COUNTED ", which cannot be right. Do not trust this PMU.",
			      TALLY_PROBE_LOOPS, probe.instructions);
		doctor_advise(doctor, "Have the hypervisor pass the real PMU through, or configure only "
				      "software events here.");
	} else if (probe.verdict == TALLY_PROBE_BUSY) {
		doctor_report(doctor, "counting", DOCTOR_WARNING,
			      "Another program has pinned every counter, so nothing else can count.");
		doctor_advise(doctor,
			      "Find it with 'ls -l /proc/*/fd | grep perf_event', as root, and stop it.");
	} else {
		doctor_report(doctor, "counting", DOCTOR_PROBLEM,
			      "The kernel lists a PMU, but it does not count instructions (%s).",
			      strerror(-probe.code));
		doctor_advise(doctor,
			      "See " PMU_MESSAGES
			      ". In a virtual machine, have the hypervisor pass the real PMU through.");
	}
}

static void check_watchdog(struct doctor *doctor)
{
	if (!file_holds("/proc/sys/kernel/nmi_watchdog", "1")) {
		doctor_report(doctor, "watchdog", DOCTOR_OK, "The NMI watchdog uses no counter.");
		return;
	}
	doctor_report(
		doctor, "watchdog", DOCTOR_WARNING,
		"The NMI watchdog uses one counter on every CPU, so fewer events fit without multiplexing.");
	doctor_advise(doctor, "If you can do without it, run " SYSCTL_FIX, "nmi_watchdog=0");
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

	if (table) {
		doctor_report(doctor, "libpfm4", DOCTOR_OK, "libpfm4 knows this CPU as %s.", table);
		return;
	}
	tally_natives_each(tally_catalog_natives(doctor->catalog), count_vendor_event, &n_vendor_events);
	if (n_vendor_events > 0) {
		doctor_report(doctor, "libpfm4", DOCTOR_OK,
			      "libpfm4 does not know this CPU, but the vendor's event files name %zu events.",
			      n_vendor_events);
		return;
	}
	doctor_report(doctor, "libpfm4", DOCTOR_WARNING,
		      "libpfm4 has no event names for this CPU, which is newer than the library. "
		      "The kernel's event names and the portable metrics still work.");
	doctor_advise(doctor, "Update libpfm4, or put the vendor's event files (Intel's perfmon JSON, or "
			      "perf's pmu-events) in " TALLY_ADMIN_DATA_DIR "/events.");
}

void doctor_check_machine(struct doctor *doctor)
{
	bool may_count = check_permission(doctor), has_pmu = check_pmu(doctor);

	if (may_count && has_pmu)
		check_counting(doctor);
	else
		doctor_report(doctor, "counting", DOCTOR_SKIPPED,
			      has_pmu ? "You have no permission to count." : "There is no PMU to test.");
	if (has_pmu)
		check_watchdog(doctor);
	else
		doctor_report(doctor, "watchdog", DOCTOR_SKIPPED,
			      "There is no PMU for the NMI watchdog to use.");
	check_libpfm(doctor);
}
