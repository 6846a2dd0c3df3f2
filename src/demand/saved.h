/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The state file, which docs/on-demand.md describes. */

#include "base/array.h"
#include "base/state_file.h"

#include <stdint.h>
#include <sys/types.h>

enum tally_saved_kind {
	TALLY_SAVED_STORED,
	TALLY_SAVED_FETCHED,
	TALLY_SAVED_LAPSED,
};

struct tally_saved_hold {
	enum tally_saved_kind kind;
	uid_t uid;
	gid_t gid;
	uint32_t gaps;
	const char *event;
};

struct tally_saved_setting {
	uint32_t value;
	uint32_t configured; /* what the config said at the time */
};

/* Its strings are borrowed. Release with tally_saved_free(). */
struct tally_saved {
	const char *boot_id;
	struct tally_saved_setting auto_enable, multiplex;
	TALLY_LIST(const char *) natives;
	TALLY_LIST(struct tally_saved_hold) holds;
	struct tally_state_file file;
};

/* As tally_state_file_load(). Use and release *out even after a failure: it has the sound lines. */
MUST_CHECK int tally_saved_load(const char *path, const char *boot_id, struct tally_saved *out,
				struct tally_err *err);
MUST_CHECK int tally_saved_store(const struct tally_saved *saved, const char *path, struct tally_err *err);
void tally_saved_free(struct tally_saved *saved);
