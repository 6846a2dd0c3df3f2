/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A tree is one part of what the agent serves. This is all that it sees of the agent; metric.h has the rest.
 */

#include "access/access.h"
#include "config/config.h"
#include "count/engine.h"

struct agent;
struct agent_fetch;
struct agent_metric;

/* A client of pmcd. The pointer is good until client_gone(). */
struct agent_client {
	int slot;	 /* small, and reused as soon as the client has gone */
	uint64_t serial; /* never reused */
	bool known;	 /* it came with credentials; otherwise uid and gid are -1 */
	uid_t uid;
	gid_t gid;
	pid_t pid;		    /* 0 if unknown */
	bool may_read, may_control; /* as of this request; root may both, and control implies read */
};

/* Each hook but start may be NULL. Hooks run in the order in which the trees were started. */
struct agent_tree {
	/* Adds the fixed metrics, and opens no counter. A failure stops the agent, and stop() is not called.
	 */
	int (*start)(struct agent *agent, void **state, struct tally_err *err);
	/* In reverse order, while the engine still exists. */
	void (*stop)(void *state);
	/*
	 * Once after every tree has started, then after each reload or hotplug, with the engine configured.
	 * The former config, catalog and machine are freed when all trees have returned.
	 */
	void (*configure)(void *state);
	/* A look-up of users or groups has ended, so agent_user_may() can answer differently. */
	void (*access_changed)(void *state);
	/* Also for every client when pmcd goes away, but not when the agent stops. */
	void (*client_gone)(void *state, const struct agent_client *client);

	/* Both run after every request and wake-up, so they must be nearly free when there is nothing to do.
	 */
	void (*work)(void *state);	   /* follows a slice of the engine's work; keep to AGENT_SLICE_NS */
	uint64_t (*deadline)(void *state); /* on the kernel's clock: 0 for now, TALLY_NEVER when idle */

	/* A fetch is: before_fetch, each metric's want, before_read, one read, after_read, each metric's
	 * fetch. */
	void (*before_fetch)(void *state, struct agent_fetch *fetch);
	void (*before_read)(void *state, struct agent_fetch *fetch);
	void (*after_read)(void *state);
	/* How any store to any tree ended, a denied one too. failure is NULL on success. */
	void (*stored)(void *state, const struct agent_client *client, const struct agent_metric *metric,
		       const struct tally_err *failure);
	/* Calls agent_explain() for each event that fetch->client may see in tally.event.*. Starts nothing.
	 */
	void (*explain)(void *state, struct agent_fetch *fetch);
};

#define AGENT_SLICE_NS (50 * TALLY_MS)

extern const struct agent_tree agent_papi_tree;
extern const struct agent_tree agent_process_tree;
extern const struct agent_tree agent_cgroup_tree;

/* What start() made; NULL if that tree has not started. */
void *agent_tree_state(const struct agent *agent, const struct agent_tree *tree);

/* These last as long as the agent. */
struct tally_ctx *agent_ctx(const struct agent *agent);
struct tally_engine *agent_engine(const struct agent *agent);
const char *agent_state_dir(const struct agent *agent); /* it exists, unless that failed and was logged */
const char *agent_pmdas_dir(const struct agent *agent); /* $PCP_PMDAS_DIR */
const char *agent_boot_id(const struct agent *agent);	/* "" if unknown */
size_t agent_descriptor_limit(const struct agent *agent);
size_t agent_counter_descriptors(const struct agent *agent); /* how many of those counters may use */
size_t agent_spare_descriptors(const struct agent *agent);   /* of the rest, what pmcd and files leave */
bool agent_expects_holds(
	const struct agent *agent); /* an earlier run of this boot saved its enabled events */

/* These last until the next configure() has returned. */
const struct tally_config *agent_config(const struct agent *agent);
struct tally_catalog *agent_catalog(const struct agent *agent);
const struct tally_machine *agent_machine(const struct agent *agent);
int agent_package_of(const struct agent *agent, int cpu);	  /* 0 if the machine does not say */
const struct tally_cpuset *agent_cpus(const struct agent *agent); /* online and not excluded */

/* A time on the kernel's clock. It gives the same answer until the wall clock is stepped. */
double agent_epoch_seconds(struct agent *agent, uint64_t when_ns);

/* As tally_access_check(), for users with no connection. After -EAGAIN, access_changed() follows. */
int agent_user_may(struct agent *agent, uid_t uid, gid_t gid, enum tally_right right);

/* Calls ready() while fd is readable, ahead of any request that is waiting. It may be called in vain. */
MUST_CHECK int agent_add_fd(struct agent *agent, int fd, void (*ready)(void *data), void *data);
void agent_remove_fd(struct agent *agent, int fd); /* before closing it */

/* Tells the engine, perfevent.active and tally.agent.releases. Repeating the present state does nothing. */
void agent_set_released(struct agent *agent, bool released);
/* Whether the engine has no work left, so that a release has taken effect. Ask in work(). */
bool agent_is_settled(const struct agent *agent);
