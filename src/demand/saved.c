/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "demand/saved.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HEADER "pmtally-holds 1"

static const char *const kinds[] = { "stored", "fetched", "lapsed" };

static bool next_number(char **rest, uint32_t *out)
{
	uint64_t number;

	if (!*rest || tally_parse_u64(strsep(rest, " "), &number) < 0 || number > UINT32_MAX)
		return false;
	*out = (uint32_t)number;
	return true;
}

static MUST_CHECK int parse_setting(char *rest, struct tally_saved_setting *out)
{
	return next_number(&rest, &out->value) && next_number(&rest, &out->configured) && !rest ? 0 : -EINVAL;
}

static MUST_CHECK int parse_hold(enum tally_saved_kind kind, char *rest, struct tally_saved *out)
{
	uint32_t uid, gid, gaps;

	if (!next_number(&rest, &uid) || !next_number(&rest, &gid) || !next_number(&rest, &gaps) || !rest ||
	    !*rest)
		return -EINVAL;
	return tally_list_push(&out->holds, (struct tally_saved_hold){ kind, uid, gid, gaps, rest });
}

static MUST_CHECK int parse_line(char *rest, struct tally_saved *out)
{
	const char *key = strsep(&rest, " ");

	if (!rest || !*rest)
		return -EINVAL;
	if (strcmp(key, "boot") == 0) {
		out->boot_id = rest;
		return 0;
	}
	if (strcmp(key, "auto_enable") == 0)
		return parse_setting(rest, &out->auto_enable);
	if (strcmp(key, "multiplex") == 0)
		return parse_setting(rest, &out->multiplex);
	if (strcmp(key, "native") == 0)
		return tally_list_push(&out->natives, rest);
	for (size_t kind = 0; kind < TALLY_COUNT_OF(kinds); kind++)
		if (strcmp(key, kinds[kind]) == 0)
			return parse_hold((enum tally_saved_kind)kind, rest, out);
	return -EINVAL;
}

static MUST_CHECK int parse_lines(const char *origin, char *rest, struct tally_saved *out,
				  struct tally_err *err)
{
	char *line = tally_next_line(&rest);

	if (!line || strcmp(line, HEADER) != 0)
		return tally_fail(err, -EINVAL,
				  "%s:1: expected \"" HEADER "\"; another version may have written it",
				  origin);
	for (size_t number = 2; (line = tally_next_line(&rest)); number++) {
		if (strcmp(line, "end") == 0 && out->boot_id && !tally_next_line(&rest))
			return 0;

		int rc = parse_line(line, out);

		if (rc == -ENOMEM)
			return tally_no_memory(err);
		if (rc < 0)
			return tally_fail(err, rc, "%s:%zu: the line is damaged", origin, number);
	}
	return tally_fail(err, -EINVAL, "%s: the file is cut short", origin);
}

int tally_saved_parse(const char *origin, char *text, struct tally_saved *out, struct tally_err *err)
{
	*out = (struct tally_saved){ 0 };

	int rc = parse_lines(origin, text, out, err);

	if (rc < 0)
		tally_saved_free(out);
	return rc;
}

static void format_setting(const char *key, struct tally_saved_setting setting, struct tally_buf *out)
{
	if (setting.value != setting.configured)
		tally_buf_printf(out, "%s %" PRIu32 " %" PRIu32 "\n", key, setting.value, setting.configured);
}

void tally_saved_format(const struct tally_saved *saved, struct tally_buf *out)
{
	tally_buf_printf(out, HEADER "\nboot %s\n", saved->boot_id);
	format_setting("auto_enable", saved->auto_enable, out);
	format_setting("multiplex", saved->multiplex, out);
	for (size_t i = 0; i < saved->natives.n; i++)
		tally_buf_printf(out, "native %s\n", saved->natives.items[i]);
	for (size_t i = 0; i < saved->holds.n; i++) {
		const struct tally_saved_hold *hold = &saved->holds.items[i];

		tally_buf_printf(out, "%s %lu %lu %" PRIu32 " %s\n", kinds[hold->kind],
				 (unsigned long)hold->uid, (unsigned long)hold->gid, hold->gaps, hold->event);
	}
	tally_buf_printf(out, "end\n");
}

void tally_saved_free(struct tally_saved *saved)
{
	free(saved->natives.items);
	free(saved->holds.items);
	*saved = (struct tally_saved){ 0 };
}
