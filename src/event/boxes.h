/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "machine/machine.h"

/* The PMUs that a name or a wildcard stands for. */
struct tally_boxes {
	const struct tally_machine *machine;
	char pattern[160];
	bool one_kind; /* only PMUs whose box number is all that the wildcard covers */
	bool all_cores;
};

/*
 * "uncore_imc_*", "uncore_imc" and "imc" all stand for uncore_imc_0 to uncore_imc_N, and for no
 * uncore_imc_free_running_N. On a machine with no PMU of that name, "cpu" stands for its core PMUs.
 */
struct tally_boxes tally_boxes_match(const struct tally_machine *machine, const char *name);
const struct tally_pmu *tally_boxes_next(const struct tally_boxes *boxes,
					 const struct tally_pmu *after); /* NULL for the first */

/* The name that stands for all boxes of pmu's kind. False unless pmu is the first of them. */
bool tally_boxes_pattern(const struct tally_machine *machine, const struct tally_pmu *pmu, char *out,
			 size_t size);
