/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/internal.h"

#include <stdlib.h>
#include <string.h>

/* In a huge request, a group that keeps turning units away is taken as full, which keeps planning linear. */
#define HUGE_REQUEST 64
#define REJECTIONS_WHEN_FULL 3

bool tally_parts_have(const tally_parts *parts, const struct tally_part *part)
{
	for (size_t i = 0; i < parts->n; i++)
		if (parts->items[i] == part)
			return true;
	return false;
}

static struct tally_plan_group *new_group_of(const struct tally_plan *plan, const struct tally_part *part)
{
	for (size_t i = 0; i < plan->groups.n; i++)
		if (!plan->groups.items[i].resident && tally_parts_have(&plan->groups.items[i].parts, part))
			return &plan->groups.items[i];
	return NULL;
}

static bool stands_alone(const struct tally_part *part)
{
	return part->kind == TALLY_KIND_BREAKPOINT || part->encoding.source != TALLY_SOURCE_PERF;
}

/* The kernel lets only a leader be pinned or exclusive, and the group is then so as a whole. */
static bool keeps_to_itself(const struct tally_part *part)
{
	return stands_alone(part) || (part->encoding.flags & (TALLY_PINNED | TALLY_EXCLUSIVE));
}

static MUST_CHECK int add_parts(tally_parts *group, const tally_parts *parts)
{
	if (tally_list_reserve(group, group->n + parts->n) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < parts->n; i++) {
		size_t at = parts->items[i]->leads ? 0 : group->n;

		memmove(group->items + at + 1, group->items + at, (group->n++ - at) * sizeof(*group->items));
		group->items[at] = parts->items[i];
	}
	return 0;
}

static bool can_run(struct tally_plan *plan, size_t index)
{
	const tally_parts *parts = &plan->groups.items[index].parts;

	if (parts->n > 1 && stands_alone(parts->items[0]))
		return false;
	if (plan->kind == TALLY_KIND_SOFTWARE || (plan->kind == TALLY_KIND_FREE && parts->n == 1))
		return parts->n <= TALLY_MAX_GROUP;
	return tally_trial_fits(plan, index, 1, plan->spare);
}

static MUST_CHECK int try_group(struct tally_plan *plan, size_t index, const tally_parts *fresh)
{
	struct tally_plan_group *group = &plan->groups.items[index];
	int rc = add_parts(&group->parts, fresh) < 0 ? -ENOMEM : can_run(plan, index) ? 0 : -ENOSPC;

	group->rejections = rc < 0 ? group->rejections + 1 : 0;
	if (rc < 0)
		tally_pack_undo(plan, fresh);
	return rc;
}

static bool takes_more(const struct tally_plan *plan, const struct tally_plan_group *group)
{
	return !group->resident && !keeps_to_itself(group->parts.items[0]) &&
	       (plan->units.n <= HUGE_REQUEST || group->rejections < REJECTIONS_WHEN_FULL);
}

static MUST_CHECK int pack_fresh(struct tally_plan *plan, const tally_parts *fresh,
				 const struct tally_plan_group *kin)
{
	bool sociable = !keeps_to_itself(fresh->items[0]);
	int rc = -ENOSPC;

	if (kin && sociable) {
		bool kin_leads = kin->parts.items[0]->leads;

		rc = try_group(plan, (size_t)(kin - plan->groups.items), fresh);
		if (rc == -ENOSPC && kin_leads && fresh->items[0]->needs_leader)
			return rc; /* top-down events run nowhere but behind their leader */
	}
	for (size_t i = 0; sociable && rc == -ENOSPC && i < plan->groups.n; i++)
		if (&plan->groups.items[i] != kin && takes_more(plan, &plan->groups.items[i]))
			rc = try_group(plan, i, fresh);
	if (rc != -ENOSPC)
		return rc;
	if (tally_list_push(&plan->groups, (struct tally_plan_group){ 0 }) < 0)
		return -ENOMEM;
	return try_group(plan, plan->groups.n - 1, fresh);
}

int tally_pack_unpacked(const struct tally_plan *plan, const tally_parts *parts, tally_parts *out)
{
	if (tally_list_reserve(out, parts->n) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < parts->n; i++)
		if (!new_group_of(plan, parts->items[i]))
			out->items[out->n++] = parts->items[i];
	return 0;
}

int tally_pack_together(struct tally_plan *plan, const tally_parts *parts)
{
	const struct tally_plan_group *kin = NULL;
	tally_parts fresh = { 0 };

	if (tally_pack_unpacked(plan, parts, &fresh) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < parts->n; i++)
		if (!kin || parts->items[i]->leads)
			kin = new_group_of(plan, parts->items[i]) ?: kin;

	int rc = fresh.n > 0 ? pack_fresh(plan, &fresh, kin) : 0;

	free(fresh.items);
	return rc;
}

int tally_pack_apart(struct tally_plan *plan, const tally_parts *parts)
{
	const struct tally_part *leader = NULL;

	for (size_t i = 0; i < parts->n; i++)
		if (parts->items[i]->leads)
			leader = parts->items[i];
	for (size_t i = 0; i < parts->n; i++) {
		const struct tally_part *pair[] = { parts->items[i], leader };
		int rc = tally_pack_together(
			plan, &(tally_parts){ pair, leader && pair[0]->needs_leader ? 2 : 1, 0 });

		if (rc < 0)
			return rc;
	}
	return 0;
}

void tally_pack_undo(struct tally_plan *plan, const tally_parts *parts)
{
	for (size_t g = plan->groups.n; g-- > 0;) {
		struct tally_plan_group *group = &plan->groups.items[g];

		for (size_t i = 0; i < parts->n && !group->resident; i++)
			tally_list_drop(&group->parts, parts->items[i]);
		if (group->parts.n == 0) {
			free(group->parts.items);
			tally_list_remove(&plan->groups, g);
		}
	}
}
