/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "agent/agent.h"
#include "agent/registry.h"
#include "count/plain.h"

#define AGENT_MAX_TREES 8
#define AGENT_ITEM_BITS 10 /* of a PMID */
/* pmcd waits five seconds, and a request may arrive just after a round of other work has begun. */
#define AGENT_TIME_LIMIT_NS (2 * TALLY_SECOND)

/* A metric as it is served. One that is retired has no ops. */
struct agent_entry {
	struct agent_metric metric; /* first, so that either pointer gives the other */
	const struct agent_record *record;
	char *help, *long_help;
	uint64_t asked_in;  /* the last fetch that had to look it up */
	size_t first_asked; /* where in that fetch */
};

/* One PMID of a fetch. */
struct agent_asked {
	struct tally_watch *watch; /* if all that is needed is its plain view; see agent_metric_ops */
	struct tally_plain plain;
	const struct agent_metric *metric; /* NULL if this run has not served it */
	size_t first;			   /* its first position, if it is repeated; else its own */
	pmID pmid;
	int type;
	int code;
};

struct agent_indom {
	pmInDom number;
	const struct agent_indom_ops *ops;
	void *data;
};

struct agent_session {
	struct agent_client client; /* first, so that either pointer gives the other */
	bool undecided;		    /* a look-up may yet give it access */
	uint64_t rights_generation, rights_until_ns;
	uint64_t releases_told; /* through perfevent.active */
	bool may_predate_agent; /* it is the first in its slot, and has not been told of the start */
};

struct agent_source {
	int fd;
	bool requests;
	void (*ready)(void *data);
	void *data;
};

/* What a reload or hotplug replaces as one. */
struct agent_setup {
	struct tally_machine *machine;
	struct tally_catalog *catalog;
	struct tally_config *config;
};

struct agent {
	struct tally_ctx *ctx;
	struct agent_options options;
	struct tally_engine *engine;
	struct tally_access *access;
	struct agent_registry *registry;
	struct agent_reply *reply;
	struct agent_indom *cpu_indom;
	/* The last fetch, which a logger repeats. Emptied when a metric is added. */
	TALLY_LIST(pmID) asked_pmids;
	TALLY_LIST(struct agent_asked) asked;

	size_t n_trees;
	const struct agent_tree *trees[AGENT_MAX_TREES];
	void *states[AGENT_MAX_TREES];

	struct agent_setup setup;
	struct tally_buf messages; /* of the last attempt to load the config */
	struct tally_cpuset cpus;
	TALLY_LIST(struct tally_sample) samples;
	size_t descriptor_limit, counter_descriptors;

	uint64_t hotplug_began_ns, replan_at_ns;
	bool replan_failed;

	int epoll_fd, uevent_fd;
	TALLY_LIST(struct agent_source) sources;
	TALLY_LIST(struct agent_session *) sessions; /* by slot */
	TALLY_LIST(bool) slot_was_used;
	bool pmcd_has_gone; /* at some time, and all of its clients with it */
	uint64_t n_sessions, rights_generation;

	double clock_zero_s; /* when the kernel's clock was 0, since the epoch */
	char boot_id[40];
	uint32_t restarts;
	bool expects_holds;
	bool released, access_changed;
	unsigned char changes; /* PMCD_*_CHANGE, for the next fetch to carry */
	uint64_t fetches, releases, reloads, wakeups;
};

/* Calls one hook of every tree that has it. */
#define agent_each_tree(agent, hook, ...)                                                                    \
	do {                                                                                                 \
		for (size_t tree_ = 0; tree_ < (agent)->n_trees; tree_++)                                    \
			if ((agent)->trees[tree_]->hook)                                                     \
				(agent)->trees[tree_]->hook((agent)->states[tree_], ##__VA_ARGS__);          \
	} while (0)

extern const struct agent_tree agent_configured_tree, agent_events_tree, agent_self_tree;

/* metric.c */
MUST_CHECK int agent_metrics_add(struct agent *agent, const struct agent_metric *metrics, size_t n,
				 void *data,
				 struct tally_err *err); /* each gets data, and its position as its index */
/* NULL for a name that only an earlier run served, too. */
struct agent_entry *agent_entry_of(const struct agent *agent, pmID pmid);
const struct agent_record *agent_record_of(const struct agent *agent, pmID pmid);
struct agent_shape agent_shape_of(const struct agent_metric *metric);
void agent_metrics_free(struct agent *agent);

/* indom.c */
MUST_CHECK int agent_cpu_indom_start(struct agent *agent, struct tally_err *err);
struct agent_indom *agent_indom_of(const struct agent *agent, pmInDom number);
void agent_add_cpu(struct agent_instances *instances, int instance, int cpu);
void agent_label_cpu(const struct agent *agent, int cpu, struct tally_buf *labels);
#define AGENT_CPU_INDOM_LABELS "{\"device_type\":\"cpu\",\"indom_name\":\"per cpu\"}"

/* clients.c */
/* With its rights up to date. NULL if memory ran out. */
struct agent_session *agent_session_at(struct agent *agent, int slot);
/* True once for a client that may have fetched from the agent that ran before this one. */
bool agent_session_saw_restart(const struct agent *agent, struct agent_session *session);
MUST_CHECK int agent_denial(const struct agent_session *session); /* the error for one that has no access */
void agent_access_collect(void *data);
void agent_access_announce(struct agent *agent); /* tells the trees, if a look-up has ended */
size_t agent_count_clients(const struct agent *agent);
void agent_clients_free(struct agent *agent);

/* reply.c */
struct agent_reply *agent_reply_new(void);
void agent_reply_free(struct agent_reply *reply);
void agent_reply_trim(struct agent_reply *reply); /* gives back the memory of an outsize reply */
MUST_CHECK int agent_reply_begin(struct agent_reply *reply, size_t n_metrics);
/* The values between these two make the next set; a negative code replaces them. */
void agent_reply_open(struct agent_reply *reply, pmID pmid, const struct agent_metric *metric);
void agent_reply_close(struct agent_reply *reply, int code);
/* Adds the sets of plain metrics from `at` on, for as long as it can. Returns the position where it stopped.
 */
size_t agent_reply_plain(struct agent_reply *reply, const struct agent_asked *asked, size_t at, size_t n);
void agent_reply_repeat(struct agent_reply *reply, size_t earlier);
int agent_reply_end(struct agent_reply *reply, unsigned char changes, struct agent_pdu *out);

/* setup.c */
MUST_CHECK int agent_setup_load(struct agent *agent,
				struct tally_err *err); /* at start, before the engine exists */
MUST_CHECK int agent_setup_apply(struct agent *agent,
				 struct tally_err *err); /* at start, once the trees have */
/* To the log and tally.config.messages. */
void agent_report(struct agent *agent, enum tally_log_level level, const char *format, ...)
	TALLY_PRINTF(3, 4);
void agent_setup_replan(struct agent *agent);
void agent_setup_free(struct agent_setup *setup);

/* hotplug.c, restart.c, privilege.c, confinement.c, memory.c */
void agent_listen_for_hotplug(struct agent *agent);
void agent_note_start(struct agent *agent);
void agent_drop_privileges(struct agent *agent);
void agent_explain_confinement(struct agent *agent, int code); /* code is that of a trial counter */
void agent_shed_memory(void);
