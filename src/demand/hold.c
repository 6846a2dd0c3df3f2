/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "demand/internal.h"
#include "kernel/kernel.h"

struct hold *hold_find(const struct tally_demand *demand, uid_t uid)
{
	for (size_t i = 0; i < demand->holds.n; i++)
		if (demand->holds.items[i].uid == uid)
			return &demand->holds.items[i];
	return NULL;
}

struct hold *hold_find_live(const struct tally_demand *demand, uid_t uid)
{
	struct hold *hold = hold_find(demand, uid);

	return hold && hold_is_live(hold) ? hold : NULL;
}

int hold_get(struct tally_demand *demand, uid_t uid, struct hold **out, struct tally_err *err)
{
	*out = hold_find(demand, uid);
	if (*out)
		return 0;
	if (demand->ondemand->n_holds >= TALLY_MAX_HOLDS && uid != 0)
		return tally_fail(err, -EDQUOT,
				  "the agent has reached its limit of %d pairs of user and enabled event",
				  TALLY_MAX_HOLDS);
	if (tally_list_push(&demand->holds, (struct hold){ .uid = uid }) < 0)
		return tally_no_memory(err);
	demand->ondemand->n_holds++;
	*out = &demand->holds.items[demand->holds.n - 1];
	return 0;
}

void hold_set_zero(struct hold *hold, struct point *zero)
{
	point_ref(zero);
	point_unref(hold->zero);
	hold->zero = zero;
}

uint64_t hold_expiry_ns(const struct tally_ondemand *ondemand, const struct hold *hold)
{
	return hold->lingering ? hold->left_ns + ondemand->settings.auto_enable_s * TALLY_SECOND
			       : TALLY_NEVER;
}

void hold_linger(struct tally_ondemand *ondemand, struct hold *hold)
{
	if (hold->readers > 0)
		return;
	hold->lingering = true;
	hold->left_ns = tally_now_ns(ondemand->ctx);
	ondemand->expire_at_ns = TALLY_MIN(ondemand->expire_at_ns, hold_expiry_ns(ondemand, hold));
}

uint32_t gaps_since(const struct tally_demand *demand, const struct point *zero, uint32_t earlier_gaps)
{
	return demand_gaps(demand) - (zero ? zero->total.gaps : 0) + earlier_gaps;
}

static void expire(struct tally_demand *demand, struct hold *hold)
{
	hold->lingering = false;
	if (hold->stored)
		return;
	hold->untold = RUPTURE_LAPSE;
	hold->earlier_gaps = gaps_since(demand, hold->zero, hold->earlier_gaps) + 1;
}

void holds_expire(struct tally_ondemand *ondemand)
{
	uint64_t now_ns = tally_now_ns(ondemand->ctx);

	ondemand->expire_at_ns = TALLY_NEVER;
	for (size_t d = 0; d < ondemand->demands.n; d++) {
		struct tally_demand *demand = ondemand->demands.items[d];

		for (size_t i = 0; i < demand->holds.n; i++) {
			uint64_t expiry_ns = hold_expiry_ns(ondemand, &demand->holds.items[i]);

			if (expiry_ns <= now_ns)
				expire(demand, &demand->holds.items[i]);
			else
				ondemand->expire_at_ns = TALLY_MIN(ondemand->expire_at_ns, expiry_ns);
		}
	}
	demands_tidy(ondemand);
}
