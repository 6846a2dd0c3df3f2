/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "agent/tree.h"
#include "share/share.h"

/* The on-demand counters, for trees that start after agent_papi_tree. It lasts until they have stopped. */
struct tally_share *agent_papi_share(const struct agent *agent);
