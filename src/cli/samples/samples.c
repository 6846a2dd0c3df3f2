/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "cli/cli.h"
#include "cli/samples/jobs.h"
#include "cli/samples/series.h"

#include <math.h>
#include <time.h>

/* The metrics that tell how good the counters are, and whose. They come first in the sampler's list. */
enum {
	ACTIVE = CLI_N_COLUMNS,
	JOB_FACTS,
	N_FIXED = JOB_FACTS + JOBS_N_FACTS
};

#define EVERYTHING (1U << CLI_EVERYTHING)
#define JOBS (1U << CLI_JOBS)
#define NODES (1U << CLI_NODES)

/* Never papi.*: fetching that would start counters. */
static const struct root {
	const char *name;
	unsigned subjects;
} roots[] = {
	{ SERIES_CPU_TIME, EVERYTHING | JOBS },		{ "tally.cgroup", EVERYTHING | JOBS },
	{ "tally.cpu", EVERYTHING | JOBS | NODES },	{ "tally.memory", EVERYTHING | JOBS | NODES },
	{ "tally.energy", EVERYTHING | JOBS | NODES },	{ "tally.node", EVERYTHING | NODES },
	{ "perfevent.hwcounters", EVERYTHING | NODES }, { "perfevent.derived", EVERYTHING | NODES },
};

struct cli_sampler {
	const struct cli_source *source;
	const struct tally_ratios *ratios;
	bool is_archive;
	struct cli_client *client; /* NULL while the host is lost */
	cli_names names;
	size_t n_metrics;
	struct cli_metric *metrics; /* the fixed ones, then one for each name */
	struct series *series;	    /* beside metrics */
	cli_cpus cpus;
	struct job_list jobs;
	TALLY_LIST(struct series) refused;
	struct cli_interval interval;
};

static void forget_metrics(struct cli_sampler *sampler)
{
	for (size_t i = 0; i < sampler->n_metrics; i++)
		series_free(&sampler->series[i]);
	cli_metrics_free(sampler->metrics, sampler->n_metrics);
	free(sampler->metrics);
	free(sampler->series);
	cli_names_free(&sampler->names);
	sampler->metrics = NULL;
	sampler->series = NULL;
	sampler->n_metrics = 0;
}

void cli_sampler_free(struct cli_sampler *sampler)
{
	if (!sampler)
		return;
	forget_metrics(sampler);
	cli_client_close(sampler->client);
	free(sampler->refused.items);
	free(sampler->cpus.items);
	free(sampler->interval.counters.items);
	job_list_free(&sampler->jobs);
	free(sampler);
}

