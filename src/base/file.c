/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"

#include "base/buf.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static MUST_CHECK int read_all(int fd, size_t max_bytes, struct tally_buf *content)
{
	char chunk[8192];
	ssize_t got;

	do {
		got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
		if (got < 0)
			return tally_errno();
		if ((size_t)got > max_bytes - content->length)
			return -EFBIG;
		tally_buf_add(content, chunk, (size_t)got);
		if (content->failed)
			return -ENOMEM;
	} while (got > 0);
	return 0;
}

int tally_file_read(int dir_fd, const char *path, size_t max_bytes, char **out, size_t *length,
		    struct tally_err *err)
{
	struct tally_buf content = { 0 };
	AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	int rc = fd < 0 ? tally_errno() : read_all(fd, max_bytes, &content);

	if (rc < 0) {
		tally_buf_free(&content);
		if (rc == -EFBIG)
			return tally_fail(err, rc, "%s: larger than the limit of %zu bytes", path, max_bytes);
		return tally_fail(err, rc, "%s: %s", path, strerror(-rc));
	}
	*out = content.text;
	if (length)
		*length = content.length;
	return 0;
}

/* Closes fd. */
static MUST_CHECK int write_all(int fd, const char *bytes, size_t length, bool sync)
{
	ssize_t put = 0;

	for (size_t done = 0; done < length && put >= 0; done += (size_t)put)
		put = TEMP_FAILURE_RETRY(write(fd, bytes + done, length - done));

	int rc = put < 0 || (sync && fsync(fd) < 0) ? tally_errno() : 0;

	return close(fd) < 0 && rc == 0 ? tally_errno() : rc;
}

int tally_file_append_at(const char *path, size_t offset, const void *bytes, size_t length, mode_t mode)
{
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode);

	if (fd >= 0 && ftruncate(fd, (off_t)offset) == 0)
		return write_all(fd, bytes, length, false);

	int rc = tally_errno();

	tally_close(&fd);
	return rc;
}

static MUST_CHECK int replace(const char *path, const void *bytes, size_t length, mode_t mode, bool sync,
			      struct tally_err *err)
{
	char draft[PATH_MAX];

	if (snprintf(draft, sizeof(draft), "%s.XXXXXX", path) >= (int)sizeof(draft))
		return tally_fail(err, -ENAMETOOLONG, "cannot write %s: the path is too long", path);

	int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return tally_fail(err, tally_errno(), "cannot write %s: %s", path, strerror(errno));
	fchmod(fd, mode); /* if this fails, only the owner can read it */

	int rc = write_all(fd, bytes, length, sync);

	if (rc < 0 || rename(draft, path) < 0) {
		rc = rc < 0 ? rc : tally_errno();
		unlink(draft);
		return tally_fail(err, rc, "cannot write %s: %s", path, strerror(-rc));
	}
	/* Either name is complete by now; this only hastens the rename to the disk. */
	AUTO_CLOSE int folder_fd = sync ? open(dirname(draft), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (folder_fd >= 0)
		fsync(folder_fd);
	return 0;
}

int tally_file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct tally_err *err)
{
	return replace(path, bytes, length, mode, true, err);
}

int tally_file_replace_unsynced(const char *path, const void *bytes, size_t length, mode_t mode,
				struct tally_err *err)
{
	return replace(path, bytes, length, mode, false, err);
}
