/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/state_file.h"

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define VERSION "1"
#define UUID_LENGTH 36
#define MAX_BYTES (64 << 20)

bool tally_field_u64(char **rest, uint64_t *out)
{
	return *rest && tally_parse_u64(strsep(rest, " "), out) == 0;
}

bool tally_field_u32(char **rest, uint32_t most, uint32_t *out)
{
	uint64_t number;

	if (!tally_field_u64(rest, &number) || number > most)
		return false;
	*out = (uint32_t)number;
	return true;
}

static bool skip(char **text, const char *prefix)
{
	bool found = tally_starts_with(*text, prefix);

	*text += found ? strlen(prefix) : 0;
	return found;
}

/* Boot IDs are random UUIDs, so another boot's has that form and is nothing like ours. */
static bool is_another_boots(const char *found, size_t length, const char *ours)
{
	size_t n_same = 0;

	if (strlen(ours) != UUID_LENGTH)
		return true;
	if (length != UUID_LENGTH || strspn(found, "0123456789abcdef-") < length)
		return false;
	for (size_t i = 0; i < length; i++)
		n_same += found[i] == ours[i];
	return n_same < UUID_LENGTH * 2 / 3;
}

/* Moves *text to the first record. 1 if the records are to be used, 0 if they are from another boot. */
static MUST_CHECK int read_header(const struct tally_state_format *format, const char *boot_id, char **text)
{
	char *at = *text;

	if (!skip(&at, format->title) || !isdigit((unsigned char)*at) || !strchr(at, '\n'))
		return -EINVAL;
	if (!skip(&at, VERSION) || isdigit((unsigned char)*at))
		return -EPROTO;
	skip(&at, "\r");
	if (!skip(&at, format->before_boot_id ? format->before_boot_id : "\n"))
		return -EINVAL;
	if (format->before_boot_id) {
		const char *found = at, *end = strstr(at, format->after_boot_id);

		if (!end)
			return -EINVAL;
		if (!skip(&at, boot_id) || !skip(&at, format->after_boot_id))
			return is_another_boots(found, (size_t)(end - found), boot_id) ? 0 : -EINVAL;
	}
	*text = at;
	return 1;
}

/*
 * Reads a file that is replaced as a whole as an editor may have saved it. Where a last line marks the end,
 * any other line that lacks its newline was cut short.
 */
static MUST_CHECK int tidy(const struct tally_state_format *format, char **text, size_t *length)
{
	struct tally_buf tidied = { 0 };
	AUTO_FREE char *clean = NULL;
	int rc = tally_text_clean("", *text, *length, &clean, NULL);

	if (rc < 0) /* parse() finds the damaged lines */
		return rc == -ENOMEM ? rc : 0;

	const char *newline = strrchr(clean, '\n'), *tail = newline ? newline + 1 : clean;
	bool is_complete = *tail && (!format->last_line || strcmp(tail, format->last_line) == 0);

	tally_buf_printf(&tidied, "%s%s", clean, is_complete ? "\n" : "");
	free(*text);
	*length = tidied.length;
	*text = tally_buf_take(&tidied);
	return *text ? 0 : -ENOMEM;
}

static MUST_CHECK int parse(const struct tally_state_format *format, const char *path, const char *boot_id,
			    void *data, struct tally_state_file *state, size_t length, struct tally_err *err)
{
	char *line = state->text, *end = line + length;
	bool appended = !format->before_boot_id, ended = false;
	size_t number = 1, n_damaged = 0, first_damaged = 0;
	int rc = read_header(format, boot_id, &line);

	if (rc == -EPROTO)
		return tally_fail(err, rc, "%s was written by another version of pmtally", path);
	if (rc < 0 && !appended) /* its records may be from any boot */
		return tally_fail(err, rc, "%s:1: the header is damaged", path);
	if (rc == 0)
		return 0;
	for (const char *at = state->text; at < line; at++)
		number += *at == '\n';
	for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
	     line = newline + 1, number++) {
		*newline = '\0';
		rc = 0;

		bool has_nul = line + strlen(line) < newline;

		if (newline > line && newline[-1] == '\r')
			newline[-1] = '\0';
		if (!has_nul && !line[0])
			continue;
		if (ended || has_nul)
			rc = -EINVAL;
		else if (format->last_line && strcmp(line, format->last_line) == 0)
			ended = true;
		else
			rc = format->take(data, line);
		if (rc == -ENOMEM)
			return tally_no_memory(err);
		if (rc < 0 && n_damaged++ == 0)
			first_damaged = number;
	}
	state->whole_bytes = (size_t)(line - state->text);
	if (n_damaged > 0)
		return tally_fail(err, -EINVAL, "%s:%zu: damaged lines were skipped, %zu in all", path,
				  first_damaged, n_damaged);
	/* A crash may cut an append short. Nothing has used that record, and the next one overwrites it. */
	if (!appended && (line < end || (format->last_line && !ended)))
		return tally_fail(err, -EINVAL, "%s:%zu: the file is truncated", path, number);
	return 0;
}

int tally_state_file_load(const struct tally_state_format *format, const char *path, const char *boot_id,
			  void *data, struct tally_state_file *out, struct tally_err *err)
{
	char kept[PATH_MAX];
	size_t length;

	*out = (struct tally_state_file){ 0 };

	int rc = tally_file_read(AT_FDCWD, path, MAX_BYTES, &out->text, &length, err);

	if (rc == 0 && format->before_boot_id && tidy(format, &out->text, &length) < 0)
		return tally_no_memory(err);
	if (rc == 0)
		rc = parse(format, path, boot_id, data, out, length, err);
	if (rc == 0 || rc == -ENOENT)
		return 0;
	if (!format->before_boot_id || snprintf(kept, sizeof(kept), "%s.damaged", path) >= (int)sizeof(kept))
		return rc;
	unlink(kept);
	return link(path, kept) < 0 ? rc : tally_fail(err, rc, "%s. It is kept as %s", err->text, kept);
}

void tally_state_file_begin(const struct tally_state_format *format, const char *boot_id,
			    struct tally_buf *text)
{
	if (format->before_boot_id)
		tally_buf_printf(text, "%s" VERSION "%s%s%s", format->title, format->before_boot_id, boot_id,
				 format->after_boot_id);
	else
		tally_buf_printf(text, "%s" VERSION "\n", format->title);
}

int tally_state_file_save(const struct tally_state_format *format, const char *path, struct tally_buf *text,
			  struct tally_err *err)
{
	if (format->last_line)
		tally_buf_printf(text, "%s\n", format->last_line);

	int rc = text->failed
			 ? tally_no_memory(err)
			 : tally_file_replace_unsynced(path, text->text, text->length, format->mode, err);

	tally_buf_free(text);
	return rc;
}
