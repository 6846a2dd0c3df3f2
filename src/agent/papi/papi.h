/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "agent/tree.h"
#include "demand/ondemand.h"

/* The on-demand counters, for trees that start after agent_papi_tree. It lasts until they have stopped. */
struct tally_ondemand *agent_papi_ondemand(const struct agent *agent);
