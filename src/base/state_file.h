/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * The agent's state files: a header with a version, maybe a boot ID, and then one record on each line, with
 * single spaces between its fields.
 *
 * All have one rule for damage. Every sound record is used. The file is kept, as PATH.damaged if the next
 * save would replace it. The load fails, so that the caller can log it and report a gap.
 */

#include "base/buf.h"

#include <stdint.h>
#include <sys/types.h>

struct tally_state_format {
	const char *title; /* the header, up to the version */
	/* What surrounds the boot ID. NULL for a file that outlasts a boot, and is only ever appended to. */
	const char *before_boot_id, *after_boot_id;
	const char *last_line; /* may be NULL */
	mode_t mode;
	/* Takes one record, which it may cut up. 0, -EINVAL or -ENOMEM. */
	int (*take)(void *data, char *record);
};

/* What a load has read. The caller frees text, which the records point into, even after a failure. */
struct tally_state_file {
	char *text;
	size_t whole_bytes; /* up to the end of the last complete line; 0 if missing or from another boot */
};

/*
 * A missing file, or one from another boot, has no records. -EINVAL for damage, -EPROTO for another version,
 * or the error from reading. err may not be NULL.
 */
MUST_CHECK int tally_state_file_load(const struct tally_state_format *format, const char *path,
				     const char *boot_id, void *data, struct tally_state_file *out,
				     struct tally_err *err);

/* Each of these cuts the next field off *rest, which is NULL after the last. False if it is not a number. */
bool tally_field_u64(char **rest, uint64_t *out);
bool tally_field_u32(char **rest, uint32_t most, uint32_t *out);

/* To save, call this, and add the records to text. */
void tally_state_file_begin(const struct tally_state_format *format, const char *boot_id,
			    struct tally_buf *text);
/* Then this replaces the file, and frees text. */
MUST_CHECK int tally_state_file_save(const struct tally_state_format *format, const char *path,
				     struct tally_buf *text, struct tally_err *err);
