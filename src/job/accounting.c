/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/accounting.h"

#include "base/map.h"
#include "job/folder.h"
#include "job/match.h"
#include "job/node_events.h"
#include "kernel/kernel.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPARE_COLUMNS 4 /* for events that a reload adds */

struct entry {
	struct tally_account account; /* its row is 0 if there was none */
	struct tally_cgroup *cgroup;
	uint32_t inode;
};

struct tally_accounting {
	struct tally_cgroup_setting *setting;
	const struct tally_finder_ops *ops;
	void *data;
	struct tally_ledger *ledger;
	struct tally_node_events events;

	TALLY_LIST(struct entry *) entries;
	struct tally_map by_inode, by_path;
	bool must_scan, is_wanted;
	bool has_new_states; /* of the events, which not every cgroup has yet */
	uint64_t published_ns, losses_seen, losses_made_seen;
	uint64_t unexplained; /* cgroups whose news was lost, and that no scan has found */
	struct tally_finder_stats stats;
};

/* The account of the nearest listed cgroup above this path, or NULL. */
static struct tally_account *account_above(const struct tally_accounting *accounting, const char *path)
{
	for (size_t length = strlen(path); length > 1;) {
		while (path[--length] != '/')
			;

		struct entry *entry = tally_map_get(&accounting->by_path, path, TALLY_MAX(length, 1));

		if (entry)
			return &entry->account;
	}
	return NULL;
}

static void collect_all(struct tally_accounting *accounting)
{
	for (size_t i = 0; i < accounting->entries.n; i++)
		tally_account_collect(&accounting->entries.items[i]->account, accounting->ledger);
}

static void credit(struct tally_accounting *accounting, struct entry *entry, bool final)
{
	entry->account.changed = false;
	tally_node_events_credit(&accounting->events, accounting->ledger, &entry->account, entry->cgroup,
				 final);
}

static void free_entry(struct entry *entry)
{
	tally_account_clear(&entry->account);
	free(entry);
}

/* ended_ns is 0 if it is still there. */
static void drop(struct tally_accounting *accounting, struct entry *entry, uint64_t ended_ns)
{
	const char *path = entry->cgroup->path;

	tally_ledger_merge(accounting->ledger, entry->inode, entry->account.row, &entry->account);
	tally_list_drop(&accounting->entries, entry);
	tally_map_remove(&accounting->by_inode, &entry->inode, sizeof(entry->inode));
	if (tally_map_get_name(&accounting->by_path, path) == entry)
		tally_map_remove(&accounting->by_path, path, strlen(path));
	for (size_t i = 0; i < accounting->entries.n; i++)
		if (accounting->entries.items[i]->account.parent == &entry->account)
			accounting->entries.items[i]->account.parent = entry->account.parent;
	credit(accounting, entry, true);
	entry->cgroup->job.ended_ns = ended_ns;
	accounting->ops->lost(accounting->data, entry->cgroup, ended_ns != 0);
	free_entry(entry);
}

/* Takes over the row. NULL if memory ran out, which is logged. */
static struct entry *add(struct tally_accounting *accounting, const char *path, uint32_t inode, uint32_t row,
			 uint64_t since_ns)
{
	struct tally_account *above = account_above(accounting, path);
	struct entry *entry = calloc(1, sizeof(*entry));

	if (!entry || tally_account_init(&entry->account, accounting->ledger, row) < 0 ||
	    tally_list_reserve(&accounting->entries, accounting->entries.n + 1) < 0 ||
	    tally_map_put(&accounting->by_inode, &inode, sizeof(inode), entry) < 0 ||
	    tally_map_put_name(&accounting->by_path, path, entry) < 0 ||
	    !(entry->cgroup = accounting->ops->found(accounting->data, path, inode))) {
		tally_log(accounting->setting->ctx, TALLY_LOG_ERROR,
			  "cgroup %s is not accounted for: out of memory", path);
		tally_map_remove(&accounting->by_inode, &inode, sizeof(inode));
		tally_map_remove(&accounting->by_path, path, strlen(path));
		tally_ledger_merge(accounting->ledger, inode, row, above);
		if (entry)
			free_entry(entry);
		return NULL;
	}
	entry->inode = inode;
	entry->account.parent = above;
	entry->cgroup->job.since_ns = since_ns;
	accounting->entries.items[accounting->entries.n++] = entry;
	credit(accounting, entry, false);
	return entry;
}

static bool exists(const struct tally_accounting *accounting, const char *path, uint32_t inode)
{
	int fd = tally_cgroupfs_open_same(&accounting->setting->fs, path, inode);

	if (fd >= 0)
		close(fd);
	return fd != -ENOENT;
}

