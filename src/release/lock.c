/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "release/lock.h"

#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>

#define MAX_ATTEMPTS 5
/* PCP's own agent gives no answer, and tests the lock every 100 ms. */
#define OTHER_AGENT_DELAY_US 200000

int tally_lock_open(const char *path, bool create)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	int fd = create ? open(path, flags | O_CREAT | O_EXCL, 0644) : -1;

	if (fd >= 0) {
		fchmod(fd, 0644); /* whatever the umask */
		return fd;
	}

	int not_created = create ? tally_errno() : -ENOENT;

	fd = open(path, flags);
	if (fd < 0)
		return errno == ENOENT ? not_created : tally_errno();
	return fd;
}

bool tally_lock_is_current(const char *path, int fd)
{
	struct stat named, opened;

	return stat(path, &named) == 0 && fstat(fd, &opened) == 0 && named.st_dev == opened.st_dev &&
	       named.st_ino == opened.st_ino;
}

static int bind_for_everyone(int fd, const struct sockaddr_un *address)
{
	unlink(address->sun_path);
	if (bind(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
	    chmod(address->sun_path, 0666) < 0 || listen(fd, SOMAXCONN) < 0)
		return tally_errno();
	return 0;
}

static int connect_to(int fd, const struct sockaddr_un *address)
{
	return TEMP_FAILURE_RETRY(connect(fd, (const void *)address, sizeof(*address))) < 0 ? tally_errno()
											    : 0;
}

/* A socket's address is short, so a long path goes through a descriptor of its directory. */
static MUST_CHECK int at_socket(const char *path, int fd, int (*action)(int, const struct sockaddr_un *))
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const int room = sizeof(address.sun_path);
	const char *name = strrchr(path, '/');
	char directory[PATH_MAX];

	if (snprintf(address.sun_path, (size_t)room, "%s" TALLY_LOCK_SOCKET_SUFFIX, path) < room)
		return action(fd, &address);
	if (!name)
		return -ENAMETOOLONG;
	snprintf(directory, sizeof(directory), "%.*s/", (int)(name - path), path);

	AUTO_CLOSE int dir_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir_fd < 0)
		return tally_errno();

	bool fits = snprintf(address.sun_path, (size_t)room, "/proc/self/fd/%d%s" TALLY_LOCK_SOCKET_SUFFIX,
			     dir_fd, name) < room;

	return fits ? action(fd, &address) : -ENAMETOOLONG;
}

int tally_lock_listen(const char *path)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int rc = fd < 0 ? tally_errno() : at_socket(path, fd, bind_for_everyone);

	if (rc < 0)
		tally_close(&fd);
	return rc < 0 ? rc : fd;
}

bool tally_lock_has_agent(const char *path)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int rc = at_socket(path, fd, connect_to);

	return rc == 0 || rc == -EAGAIN;
}

/* The agent's answer, 0 if it went away without one, -ESRCH if there is no agent, or another -errno. */
static MUST_CHECK int ask_agent(const char *path, unsigned timeout_s)
{
	struct timeval timeout = { .tv_sec = (time_t)timeout_s };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	unsigned char answer = 0;

	if (fd < 0)
		return tally_errno();
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));

	int rc = at_socket(path, fd, connect_to);

	if (rc < 0)
		return rc == -ENOENT || rc == -ECONNREFUSED ? -ESRCH : rc;
	return TEMP_FAILURE_RETRY(read(fd, &answer, 1)) < 0 && errno != ECONNRESET ? tally_errno() : answer;
}

static MUST_CHECK int lock_file(const char *path, struct tally_release *out, struct tally_err *err)
{
	struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_len = 1 };
	int fd = tally_lock_open(path, false);

	if (fd < 0)
		return tally_fail(err, fd, "cannot open %s: %s", path, strerror(-fd));
	*out = (struct tally_release){ .held = true, .fd = fd }; /* after a failure the caller ends it */
	if (fcntl(fd, F_SETLK, &lock) < 0)
		return tally_fail(err, -EBUSY, "cannot lock %s: %s", path, strerror(errno));
	return 0;
}

/* -EAGAIN if another try may do better. */
static MUST_CHECK int try_release(const char *path, unsigned timeout_s, struct tally_release *out,
				  struct tally_err *err)
{
	int rc = lock_file(path, out, err);

	if (rc < 0 && rc != -ENOENT)
		return rc;

	/* Also with no lock file, since being asked makes the agent put it back. */
	int answer = ask_agent(path, timeout_s);

	if (answer == -ESRCH) {
		if (rc == 0)
			usleep(OTHER_AGENT_DELAY_US);
		return rc;
	}
	if (answer == -EAGAIN)
		return tally_fail(err, -ETIMEDOUT, "the agent has not released the counters after %u s",
				  timeout_s);
	if (answer < 0)
		return tally_fail(err, answer, "cannot reach the agent at %s" TALLY_LOCK_SOCKET_SUFFIX ": %s",
				  path, strerror(-answer));
	if (answer == TALLY_ANSWER_DENIED)
		return tally_fail(err, -EPERM,
				  "uid %lu has no permission to release the counters. The administrator can "
				  "add a `release` line "
				  "to the [access] section of perfevent.conf",
				  (unsigned long)getuid());
	if (answer != TALLY_ANSWER_FREE || rc < 0 || !tally_lock_is_current(path, out->fd))
		return tally_fail(err, -EAGAIN, "the agent does not see the lock on %s. Its log may say why",
				  path);
	out->confirmed = true;
	return 0;
}

int tally_release_take(const char *path, unsigned timeout_s, struct tally_release *out, struct tally_err *err)
{
	int rc = -EAGAIN;

	*out = (struct tally_release){ 0 };
	for (int attempt = 0; rc == -EAGAIN && attempt < MAX_ATTEMPTS; attempt++) {
		rc = try_release(path, timeout_s, out, err);
		if (rc < 0)
			tally_release_end(out);
	}
	return rc;
}

void tally_release_end(struct tally_release *release)
{
	if (release->held)
		close(release->fd);
	*release = (struct tally_release){ 0 };
}
