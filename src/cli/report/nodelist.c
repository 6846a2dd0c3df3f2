/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/nodelist.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_NAME 255
#define MOST_DIGITS 9
#define SEPARATORS ", \t\r\n"

struct expansion {
	report_nodelist *out;
	char name[LONGEST_NAME + MOST_DIGITS + 1];
	const char *end; /* of the item */
};

/* The number of its digits, or 0. */
static int read_number(const char **at, unsigned long *out)
{
	size_t n = strspn(*at, "0123456789");

	*out = strtoul(*at, NULL, 10);
	*at += n;
	return n <= MOST_DIGITS ? (int)n : 0;
}

/* name[0..length) stands for the text before `at`. */
static MUST_CHECK int expand(struct expansion *expansion, const char *at, size_t length)
{
	for (; *at && !strchr(SEPARATORS "[", *at) && length <= LONGEST_NAME; at++) {
		if (*at == ']')
			return -EINVAL;
		expansion->name[length++] = *at;
	}
	if (length > LONGEST_NAME)
		return -EINVAL;
	if (*at != '[') {
		if (expansion->out->n >= REPORT_MOST_NODES)
			return -E2BIG;

		char *name = strndup(expansion->name, length);

		expansion->end = at;
		if (name && tally_list_push(expansion->out, name) == 0)
			return 0;
		free(name);
		return -ENOMEM;
	}

	const char *close = strchr(at, ']');

	do {
		unsigned long first, last;

		at++;

		int width = read_number(&at, &first);

		last = first;
		if (*at == '-' && (at++, read_number(&at, &last)) == 0)
			return -EINVAL;
		if (!close || width == 0 || last < first || (*at != ',' && at != close))
			return -EINVAL;
		for (; first <= last; first++) {
			int added =
				snprintf(expansion->name + length, MOST_DIGITS + 1, "%0*lu", width, first);
			int rc = expand(expansion, close + 1, length + (size_t)added);

			if (rc < 0)
				return rc;
		}
	} while (at != close);
	return 0;
}

int report_nodelist_parse(const char *text, report_nodelist *out, struct tally_err *err)
{
	struct expansion expansion = { .out = out, .end = text };
	size_t before = out->n;
	int rc = 0;

	for (const char *at; rc == 0 && *(at = expansion.end + strspn(expansion.end, SEPARATORS));)
		rc = expand(&expansion, at, 0);
	if (rc == -E2BIG)
		return tally_fail(err, rc, "'%.200s' names more than %d nodes", text, REPORT_MOST_NODES);
	if (rc == -EINVAL || (rc == 0 && out->n == before))
		return tally_fail(err, -EINVAL, "'%.200s' is not a list of nodes, such as n1,n2 or n[01-16]",
				  text);
	return rc < 0 ? tally_no_memory(err) : 0;
}

void report_nodelist_free(report_nodelist *list)
{
	for (size_t i = 0; i < list->n; i++)
		free(list->items[i]);
	free(list->items);
	*list = (report_nodelist){ 0 };
}
