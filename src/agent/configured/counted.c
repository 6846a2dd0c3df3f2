/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a watch for each event of the config, through reloads and hotplug. */
#include "agent/configured/configured.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

void counted_free(struct counted *counted)
{
	tally_watch_close(counted->watch);
	free(counted->coarse.items);
	free(counted->unserved);
	free(counted);
}

void counted_status(const struct counted *counted, struct tally_status *out)
{
	const char *refusal = counted->unserved ? counted->unserved : counted->entry->refusal;

	if (counted->watch)
		tally_watch_status(counted->watch, out);
	else
		*out = (struct tally_status){
			.state = TALLY_REFUSED, .reason = "out of memory", .duty = NAN, .gaps = counted->gaps
		};
	if (refusal)
		out->reason = refusal;
}

/* A name that an earlier run served has had a break for each restart. */
static uint32_t gaps_at_start(const struct configured *configured, const char *name)
{
	const struct agent *agent = configured->agent;
	bool served = agent_registry_is_branch(agent->registry, name) ||
		      agent_registry_by_name(agent->registry, AGENT_RECORD_METRIC, name);

	return served ? agent->restarts : 0;
}

static struct counted *find_or_add(struct configured *configured, const char *name)
{
	struct counted *counted = tally_map_get_name(&configured->by_name, name);

	if (counted)
		return counted;
	counted = malloc(sizeof(*counted));
	if (!counted || tally_list_push(&configured->all, counted) < 0) {
		free(counted);
		return NULL;
	}
	*counted = (struct counted){ .owner = configured, .gaps = gaps_at_start(configured, name) };
	return tally_map_put_name(&configured->by_name, name, counted) < 0 ? NULL : counted;
}

static MUST_CHECK int adopt(struct configured *configured, const struct tally_config_event *entry,
			    bool portable)
{
	struct tally_err err;
	char *name;

	if (asprintf(&name, "%s.%s", portable ? "tally" : "perfevent.hwcounters", entry->leaf) < 0)
		return -ENOMEM;

	struct counted *counted = find_or_add(configured, name);

	free(name);
	if (!counted || tally_list_push(&configured->live, counted) < 0)
		return -ENOMEM;
	counted->entry = entry;
	if (entry->event)
		counted->energy =
			entry->event->energy || (portable && tally_starts_with(entry->leaf, "energy."));
	if ((portable ? portable_serve(counted, &err) : perfevent_serve(counted, &err)) == 0) {
		free(counted->unserved);
		counted->unserved = NULL;
	} else if (!counted->unserved) {
		agent_report(configured->agent, TALLY_LOG_WARNING, "%s is not counted: %s", entry->typed,
			     err.text);
		counted->unserved = strdup(err.text);
	}
	return 0;
}

static MUST_CHECK int adopt_all(struct configured *configured)
{
	const struct tally_config *config = agent_config(configured->agent);
	int rc = 0;

	configured->live.n = 0;
	for (size_t i = 0; i < configured->all.n; i++)
		configured->all.items[i]->entry = NULL;
	for (size_t i = 0; i < config->counters.n && rc == 0; i++)
		rc = adopt(configured, &config->counters.items[i], false);
	for (size_t i = 0; i < config->portable.n && rc == 0; i++)
		rc = adopt(configured, &config->portable.items[i], true);
	return rc;
}

static void close_watch(struct counted *counted)
{
	struct tally_status status;

	tally_watch_status(counted->watch, &status);
	counted->gaps = status.gaps + (status.state <= TALLY_MULTIPLEXED);
	counted->coarse.n = 0;
	counted->logged = TALLY_EXACT;
	tally_watch_close(counted->watch);
	counted->watch = NULL;
}

/* Such as one bound to a CPU that has gone offline: its watch keeps the total until the CPU is back. */
static bool is_dormant(const struct counted *counted)
{
	struct tally_cpuset cpus;

	tally_event_cpus(tally_watch_event(counted->watch), &cpus);
	tally_cpuset_intersect(&cpus, agent_cpus(counted->owner->agent));
	return tally_cpuset_count(&cpus) == 0;
}

/* Whether two events count the same things, wherever they count them. */
static bool same_meaning(const struct tally_event *a, const struct tally_event *b)
{
	for (size_t i = 0; i < a->parts.n && a->parts.n == b->parts.n; i++)
		if (memcmp(&a->parts.items[i].encoding, &b->parts.items[i].encoding,
			   sizeof(struct tally_encoding)) != 0)
			return false;
	return true; /* with other parts, it is a PMU that came or went with its CPUs */
}

