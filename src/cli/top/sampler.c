/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/sampler.h"

#include "base/text.h"
#include "cli/top/places.h"

#include <math.h>
#include <time.h>

/* The agent's line between exact and shared: the kernel's two clocks always differ a little. */
#define FULL_DUTY 0.99

/* The metrics that tell how good the counters are. They come first in the sampler's list. */
enum {
	STATE,
	REASON,
	DUTY,
	SINCE,
	GAPS,
	RELEASED,
	JOB_DUTY,
	JOB_ENDED,
	N_FIXED
};

static const char *const fixed_names[N_FIXED] = {
	[STATE] = "tally.event.state",	    [REASON] = "tally.event.reason",
	[DUTY] = "tally.event.dutycycle",   [SINCE] = "tally.event.since",
	[GAPS] = "tally.event.gaps",	    [RELEASED] = "tally.release.active",
	[JOB_DUTY] = "tally.job.dutycycle", [JOB_ENDED] = "tally.job.ended",
};

/* Never papi.*: fetching that would start counters. */
static const char *const roots[] = { "tally.cpu",    "tally.memory",	     "tally.energy",
				     "tally.cgroup", "perfevent.hwcounters", "perfevent.derived" };

struct top_sampler {
	const struct top_source *source;
	struct cli_client *client; /* NULL while the host is lost */
	char host[256];
	cli_names names;
	size_t n_metrics;
	struct cli_metric *metrics; /* the fixed ones, then one for each name */
	struct top_series *series;  /* beside metrics; factor is 0 where there is none */
	top_cpus cpus;
	double time; /* of the last sample */
};

static void forget_metrics(struct top_sampler *sampler)
{
	for (size_t i = 0; i < sampler->n_metrics; i++)
		top_series_free(&sampler->series[i]);
	cli_metrics_free(sampler->metrics, sampler->n_metrics);
	free(sampler->metrics);
	free(sampler->series);
	cli_names_free(&sampler->names);
	sampler->metrics = NULL;
	sampler->series = NULL;
	sampler->n_metrics = 0;
}

void top_sampler_free(struct top_sampler *sampler)
{
	if (!sampler)
		return;
	forget_metrics(sampler);
	cli_client_close(sampler->client);
	free(sampler->cpus.items);
	free(sampler);
}

static bool same_names(const cli_names *a, const cli_names *b)
{
	for (size_t i = 0; i < a->n && a->n == b->n; i++) {
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	}
	return a->n == b->n;
}

/* Takes over names. */
static MUST_CHECK int adopt_names(struct top_sampler *sampler, cli_names *names)
{
	forget_metrics(sampler);
	sampler->names = *names;
	sampler->metrics = calloc(N_FIXED + names->n, sizeof(*sampler->metrics));
	sampler->series = calloc(N_FIXED + names->n, sizeof(*sampler->series));
	if (!sampler->metrics || !sampler->series)
		return -ENOMEM;
	sampler->n_metrics = N_FIXED + names->n;
	for (size_t i = 0; i < sampler->n_metrics; i++)
		sampler->metrics[i].name = i < N_FIXED ? fixed_names[i] : names->items[i - N_FIXED];
	return 0;
}

/* A reload can add names at any time. */
static MUST_CHECK int find_metrics(struct top_sampler *sampler, struct tally_err *err)
{
	cli_names names = { 0 };
	int rc = 0;

	for (size_t i = 0; i < TALLY_COUNT_OF(roots) && rc == 0; i++)
		rc = cli_client_names(sampler->client, roots[i], &names);
	if (rc == 0 && (!sampler->metrics || !same_names(&names, &sampler->names)))
		rc = adopt_names(sampler, &names);
	else
		cli_names_free(&names);
	if (rc == -ECONNRESET)
		return tally_fail(err, rc, "lost pmcd on %s", sampler->host);
	return rc < 0 ? tally_no_memory(err) : 0;
}

