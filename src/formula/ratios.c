/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "formula/ratios.h"

#include "base/text.h"
#include "build-config.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADER "pmtally-ratios"
#define MAX_BYTES ((size_t)256 * 1024)
#define BLANKS " \t"

const char *const tally_unit_names[TALLY_N_UNITS] = {
	"count/s", "byte/s", "watt", "s/s", "ratio", "percent"
};
static const char *const consumers[TALLY_N_CONSUMERS] = { "stat", "top", "pcp" };

struct reader {
	struct tally_ratios *all;
	struct tally_input *input; /* the one that the next lines describe, or: */
	struct tally_ratio *ratio;
	struct tally_err *err;
};

const struct tally_ratio *tally_ratios_find(const struct tally_ratios *ratios, const char *name)
{
	for (size_t i = 0; i < ratios->ratios.n; i++)
		if (strcmp(ratios->ratios.items[i]->name, name) == 0)
			return ratios->ratios.items[i];
	return NULL;
}

const struct tally_input *tally_ratios_input(const struct tally_ratios *ratios, const char *name)
{
	for (size_t i = 0; i < ratios->inputs.n; i++)
		if (strcmp(ratios->inputs.items[i]->name, name) == 0)
			return ratios->inputs.items[i];
	return NULL;
}

static int folded(char character)
{
	return character == '-' ? '_' : tolower((unsigned char)character);
}

static bool is_spelled(const char *a, const char *b)
{
	while (*a && folded(*a) == folded(*b))
		a++, b++;
	return !*a && !*b;
}

const struct tally_input *tally_ratios_alias(const struct tally_ratios *ratios, const char *alias)
{
	for (size_t i = 0; i < ratios->inputs.n; i++)
		for (size_t j = 0; j < ratios->inputs.items[i]->aliases.n; j++)
			if (is_spelled(ratios->inputs.items[i]->aliases.items[j], alias))
				return ratios->inputs.items[i];
	return NULL;
}

bool tally_ratios_is_core_pmu(const struct tally_ratios *ratios, const char *pmu)
{
	for (size_t i = 0; i < ratios->core_pmus.n; i++)
		if (fnmatch(ratios->core_pmus.items[i], pmu, 0) == 0)
			return true;
	return false;
}

static size_t index_of(const char *word, const char *const *words, size_t n)
{
	while (n > 0 && strcmp(words[n - 1], word) != 0)
		n--;
	return n - 1; /* SIZE_MAX if it is not there */
}

static MUST_CHECK int add_words(struct reader *reader, tally_words *words, char *rest)
{
	for (const char *word; (word = strtok_r(rest, BLANKS, &rest));)
		if (tally_list_push(words, word) < 0)
			return tally_no_memory(reader->err);
	return 0;
}

