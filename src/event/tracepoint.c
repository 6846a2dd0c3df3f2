/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SUBSYSTEM:EVENT, from tracefs or a snapshot. */
#include "base/file.h"
#include "base/text.h"
#include "event/resolver.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECORDED_FOLDER "kernel/tracing/events"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-*?"

/* `found` is SUBSYSTEM/EVENT/id. A result below 0 ends the search. */
typedef int found_fn(void *data, const char *found, const char *id);

static MUST_CHECK int try_mount(const char *mount, const char *below, char events[PATH_MAX], int so_far)
{
	if (so_far == 0 || snprintf(events, PATH_MAX, "%s%s/events", mount, below) >= PATH_MAX)
		return so_far;
	if (faccessat(AT_FDCWD, events, R_OK | X_OK, AT_EACCESS) == 0)
		return 0;
	return errno == EACCES ? -EACCES : so_far;
}

/* Looked for each time, so that mounting it takes effect at once. */
static MUST_CHECK int find_tracefs(const struct tally_machine *machine, char events[PATH_MAX])
{
	const char *sysfs = tally_machine_origin(machine);
	int rc = try_mount(sysfs, "/kernel/tracing", events, -ENOENT);
	FILE *mounts = rc < 0 && strcmp(sysfs, "/sys") == 0 ? setmntent("/proc/self/mounts", "re") : NULL;
	struct mntent mount;
	char line[2 * PATH_MAX];

	while (mounts && getmntent_r(mounts, &mount, line, sizeof(line))) {
		if (strcmp(mount.mnt_type, "tracefs") == 0)
			rc = try_mount(mount.mnt_dir, "", events, rc);
		else if (strcmp(mount.mnt_type, "debugfs") == 0)
			rc = try_mount(mount.mnt_dir, "/tracing", events, rc);
	}
	if (mounts)
		endmntent(mounts);
	return rc;
}

int tally_tracefs_problem(const struct tally_machine *machine, struct tally_err *err)
{
	char events[PATH_MAX];
	int rc = tally_machine_is_live(machine) ? find_tracefs(machine, events) : 0;

	if (rc == -EACCES)
		return tally_fail(err, -ENODEV,
				  "tracepoints cannot be looked up: this user may not read tracefs; run as "
				  "root, or remount it with -o mode=750,gid=GROUP");
	if (rc < 0)
		return tally_fail(err, -ENODEV,
				  "tracepoints cannot be looked up: tracefs is not mounted; run 'mount -t "
				  "tracefs nodev /sys/kernel/tracing' as root");
	return 0;
}

static MUST_CHECK int search_tracefs(const char *events, const char *pattern, bool with_ids, found_fn *found,
				     void *data)
{
	char path[PATH_MAX + NAME_SIZE + 8];
	glob_t files = { 0 };

	snprintf(path, sizeof(path), "%s/%s", events, pattern);

	int rc = glob(path, 0, NULL, &files) == GLOB_NOSPACE ? -ENOMEM : 0;

	for (size_t i = 0; rc >= 0 && i < files.gl_pathc; i++) {
		AUTO_FREE char *id = NULL;

		if (with_ids)
			rc = tally_file_read(AT_FDCWD, files.gl_pathv[i], 32, &id, NULL, NULL);
		if (rc >= 0)
			rc = found(data, files.gl_pathv[i] + strlen(events) + 1, id ? tally_trim(id) : NULL);
	}
	globfree(&files);
	return rc;
}

/* pattern is SUBSYSTEM/EVENT/id, with wildcards. Without with_ids, `found` may get NULL for the id. */
static MUST_CHECK int search(const struct tally_machine *machine, const char *pattern, bool with_ids,
			     found_fn *found, void *data)
{
	struct tally_dir recorded = tally_dir_below(tally_machine_files(machine), RECORDED_FOLDER);
	char events[PATH_MAX];
	int rc = 0;

	if (tally_machine_is_live(machine))
		return find_tracefs(machine, events) < 0
			       ? 0
			       : search_tracefs(events, pattern, with_ids, found, data);
	for (size_t i = 0; rc >= 0 && i < recorded.n; i++)
		if (fnmatch(pattern, tally_dir_name(recorded, i), FNM_PATHNAME) == 0)
			rc = found(data, tally_dir_name(recorded, i), recorded.lines[i].content);
	return rc;
}

typedef TALLY_LIST(uint64_t) id_list;

