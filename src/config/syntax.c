/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/syntax.h"

#include "base/suggest.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const char *const section_names[] = { "dynamic", "portable", "cgroup", "settings",
					     "access",	"jobs",	    NULL };
static const enum tally_section_kind section_kinds[] = {
	TALLY_SECTION_DYNAMIC,	TALLY_SECTION_PORTABLE, TALLY_SECTION_CGROUP,
	TALLY_SECTION_SETTINGS, TALLY_SECTION_ACCESS,	TALLY_SECTION_CGROUP,
};

struct parser {
	struct tally_report *report;
	struct tally_syntax *syntax;
	unsigned alternative;
};

#define broken_header(report, at, ...)                                                                       \
	(tally_report((report), TALLY_SYNTAX_ERROR, (at), __VA_ARGS__), TALLY_SECTION_BROKEN)

static enum tally_section_kind cgroup_header(struct tally_report *report, struct tally_section *section)
{
	if (section->names.n != 2)
		return broken_header(report, section->at,
				     "[cgroup] takes one pattern, as in [cgroup \"/slurm/*/job_*\"]");
	tally_list_remove(&section->names, 0);

	const struct tally_word *pattern = &section->names.items[0];

	if (pattern->text[0] != '/' && pattern->text[0] != '*')
		return broken_header(report, pattern->at,
				     "a pattern is a path below the cgroup mount; write \"/%.200s\"",
				     pattern->text);
	return TALLY_SECTION_CGROUP;
}

static enum tally_section_kind derived_header(struct tally_report *report, struct tally_section *section,
					      char *colon)
{
	const struct tally_word *name = &section->names.items[0];

	if (strcasecmp(colon, ":derived") != 0 || colon == name->text || section->names.n > 1 ||
	    strlen(name->text) > TALLY_MAX_EVENT_NAME)
		return broken_header(report, name->at,
				     "a header with a colon names a derived event; write [NAME:derived]");
	*colon = '\0';
	return TALLY_SECTION_DERIVED;
}

/* Such a typo would otherwise pass for a PMU of some other machine, and its lines be skipped in silence. */
static bool is_misspelt_section(struct tally_report *report, const struct tally_word *name)
{
	struct tally_suggest suggest = { .wrong = name->text };

	for (size_t i = 0; section_names[i]; i++)
		tally_suggest_offer(&suggest, section_names[i]);
	if (suggest.n > 0)
		tally_word_reject(report, name, "a section", section_names);
	return suggest.n > 0;
}

static enum tally_section_kind kind_of(struct tally_report *report, struct tally_section *section)
{
	int first = tally_word_find(&section->names.items[0], section_names);

	if (tally_word_is(&section->names.items[0], "cgroup"))
		return cgroup_header(report, section);
	if (first >= 0 && section->names.n == 1) {
		section->names.n -= section_kinds[first] == TALLY_SECTION_CGROUP;
		return section_kinds[first];
	}
	for (size_t i = 0; i < section->names.n; i++) {
		const struct tally_word *name = &section->names.items[i];
		char *colon = strchr(name->text, ':');

		if (colon)
			return derived_header(report, section, colon);
		if (tally_word_find(name, section_names) >= 0)
			return broken_header(report, name->at, "[%s] cannot share a header; give it its own",
					     name->text);
		if (is_misspelt_section(report, name))
			return TALLY_SECTION_BROKEN;
	}
	return TALLY_SECTION_PMUS;
}

/* Cuts off the closing bracket, which must end the line. */
static bool close_header(struct tally_report *report, const struct tally_words *words)
{
	char *end = words->rest;
	struct tally_words after = *words;
	struct tally_word extra;
	bool quoted = false;

	for (; *end && (quoted || *end != ']'); end++)
		quoted ^= *end == '"';
	tally_words_skip(&after, (size_t)(end - words->rest));
	if (!*end) {
		tally_report(report, TALLY_SYNTAX_ERROR, after.at, "the header does not end; add %s",
			     quoted ? "the closing quote" : "]");
		return false;
	}
	tally_words_skip(&after, 1);
	*end = '\0';
	if (!tally_words_next(&after, "", &extra))
		return true;
	tally_report(report, TALLY_SYNTAX_ERROR, extra.at,
		     "\"%.80s\" follows a header; put it on a line of its own", extra.text);
	return false;
}

static void parse_header(struct parser *parser, struct tally_words *words)
{
	struct tally_report *report = parser->report;
	struct tally_section section = { .kind = TALLY_SECTION_BROKEN, .at = words->at };
	struct tally_word name;

	tally_words_skip(words, 1);
	if (close_header(report, words)) {
		while (tally_words_next(words, ",", &name))
			report->out_of_memory |= tally_list_push(&section.names, name) < 0;
		if (section.names.n == 0)
			return; /* as in pmdaperfevent, the section before [] goes on */
		section.kind = kind_of(report, &section);
	}
	parser->alternative = 0;
	if (tally_report_result(report, tally_list_push(&parser->syntax->sections, section)) < 0)
		free(section.names.items);
}

static void free_entry(struct tally_entry *entry)
{
	free(entry->spelling);
	free(entry->leaf);
}

static void parse_event(struct parser *parser, struct tally_section *section, struct tally_words *words)
{
	struct tally_entry entry = { 0 };

	if (tally_starts_with(words->rest, "||")) {
		if (section->kind != TALLY_SECTION_DERIVED)
			tally_report(parser->report, TALLY_SYNTAX_ERROR, words->at,
				     "|| separates alternatives only under [NAME:derived]; remove it");
		parser->alternative++;
		tally_words_skip(words, 2);
	}

	bool good = tally_syntax_entry(parser->report, section->kind, words, &entry);

	entry.alternative = parser->alternative;
	if (good && tally_report_result(parser->report, tally_list_push(&section->entries, entry)) == 0)
		return;
	/* A sum with a term missing would be a wrong number. */
	if (entry.name.text && section->kind == TALLY_SECTION_DERIVED)
		section->has_errors = true;
	free_entry(&entry);
}

static void parse_line(struct parser *parser, struct tally_words *words)
{
	struct tally_section *section = &parser->syntax->sections.items[parser->syntax->sections.n - 1];

	if (words->rest[0] == '[')
		parse_header(parser, words);
	else if (section->kind == TALLY_SECTION_SETTINGS)
		tally_syntax_setting(parser->report, words, parser->syntax);
	else if (section->kind == TALLY_SECTION_ACCESS)
		tally_syntax_access(parser->report, words);
	else if (section->kind != TALLY_SECTION_BROKEN)
		parse_event(parser, section, words);
}

void tally_syntax_parse(struct tally_report *report, const char *text, struct tally_syntax *out)
{
	struct parser parser = { .report = report, .syntax = out };
	struct tally_section top = { .kind = TALLY_SECTION_TOP };
	unsigned number = 0;

	*out = (struct tally_syntax){ .text = tally_report_allocated(report, strdup(text)) };
	if (tally_report_result(report, tally_list_push(&out->sections, top)) < 0)
		return;
	for (char *rest = out->text, *line; (line = tally_next_line(&rest));) {
		struct tally_words words = tally_words_of(line, ++number);

		parse_line(&parser, &words);
	}
}

void tally_syntax_free(struct tally_syntax *syntax)
{
	for (size_t i = 0; i < syntax->sections.n; i++) {
		struct tally_section *section = &syntax->sections.items[i];

		for (size_t j = 0; j < section->entries.n; j++)
			free_entry(&section->entries.items[j]);
		free(section->entries.items);
		free(section->names.items);
	}
	free(syntax->sections.items);
	free(syntax->text);
}
