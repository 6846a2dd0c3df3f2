/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "catalog/catalog.h"
#include "demand/internal.h"
#include "demand/store.h"
#include "kernel/kernel.h"

#include <stdlib.h>

int tally_ondemand_new(struct tally_ctx *ctx, struct tally_engine *engine,
		       const struct tally_ondemand_host *host, const struct tally_settings *settings,
		       struct tally_ondemand **out)
{
	struct tally_ondemand *ondemand = malloc(sizeof(*ondemand));

	if (!ondemand)
		return -ENOMEM;
	*ondemand = (struct tally_ondemand){
		.ctx = ctx,
		.engine = engine,
		.host = *host,
		.settings = *settings,
		.configured = *settings,
		.probe_fd = -1,
		.expire_at_ns = TALLY_NEVER,
		.save_at_ns = TALLY_NEVER,
	};
	for (const struct tally_named *preset; (preset = tally_preset(ondemand->n_presets));) {
		struct tally_demand *demand;

		ondemand->n_presets++;
		if (demand_add(ondemand, preset->name, preset->name, NULL, &demand) < 0) {
			tally_ondemand_free(ondemand);
			return -ENOMEM;
		}
		demand_resolve(demand);
	}
	probes_end(ondemand);
	*out = ondemand;
	return 0;
}

void tally_ondemand_free(struct tally_ondemand *ondemand)
{
	if (!ondemand)
		return;
	if (ondemand->save_at_ns != TALLY_NEVER)
		ondemand_save(ondemand);
	probes_end(ondemand);
	demands_truncate(ondemand, 0);
	free(ondemand->demands.items);
	for (size_t i = 0; i < ondemand->failures.n; i++)
		free(ondemand->failures.items[i].text);
	free(ondemand->failures.items);
	free(ondemand);
}

static void forget_refusals(struct tally_ondemand *ondemand)
{
	for (size_t i = 0; i < ondemand->demands.n; i++)
		ondemand->demands.items[i]->retry_at_ns = 0;
}

void tally_ondemand_set_auto_enable(struct tally_ondemand *ondemand, uint32_t seconds)
{
	ondemand->settings.auto_enable_s = seconds;
	holds_expire(ondemand);
	ondemand_save(ondemand);
}

void tally_ondemand_set_multiplex(struct tally_ondemand *ondemand, bool multiplex)
{
	ondemand->settings.multiplex = multiplex;
	forget_refusals(ondemand);
	ondemand_save(ondemand);
}

void tally_ondemand_configure(struct tally_ondemand *ondemand, const struct tally_settings *settings)
{
	struct tally_settings before = ondemand->configured, stored = ondemand->settings;

	ondemand->configured = ondemand->settings = *settings;
	ondemand->settings.auto_enable_s = stored.auto_enable_s;
	ondemand->settings.multiplex = stored.multiplex;
	forget_refusals(ondemand);
	if (settings->auto_enable_s != before.auto_enable_s)
		tally_ondemand_set_auto_enable(ondemand, settings->auto_enable_s);
	if (settings->multiplex != before.multiplex)
		tally_ondemand_set_multiplex(ondemand, settings->multiplex);
}

const struct tally_settings *tally_ondemand_settings(const struct tally_ondemand *ondemand)
{
	return &ondemand->settings;
}

void tally_ondemand_rebind(struct tally_ondemand *ondemand)
{
	for (size_t i = 0; i < ondemand->demands.n; i++)
		demand_resolve(ondemand->demands.items[i]);
	probes_end(ondemand);
	forget_refusals(ondemand);
	ondemand->generation++;
}

void tally_ondemand_work(struct tally_ondemand *ondemand)
{
	uint64_t now_ns = tally_now_ns(ondemand->ctx);

	if (ondemand->expire_at_ns <= now_ns)
		holds_expire(ondemand);
	if (ondemand->save_at_ns <= now_ns)
		ondemand_save(ondemand);
}

uint64_t tally_ondemand_deadline(const struct tally_ondemand *ondemand)
{
	return TALLY_MIN(ondemand->expire_at_ns, ondemand->save_at_ns);
}

unsigned tally_ondemand_count_counters(const struct tally_ondemand *ondemand)
{
	for (size_t i = 0; i < ondemand->n_presets; i++) {
		const struct tally_event *event = ondemand->demands.items[i]->event;

		if (event && event->parts.n > 0 && event->parts.items[0].kind == TALLY_KIND_CORE)
			return event->parts.items[0].pmu_counters;
	}
	return 0;
}

size_t tally_ondemand_size(const struct tally_ondemand *ondemand)
{
	return ondemand->demands.n;
}

struct tally_demand *tally_ondemand_demand(const struct tally_ondemand *ondemand, size_t index)
{
	return ondemand->demands.items[index];
}

uint64_t tally_ondemand_generation(const struct tally_ondemand *ondemand)
{
	return ondemand->generation;
}
