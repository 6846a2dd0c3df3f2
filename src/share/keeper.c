/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "share/keeper.h"

#include "share/lockwatch.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

/* More callers than this wait in the socket's backlog. */
#define MAX_CALLERS 64
#define MAX_DESCRIBED 100

struct caller {
	int fd;
	uid_t uid;
	gid_t gid;
	bool granted;
};

struct judged_holder {
	struct tally_holder who;
	int verdict; /* as from may_release */
};

typedef TALLY_LIST(struct judged_holder) judged_holders;

struct tally_keeper {
	struct tally_ctx *ctx;
	tally_may_release_fn *may_release;
	void *data;
	int epoll_fd;
	struct tally_lockwatch *watch;
	judged_holders holders;
	struct caller callers[MAX_CALLERS];
	size_t n_callers;
	bool backlog; /* accepting stopped for want of room */
	bool released;
};

static void log_if_new(const struct tally_keeper *keeper, const struct judged_holder *holder)
{
	for (size_t i = 0; i < keeper->holders.n; i++)
		if (keeper->holders.items[i].who.pid == holder->who.pid &&
		    keeper->holders.items[i].verdict == holder->verdict)
			return;
	if (holder->verdict >= 0 && holder->who.pid != 0)
		tally_log(keeper->ctx, TALLY_LOG_INFO, "pid %d (%s) of uid %lu %s", holder->who.pid,
			  holder->who.command, (unsigned long)holder->who.uid,
			  holder->verdict ? "holds a release"
					  : "asks for a release, which [access] does not allow");
}

static void judge(struct tally_keeper *keeper, const tally_holders *found, judged_holders *out)
{
	bool released = false;

	for (size_t i = 0; i < found->n; i++) {
		struct judged_holder *holder = &out->items[out->n++];

		holder->who = found->items[i];
		if (holder->who.pid == 0)
			holder->who.uid = holder->who.gid = TALLY_UNKNOWN_ID;
		holder->verdict = keeper->may_release(keeper->data, holder->who.uid, holder->who.gid);
		/* A verdict that is still to come neither starts a release nor ends one. */
		released |= holder->verdict > 0 || (holder->verdict < 0 && keeper->released);
		log_if_new(keeper, holder);
	}
	keeper->released = released;
}

static void answer(struct tally_keeper *keeper, size_t index, enum tally_answer what)
{
	char byte = (char)what;

	send(keeper->callers[index].fd, &byte, 1, MSG_NOSIGNAL);
	close(keeper->callers[index].fd);
	keeper->callers[index] = keeper->callers[--keeper->n_callers];
}

static void judge_callers(struct tally_keeper *keeper)
{
	for (size_t i = keeper->n_callers; i-- > 0;) {
		struct caller *caller = &keeper->callers[i];
		int verdict = keeper->may_release(keeper->data, caller->uid, caller->gid);

		caller->granted = verdict > 0;
		if (verdict == 0)
			answer(keeper, i, TALLY_ANSWER_DENIED);
		else if (caller->granted && !keeper->released)
			answer(keeper, i, TALLY_ANSWER_UNSEEN);
	}
}

void tally_keeper_recheck(struct tally_keeper *keeper)
{
	tally_holders found = { 0 };
	judged_holders judged = { 0 };

	if (tally_lockwatch_look(keeper->watch, &found) == 0 &&
	    tally_list_reserve(&judged, found.n + 1) == 0) {
		judge(keeper, &found, &judged);
		free(keeper->holders.items);
		keeper->holders = judged;
		judge_callers(keeper);
	}
	free(found.items);
}