static bool same_names(const cli_names *a, const cli_names *b)
{
	for (size_t i = 0; i < a->n && a->n == b->n; i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return a->n == b->n;
}

/* Beside the counts of each CPU, top has no use for the node's totals. */
static bool is_redundant(const struct cli_sampler *sampler, const struct root *root, const cli_names *names)
{
	if (sampler->source->subject != CLI_EVERYTHING || strcmp(root->name, "tally.node") != 0)
		return false;
	for (size_t i = 0; i < names->n; i++)
		if (tally_starts_with(names->items[i], "tally.cpu."))
			return true;
	return false;
}

/* A reload can add names at any time. */
static MUST_CHECK int find_metrics(struct cli_sampler *sampler, struct tally_err *err)
{
	cli_names names = { 0 };

	for (size_t i = 0; i < TALLY_COUNT_OF(roots); i++) {
		if (roots[i].subjects & 1U << sampler->source->subject &&
		    !is_redundant(sampler, &roots[i], &names) &&
		    cli_client_names(sampler->client, roots[i].name, &names) < 0) {
			cli_names_free(&names);
			return tally_fail(err, -ECONNRESET, "lost the connection to pmcd on %s",
					  sampler->interval.host);
		}
	}
	if (sampler->metrics && same_names(&names, &sampler->names)) {
		cli_names_free(&names);
		return 0;
	}
	forget_metrics(sampler);
	sampler->names = names;
	sampler->n_metrics = N_FIXED + names.n;
	sampler->metrics = cli_allocated(calloc(sampler->n_metrics, sizeof(*sampler->metrics)));
	sampler->series = cli_allocated(calloc(sampler->n_metrics, sizeof(*sampler->series)));
	cli_name_columns(sampler->metrics);
	sampler->metrics[ACTIVE].name = "perfevent.active";
	job_list_name_facts(&sampler->metrics[JOB_FACTS]);
	for (size_t i = 0; i < names.n; i++)
		sampler->metrics[N_FIXED + i].name = names.items[i];
	return 0;
}

static void describe_new(struct cli_sampler *sampler)
{
	bool has_new = false;

	for (size_t i = N_FIXED; i < sampler->n_metrics; i++) {
		if (sampler->series[i].counter.metric)
			continue;
		series_describe(&sampler->series[i], &sampler->metrics[i], sampler->ratios);
		has_new |= sampler->series[i].counter.metric != NULL;
	}
	if (has_new)
		series_settle_core_kinds(sampler->series + N_FIXED, sampler->n_metrics - N_FIXED);
}

/* Gives the time of the newest counter in *newest. */
static MUST_CHECK int fetch(struct cli_sampler *sampler, double *newest, struct tally_err *err)
{
	int rc = cli_client_fetch(sampler->client, sampler->metrics, sampler->n_metrics, err);

	if (rc < 0)
		return rc;
	describe_new(sampler);
	for (size_t i = N_FIXED; i < sampler->n_metrics; i++) {
		struct series *series = &sampler->series[i];

		if (series->factor > 0) {
			series_drop_missing(series, &sampler->metrics[i]);
			*newest = fmax(*newest, sampler->metrics[i].time);
		}
	}
	return 0;
}

static MUST_CHECK int sample_archive(struct cli_sampler *sampler, struct tally_err *err)
{
	double newest = 0;

	while (newest <= sampler->interval.time + 0.95 * sampler->source->interval_s) { /* loggers jitter */
		int rc = fetch(sampler, &newest, err);

		if (rc < 0)
			return rc;
	}
	sampler->interval.time = newest;
	return 0;
}

static MUST_CHECK int sample_host(struct cli_sampler *sampler, struct tally_err *err)
{
	double newest = 0;

	sampler->interval.time = (double)time(NULL);
	if (!sampler->client && cli_client_connect(sampler->source->host, &sampler->client, err) < 0)
		return err->code;
	if (find_metrics(sampler, err) < 0 || fetch(sampler, &newest, err) < 0) {
		forget_metrics(sampler);
		cli_client_close(sampler->client);
		sampler->client = NULL;
		return err->code;
	}
	if (newest > 0)
		sampler->interval.time = newest;
	return 0;
}

/* The row of tally.event.* that explains a metric. */
static const struct cli_value *event_row(const struct cli_sampler *sampler, int column, size_t index)
{
	const struct cli_metric *rows = &sampler->metrics[column];
	struct series *series = &sampler->series[index];

	if (rows->values.n == 0 || !series->event[0])
		return NULL;
	if (series->event_row < rows->values.n &&
	    strcmp(rows->values.items[series->event_row].name, series->event) == 0)
		return &rows->values.items[series->event_row];

	const struct cli_value *row = cli_metric_named(rows, series->event);

	series->event_row = row ? (size_t)(row - rows->values.items) : 0;
	return row;
}

/* PCP's own agent has only NAME.dutycycle, which sorts just before NAME.value. */
static bool has_low_dutycycle(const struct cli_sampler *sampler, size_t index)
{
	const struct cli_metric *duty = &sampler->metrics[index - 1];
	const char *name = sampler->metrics[index].name;

	if (sampler->series[index].counter.scope != CLI_PER_CPU)
		return false;

	size_t stem = (size_t)(strrchr(name, '.') - name);

	if (strncmp(duty->name, name, stem) != 0 || strcmp(duty->name + stem, ".dutycycle") != 0)
		return false;
	for (size_t i = 0; i < duty->values.n; i++)
		if (duty->values.items[i].number < CLI_FULL_DUTY)
			return true;
	return false;
}

static void judge_quality(const struct cli_sampler *sampler, size_t index, bool had_gap)
{
	struct cli_counter *counter = &sampler->series[index].counter;
	const struct cli_value *state = event_row(sampler, CLI_STATE, index);
	const struct cli_value *reason = event_row(sampler, CLI_REASON, index);
	const struct cli_value *duty = event_row(sampler, CLI_DUTY, index);
	const char *how = state && state->text ? state->text : "exact";
	int code = sampler->metrics[index].code;
	bool is_exact = strcmp(how, "exact") == 0, is_shared = !is_exact && strcmp(how, "shared") == 0;

	counter->estimated = is_shared || (duty ? duty->number < CLI_FULL_DUTY
						: !state && has_low_dutycycle(sampler, index));
	if (counter->scope == CLI_PER_JOB && sampler->metrics[JOB_FACTS + JOBS_DUTY].values.n > 0)
		counter->estimated = false; /* the event's row is that of the worst job; each has its own */
	counter->partial |= had_gap || !(is_exact || is_shared);

	const char *why = reason && reason->text && reason->text[0] ? reason->text
			  : code < 0				    ? pmErrStr(code)
			  : had_gap ? "counting was interrupted in this interval"
				    : "";

	if (why[0] || counter->reason[0])
		snprintf(counter->reason, sizeof(counter->reason), "%s", why);
}

static void advance(struct cli_sampler *sampler, size_t index)
{
	struct series *series = &sampler->series[index];
	const struct cli_metric *metric = &sampler->metrics[index];

	if (metric->time == series->counter.time) {
		/* Logged less often than the others. Its counts stand until its next sample is due. */
		if (sampler->interval.time - series->counter.time > 0.98 * series->counter.interval_s)
			series->counter.counts.n = 0;
		return;
	}

	/* A release or a restart between two samples leaves both with values, and some time uncounted. */
	bool of_jobs = series->counter.scope == CLI_PER_JOB;
	const struct cli_value *since = of_jobs ? NULL : event_row(sampler, CLI_SINCE, index);
	const struct cli_value *gaps = of_jobs ? NULL : event_row(sampler, CLI_GAPS, index);

	if (gaps && gaps->number >= 0 && gaps->number <= UINT32_MAX)
		series->gaps = (uint32_t)gaps->number;
	if (of_jobs && sampler->source->subject == CLI_JOBS &&
	    sampler->metrics[JOB_FACTS + JOBS_DUTY].known) {
		series_advance(series, metric, false); /* each job has its own quality */
		return;
	}
	judge_quality(sampler, index,
		      series_advance(series, metric, since && since->number > series->counter.time));
	if (series->counter.scope == CLI_PER_CPU ||
	    (series->counter.scope == CLI_PER_PACKAGE && sampler->source->subject != CLI_EVERYTHING))
		series_add_cpus(&sampler->cpus, sampler->client, series, metric);
	/* Of the per-CPU counters, jobs need only the labels. */
	if (series->counter.scope == CLI_PER_CPU && sampler->source->subject == CLI_JOBS)
		sampler->metrics[index].ignored = sampler->cpus.n > 0;
}

static MUST_CHECK int take_sample(struct cli_sampler *sampler, struct tally_err *err)
{
	int rc = sampler->is_archive ? sample_archive(sampler, err) : sample_host(sampler, err);

	if (rc < 0)
		return rc;
	for (size_t i = N_FIXED; i < sampler->n_metrics; i++)
		if (sampler->series[i].factor > 0 && !sampler->metrics[i].ignored)
			advance(sampler, i);
	return 0;
}

/* Names that nobody asked for, or that are no longer configured, have neither values nor a state. */
static bool is_wanted(const struct cli_sampler *sampler, size_t index)
{
	bool has_values = sampler->metrics[index].values.n > 0;

	if (has_values && sampler->source->subject == CLI_JOBS)
		return true; /* the event is idle while all its jobs have ended */

	const struct cli_value *state = event_row(sampler, CLI_STATE, index);

	return state && state->text ? strcmp(state->text, "idle") != 0 : has_values;
}

static bool is_listed(const struct cli_sampler *sampler, const char *event)
{
	for (size_t i = N_FIXED; i < sampler->n_metrics; i++)
		if (strcmp(sampler->series[i].event, event) == 0)
			return true;
	return false;
}

/* The agent lists no perfevent.* name for an event that cannot count, but it does say why. */
static void add_refused(struct cli_sampler *sampler, struct cli_interval *interval)
{
	const struct cli_metric *states = &sampler->metrics[CLI_STATE];

	sampler->refused.n = 0;
	for (const struct cli_value *row = states->values.items; row < cli_end_of(states->values); row++) {
		if (!row->text || strcmp(row->text, "refused") != 0 ||
		    !tally_starts_with(row->name, "perfevent.hwcounters.") || is_listed(sampler, row->name))
			continue;

		const struct cli_value *reason = cli_metric_named(&sampler->metrics[CLI_REASON], row->name);
		struct series series = { 0 };

		series_describe(
			&series,
			&(struct cli_metric){ .name = row->name, .known = true, .desc.sem = PM_SEM_COUNTER },
			sampler->ratios);
		snprintf(series.counter.reason, sizeof(series.counter.reason), "%s",
			 reason && reason->text ? reason->text : "");
		series.counter.partial = true;
		cli_need_memory(tally_list_push(&sampler->refused, series) == 0);
	}
	for (struct series *at = sampler->refused.items; at < cli_end_of(sampler->refused); at++) {
		at->counter.metric = at->event;
		cli_need_memory(tally_list_push(&interval->counters, &at->counter) == 0);
	}
}

static void fill_interval(struct cli_sampler *sampler, struct cli_interval *interval)
{
	job_list_begin(&sampler->jobs);
	for (size_t i = N_FIXED; i < sampler->n_metrics; i++) {
		const struct series *series = &sampler->series[i];

		if (series->factor == 0 || sampler->metrics[i].ignored || !is_wanted(sampler, i))
			continue;
		cli_need_memory(tally_list_push(&interval->counters, &series->counter) == 0);
		if (series->counter.scope == CLI_PER_JOB)
			job_list_add(&sampler->jobs, &sampler->metrics[i]);
		if (series->counter.time == interval->time)
			interval->length_s = series->counter.interval_s;
	}
	if (sampler->source->subject == CLI_EVERYTHING)
		add_refused(sampler, interval);
	if (sampler->source->subject != CLI_NODES)
		job_list_finish(&sampler->jobs, sampler->client, &sampler->metrics[JOB_FACTS],
				interval->time);
	interval->jobs = sampler->jobs.jobs;
	interval->cpus = sampler->cpus;
}

int cli_sampler_next(struct cli_sampler *sampler, const struct cli_interval **out, struct tally_err *err)
{
	struct cli_interval *interval = &sampler->interval;
	int rc = take_sample(sampler, err);

	if (rc < 0 && rc != -ECONNRESET && rc != -ECONNREFUSED)
		return rc;
	interval->counters.n = interval->cpus.n = interval->jobs.n = 0;
	interval->length_s = 0;
	interval->lost_pmcd = rc < 0;
	interval->lost_agent = sampler->names.n == 0;
	interval->released = rc == 0 && cli_metric_number(&sampler->metrics[CLI_RELEASED]) > 0;
	interval->none_active = rc == 0 && cli_metric_number(&sampler->metrics[ACTIVE]) == 0;
	if (rc == 0)
		fill_interval(sampler, interval);
	*out = interval;
	return 0;
}

struct cli_sampler *cli_sampler_idle(const struct cli_source *source, const struct tally_ratios *ratios)
{
	struct cli_sampler *sampler = cli_allocated(calloc(1, sizeof(*sampler)));

	*sampler = (struct cli_sampler){ .source = source, .ratios = ratios };
	return sampler;
}

/* archive is NULL for the source's host. */
static MUST_CHECK int open_source(struct cli_sampler *sampler, const char *archive, struct tally_err *err)
{
	char *host = sampler->interval.host;

	cli_client_close(sampler->client);
	sampler->client = NULL;
	sampler->is_archive = archive;

	int rc = archive ? cli_client_open_archive(archive, &sampler->client, err)
			 : cli_client_connect(sampler->source->host, &sampler->client, err);

	if (rc < 0)
		return rc;
	if (sampler->source->subject == CLI_JOBS)
		cli_client_keep_names(sampler->client);
	snprintf(host, sizeof(sampler->interval.host), "%s", cli_client_hostname(sampler->client));
	if (find_metrics(sampler, err) < 0)
		return err->code;
	for (size_t i = 0; i < sampler->n_metrics; i++) {
		/* Another archive may give a name another identifier, or lack it. */
		cli_metric_clear(&sampler->metrics[i]);
		sampler->metrics[i].known = false;
	}
	if (sampler->names.n > 0)
		return 0;
	if (archive)
		return tally_fail(err, -ENOENT,
				  "%s has no tally.* or perfevent.* counters; add them to pmlogger's config",
				  archive);
	return tally_fail(err, -ENOENT,
			  "pmcd on %s has no tally.* or perfevent.* counters; run 'pmtally doctor' there",
			  host);
}

int cli_sampler_read(struct cli_sampler *sampler, const char *archive, double from, double to,
		     struct tally_err *err)
{
	int rc = open_source(sampler, archive, err);

	if (rc == 0 && archive)
		cli_client_set_window(
			sampler->client,
			sampler->interval.time > 0 ? fmax(from, sampler->interval.time + 1e-3) : from, to);
	return rc;
}

static MUST_CHECK int start(struct cli_sampler *sampler, struct tally_err *err)
{
	const struct cli_source *source = sampler->source;
	double from, to;

	if (open_source(sampler, source->archive, err) < 0)
		return err->code;
	if (source->start || source->finish) {
		if (cli_client_span(sampler->client, &from, &to, err) < 0 ||
		    cli_parse_window(source->start, source->finish, &from, &to, err) < 0)
			return err->code;
		cli_client_set_window(sampler->client, from, to);
	}
	return take_sample(sampler, err);
}

int cli_sampler_new(const struct cli_source *source, const struct tally_ratios *ratios,
		    struct cli_sampler **out, struct tally_err *err)
{
	struct cli_sampler *sampler = cli_sampler_idle(source, ratios);
	int rc = start(sampler, err);

	if (rc < 0)
		cli_sampler_free(sampler);
	else
		*out = sampler;
	return rc;
}
