/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/jobs/view.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NAME (TALLY_MAX_EVENT_NAME + 32)

enum fact {
	STATE,
	REASON,
	COMPLETE,
	DUTY,
	SINCE,
	ENDED,
};

void job_view_clear(struct job_view *view)
{
	tally_buf_free(&view->text);
	free(view->shown.items);
}

void job_view_list(void *data, const struct agent_client *client, struct agent_instances *out)
{
	const struct job_view *view = data;

	if (view->refresh)
		view->refresh(view->data);
	for (size_t i = 0; i < view->size(view->data); i++) {
		const struct tally_job *job = view->at(view->data, i, client);

		if (job)
			agent_add_instance(out, job->id, job->name);
	}
}

void job_view_want(struct job_view *view, const struct agent_fetch *fetch, const char *leaf)
{
	if (view->refresh && view->refreshed_for != fetch->serial + 1)
		view->refresh(view->data);
	view->refreshed_for = fetch->serial + 1;
	if (view->want_all && view->want_all(view->data, fetch->max_age_ns))
		return;
	for (size_t i = 0; i < view->size(view->data); i++) {
		const struct tally_job *job = view->at(view->data, i, fetch->client);

		if (job)
			tally_job_want(job, leaf, fetch->max_age_ns);
	}
}

/* A count's index is where the leaf starts in its name. */
static int want_count(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	job_view_want(metric->data, fetch, metric->name + metric->index);
	return 0;
}

static MUST_CHECK int gather(struct job_view *view, const struct agent_fetch *fetch)
{
	size_t n = view->size(view->data);

	if (view->gathered_for == fetch->serial + 1)
		return 0;
	if (tally_list_reserve(&view->shown, n + 1) < 0)
		return -ENOMEM;
	view->shown.n = 0;
	for (size_t i = 0; i < n; i++) {
		const struct tally_job *job = view->at(view->data, i, fetch->client);

		if (job)
			view->shown.items[view->shown.n++] = *job;
	}
	view->gathered_for = fetch->serial + 1;
	return 0;
}

static int fetch_count(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct job_view *view = metric->data;
	struct tally_sample batch[512];

	if (gather(view, fetch) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < view->shown.n; i += TALLY_COUNT_OF(batch)) {
		size_t n = TALLY_MIN(view->shown.n - i, TALLY_COUNT_OF(batch));

		agent_put_counts(
			fetch, batch,
			tally_jobs_values(view->shown.items + i, n, metric->name + metric->index, batch));
	}
	return 0;
}

const struct agent_metric *job_view_add_count(struct job_view *view, const char *branch, const char *leaf,
					      struct agent_metric metric)
{
	static const struct agent_metric_ops ops = { .want = want_count, .fetch = fetch_count };
	const struct agent_metric *added = NULL;
	char name[MAX_NAME];
	struct tally_err err;

	snprintf(name, sizeof(name), "%s.%s", branch, leaf);
	metric.name = name;
	metric.index = strlen(branch) + 1;
	metric.semantics = PM_SEM_COUNTER;
	metric.indom = view->indom;
	metric.ops = &ops;
	metric.data = view;
	if (agent_metric_add(view->agent, &metric, &added, &err) < 0)
		tally_log(agent_ctx(view->agent), TALLY_LOG_WARNING, "cannot serve %s: %s", name, err.text);
	return added;
}

static bool is_worse(const struct tally_status *a, const struct tally_status *b)
{
	return a->state != b->state ? a->state > b->state : a->duty < b->duty;
}

void job_view_explain(struct job_view *view, const struct agent_metric *count, struct agent_fetch *fetch,
		      const char *state, const char *reason)
{
	struct agent_explanation row = { .metric = count,
					 .state = state,
					 .status = { .reason = reason, .duty = NAN } };

	for (size_t i = 0; i < view->size(view->data); i++) {
		const struct tally_job *job = view->at(view->data, i, fetch->client);
		const struct tally_job_count *found =
			job && !job->ended_ns ? tally_job_find(job, count->name + count->index) : NULL;
		struct tally_status status;

		if (!found)
			continue;
		tally_job_count_status(found, &status);
		if (row.state || is_worse(&status, &row.status)) {
			tally_buf_clear(&view->text);
			if (status.reason[0])
				tally_buf_printf(&view->text, "for %s: %s", job->name, status.reason);
			status.reason = tally_buf_text(&view->text);
			row = (struct agent_explanation){ .metric = count,
							  .watch = found->watch,
							  .status = status };
		}
	}
	agent_explain(fetch, &row);
}

