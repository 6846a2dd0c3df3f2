/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Chooses the counts that go into a ratio, sums each input over some CPUs, and only then divides. */

#include "base/cpuset.h"
#include "formula/ratios.h"

/* An event or a metric that may stand for an input. */
struct tally_operand {
	const struct tally_input *input;
	const void *source;	  /* the caller's */
	double factor;		  /* from the source's unit to the input's */
	unsigned excluded_levels; /* of privilege, in any bits that the caller likes */
	bool divisible;		  /* it may be taken on some of its CPUs only */
	struct tally_cpuset cpus;
	struct tally_cpuset package_cpus; /* for a count of whole packages, all their CPUs; else empty */
};

typedef TALLY_LIST(struct tally_operand) tally_operands;

struct tally_binding {
	const struct tally_ratios *ratios;
	const struct tally_ratio *ratio;
	struct tally_cpuset cpus; /* that every input covers, each CPU once */
	tally_operands operands; /* with the CPUs that are taken of each; release with free(operands.items) */
};

/*
 * Covers as many CPUs as it can at one privilege level, with several operands for an input where each has
 * only some CPUs, as on a hybrid machine. Of equals, the first wins. -ENODATA if they do not make the ratio.
 */
MUST_CHECK int tally_ratio_bind(const struct tally_ratios *ratios, const struct tally_ratio *ratio,
				const tally_operands *offered, struct tally_binding *out);

/* What a ratio is worked out from. */
struct tally_counts {
	/* The source's sum over those CPUs, of which there is at least one. */
	struct tally_quantity (*sum)(const void *data, const void *source, const struct tally_cpuset *cpus);
	const void *data;
	double elapsed_s;
	bool system_wide;
};

/* Over those of the binding's CPUs that are in `over`. */
struct tally_quantity tally_binding_value(const struct tally_binding *binding,
					  const struct tally_counts *counts, const struct tally_cpuset *over);
