/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/check/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HWCOUNTER "perfevent.hwcounters."

static void free_item(struct check_item *item)
{
	tally_event_unref(item->event);
	free(item->metric);
	free(item->refusal);
}

static MUST_CHECK int add_item(struct check_plan *plan, struct check_item item, const char *tree,
			       const char *leaf, const char *refusal)
{
	struct tally_buf metric = { 0 };

	tally_buf_printf(&metric, "%s%s%s", tree, leaf, strcmp(tree, HWCOUNTER) == 0 ? ".value" : "");
	item.metric = tally_buf_take(&metric);
	item.refusal = item.event ? NULL : strdup(refusal);
	if (item.metric && (item.event || item.refusal) && tally_list_push(&plan->items, item) == 0)
		return 0;
	free_item(&item);
	return -ENOMEM;
}

static MUST_CHECK int add_list(struct check_plan *plan, const tally_config_events *list, const char *tree,
			       const char *cgroup)
{
	for (size_t i = 0; i < list->n; i++) {
		const struct tally_config_event *from = &list->items[i];
		struct check_item item = { .typed = from->typed, .line = from->line, .cgroup = cgroup };

		item.event = from->event ? tally_event_ref(from->event) : NULL;
		if (add_item(plan, item, tree, from->leaf, from->refusal) < 0)
			return -ENOMEM;
	}
	return 0;
}

int check_plan_add_config(struct check_plan *plan, const struct tally_config *config)
{
	int rc = add_list(plan, &config->counters, HWCOUNTER, NULL);

	plan->config = config;
	if (rc == 0)
		rc = add_list(plan, &config->portable, "tally.", NULL);
	for (size_t i = 0; rc == 0 && i < config->cgroups.n; i++)
		rc = add_list(plan, &config->cgroups.items[i].events, "tally.cgroup.",
			      config->cgroups.items[i].pattern);
	return rc;
}

int check_plan_add_event(struct check_plan *plan, struct tally_catalog *catalog, const char *name)
{
	const struct tally_named *portable = tally_catalog_find_portable(catalog, name);
	struct check_item item = { .typed = name };
	struct tally_err why = { 0 };
	char *leaf = tally_metric_leaf(portable ? portable->name : name);
	int rc = leaf ? tally_catalog_resolve(catalog, name, &item.event, &why) : -ENOMEM;

	if (rc != -ENOMEM)
		rc = add_item(plan, item, portable ? "tally." : HWCOUNTER, leaf, why.text);
	free(leaf);
	return rc;
}

static void drop_engines(struct check_plan *plan)
{
	while (plan->engines.n > 0)
		tally_engine_free(plan->engines.items[--plan->engines.n]);
}

/* The items for the machine (cgroup NULL) or for one pattern are one request, as they are in the agent. */
static MUST_CHECK int open_watches(struct check_plan *plan, struct tally_engine *engine, const char *cgroup,
				   struct tally_err *err)
{
	struct tally_policy policy = { .no_multiplex = plan->config && !plan->config->settings.multiplex };
	struct tally_event **events = calloc(plan->items.n + 1, sizeof(*events));
	struct tally_watch **watches = calloc(plan->items.n + 1, sizeof(*watches));
	size_t n = 0;

	for (size_t i = 0; events && i < plan->items.n; i++)
		if (plan->items.items[i].event && plan->items.items[i].cgroup == cgroup)
			events[n++] = plan->items.items[i].event;

	int rc = events && watches ? 0 : tally_no_memory(err);

	if (rc == 0 && n > 0)
		rc = tally_watch_open(tally_engine_system(engine), events, n, &policy, watches, err);
	for (size_t i = plan->items.n; rc == 0 && n > 0 && i-- > 0;)
		if (plan->items.items[i].event && plan->items.items[i].cgroup == cgroup)
			plan->items.items[i].watch = watches[--n];
	free(events);
	free(watches);
	return rc;
}

static MUST_CHECK int plan_request(struct check_plan *plan, struct tally_ctx *ctx, const char *cgroup,
				   size_t *descriptors, struct tally_err *err)
{
	struct tally_engine_settings settings = {
		.cpus = plan->cpus,
		.reserve_counters = plan->config ? plan->config->settings.reserve_counters : 0,
		.plain_reads = true,
		.plan_only = !plan->by_kernel,
	};
	struct tally_engine_stats stats;
	struct tally_engine *engine;

	if (tally_list_reserve(&plan->engines, plan->engines.n + 1) < 0 ||
	    tally_engine_new(ctx, &settings, &engine) < 0)
		return tally_no_memory(err);
	plan->engines.items[plan->engines.n++] = engine;

	int rc = open_watches(plan, engine, cgroup, err);

	tally_engine_stats(engine, &stats);
	*descriptors = stats.descriptors_needed;
	return rc;
}

