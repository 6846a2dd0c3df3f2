/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "release/lockwatch.h"

#include "base/file.h"
#include "kernel/kernel.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define FIRST_PAUSE_NS TALLY_MS
#define LAST_PAUSE_NS (8 * TALLY_MS)		  /* once every opener is known to hold the lock */
#define LAST_PATIENT_PAUSE_NS (60 * TALLY_SECOND) /* while one has yet to take it */
#define REPAIR_DELAY_NS (100 * TALLY_MS)	  /* so that removing the whole directory can finish */

#define USE_EVENTS (IN_OPEN | IN_CLOSE)
#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_DELETE_SELF)

struct lock_file {
	int fd, wd;
	size_t openers; /* others; an estimate, since inotify merges equal events */
	bool taken;
};

struct tally_lockwatch {
	struct tally_ctx *ctx;
	char *path, *socket_path, *directory;
	int epoll_fd, inotify_fd, listen_fd, directory_wd;
	ino_t socket_inode;
	TALLY_LIST(struct lock_file) files;
	uint64_t look_at_ns, pause_ns, repair_at_ns;
	int last_failure;
};

static MUST_CHECK int join_epoll(const struct tally_lockwatch *watch, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events };

	return epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? tally_errno() : 0;
}

static MUST_CHECK int adopt_file(struct tally_lockwatch *watch, bool create)
{
	char by_descriptor[48];

	for (size_t i = 0; i < watch->files.n; i++)
		if (tally_lock_is_current(watch->path, watch->files.items[i].fd))
			return 0;

	struct lock_file file = { .fd = tally_lock_open(watch->path, create) };

	if (file.fd < 0)
		return file.fd;
	snprintf(by_descriptor, sizeof(by_descriptor), "/proc/self/fd/%d", file.fd);
	file.wd = inotify_add_watch(watch->inotify_fd, by_descriptor, USE_EVENTS);

	int rc = file.wd < 0 ? tally_errno() : tally_list_push(&watch->files, file);

	if (rc < 0)
		close(file.fd);
	return rc;
}

static ino_t socket_inode(const struct tally_lockwatch *watch)
{
	struct stat status;

	return lstat(watch->socket_path, &status) == 0 ? status.st_ino : 0;
}

static MUST_CHECK int ensure_socket(struct tally_lockwatch *watch)
{
	/* One that a later agent has put there stays. */
	if (watch->listen_fd >= 0 && socket_inode(watch) != 0)
		return 0;

	int fd = tally_lock_listen(watch->path);

	if (fd < 0)
		return fd;
	tally_close(&watch->listen_fd);
	watch->listen_fd = fd;
	watch->socket_inode = socket_inode(watch);
	/* By edge: a caller that cannot be accepted for want of descriptors must not spin the loop. */
	return join_epoll(watch, fd, EPOLLIN | EPOLLET);
}

static MUST_CHECK int ensure_directory(struct tally_lockwatch *watch)
{
	if (mkdir(watch->directory, 0755) == 0)
		chmod(watch->directory, 0755);

	/* Its copies of the file's events come between the file's own, and so keep those from merging. */
	int wd = inotify_add_watch(watch->inotify_fd, watch->directory, NAME_EVENTS | USE_EVENTS);

	if (wd < 0)
		return tally_errno();
	if (watch->directory_wd >= 0 && watch->directory_wd != wd)
		inotify_rm_watch(watch->inotify_fd, watch->directory_wd);
	watch->directory_wd = wd;
	return 0;
}

static void repair(struct tally_lockwatch *watch)
{
	int directory_rc = ensure_directory(watch);
	/* The socket before the first look: whoever finds no socket has locked in time to be seen. */
	int socket_rc = ensure_socket(watch);
	int rc = adopt_file(watch, true);

	watch->repair_at_ns = TALLY_NEVER;
	if (rc == 0)
		rc = directory_rc < 0 ? directory_rc : socket_rc;
	if (rc < 0 && rc != watch->last_failure)
		tally_log(watch->ctx, TALLY_LOG_WARNING,
			  "cannot create %s and its socket: %s. perfalloc and pmtally release may not work",
			  watch->path, strerror(-rc));
	watch->last_failure = rc;
}

int tally_lockwatch_new(struct tally_ctx *ctx, const char *path, int epoll_fd, struct tally_lockwatch **out,
			struct tally_err *err)
{
	struct tally_lockwatch *watch = malloc(sizeof(*watch));
	struct tally_buf socket_path = { 0 };
	const char *name = strrchr(path, '/');

	if (!watch)
		return tally_no_memory(err);
	tally_buf_printf(&socket_path, "%s" TALLY_LOCK_SOCKET_SUFFIX, path);
	*watch = (struct tally_lockwatch){
		.ctx = ctx,
		.path = strdup(path),
		.socket_path = tally_buf_take(&socket_path),
		.directory = name ? strndup(path, (size_t)(name - path) + 1) : strdup("."),
		.epoll_fd = epoll_fd,
		.listen_fd = -1,
		.directory_wd = -1,
		.pause_ns = FIRST_PAUSE_NS,
	};
	watch->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	int rc = watch->inotify_fd < 0 ? tally_errno() : join_epoll(watch, watch->inotify_fd, EPOLLIN);

