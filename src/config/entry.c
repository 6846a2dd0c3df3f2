/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The syntax of a line that names an event. */
#include "config/syntax.h"

#include "base/text.h"
#include "event/list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define RAW_PREFIX "RAW:"
#define RAW_OPTION "rawcode="

/* In the order of enum tally_cpu_choice. */
static const char *const placements[] = { "cpu", "cpu_rr", "node", "node_rr", NULL };
static const char *const derived_options[] = { "cpu", "cpu_rr", "node", "node_rr", "perf_scale", NULL };

/* The parameters of POWER's hv_24x7 and hv_gpci events, in the order that pmdaperfevent names them. */
static const char *const parameters[] = {
	"domain",	   "chip", "core", "lpar", "phys_processor_idx", "partition_id", "hw_chip_id",
	"sibling_part_id", NULL,
};
enum {
	DOMAIN = 0,
	LPAR = 3,
	N_PARAMETERS = TALLY_COUNT_OF(parameters) - 1,
	LAST_PHYSICAL_DOMAIN = 2,
};

struct number {
	bool given;
	uint64_t value;
};

struct line {
	struct tally_report *report;
	enum tally_section_kind kind;
	struct tally_entry *entry;
	struct number raw_code, parameters[N_PARAMETERS];
};

#define reject(line, at, ...) (tally_report((line)->report, TALLY_SYNTAX_ERROR, (at), __VA_ARGS__), false)