/* Fetches, and gives the time of the newest counter in *newest. */
static MUST_CHECK int fetch(struct top_sampler *sampler, double *newest, struct tally_err *err)
{
	int rc = cli_client_fetch(sampler->client, sampler->metrics, sampler->n_metrics, err);

	for (size_t i = N_FIXED; i < sampler->n_metrics && rc == 0; i++) {
		struct top_series *series = &sampler->series[i];

		if (!series->measure.metric[0] && !top_series_describe(series, &sampler->metrics[i]))
			series->factor = 0;
		if (series->factor > 0) {
			top_series_drop_missing(series, &sampler->metrics[i]);
			*newest = fmax(*newest, sampler->metrics[i].time);
		}
	}
	return rc;
}

static MUST_CHECK int sample_archive(struct top_sampler *sampler, struct tally_err *err)
{
	double newest = 0, wanted = sampler->time + 0.95 * sampler->source->interval_s; /* loggers jitter */
	int rc = 0;

	while (rc == 0 && newest <= wanted)
		rc = fetch(sampler, &newest, err);
	if (rc == 0)
		sampler->time = newest;
	return rc;
}

static MUST_CHECK int sample_host(struct top_sampler *sampler, struct tally_err *err)
{
	double newest = 0;
	int rc = sampler->client ? 0 : cli_client_connect(sampler->source->host, &sampler->client, err);

	if (rc == 0)
		rc = find_metrics(sampler, err);
	if (rc == 0)
		rc = fetch(sampler, &newest, err);
	sampler->time = newest > 0 ? newest : (double)time(NULL);
	if (rc == -ECONNRESET) {
		forget_metrics(sampler);
		cli_client_close(sampler->client);
		sampler->client = NULL;
	}
	return rc;
}

/* The row of tally.event.* that explains a metric. */
static const struct cli_value *event_row(const struct top_sampler *sampler, int column, const char *metric)
{
	const char *last = strrchr(metric, '.');
	char name[TOP_NAME_SIZE];

	snprintf(name, sizeof(name), "%.*s",
		 strcmp(last, ".value") == 0 ? (int)(last - metric) : TOP_NAME_SIZE, metric);
	return cli_metric_named(&sampler->metrics[column], name);
}

/* PCP's own agent has only NAME.dutycycle, which sorts just before NAME.value. */
static bool has_low_dutycycle(const struct top_sampler *sampler, size_t index)
{
	const struct cli_metric *duty = &sampler->metrics[index - 1];
	const char *name = sampler->metrics[index].name;
	size_t stem = (size_t)(strrchr(name, '.') - name);

	if (strncmp(duty->name, name, stem) != 0 || strcmp(duty->name + stem, ".dutycycle") != 0)
		return false;
	for (size_t i = 0; i < duty->values.n; i++) {
		if (duty->values.items[i].number < FULL_DUTY)
			return true;
	}
	return false;
}

static void judge_quality(const struct top_sampler *sampler, size_t index)
{
	struct top_measure *measure = &sampler->series[index].measure;
	const struct cli_value *state = event_row(sampler, STATE, measure->metric);
	const struct cli_value *reason = event_row(sampler, REASON, measure->metric);
	const struct cli_value *duty = event_row(sampler, DUTY, measure->metric);
	const char *how = state && state->text ? state->text : "exact";
	int code = sampler->metrics[index].code;

	measure->estimated = strcmp(how, "shared") == 0 ||
			     (duty ? duty->number < FULL_DUTY : !state && has_low_dutycycle(sampler, index));
	if (measure->scope == TOP_JOB && sampler->metrics[JOB_DUTY].values.n > 0)
		measure->estimated = false; /* the event's row is that of the worst job; each has its own */
	if (strcmp(how, "exact") != 0 && strcmp(how, "shared") != 0)
		measure->partial = true;
	snprintf(measure->reason, sizeof(measure->reason), "%s",
		 reason && reason->text && reason->text[0] ? reason->text
		 : code < 0				   ? pmErrStr(code)
							   : "");
}

