/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/syntax.h"

#include "base/text.h"
#include "event/native.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"

/* What stands for it in the results: the L of PMU/...,name=L,.../. */
static char *label_of(const char *name)
{
	const char *at = strchr(name, '/');

	while (at && !tally_starts_with(at + 1, "name="))
		at = strchr(at + 1, ',');
	if (!at)
		return NULL;
	at += strlen(",name=");
	return *at == '\'' ? strndup(at + 1, strcspn(at + 1, "'")) : strndup(at, strcspn(at, ",/"));
}

/* As in perf, `cycles` and `u` give cycles:u, but `cycles:k` and `cpu/cycles/` need no colon. */
static const char *joint(const char *name, const char *modifiers)
{
	const char *last = name + strlen(name);

	while (last > name && strchr("ukhIGHpPSDe", last[-1]))
		last--;
	return !*modifiers || (last > name && strchr(":/", last[-1])) ? "" : ":";
}

static MUST_CHECK int add_names(char *text, const char *modifiers, struct stat_wanted like,
				stat_wanted_list *list, struct tally_err *err)
{
	for (const char *name; (name = tally_next_event_name(&text));) {
		if (list->n == TALLY_MAX_EVENTS)
			return tally_fail(err, -E2BIG, "at most %d events can be counted", TALLY_MAX_EVENTS);
		if (asprintf(&like.name, "%s%s%s", name, joint(name, modifiers), modifiers) < 0)
			return tally_no_memory(err);
		if (tally_list_push(list, like) < 0) {
			free(like.name);
			return tally_no_memory(err);
		}
		list->items[list->n - 1].label = label_of(name);
	}
	return 0;
}

/* *rest is just past a '{', and moves past the group and its modifiers. */
static MUST_CHECK int add_group(char **rest, stat_wanted_list *list, struct tally_err *err)
{
	char *members = *rest, *end = members + strcspn(members, "{}");
	size_t n_before = list->n, kept = 0;
	struct stat_wanted like = { .group = (unsigned)list->n + 1 };

	if (*end != '}')
		return tally_fail(err, -EINVAL,
				  *end ? "a group in -e cannot hold another" : "a '{' in -e has no '}'");
	*end++ = '\0';

	char *modifiers = end + (*end == ':');
	size_t length = strcspn(modifiers, SEPARATORS);

	if (length > 0 && modifiers == end)
		return tally_fail(err, -EINVAL, "expected ',' or ':' after '}' in -e");
	*rest = modifiers + length + (modifiers[length] != '\0');
	for (size_t i = 0; i < length; i++) {
		like.is_weak |= modifiers[i] == 'W';
		if (modifiers[i] != 'W')
			modifiers[kept++] = modifiers[i];
	}
	modifiers[kept] = '\0';

	int rc = add_names(members, modifiers, like, list, err);

	return rc == 0 && list->n == n_before ? tally_fail(err, -EINVAL, "a group in -e is empty") : rc;
}

int stat_parse_event_list(const char *text, stat_wanted_list *list, struct tally_err *err)
{
	AUTO_FREE char *copy = NULL;
	size_t n_before = list->n;
	int rc = tally_text_clean("-e", text, strlen(text), &copy, err);

	for (char *rest = copy; rc == 0 && rest;) {
		char *plain = strsep(&rest, "{");

		if (strchr(plain, '}'))
			return tally_fail(err, -EINVAL, "a '}' in -e has no '{'");
		rc = add_names(plain, "", (struct stat_wanted){ 0 }, list, err);
		if (rc == 0 && rest)
			rc = add_group(&rest, list, err);
	}
	return rc == 0 && list->n == n_before ? tally_fail(err, -EINVAL, "-e names no event") : rc;
}

void stat_wanted_free(stat_wanted_list *list)
{
	for (size_t i = 0; i < list->n; i++) {
		free(list->items[i].name);
		free(list->items[i].label);
	}
	free(list->items);
}

int stat_parse_control(char *line, enum stat_verb *verb, const char **region, struct tally_err *err)
{
	static const char *const verbs[] = {
		[STAT_ENABLE] = "enable", [STAT_DISABLE] = "disable", [STAT_PING] = "ping",
		[STAT_BEGIN] = "begin",	  [STAT_END] = "end",
	};
	char *word = tally_trim(line), *rest = word + strcspn(word, " \t");

	if (*rest)
		*rest++ = '\0';
	*region = tally_make_printable(tally_trim(rest));
	for (*verb = STAT_ENABLE; strcmp(word, verbs[*verb]) != 0; ++*verb)
		if (*verb == STAT_END)
			return tally_fail(err, -EINVAL, "'%.40s' is not enable, disable, ping, begin or end",
					  word);
	if (*verb < STAT_BEGIN)
		return **region ? tally_fail(err, -EINVAL, "'%s' takes no argument", word) : 0;
	if (!**region || strlen(*region) > STAT_MAX_REGION_NAME)
		return tally_fail(err, -EINVAL, "'%s' needs a region's name of at most %d bytes", word,
				  STAT_MAX_REGION_NAME);
	return 0;
}

int stat_expand_pattern(const char *pattern, const struct stat_writer *writer, struct tally_buf *out,
			struct tally_err *err)
{
	for (const char *at = pattern; *at; at++) {
		if (*at != '%' || *++at == '%')
			tally_buf_add(out, at, 1);
		else if (*at == 'h')
			tally_buf_printf(out, "%s", writer->host);
		else if (*at == 'p')
			tally_buf_printf(out, "%d", writer->pid);
		else if (*at != 'r')
			return tally_fail(err, -EINVAL,
					  "--output-pattern knows %%r, %%h, %%p and %%%%, but not '%%%.1s'",
					  at);
		else if (writer->rank < 0)
			return tally_fail(err, -EINVAL,
					  "--output-pattern has %%r, but this process has no rank; put "
					  "mpirun or srun before pmtally, or use %%p");
		else
			tally_buf_printf(out, "%d", writer->rank);
	}
	return out->failed ? tally_no_memory(err) : 0;
}
