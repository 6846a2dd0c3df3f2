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
	plan->config = config;
	if (add_list(plan, &config->counters, HWCOUNTER, NULL) < 0 ||
	    add_list(plan, &config->portable, "tally.", NULL) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < config->cgroups.n; i++)
		if (add_list(plan, &config->cgroups.items[i].events, "tally.cgroup.",
			     config->cgroups.items[i].pattern) < 0)
			return -ENOMEM;
	return 0;
}

static MUST_CHECK int add_event(struct check_plan *plan, struct tally_catalog *catalog, const char *name)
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

static MUST_CHECK int join(struct check_item *items, const struct tally_listed *names, size_t n)
{
	AUTO_FREE struct tally_event **events = tally_array_new(n, sizeof(struct tally_event *));
	struct tally_err why;

	if (!events)
		return -ENOMEM;
	for (size_t i = 0; i < n; i++)
		events[i] = items[i].event;

	int rc = tally_events_join(events, names, n, &why);

	for (size_t i = 0; i < n; i++) {
		items[i].event = events[i];
		if (!events[i] && !items[i].refusal && !(items[i].refusal = strdup(why.text)))
			rc = -ENOMEM;
	}
	return rc == -ENOMEM ? rc : 0;
}

int check_plan_add_events(struct check_plan *plan, struct tally_catalog *catalog,
			  const struct tally_listed *names, size_t n)
{
	for (size_t i = 0; i < n; i++)
		if (add_event(plan, catalog, names[i].name) < 0)
			return -ENOMEM;
	return names->group && !names->is_weak ? join(&plan->items.items[plan->items.n - n], names, n) : 0;
}

/* The items for the machine (cgroup NULL) or for one pattern are one request, as they are in the agent. */
static MUST_CHECK int plan_request(struct check_plan *plan, const struct tally_settings *settings,
				   const char *cgroup, struct tally_err *err)
{
	struct tally_target *target = tally_engine_system(plan->engine);
	bool accounted = settings->job_accounting == TALLY_ACCOUNT_BPF;
	struct tally_request request = { 0 };
	struct tally_engine_stats before, after;

	/* With "auto" the verdicts are the same either way, since BPF is used only where its counters fit. */
	if (cgroup && !accounted && tally_target_new_cgroup(plan->engine, -1, &target) < 0)
		return tally_no_memory(err);
	for (struct check_item *item = plan->items.items; item < tally_list_end(&plan->items); item++)
		if (item->event && item->cgroup == cgroup)
			tally_request_add(&request, item->event, &item->watch);
	tally_engine_stats(plan->engine, &before);

	int rc = tally_request_open(&request, target,
				    tally_policy_for(settings, !cgroup	   ? TALLY_FOR_CONFIG
							       : accounted ? TALLY_FOR_LEDGER
									   : TALLY_FOR_CGROUP),
				    err);
	size_t *descriptors = cgroup && !accounted ? &plan->descriptors_per_cgroup : &plan->descriptors;

	tally_engine_stats(plan->engine, &after);
	*descriptors = TALLY_MAX(*descriptors,
				 after.descriptors_needed -
					 (descriptors == &plan->descriptors ? 0 : before.descriptors_needed));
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
	const struct tally_settings *settings = config ? &config->settings : &tally_default_settings;
	struct tally_engine_settings engine_settings =
		tally_engine_settings_for(settings, tally_machine_online(machine), 0);

	tally_engine_free(plan->engine);
	plan->engine = NULL;
	plan->by_kernel = by_kernel;
	plan->cpus = engine_settings.cpus;
	plan->descriptors = plan->descriptors_per_cgroup = 0;
	engine_settings.plan_only = !by_kernel;
	if (tally_engine_new(ctx, &engine_settings, &plan->engine) < 0)
		return tally_no_memory(err);
	if (plan_request(plan, settings, NULL, err) < 0)
		return err->code;
	for (size_t i = 0; config && i < config->cgroups.n; i++)
		if (plan_request(plan, settings, config->cgroups.items[i].pattern, err) < 0)
			return err->code;
	return was_denied(plan) ? -EACCES : 0;
}

void check_plan_free(struct check_plan *plan)
{
	tally_engine_free(plan->engine);
	for (size_t i = 0; i < plan->items.n; i++)
		free_item(&plan->items.items[i]);

	free(plan->items.items);
}

static bool is_first_on_its_pmu(const struct tally_event *event, size_t part)
{
	for (size_t i = 0; i < part; i++)
		if (strcmp(event->parts.items[i].pmu, event->parts.items[part].pmu) == 0)
			return false;
	return true;
}

static void add_part_to_row(struct check_row *row, size_t index, size_t *worst)
{
	const struct tally_part *part = &row->item->event->parts.items[index];
	struct tally_verdict verdict;
	bool verified;

	tally_watch_verdict(row->item->watch, index, &verdict);
	verified = verdict.verified && (!row->part || row->verdict.verified);
	if (!row->part || verdict.state > row->verdict.state || verdict.duty < row->verdict.duty)
		*worst = index;
	/* A reason lasts only until the next verdict. */
	tally_watch_verdict(row->item->watch, *worst, &row->verdict);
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
	for (size_t i = *next, worst = i; i < event->parts.n; i++)
		if (strcmp(event->parts.items[i].pmu, event->parts.items[*next].pmu) == 0)
			add_part_to_row(out, i, &worst);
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