/* For one that has had no row so far. Scanning ends by finding out what it has done without. */
static void add_late(struct tally_accounting *accounting, const char *path, uint32_t inode)
{
	uint32_t row;
	int rc = tally_ledger_add_row(accounting->ledger, inode, &row);

	if (rc == -EEXIST)
		return;
	if (rc == 0 && add(accounting, path, inode, row, 0))
		accounting->unexplained -= accounting->unexplained > 0;
	else if (rc < 0 && accounting->setting->refused++ == 0)
		tally_log(accounting->setting->ctx, TALLY_LOG_WARNING,
			  "cgroup %s is not counted: BPF's table of %d cgroups is full; tally.jobs.refused "
			  "counts any more",
			  path, TALLY_ROWS);
}

struct listing {
	struct tally_accounting *accounting;
	char path[PATH_MAX];
};

static int scan(void *data, int parent_fd, const char *name)
{
	struct listing *listing = data;
	size_t length = strlen(listing->path);
	struct stat dir;

	if (length == 0) /* name is the mount */
		listing->path[0] = '/';
	else if (snprintf(listing->path + length, PATH_MAX - length, "%s%s", length > 1 ? "/" : "", name) >=
		 TALLY_NEWS_PATH - (int)length)
		name = NULL;

	unsigned match = name ? tally_config_match(listing->accounting->setting->config, listing->path) : 0;

	if ((match & TALLY_MATCH_FULL) && fstatat(parent_fd, name, &dir, 0) == 0) {
		uint32_t inode = (uint32_t)dir.st_ino;

		if (!tally_map_get(&listing->accounting->by_inode, &inode, sizeof(inode)))
			add_late(listing->accounting, listing->path, inode);
	}
	if (match & TALLY_MATCH_BELOW) /* it fails for one that has just been removed */
		tally_ignore(tally_folder_each(parent_fd, name, scan, listing));
	listing->path[length] = '\0';
	return 0;
}

static void scan_all(struct tally_accounting *accounting)
{
	const struct tally_cgroup_setting *setting = accounting->setting;
	struct listing listing = { .accounting = accounting };

	accounting->must_scan = false;
	tally_ledger_flush(accounting->ledger);
	collect_all(accounting);
	scan(&listing, AT_FDCWD, setting->fs.mount);
	tally_ledger_flush(accounting->ledger);
	for (size_t i = 0; i < accounting->entries.n; i++) {
		struct entry *entry = accounting->entries.items[i];

		entry->account.parent = account_above(accounting, entry->cgroup->path);
		if (entry->cgroup->job.since_ns == 0) {
			entry->cgroup->job.since_ns = tally_now_ns(setting->ctx);
			tally_cgroup_note_earlier_work(entry->cgroup, &setting->fs,
						       &entry->cgroup->job.missed);
		}
	}
	accounting->stats.missed += accounting->unexplained;
	accounting->unexplained = 0;
}

static void take_news(struct tally_accounting *accounting, const struct tally_table_news *news)
{
	struct entry *known = tally_map_get(&accounting->by_inode, &news->cgroup, sizeof(news->cgroup));

	if (!news->path[0]) {
		if (known)
			drop(accounting, known, news->time_ns);
	} else if (strlen(news->path) + 1 == TALLY_NEWS_PATH ||
		   !(tally_config_match(accounting->setting->config, news->path) & TALLY_MATCH_FULL)) {
		tally_ledger_merge(accounting->ledger, news->cgroup, news->row,
				   account_above(accounting, news->path));
	} else if (news->row) {
		add(accounting, news->path, news->cgroup, news->row, news->time_ns);
	} else if (!known) {
		accounting->unexplained++;
		accounting->must_scan = true;
	}
}

/* Any cgroup may have been made or removed unheard. */
static void recover_from_losses(struct tally_accounting *accounting)
{
	uint64_t made, all;

	tally_ledger_losses(accounting->ledger, &made, &all);
	if (all == accounting->losses_seen)
		return;
	accounting->unexplained += made - accounting->losses_made_seen;
	accounting->losses_made_seen = made;
	accounting->losses_seen = all;
	accounting->stats.rescans++;
	accounting->must_scan = true;
	for (size_t i = accounting->entries.n; i-- > 0;)
		if (!exists(accounting, accounting->entries.items[i]->cgroup->path,
			    accounting->entries.items[i]->inode))
			drop(accounting, accounting->entries.items[i],
			     tally_now_ns(accounting->setting->ctx));
}

