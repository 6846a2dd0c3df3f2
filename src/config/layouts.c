/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/layouts.h"

#include "base/buf.h"
#include "base/text.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define HEADER "pmtally-schedulers 1"
#define MAX_FILE_BYTES (64 << 10)
#define MAX_PATTERN 256
#define MAX_REPEAT 64 /* times that counts in braces may copy the pattern, in all */
#define MAX_GROUPS 16
#define BLANKS " \t"

/* In the order of their bits. */
static const char *const option_names[] = { "id-from-slurmstepd", "id-from-job-ad", "underscores-are-dashes",
					    "in-user-slice" };

/* POSIX has no named groups, so their names are taken out and their numbers kept. */
static MUST_CHECK int translate(const char *pattern, struct tally_layout *layout, struct tally_buf *out,
				struct tally_err *err)
{
	size_t n_groups = 0;
	unsigned long copies = 1;

	tally_buf_printf(out, "(");
	for (const char *at = pattern, *end; *at; at = end) {
		end = at + 1;
		if (*at == '\\' && at[1] >= '1' && at[1] <= '9')
			return tally_fail(err, -EINVAL, "a pattern cannot refer back to a group");
		if (strchr("*+?}", *at) && *end && strchr("*+?{", *end))
			return tally_fail(err, -EINVAL, "a pattern cannot repeat a repetition");
		if (*at == '\\' && *end) {
			end++;
		} else if (*at == '[') {
			end += *end == '^';
			end = strchrnul(end + (*end != '\0'), ']');
		} else if (*at == '{') {
			const char *comma = strpbrk(at, ",}");

			copies *= TALLY_MIN(TALLY_MAX(strtoul(end, NULL, 10),
						      comma && *comma == ',' ? strtoul(comma + 1, NULL, 10)
									     : 0),
					    MAX_REPEAT) +
				  1;
			if (copies > MAX_REPEAT)
				return tally_fail(
					err, -EINVAL,
					"the counts in a pattern's braces must multiply to less than %d",
					MAX_REPEAT);
		}
		tally_buf_add(out, at, (size_t)(end - at));
		n_groups += *at == '(';
		if (tally_starts_with(at, "(?<id>") || tally_starts_with(at, "(?<uid>")) {
			*(at[3] == 'i' ? &layout->id_group : &layout->uid_group) = n_groups + 1;
			end = strchr(at, '>') + 1;
		} else if (tally_starts_with(at, "(?")) {
			return tally_fail(err, -EINVAL,
					  "the only named groups are (?<id>...) and (?<uid>...)");
		}
	}
	tally_buf_printf(out, ")$");
	if (n_groups + 2 > MAX_GROUPS)
		return tally_fail(err, -EINVAL, "a pattern can have at most %d groups", MAX_GROUPS - 2);
	return out->failed ? tally_no_memory(err) : 0;
}

static MUST_CHECK int parse_layout(char *line, struct tally_layout *layout, struct tally_err *err)
{
	const char *scheduler = strtok_r(line, BLANKS, &line), *pattern = strtok_r(NULL, BLANKS, &line);
	AUTO_BUF struct tally_buf posix = { 0 };
	char why[128];

	if (!pattern || pattern[0] != '/' || strlen(pattern) > MAX_PATTERN)
		return tally_fail(
			err, -EINVAL,
			"write a scheduler's name, and then a pattern of up to %d bytes that starts with /",
			MAX_PATTERN);
	if (strlen(scheduler) >= sizeof(layout->scheduler) ||
	    scheduler[strspn(scheduler, "abcdefghijklmnopqrstuvwxyz0123456789_-")])
		return tally_fail(err, -EINVAL,
				  "a scheduler's name is up to %zu lower-case letters and digits",
				  sizeof(layout->scheduler) - 1);
	snprintf(layout->scheduler, sizeof(layout->scheduler), "%s",
		 strcmp(scheduler, "none") == 0 ? "" : scheduler);
	for (const char *word; (word = strtok_r(NULL, BLANKS, &line)) && word[0] != '#';) {
		size_t i = 0;

		while (i < TALLY_COUNT_OF(option_names) && strcmp(word, option_names[i]) != 0)
			i++;
		if (i == TALLY_COUNT_OF(option_names))
			return tally_fail(err, -EINVAL,
					  "\"%.80s\" is not an option; there are %s, %s, %s and %s", word,
					  option_names[0], option_names[1], option_names[2], option_names[3]);
		layout->options |= 1U << i;
	}

	int rc = translate(pattern, layout, &posix, err);

	if (rc < 0)
		return rc;
	rc = regcomp(&layout->pattern, posix.text, REG_EXTENDED);
	if (rc == 0)
		return 0;
	regerror(rc, &layout->pattern, why, sizeof(why));
	return tally_fail(err, rc == REG_ESPACE ? -ENOMEM : -EINVAL,
			  "the pattern is not a regular expression: %s", why);
}

