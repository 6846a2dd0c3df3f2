/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/archives.h"

#include "base/buf.h"
#include "cli/cli.h"

#include <fts.h>

/* pmlogger_daily can keep a node's archives in folders for the year and the month. */
#define DEEPEST 5

static bool cut_suffix(char *name, const char *suffix)
{
	size_t length = strlen(name), cut = strlen(suffix);

	if (length <= cut || strcmp(name + length - cut, suffix) != 0)
		return false;
	name[length - cut] = '\0';
	return true;
}

/* Cuts a file's name to its archive's. False if it is no file of an archive. */
static bool cut_to_archive(char *name, bool takes_any_volume)
{
	static const char *const compressions[] = {
		".xz", ".lzma", ".zst", ".bz2", ".bz", ".gz", ".Z", ".z"
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(compressions) && !cut_suffix(name, compressions[i]);)
		i++;
	if (cut_suffix(name, ".meta") || cut_suffix(name, ".index") || cut_suffix(name, ".0"))
		return true;

	char *dot = strrchr(name, '.');

	if (!takes_any_volume || !dot || !dot[1] || dot[1 + strspn(dot + 1, "0123456789")])
		return false;
	*dot = '\0';
	return true;
}

static void add(cli_names *list, char *text)
{
	cli_need_memory(tally_list_push(list, cli_allocated(text)) == 0);
}

static void add_problem(cli_names *problems, const char *path, const char *why)
{
	struct tally_buf text = { 0 };

	tally_buf_printf(&text, "cannot read %s: %s", path, why);
	add(problems, tally_buf_take(&text));
}

void report_find_archives(const char *path, cli_names *out, cli_names *problems)
{
	char *roots[] = { cli_allocated(strdup(path)), NULL };
	size_t before = out->n + problems->n;
	struct stat status;
	bool exists = stat(path, &status) == 0;

	if (!exists || !S_ISDIR(status.st_mode)) {
		if (exists && !cut_to_archive(roots[0], true))
			memcpy(roots[0], path, strlen(path) + 1);
		add(out, roots[0]);
		return;
	}

	FTS *tree = cli_allocated(fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL));

	for (FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
			add_problem(problems, entry->fts_path, strerror(entry->fts_errno));
		if (entry->fts_info == FTS_D && entry->fts_level >= DEEPEST)
			fts_set(tree, entry, FTS_SKIP);
		if (entry->fts_info != FTS_F)
			continue;

		char *name = cli_allocated(strdup(entry->fts_path));

		/* logrotate's pmlogger.log.0 is no volume. */
		if (cut_to_archive(name, false) && !cut_suffix(name, ".log"))
			add(out, name);
		else
			free(name);
	}
	fts_close(tree);
	free(roots[0]);
	if (out->n + problems->n == before)
		add_problem(problems, path, "there is no PCP archive in this folder");
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

void report_sort_names(cli_names *names)
{
	size_t kept = 0;

	if (names->n > 0)
		qsort(names->items, names->n, sizeof(*names->items), by_name);
	for (size_t i = 0; i < names->n; i++) {
		if (kept > 0 && strcmp(names->items[kept - 1], names->items[i]) == 0)
			free(names->items[i]);
		else
			names->items[kept++] = names->items[i];
	}
	names->n = kept;
}
