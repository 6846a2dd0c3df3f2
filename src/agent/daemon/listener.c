/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/daemon/listener.h"

#include "base/file.h"

#include <grp.h>
#include <libgen.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

/* pmcd gives up on an agent sooner. A peer that stalls for longer must not keep the counters waiting. */
#define STALL_S 10

struct agent_listener {
	struct tally_ctx *ctx;
	struct agent_link *link;
	struct sockaddr_un address;
	uid_t pcp_uid;
	gid_t pcp_gid;
	int fd, inotify_fd;
	int spare_fd; /* closed to accept, so that pmcd can connect when all others are in use */
	struct stat bound;
};

static bool is_answered(const struct sockaddr_un *address)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	return connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno == EAGAIN;
}

static MUST_CHECK int check_path(const struct sockaddr_un *address, struct tally_err *err)
{
	struct stat status;

	if (lstat(address->sun_path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return tally_fail(err, -EEXIST, "%s exists and is not a socket", address->sun_path);
	if (is_answered(address))
		return tally_fail(err, -EADDRINUSE, "another agent is listening on %s", address->sun_path);
	return 0;
}

/* As a member of pmcd's group, the agent needs no capability to give that group each new socket. */
static void join_pcp_group(struct agent_listener *listener)
{
	char *name = NULL;

	pmGetUsername(&name);

	const struct passwd *user = name ? getpwnam(name) : NULL;

	listener->pcp_uid = user ? user->pw_uid : 0;
	listener->pcp_gid = user ? user->pw_gid : getegid();
	if (geteuid() == 0 && setgroups(1, &listener->pcp_gid) < 0)
		tally_log(listener->ctx, TALLY_LOG_WARNING, "cannot join the group of pmcd's user: %s",
			  strerror(errno));
}

int agent_listener_new(struct tally_ctx *ctx, const char *path, struct agent_listener **out,
		       struct tally_err *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!path[0] || strlen(path) >= sizeof(address.sun_path))
		return tally_fail(err, -ENAMETOOLONG, "'%s': a socket's path must have 1 to %zu bytes", path,
				  sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, path, strlen(path));

	int rc = check_path(&address, err);

	if (rc < 0)
		return rc;
	*out = malloc(sizeof(**out));
	if (!*out)
		return tally_no_memory(err);
	**out = (struct agent_listener){
		.ctx = ctx, .address = address, .fd = -1, .inotify_fd = -1, .spare_fd = -1
	};
	join_pcp_group(*out);
	return 0;
}

/* The peer vouches for every client's uid. */
static bool is_trusted(const struct agent_listener *listener, int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return false;
	if (peer.uid == 0 || peer.uid == listener->pcp_uid || peer.uid == geteuid())
		return true;
	tally_log(listener->ctx, TALLY_LOG_WARNING,
		  "refused a connection from uid %u: only root and pmcd's user may connect", peer.uid);
	return false;
}

static bool has_hung_up(int fd)
{
	struct pollfd state = { .fd = fd, .events = POLLRDHUP };

	return poll(&state, 1, 0) > 0;
}

static MUST_CHECK int adopt(struct agent_listener *listener, int fd, struct tally_err *err)
{
	const struct timeval stall = { .tv_sec = STALL_S };

	if (listener->link->serving && !has_hung_up(STDIN_FILENO))
		return tally_fail(err, -EBUSY, "refused a second pmcd");
	agent_link_hang_up(listener->link);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof(stall));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof(stall));
	if (dup2(fd, STDIN_FILENO) < 0 || dup2(fd, STDOUT_FILENO) < 0)
		tally_err_set(err, tally_errno(), "cannot use pmcd's connection: %s", strerror(errno));
	else if (agent_link_shake_hands(listener->link, err) == 0 &&
		 agent_link_serve(listener->link, err) == 0)
		return 0;
	agent_link_hang_up(listener->link);
	return err->code;
}

