/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perfevent.*, with the names and descriptors that pmdaperfevent gives them. */
#include "agent/configured/configured.h"
#include "build-config.h"

#include <stdlib.h>

/* So that a name that is too long is refused, not cut. */
#define NAME_BYTES ((size_t)2 * AGENT_MAX_NAME_LENGTH)

static int fetch_version(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	agent_put_string(fetch, (int)PM_IN_NULL, TALLY_VERSION);
	return 0;
}

static uint64_t count_active(struct configured *configured)
{
	struct tally_engine_stats stats;
	struct tally_status status;

	tally_engine_stats(agent_engine(configured->agent), &stats);
	if (configured->active_generation == stats.generation)
		return configured->active;
	configured->active_generation = stats.generation;
	configured->active = 0;
	for (size_t i = 0; i < configured->live.n; i++) {
		if (configured->live.items[i]->duty) {
			counted_status(configured->live.items[i], &status);
			configured->active += status.cpus_counting;
		}
	}
	return configured->active;
}

/* Job reports discard a job if any sample is 0, so each client sees a 0 for each release or restart that it
 * lived through. */
static int fetch_active(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct agent *agent = fetch->agent;
	struct agent_session *session = agent->sessions.items[fetch->client->slot];
	bool had_gap = agent_session_saw_restart(agent, session) || agent->released ||
		       session->releases_told != agent->releases;

	session->releases_told = agent->releases;
	agent_put_integer(fetch, (int)PM_IN_NULL, had_gap ? 0 : count_active(metric->data));
	return 0;
}

static int fetch_derived_active(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	agent_put_integer(fetch, (int)PM_IN_NULL, derived_count(metric->data));
	return 0;
}

int perfevent_start(struct configured *configured, struct tally_err *err)
{
	static const struct agent_metric_ops version = { .fetch = fetch_version };
	static const struct agent_metric_ops active = { .want = counted_want_states, .fetch = fetch_active };
	static const struct agent_metric_ops derived_active = { .fetch = fetch_derived_active };
	static const struct agent_metric metrics[] = {
		{ .name = "perfevent.version",
		  .type = PM_TYPE_STRING,
		  .semantics = PM_SEM_DISCRETE,
		  .help = "Version of pmtally",
		  .ops = &version },
		{ .name = "perfevent.active",
		  .type = PM_TYPE_32,
		  .semantics = PM_SEM_DISCRETE,
		  .help = "Configured counters that are counting: one for each name and CPU",
		  .long_help = "Configured counters that are counting: one for each name and CPU.\n"
			       "It is 0 while the counters are released to another program, and on a\n"
			       "client's next fetch after a release or a restart of the agent that fell\n"
			       "between two of its fetches.",
		  .ops = &active },
		{ .name = "perfevent.derived.active",
		  .type = PM_TYPE_32,
		  .semantics = PM_SEM_DISCRETE,
		  .help = "Number of derived events",
		  .ops = &derived_active },
	};

	return agent_metrics_add(configured->agent, metrics, TALLY_COUNT_OF(metrics), configured, err);
}

int perfevent_add_value(struct agent *agent, const char *base, const struct agent_indom_ops *instances,
			struct agent_metric *metric, const struct agent_metric **out, struct tally_err *err)
{
	char name[NAME_BYTES];

	snprintf(name, sizeof(name), "%s.value", base);

	if (agent_metric_check(agent, name, err) < 0 ||
	    agent_indom_add(agent, base, instances, metric->data, &metric->indom, err) < 0)
		return err->code;

	struct agent_metric value = *metric;

	value.name = name;
	value.semantics = PM_SEM_COUNTER;
	value.units = agent_units("count");
	return agent_metric_add(agent, &value, out, err);
}

static void list_cpus(void *data, const struct agent_client *client, struct agent_instances *out)
{
	const struct counted *counted = data;
	struct tally_cpuset cpus;

	if (!counted->watch)
		return;
	tally_event_cpus(tally_watch_event(counted->watch), &cpus);
	numbering_list(&counted->numbering, counted->owner->agent, cpus, out);
}

static void label_cpu(void *data, int instance, struct tally_buf *labels)
{
	const struct counted *counted = data;

	numbering_label(&counted->numbering, counted->owner->agent, instance, labels);
}

static int want_duty(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct counted *counted = metric->data;

	if (counted->watch)
		agent_want(fetch, counted->watch);
	return 0;
}

static int fetch_duty(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct counted *counted = metric->data;
	size_t n = counted->watch ? tally_watch_duties(counted->watch, fetch->samples) : 0;

	for (size_t i = 0; i < n; i++)
		numbering_put(&counted->numbering, fetch, fetch->samples[i].cpu, fetch->samples[i].value);
	return 0;
}

static void describe(const struct tally_config_event *entry, struct tally_buf *out)
{
	const struct tally_event *event = entry->event;

	tally_buf_printf(out, "Count of %s on each CPU, scaled up if it is multiplexed.", entry->typed);
	if (event && event->description)
		tally_buf_printf(out, "\n%s", event->description);
	if (event && event->unit[0])
		tally_buf_printf(out, "\nEach count is %g %s.", event->scale, event->unit);
	tally_buf_printf(out, "\nIf there is no value, tally.event.reason says why.");
}

static MUST_CHECK int add_value(struct counted *counted, const char *base, struct tally_err *err)
{
	static const struct agent_indom_ops instances = { list_cpus, label_cpu, PERFEVENT_INDOM_HELP,
							  AGENT_CPU_INDOM_LABELS };
	AUTO_BUF struct tally_buf help = { 0 }, long_help = { 0 };

	tally_buf_printf(&help, "Count of %s", counted->entry->typed);
	describe(counted->entry, &long_help);

	struct agent_metric metric = { .type = PM_TYPE_64,
				       .help = tally_buf_text(&help),
				       .long_help = tally_buf_text(&long_help),
				       .hidden = counted->unlisted,
				       .ops = &counted_metric_ops,
				       .data = counted };

	if (help.failed || long_help.failed)
		return tally_no_memory(err);
	return perfevent_add_value(counted->owner->agent, base, &instances, &metric, &counted->value, err);
}

int perfevent_serve(struct counted *counted, struct tally_err *err)
{
	static const struct agent_metric_ops ops = { .want = want_duty, .fetch = fetch_duty };
	char base[NAME_BYTES], name[NAME_BYTES + sizeof(".dutycycle")];

	snprintf(base, sizeof(base), "perfevent.hwcounters.%s", counted->entry->leaf);
	snprintf(name, sizeof(name), "%s.dutycycle", base);

	if (agent_metric_check(counted->owner->agent, name, err) < 0 || add_value(counted, base, err) < 0)
		return err->code;

	struct agent_metric duty = {
		.name = name,
		.type = PM_TYPE_DOUBLE,
		.semantics = PM_SEM_INSTANT,
		.indom = counted->value->indom,
		.hidden = counted->unlisted,
		.help = "Time running / time enabled since the counter was opened; below 1, the value is an "
			"estimate",
		.ops = &ops,
		.data = counted,
	};

	return agent_metric_add(counted->owner->agent, &duty, &counted->duty, err);
}
