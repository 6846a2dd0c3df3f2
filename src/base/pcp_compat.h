/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* All that differs between PCP 5, 6 and 7. Only the agent and the command include this. */

#include <pcp/pmapi.h>

/* PCP 7 gave pmResult nanoseconds, and kept the old structure for agents under a new name. */
#if PMAPI_VERSION >= 4
typedef pmResult_v2 agent_result;
typedef struct timespec cli_pcp_time;
#define cli_pcp_seconds pmtimespecToReal
#else
typedef pmResult agent_result;
typedef struct timeval cli_pcp_time;
#define cli_pcp_seconds pmtimevalToReal
#endif

/*
 * Since PCP 6, libpcp_pmda never frees a store's values, so any client could make the agent grow. Only the
 * libpcp that decoded them can free them, and an agent built on PCP 6 calls another libpcp than PCP 7's
 * libpcp_pmda does. So free_values is libpcp_pmda's default result callback.
 */
static inline void agent_free_stored(agent_result *values, void (*free_values)(agent_result *))
{
	free_values(values);
	values->numpmid = 0; /* PCP 5 frees them too */
}
