/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/sandbox/tree.h"

#include "base/file.h"
#include "cli/sandbox/sandbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_COPIED_BYTES (16 << 20)

struct sandbox_path sandbox_join(const char *directory, const char *name)
{
	struct sandbox_path path;

	if (snprintf(path.text, sizeof(path.text), "%s/%s", directory, name) >= (int)sizeof(path.text))
		path.text[0] = '\0';
	return path;
}

static MUST_CHECK int cannot_create(const char *path, struct tally_err *err)
{
	return tally_fail(err, tally_errno(), "cannot create %s: %s", path, strerror(errno));
}

static const char *next_entry(DIR *directory)
{
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	}
	return NULL;
}

static bool is_listed(const char *name, const char *const *list)
{
	for (; list && *list; list++) {
		if (strcmp(name, *list) == 0)
			return true;
	}
	return false;
}

int sandbox_link(const char *target, const char *path, struct tally_err *err)
{
	return symlink(target, path) < 0 ? cannot_create(path, err) : 0;
}

int sandbox_mirror(const char *from, const char *to, const char *const *except, struct tally_err *err)
{
	if (mkdir(to, 0755) < 0)
		return cannot_create(to, err);

	DIR *directory = from ? opendir(from) : NULL;
	int rc = 0;

	for (const char *name; rc == 0 && (name = next_entry(directory));) {
		if (!is_listed(name, except))
			rc = sandbox_link(sandbox_join(from, name).text, sandbox_join(to, name).text, err);
	}
	if (directory)
		closedir(directory);
	return rc;
}

int sandbox_write(const char *path, const char *text, struct tally_err *err)
{
	return tally_file_replace_unsynced(path, text, strlen(text), 0644, err);
}

int sandbox_copy(const char *from, const char *to, struct tally_err *err)
{
	char *bytes;
	size_t length;
	int rc = tally_file_read(AT_FDCWD, from, MOST_COPIED_BYTES, &bytes, &length, err);

	if (rc < 0)
		return rc;
	rc = tally_file_replace_unsynced(to, bytes, length, 0644, err);
	free(bytes);
	return rc;
}

int sandbox_copy_configs(const char *from, const char *to, struct tally_err *err)
{
	DIR *directory = opendir(from);
	int rc = 0;

	for (const char *name; rc == 0 && (name = next_entry(directory));) {
		if (fnmatch("*.conf", name, FNM_PERIOD) != 0)
			continue;
		unlink(sandbox_join(to, name).text);
		rc = sandbox_copy(sandbox_join(from, name).text, sandbox_join(to, name).text, err);
	}
	if (directory)
		closedir(directory);
	return rc;
}

void sandbox_remove_tree(int parent_fd, const char *name)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0) {
		unlinkat(parent_fd, name, 0);
		return;
	}

	DIR *directory = fdopendir(fd);

	for (const char *entry; (entry = next_entry(directory));)
		sandbox_remove_tree(fd, entry);
	if (directory)
		closedir(directory);
	else
		close(fd);
	unlinkat(parent_fd, name, AT_REMOVEDIR);
}
