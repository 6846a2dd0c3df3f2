/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A perfevent.conf as written, which is the same on every machine. */

#include "config/words.h"

enum tally_cpu_choice {
	TALLY_ON_EVERY_CPU,
	TALLY_ON_NEXT_CPU,
	TALLY_ON_FIRST_OF_NODES,
	TALLY_ON_NEXT_OF_NODES,
	TALLY_ON_ONE_CPU,
};

/* A line that names an event. */
struct tally_entry {
	struct tally_word name;
	char *spelling; /* what to resolve, if options make it differ from the name */
	char *leaf;

	enum tally_cpu_choice cpu_choice;
	uint64_t cpu; /* for TALLY_ON_ONE_CPU */
	struct tally_position cpu_choice_at;

	/* In a derived event: */
	unsigned alternative;
	double scale;
	bool perf_scale;
};

enum tally_section_kind {
	TALLY_SECTION_TOP, /* the lines before any header */
	TALLY_SECTION_PMUS,
	TALLY_SECTION_DYNAMIC,
	TALLY_SECTION_DERIVED,
	TALLY_SECTION_PORTABLE,
	TALLY_SECTION_CGROUP, /* [jobs] too, which has no names */
	TALLY_SECTION_SETTINGS,
	TALLY_SECTION_ACCESS,
	TALLY_SECTION_BROKEN, /* its header has an error, so its lines are skipped */
};

struct tally_section {
	enum tally_section_kind kind;
	struct tally_position at;
	TALLY_LIST(struct tally_word) names; /* the PMUs, the derived event's name or the cgroup pattern */
	TALLY_LIST(struct tally_entry) entries;
	bool has_errors; /* in the lines of a derived event */
};

struct tally_syntax {
	char *text; /* the words point into it */
	TALLY_LIST(struct tally_section) sections;
	bool excludes_isolated;
	bool sections_chosen; /* the file says "sections first" or "sections all" */
};

/* Also fills in the settings and access rules of the report's config. Release with tally_syntax_free(). */
void tally_syntax_parse(struct tally_report *report, const char *text, struct tally_syntax *out);
void tally_syntax_free(struct tally_syntax *syntax);

/* One line of a section each. The first is false if the line has an error. */
bool tally_syntax_entry(struct tally_report *report, enum tally_section_kind kind, struct tally_words *words,
			struct tally_entry *out);
void tally_syntax_setting(struct tally_report *report, struct tally_words *words,
			  struct tally_syntax *syntax);
void tally_syntax_access(struct tally_report *report, struct tally_words *words);

extern const struct tally_settings tally_default_settings;
/* The section that a line with this first word belongs in, or NULL if it may be an event. */
const char *tally_syntax_home_of(const struct tally_word *word);
