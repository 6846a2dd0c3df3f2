/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "demand/internal.h"
#include "demand/saved.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

#define SAVE_RETRY_NS (60 * TALLY_SECOND)

static struct tally_saved_hold saved_hold(const struct tally_demand *demand, const struct hold *hold)
{
	struct tally_saved_hold saved = { TALLY_SAVED_LAPSED, hold->uid, hold->gid, hold->earlier_gaps,
					  demand->name };

	if (hold_is_live(hold)) {
		saved.kind = hold->stored ? TALLY_SAVED_STORED : TALLY_SAVED_FETCHED;
		saved.gaps = gaps_since(demand, hold->zero, hold->earlier_gaps);
	} else if (hold->untold == RUPTURE_RESTART) {
		saved.kind = TALLY_SAVED_FETCHED;
	}
	return saved;
}

static MUST_CHECK int collect(const struct tally_ondemand *ondemand, struct tally_saved *out)
{
	*out = (struct tally_saved){
		.boot_id = ondemand->host.boot_id,
		.auto_enable = { ondemand->settings.auto_enable_s, ondemand->configured.auto_enable_s },
		.multiplex = { ondemand->settings.multiplex, ondemand->configured.multiplex },
	};
	for (size_t d = 0; d < ondemand->demands.n; d++) {
		const struct tally_demand *demand = ondemand->demands.items[d];

		if (demand->native && tally_list_push(&out->natives, demand->name) < 0)
			return -ENOMEM;
		for (size_t i = 0; i < demand->holds.n; i++) {
			const struct hold *hold = &demand->holds.items[i];

			if ((hold_is_live(hold) || hold->untold != RUPTURE_NONE) &&
			    tally_list_push(&out->holds, saved_hold(demand, hold)) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

static MUST_CHECK int write_state(const struct tally_ondemand *ondemand, struct tally_err *err)
{
	struct tally_saved saved;
	int rc = collect(ondemand, &saved) < 0 ? tally_no_memory(err)
					       : tally_saved_store(&saved, ondemand->host.state_file, err);

	tally_saved_free(&saved);
	return rc;
}

void ondemand_save(struct tally_ondemand *ondemand)
{
	int last = ondemand->save_failure.code;

	ondemand->save_at_ns = TALLY_NEVER;
	ondemand->save_failure.code = 0;
	if (!ondemand->host.state_file || write_state(ondemand, &ondemand->save_failure) == 0)
		return;
	ondemand->save_at_ns = tally_now_ns(ondemand->ctx) + SAVE_RETRY_NS;
	if (ondemand->save_failure.code != last)
		tally_log(ondemand->ctx, TALLY_LOG_WARNING,
			  "%s; counting goes on, but enabled events will not survive a restart",
			  ondemand->save_failure.text);
}

/* Fetches' holds come back as lapsed ones, or the end of a long run would pass for all of it. */
static MUST_CHECK int restore_hold(struct tally_ondemand *ondemand, const struct tally_saved_hold *saved,
				   demand_list *to_open, struct tally_err *err)
{
	struct tally_demand *demand;
	struct hold *hold;
	int rc = demand_by_name(ondemand, 0, saved->event, false, &demand, err);

	if (rc < 0 || !demand || (rc = hold_get(demand, saved->uid, &hold, err)) < 0)
		return rc;
	hold->untold = saved->kind == TALLY_SAVED_LAPSED ? RUPTURE_LAPSE : RUPTURE_RESTART;
	hold->earlier_gaps = saved->gaps + (saved->kind != TALLY_SAVED_LAPSED);
	if (saved->kind == TALLY_SAVED_STORED && demand->event) {
		if (demand_list_add(to_open, demand) < 0)
			return tally_no_memory(err);
		hold->stored = true;
		hold->gid = saved->gid;
		hold->began_ns = tally_now_ns(ondemand->ctx);
	}
	return 0;
}

static void restore_setting(uint32_t *value, struct tally_saved_setting saved)
{
	if (saved.configured == *value)
		*value = saved.value;
}

static void unstore(const demand_list *demands)
{
	for (size_t d = 0; d < demands->n; d++)
		for (size_t i = 0; i < demands->items[d]->holds.n; i++)
			demands->items[d]->holds.items[i].stored = false;
}

static MUST_CHECK int restore(struct tally_ondemand *ondemand, const struct tally_saved *saved,
			      struct tally_err *err)
{
	uint32_t multiplex = ondemand->settings.multiplex;
	demand_list to_open = { 0 };
	struct tally_demand *demand;
	struct tally_err why;

	restore_setting(&ondemand->settings.auto_enable_s, saved->auto_enable);
	restore_setting(&multiplex, saved->multiplex);
	ondemand->settings.multiplex = multiplex != 0;
	for (size_t i = 0; i < saved->natives.n; i++)
		if (demand_by_name(ondemand, 0, saved->natives.items[i], true, &demand, &why) < 0)
			tally_log(ondemand->ctx, TALLY_LOG_WARNING, "cannot restore an event: %s", why.text);
	for (size_t i = 0; i < saved->holds.n; i++)
		if (restore_hold(ondemand, &saved->holds.items[i], &to_open, &why) < 0)
			tally_log(ondemand->ctx, TALLY_LOG_WARNING, "cannot enable an event again: %s",
				  why.text);

	int rc = demands_open(ondemand, &to_open, TALLY_FOR_CONFIG, err);

	if (rc < 0)
		unstore(&to_open);
	free(to_open.items);
	ondemand->generation++;
	return rc;
}

int tally_ondemand_restore(struct tally_ondemand *ondemand, struct tally_err *err)
{
	struct tally_saved saved;
	struct tally_err why;

	if (!ondemand->host.state_file)
		return 0;

	int rc = tally_saved_load(ondemand->host.state_file, ondemand->host.boot_id, &saved, &why);

	if (rc == 0 && saved.file.whole_bytes == 0 && ondemand->host.expects_state_file)
		rc = tally_fail(&why, -ENOENT, "%s is missing, or is from another boot",
				ondemand->host.state_file);
	ondemand->save_at_ns = 0; /* also with nothing to save, so that the next run can miss the file */
	ondemand->lost_holds = rc < 0;
	if (rc < 0)
		tally_err_set(err, rc, "%s", why.text);
	if (saved.file.whole_bytes > 0 && restore(ondemand, &saved, &why) < 0)
		rc = tally_fail(err, why.code, "%s", why.text);
	tally_saved_free(&saved);
	return rc;
}
