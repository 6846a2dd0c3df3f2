/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/input.h"

#include "base/file.h"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static int bytes_waiting(void)
{
	int n = 0;

	ioctl(STDIN_FILENO, FIONREAD, &n);
	return n;
}

void stat_input_open(struct stat_input *input, bool reruns)
{
	struct stat file;

	*input = (struct stat_input){ .start = -1, .notify_fd = -1 };
	if (!reruns || fstat(STDIN_FILENO, &file) < 0)
		return;
	if (S_ISREG(file.st_mode) || S_ISBLK(file.st_mode))
		input->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	if (!S_ISFIFO(file.st_mode) && !S_ISSOCK(file.st_mode))
		return;

	/* A pipe is not copied: that would wait for its end, and take what is meant for the next program. */
	input->notify_fd = inotify_init1(IN_CLOEXEC);
	if (inotify_add_watch(input->notify_fd, "/proc/self/fd/0", IN_ACCESS) < 0)
		stat_input_close(input);
	input->waiting = bytes_waiting();
}

bool stat_input_rewind(struct stat_input *input)
{
	if (input->start >= 0)
		return lseek(STDIN_FILENO, input->start, SEEK_SET) == input->start;
	if (input->waiting > 0 &&
	    bytes_waiting() < input->waiting) /* another user's pipe cannot be watched */
		return false;
	return poll(&(struct pollfd){ .fd = input->notify_fd, .events = POLLIN }, 1, 0) <= 0;
}

void stat_input_close(struct stat_input *input)
{
	tally_close(&input->notify_fd);
	input->notify_fd = -1;
}
