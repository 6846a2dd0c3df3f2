/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Standard input, for a command that is run more than once. */

#include <stdbool.h>
#include <sys/types.h>

struct stat_input {
	off_t start;   /* in a file; else -1 */
	int notify_fd; /* tells of reads from a pipe or socket; else -1 */
	int waiting;   /* bytes in it at the start */
};

void stat_input_open(struct stat_input *input, bool reruns);
/* Before each later run. False if an earlier one took input that cannot be given again. */
bool stat_input_rewind(struct stat_input *input);
void stat_input_close(struct stat_input *input);
