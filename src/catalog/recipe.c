/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "catalog/recipe.h"

#include "base/suggest.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC "pmtally-recipe"
#define VERSION "1"
#define BLANKS " \t"
#define MOST_COUNTERS 64
#define MOST_WEIGHT 1e15
#define MOST_METRIC_NAME 64

struct parser {
	struct tally_recipe *recipe;
	struct tally_err *err;
	char *rest; /* of the line */
	bool has_source;
};

#define bad(parser, ...) tally_fail((parser)->err, -EINVAL, __VA_ARGS__)

/* "" at the end of the line. */
static char *next_word(struct parser *parser)
{
	char *word = parser->rest + strspn(parser->rest, BLANKS);

	parser->rest = word + strcspn(word, BLANKS);
	if (*parser->rest)
		*parser->rest++ = '\0';
	return word;
}

static bool is(const char *word, const char *keyword)
{
	return strcasecmp(word, keyword) == 0;
}

static MUST_CHECK int stored(struct parser *parser, int rc)
{
	return rc < 0 ? tally_no_memory(parser->err) : 0;
}

static int parse_family(struct parser *parser)
{
	parser->recipe->family = tally_trim(parser->rest);
	return 0;
}

static int parse_source(struct parser *parser)
{
	parser->has_source |= *next_word(parser) != '\0';
	return 0;
}

static int parse_match(struct parser *parser)
{
	static const char *const kinds[] = { "cpu", "libpfm4", "pmu", "any" };
	const char *kind = next_word(parser);
	struct tally_recipe_match match = { .kind = TALLY_MATCH_CPU, .glob = next_word(parser) };

	while (match.kind < TALLY_MATCH_ANY && !is(kind, kinds[match.kind]))
		match.kind++;
	if (!is(kind, kinds[match.kind]) || (match.kind == TALLY_MATCH_ANY) != !*match.glob)
		return bad(parser, "write \"match any\", or \"match cpu\", \"match libpfm4\" or \"match "
				   "pmu\" and globs");
	do {
		if (tally_list_push(&parser->recipe->matches, match) < 0)
			return tally_no_memory(parser->err);
	} while (*(match.glob = next_word(parser)));
	return 0;
}

static int parse_section(struct parser *parser)
{
	if (!*tally_trim(parser->rest))
		return bad(parser, "section takes the names that a config's section may have for this CPU");
	for (const char *name; *(name = next_word(parser));)
		if (tally_list_push(&parser->recipe->sections, name) < 0)
			return tally_no_memory(parser->err);
	return 0;
}

static int parse_counters(struct parser *parser)
{
	uint64_t n;

	if (tally_parse_u64(tally_trim(parser->rest), &n) < 0 || n == 0 || n > MOST_COUNTERS)
		return bad(parser, "counters takes a number from 1 to %d", MOST_COUNTERS);
	parser->recipe->counters = (unsigned)n;
	return 0;
}

static int parse_constraint(struct parser *parser)
{
	/* In the order of enum tally_quirk. */
	static const char *const quirks[] = { "pair",	 "filter",	"ldlat",
					      "offcore", "smt-erratum", "user-erratum" };
	struct tally_constraint constraint = { .pmu = next_word(parser) };
	const char *what = next_word(parser);
	struct tally_cpuset counters;

	for (size_t i = 0; i < TALLY_COUNT_OF(quirks); i++)
		constraint.quirks |= is(what, quirks[i]) ? 1U << i : 0;
	if (tally_cpuset_parse(what, &counters, NULL) == 0 && tally_cpuset_last(&counters) < 32)
		constraint.barred = ~(uint32_t)counters.words[0];
	if (!*tally_trim(parser->rest) || !(constraint.quirks || constraint.barred))
		return bad(parser, "write \"constraint PMU COUNTERS EVENT...\", with counters such as 0-3, "
				   "or with pair, filter, ldlat, offcore, smt-erratum or user-erratum");
	while (*(constraint.event = next_word(parser)))
		if (tally_list_push(&parser->recipe->constraints, constraint) < 0)
			return tally_no_memory(parser->err);
	return 0;
}

static int parse_event(struct parser *parser)
{
	struct tally_term event = { .label = next_word(parser) };
	const char *option;

	event.event = next_word(parser);
	event.fixed_counter = is(option = next_word(parser), "fixed");
	if (!*event.event || (*option && !event.fixed_counter) || *next_word(parser))
		return bad(parser,
			   "write \"event NAME SPELLING\", then \"fixed\" if it has a counter of its own");
	return stored(parser, tally_list_push(&parser->recipe->events, event));
}

