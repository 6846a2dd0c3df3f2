/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The attached processes. An attachment belongs to a user, and a process is counted while it has one. */

#include "job/counted_process.h"

#define TALLY_MAX_PROCESSES 1024 /* that have not exited */

struct tally_processes;

/* ctx and engine must outlive it. Release with tally_processes_free(). */
MUST_CHECK int tally_processes_new(struct tally_ctx *ctx, struct tally_engine *engine,
				   struct tally_processes **out);
void tally_processes_free(struct tally_processes *processes);
/*
 * The descriptors that there are for handles on processes, and for all counters. No user but root may take
 * more than half of either. Until this is called, only TALLY_MAX_PROCESSES limits them.
 */
void tally_processes_limit(struct tally_processes *processes, size_t for_handles, size_t for_counters);

/* What to count for every process. It takes over the list; the events must last until the next call. */
void tally_processes_configure(struct tally_processes *processes, tally_job_events events,
			       const struct tally_policy *policy, uint64_t keep_final_ns);

/*
 * All or nothing; call tally_processes_look() first. The counters open in tally_processes_settle() or
 * _work(). Errors as for tally_process_new(), -EMFILE, and -EDQUOT past the limit.
 */
MUST_CHECK int tally_processes_attach(struct tally_processes *processes, struct tally_attacher user,
				      const tally_pids *pids, struct tally_err *err);
/* All or nothing: -ESRCH if the user has not attached one of them. */
MUST_CHECK int tally_processes_detach(struct tally_processes *processes, uid_t uid, const tally_pids *pids,
				      struct tally_err *err);
/* Drops the attachments of users for whom keep() is false. */
void tally_processes_revoke(struct tally_processes *processes, bool (*keep)(void *data, uid_t uid, gid_t gid),
			    void *data);
/* Changes with every attachment that begins or ends, and when an attached process exits. */
uint64_t tally_processes_generation(const struct tally_processes *processes);

/* Call tally_processes_reap() when the descriptor is readable. */
int tally_processes_fd(const struct tally_processes *processes);
void tally_processes_reap(struct tally_processes *processes);
/* After the engine's work, and at the deadline. */
void tally_processes_work(struct tally_processes *processes, uint64_t budget_ns);
uint64_t tally_processes_deadline(const struct tally_processes *processes);
/* Opens what is left to open, with the engine's work, for up to timeout_ns. */
void tally_processes_settle(struct tally_processes *processes, uint64_t timeout_ns);

/* Before showing any: notices exits and changes of credentials. */
void tally_processes_look(struct tally_processes *processes);
size_t tally_processes_size(const struct tally_processes *processes);
struct tally_process *tally_processes_at(const struct tally_processes *processes, size_t index);
/* Whether this user sees it. Of those with one PID they see one: the latest that they attached, else the
 * latest. */
bool tally_processes_shows(const struct tally_processes *processes, size_t index, struct tally_attacher user);