int tally_keeper_new(struct tally_ctx *ctx, const char *lock_path, tally_may_release_fn *may_release,
		     void *data, struct tally_keeper **out, struct tally_err *err)
{
	struct tally_keeper *keeper = malloc(sizeof(*keeper));

	if (!keeper)
		return tally_no_memory(err);
	/* A release that is under way is honoured until its holder has been judged. */
	*keeper = (struct tally_keeper){
		.ctx = ctx, .may_release = may_release, .data = data, .released = true
	};
	keeper->epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	int rc = keeper->epoll_fd < 0
			 ? tally_fail(err, tally_errno(), "cannot watch %s: no descriptor is left", lock_path)
			 : tally_lockwatch_new(ctx, lock_path, keeper->epoll_fd, &keeper->watch, err);

	if (rc < 0) {
		tally_keeper_free(keeper);
		return rc;
	}
	tally_keeper_recheck(keeper);
	*out = keeper;
	return 0;
}

void tally_keeper_free(struct tally_keeper *keeper)
{
	if (!keeper)
		return;
	tally_lockwatch_free(keeper->watch);
	for (size_t i = 0; i < keeper->n_callers; i++)
		close(keeper->callers[i].fd);
	if (keeper->epoll_fd >= 0)
		close(keeper->epoll_fd);
	free(keeper->holders.items);
	free(keeper);
}

int tally_keeper_fd(const struct tally_keeper *keeper)
{
	return keeper->epoll_fd;
}

uint64_t tally_keeper_deadline(const struct tally_keeper *keeper)
{
	return keeper->backlog && keeper->n_callers < MAX_CALLERS ? 0
								  : tally_lockwatch_deadline(keeper->watch);
}

/* True if there are new ones. */
static bool accept_callers(struct tally_keeper *keeper)
{
	size_t before = keeper->n_callers;
	int fd;

	while (keeper->n_callers < MAX_CALLERS && (fd = tally_lockwatch_accept(keeper->watch)) >= 0) {
		struct ucred peer = { .uid = TALLY_UNKNOWN_ID, .gid = TALLY_UNKNOWN_ID };
		socklen_t size = sizeof(peer);

		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
		keeper->callers[keeper->n_callers++] =
			(struct caller){ .fd = fd, .uid = peer.uid, .gid = peer.gid };
	}
	keeper->backlog = keeper->n_callers == MAX_CALLERS;
	return keeper->n_callers > before;
}

void tally_keeper_work(struct tally_keeper *keeper)
{
	struct epoll_event ready[2];

	/* Only to take in the edges: both sources are tried anyway. */
	epoll_wait(keeper->epoll_fd, ready, (int)TALLY_COUNT_OF(ready), 0);

	bool due = tally_lockwatch_poll(keeper->watch);

	if (accept_callers(keeper) || due)
		tally_keeper_recheck(keeper);
}

void tally_keeper_refresh(struct tally_keeper *keeper)
{
	if (tally_lockwatch_is_stale(keeper->watch))
		tally_keeper_recheck(keeper);
}

bool tally_keeper_is_released(const struct tally_keeper *keeper)
{
	return keeper->released;
}

void tally_keeper_confirm(struct tally_keeper *keeper)
{
	for (size_t i = keeper->n_callers; keeper->released && i-- > 0;)
		if (keeper->callers[i].granted)
			answer(keeper, i, TALLY_ANSWER_FREE);
}

void tally_keeper_describe(const struct tally_keeper *keeper, uid_t viewer, struct tally_buf *out)
{
	size_t shown = 0, others = 0;

	for (size_t i = 0; i < keeper->holders.n; i++) {
		const struct judged_holder *holder = &keeper->holders.items[i];
		const struct tally_holder *who = &holder->who;
		bool visible = viewer == 0 || (who->pid != 0 && viewer == who->uid);

		if (!visible || shown == MAX_DESCRIBED) {
			others += holder->verdict != 0;
			continue;
		}
		tally_buf_printf(out, "%s", shown++ ? ", " : "");
		if (who->pid == 0)
			tally_buf_printf(out, "an unidentified process");
		else
			tally_buf_printf(out, "pid %d (%s) uid %lu", who->pid, who->command,
					 (unsigned long)who->uid);
		if (holder->verdict == 0)
			tally_buf_printf(out, " [not allowed]");
	}
	if (others > 0)
		tally_buf_printf(out, "%s%zu other process%s", shown ? ", " : "", others,
				 others > 1 ? "es" : "");
}