/* One that was refused and has never counted is planned afresh, under the present settings. */
static bool is_worth_keeping(struct counted *counted)
{
	struct tally_status status;
	struct tally_sample total;

	tally_watch_status(counted->watch, &status);
	tally_watch_last_total(counted->watch, &total);
	return status.state != TALLY_REFUSED || status.cpus_counting > 0 || total.value > 0;
}

static void follow(struct counted *counted)
{
	struct tally_event *event = counted->entry && !counted->unserved ? counted->entry->event : NULL;

	if (!counted->entry) {
		agent_metric_retire(counted->owner->agent, counted->value);
		agent_metric_retire(counted->owner->agent, counted->duty);
	}
	if (!counted->watch || (!event && counted->entry && is_dormant(counted)))
		return;

	bool same = event && same_meaning(tally_watch_event(counted->watch), event);

	if (!event || !is_worth_keeping(counted) || tally_watch_rebind(counted->watch, event) < 0)
		close_watch(counted);
	else if (!same)
		tally_watch_add_gaps(counted->watch, 1);
}

static bool needs_watch(const struct counted *counted)
{
	return !counted->watch && counted->entry->event && !counted->unserved;
}

static void take_watch(struct counted *counted, struct tally_watch *watch)
{
	counted->watch = watch;
	if (counted->gaps > 0)
		tally_watch_add_gaps(watch, counted->gaps);
	if (counted->energy)
		counted->owner->coarse_until_ns = 0;
}

/* As one request, so that they take as few groups as possible. */
static MUST_CHECK int open_new(struct configured *configured)
{
	struct agent *agent = configured->agent;
	struct tally_policy policy = { .guarded = true,
				       .retry = true,
				       .no_multiplex = !agent_config(agent)->settings.multiplex };
	struct tally_event **events = calloc(configured->live.n + 1, sizeof(*events));
	struct tally_watch **watches = calloc(configured->live.n + 1, sizeof(*watches));
	int rc = events && watches ? 0 : -ENOMEM;
	size_t n = 0;

	for (size_t i = 0; i < configured->live.n && rc == 0; i++)
		if (needs_watch(configured->live.items[i]))
			events[n++] = configured->live.items[i]->entry->event;
	if (n > 0) {
		/* The counters of removed events close first, since the new ones may need them. */
		tally_engine_work(agent_engine(agent), agent_time_to_configure(agent) / 2);
		rc = tally_watch_open(tally_engine_system(agent_engine(agent)), events, n, &policy, watches,
				      NULL);
	}
	for (size_t i = 0, next = 0; i < configured->live.n && rc == 0; i++)
		if (needs_watch(configured->live.items[i]))
			take_watch(configured->live.items[i], watches[next++]);
	free(events);
	free(watches);
	return rc;
}

void counted_configure(struct configured *configured)
{
	int rc = adopt_all(configured);

	for (size_t i = 0; i < configured->all.n; i++)
		follow(configured->all.items[i]);
	if (open_new(configured) < 0 || rc < 0)
		agent_report(configured->agent, TALLY_LOG_ERROR,
			     "out of memory: some events are not counted");
}

/* What the config itself refuses is among its diagnostics, and is not repeated here. */
static void log_change(struct counted *counted)
{
	const struct tally_ctx *ctx = agent_ctx(counted->owner->agent);
	struct tally_status status;

	counted_status(counted, &status);

	enum tally_state state = status.state == TALLY_MULTIPLEXED ? TALLY_EXACT : status.state;

	if (state == counted->logged || state == TALLY_STARTING || state == TALLY_RELEASED)
		return;
	counted->logged = state;
	if (state == TALLY_EXACT)
		tally_log(ctx, TALLY_LOG_INFO, "%s is counted again", counted->entry->typed);
	else
		tally_log(ctx, TALLY_LOG_WARNING, "%s is %s: %s", counted->entry->typed,
			  tally_state_name(state), status.reason);
}

void counted_log_changes(struct configured *configured)
{
	for (size_t i = 0; i < configured->live.n; i++)
		if (configured->live.items[i]->watch && configured->live.items[i]->entry->event)
			log_change(configured->live.items[i]);
}
