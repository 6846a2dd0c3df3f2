/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One attached process. Each set of events that is enabled at one time has a target of its own. */

#include "job/exec_log.h"
#include "job/job.h"
#include "job/thread_counters.h"

struct tally_attacher {
	uid_t uid;
	gid_t gid;
};

struct tally_process {
	struct tally_job job;
	struct tally_pid_handle proc;
	struct tally_tracer tracer; /* who could have traced it all the while since the attach */
	struct tally_exec_log execs;
	uid_t payer;	    /* who attached it first */
	size_t descriptors; /* of its counters: its threads times its events, when it last gained one */
	TALLY_LIST(struct tally_attacher) attachers;
	TALLY_LIST(struct tally_target *) targets;
	struct tally_thread_counters *attach; /* under way for the counts that are starting; else NULL */
	bool stale;			      /* its counts may not be the enabled events */
	bool has_twin;			      /* another has had the same PID */
};

/* What all processes count with. */
struct tally_process_setting {
	struct tally_ctx *ctx;
	struct tally_engine *engine;
	tally_job_events events;
	struct tally_policy policy;
};

/* Errors as for tally_pid_handle_open(), and -EPERM unless this user could trace it. */
MUST_CHECK int tally_process_new(pid_t pid, struct tally_attacher user, struct tally_process **out,
				 struct tally_err *err);
void tally_process_free(struct tally_process *process);

/*
 * Begins to bring its counts into line with the events; not while an attach is under way. A failure, such as
 * -EMFILE, is also left as the reason of the counts that it concerns. So is -EDQUOT, if
 * its counters would need more descriptors than the allowance.
 */
MUST_CHECK int tally_process_update(struct tally_process *process,
				    const struct tally_process_setting *setting, size_t allowance,
				    struct tally_err *err);
/* Carries the attach on. With a wait_ns it does the engine's work too, for up to that long. */
void tally_process_work(struct tally_process *process, const struct tally_process_setting *setting,
			uint64_t wait_ns);
/* Notices a change of credentials, and an exec at which the kernel dropped the counters. */
void tally_process_look(struct tally_process *process);
/* Takes the final counts and closes every descriptor. */
void tally_process_end(struct tally_process *process, const struct tally_process_setting *setting);

/* Its index among the attachers, or SIZE_MAX. */
size_t tally_process_attacher(const struct tally_process *process, uid_t uid);
