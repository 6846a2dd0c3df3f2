/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the names and patterns of -G and --for-each-cgroup to cgroups. */

#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/stat.h"
#include "job/cgroupfs.h"

#include <fts.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

int stat_open_cgroup(const char *name, struct tally_err *err)
{
	struct tally_cgroupfs fs;
	char path[PATH_MAX];
	int rc = tally_cgroupfs_find(TALLY_MOUNTS_FILE, &fs, err);

	if (rc < 0)
		return rc;

	size_t length = strlen(fs.mount);
	bool has_mount = tally_starts_with(name, fs.mount) && strchr("/", name[length]);
	const char *below = name + (has_mount ? length : 0);

	snprintf(path, sizeof(path), "/%s", below + strspn(below, "/"));
	rc = tally_cgroupfs_open(&fs, path);
	return rc < 0 ? tally_fail(err, rc, "cannot open the cgroup %s below %s: %s", path, fs.mount,
				   strerror(-rc))
		      : rc;
}

static void add(struct stat_session *session, const char *name)
{
	for (size_t i = 0; i < session->cgroups.n; i++)
		if (strcmp(session->cgroups.items[i], name) == 0)
			return;
	cli_need_memory(tally_list_push(&session->cgroups, cli_allocated(strdup(name))) == 0);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* As in perf, the pattern may match any part of the path, which has no leading slash. */
static size_t add_matches(struct stat_session *session, char *mount, const regex_t *pattern)
{
	FTS *tree = cli_allocated(
		fts_open((char *[]){ mount, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, by_name));
	size_t n = 0;

	for (const FTSENT *entry; (entry = fts_read(tree));) {
		const char *name = entry->fts_level ? entry->fts_path + strlen(mount) + 1 : "/";

		if (entry->fts_info == FTS_D && regexec(pattern, name, 0, NULL, 0) == 0) {
			add(session, name);
			n++;
		}
	}
	fts_close(tree);
	return n;
}

static int add_pattern(struct stat_session *session, const char *text)
{
	struct tally_cgroupfs fs;
	struct tally_err err;
	regex_t pattern;

	if (tally_cgroupfs_find(TALLY_MOUNTS_FILE, &fs, &err) < 0)
		return cli_fail(CLI_FAILED, "%s", err.text);

	int code = regcomp(&pattern, text + (text[0] == '/'), REG_EXTENDED | REG_NOSUB);

	if (code != 0) {
		regerror(code, &pattern, err.text, sizeof(err.text));
		return cli_fail(CLI_USAGE, "--for-each-cgroup: '%s' is no regular expression: %s", text,
				err.text);
	}

	size_t n = add_matches(session, fs.mount, &pattern);

	regfree(&pattern);
	return n > 0 ? CLI_OK : cli_fail(CLI_FAILED, "no cgroup below %s matches '%s'", fs.mount, text);
}

int stat_find_cgroups(struct stat_session *session)
{
	const struct stat_options *options = &session->options;
	int exit_code = CLI_OK;

	for (size_t i = 0; i < options->cgroups.n && exit_code == CLI_OK; i++) {
		const char *name = options->cgroups.items[i];

		if (options->for_each_cgroup && strpbrk(name, "{}[]()|*+?^$"))
			exit_code = add_pattern(session, name);
		else
			add(session, name);
	}
	return exit_code;
}
