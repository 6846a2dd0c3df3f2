/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "agent/agent.h"

/* All of pmdatally, on some kernel. The command line fills in the rest of the options. Returns the exit
 * status. */
int agent_daemon_main(int argc, char **argv, struct tally_kernel *kernel, struct agent_options options);
