/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives up every capability that counting, reloading and hotplug do not need. */
#include "agent/internal.h"
#include "kernel/kernel.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Linux 5.8; older headers lack them. */
#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif
#ifndef CAP_BPF
#define CAP_BPF 39
#endif

#define BIT(capability) (UINT64_C(1) << (capability))
#define N_BITS 64

/* The trace is of other users' processes, and the search is of tracefs, /proc and cgroups. */
#define ALWAYS (BIT(CAP_PERFMON) | BIT(CAP_BPF) | BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH))

static MUST_CHECK int keep(cap_flag_t which, uint64_t wanted)
{
	cap_t set = cap_get_proc();

	if (!set)
		return tally_errno();
	for (cap_value_t capability = 0; capability < N_BITS; capability++) {
		cap_flag_value_t permitted = CAP_CLEAR;

		cap_get_flag(set, capability, CAP_PERMITTED, &permitted);

		cap_flag_value_t value =
			permitted == CAP_SET && (wanted & BIT(capability)) ? CAP_SET : CAP_CLEAR;

		cap_set_flag(set, CAP_EFFECTIVE, 1, &capability, value);
		cap_set_flag(set, which, 1, &capability, value);
	}
	cap_clear_flag(set, CAP_INHERITABLE);

	int rc = cap_set_proc(set) < 0 ? tally_errno() : 0;

	cap_free(set);
	return rc;
}

/* 0, or why not. */
static MUST_CHECK int try_counting(const struct agent *agent, uint64_t capabilities)
{
	struct tally_kernel *kernel = agent->ctx->kernel;
	struct tally_encoding what = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS };
	struct tally_open_args where = { .cpu = tally_cpuset_next(&agent->cpus, -1),
					 .thread = -1,
					 .cgroup_fd = -1 };
	int fd = keep(CAP_EFFECTIVE, capabilities) < 0 ? -EPERM : kernel->open(kernel, &what, &where, -1);

	if (fd >= 0)
		kernel->close(kernel, fd);
	return TALLY_MIN(fd, 0);
}

/*
 * Kernels before 5.8 have no CAP_PERFMON, and Debian's and Ubuntu's ignore it once perf_event_paranoid is
 * above 2. So ask the kernel.
 */
static bool needs_admin(const struct agent *agent)
{
	return try_counting(agent, ALWAYS) < 0 && try_counting(agent, ALWAYS | BIT(CAP_SYS_ADMIN)) == 0;
}

static uint64_t needed_by(const tally_config_events *events)
{
	uint64_t needed = 0;

	for (size_t i = 0; i < events->n; i++) {
		const struct tally_event *event = events->items[i].event;

		for (size_t p = 0; event && p < event->parts.n; p++) {
			const struct tally_part *part = &event->parts.items[p];

			if (part->encoding.source == TALLY_SOURCE_MSR)
				needed |= BIT(CAP_SYS_RAWIO);
			if (part->kind == TALLY_KIND_BREAKPOINT && part->encoding.config1 > LONG_MAX)
				needed |= BIT(CAP_SYS_ADMIN); /* on a kernel address */
		}
	}
	return needed;
}

static void log_kept(const struct agent *agent)
{
	cap_t set = cap_get_proc();
	char *text = set ? cap_to_text(set, NULL) : NULL;

	if (text)
		tally_log(agent->ctx, TALLY_LOG_INFO, "running as uid %u with capabilities %s", geteuid(),
			  text);
	cap_free(text);
	cap_free(set);
}

void agent_drop_privileges(struct agent *agent)
{
	const struct tally_config *config = agent->setup.config;
	uint64_t wanted = ALWAYS | needed_by(&config->counters) | needed_by(&config->portable);

	for (size_t i = 0; i < config->cgroups.n; i++)
		wanted |= needed_by(&config->cgroups.items[i].events);
	/* The agent runs no program; these two make sure that one would gain nothing. */
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	for (cap_value_t capability = 0; capability < N_BITS; capability++)
		cap_drop_bound(capability);
	if (needs_admin(agent))
		wanted |= BIT(CAP_SYS_ADMIN);

	int rc = keep(CAP_PERMITTED, wanted);

	if (rc < 0)
		tally_log(agent->ctx, TALLY_LOG_ERROR, "cannot drop capabilities: %s", strerror(-rc));
	log_kept(agent);
	agent_explain_confinement(agent, try_counting(agent, wanted));
}