/* False if a connection is still waiting. */
static bool accept_pmcd(struct agent_listener *listener)
{
	struct tally_err err;

	tally_close(&listener->spare_fd);

	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
	bool failed = fd < 0 && errno != EAGAIN && errno != ECONNABORTED;

	if (failed) {
		tally_log(listener->ctx, TALLY_LOG_ERROR, "cannot accept pmcd's connection: %s",
			  strerror(errno));
	} else if (fd >= 0 && is_trusted(listener, fd) && !has_hung_up(fd)) {
		if (adopt(listener, fd, &err) < 0)
			tally_log(listener->ctx, TALLY_LOG_WARNING, "%s", err.text);
		else
			tally_log(listener->ctx, TALLY_LOG_INFO, "pmcd has connected");
	}
	listener->spare_fd = fd >= 0 ? dup2(listener->link->null_fd, fd) : dup(listener->link->null_fd);
	return !failed;
}

static void close_socket(struct agent_listener *listener)
{
	if (listener->fd < 0)
		return;
	agent_remove_fd(listener->link->agent, listener->fd);
	close(listener->fd);
	listener->fd = -1;
}

static bool is_in_place(const struct agent_listener *listener)
{
	struct stat status;

	return listener->fd >= 0 && lstat(listener->address.sun_path, &status) == 0 &&
	       status.st_dev == listener->bound.st_dev && status.st_ino == listener->bound.st_ino;
}

static void keep_in_place(void *data);

/* A connection that cannot be accepted would wake the loop for ever. A new socket drops it. */
static void on_connection(void *data)
{
	struct agent_listener *listener = data;

	if (accept_pmcd(listener))
		return;
	close_socket(listener);
	keep_in_place(listener);
}

static MUST_CHECK int bind_socket(struct agent_listener *listener, struct tally_err *err)
{
	const char *path = listener->address.sun_path;
	int rc = check_path(&listener->address, err);

	if (rc < 0)
		return rc;
	if (listener->fd >= 0)
		accept_pmcd(listener); /* one that connected just before the old socket was removed */
	close_socket(listener);
	unlink(path);
	listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	mode_t mask = umask(0117);
	bool listens = listener->fd >= 0 &&
		       bind(listener->fd, (const struct sockaddr *)&listener->address,
			    sizeof(listener->address)) == 0 &&
		       listen(listener->fd, 8) == 0;

	umask(mask);
	rc = listens ? agent_add_fd(listener->link->agent, listener->fd, on_connection, listener)
		     : tally_errno();
	if (rc < 0)
		return tally_fail(err, rc, "cannot listen on %s: %s", path, strerror(-rc));
	if (lchown(path, (uid_t)-1, listener->pcp_gid) < 0 && errno != ENOENT && geteuid() == 0)
		tally_log(listener->ctx, TALLY_LOG_WARNING, "only root can connect to %s: %s", path,
			  strerror(errno));
	if (lstat(path, &listener->bound) < 0)
		listener->bound = (struct stat){ 0 };
	return 0;
}

/* pmcd removes the socket whenever it stops or drops the agent. */
static void keep_in_place(void *data)
{
	struct agent_listener *listener = data;
	struct tally_err err;
	char events[4096];

	while (read(listener->inotify_fd, events, sizeof(events)) > 0)
		continue;
	if (!is_in_place(listener) && bind_socket(listener, &err) < 0)
		tally_log(listener->ctx, TALLY_LOG_ERROR, "%s", err.text);
}

int agent_listener_start(struct agent_listener *listener, struct agent_link *link, struct tally_err *err)
{
	struct sockaddr_un copy = listener->address;
	const char *folder = dirname(copy.sun_path);

	listener->link = link;
	listener->spare_fd = dup(link->null_fd);
	listener->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	int rc = listener->inotify_fd < 0 || inotify_add_watch(listener->inotify_fd, folder,
							       IN_DELETE | IN_MOVED_FROM) < 0
			 ? tally_errno()
			 : agent_add_fd(link->agent, listener->inotify_fd, keep_in_place, listener);

	if (rc < 0)
		return tally_fail(err, rc, "cannot watch the socket's folder %s: %s", folder, strerror(-rc));
	return bind_socket(listener, err);
}

void agent_listener_free(struct agent_listener *listener)
{
	if (!listener)
		return;
	if (is_in_place(listener))
		unlink(listener->address.sun_path);
	close_socket(listener);
	if (listener->inotify_fd >= 0) {
		agent_remove_fd(listener->link->agent, listener->inotify_fd);
		close(listener->inotify_fd);
	}
	tally_close(&listener->spare_fd);
	free(listener);
}