static MUST_CHECK int add_layout(char *line, tally_layouts *out, struct tally_err *err)
{
	struct tally_layout *layout = calloc(1, sizeof(*layout));
	int rc = layout && tally_list_reserve(out, out->n + 1) == 0 ? parse_layout(line, layout, err)
								    : tally_no_memory(err);

	if (rc < 0)
		free(layout);
	else
		out->items[out->n++] = layout;
	return rc;
}

int tally_layouts_parse(const char *origin, char *text, tally_layouts *out, struct tally_err *err)
{
	bool has_header = false;
	unsigned number = 0;

	for (char *line; (line = tally_next_line(&text));) {
		number++;
		line = tally_trim(line);
		if (line[0] == '\0' || line[0] == '#')
			continue;
		if (!has_header && strcmp(line, HEADER) != 0)
			return tally_fail(err, -EINVAL, "%s:%u: the first line must be \"" HEADER "\"",
					  origin, number);
		if (has_header && add_layout(line, out, err) < 0)
			return tally_fail(err, err->code, "%s:%u: %s", origin, number, err->text);
		has_header = true;
	}
	return 0;
}

int tally_layouts_load(const char *data_path, tally_layouts *out, struct tally_err *err)
{
	int result = 0;

	for (const char *at = data_path, *end; *at; at = end + (*end == ':')) {
		AUTO_FREE char *text = NULL;
		char path[PATH_MAX];
		struct tally_err why;

		end = strchrnul(at, ':');
		snprintf(path, sizeof(path), "%.*s/" TALLY_LAYOUTS_FILE, (int)(end - at), at);

		int rc = tally_text_load(path, MAX_FILE_BYTES, &text, &why);

		if (rc != -ENOENT && (rc < 0 || (rc = tally_layouts_parse(path, text, out, &why)) < 0))
			result = tally_fail(err, rc, "%s", why.text);
	}
	return result;
}

void tally_layouts_free(tally_layouts *layouts)
{
	for (size_t i = 0; i < layouts->n; i++) {
		regfree(&layouts->items[i]->pattern);
		free(layouts->items[i]);
	}
	free(layouts->items);
}

/* An ID that had to be cut would be another job's, so it is left empty. */
static void copy_group(const char *path, regmatch_t group, char *out, size_t size)
{
	int length = (int)(group.rm_eo - group.rm_so);

	if (length > 0 && (size_t)length < size)
		snprintf(out, size, "%.*s", length, path + group.rm_so);
}

static void describe(const struct tally_layout *layout, const char *path, struct tally_layout_match *out)
{
	regmatch_t groups[MAX_GROUPS];
	char uid[16] = "";
	uint64_t number;

	*out = (struct tally_layout_match){ .layout = layout };
	if (regexec(&layout->pattern, path, MAX_GROUPS, groups, 0) != 0)
		return;
	if (layout->id_group)
		copy_group(path, groups[layout->id_group], out->id, sizeof(out->id));
	for (char *at = out->id; (layout->options & TALLY_UNDERSCORES_ARE_DASHES) && (at = strchr(at, '_'));)
		*at = '-';
	if (layout->uid_group)
		copy_group(path, groups[layout->uid_group], uid, sizeof(uid));
	out->has_uid = tally_parse_u64(uid, &number) == 0 && number < UINT32_MAX;
	out->uid = out->has_uid ? (uid_t)number : 0;
}

bool tally_layouts_match(const tally_layouts *layouts, const char *path, struct tally_layout_match *out)
{
	/* Users name the cgroups below their own slice, and must not pass them off as jobs. */
	bool in_user_slice = strstr(path, "/user.slice/");

	for (size_t i = 0; i < layouts->n; i++) {
		const struct tally_layout *layout = layouts->items[i];

		if ((in_user_slice && !(layout->options & TALLY_IN_USER_SLICE)) ||
		    regexec(&layout->pattern, path, 0, NULL, 0) != 0)
			continue;
		if (out)
			describe(layout, path, out);
		return layout->scheduler[0] != '\0';
	}
	return false;
}
