/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * The conversation with pmcd, through libpcp_pmda. That library keeps its state in statics and shakes hands
 * on standard input and output, so a process has one link, and a socket is moved there.
 */

#include "agent/agent.h"

struct agent_link {
	struct agent *agent; /* set before serving */
	int null_fd;
	int send_failure; /* of the answer to this request */
	bool serving;
	bool decoded;	    /* the request has reached the agent */
	bool out_of_memory; /* libpcp_pmda must not be called again */
};

/* link must not move. */
MUST_CHECK int agent_link_init(struct agent_link *link, int domain, struct tally_err *err);
MUST_CHECK int agent_link_shake_hands(struct agent_link *link, struct tally_err *err);
/* Answers requests from the agent's loop, until pmcd hangs up. */
MUST_CHECK int agent_link_serve(struct agent_link *link, struct tally_err *err);
/* Hangs up, and forgets pmcd's clients. */
void agent_link_hang_up(struct agent_link *link);
/* Only hangs up: for an agent that stops, whose clients have not left. */
void agent_link_close(struct agent_link *link);
