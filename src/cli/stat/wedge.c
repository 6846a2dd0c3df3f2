/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/wedge.h"

#include "kernel/kernel.h"
#include "plan/plan.h"

#define TURN_NS (10 * TALLY_MS) /* far less than the agent waits before it calls a counter lost */

const struct tally_part *stat_find_shut_out(struct tally_watch *const *watches, size_t n)
{
	struct tally_verdict verdict;

	for (size_t i = 0; i < n; i++) {
		const struct tally_event *event = tally_watch_event(watches[i]);

		for (size_t part = 0; part < event->parts.n; part++) {
			tally_watch_verdict(watches[i], part, &verdict);
			if (verdict.code == -EBUSY && event->parts.items[part].kind == TALLY_KIND_CORE)
				return &event->parts.items[part];
		}
	}
	return NULL;
}

void stat_wedge_open(struct stat_wedge *wedge, struct tally_ctx *ctx, const struct tally_part *like,
		     pid_t thread)
{
	struct tally_encoding what = tally_plan_filler(ctx, like).encoding;
	struct tally_open_args where = { .cpu = -1,
					 .thread = thread,
					 .cgroup_fd = -1,
					 .inherit = thread != 0,
					 .start_on_exec = thread != 0 };

	what.flags |= TALLY_PINNED;

	int fd = ctx->kernel->open(ctx->kernel, &what, &where, -1);

	*wedge = (struct stat_wedge){ .ctx = fd >= 0 ? ctx : NULL, .fd = fd, .is_on = true };
	if (fd >= 0 && thread == 0)
		ctx->kernel->enable(ctx->kernel, fd, true);
}

void stat_wedge_close(struct stat_wedge *wedge)
{
	if (wedge->ctx)
		wedge->ctx->kernel->close(wedge->ctx->kernel, wedge->fd);
	*wedge = (struct stat_wedge){ 0 };
}

uint64_t stat_wedge_work(struct stat_wedge *wedge)
{
	if (!wedge->ctx)
		return TALLY_NEVER;

	uint64_t now_ns = tally_now_ns(wedge->ctx);

	if (now_ns < wedge->flip_at_ns)
		return wedge->flip_at_ns;
	if (wedge->flip_at_ns > 0) {
		wedge->is_on = !wedge->is_on;
		wedge->ctx->kernel->enable(wedge->ctx->kernel, wedge->fd, wedge->is_on);
	}
	wedge->flip_at_ns = now_ns + TURN_NS;
	return wedge->flip_at_ns;
}
