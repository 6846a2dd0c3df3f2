/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "demand/saved.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const kinds[] = { "stored", "fetched", "lapsed" };

static MUST_CHECK int parse_setting(char *rest, struct tally_saved_setting *out)
{
	struct tally_saved_setting setting;

	if (!tally_field_u32(&rest, UINT32_MAX, &setting.value) ||
	    !tally_field_u32(&rest, UINT32_MAX, &setting.configured) || rest)
		return -EINVAL;
	*out = setting;
	return 0;
}

static MUST_CHECK int parse_hold(enum tally_saved_kind kind, char *rest, struct tally_saved *out)
{
	uint32_t uid, gid, gaps;

	if (!tally_field_u32(&rest, UINT32_MAX, &uid) || !tally_field_u32(&rest, UINT32_MAX, &gid) ||
	    !tally_field_u32(&rest, UINT32_MAX, &gaps) || !rest || !*rest)
		return -EINVAL;
	return tally_list_push(&out->holds, (struct tally_saved_hold){ kind, uid, gid, gaps, rest });
}

static MUST_CHECK int parse_line(void *data, char *rest)
{
	struct tally_saved *out = data;
	const char *key = strsep(&rest, " ");

	if (!rest || !*rest)
		return -EINVAL;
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

static const struct tally_state_format format = {
	"pmtally-holds ", "\nboot ", "\n", "end", 0600, parse_line
};

int tally_saved_load(const char *path, const char *boot_id, struct tally_saved *out, struct tally_err *err)
{
	*out = (struct tally_saved){ .boot_id = boot_id };
	return tally_state_file_load(&format, path, boot_id, out, &out->file, err);
}

static void format_setting(const char *key, struct tally_saved_setting setting, struct tally_buf *out)
{
	if (setting.value != setting.configured)
		tally_buf_printf(out, "%s %" PRIu32 " %" PRIu32 "\n", key, setting.value, setting.configured);
}

int tally_saved_store(const struct tally_saved *saved, const char *path, struct tally_err *err)
{
	struct tally_buf text = { 0 };

	tally_state_file_begin(&format, saved->boot_id, &text);
	format_setting("auto_enable", saved->auto_enable, &text);
	format_setting("multiplex", saved->multiplex, &text);
	for (size_t i = 0; i < saved->natives.n; i++)
		tally_buf_printf(&text, "native %s\n", saved->natives.items[i]);
	for (size_t i = 0; i < saved->holds.n; i++) {
		const struct tally_saved_hold *hold = &saved->holds.items[i];

		tally_buf_printf(&text, "%s %lu %lu %" PRIu32 " %s\n", kinds[hold->kind],
				 (unsigned long)hold->uid, (unsigned long)hold->gid, hold->gaps, hold->event);
	}
	return tally_state_file_save(&format, path, &text, err);
}

void tally_saved_free(struct tally_saved *saved)
{
	free(saved->natives.items);
	free(saved->holds.items);
	free(saved->file.text);
	*saved = (struct tally_saved){ 0 };
}
