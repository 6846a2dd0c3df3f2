/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "formula/expr.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 200
#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.:@?"

/* From the loosest to the tightest. */
static const char *const operators[] = { "|", "^", "&", "<>", "+-", "*/%" };

static const struct {
	const char *name;
	enum tally_op op;
} functions[] = {
	{ "min", TALLY_OP_MIN },
	{ "max", TALLY_OP_MAX },
	{ "d_ratio", TALLY_OP_D_RATIO },
	{ "has_event", TALLY_OP_HAS_EVENT },
	{ "source_count", TALLY_OP_SOURCE_COUNT },
	{ "strcmp_cpuid_str", TALLY_OP_CPUID },
};

/* Each parse_*() gives the index of its node, or -errno. */
struct parser {
	const char *at; /* never at a blank */
	unsigned depth;
	struct tally_expr *expr;
	struct tally_err *err;
};

static void skip(struct parser *parser, size_t length)
{
	parser->at += length + strspn(parser->at + length, " \t\n");
}

static size_t name_length(const char *text)
{
	size_t length = strspn(text, NAME_CHARACTERS);

	while (text[length] == '\\' && text[length + 1])
		length += 2 + strspn(text + length + 2, NAME_CHARACTERS);
	return length;
}

/* 0 for a name that starts with digits, such as 0x410fd490. */
static size_t number_length(const char *text)
{
	size_t length = strspn(text, DIGITS ".");

	if (length > 0 && text[length] == 'e') {
		size_t sign = text[length + 1] == '-', digits = strspn(text + length + 1 + sign, DIGITS);

		length += digits ? 1 + sign + digits : 0;
	}
	return length >= name_length(text) ? length : 0;
}

static bool take(struct parser *parser, const char *token)
{
	size_t length = strlen(token);

	if (!tally_starts_with(parser->at, token) || (length > 1 && name_length(parser->at) != length))
		return false;
	skip(parser, length);
	return true;
}

static MUST_CHECK int expected(const struct parser *parser, const char *what)
{
	if (!*parser->at)
		return tally_fail(parser->err, -EINVAL, "expected %s at the end", what);
	return tally_fail(parser->err, -EINVAL, "expected %s at '%.30s'", what, parser->at);
}

/* Takes over node.name, and passes on the failure of an argument. */
static MUST_CHECK int add(struct parser *parser, struct tally_node node)
{
	int rc = TALLY_MIN(node.args[0], TALLY_MIN(node.args[1], node.args[2]));

	if (rc >= 0 && parser->expr->nodes.n == TALLY_MAX_EXPR_NODES)
		rc = tally_fail(parser->err, -E2BIG, "the expression has over %d terms",
				TALLY_MAX_EXPR_NODES);
	if (rc >= 0 && tally_list_push(&parser->expr->nodes, node) < 0)
		rc = tally_no_memory(parser->err);
	if (rc < 0)
		free(node.name);
	return rc < 0 ? rc : (int)parser->expr->nodes.n - 1;
}

static MUST_CHECK int parse_name(struct parser *parser, enum tally_op op)
{
	size_t length = name_length(parser->at), kept = 0;

	if (length == 0)
		return expected(parser, op == TALLY_OP_NAME ? "a name, a number or '('" : "a name");

	char *name = calloc(1, length + 1);

	if (!name)
		return tally_no_memory(parser->err);
	for (const char *at = parser->at; at < parser->at + length; at++)
		name[kept++] = (char)(*at == '\\' ? *++at : *at == '@' ? '/' : *at);
	skip(parser, length);
	return add(parser, (struct tally_node){ .op = (int)op, .name = name });
}

static MUST_CHECK int parse_number(struct parser *parser, size_t length)
{
	struct tally_node node = { .op = TALLY_OP_NUMBER };
	char text[64] = "";

	if (length >= sizeof(text) || tally_parse_double(memcpy(text, parser->at, length), &node.number) < 0)
		return expected(parser, "a number");
	skip(parser, length);
	return add(parser, node);
}

static MUST_CHECK int parse_choice(struct parser *parser);

static MUST_CHECK int close_bracket(struct parser *parser, int node)
{
	return node < 0 || take(parser, ")") ? node : expected(parser, "')'");
}

static MUST_CHECK int parse_call(struct parser *parser, enum tally_op op)
{
	if (!take(parser, "("))
		return expected(parser, "'('");
	if (op < TALLY_OP_IF)
		return close_bracket(parser, parse_name(parser, op));

	int first = parse_choice(parser);

	if (first < 0)
		return first;

	int second = take(parser, ",") ? parse_choice(parser) : expected(parser, "','");

	return close_bracket(parser, add(parser, (struct tally_node){ (int)op, .args = { first, second } }));
}

static MUST_CHECK int parse_term(struct parser *parser)
{
	if (take(parser, "("))
		return close_bracket(parser, parse_choice(parser));
	if (take(parser, "#"))
		return parse_name(parser, TALLY_OP_LITERAL);
	if (take(parser, "NaN"))
		return add(parser, (struct tally_node){ TALLY_OP_NUMBER, .number = NAN });
	for (size_t i = 0; i < TALLY_COUNT_OF(functions); i++)
		if (take(parser, functions[i].name))
			return parse_call(parser, functions[i].op);

	size_t length = number_length(parser->at);

	return length ? parse_number(parser, length) : parse_name(parser, TALLY_OP_NAME);
}

