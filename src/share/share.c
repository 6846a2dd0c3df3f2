/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "catalog/catalog.h"
#include "kernel/kernel.h"
#include "share/internal.h"
#include "share/store.h"

#include <stdlib.h>

int tally_share_new(struct tally_ctx *ctx, struct tally_engine *engine, const struct tally_share_host *host,
		    const struct tally_share_settings *settings, struct tally_share **out)
{
	struct tally_share *share = malloc(sizeof(*share));

	if (!share)
		return -ENOMEM;
	*share = (struct tally_share){
		.ctx = ctx,
		.engine = engine,
		.host = *host,
		.settings = *settings,
		.configured = *settings,
		.expire_at_ns = TALLY_NEVER,
		.save_at_ns = TALLY_NEVER,
	};
	for (const struct tally_named *preset; (preset = tally_preset(share->n_presets));) {
		struct tally_demand *demand;

		share->n_presets++;
		if (demand_add(share, preset->name, preset->name, NULL, &demand) < 0) {
			tally_share_free(share);
			return -ENOMEM;
		}
		demand_resolve(demand);
	}
	*out = share;
	return 0;
}

void tally_share_free(struct tally_share *share)
{
	if (!share)
		return;
	if (share->save_at_ns != TALLY_NEVER)
		share_save(share);
	demands_truncate(share, 0);
	free(share->demands.items);
	for (size_t i = 0; i < share->failures.n; i++)
		free(share->failures.items[i].text);
	free(share->failures.items);
	free(share);
}

static void forget_refusals(struct tally_share *share)
{
	for (size_t i = 0; i < share->demands.n; i++)
		share->demands.items[i]->retry_at_ns = 0;
}

void tally_share_set_auto_enable(struct tally_share *share, uint32_t seconds)
{
	share->settings.auto_enable_s = seconds;
	holds_expire(share);
	share_save(share);
}

void tally_share_set_multiplex(struct tally_share *share, bool multiplex)
{
	share->settings.multiplex = multiplex;
	forget_refusals(share);
	share_save(share);
}

void tally_share_configure(struct tally_share *share, const struct tally_share_settings *settings)
{
	struct tally_share_settings before = share->configured;

	share->configured = *settings;
	share->settings.duty_floor = settings->duty_floor;
	forget_refusals(share);
	if (settings->auto_enable_s != before.auto_enable_s)
		tally_share_set_auto_enable(share, settings->auto_enable_s);
	if (settings->multiplex != before.multiplex)
		tally_share_set_multiplex(share, settings->multiplex);
}

const struct tally_share_settings *tally_share_settings(const struct tally_share *share)
{
	return &share->settings;
}

void tally_share_rebind(struct tally_share *share)
{
	for (size_t i = 0; i < share->demands.n; i++)
		demand_resolve(share->demands.items[i]);
	forget_refusals(share);
	share->generation++;
}

void tally_share_work(struct tally_share *share)
{
	uint64_t now_ns = tally_now_ns(share->ctx);

	if (share->expire_at_ns <= now_ns)
		holds_expire(share);
	if (share->save_at_ns <= now_ns)
		share_save(share);
}

uint64_t tally_share_deadline(const struct tally_share *share)
{
	return TALLY_MIN(share->expire_at_ns, share->save_at_ns);
}

size_t tally_share_size(const struct tally_share *share)
{
	return share->demands.n;
}

struct tally_demand *tally_share_demand(const struct tally_share *share, size_t index)
{
	return share->demands.items[index];
}

uint64_t tally_share_generation(const struct tally_share *share)
{
	return share->generation;
}