static bool was_denied(const struct check_plan *plan)
{
	for (size_t i = 0; i < plan->items.n; i++) {
		struct tally_verdict verdict = { 0 };

		if (plan->items.items[i].watch)
			tally_watch_verdict(plan->items.items[i].watch, TALLY_ALL_PARTS, &verdict);
		if (verdict.code == -EACCES || verdict.code == -EPERM)
			return true;
	}
	return false;
}

int check_plan_run(struct check_plan *plan, struct tally_ctx *ctx, const struct tally_machine *machine,
		   bool by_kernel, struct tally_err *err)
{
	const struct tally_config *config = plan->config;

	drop_engines(plan);
	plan->by_kernel = by_kernel;
	plan->descriptors_per_cgroup = 0;
	plan->cpus = *tally_machine_online(machine);
	if (config)
		tally_cpuset_subtract(&plan->cpus, &config->settings.excluded_cpus);

	int rc = plan_request(plan, ctx, NULL, &plan->descriptors, err);

	for (size_t i = 0; rc == 0 && config && i < config->cgroups.n; i++) {
		size_t descriptors = 0;

		rc = plan_request(plan, ctx, config->cgroups.items[i].pattern, &descriptors, err);
		plan->descriptors_per_cgroup = TALLY_MAX(plan->descriptors_per_cgroup, descriptors);
	}
	return rc == 0 && was_denied(plan) ? -EACCES : rc;
}

void check_plan_free(struct check_plan *plan)
{
	drop_engines(plan);
	for (size_t i = 0; i < plan->items.n; i++)
		free_item(&plan->items.items[i]);
	free(plan->engines.items);
	free(plan->items.items);
}

static bool is_first_on_its_pmu(const struct tally_event *event, size_t part)
{
	for (size_t i = 0; i < part; i++)
		if (strcmp(event->parts.items[i].pmu, event->parts.items[part].pmu) == 0)
			return false;
	return true;
}

static void add_part_to_row(struct check_row *row, size_t index)
{
	const struct tally_part *part = &row->item->event->parts.items[index];
	struct tally_verdict verdict;
	bool verified;

	tally_watch_verdict(row->item->watch, index, &verdict);
	verified = verdict.verified && (!row->part || row->verdict.verified);
	if (!row->part || verdict.state > row->verdict.state || verdict.duty < row->verdict.duty)
		row->verdict = verdict;
	row->verdict.verified = verified;
	if (!row->part || row->part->weight == 0)
		row->part = part;
	tally_cpuset_unite(&row->cpus, &part->cpus);
}

bool check_next_row(const struct check_plan *plan, const struct check_item *item, size_t *next,
		    struct check_row *out)
{
	const struct tally_event *event = item->event;

	*out = (struct check_row){ .item = item };
	if (!event) {
		out->verdict = (struct tally_verdict){ .state = TALLY_REFUSED,
						       .reason = item->refusal,
						       .duty = NAN,
						       .verified = plan->by_kernel };
		return (*next)++ == 0;
	}
	while (*next < event->parts.n && !is_first_on_its_pmu(event, *next))
		++*next;
	for (size_t i = *next; i < event->parts.n; i++)
		if (strcmp(event->parts.items[i].pmu, event->parts.items[*next].pmu) == 0)
			add_part_to_row(out, i);
	tally_cpuset_intersect(&out->cpus, &plan->cpus);
	return (*next)++ < event->parts.n;
}

void check_plan_tally(const struct check_plan *plan, size_t out[TALLY_REFUSED + 1])
{
	memset(out, 0, (TALLY_REFUSED + 1) * sizeof(*out));
	for (size_t i = 0; i < plan->items.n; i++) {
		struct tally_verdict verdict = { .state = TALLY_REFUSED };

		if (plan->items.items[i].watch)
			tally_watch_verdict(plan->items.items[i].watch, TALLY_ALL_PARTS, &verdict);
		out[verdict.state]++;
	}
}
