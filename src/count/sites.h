/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * The sites for which a counter or a watch keeps something, in arrays that have a slot for each. An uncore
 * counter needs one for each package, not for each CPU. A set only grows, as totals outlive their CPUs.
 */

#include "base/cpuset.h"

#include <stddef.h>

/* All zeros is empty. Release with free(set.list). */
struct site_set {
	size_t n;
	uint32_t *list; /* in rising order; NULL for all from 0 to n - 1 */
};

static inline size_t site_in_slot(const struct site_set *set, size_t slot)
{
	return set->list ? set->list[slot] : slot;
}

/* A site that is not in the set gets the spare slot at the end, which holds zeros. */
static inline size_t slot_of_site(const struct site_set *set, size_t site)
{
	size_t low = 0, high = set->n;

	if (!set->list)
		return site < set->n ? site : set->n;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (set->list[middle] == site)
			return middle;
		if (set->list[middle] < site)
			low = middle + 1;
		else
			high = middle;
	}
	return set->n;
}

#define for_each_site(site, set)                                                                             \
	for (size_t site##_slot = 0, site;                                                                   \
	     site##_slot < (set)->n && ((site) = site_in_slot((set), site##_slot), true); site##_slot++)

/*
 * Makes *out the set with the sites below `limit` added: those in cpus, or all if that is NULL. 1 if that is
 * more than before; otherwise 0 or -ENOMEM, and *out needs no release.
 */
MUST_CHECK int tally_sites_widen(const struct site_set *set, const struct tally_cpuset *cpus, size_t limit,
				 struct site_set *out);
/* A new array for the wider set, with the items of the old one. NULL if memory ran out. */
void *tally_sites_spread(const void *items, size_t item_size, const struct site_set *old,
			 const struct site_set *wider);