bool tally_accounting_work(struct tally_accounting *accounting, uint64_t deadline_ns)
{
	struct tally_table_news news;

	accounting->has_new_states |= tally_node_events_note_states(&accounting->events);
	/* What is already there comes first, so that news of the cgroups below it finds it. */
	if (accounting->must_scan && accounting->unexplained == 0)
		scan_all(accounting);
	while (tally_ledger_take_news(accounting->ledger, &news)) {
		take_news(accounting, &news);
		if (tally_is_past(accounting->setting->ctx, deadline_ns))
			return false;
	}
	recover_from_losses(accounting);
	if (accounting->must_scan)
		scan_all(accounting);
	return true;
}

void tally_accounting_want(struct tally_accounting *accounting, uint64_t max_age_ns)
{
	if (accounting->is_wanted ||
	    (max_age_ns && accounting->published_ns &&
	     tally_now_ns(accounting->setting->ctx) - accounting->published_ns < max_age_ns))
		return;
	accounting->is_wanted = true;
	for (size_t i = 0; i < accounting->events.watches.n; i++)
		tally_watch_want(accounting->events.watches.items[i], 0);
	tally_ledger_want(accounting->ledger);
}

static void publish(struct tally_accounting *accounting, bool all)
{
	all |= tally_node_events_note_states(&accounting->events) || accounting->has_new_states;
	accounting->has_new_states = false;
	collect_all(accounting);
	for (size_t i = 0; i < accounting->entries.n; i++)
		if (all || accounting->entries.items[i]->account.changed)
			credit(accounting, accounting->entries.items[i], false);
}

void tally_accounting_publish(struct tally_accounting *accounting)
{
	if (!accounting->is_wanted)
		return;
	accounting->is_wanted = false;
	accounting->published_ns = tally_now_ns(accounting->setting->ctx);
	publish(accounting, false);
}

static MUST_CHECK int use_events(struct tally_accounting *accounting, struct tally_node_events *events,
				 struct tally_err *err)
{
	struct tally_cgroup_setting *setting = accounting->setting;

	if (setting->fs.version != 2)
		return tally_fail(err, -EOPNOTSUPP, "the perf_event controller is on cgroup v1");
	if (!setting->fs.is_root)
		return tally_fail(err, -EOPNOTSUPP, "%s shows only a part of the machine's cgroups",
				  setting->fs.mount);
	if (tally_node_events_open(setting, &accounting->events, events, err) < 0)
		return err->code;

	size_t n_columns = tally_ledger_columns_for(events->watches.items, events->watches.n);

	if (!accounting->ledger &&
	    tally_ledger_new(setting->engine, TALLY_MIN(n_columns + SPARE_COLUMNS, TALLY_MAX_COLUMNS),
			     &accounting->ledger, err) < 0)
		return err->code;
	if (n_columns > tally_ledger_columns(accounting->ledger))
		return tally_fail(err, -E2BIG, "the table has no room for the new events");
	tally_ledger_flush(accounting->ledger);
	collect_all(accounting);
	tally_ledger_use(accounting->ledger, events->watches.items, events->watches.n,
			 &setting->config->settings.excluded_cpus);
	return 0;
}

int tally_accounting_configure(struct tally_accounting **out, struct tally_cgroup_setting *setting,
			       const struct tally_finder_ops *ops, void *data, struct tally_err *err)
{
	struct tally_node_events events = { 0 };

	if (!*out && !(*out = calloc(1, sizeof(**out))))
		return tally_no_memory(err);

	struct tally_accounting *accounting = *out;

	accounting->setting = setting;
	accounting->ops = ops;
	accounting->data = data;
	if (use_events(accounting, &events, err) < 0) {
		tally_node_events_close(&events);
		return err->code;
	}
	/* The new ones are open first, so that the counters of both run on. */
	tally_node_events_close(&accounting->events);
	accounting->events = events;
	accounting->must_scan = true;
	tally_engine_catch_up(setting->engine);
	for (size_t i = accounting->entries.n; i-- > 0;) {
		struct entry *entry = accounting->entries.items[i];

		if (tally_config_match(setting->config, entry->cgroup->path) & TALLY_MATCH_FULL)
			tally_cgroup_update(entry->cgroup, setting);
		else
			drop(accounting, entry, 0);
	}
	publish(accounting, true);
	return 0;
}

void tally_accounting_free(struct tally_accounting *accounting)
{
	if (!accounting)
		return;
	for (size_t i = 0; i < accounting->entries.n; i++)
		free_entry(accounting->entries.items[i]);
	free(accounting->entries.items);
	tally_map_free(&accounting->by_inode);
	tally_map_free(&accounting->by_path);
	tally_ledger_free(accounting->ledger);
	tally_node_events_close(&accounting->events);
	free(accounting);
}

int tally_accounting_fd(const struct tally_accounting *accounting)
{
	return tally_ledger_fd(accounting->ledger);
}

struct tally_finder_stats tally_accounting_stats(const struct tally_accounting *accounting)
{
	return accounting->stats;
}