static MUST_CHECK int parse_signed(struct parser *parser)
{
	bool negative = false;

	while (take(parser, "-"))
		negative = !negative;

	int term = parse_term(parser);

	if (term < 0 || !negative)
		return term;

	int zero = add(parser, (struct tally_node){ .op = TALLY_OP_NUMBER });

	return add(parser, (struct tally_node){ '-', .args = { zero, term } });
}

static MUST_CHECK int parse_operators(struct parser *parser, size_t level)
{
	if (level == TALLY_COUNT_OF(operators))
		return parse_signed(parser);

	int left = parse_operators(parser, level + 1);

	while (left >= 0 && *parser->at && strchr(operators[level], *parser->at)) {
		struct tally_node node = { (unsigned char)*parser->at, .args = { left } };

		skip(parser, 1);
		node.args[1] = parse_operators(parser, level + 1);
		left = add(parser, node);
	}
	return left;
}

/* VALUE, or VALUE if CONDITION else CHOICE. */
static MUST_CHECK int parse_choice(struct parser *parser)
{
	if (++parser->depth > MAX_DEPTH)
		return tally_fail(parser->err, -E2BIG, "the expression is nested over %d deep", MAX_DEPTH);

	int value = parse_operators(parser, 0);

	if (value >= 0 && take(parser, "if")) {
		int condition = parse_operators(parser, 0);

		if (condition < 0)
			return condition;

		int other = take(parser, "else") ? parse_choice(parser) : expected(parser, "'else'");

		value = add(parser, (struct tally_node){ TALLY_OP_IF, .args = { condition, value, other } });
	}
	parser->depth--;
	return value;
}

int tally_expr_parse(const char *text, struct tally_expr *out, struct tally_err *err)
{
	struct parser parser = { .at = text, .expr = out, .err = err };

	*out = (struct tally_expr){ 0 };
	skip(&parser, 0);

	int root = parse_choice(&parser);

	if (root < 0)
		return root;
	return *parser.at ? expected(&parser, "an operator") : 0;
}

void tally_expr_free(struct tally_expr *expr)
{
	for (size_t i = 0; i < expr->nodes.n; i++)
		free(expr->nodes.items[i].name);
	free(expr->nodes.items);
	*expr = (struct tally_expr){ 0 };
}

static double apply(int op, double a, double b)
{
	/* Either side can settle these alone. */
	if (op == '|' && (fabs(a) > 0 || fabs(b) > 0))
		return 1;
	if (op == '&' && (a == 0 || b == 0))
		return 0;
	if (isnan(a) || isnan(b))
		return NAN;
	switch (op) {
	case '|':
	case '&':
		return op == '&';
	case '^':
		return (a == 0) != (b == 0);
	case '<':
		return a < b;
	case '>':
		return a > b;
	case '+':
		return a + b;
	case '-':
		return a - b;
	case '*':
		return a * b;
	case '%':
		return fmod(trunc(a), trunc(b));
	case TALLY_OP_MIN:
		return fmin(a, b);
	case TALLY_OP_MAX:
		return fmax(a, b);
	default:
		return op == TALLY_OP_D_RATIO && b == 0 ? 0 : a / b;
	}
}

static struct tally_quantity value_of(const struct tally_node *nodes, int index, tally_lookup_fn *lookup,
				      const void *data)
{
	const struct tally_node *node = &nodes[index];

	if (node->op < TALLY_OP_IF)
		return node->name ? lookup(data, node) : (struct tally_quantity){ node->number, false };

	bool chooses = node->op == TALLY_OP_IF;
	struct tally_quantity a = value_of(nodes, node->args[0], lookup, data);
	struct tally_quantity b = value_of(nodes, node->args[chooses && a.value == 0 ? 2 : 1], lookup, data);
	double value = !chooses ? apply(node->op, a.value, b.value) : isnan(a.value) ? a.value : b.value;

	return (struct tally_quantity){ isfinite(value) ? value : (double)NAN, a.estimated || b.estimated };
}

struct tally_quantity tally_expr_value(const struct tally_expr *expr, tally_lookup_fn *lookup,
				       const void *data)
{
	return value_of(expr->nodes.items, (int)expr->nodes.n - 1, lookup, data);
}

static void visit_needed(const struct tally_node *nodes, int index, tally_lookup_fn *lookup,
			 void (*visit)(const void *data, const struct tally_node *node), const void *data)
{
	const struct tally_node *node = &nodes[index];

	if (node->op < TALLY_OP_IF) {
		if (node->name)
			visit(data, node);
		return;
	}

	double condition =
		node->op == TALLY_OP_IF ? value_of(nodes, node->args[0], lookup, data).value : (double)NAN;

	for (int i = 0; i < (node->op == TALLY_OP_IF ? 3 : 2); i++)
		if (isnan(condition) || i == (condition == 0 ? 2 : 1))
			visit_needed(nodes, node->args[i], lookup, visit, data);
}

void tally_expr_each_needed(const struct tally_expr *expr, tally_lookup_fn *lookup,
			    void (*visit)(const void *data, const struct tally_node *node), const void *data)
{
	visit_needed(expr->nodes.items, (int)expr->nodes.n - 1, lookup, visit, data);
}