static bool is_portable_name(const char *name)
{
	static const char *const trees[] = { "cpu.", "memory.", "energy." };

	for (size_t i = 0; i < TALLY_COUNT_OF(trees); i++) {
		if (strncasecmp(name, trees[i], strlen(trees[i])) != 0)
			continue;

		const char *leaf = name + strlen(trees[i]);

		return strlen(name) <= MOST_METRIC_NAME && *leaf && !strchr("0123456789_", *leaf) &&
		       !leaf[strspn(leaf, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
	}
	return false;
}

static int parse_metric(struct parser *parser)
{
	static const char *const units[] = { "count", "byte", "nanosec", "microjoule" };
	char *name = next_word(parser);
	const char *unit = next_word(parser);
	struct tally_named metric = { .name = name,
				      .description = tally_make_printable(tally_trim(parser->rest)) };

	if (!is_portable_name(name))
		return bad(parser,
			   "\"%.80s\" is not a metric's name; write cpu.NAME, memory.NAME or energy.NAME",
			   name);
	for (char *at = name; *at; at++)
		*at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
	for (size_t i = 0; i < TALLY_COUNT_OF(units); i++)
		if (is(unit, units[i]))
			metric.unit = units[i];
	if (!metric.unit || !*metric.description)
		return bad(parser,
			   "after the name, write count, byte, nanosec or microjoule, then a description");
	/* The agent protects energy readings by their name. */
	if (tally_starts_with(name, "energy.") != is(unit, "microjoule"))
		return bad(parser, "energy.* metrics, and only they, are in microjoule");
	return stored(parser, tally_list_push(&parser->recipe->metrics, metric));
}

/* Up to the word "or" or the end of the line. Whether more follows, or -errno. */
static MUST_CHECK int parse_picks(struct parser *parser, struct tally_suggestion *suggestion)
{
	char *word;

	while (*(word = next_word(parser)) && !is(word, "or")) {
		struct tally_pick pick = { word, word };
		size_t length = strcspn(word, "=:/");

		if (word[length] == '=') {
			word[length] = '\0';
			pick.event = word + length + 1;
		}
		if (!*pick.name || !*pick.event)
			return bad(parser, "write NAME=EVENT with no blanks");
		if (tally_list_push(&suggestion->picks, pick) < 0)
			return tally_no_memory(parser->err);
	}
	if (suggestion->picks.n == 0 || suggestion->picks.n > TALLY_MAX_TERMS)
		return bad(parser, "list from 1 to %d events", TALLY_MAX_TERMS);
	return *word != '\0';
}

static MUST_CHECK int add_suggestions(struct parser *parser, struct tally_suggestion kind)
{
	__auto_type list = &parser->recipe->suggestions;
	int rc;

	do {
		rc = stored(parser, tally_list_push(list, kind))
			     ?: parse_picks(parser, &list->items[list->n - 1]);
		kind.fallback = true;
	} while (rc > 0);
	return rc;
}

static int parse_hpc(struct parser *parser)
{
	return add_suggestions(parser, (struct tally_suggestion){ .essential = true, .hpc = true });
}

static int parse_essential(struct parser *parser)
{
	return add_suggestions(parser, (struct tally_suggestion){ .essential = true });
}

static int parse_default(struct parser *parser)
{
	return add_suggestions(parser, (struct tally_suggestion){ 0 });
}

/* [WEIGHT *] EVENT */
static int parse_term(struct parser *parser, char *word, double sign, struct tally_term *out)
{
	const struct tally_recipe *recipe = parser->recipe;
	double weight = 1;

	if (*word && strchr("0123456789.", *word)) {
		if (tally_parse_double(word, &weight) < 0 || weight > MOST_WEIGHT ||
		    !is(next_word(parser), "*"))
			return bad(parser, "at \"%.80s\": write a weight as in 0.5 * EVENT, with the blanks",
				   word);
		word = next_word(parser);
	}
	if (!*word || strchr("+-*/()", *word))
		return bad(parser, "an event is missing; a formula is a sum, as in A + 2 * B - C");
	*out = (struct tally_term){ .event = word };
	for (size_t i = 0; i < recipe->events.n; i++)
		if (is(word, recipe->events.items[i].label))
			*out = recipe->events.items[i];
	out->weight = sign * weight;
	return 0;
}

static MUST_CHECK int parse_sum(struct parser *parser, struct tally_definition *definition)
{
	char *note = strcasestr(parser->rest, "note:");

	if (note && (note == parser->rest || strchr(BLANKS, note[-1]))) {
		definition->note = tally_trim(note + strlen("note:"));
		*note = '\0';
	}

	char *word = next_word(parser);

	if (is(word, "none:")) {
		definition->refusal = tally_trim(parser->rest);
		return *definition->refusal ? 0 : bad(parser, "give the reason after none:");
	}
	for (const char *sign = "+"; *sign; sign = next_word(parser), word = next_word(parser)) {
		struct tally_term term;

		if (!is(sign, "+") && !is(sign, "-"))
			return bad(parser, "\"%.80s\" is not + or -; a formula is a sum, as in A + 2 * B - C",
				   sign);
		if (definition->terms.n == TALLY_MAX_TERMS)
			return bad(parser, "more than %d terms, the limit", TALLY_MAX_TERMS);

		int rc = parse_term(parser, word, *sign == '+' ? 1 : -1, &term);

		if (rc < 0 || (rc = stored(parser, tally_list_push(&definition->terms, term))) < 0)
			return rc;
	}
	return 0;
}

static MUST_CHECK int parse_definition(struct parser *parser, const char *name)
{
	const struct tally_named *preset = tally_preset_find(name);
	struct tally_definition definition = { .name = preset ? preset->name : name };

	if (!preset && !is_portable_name(name))
		return bad(parser,
			   "\"%.80s\" is neither a PAPI preset nor cpu.NAME, memory.NAME or energy.NAME",
			   name);

	tally_definitions *list = &parser->recipe->definitions;

	return stored(parser, tally_list_push(list, definition))
		       ?: parse_sum(parser, &list->items[list->n - 1]);
}

static const struct {
	const char *keyword;
	int (*parse)(struct parser *parser);
} statements[] = {
	{ "family", parse_family },	  { "source", parse_source },	{ "match", parse_match },
	{ "counters", parse_counters },	  { "event", parse_event },	{ "metric", parse_metric },
	{ "essential", parse_essential }, { "default", parse_default }, { "constraint", parse_constraint },
	{ "section", parse_section },	  { "hpc", parse_hpc },
};

static MUST_CHECK int parse_statement(struct parser *parser)
{
	const char *first = next_word(parser);
	struct tally_suggest suggest = { .wrong = first };

	for (size_t i = 0; i < TALLY_COUNT_OF(statements); i++)
		if (is(first, statements[i].keyword))
			return statements[i].parse(parser);
	if (is(next_word(parser), "="))
		return parse_definition(parser, first);
	for (size_t i = 0; i < TALLY_COUNT_OF(statements); i++)
		tally_suggest_offer(&suggest, statements[i].keyword);
	tally_err_set(parser->err, -EINVAL, "\"%.80s\" is not a keyword, and no \" = \" follows it", first);
	tally_suggest_append(&suggest, parser->err);
	return -EINVAL;
}

/* Takes off "if CONDITION:" at the start of a line. Whether the line applies, or -EINVAL. */
static int parse_condition(struct parser *parser, unsigned conditions)
{
	if (strncasecmp(parser->rest, "if", 2) != 0 || !parser->rest[2] || !strchr(BLANKS, parser->rest[2]))
		return true;
	next_word(parser);

	const char *word = next_word(parser);

	if (!is(word, "no-smt:") && !is(word, "no-pmu:"))
		return bad(parser, "write \"if no-smt:\" or \"if no-pmu:\"");
	return (conditions & (is(word, "no-smt:") ? TALLY_IF_NO_SMT : TALLY_IF_NO_PMU)) != 0;
}

static MUST_CHECK int parse_line(struct parser *parser, unsigned conditions)
{
	int applies = parse_condition(parser, conditions);

	if (applies != 0)
		return applies < 0 ? applies : parse_statement(parser);

	/* A line for other machines is still checked, so that an error shows on any of them. */
	struct tally_recipe scratch = { 0 };
	struct parser trial = { .recipe = &scratch, .err = parser->err, .rest = parser->rest };
	int rc = parse_statement(&trial);

	tally_recipe_free(&scratch);
	return rc;
}

static int parse_version(struct parser *parser)
{
	if (!is(next_word(parser), MAGIC))
		return bad(parser, "a recipe starts with \"" MAGIC " " VERSION "\"");

	const char *version = tally_trim(parser->rest);

	if (!is(version, VERSION))
		return bad(parser, "the format is version \"%.20s\", and this pmtally reads version " VERSION,
			   version);
	return 0;
}

static MUST_CHECK int parse_lines(struct parser *parser, const char *origin, unsigned conditions)
{
	struct tally_err *err = parser->err;
	unsigned number = 0;
	bool started = false;

	for (char *rest = parser->recipe->text, *line; (line = tally_next_line(&rest));) {
		number++;
		parser->rest = tally_trim(strsep(&line, "#"));
		if (!*parser->rest)
			continue;

		int rc = started ? parse_line(parser, conditions) : parse_version(parser);

		if (rc < 0)
			return tally_fail(err, rc, "%s:%u: %s", origin, number, err->text);
		started = true;
	}
	if (!parser->recipe->family || !parser->has_source || parser->recipe->matches.n == 0)
		return bad(parser, "%s: a recipe needs a \"family\", a \"source\" and a \"match\" line",
			   origin);
	return 0;
}

int tally_recipe_parse(const char *origin, const char *text, unsigned conditions, struct tally_recipe *out,
		       struct tally_err *err)
{
	struct tally_err unwanted;
	struct parser parser = { .recipe = out, .err = err ? err : &unwanted };

	*out = (struct tally_recipe){ .text = strdup(text) };

	int rc = out->text ? parse_lines(&parser, origin, conditions) : tally_no_memory(err);

	if (rc < 0)
		tally_recipe_free(out);
	return rc;
}

void tally_recipe_free(struct tally_recipe *recipe)
{
	for (size_t i = 0; i < recipe->suggestions.n; i++)
		free(recipe->suggestions.items[i].picks.items);
	free(recipe->suggestions.items);
	tally_definitions_free(&recipe->definitions);
	free(recipe->metrics.items);
	free(recipe->events.items);
	free(recipe->constraints.items);
	free(recipe->sections.items);
	free(recipe->matches.items);
	free(recipe->text);
	*recipe = (struct tally_recipe){ 0 };
}
