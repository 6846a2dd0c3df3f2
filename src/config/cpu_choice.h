/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "config/syntax.h"

/* Whether the part's PMU covers a package, die or cache, and so decides for itself where it is counted. */
bool tally_part_has_own_cpus(const struct tally_part *part);

/*
 * Narrows an event that has one reference to the CPUs of its entry's placement, keeping off the excluded
 * ones. `turn` is how many events had this round-robin placement before it.
 */
MUST_CHECK int tally_choose_cpus(struct tally_event *event, const struct tally_entry *entry, size_t turn,
				 const struct tally_machine *machine, const struct tally_cpuset *excluded,
				 struct tally_err *err);