static bool starts_with_any_case(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static bool set_cpu_choice(struct line *line, const struct tally_word *word, enum tally_cpu_choice cpu_choice)
{
	struct tally_entry *entry = line->entry;

	if (entry->cpu_choice_at.line && line->kind == TALLY_SECTION_DERIVED &&
	    cpu_choice == TALLY_ON_ONE_CPU)
		return reject(line, word->at, "an integer is a CPU number; for a scale, write %.40s.0",
			      word->text);
	if (entry->cpu_choice_at.line)
		return reject(line, word->at, "\"%.80s\" is a second placement; keep one", word->text);
	entry->cpu_choice = cpu_choice;
	entry->cpu_choice_at = word->at;
	return true;
}

static bool parse_scale(struct line *line, const struct tally_word *word)
{
	if (strchr(word->text, ','))
		return reject(line, word->at, "\"%.80s\" is not a scale; use a decimal point, as in 0.5",
			      word->text);
	if (tally_parse_double(word->text, &line->entry->scale) < 0 || line->entry->scale < 0)
		return reject(line, word->at, "\"%.80s\" is not a scale; use 0 or more, as in 0.5 or 6.1e-5",
			      word->text);
	return true;
}

static bool parse_number(struct line *line, const struct tally_word *word)
{
	int rc = tally_parse_u64(word->text, &line->entry->cpu);

	if (rc == 0 && line->entry->cpu < TALLY_MAX_CPUS)
		return set_cpu_choice(line, word, TALLY_ON_ONE_CPU);
	if (rc == -EINVAL && line->kind == TALLY_SECTION_DERIVED)
		return parse_scale(line, word);
	return reject(line, word->at, "\"%.80s\" is not a CPU; use one number from 0 to %d%s", word->text,
		      TALLY_MAX_CPUS - 1,
		      line->kind == TALLY_SECTION_DERIVED ? ", or add .0 to make it a scale" : "");
}

static bool parse_raw_code(struct line *line, const struct tally_word *word)
{
	const char *code = word->text + strlen(RAW_OPTION);

	if (!starts_with_any_case(line->entry->name.text, RAW_PREFIX))
		return reject(line, word->at, "rawcode= needs a name that starts with RAW:; write RAW:%.200s",
			      line->entry->name.text);
	if (!starts_with_any_case(code, "0x") || tally_parse_u64(code, &line->raw_code.value) < 0)
		return reject(line, word->at, "\"%.80s\" is not a raw code; use 0x and up to 16 hex digits",
			      code);
	line->raw_code.given = true;
	return true;
}

static bool parse_parameter(struct line *line, const struct tally_word *word, char *colon)
{
	*colon = '\0';

	int index = tally_word_find(word, parameters);

	if (index < 0) {
		tally_word_reject(line->report, word, "a parameter", parameters);
		return false;
	}
	if (tally_parse_u64(colon + 1, &line->parameters[index].value) < 0)
		return reject(line, word->at, "%s: needs a number, as in %s:0", word->text, word->text);
	line->parameters[index].given = true;
	return true;
}

static bool parse_option(struct line *line, const struct tally_word *word)
{
	bool derived = line->kind == TALLY_SECTION_DERIVED;
	int cpu_choice = tally_word_find(word, placements);
	char *colon = strchr(word->text, ':');

	if (line->kind == TALLY_SECTION_PORTABLE || line->kind == TALLY_SECTION_CGROUP)
		return reject(line, word->at, "\"%.80s\" follows a name; this section takes one name a line",
			      word->text);
	if (cpu_choice >= 0)
		return set_cpu_choice(line, word, (enum tally_cpu_choice)cpu_choice);
	if (word->text[0] && strchr("0123456789+-.", word->text[0]))
		return parse_number(line, word);
	if (starts_with_any_case(word->text, RAW_OPTION))
		return parse_raw_code(line, word);
	if (derived && tally_word_is(word, "perf_scale")) {
		line->entry->perf_scale = true;
		return true;
	}
	if (colon && colon != word->text && (derived || line->kind == TALLY_SECTION_DYNAMIC))
		return parse_parameter(line, word, colon);
	if (line->entry->name.text[strlen(line->entry->name.text) - 1] == ',')
		return reject(line, word->at, "\"%.80s\" follows a comma; put one event on a line",
			      word->text);
	if (colon || tally_word_is(word, "perf_scale"))
		return reject(
			line, word->at,
			"\"%.80s\" is not a placement; put one event on a line, with no blank in it; "
			"parameters such as chip:N belong under [dynamic], and scales under [NAME:derived]",
			word->text);
	tally_word_reject(line->report, word, derived ? "a placement or scale" : "a placement or CPU number",
			  derived ? derived_options : placements);
	return false;
}

/* "pmu.event chip:1" is resolved as pmu/event,chip=1/ and named pmu.event_chip_1. */
static bool apply_parameters(struct line *line, struct tally_buf *name, struct tally_buf *spelling)
{
	const char *typed = line->entry->name.text, *dot = strchr(typed, '.');
	const struct number *domain = &line->parameters[DOMAIN];
	bool physical = domain->given && domain->value <= LAST_PHYSICAL_DOMAIN;

	for (size_t i = 0; i < N_PARAMETERS; i++) {
		const struct number *parameter = &line->parameters[i];
		bool ignored = i == LPAR && physical;

		if (!parameter->given && !ignored)
			continue;
		if (!dot || *typed == '{')
			return reject(line, line->entry->name.at,
				      "parameters need an event written as PMU.EVENT, not \"%.80s\"", typed);
		if (spelling->length == 0)
			tally_buf_printf(spelling, "%.*s/%s", (int)(dot - typed), typed, dot + 1);
		tally_buf_printf(spelling, ",%s=%" PRIu64, parameters[i], ignored ? 0 : parameter->value);
		if (!ignored)
			tally_buf_printf(name, "_%s_%" PRIu64, parameters[i], parameter->value);
	}
	if (spelling->length > 0)
		tally_buf_add(spelling, "/", 1);
	return true;
}

static bool finish(struct line *line)
{
	struct tally_entry *entry = line->entry;
	AUTO_BUF struct tally_buf name = { 0 }, spelling = { 0 };
	bool good = true;

	tally_buf_printf(&name, "%s", entry->name.text);
	if (line->raw_code.given)
		tally_buf_printf(&spelling, "r%" PRIx64, line->raw_code.value);
	else if (starts_with_any_case(entry->name.text, RAW_PREFIX) && line->kind != TALLY_SECTION_DERIVED)
		good = reject(line, entry->name.at, "%.80s has no code; add one, as in rawcode=0x1e",
			      entry->name.text);
	else
		good = apply_parameters(line, &name, &spelling);
	if (spelling.length > 0 || spelling.failed)
		entry->spelling = tally_report_allocated(line->report, tally_buf_take(&spelling));
	entry->leaf = tally_report_allocated(line->report,
					     name.failed ? NULL : tally_metric_leaf(tally_buf_text(&name)));

	return good && entry->leaf;
}

static bool is_letter(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool check_name(struct line *line, const struct tally_words *rest)
{
	const struct tally_word *name = &line->entry->name;
	const char *home = *rest->rest ? tally_syntax_home_of(name) : NULL;

	if (home)
		return reject(line, name->at, "%s is not an event; put this line under [%s]", name->text,
			      home);
	if (strlen(name->text) > TALLY_MAX_EVENT_NAME)
		return reject(line, name->at, "the name is longer than %d bytes, the limit",
			      TALLY_MAX_EVENT_NAME);
	if (name->text[0] && name->text[strlen(name->text) - 1] == ']')
		return reject(line, name->at, "\"%.80s\" is not an event; start a header with [", name->text);
	if (!is_letter(name->text[0]) && !(name->text[0] == '*' && line->kind == TALLY_SECTION_PORTABLE))
		return reject(line, name->at,
			      "\"%.80s\" is not an event, which starts with a letter; start a comment with #",
			      name->text);
	return true;
}

/* perf's {EVENT,EVENT}:MODIFIERS is one word, even with blanks between the braces. */
static void close_up_group(char *text)
{
	char *end = *text == '{' ? strchr(text, '}') : NULL;

	for (char *at = text; end && at < end; at++)
		if (*at == ' ' || *at == '\t')
			*at = ',';
}

static bool check_group(struct line *line)
{
	const struct tally_word *name = &line->entry->name;
	tally_event_list members = { 0 };
	struct tally_err err;
	int rc = tally_report_result(line->report, tally_event_list_parse(name->text, &members, &err));

	if (rc == 0 && members.items[members.n - 1].group != 1)
		rc = tally_fail(&err, -EINVAL, "more follows the group; put one group on a line");
	for (size_t i = 0; rc == 0 && i < members.n; i++)
		if (!is_letter(members.items[i].name[0]))
			rc = tally_fail(&err, -EINVAL,
					"\"%.80s\" is not an event, which starts with a letter",
					members.items[i].name);
	tally_event_list_free(&members);
	if (line->kind != TALLY_SECTION_PMUS && line->kind != TALLY_SECTION_TOP &&
	    line->kind != TALLY_SECTION_DYNAMIC)
		return reject(line, name->at,
			      "a group in braces belongs under [perf] or a PMU's header; here, put one event "
			      "on a line");
	return rc == 0 || reject(line, name->at, "%s", err.text);
}

bool tally_syntax_entry(struct tally_report *report, enum tally_section_kind kind, struct tally_words *words,
			struct tally_entry *out)
{
	struct line line = { .report = report, .kind = kind, .entry = out };
	struct tally_word option;

	*out = (struct tally_entry){ .scale = 1 };
	close_up_group(words->rest);
	if (!tally_words_next(words, "", &out->name) ||
	    !(*out->name.text == '{' ? check_group(&line) : check_name(&line, words)))
		return false;
	while (tally_words_next(words, "", &option))
		if (!parse_option(&line, &option))
			return false;
	return finish(&line);
}

char *tally_metric_leaf(const char *typed)
{
	char *leaf = strdup(typed);

	for (char *at = leaf; at && *at; at++) {
		/* A dot at either end or after another would leave a part of the name empty. */
		bool separates = *at == '.' && at > leaf && at[-1] != '.' && at[1];

		if (!is_letter(*at) && !(*at >= '0' && *at <= '9') && !separates)
			*at = '_';
	}
	return leaf;
}
