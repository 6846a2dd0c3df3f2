/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "catalog/sum.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_DEPTH 32

void tally_definitions_free(tally_definitions *list)
{
	for (size_t i = 0; i < list->n; i++)
		free(list->items[i].terms.items);
	free(list->items);
}

/* constant + the sum of weights[i] * Ni */
struct linear {
	double constant, weights[TALLY_MAX_TERMS];
};

struct machine {
	struct linear stack[MOST_DEPTH];
	size_t depth, n_operands;
};

static bool is_constant(const struct linear *value)
{
	for (size_t i = 0; i < TALLY_MAX_TERMS; i++)
		if (value->weights[i] != 0)
			return false;
	return true;
}

static struct linear combine(const struct linear *a, double times_a, const struct linear *b, double times_b)
{
	struct linear sum = { .constant = a->constant * times_a + b->constant * times_b };

	for (size_t i = 0; i < TALLY_MAX_TERMS; i++)
		sum.weights[i] = a->weights[i] * times_a + b->weights[i] * times_b;
	return sum;
}

static MUST_CHECK int operate(struct machine *machine, char sign)
{
	if (machine->depth < 2)
		return -EINVAL;

	struct linear *b = &machine->stack[--machine->depth], *a = b - 1;

	if (sign == '+' || sign == '-')
		*a = combine(a, 1, b, sign == '+' ? 1 : -1);
	else if (sign == '*' && is_constant(a))
		*a = combine(a, 0, b, a->constant);
	else if (is_constant(b) && (sign == '*' || b->constant != 0))
		*a = combine(a, sign == '*' ? b->constant : 1 / b->constant, b, 0);
	else
		return -EDOM;
	return 0;
}

/* Pushes the operand or number at *at, and moves past it. */
static MUST_CHECK int push(struct machine *machine, const char **at)
{
	bool operand = **at == 'N';
	size_t length = strspn(*at + operand, "0123456789.");
	struct linear value = { 0 };
	char digits[24] = "";
	uint64_t index;

	if (**at == '#') /* the CPU's frequency, for rates */
		return -EDOM;
	if (length >= sizeof(digits) || machine->depth == MOST_DEPTH)
		return -EINVAL;
	memcpy(digits, *at + operand, length);
	*at += operand + length;
	if (operand && tally_parse_u64(digits, &index) == 0 && index < machine->n_operands)
		value.weights[index] = 1;
	else if (operand || tally_parse_double(digits, &value.constant) < 0)
		return -EINVAL;
	machine->stack[machine->depth++] = value;
	return 0;
}

static MUST_CHECK int result(const struct machine *machine, double *weights)
{
	const struct linear *value = &machine->stack[0];

	if (machine->depth != 1)
		return -EINVAL;
	for (size_t i = 0; i < TALLY_MAX_TERMS; i++)
		if (!isfinite(weights[i] = value->weights[i]))
			return -EDOM;
	return value->constant != 0 || is_constant(value) ? -EDOM : 0;
}

int tally_weights_of_postfix(const char *formula, size_t n, double weights[TALLY_MAX_TERMS])
{
	struct machine machine = { .n_operands = TALLY_MIN(n, TALLY_MAX_TERMS) };
	int rc = 0;

	while (rc == 0 && *(formula += strspn(formula, "| ")))
		rc = strchr("+-*/", *formula) ? operate(&machine, *formula++) : push(&machine, &formula);
	return rc < 0 ? rc : result(&machine, weights);
}

static int precedence(char sign)
{
	return sign == '(' ? 0 : sign == '*' || sign == '/' ? 2 : 1;
}

int tally_weights_of_infix(const char *formula, size_t n, double weights[TALLY_MAX_TERMS])
{
	struct machine machine = { .n_operands = TALLY_MIN(n, TALLY_MAX_TERMS) };
	char waiting[MOST_DEPTH];
	size_t n_waiting = 0;

	for (;;) {
		char sign = *(formula += strspn(formula, " "));
		int rc = 0;

		if (!strchr("+-*/()", sign)) {
			if ((rc = push(&machine, &formula)) < 0)
				return rc;
			continue;
		}
		while (sign != '(' && n_waiting > 0 && precedence(waiting[n_waiting - 1]) >= precedence(sign))
			if ((rc = operate(&machine, waiting[--n_waiting])) < 0)
				return rc;
		if (!*formula++)
			return n_waiting > 0 ? -EINVAL : result(&machine, weights);
		if (n_waiting == (sign == ')' ? 0 : MOST_DEPTH))
			return -EINVAL;
		if (sign == ')')
			n_waiting--;
		else
			waiting[n_waiting++] = sign;
	}
}