/* A release or a restart between two samples leaves both with values, but part of the interval uncounted. */
static bool had_a_break(const struct top_sampler *sampler, struct top_series *series)
{
	const struct cli_value *since = event_row(sampler, SINCE, series->measure.metric);
	const struct cli_value *gaps = event_row(sampler, GAPS, series->measure.metric);
	double gaps_before = series->gaps;

	series->gaps = gaps ? gaps->number : NAN;
	if (series->measure.scope == TOP_JOB || series->readings.n == 0)
		return false;
	return (since && since->number > series->time) || series->gaps > gaps_before;
}

static MUST_CHECK int advance(struct top_sampler *sampler, size_t index)
{
	struct top_series *series = &sampler->series[index];
	const struct cli_metric *metric = &sampler->metrics[index];

	if (metric->time == series->time) {
		/* Logged less often than the others. Its rates stand until its next sample is due. */
		if (sampler->time - series->time > 0.98 * series->interval_s)
			series->measure.points.n = 0;
		return 0;
	}

	bool broke = had_a_break(sampler, series);

	if (broke)
		series->readings.n = 0;
	if (top_series_advance(series, metric) < 0)
		return -ENOMEM;
	judge_quality(sampler, index);
	if (broke && !series->measure.reason[0])
		snprintf(series->measure.reason, sizeof(series->measure.reason),
			 "counting was interrupted in this interval");
	return series->measure.scope == TOP_CPU
		       ? top_place_cpus(&sampler->cpus, sampler->client, series, metric)
		       : 0;
}

static MUST_CHECK int take_sample(struct top_sampler *sampler, struct tally_err *err)
{
	int rc = sampler->source->archive ? sample_archive(sampler, err) : sample_host(sampler, err);

	for (size_t i = N_FIXED; i < sampler->n_metrics && rc == 0; i++) {
		if (sampler->series[i].factor > 0 && advance(sampler, i) < 0)
			rc = tally_no_memory(err);
	}
	return rc;
}

/* Names that nobody asked for, or that are no longer configured, have neither values nor a state. */
static bool is_worth_showing(const struct top_sampler *sampler, size_t index)
{
	const struct top_series *series = &sampler->series[index];
	const struct cli_value *state =
		series->factor > 0 ? event_row(sampler, STATE, series->measure.metric) : NULL;

	if (state && state->text)
		return strcmp(state->text, "idle") != 0;
	return series->factor > 0 && sampler->metrics[index].values.n > 0;
}

/* The default set counts some events under two names. The portable one comes first in the list. */
static bool is_shown_already(const struct top_frame *frame, const struct top_measure *measure)
{
	const struct top_measure *twin = top_frame_role(frame, measure->role);

	return twin && measure->scope != TOP_JOB && tally_starts_with(twin->metric, "tally.") &&
	       twin->points.n >= measure->points.n;
}

static MUST_CHECK int add_measure(struct top_frame *frame, const struct top_measure *measure)
{
	struct top_measure copy = *measure;

	memset(&copy.points, 0, sizeof(copy.points));
	if (tally_list_reserve(&frame->measures, frame->measures.n + 1) < 0 ||
	    tally_list_reserve(&copy.points, measure->points.n + 1) < 0)
		return -ENOMEM;
	for (; copy.points.n < measure->points.n; copy.points.n++)
		copy.points.items[copy.points.n] = measure->points.items[copy.points.n];
	frame->measures.items[frame->measures.n++] = copy;
	return 0;
}

static void judge_jobs(const struct top_sampler *sampler, struct top_frame *frame)
{
	for (size_t i = frame->jobs.n; i-- > 0;) {
		struct top_job *job = &frame->jobs.items[i];
		const struct cli_value *duty = cli_metric_named(&sampler->metrics[JOB_DUTY], job->cgroup);
		const struct cli_value *ended = cli_metric_named(&sampler->metrics[JOB_ENDED], job->cgroup);

		job->estimated = duty && duty->number < FULL_DUTY;
		if (ended)
			tally_list_remove(&frame->jobs, i);
	}
}

