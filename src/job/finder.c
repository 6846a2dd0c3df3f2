/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/finder.h"

#include "base/map.h"
#include "job/folder.h"
#include "job/match.h"

#include <fcntl.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define WATCHED_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR) /* v1 can rename a cgroup */

/* A directory that matches, or leads to a match. */
struct node {
	char *path;
	uint64_t inode;
	int watch; /* -1 for none */
	bool matches;
	void *cgroup; /* what found() gave */
	struct node *parent;
	TALLY_LIST(struct node *) children;
};

enum cause {
	CAUSE_REMOVED,
	CAUSE_CHANGED, /* it may have been made, removed or renamed */
	CAUSE_SCAN,    /* nothing is known, of it or of those below it */
};

struct visit {
	char *path;
	enum cause cause;
};

struct tally_finder {
	struct tally_ctx *ctx;
	const struct tally_cgroupfs *fs;
	const struct tally_finder_ops *ops;
	void *data;
	const struct tally_config *config;
	int fd;
	struct tally_map by_path, by_watch;
	TALLY_LIST(struct visit) visits;
	size_t next_visit;
	struct tally_finder_stats stats;
	bool has_warned;
};

static void warn_of_unseen(struct tally_finder *finder, const char *path, int code)
{
	if (!finder->has_warned)
		tally_log(finder->ctx, TALLY_LOG_WARNING, "some cgroups below %s will not be counted: %s",
			  path,
			  code == -ENOSPC
				  ? "no inotify watch is left; raise fs.inotify.max_user_watches and reload"
				  : strerror(-code));
	finder->has_warned = true;
}

static void queue_visit(struct tally_finder *finder, const char *parent, const char *name, enum cause cause)
{
	char *path;

	if (asprintf(&path, "%s%s%s", parent, parent[1] && name[0] ? "/" : "", name) < 0)
		path = NULL;
	if (path && tally_list_push(&finder->visits, (struct visit){ path, cause }) == 0)
		return;
	free(path);
	warn_of_unseen(finder, parent, -ENOMEM);
}

static void unwatch(struct tally_finder *finder, struct node *node)
{
	/* The kernel keeps the watch of a removed cgroup. A renamed one may have passed it to its new node.
	 */
	if (node->watch >= 0 && tally_map_get(&finder->by_watch, &node->watch, sizeof(node->watch)) == node) {
		inotify_rm_watch(finder->fd, node->watch);
		tally_map_remove(&finder->by_watch, &node->watch, sizeof(node->watch));
	}
	node->watch = -1;
}

static void drop_node(struct tally_finder *finder, struct node *node, bool removed)
{
	while (node->children.n > 0) {
		struct node *child = node->children.items[--node->children.n];

		child->parent = NULL;
		drop_node(finder, child, removed);
	}
	if (node->cgroup && finder->ops)
		finder->ops->lost(finder->data, node->cgroup, removed);
	if (node->parent)
		tally_list_drop(&node->parent->children, node);
	unwatch(finder, node);
	tally_map_remove(&finder->by_path, node->path, strlen(node->path));
	free(node->children.items);
	free(node->path);
	free(node);
}

/* NULL if its parent has gone meanwhile, or memory ran out. */
static struct node *add_node(struct tally_finder *finder, const char *path, uint64_t inode)
{
	size_t parent_length = (size_t)TALLY_MAX(strrchr(path, '/') - path, 1);
	struct node *parent = path[1] ? tally_map_get(&finder->by_path, path, parent_length) : NULL;

	if (!parent && path[1])
		return NULL;

	struct node *node = malloc(sizeof(*node));
	char *copy = strdup(path);

	if (!node || !copy) {
		free(node);
		free(copy);
		warn_of_unseen(finder, path, -ENOMEM);
		return NULL;
	}
	*node = (struct node){ .path = copy, .inode = inode, .watch = -1, .parent = parent };
	if (tally_map_put_name(&finder->by_path, path, node) < 0 ||
	    (parent && tally_list_push(&parent->children, node) < 0)) {
		drop_node(finder, node, false);
		warn_of_unseen(finder, path, -ENOMEM);
		return NULL;
	}
	return node;
}

struct listing {
	struct tally_finder *finder;
	const struct node *node;
};

static int queue_child(void *data, int dir_fd, const char *name)
{
	const struct listing *listing = data;

	queue_visit(listing->finder, listing->node->path, name, CAUSE_SCAN);
	return 0;
}

/* The watch comes before the listing, so that no child falls between them. */
static void watch_and_list(struct tally_finder *finder, struct node *node, const char *folder)
{
	struct listing listing = { finder, node };
	int rc = 0;

	if (node->watch < 0) {
		node->watch = inotify_add_watch(finder->fd, folder, WATCHED_EVENTS);
		rc = node->watch < 0
			     ? tally_errno()
			     : tally_map_put(&finder->by_watch, &node->watch, sizeof(node->watch), node);
	}
	for (size_t i = 0; i < node->children.n; i++)
		queue_visit(finder, node->children.items[i]->path, "", CAUSE_CHANGED);

	int listed = tally_folder_each(AT_FDCWD, folder, queue_child, &listing);

	rc = rc < 0 ? rc : listed;
	if (rc < 0 && rc != -ENOENT)
		warn_of_unseen(finder, folder, rc);
}