static MUST_CHECK int collect(void *data, const char *found, const char *text)
{
	uint64_t id;

	return tally_parse_u64(text, &id) < 0 ? -EINVAL : tally_list_push((id_list *)data, id);
}

/* Names are mostly in lower case, and libpfm4 takes them in any. */
static MUST_CHECK int find_ids(const struct tally_machine *machine, const char *subsystem, const char *event,
			       id_list *matches)
{
	char pattern[NAME_SIZE + 4];

	snprintf(pattern, sizeof(pattern), "%s/%s/id", subsystem, event);

	int rc = search(machine, pattern, true, collect, matches);

	if (rc < 0 || matches->n > 0)
		return rc;
	for (char *at = pattern; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return search(machine, pattern, true, collect, matches);
}

static bool is_word(const char *word)
{
	return word && *word && !word[strspn(word, NAME_CHARACTERS)];
}

bool tally_looks_like_tracepoint(const char *name)
{
	struct tally_modifiers unused = { 0 };
	char copy[NAME_SIZE], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", name);
	rest = tally_skip_perf_prefix(rest);

	const char *subsystem = strsep(&rest, ":"), *event = strsep(&rest, ":");

	return is_word(subsystem) && is_word(event) && !isupper((unsigned char)*subsystem) &&
	       !isupper((unsigned char)*event) && tally_modifier_any(&unused, event, NULL) == 0;
}

static MUST_CHECK int add_tracepoints(struct lookup *lookup, const id_list *matches, char *modifiers)
{
	const struct tally_pmu *pmu = tally_machine_find_pmu(lookup->machine, "tracepoint");

	if (tally_modifiers_parse(&lookup->modifiers, modifiers, tally_modifier_any, lookup->err) < 0)
		return -EINVAL;
	if (matches->n > TALLY_MAX_EVENTS)
		return tally_fail(lookup->err, -EINVAL, "it matches %zu tracepoints, and the limit is %d",
				  matches->n, TALLY_MAX_EVENTS);
	for (size_t i = 0; i < matches->n; i++) {
		struct tally_encoding encoding = { .type = PERF_TYPE_TRACEPOINT,
						   .config = matches->items[i] };
		int rc = tally_lookup_add(lookup, pmu, encoding, 1);

		if (rc < 0)
			return rc;
	}
	return tally_lookup_describe(lookup, "Hits of a kernel tracepoint");
}

int tally_resolve_tracepoint(struct lookup *lookup, char *name)
{
	/* A machine file without tracepoints cannot refute one, and its id is not known. */
	bool on_trust = !tally_machine_is_live(lookup->machine) && tally_looks_like_tracepoint(name) &&
			tally_dir_below(tally_machine_files(lookup->machine), RECORDED_FOLDER).n == 0;
	char *rest = tally_skip_perf_prefix(name);
	const char *subsystem = strsep(&rest, ":."), *event = strsep(&rest, ":.");
	id_list matches = { 0 };

	if (!is_word(subsystem) || !is_word(event))
		return NOT_MINE;

	int rc = on_trust ? collect(&matches, name, "0")
			  : find_ids(lookup->machine, subsystem, event, &matches);

	if (rc < 0)
		tally_err_set(lookup->err, rc, "cannot read the tracepoint's id: %s%s", strerror(-rc),
			      rc == -EACCES ? "; tracefs is for root, unless it is mounted with gid=GROUP"
					    : "");
	else
		rc = matches.n > 0 ? add_tracepoints(lookup, &matches, rest) : NOT_MINE;
	free(matches.items);
	return rc;
}

static int list_one(void *data, const char *found, const char *id)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%.*s", (int)(strlen(found) - strlen("/id")), found);
	name[strcspn(name, "/")] = strchr(name, '/') ? ':' : '\0';
	tally_list_event(data, "tracepoint", name, NULL);
	return 0;
}

void tally_list_tracepoints(const struct lister *lister)
{
	struct lister copy = *lister;

	if (search(lister->natives->machine, "*/*/id", false, list_one, &copy) < 0)
		tally_log(lister->natives->ctx, TALLY_LOG_WARNING,
			  "out of memory: tracepoints are not listed");
}

static int record_one(void *data, const char *found, const char *id)
{
	tally_buf_printf(data, RECORDED_FOLDER "/%s:%s\n", found, id);
	return 0;
}

void tally_snapshot_tracepoints(const struct tally_machine *machine, struct tally_buf *out)
{
	/* A user who may not read the ids gets a file without tracepoints. */
	out->failed |= search(machine, "*/*/id", true, record_one, out) == -ENOMEM;
}
