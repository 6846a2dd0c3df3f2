/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The Unix socket on which the agent waits for one pmcd after another. */

#include "agent/daemon/link.h"

struct agent_listener;

/* Fails if another agent listens there. Call it while the process still has its capabilities. */
MUST_CHECK int agent_listener_new(struct tally_ctx *ctx, const char *path, struct agent_listener **out,
				  struct tally_err *err);
/* Makes the socket, and from then on hands each pmcd to the link. */
MUST_CHECK int agent_listener_start(struct agent_listener *listener, struct agent_link *link,
				    struct tally_err *err);
void agent_listener_free(struct agent_listener *listener); /* before the agent; NULL is fine */