static MUST_CHECK int fill_frame(const struct top_sampler *sampler, struct top_frame *frame)
{
	for (size_t i = N_FIXED; i < sampler->n_metrics; i++) {
		const struct top_series *series = &sampler->series[i];

		if (!is_worth_showing(sampler, i) || is_shown_already(frame, &series->measure))
			continue;
		if (add_measure(frame, &series->measure) < 0)
			return -ENOMEM;
		if (series->measure.scope == TOP_JOB &&
		    top_place_jobs(frame, sampler->client, &sampler->metrics[i]) < 0)
			return -ENOMEM;
		if (series->time == sampler->time)
			frame->interval_s = series->interval_s;
	}
	for (size_t i = 0; i < sampler->cpus.n; i++) {
		if (tally_list_push(&frame->cpus, sampler->cpus.items[i]) < 0)
			return -ENOMEM;
	}
	judge_jobs(sampler, frame);
	return top_frame_finish(frame);
}

static const char *notice_for(const struct top_sampler *sampler, const struct top_frame *frame)
{
	if (cli_metric_number(&sampler->metrics[RELEASED]) > 0)
		return "The hardware counters are lent out; 'pmtally status' shows to whom.";
	if (frame->measures.n > 0)
		return "";
	if (sampler->source->archive)
		return "Nothing was logged in this interval.";
	return sampler->names.n > 0 ? "The agent counts nothing; 'pmtally doctor' says why."
				    : "The agent is not answering; waiting for it.";
}

int top_sampler_next(struct top_sampler *sampler, struct top_frame *frame, struct tally_err *err)
{
	int rc = take_sample(sampler, err);
	bool lost = rc == -ECONNRESET || rc == -ECONNREFUSED;

	if (rc < 0 && !lost)
		return rc;
	top_frame_free(frame);
	snprintf(frame->host, sizeof(frame->host), "%s", sampler->host);
	frame->time = sampler->time;
	if (!lost && fill_frame(sampler, frame) < 0)
		return tally_no_memory(err);
	snprintf(frame->notice, sizeof(frame->notice), "%s",
		 lost ? "pmcd is not answering; trying again." : notice_for(sampler, frame));
	return 0;
}

static MUST_CHECK int open_source(struct top_sampler *sampler, struct tally_err *err)
{
	const struct top_source *source = sampler->source;
	int rc = source->archive ? cli_client_open_archive(source->archive, &sampler->client, err)
				 : cli_client_connect(source->host, &sampler->client, err);

	if (rc < 0)
		return rc;
	snprintf(sampler->host, sizeof(sampler->host), "%s", cli_client_hostname(sampler->client));
	if (source->start || source->finish)
		rc = cli_client_set_window(sampler->client, source->start, source->finish, err);
	if (rc == 0)
		rc = find_metrics(sampler, err);
	if (rc < 0 || sampler->names.n > 0)
		return rc;
	if (source->archive)
		return tally_fail(err, -ENOENT,
				  "%s has no tally.* or perfevent.* counters; add them to pmlogger's config",
				  source->archive);
	return tally_fail(err, -ENOENT,
			  "pmcd on %s serves no tally.* or perfevent.* counters; run 'pmtally doctor' there",
			  sampler->host);
}

int top_sampler_new(const struct top_source *source, struct top_sampler **out, struct tally_err *err)
{
	struct top_sampler *sampler = calloc(1, sizeof(*sampler));

	if (!sampler)
		return tally_no_memory(err);
	sampler->source = source;

	int rc = open_source(sampler, err);

	if (rc == 0)
		rc = take_sample(sampler, err);
	if (rc < 0)
		top_sampler_free(sampler);
	else
		*out = sampler;
	return rc;
}