static int want_fact(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	job_view_want(metric->data, fetch, metric->index == SINCE || metric->index == ENDED ? "" : NULL);
	return 0;
}

static void put_time(struct agent_fetch *fetch, int instance, uint64_t time_ns)
{
	if (time_ns > 0)
		agent_put_double(fetch, instance, agent_epoch_seconds(fetch->agent, time_ns));
}

static void put_summary(struct job_view *view, const struct tally_job *job, enum fact fact,
			struct agent_fetch *fetch)
{
	tally_buf_clear(&view->text);

	struct tally_job_summary summary = tally_job_summarize(job, fact == REASON ? &view->text : NULL);

	if (fact == STATE)
		agent_put_string(fetch, job->id, summary.state);
	else if (fact == REASON)
		agent_put_string(fetch, job->id, tally_buf_text(&view->text));
	else if (fact == COMPLETE)
		agent_put_integer(fetch, job->id, summary.complete);
	else if (!isnan(summary.duty))
		agent_put_double(fetch, job->id, summary.duty);
}

static int fetch_fact(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct job_view *view = metric->data;

	for (size_t i = 0; i < view->size(view->data); i++) {
		const struct tally_job *job = view->at(view->data, i, fetch->client);

		if (job && (metric->index == SINCE || metric->index == ENDED))
			put_time(fetch, job->id, metric->index == SINCE ? job->since_ns : job->ended_ns);
		else if (job)
			put_summary(view, job, (enum fact)metric->index, fetch);
	}
	return 0;
}

static const struct agent_metric facts[] = {
	[STATE] = {
		.name = "state",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_INSTANT,
		.help = "How it is counted: starting, exact, shared, released, lost, refused or ended",
		.long_help = "The state of its worst event: exact, shared (multiplexed, so an estimate), starting,\n"
			     "released, lost or refused. It is `ended` while its final counts stay readable.",
	},
	[REASON] = {
		.name = "reason",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_INSTANT,
		.help = "Why its counts are absent, estimated or incomplete; empty otherwise",
	},
	[COMPLETE] = {
		.name = "complete",
		.type = PM_TYPE_U32,
		.semantics = PM_SEM_INSTANT,
		.help = "1 if every event has a value that covers all of its work, else 0",
	},
	[DUTY] = {
		.name = "dutycycle",
		.type = PM_TYPE_DOUBLE,
		.semantics = PM_SEM_INSTANT,
		.help = "The lowest time running / time enabled among its events",
		.long_help = "The lowest duty cycle among its events: recent while it runs, and over its whole\n"
			     "life once it has ended. Below 1, counts are scaled estimates.",
	},
	[SINCE] = {
		.name = "since",
		.type = PM_TYPE_DOUBLE,
		.semantics = PM_SEM_INSTANT,
		.units = { .dimTime = 1, .scaleTime = PM_TIME_SEC },
		.help = "When its counting began, in seconds since the epoch",
	},
	[ENDED] = {
		.name = "ended",
		.type = PM_TYPE_DOUBLE,
		.semantics = PM_SEM_INSTANT,
		.units = { .dimTime = 1, .scaleTime = PM_TIME_SEC },
		.help = "When it ended, in seconds since the epoch; no value until then",
	},
};

int job_view_add_facts(struct job_view *view, const char *branch, bool restricted, struct tally_err *err)
{
	static const struct agent_metric_ops ops = { .want = want_fact, .fetch = fetch_fact };
	char name[MAX_NAME];

	for (size_t i = 0; i < TALLY_COUNT_OF(facts); i++) {
		struct agent_metric metric = facts[i];

		snprintf(name, sizeof(name), "%s.%s", branch, metric.name);
		metric.name = name;
		metric.indom = view->indom;
		metric.restricted = restricted;
		metric.ops = &ops;
		metric.data = view;
		metric.index = i;
		if (agent_metric_add(view->agent, &metric, NULL, err) < 0)
			return err->code;
	}
	return 0;
}
