/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/list.h"

#include "base/text.h"
#include "event/native.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"
#define LABEL_KEY "name="

char *tally_next_event_name(char **rest)
{
	char *name = *rest ? *rest + strspn(*rest, SEPARATORS) : NULL, *end = name;
	bool in_terms = false;

	if (!name || !*name)
		return NULL;

	bool is_breakpoint = strncasecmp(name, "mem:", strlen("mem:")) == 0;

	for (; *end && (!strchr(SEPARATORS, *end) || (in_terms && *end == ',')); end++)
		if (*end == '/' &&
		    !(is_breakpoint && end[1] >= '0' && end[1] <= '9')) /* that one gives a length */
			in_terms = !in_terms;
	*rest = *end ? end + 1 : end;
	*end = '\0';
	return name;
}

/* As in perf, `cycles` and `u` give cycles:u, but `cycles:k` and `cpu/cycles/` need no colon. */
static const char *joint(const char *name, const char *modifiers)
{
	static const char letters[] = "ukhIGHpPSD";
	const char *last = name + strlen(name);

	if (!*modifiers || last[-1] == '/')
		return "";
	while (last > name && strchr("ukhpP", last[-1])) /* capitals may be a libpfm4 mask */
		last--;
	return last > name && strchr(":/", last[-1]) && !modifiers[strspn(modifiers, letters)] ? "" : ":";
}

static MUST_CHECK int add_names(char *text, const char *modifiers, struct tally_listed like,
				tally_event_list *list, struct tally_err *err)
{
	for (const char *name; (name = tally_next_event_name(&text));) {
		if (list->n == TALLY_MAX_EVENTS)
			return tally_fail(err, -E2BIG, "more than %d events, the limit", TALLY_MAX_EVENTS);
		if (asprintf(&like.name, "%s%s%s", name, joint(name, modifiers), modifiers) < 0)
			return tally_no_memory(err);
		if (tally_list_push(list, like) < 0) {
			free(like.name);
			return tally_no_memory(err);
		}
	}
	return 0;
}

/* *rest is just past a '{', and moves past the group and its modifiers. */
static MUST_CHECK int add_group(char **rest, tally_event_list *list, struct tally_err *err)
{
	char *members = *rest, *end = members + strcspn(members, "{}");
	struct tally_listed like = { .group = (unsigned)list->n + 1 };
	size_t kept = 0;

	if (*end != '}')
		return tally_fail(err, -EINVAL, *end ? "a group cannot hold another" : "a '{' has no '}'");
	*end++ = '\0';

	char *modifiers = end + (*end == ':');
	size_t length = strcspn(modifiers, SEPARATORS);

	if (length > 0 && modifiers == end)
		return tally_fail(err, -EINVAL, "expected ',' or ':' after '}'");
	*rest = modifiers + length + (modifiers[length] != '\0');
	for (size_t i = 0; i < length; i++) {
		like.is_weak |= modifiers[i] == 'W';
		if (modifiers[i] != 'W')
			modifiers[kept++] = modifiers[i];
	}
	modifiers[kept] = '\0';

	int rc = add_names(members, modifiers, like, list, err);

	return rc == 0 && list->n < like.group ? tally_fail(err, -EINVAL, "a group is empty") : rc;
}

int tally_event_list_parse(const char *text, tally_event_list *list, struct tally_err *err)
{
	char *copy = strdup(text);
	int rc = copy ? 0 : tally_no_memory(err);

	for (char *rest = copy; rc == 0 && rest;) {
		char *plain = strsep(&rest, "{"), *own_name = plain + strlen(plain);

		while (rest && own_name > plain && !strchr(SEPARATORS "}", own_name[-1]))
			own_name--;
		*own_name = '\0'; /* perf's NAME{...} only labels the group */
		rc = strchr(plain, '}') ? tally_fail(err, -EINVAL, "a '}' has no '{'")
					: add_names(plain, "", (struct tally_listed){ 0 }, list, err);
		if (rc == 0 && rest)
			rc = add_group(&rest, list, err);
	}
	free(copy);
	return rc;
}

void tally_event_list_free(tally_event_list *list)
{
	for (size_t i = 0; i < list->n; i++)
		free(list->items[i].name);
	free(list->items);
}

/* Where the term starts, and its length. */
static const char *find_label_term(const char *name, size_t *length)
{
	const char *at = strchr(name, '/');

	while (at && !tally_starts_with(at + 1, LABEL_KEY))
		at = strpbrk(at + 1, ",/");
	if (!at)
		return NULL;

	const char *value = ++at + strlen(LABEL_KEY),
		   *quote = *value == '\'' ? strchr(value + 1, '\'') : NULL;

	*length = (size_t)((quote ? quote + 1 : value + strcspn(value, ",/")) - at);
	return at;
}

const char *tally_event_label(const char *name, size_t *length)
{
	const char *label = find_label_term(name, length);

	if (!label)
		return NULL;
	label += strlen(LABEL_KEY);
	*length -= strlen(LABEL_KEY);
	if (*length >= 2 && *label == '\'' && label[*length - 1] == '\'') {
		*length -= 2;
		label++;
	}
	return *length > 0 ? label : NULL;
}

void tally_event_drop_label(char *name)
{
	size_t length;
	char *term = (char *)find_label_term(name, &length);

	if (term)
		memmove(term, term + length, strlen(term + length) + 1);
}

int tally_events_join(struct tally_event **events, const struct tally_listed *names, size_t n,
		      struct tally_err *err)
{
	AUTO_FREE struct tally_event **joined = tally_array_new(n, sizeof(struct tally_event *));
	int rc = joined ? 0 : tally_no_memory(err);

	for (size_t i = 0; rc == 0 && i < n; i++)
		if (!events[i])
			rc = tally_fail(err, -ENOENT, "its group cannot be counted, since %.200s is refused",
					names[i].name);
	for (size_t i = 0; rc == 0 && i < n; i++)
		if (!(joined[i] = tally_event_in_group(events[i], events, n)))
			rc = tally_no_memory(err);
	for (size_t i = 0; i < n; i++) {
		tally_event_unref(events[i]);
		events[i] = rc == 0 ? joined[i] : NULL;
		if (rc < 0 && joined)
			tally_event_unref(joined[i]);
	}
	return rc;
}