	if (!watch->path || !watch->socket_path || !watch->directory)
		rc = -ENOMEM;
	if (rc < 0) {
		tally_lockwatch_free(watch);
		return tally_fail(err, rc, "cannot watch %s with inotify: %s", path, strerror(-rc));
	}
	repair(watch);
	*out = watch;
	return 0;
}

void tally_lockwatch_free(struct tally_lockwatch *watch)
{
	if (!watch)
		return;
	if (watch->listen_fd >= 0 && socket_inode(watch) == watch->socket_inode)
		unlink(watch->socket_path);
	tally_close(&watch->listen_fd);
	tally_close(&watch->inotify_fd);
	for (size_t i = 0; i < watch->files.n; i++)
		close(watch->files.items[i].fd);
	free(watch->files.items);
	free(watch->path);
	free(watch->socket_path);
	free(watch->directory);
	free(watch);
}

static void look_soon(struct tally_lockwatch *watch)
{
	watch->look_at_ns = 0;
	watch->pause_ns = FIRST_PAUSE_NS;
}

static void take_event(struct tally_lockwatch *watch, const struct inotify_event *event)
{
	bool lost = event->mask & IN_Q_OVERFLOW;

	if (lost || (event->mask & NAME_EVENTS)) {
		watch->repair_at_ns =
			TALLY_MIN(watch->repair_at_ns, tally_now_ns(watch->ctx) + REPAIR_DELAY_NS);
		look_soon(watch);
	}
	for (size_t i = 0; i < watch->files.n; i++) {
		struct lock_file *file = &watch->files.items[i];

		if (!lost && event->wd != file->wd)
			continue;
		if (lost || (event->mask & IN_OPEN))
			file->openers++;
		else if (file->openers > 0)
			file->openers--;
		look_soon(watch);
	}
}

bool tally_lockwatch_poll(struct tally_lockwatch *watch)
{
	_Alignas(struct inotify_event) char events[16384];
	/* One read at a time, however fast events come. The rest keeps the epoll descriptor readable. */
	ssize_t length = read(watch->inotify_fd, events, sizeof(events));

	for (ssize_t at = 0; at < length;) {
		const struct inotify_event *event = (const void *)(events + at);

		take_event(watch, event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return tally_lockwatch_deadline(watch) <= tally_now_ns(watch->ctx);
}

uint64_t tally_lockwatch_deadline(const struct tally_lockwatch *watch)
{
	return TALLY_MIN(watch->look_at_ns, watch->repair_at_ns);
}

int tally_lockwatch_accept(struct tally_lockwatch *watch)
{
	int fd = watch->listen_fd < 0 ? -1
				      : accept4(watch->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0 && watch->repair_at_ns != TALLY_NEVER)
		watch->repair_at_ns = 0;
	return fd;
}

static void plan_next_look(struct tally_lockwatch *watch, bool opener_without_lock)
{
	uint64_t now_ns = tally_now_ns(watch->ctx);

	if (watch->look_at_ns > now_ns)
		return;
	if (watch->pause_ns > (opener_without_lock ? LAST_PATIENT_PAUSE_NS : LAST_PAUSE_NS)) {
		watch->look_at_ns = TALLY_NEVER;
		return;
	}
	watch->look_at_ns = now_ns + watch->pause_ns;
	watch->pause_ns *= 2;
}

int tally_lockwatch_look(struct tally_lockwatch *watch, tally_holders *holders)
{
	bool opener_without_lock = false;

	if (watch->repair_at_ns <= tally_now_ns(watch->ctx))
		repair(watch);
	else if (watch->repair_at_ns != TALLY_NEVER)
		tally_ignore(adopt_file(watch, false)); /* the repair tries again, and logs */

	for (size_t i = watch->files.n; i-- > 0;) {
		struct lock_file *file = &watch->files.items[i];
		size_t before = holders->n;

		if (tally_lock_holders_of(file->fd, holders) < 0) {
			watch->look_at_ns = tally_now_ns(watch->ctx) + TALLY_SECOND;
			return -ENOMEM;
		}
		file->taken = holders->n > before;
		file->openers = TALLY_MAX(file->openers, holders->n - before);
		opener_without_lock |= file->openers > holders->n - before;
		if (!file->taken && file->openers == 0 && !tally_lock_is_current(watch->path, file->fd)) {
			inotify_rm_watch(watch->inotify_fd, file->wd);
			close(file->fd);
			tally_list_remove(&watch->files, i);
		}
	}
	plan_next_look(watch, opener_without_lock);
	return 0;
}

bool tally_lockwatch_is_stale(const struct tally_lockwatch *watch)
{
	for (size_t i = 0; i < watch->files.n; i++) {
		const struct lock_file *file = &watch->files.items[i];

		if ((file->openers > 0 || file->taken) && tally_lock_is_taken(file->fd) != file->taken)
			return true;
	}
	return false;
}
