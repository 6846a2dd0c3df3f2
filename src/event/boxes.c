/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/boxes.h"

#include "base/array.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static bool is_numbered_box(const char *pattern, const char *name)
{
	size_t stem = strlen(pattern) - 1;

	if (strncasecmp(pattern, name, stem) != 0)
		return false;
	name += stem + (name[stem] == '_');
	/* Some Arm PMUs end in their address. */
	return !name[strspn(name, "0123456789")] ||
	       (strlen(name) > 3 && !name[strspn(name, "0123456789abcdef")]);
}

static bool matches(const struct tally_boxes *boxes, const struct tally_pmu *pmu)
{
	if (boxes->all_cores)
		return pmu->class == TALLY_PMU_CORE;
	if (boxes->one_kind)
		return is_numbered_box(boxes->pattern, pmu->name);
	/* The same fields mean something else on a free-running box. */
	if (strstr(pmu->name, "free_running") && !strcasestr(boxes->pattern, "free"))
		return false;
	return fnmatch(boxes->pattern, pmu->name, FNM_CASEFOLD) == 0;
}

const struct tally_pmu *tally_boxes_next(const struct tally_boxes *boxes, const struct tally_pmu *after)
{
	do
		after = tally_machine_next_pmu(boxes->machine, after);
	while (after && !matches(boxes, after));
	return after;
}

static bool try_pattern(struct tally_boxes *boxes, const char *before, const char *name, const char *after,
			bool one_kind)
{
	snprintf(boxes->pattern, sizeof(boxes->pattern), "%s%.128s%s", before, name, after);
	boxes->one_kind = one_kind;
	return tally_boxes_next(boxes, NULL) != NULL;
}

struct tally_boxes tally_boxes_match(const struct tally_machine *machine, const char *name)
{
	static const char *const prefixes[] = { "", "uncore_" };
	struct tally_boxes boxes = { .machine = machine };
	const char *wildcard = strpbrk(name, "*?[");
	bool ends_in_star = wildcard && strcmp(wildcard, "*") == 0;
	bool is_stem =
		*name && !isdigit((unsigned char)name[strlen(name) - 1]); /* as imx8_ddr is of imx8_ddr0 */

	for (size_t i = 0; i < TALLY_COUNT_OF(prefixes); i++)
		if ((ends_in_star && try_pattern(&boxes, prefixes[i], name, "", true)) ||
		    try_pattern(&boxes, prefixes[i], name, "", false) ||
		    (!wildcard && try_pattern(&boxes, prefixes[i], name, "_*", true)) ||
		    (!wildcard && is_stem && try_pattern(&boxes, prefixes[i], name, "*", true)))
			return boxes;
	boxes.all_cores = strcasecmp(name, "cpu") == 0;
	return boxes;
}

bool tally_boxes_pattern(const struct tally_machine *machine, const struct tally_pmu *pmu, char *out,
			 size_t size)
{
	size_t n = 0;

	tally_for_each_pmu (other, machine) {
		if (pmu->class == TALLY_PMU_CORE || !tally_pmu_same_kind(pmu->name, other->name))
			continue;
		if (n++ == 0 && other != pmu)
			return false;
	}
	if (n > 1)
		snprintf(out, size, "%.*s_*", (int)tally_pmu_kind_length(pmu->name), pmu->name);
	else
		snprintf(out, size, "%s", pmu->name);
	return true;
}
