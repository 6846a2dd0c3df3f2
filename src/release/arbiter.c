/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "release/arbiter.h"

#include "base/file.h"
#include "release/lockwatch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* More callers than this wait in the socket's backlog. */
#define MAX_CALLERS 64
#define MAX_DESCRIBED 100

struct caller {
	int fd;
	uid_t uid;
	gid_t gid;
	bool granted;
};

struct tally_arbiter {
	struct tally_ctx *ctx;
	tally_may_release_fn *may_release;
	void *data;
	int epoll_fd;
	struct tally_lockwatch *watch;
	tally_holders holders;
	struct caller callers[MAX_CALLERS];
	size_t n_callers;
	bool backlog; /* accepting stopped for want of room */
	bool released;
};

static void log_if_new(const struct tally_arbiter *arbiter, const struct tally_holder *holder)
{
	for (size_t i = 0; i < arbiter->holders.n; i++)
		if (arbiter->holders.items[i].pid == holder->pid &&
		    arbiter->holders.items[i].verdict == holder->verdict)
			return;
	if (holder->verdict >= 0 && holder->pid != 0)
		tally_log(arbiter->ctx, TALLY_LOG_INFO, "pid %d (%s) of uid %lu %s", holder->pid,
			  holder->command, (unsigned long)holder->uid,
			  holder->verdict ? "holds a release"
					  : "asks for a release, but has no permission in [access]");
}

static void judge(struct tally_arbiter *arbiter, tally_holders *found)
{
	bool released = false;

	for (size_t i = 0; i < found->n; i++) {
		struct tally_holder *holder = &found->items[i];

		if (holder->pid == 0)
			holder->uid = holder->gid = TALLY_UNKNOWN_ID;
		holder->verdict = arbiter->may_release(arbiter->data, holder->uid, holder->gid);
		/* A verdict that is still to come neither starts a release nor ends one. */
		released |= holder->verdict > 0 || (holder->verdict < 0 && arbiter->released);
		log_if_new(arbiter, holder);
	}
	arbiter->released = released;
}

static void answer(struct tally_arbiter *arbiter, size_t index, enum tally_answer what)
{
	char byte = (char)what;

	send(arbiter->callers[index].fd, &byte, 1, MSG_NOSIGNAL);
	close(arbiter->callers[index].fd);
	arbiter->callers[index] = arbiter->callers[--arbiter->n_callers];
}

static void judge_callers(struct tally_arbiter *arbiter)
{
	for (size_t i = arbiter->n_callers; i-- > 0;) {
		struct caller *caller = &arbiter->callers[i];
		int verdict = arbiter->may_release(arbiter->data, caller->uid, caller->gid);

		caller->granted = verdict > 0;
		if (verdict == 0)
			answer(arbiter, i, TALLY_ANSWER_DENIED);
		else if (caller->granted && !arbiter->released)
			answer(arbiter, i, TALLY_ANSWER_UNSEEN);
	}
}

void tally_arbiter_recheck(struct tally_arbiter *arbiter)
{
	tally_holders found = { 0 };

	if (tally_lockwatch_look(arbiter->watch, &found) < 0) {
		tally_log(arbiter->ctx, TALLY_LOG_ERROR,
			  "out of memory while testing the release lock; retrying in 1 s");
		free(found.items);
		return;
	}
	judge(arbiter, &found);
	free(arbiter->holders.items);
	arbiter->holders = found;
	judge_callers(arbiter);
}

int tally_arbiter_new(struct tally_ctx *ctx, const char *lock_path, tally_may_release_fn *may_release,
		      void *data, struct tally_arbiter **out, struct tally_err *err)
{
	struct tally_arbiter *arbiter = malloc(sizeof(*arbiter));

	if (!arbiter)
		return tally_no_memory(err);
	/* A release that is under way is honoured until its holder has been judged. */
	*arbiter = (struct tally_arbiter){
		.ctx = ctx, .may_release = may_release, .data = data, .released = true
	};
	arbiter->epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	int rc = arbiter->epoll_fd < 0
			 ? tally_fail(err, tally_errno(), "cannot watch %s: %s", lock_path, strerror(errno))
			 : tally_lockwatch_new(ctx, lock_path, arbiter->epoll_fd, &arbiter->watch, err);

	if (rc < 0) {
		tally_arbiter_free(arbiter);
		return rc;
	}
	tally_arbiter_recheck(arbiter);
	*out = arbiter;
	return 0;
}

