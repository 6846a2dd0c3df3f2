/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * The kernel takes a process's counters away at any exec that leaves it undumpable: of a set-user-ID or
 * set-group-ID program, or of one that its user cannot read. The counts then look like those of a process
 * that has ended. The kernel's own records tell the two apart: there, the exit follows the exec before any of
 * the new program is mapped.
 */

#include <stdbool.h>
#include <sys/types.h>

/* All zeros is none. */
struct tally_exec_log {
	struct perf_event_mmap_page *ring;
};

/* Before the process's first exec. If the kernel refuses, a loss goes unnoticed. */
void tally_exec_log_open(struct tally_exec_log *log, pid_t pid);
bool tally_exec_log_shows_loss(const struct tally_exec_log *log);
void tally_exec_log_close(struct tally_exec_log *log);
