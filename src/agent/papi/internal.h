/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Private to src/agent/papi. */

#include "agent/metric.h"
#include "agent/papi/papi.h"
#include "agent/papi/quota.h"
#include "demand/reader.h"
#include "release/arbiter.h"

/* How one demand is served. */
struct served {
	const struct agent_metric *metric; /* papi.system.X or papi.native.X; NULL if that failed */
	bool listed;
	bool asked; /* somebody has fetched it, so it is explained even if it is not listed */
};

struct papi {
	struct agent *agent;
	struct tally_ondemand *ondemand;
	struct tally_arbiter *arbiter; /* NULL if the lock cannot be watched */
	char *state_file, *quota_file;
	papi_quota quota;
	bool restored;
	unsigned n_counters;

	TALLY_LIST(struct served) served;	   /* by the demand's index */
	TALLY_LIST(struct tally_reader *) readers; /* by the client's slot */
	TALLY_LIST(struct tally_demand *) wanted;  /* by the fetch under way */
	struct tally_buf text;			   /* scratch */
};

/* Made on first use. NULL if memory ran out. */
struct tally_reader *papi_reader(struct papi *papi, const struct agent_client *client);
/* Serves papi->text as the value. */
MUST_CHECK int papi_put_text(struct papi *papi, struct agent_fetch *fetch);
/* Adds copies of the metrics, with papi for their data. */
MUST_CHECK int papi_add_metrics(struct papi *papi, const struct agent_metric *metrics, size_t n,
				struct tally_err *err);

/* counters.c: papi.system, papi.percpu, papi.native and the other names for them. */
void papi_serve_demands(struct papi *papi);
MUST_CHECK int papi_check_leaf(void *data, const char *leaf, uid_t uid, struct tally_err *err);
void papi_before_read(void *state, struct agent_fetch *fetch);
void papi_explain(void *state, struct agent_fetch *fetch);

/* control.c: papi.control and papi.available. */
MUST_CHECK int papi_add_controls(struct papi *papi, struct tally_err *err);

/* release.c: tally.release, and the lock. */
MUST_CHECK int papi_release_start(struct papi *papi, struct tally_err *err);
void papi_release_stop(struct papi *papi);
void papi_release_work(struct papi *papi);
void papi_release_recheck(struct papi *papi);
void papi_before_fetch(void *state, struct agent_fetch *fetch);
