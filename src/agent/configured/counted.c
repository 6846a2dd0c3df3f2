/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a watch for each event of the config, through reloads and hotplug. */
#include "agent/configured/configured.h"
#include "base/text.h"
#include "count/request.h"

#include <math.h>
#include <stdlib.h>

#define MOST_NAME_BYTES 400 /* in one line of the log */

void counted_free(struct counted *counted)
{
	tally_watch_close(counted->watch);
	numbering_free(&counted->numbering);
	free(counted->coarse.items);
	free(counted->unserved_reason);
	free(counted);
}

void counted_status(const struct counted *counted, struct tally_status *out)
{
	const char *refusal = counted->unserved ? counted->unserved_reason : counted->entry->refusal;

	if (counted->watch)
		tally_watch_status(counted->watch, out);
	else
		*out = (struct tally_status){
			.state = TALLY_REFUSED, .reason = "out of memory", .duty = NAN, .gaps = counted->gaps
		};
	if (refusal)
		out->reason = refusal;
}

/* Only a read shows that another program has taken a counter. Nothing can take the other kinds. */
int counted_want_states(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct configured *configured = metric->data;

	for (size_t i = 0; i < configured->live.n; i++) {
		struct tally_watch *watch = configured->live.items[i]->watch;

		if (watch && tally_event_needs_hardware(tally_watch_event(watch)))
			agent_want(fetch, watch);
	}
	return 0;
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
		counted->unserved = false;
	} else if (!counted->unserved) {
		agent_report(configured->agent, TALLY_LOG_WARNING, "%s is not counted: %s", entry->typed,
			     err.text);
		counted->unserved = true;
		free(counted->unserved_reason);
		counted->unserved_reason = strdup(err.text);
	}
	return 0;
}

static MUST_CHECK int adopt_all(struct configured *configured)
{
	const struct tally_config *config = agent_config(configured->agent);

	configured->live.n = 0;
	for (size_t i = 0; i < configured->all.n; i++)
		configured->all.items[i]->entry = NULL;
	for (size_t i = 0; i < config->counters.n; i++)
		if (adopt(configured, &config->counters.items[i], false) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < config->portable.n; i++)
		if (adopt(configured, &config->portable.items[i], true) < 0)
			return -ENOMEM;
	return 0;
}

static void close_watch(struct counted *counted)
{
	struct tally_status status;

	tally_watch_status(counted->watch, &status);
	counted->gaps = status.gaps + (status.state <= TALLY_MULTIPLEXED);
	counted->coarse.n = 0;
	counted->has_coarse_total = false;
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
		agent_metric_retire(counted->owner->agent, counted->total);
	}
	if (!counted->watch || (!event && counted->entry && is_dormant(counted)))
		return;

	bool same = event && same_meaning(tally_watch_event(counted->watch), event);

	if (!event || !is_worth_keeping(counted) || tally_watch_rebind(counted->watch, event) < 0)
		close_watch(counted);
	else if (!same)
		tally_watch_add_gaps(counted->watch, 1);
}

/* As one request, so that they take as few groups as possible. */
static MUST_CHECK int open_new(struct configured *configured)
{
	struct tally_engine *engine = agent_engine(configured->agent);
	struct tally_request request = { 0 };

	for (size_t i = 0; i < configured->live.n; i++) {
		struct counted *counted = configured->live.items[i];

		counted->is_new = !counted->watch && counted->entry->event && !counted->unserved;
		if (counted->is_new)
			tally_request_add(&request, counted->entry->event, &counted->watch);
	}
	if (request.events.n > 0) /* removed events close first, since the new ones may need their counters */
		tally_engine_work(engine, tally_engine_time_left(engine) / 4);
	if (tally_request_open(&request, tally_engine_system(engine),
			       tally_policy_for(&agent_config(configured->agent)->settings, TALLY_FOR_CONFIG),
			       NULL) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < configured->live.n; i++) {
		const struct counted *counted = configured->live.items[i];

		if (counted->is_new && counted->gaps > 0)
			tally_watch_add_gaps(counted->watch, counted->gaps);
		if (counted->is_new && counted->energy)
			configured->coarse_until_ns = 0;
	}
	return 0;
}

/*
 * Readers such as SUPReMM choose among sets of events by the names that an archive has. So a name is listed,
 * and with that logged, only if its event counts or has counted.
 */
static void list_if_countable(struct counted *counted)
{
	if (!counted->duty || counted->unserved)
		return;
	counted->unlisted = !counted->watch || !is_worth_keeping(counted);
	agent_metric_hide(counted->owner->agent, counted->value, counted->unlisted);
	agent_metric_hide(counted->owner->agent, counted->duty, counted->unlisted);
}

static MUST_CHECK int number_instances(struct counted *counted)
{
	struct tally_cpuset cpus = { 0 };

	if (counted->watch)
		tally_event_cpus(tally_watch_event(counted->watch), &cpus);
	return counted->duty ? numbering_follow(&counted->numbering, counted->owner->agent, cpus) : 0;
}

void counted_configure(struct configured *configured)
{
	bool failed = adopt_all(configured) < 0;

	for (size_t i = 0; i < configured->all.n; i++)
		follow(configured->all.items[i]);
	failed |= open_new(configured) < 0;
	for (size_t i = 0; i < configured->live.n; i++) {
		failed |= number_instances(configured->live.items[i]) < 0;
		list_if_countable(configured->live.items[i]);
	}
	if (failed)
		agent_report(configured->agent, TALLY_LOG_ERROR,
			     "out of memory: some events are not counted");
}

/* False unless the log has yet to tell of its state. What the config itself refuses is among its diagnostics.
 */
static bool take_news(struct counted *counted, struct tally_status *out)
{
	if (!counted->watch || !counted->entry->event)
		return false;
	counted_status(counted, out);
	if (out->state <= TALLY_MULTIPLEXED)
		*out = (struct tally_status){ .state = TALLY_EXACT, .reason = "" };
	if (out->state == counted->logged || out->state == TALLY_STARTING || out->state == TALLY_RELEASED)
		return false;
	counted->logged = out->state;
	return true;
}

/* Events in a row that have the same news share a line. */
struct news {
	struct tally_buf names, text;
	size_t n;
	enum tally_log_level level;
};

static void log_news(const struct configured *configured, struct news *news)
{
	if (news->n > 0)
		tally_log(agent_ctx(configured->agent), news->level, "%s %s %s", tally_buf_text(&news->names),
			  news->n > 1 ? "are" : "is", tally_buf_text(&news->text));
	tally_buf_free(&news->names);
	tally_buf_free(&news->text);
	news->n = 0;
}

void counted_show_changes(struct configured *configured)
{
	struct news news = { 0 };
	struct tally_status status;

	for (size_t i = 0; i < configured->live.n; i++) {
		struct tally_buf text = { 0 };

		list_if_countable(configured->live.items[i]);
		if (!take_news(configured->live.items[i], &status))
			continue;
		if (status.state == TALLY_EXACT)
			tally_buf_printf(&text, "counted again");
		else
			tally_buf_printf(&text, "%s: %s", tally_state_name(status.state), status.reason);
		if (news.names.length > MOST_NAME_BYTES ||
		    strcmp(tally_buf_text(&text), tally_buf_text(&news.text)) != 0)
			log_news(configured, &news);
		tally_buf_free(&news.text);
		news.text = text;
		news.level = status.state == TALLY_EXACT ? TALLY_LOG_INFO : TALLY_LOG_WARNING;
		tally_buf_printf(&news.names, "%s%s", news.n++ ? ", " : "",
				 configured->live.items[i]->entry->typed);
	}
	log_news(configured, &news);
}
