/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "count/sites.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

int tally_sites_widen(const struct site_set *set, const struct tally_cpuset *cpus, size_t limit,
		      struct site_set *out)
{
	struct tally_cpuset both = { 0 };

	*out = (struct site_set){ .n = limit };
	if (!cpus || set->n == limit)
		return set->n < limit;
	tally_for_each_cpu (cpu, cpus)
		if ((size_t)cpu < limit)
			tally_cpuset_add(&both, cpu);
	for_each_site (site, set)
		tally_cpuset_add(&both, (int)site);

	size_t n = tally_cpuset_count(&both);

	if (n == set->n)
		return 0;
	*out = (struct site_set){ .n = n };
	if ((size_t)tally_cpuset_last(&both) == n - 1)
		return 1;
	out->list = calloc(n, sizeof(*out->list));
	if (!out->list)
		return -ENOMEM;
	n = 0;
	tally_for_each_cpu (cpu, &both)
		out->list[n++] = (uint32_t)cpu;
	return 1;
}

void *tally_sites_spread(const void *items, size_t item_size, const struct site_set *old,
			 const struct site_set *wider)
{
	char *spread = calloc(wider->n + 1, item_size);

	for (size_t slot = 0; spread && slot < old->n; slot++)
		memcpy(spread + slot_of_site(wider, site_in_slot(old, slot)) * item_size,
		       (const char *)items + slot * item_size, item_size);
	return spread;
}
