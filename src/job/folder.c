/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/folder.h"

#include "base/error.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

int tally_folder_open(int at_fd, const char *path)
{
	int fd = openat(at_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? tally_errno() : fd;
}

int tally_folder_each(int at_fd, const char *path, tally_folder_visit_fn *visit, void *data)
{
	int fd = tally_folder_open(at_fd, path), rc = 0;

	if (fd < 0)
		return fd;

	DIR *dir = fdopendir(fd);

	if (!dir) {
		rc = tally_errno();
		close(fd);
		return rc;
	}
	for (const struct dirent *entry; rc == 0 && (entry = readdir(dir));) {
		/* /proc has no type for a thread that exits as it is listed. */
		bool is_dir = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;

		if (is_dir && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			rc = visit(data, fd, entry->d_name);
	}
	closedir(dir);
	return rc;
}