/* Names go into CSV and PCP's name space as they are. */
static MUST_CHECK int check_name(const struct reader *reader, const char *name)
{
	if (!islower((unsigned char)name[0]) || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.")])
		return tally_fail(reader->err, -EINVAL, "'%s' is not a name; use a-z, 0-9, '_' and '.'",
				  name);
	return 0;
}

static MUST_CHECK int start_entry(struct reader *reader, const char *name)
{
	reader->input = NULL;
	reader->ratio = NULL;
	if (tally_ratios_find(reader->all, name) || tally_ratios_input(reader->all, name) ||
	    strcmp(name, TALLY_ELAPSED) == 0)
		return tally_fail(reader->err, -EINVAL, "%s is already defined", name);
	return check_name(reader, name);
}

static MUST_CHECK int read_input(struct reader *reader, char *name)
{
	int rc = start_entry(reader, name);

	if (rc < 0)
		return rc;
	reader->input = calloc(1, sizeof(*reader->input));
	if (!reader->input || tally_list_push(&reader->all->inputs, reader->input) < 0) {
		free(reader->input);
		return tally_no_memory(reader->err);
	}
	reader->input->name = name;
	return strchr(name, '.') ? add_words(reader, &reader->input->events, name) : 0;
}

static MUST_CHECK int need_input(struct reader *reader, const struct tally_input *input)
{
	tally_list_drop(&reader->ratio->inputs, input);
	return tally_list_push(&reader->ratio->inputs, input) < 0 ? tally_no_memory(reader->err) : 0;
}

/* Only what stands above may be named, so no ratio can depend on itself. */
static MUST_CHECK int link_name(struct reader *reader, const struct tally_node *node)
{
	const struct tally_input *input = tally_ratios_input(reader->all, node->name);
	const struct tally_ratio *other = tally_ratios_find(reader->all, node->name);

	if (node->op == TALLY_OP_LITERAL && strcmp(node->name, TALLY_SYSTEM_WIDE) == 0)
		return 0;
	if (node->op != TALLY_OP_NAME)
		return tally_fail(reader->err, -EINVAL, "this file cannot ask the machine about %s",
				  node->name);
	if (input)
		return need_input(reader, input);
	if (strcmp(node->name, TALLY_ELAPSED) == 0)
		return 0;
	if (!other || other == reader->ratio)
		return tally_fail(reader->err, -EINVAL, "no input or ratio above is called %s", node->name);
	reader->ratio->per_package |= other->per_package;
	reader->ratio->n_nodes += other->n_nodes;
	if (reader->ratio->n_nodes > TALLY_MAX_EXPR_NODES)
		return tally_fail(reader->err, -E2BIG, "with the ratios that it names, it has over %d terms",
				  TALLY_MAX_EXPR_NODES);
	for (size_t i = 0; i < other->inputs.n; i++)
		if (need_input(reader, other->inputs.items[i]) < 0)
			return -ENOMEM;
	return 0;
}

static MUST_CHECK int read_ratio(struct reader *reader, char *rest)
{
	const char *name = tally_trim(strsep(&rest, "="));
	int rc = rest ? start_entry(reader, name)
		      : tally_fail(reader->err, -EINVAL, "expected 'ratio NAME = EXPRESSION'");

	if (rc < 0)
		return rc;

	struct tally_ratio *ratio = reader->ratio = calloc(1, sizeof(*ratio));

	if (!ratio || tally_list_push(&reader->all->ratios, ratio) < 0) {
		free(ratio);
		return tally_no_memory(reader->err);
	}
	*ratio = (struct tally_ratio){ .name = name, .label = name, .unit = TALLY_RATIO };
	rc = tally_expr_parse(rest, &ratio->expr, reader->err);
	ratio->n_nodes = ratio->expr.nodes.n;
	for (size_t i = 0; i < ratio->expr.nodes.n && rc >= 0; i++)
		if (ratio->expr.nodes.items[i].name)
			rc = link_name(reader, &ratio->expr.nodes.items[i]);
	return rc < 0 || ratio->inputs.n > 0 ? rc : tally_fail(reader->err, -EINVAL, "%s has no input", name);
}

static MUST_CHECK int read_consumers(struct reader *reader, char *rest)
{
	for (char *name; (name = strtok_r(rest, BLANKS, &rest));) {
		const char *word = strsep(&name, "="), *shown = name ? name : reader->ratio->name;
		size_t consumer = index_of(word, consumers, TALLY_N_CONSUMERS);

		if (consumer == SIZE_MAX)
			return tally_fail(reader->err, -EINVAL, "'%s' is not stat, top or pcp", word);
		if (check_name(reader, shown) < 0)
			return -EINVAL;
		for (size_t i = 0; i < reader->all->ratios.n; i++) {
			const char *taken = reader->all->ratios.items[i]->shown_as[consumer];

			if (taken && strcmp(taken, shown) == 0)
				return tally_fail(reader->err, -EINVAL, "%s already shows a %s", word, shown);
		}
		reader->ratio->shown_as[consumer] = shown;
	}
	return 0;
}

static MUST_CHECK int describe_ratio(struct reader *reader, const char *key, char *rest)
{
	bool is_frequency = strcmp(rest, "hertz") == 0;
	size_t unit = is_frequency ? TALLY_PER_SECOND : index_of(rest, tally_unit_names, TALLY_N_UNITS);

	if (strcmp(key, "unit") == 0)
		reader->ratio->is_frequency = is_frequency;
	if (strcmp(key, "show") == 0)
		return read_consumers(reader, rest);
	if (strcmp(key, "label") == 0)
		reader->ratio->label = rest;
	else if (strcmp(key, "unit") == 0 && unit != SIZE_MAX)
		reader->ratio->unit = (enum tally_unit)unit;
	else if (strcmp(key, "per") == 0 && strcmp(rest, "package") == 0)
		reader->ratio->per_package = true;
	else if (strcmp(key, "help") != 0) /* which is for PCP alone */
		return tally_fail(reader->err, -EINVAL, "a ratio cannot have '%s %s'", key, rest);
	return 0;
}

static MUST_CHECK int describe_input(struct reader *reader, const char *key, char *rest)
{
	if (strcmp(key, "events") == 0)
		return add_words(reader, &reader->input->events, rest);
	if (strcmp(key, "aliases") == 0)
		return add_words(reader, &reader->input->aliases, rest);
	reader->input->is_time = strcmp(rest, "clock") == 0;
	reader->input->software = true;
	if (strcmp(key, "software") != 0 || (!reader->input->is_time && strcmp(rest, "event") != 0))
		return tally_fail(reader->err, -EINVAL, "an input cannot have '%s %s'", key, rest);
	return 0;
}

static MUST_CHECK int read_line(struct reader *reader, char *line, bool is_first)
{
	const char *key = strsep(&line, BLANKS);

	if (!line)
		return tally_fail(reader->err, -EINVAL, "nothing follows '%s'", key);
	line = tally_trim(line);
	if (is_first && (strcmp(key, HEADER) != 0 || strcmp(line, "1") != 0))
		return tally_fail(reader->err, -EINVAL, "expected '" HEADER " 1', the only version known");
	if (is_first)
		return 0;
	if (strcmp(key, "core-pmus") == 0)
		return add_words(reader, &reader->all->core_pmus, line);
	if (strcmp(key, "input") == 0)
		return read_input(reader, line);
	if (strcmp(key, "ratio") == 0)
		return read_ratio(reader, line);
	if (reader->input)
		return describe_input(reader, key, line);
	if (reader->ratio)
		return describe_ratio(reader, key, line);
	return tally_fail(reader->err, -EINVAL, "expected 'input' or 'ratio', not '%s'", key);
}

/* A comment starts with a '#' that is first on its line or stands before a blank: #name is a literal. */
static char *without_comment(char *line)
{
	line = tally_trim(line);
	for (char *at = line; (at = strchr(at, '#')); at++)
		if (at == line || strchr(BLANKS, at[1])) {
			*at = '\0';
			break;
		}
	return tally_trim(line);
}

int tally_ratios_parse(const char *origin, char *text, struct tally_ratios *out, struct tally_err *err)
{
	struct tally_err why;
	struct reader reader = { .all = out, .err = &why };
	unsigned number = 0, n_read = 0;

	*out = (struct tally_ratios){ .text = text };
	for (char *line; (line = tally_next_line(&text));) {
		number++;
		line = without_comment(line);
		if (*line && read_line(&reader, line, n_read++ == 0) < 0) {
			tally_ratios_free(out);
			return tally_fail(err, why.code, "%s:%u: %s", origin, number, why.text);
		}
	}
	if (n_read > 0)
		return 0;
	tally_ratios_free(out);
	return tally_fail(err, -EINVAL, "%s is empty", origin);
}

int tally_ratios_load(const struct tally_ctx *ctx, const char *data_path, struct tally_ratios *out)
{
	*out = (struct tally_ratios){ 0 };
	/* A data path that was set for its recipes alone still leads to the installed file. */
	for (bool is_last = false; !is_last;) {
		char path[PATH_MAX], *text;
		struct tally_err err;

		data_path += strspn(data_path, ":");
		is_last = !*data_path;
		data_path = is_last ? TALLY_DATA_DIR : data_path;
		snprintf(path, sizeof(path), "%.*s/ratios.conf", (int)strcspn(data_path, ":"), data_path);
		data_path += strcspn(data_path, ":");

		int rc = tally_text_load(path, MAX_BYTES, &text, &err);

		if (rc == 0)
			rc = tally_ratios_parse(path, text, out, &err);
		if (rc == 0 || rc == -ENOMEM)
			return rc;
		if (rc != -ENOENT)
			tally_log(ctx, TALLY_LOG_WARNING, "%s; this file is ignored", err.text);
	}
	tally_log(ctx, TALLY_LOG_WARNING, "no ratios are shown; reinstall " TALLY_DATA_DIR "/ratios.conf");
	return 0;
}

void tally_ratios_free(struct tally_ratios *ratios)
{
	for (size_t i = 0; i < ratios->inputs.n; i++) {
		free(ratios->inputs.items[i]->events.items);
		free(ratios->inputs.items[i]->aliases.items);
		free(ratios->inputs.items[i]);
	}
	for (size_t i = 0; i < ratios->ratios.n; i++) {
		tally_expr_free(&ratios->ratios.items[i]->expr);
		free(ratios->ratios.items[i]->inputs.items);
		free(ratios->ratios.items[i]);
	}
	free(ratios->core_pmus.items);
	free(ratios->inputs.items);
	free(ratios->ratios.items);
	free(ratios->text);
	memset(ratios, 0, sizeof(*ratios));
}
