/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The whole agent in this process, on the modelled server of server.h. Requests go to it as pmcd's would. */

#include "agent/agent.h"
#include "support/server.h"
#include "support/unit.h"

/* libpcp's __pmResult, which is in no installed header. */
struct served_result {
	struct {
		int64_t sec; /* the PMCD_*_CHANGE flags */
		int32_t nsec;
	} timestamp;
	int numpmid;
	pmValueSet *vset[];
};

struct served {
	struct model *model;
	struct agent *agent;
	struct agent_options options;
	int n_cpus;
	struct tally_cpuset offline;
	struct tally_buf log;
	struct served_result *result;			    /* of the last fetch */
	char folder[32], config_file[64], machine_file[64]; /* the folder also holds the state and the lock */
};

/* Clients that are connected from the start. Other slots are clients without credentials. */
enum {
	SERVED_ROOT,
	SERVED_PUBLIC
};

/* config NULL is the default set. served_prepare() leaves the start to the test. */
struct served *served_new(int n_cpus, const char *config);
struct served *served_prepare(int n_cpus, const char *config);
void served_start(struct served *rig); /* stops the last agent first */
void served_free(struct served *rig);  /* fails the test if a descriptor stays open */

void served_connect(struct served *rig, int slot, uid_t uid, gid_t gid);
void served_run(struct served *rig, uint64_t duration_ns); /* lets time pass, with the agent's timers */
int served_reload(struct served *rig, const char *config);
void served_set_online(struct served *rig, int cpu, bool online); /* and tells the agent, if there is one */

pmID served_pmid(const struct served *rig, const char *name); /* fails the test if there is no such name */
/* Unless it fails, rig->result has the answer, as libpcp decodes it for pmcd. */
int served_fetch_ids(struct served *rig, int slot, const pmID *pmids, size_t n);
/* Borrowed until the next request. numval is the error, if there is one. */
const pmValueSet *served_fetch(struct served *rig, int slot, const char *name);
/* NAN or NULL for no value. instance is -1 without instances. The text is borrowed until the next request. */
double served_number(struct served *rig, int slot, const char *name, int instance);
const char *served_text(struct served *rig, int slot, const char *name, int instance);
int served_store(struct served *rig, int slot, const char *name, const char *value);

/* A metric's instances as "name name ...", in a static buffer. */
const char *served_instances(struct served *rig, int slot, const char *name);
/* The instance of tally.event.* with this name, as root sees it; -1 if there is none. */
int served_event(struct served *rig, const char *event);
