/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/ctx.h"
#include "cli/top/view.h"

/* One run of the command. */
struct top {
	struct tally_ctx *ctx;
	struct cli_source source;
	uint64_t samples; /* how many frames to show; 0 for no limit */
	bool batch, json;
	struct tally_ratios ratios;
	struct cli_sampler *sampler;
	struct top_frame frame;
	struct top_view view;
	uint64_t shown;
};

/* Moves on to the next frame. -ENODATA at the end of an archive. */
MUST_CHECK int top_step(struct top *top, struct tally_err *err);
/* When the frame after one that was due at `due_ns` is due. Frames that are missed are skipped. */
uint64_t top_next_due(const struct top *top, uint64_t due_ns, double interval_s);

/* The full-screen view, until the user quits. -ENOTTY, before anything is drawn, if the terminal cannot do
 * it. */
MUST_CHECK int top_run_on_terminal(struct top *top, struct tally_err *err);

/* One line on stdout. */
void top_print_json(const struct top_frame *frame);
