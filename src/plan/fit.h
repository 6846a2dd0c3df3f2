/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "event/event.h"

#define TALLY_MOST_AT_ONCE 256 /* far more counters than any PMU has */

/*
 * Whether some parts of one PMU can be scheduled together and leave `spare` general counters, going by their
 * constraints alone. It stands in for the kernel where that cannot be asked, and errs towards no.
 */
bool tally_parts_fit(const struct tally_part *const *parts, size_t n, unsigned spare, bool watchdog);