static void set_matching(struct tally_finder *finder, struct node *node, bool matches)
{
	if (matches && !node->matches)
		node->cgroup = finder->ops->found(finder->data, node->path, node->inode);
	if (!matches && node->cgroup) {
		finder->ops->lost(finder->data, node->cgroup, false);
		node->cgroup = NULL;
	}
	node->matches = matches;
}

static void look_at(struct tally_finder *finder, const char *path, enum cause cause)
{
	unsigned match = tally_config_match(finder->config, path);
	bool matches = match & TALLY_MATCH_FULL, leads = match & TALLY_MATCH_BELOW;
	struct node *node = tally_map_get_name(&finder->by_path, path);
	char folder[PATH_MAX];
	struct stat dir;

	if (!node && !matches && !leads)
		return;

	bool exists = tally_cgroupfs_locate(finder->fs, path, folder) && stat(folder, &dir) == 0;
	bool is_same = node && exists && node->inode == dir.st_ino;

	/* What was removed is the one that is listed, unless there is none or that one is still there. */
	finder->stats.missed += matches && cause == CAUSE_REMOVED && (!node || is_same);
	if (node && (!is_same || (!matches && !leads))) {
		drop_node(finder, node, !is_same);
		node = NULL;
	}
	if (!exists || (!matches && !leads) || (node && cause != CAUSE_SCAN))
		return;
	if (!node && !(node = add_node(finder, path, dir.st_ino)))
		return;
	set_matching(finder, node, matches);
	if (leads) {
		watch_and_list(finder, node, folder);
		return;
	}
	unwatch(finder, node);
	while (node->children.n > 0)
		drop_node(finder, node->children.items[node->children.n - 1], false);
}

bool tally_finder_is_busy(const struct tally_finder *finder)
{
	return finder->next_visit < finder->visits.n;
}

void tally_finder_step(struct tally_finder *finder)
{
	struct visit visit = finder->visits.items[finder->next_visit++];

	if (!tally_finder_is_busy(finder))
		finder->visits.n = finder->next_visit = 0;
	look_at(finder, visit.path, visit.cause);
	free(visit.path);
}

static void take_event(struct tally_finder *finder, const struct inotify_event *event)
{
	const struct node *node = tally_map_get(&finder->by_watch, &event->wd, sizeof(event->wd));

	if (event->mask & IN_Q_OVERFLOW) {
		finder->stats.rescans++;
		queue_visit(finder, "/", "", CAUSE_SCAN);
	} else if (node && event->len > 0 && (event->mask & IN_ISDIR)) {
		queue_visit(finder, node->path, event->name,
			    event->mask & IN_DELETE ? CAUSE_REMOVED : CAUSE_CHANGED);
	}
}

void tally_finder_read(struct tally_finder *finder)
{
	_Alignas(struct inotify_event) char events[16384];

	/* A backlog waits in the kernel, which bounds it. */
	ssize_t got = tally_finder_is_busy(finder) ? 0 : read(finder->fd, events, sizeof(events));

	for (ssize_t at = 0; at < got;) {
		const struct inotify_event *event = (const void *)(events + at);

		take_event(finder, event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

void tally_finder_configure(struct tally_finder *finder, const struct tally_config *config)
{
	finder->config = config;
	finder->has_warned = false;
	queue_visit(finder, "/", "", CAUSE_SCAN);
}

int tally_finder_new(struct tally_ctx *ctx, const struct tally_cgroupfs *fs,
		     const struct tally_finder_ops *ops, void *data, struct tally_finder **out,
		     struct tally_err *err)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	if (fd < 0)
		return tally_fail(err, tally_errno(),
				  "cannot use inotify: %s; see fs.inotify.max_user_instances",
				  strerror(errno));
	*out = calloc(1, sizeof(**out));
	if (!*out) {
		close(fd);
		return tally_no_memory(err);
	}
	**out = (struct tally_finder){ .ctx = ctx, .fs = fs, .ops = ops, .data = data, .fd = fd };
	return 0;
}

void tally_finder_free(struct tally_finder *finder)
{
	if (!finder)
		return;

	struct node *root = tally_map_get_name(&finder->by_path, "/");

	finder->ops = NULL;
	if (root)
		drop_node(finder, root, false);
	for (size_t i = finder->next_visit; i < finder->visits.n; i++)
		free(finder->visits.items[i].path);
	free(finder->visits.items);
	tally_map_free(&finder->by_path);
	tally_map_free(&finder->by_watch);
	close(finder->fd);
	free(finder);
}

int tally_finder_fd(const struct tally_finder *finder)
{
	return finder->fd;
}

struct tally_finder_stats tally_finder_stats(const struct tally_finder *finder)
{
	return finder->stats;
}
