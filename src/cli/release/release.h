/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "release/lock.h"

#define CLI_RELEASE_TIMEOUT_S 30

/* $PCP_PMDAS_DIR/perfevent/perflock, in a static buffer. */
const char *cli_release_lock_path(void);

/*
 * Takes a release for the length of a command. Where no agent has ever run there is nothing to wait for, so
 * it only warns. Returns CLI_OK, or CLI_FAILED after saying why. End it with tally_release_end().
 */
int cli_release_take(unsigned timeout_s, struct tally_release *out);
