/* SPDX-License-Identifier: GPL-2.0-or-later */
/* tally.event.*: how each event is counted, and why not. The trees supply the rows. */
#include "agent/internal.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum column {
	STATE,
	REASON,
	DUTYCYCLE,
	SINCE,
	GAPS,
	HOLDERS,
};

enum purpose {
	WANTING,
	NOTING,
	LISTING,
};

/* An explanation as one fetch found it. Working that out looks at every CPU, so all columns share it. */
struct row {
	int instance;
	size_t state, reason, holders; /* offsets in `texts` */
	double duty;
	uint64_t since_ns;
	uint32_t gaps;
};

struct events {
	struct agent *agent;
	enum purpose purpose;
	struct agent_instances *instances;
	uint64_t wanted_serial, noted_serial;
	TALLY_LIST(struct row) rows;
	struct tally_buf texts;
	bool lacks_rows;
};

static void walk(struct events *events, enum purpose purpose, struct agent_fetch *fetch)
{
	events->purpose = purpose;
	agent_each_tree(events->agent, explain, fetch);
}

static void list_row(struct agent_instances *instances, int instance, const char *metric)
{
	char name[AGENT_MAX_NAME_LENGTH + 1];
	size_t length = strlen(metric);

	if (tally_starts_with(metric, "perfevent."))
		length -= strlen(".value");
	snprintf(name, sizeof(name), "%.*s", (int)length, metric);
	agent_add_instance(instances, instance, name);
}

static size_t keep_text(struct events *events, const char *text)
{
	size_t offset = events->texts.length;

	tally_buf_add(&events->texts, text ? text : "", (text ? strlen(text) : 0) + 1);
	return offset;
}

static void note_row(struct events *events, int instance, const struct agent_explanation *found)
{
	const struct tally_status *status = &found->status;
	struct row row = {
		.instance = instance, .duty = status->duty, .since_ns = status->since_ns, .gaps = status->gaps
	};

	row.state = keep_text(events, found->state ? found->state : tally_state_name(status->state));
	row.reason = keep_text(events, status->reason);
	row.holders = keep_text(events, found->holders);
	events->lacks_rows |= events->texts.failed || tally_list_push(&events->rows, row) < 0;
}

void agent_explain(struct agent_fetch *fetch, const struct agent_explanation *row)
{
	struct events *events = agent_tree_state(fetch->agent, &agent_events_tree);
	int instance = (int)((const struct agent_entry *)row->metric)->record->id;

	if (events->purpose == LISTING)
		list_row(events->instances, instance, row->metric->name);
	else if (events->purpose == NOTING)
		note_row(events, instance, row);
	else if (row->watch)
		agent_want(fetch, row->watch);
}

static void put_row(struct agent_fetch *fetch, const struct row *row, enum column column, const char *texts)
{
	switch (column) {
	case STATE:
		agent_put_string(fetch, row->instance, texts + row->state);
		break;
	case REASON:
		agent_put_string(fetch, row->instance, texts + row->reason);
		break;
	case DUTYCYCLE:
		if (!isnan(row->duty))
			agent_put_double(fetch, row->instance, row->duty);
		break;
	case SINCE:
		if (row->since_ns)
			agent_put_double(fetch, row->instance,
					 agent_epoch_seconds(fetch->agent, row->since_ns));
		break;
	case GAPS:
		agent_put_integer(fetch, row->instance, row->gaps);
		break;
	case HOLDERS:
		agent_put_string(fetch, row->instance, texts + row->holders);
		break;
	}
}

static int want(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct events *events = metric->data;

	if (events->wanted_serial != fetch->serial && metric->index != HOLDERS) {
		events->wanted_serial = fetch->serial;
		walk(events, WANTING, fetch);
	}
	return 0;
}

static int fetch_column(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct events *events = metric->data;

	if (events->noted_serial != fetch->serial) {
		events->noted_serial = fetch->serial;
		events->rows.n = 0;
		events->lacks_rows = false;
		tally_buf_clear(&events->texts);
		walk(events, NOTING, fetch);
	}
	if (events->lacks_rows)
		return -ENOMEM;
	for (size_t i = 0; i < events->rows.n; i++)
		put_row(fetch, &events->rows.items[i], (enum column)metric->index, events->texts.text);
	return 0;
}

static void list(void *data, const struct agent_client *client, struct agent_instances *out)
{
	struct events *events = data;
	struct agent_fetch fetch = { .agent = events->agent,
				     .client = client,
				     .samples = events->agent->samples.items };

	events->instances = out;
	walk(events, LISTING, &fetch);
}

static MUST_CHECK int add_metrics(struct events *events, struct agent_indom *indom, struct tally_err *err)
{
	static const struct agent_metric_ops ops = { .want = want, .fetch = fetch_column };
	struct agent_metric metrics[] = {
		[STATE] = { .name = "tally.event.state",
			    .type = PM_TYPE_STRING,
			    .help = "How the event is counted",
			    .long_help =
				    "exact: counted all the time.\n"
				    "shared: multiplexed, so its value is an estimate.\n"
				    "starting, released, lost, refused: no value, at least on some CPUs.\n"
				    "idle: an on-demand event that nobody has enabled.\n"
				    "lapsed: an on-demand event whose auto-enable timed out." },
		[REASON] = { .name = "tally.event.reason",
			     .type = PM_TYPE_STRING,
			     .help = "Why the event is not counted exactly, and what to do; empty if it is" },
		[DUTYCYCLE] = { .name = "tally.event.dutycycle",
				.type = PM_TYPE_DOUBLE,
				.help = "Recent time running / time enabled, on the event's worst CPU" },
		[SINCE] = { .name = "tally.event.since",
			    .type = PM_TYPE_DOUBLE,
			    .units = { .dimTime = 1, .scaleTime = PM_TIME_SEC },
			    .help = "Start of uninterrupted counting, in seconds since the epoch",
			    .long_help =
				    "If this is earlier than the start of a run, the event's value covers\n"
				    "all of the run. There is no value while the event is not counted." },
		[GAPS] = { .name = "tally.event.gaps",
			   .type = PM_TYPE_U32,
			   .help = "Number of gaps in counting the event",
			   .long_help = "A gap is a restart of the agent, a release, a timeout of "
					"auto-enable, or\n"
					"a lost counter. What happened during a gap is not in the value." },
		[HOLDERS] = { .name = "tally.event.holders",
			      .type = PM_TYPE_STRING,
			      .help = "Who has the event enabled" },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(metrics); i++) {
		metrics[i].semantics = PM_SEM_INSTANT;
		metrics[i].indom = indom;
		metrics[i].ops = &ops;
	}
	return agent_metrics_add(events->agent, metrics, TALLY_COUNT_OF(metrics), events, err);
}

static int start(struct agent *agent, void **state, struct tally_err *err)
{
	static const struct agent_indom_ops ops = {
		.list = list, .help = "Events, each named after the metric that counts it"
	};
	struct events *events = calloc(1, sizeof(*events));
	struct agent_indom *indom;

	if (!events)
		return tally_no_memory(err);
	events->agent = agent;

	if (agent_indom_add(agent, "tally.event", &ops, events, &indom, err) < 0 ||
	    add_metrics(events, indom, err) < 0) {
		free(events);
		return err->code;
	}
	*state = events;
	return 0;
}

static void stop(void *state)
{
	struct events *events = state;

	tally_buf_free(&events->texts);
	free(events->rows.items);
	free(events);
}

const struct agent_tree agent_events_tree = { .start = start, .stop = stop };
