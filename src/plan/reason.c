/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/reason.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>

static void explain_denial(struct tally_ctx *ctx, const struct tally_part *part,
			   const struct tally_open_args *open_args, int code, struct tally_buf *out)
{
	int paranoia = ctx->kernel->paranoia(ctx->kernel);
	bool user_only = part->encoding.flags & TALLY_EXCLUDE_KERNEL;
	int needed = open_args->thread < 0 ? 0 : user_only ? 2 : 1;

	if (part->encoding.source == TALLY_SOURCE_MSR)
		tally_buf_printf(
			out, "denied: the MSR device needs root with CAP_SYS_RAWIO, and no kernel lockdown; "
			     "if the msr module was loaded after the agent started, restart the agent");
	else if (part->encoding.source == TALLY_SOURCE_POWERCAP)
		tally_buf_printf(out, "denied: only root may read powercap's energy files");
	else if (code == -EACCES && paranoia > needed)
		tally_buf_printf(
			out,
			"denied: kernel.perf_event_paranoid is %d; run as root, grant %s, or set it to %d%s",
			paranoia, paranoia > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON", needed,
			open_args->thread > 0 ? "; the process must also be one that you may trace" : "");
	else if (code == -EACCES && open_args->thread > 0)
		tally_buf_printf(out, "denied: process %d is not one that you may trace",
				 (int)open_args->thread);
	else
		tally_buf_printf(
			out, "denied by a container's seccomp filter, a security module or kernel lockdown; "
			     "allow perf_event_open and grant CAP_PERFMON");
}

/* A driver gives the same errors for a bad event and for a bad CPU or cgroup. An event that all have tells.
 */
static MUST_CHECK int open_dummy(struct tally_kernel *kernel, const struct tally_open_args *where)
{
	const struct tally_encoding dummy = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
	int fd = kernel->open(kernel, &dummy, where, -1);

	if (fd >= 0)
		kernel->close(kernel, fd);
	return TALLY_MIN(fd, 0);
}

int tally_explain_open(struct tally_ctx *ctx, const struct tally_part *part,
		       const struct tally_open_args *open_args, int code, struct tally_buf *out)
{
	if (code == -EACCES || code == -EPERM) {
		explain_denial(ctx, part, open_args, code, out);
		return -EACCES;
	}
	if (code == -EMFILE || code == -ENFILE) {
		tally_buf_printf(
			out,
			"out of file descriptors; raise the limit (ulimit -n, or LimitNOFILE in the unit)");
		return -EMFILE;
	}
	if (code == -EBUSY || code == -ENOSPC || code == -ENOMEM || code == -EAGAIN) {
		tally_buf_printf(out,
				 "the %s PMU has no room for it now (%s); another program may be using it",
				 part->pmu, strerror(-code));
		return -EBUSY;
	}

	bool ambiguous = code == -ENOENT || code == -EINVAL || code == -ENODEV || code == -ENXIO;
	int for_any_event = ambiguous && open_args->cpu >= 0 ? open_dummy(ctx->kernel, open_args) : 0;

	if (for_any_event == -ENODEV) {
		tally_buf_printf(out, "its CPU is offline, or is going offline");
		return -EBUSY;
	}
	if (part->encoding.source == TALLY_SOURCE_MSR)
		tally_buf_printf(
			out, "cannot open the MSR device (%s); run 'modprobe msr', then restart the agent",
			strerror(-code));
	else if (part->encoding.source == TALLY_SOURCE_POWERCAP)
		tally_buf_printf(out, "cannot open its powercap file (%s)", strerror(-code));
	else if (code == -ENOSYS)
		tally_buf_printf(out, "this kernel or container has no perf_event_open");
	else if (for_any_event == -ENOENT && open_args->cgroup_fd >= 0)
		tally_buf_printf(
			out,
			"the cgroup has no perf_event controller: the cgroup was just removed, the "
			"controller "
			"is on another hierarchy, or the root's cgroup.subtree_control was never written");
	else if (code == -EINVAL && part->kind == TALLY_KIND_FREE &&
		 (part->encoding.flags & TALLY_EXCLUDE_KERNEL))
		tally_buf_printf(out,
				 "the %s PMU cannot count user mode alone; run as root, or set "
				 "kernel.perf_event_paranoid to 1",
				 part->pmu);
	else if (code == -ENOENT)
		tally_buf_printf(out, "the kernel's %s PMU does not have this event; see 'pmtally list'",
				 part->pmu);
	else if (code == -EINVAL || code == -EOPNOTSUPP || code == -E2BIG)
		tally_buf_printf(
			out, "the kernel's %s PMU rejects this encoding (%s); check its masks and modifiers",
			part->pmu, strerror(-code));
	else
		tally_buf_printf(out, "the kernel's %s PMU cannot open it (%s)", part->pmu, strerror(-code));
	return -EOPNOTSUPP;
}

void tally_name_list_add(struct tally_name_list *list, const char *name)
{
	if (list->n < TALLY_MOST_NAMES)
		tally_buf_printf(list->out, "%s%s", list->n ? ", " : "", name);
	list->n++;
}

void tally_name_list_end(const struct tally_name_list *list)
{
	if (list->n > TALLY_MOST_NAMES)
		tally_buf_printf(list->out, " and others");
}
