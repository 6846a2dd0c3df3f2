/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stdint.h>

void run_instructions(uint64_t n);

/* Takes every counter that counts instructions, and the cycle counter, on every CPU, until the process ends.
 */
void pin_every_counter(void);

/* Runs a loop under n pinned events of this thread. Prints each one's count, or "lost". */
void count_under_pinned(uint64_t n);
