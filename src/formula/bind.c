/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "formula/bind.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_empty(const struct tally_cpuset *cpus)
{
	return tally_cpuset_next(cpus, -1) < 0;
}

/* The CPUs that the operand can cover of those that are open, in *out. Returns how many. */
static size_t reach(const struct tally_binding *binding, const struct tally_operand *operand,
		    const struct tally_cpuset *open, struct tally_cpuset *out)
{
	bool is_wide = binding->ratio->per_package && !is_empty(&operand->package_cpus);
	const struct tally_cpuset *all = is_wide ? &operand->package_cpus : &operand->cpus;

	*out = *all;
	tally_cpuset_intersect(out, open);
	return operand->divisible || tally_cpuset_equal(out, all) ? tally_cpuset_count(out) : 0;
}

/* Takes operands for one input, the widest first, and narrows binding->cpus to those that they cover. */
static MUST_CHECK int cover(struct tally_binding *binding, const struct tally_input *input,
			    const tally_operands *offered, unsigned excluded_levels)
{
	struct tally_cpuset open = binding->cpus, taken;

	for (;;) {
		const struct tally_operand *best = NULL;
		size_t most = 0;

		for (size_t i = 0; i < offered->n; i++) {
			const struct tally_operand *operand = &offered->items[i];

			if (operand->input == input && operand->excluded_levels == excluded_levels &&
			    reach(binding, operand, &open, &taken) > most) {
				best = operand;
				most = tally_cpuset_count(&taken);
			}
		}
		if (!best)
			break;
		if (tally_list_push(&binding->operands, *best) < 0)
			return -ENOMEM;
		reach(binding, best, &open, &taken);
		tally_cpuset_intersect(&binding->operands.items[binding->operands.n - 1].cpus, &taken);
		tally_cpuset_subtract(&open, &taken);
	}
	tally_cpuset_subtract(&binding->cpus, &open);
	return 0;
}

/* One input may lose CPUs that another has taken, so this goes round until none is lost. */
static MUST_CHECK int bind_at(struct tally_binding *binding, const tally_operands *offered,
			      unsigned excluded_levels)
{
	struct tally_cpuset before;

	memset(&binding->cpus, 0xff, sizeof(binding->cpus));
	do {
		before = binding->cpus;
		binding->operands.n = 0;
		for (size_t i = 0; i < binding->ratio->inputs.n; i++)
			if (cover(binding, binding->ratio->inputs.items[i], offered, excluded_levels) < 0)
				return -ENOMEM;
	} while (!tally_cpuset_equal(&before, &binding->cpus));
	return is_empty(&binding->cpus) ? -ENODATA : 0;
}

int tally_ratio_bind(const struct tally_ratios *ratios, const struct tally_ratio *ratio,
		     const tally_operands *offered, struct tally_binding *out)
{
	int rc = -ENODATA;

	*out = (struct tally_binding){ .ratios = ratios, .ratio = ratio };
	for (size_t i = 0; i < offered->n && rc == -ENODATA; i++)
		if (offered->items[i].input == ratio->inputs.items[0])
			rc = bind_at(out, offered, offered->items[i].excluded_levels);
	if (rc < 0) {
		free(out->operands.items);
		out->operands = (tally_operands){ 0 };
	}
	return rc;
}

struct evaluation {
	const struct tally_binding *binding;
	const struct tally_counts *counts;
	const struct tally_cpuset *over;
};

static struct tally_quantity sum_input(const struct evaluation *evaluation, const struct tally_input *input)
{
	const struct tally_counts *counts = evaluation->counts;
	struct tally_quantity total = { 0 };
	bool any = false;

	for (size_t i = 0; i < evaluation->binding->operands.n; i++) {
		const struct tally_operand *operand = &evaluation->binding->operands.items[i];

		if (operand->input != input)
			continue;

		struct tally_cpuset cpus = operand->cpus;

		tally_cpuset_intersect(&cpus, evaluation->over);
		if (is_empty(&cpus))
			continue;

		struct tally_quantity part = counts->sum(counts->data, operand->source, &cpus);

		total.value += part.value * operand->factor;
		total.estimated |= part.estimated;
		any = true;
	}
	return any ? total : (struct tally_quantity){ NAN, false };
}

static struct tally_quantity look_up(const void *data, const struct tally_node *node)
{
	const struct evaluation *evaluation = data;
	const struct tally_ratios *ratios = evaluation->binding->ratios;

	if (node->op == TALLY_OP_LITERAL)
		return (struct tally_quantity){ evaluation->counts->system_wide, false };
	if (strcmp(node->name, TALLY_ELAPSED) == 0)
		return (struct tally_quantity){ evaluation->counts->elapsed_s, false };

	const struct tally_input *input = tally_ratios_input(ratios, node->name);

	return input ? sum_input(evaluation, input)
		     : tally_expr_value(&tally_ratios_find(ratios, node->name)->expr, look_up, data);
}

struct tally_quantity tally_binding_value(const struct tally_binding *binding,
					  const struct tally_counts *counts, const struct tally_cpuset *over)
{
	return tally_expr_value(&binding->ratio->expr, look_up,
				&(struct evaluation){ binding, counts, over });
}