void tally_arbiter_free(struct tally_arbiter *arbiter)
{
	if (!arbiter)
		return;
	tally_lockwatch_free(arbiter->watch);
	for (size_t i = 0; i < arbiter->n_callers; i++)
		close(arbiter->callers[i].fd);
	tally_close(&arbiter->epoll_fd);
	free(arbiter->holders.items);
	free(arbiter);
}

int tally_arbiter_fd(const struct tally_arbiter *arbiter)
{
	return arbiter->epoll_fd;
}

uint64_t tally_arbiter_deadline(const struct tally_arbiter *arbiter)
{
	return arbiter->backlog && arbiter->n_callers < MAX_CALLERS
		       ? 0
		       : tally_lockwatch_deadline(arbiter->watch);
}

/* True if there are new ones. */
static bool accept_callers(struct tally_arbiter *arbiter)
{
	size_t before = arbiter->n_callers;
	int fd;

	while (arbiter->n_callers < MAX_CALLERS && (fd = tally_lockwatch_accept(arbiter->watch)) >= 0) {
		struct ucred peer = { .uid = TALLY_UNKNOWN_ID, .gid = TALLY_UNKNOWN_ID };
		socklen_t size = sizeof(peer);

		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
		arbiter->callers[arbiter->n_callers++] =
			(struct caller){ .fd = fd, .uid = peer.uid, .gid = peer.gid };
	}
	arbiter->backlog = arbiter->n_callers == MAX_CALLERS;
	return arbiter->n_callers > before;
}

void tally_arbiter_work(struct tally_arbiter *arbiter)
{
	struct epoll_event ready[2];

	/* Only to take in the edges: both sources are tried anyway. */
	epoll_wait(arbiter->epoll_fd, ready, (int)TALLY_COUNT_OF(ready), 0);

	bool due = tally_lockwatch_poll(arbiter->watch);

	if (accept_callers(arbiter) || due)
		tally_arbiter_recheck(arbiter);
}

void tally_arbiter_refresh(struct tally_arbiter *arbiter)
{
	if (tally_lockwatch_is_stale(arbiter->watch))
		tally_arbiter_recheck(arbiter);
}

bool tally_arbiter_is_released(const struct tally_arbiter *arbiter)
{
	return arbiter->released;
}

void tally_arbiter_confirm(struct tally_arbiter *arbiter)
{
	for (size_t i = arbiter->n_callers; arbiter->released && i-- > 0;)
		if (arbiter->callers[i].granted)
			answer(arbiter, i, TALLY_ANSWER_FREE);
}

void tally_arbiter_describe(const struct tally_arbiter *arbiter, uid_t viewer, struct tally_buf *out)
{
	size_t shown = 0, others = 0;

	for (size_t i = 0; i < arbiter->holders.n; i++) {
		const struct tally_holder *who = &arbiter->holders.items[i];
		bool visible = viewer == 0 || (who->pid != 0 && viewer == who->uid);

		if (!visible || shown == MAX_DESCRIBED) {
			others += who->verdict != 0;
			continue;
		}
		tally_buf_printf(out, "%s", shown++ ? ", " : "");
		if (who->pid == 0)
			tally_buf_printf(out, "an unidentified process");
		else
			tally_buf_printf(out, "pid %d (%s) uid %lu", who->pid, who->command,
					 (unsigned long)who->uid);
		if (who->verdict == 0)
			tally_buf_printf(out, " [not allowed]");
	}
	if (others > 0)
		tally_buf_printf(out, "%s%zu other process%s", shown ? ", " : "", others,
				 others > 1 ? "es" : "");
}
