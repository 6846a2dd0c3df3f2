/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From watches to the rows of a report. */

#include "cli/cli.h"
#include "cli/stat/stat.h"
#include "count/baseline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SETTLE_NS (200 * TALLY_MS)
#define EXACT_DUTY 0.99

void stat_series_add(struct stat_series *series, double value)
{
	double step = value - series->mean;

	series->min = series->n ? fmin(series->min, value) : value;
	series->max = series->n ? fmax(series->max, value) : value;
	series->n++;
	series->mean += step / series->n;
	series->squares += step * (value - series->mean);
}

double stat_series_deviation(const struct stat_series *series)
{
	return series->n < 2 ? (double)NAN : sqrt(series->squares / (series->n - 1));
}

bool stat_row_is_integer(const struct stat_row *row)
{
	return row->values.n == 1 && row->event->event->scale == 1 && row->values.mean == (double)row->count;
}

static struct stat_row empty_row(const struct stat_event *event, int cpu)
{
	return (struct stat_row){ .event = event, .cpu = cpu, .duty = NAN };
}

int stat_report_init(struct stat_report *report, const struct stat_session *session)
{
	*report = (struct stat_report){ .time_s = NAN };
	for (size_t i = 0; i < session->events.n; i++) {
		const struct stat_event *entry = &session->events.items[i];
		struct tally_cpuset cpus = { 0 };

		if (entry->event && session->options.per_cpu)
			tally_event_cpus(entry->event, &cpus);
		if (tally_cpuset_count(&cpus) == 0 &&
		    tally_list_push(&report->rows, empty_row(entry, -1)) < 0)
			return -ENOMEM;
		tally_for_each_cpu (cpu, &cpus)
			if (tally_list_push(&report->rows, empty_row(entry, cpu)) < 0)
				return -ENOMEM;
	}
	return 0;
}

void stat_report_clear(struct stat_report *report)
{
	for (size_t i = 0; i < report->rows.n; i++) {
		struct stat_row *row = &report->rows.items[i];

		free(row->reason);
		*row = empty_row(row->event, row->cpu);
	}
	report->elapsed_s = (struct stat_series){ 0 };
}

void stat_report_free(struct stat_report *report)
{
	stat_report_clear(report);
	free(report->rows.items);
}

/* Where a row stood at the start, and at the end of the last interval that had a value. */
struct tracker {
	struct tally_watch *watch; /* NULL if the row is not counted in this pass */
	struct tally_baseline start, last;
	bool is_behind; /* the last interval had no value */
};

struct stat_meter {
	struct stat_session *session;
	unsigned pass;
	bool has_start; /* the counters ran before the start */
	struct tally_watch *const *watches;
	size_t n_watches;
	struct tally_sample *duties; /* of the watch that is being taken */
	size_t n_duties;
	const char *flaw;
	bool is_void;
	struct tracker trackers[]; /* one for each row */
};

struct stat_meter *stat_meter_new(struct stat_session *session, unsigned pass,
				  struct tally_watch *const *watches)
{
	const struct stat_row *rows = session->total.rows.items;
	struct stat_meter *meter =
		calloc(1, sizeof(*meter) + session->total.rows.n * sizeof(meter->trackers[0]));

	if (!meter)
		return NULL;
	*meter = (struct stat_meter){ .session = session, .pass = pass, .watches = watches };
	meter->duties = calloc(tally_engine_cpu_limit(session->engine), sizeof(*meter->duties));
	if (!meter->duties) {
		free(meter);
		return NULL;
	}
	for (size_t i = 0; i < session->total.rows.n; i++) {
		if (!rows[i].event->event || rows[i].event->pass != pass)
			continue;
		meter->n_watches += i == 0 || rows[i - 1].event != rows[i].event;
		meter->trackers[i].watch = watches[meter->n_watches - 1];
	}
	return meter;
}

void stat_meter_free(struct stat_meter *meter)
{
	if (meter)
		free(meter->duties);
	free(meter);
}

static bool sample_row(struct tally_watch *watch, int cpu, struct tally_sample *out)
{
	struct tally_cpuset one = { 0 };

	if (cpu >= 0)
		tally_cpuset_add(&one, cpu);
	return (cpu < 0 ? tally_watch_total(watch, out) : tally_watch_total_on(watch, &one, out)) == 0;
}

void stat_meter_start(struct stat_meter *meter)
{
	const struct stat_report *total = &meter->session->total;

	tally_watch_settle(meter->watches, meter->n_watches, SETTLE_NS);
	for (size_t i = 0; i < total->rows.n; i++) {
		struct tracker *tracker = &meter->trackers[i];
		struct tally_sample sample = { 0 };

		if (tracker->watch && !sample_row(tracker->watch, total->rows.items[i].cpu, &sample) &&
		    total->rows.items[i].cpu < 0)
			tally_watch_last_total(tracker->watch, &sample);
		tracker->last = tracker->start = (struct tally_baseline){ sample.count, sample.value, 0 };
	}
	meter->has_start = true;
}

/* What one read says of one row. */
struct reading {
	bool has_value;
	struct tally_sample sample;
	struct tally_status status;
	const char *flaw; /* what the value leaves out */
};

static struct tally_baseline baseline_of(const struct reading *reading)
{
	return (struct tally_baseline){ reading->sample.count, reading->sample.value, reading->status.gaps };
}

static void explain(struct stat_row *row, const char *reason, bool outranks)
{
	if (reason && reason[0] && (outranks || !row->reason)) {
		free(row->reason);
		row->reason = cli_allocated(strdup(reason));
	}
}

/* `timed` if the baseline was set while the counter ran. */
static bool add_reading(struct stat_row *row, struct reading now, struct tally_baseline from, bool timed)
{
	const struct tally_event *event = row->event->event;
	bool is_gauge = event && event->parts.n > 0 && event->parts.items[0].gauge;
	struct tally_increase increase = tally_count_since(
		is_gauge ? (struct tally_baseline){ .gaps = from.gaps } : from, baseline_of(&now));

	if (now.has_value && timed && now.status.state == TALLY_MULTIPLEXED && increase.value == 0) {
		now.has_value = false;
		now.status.reason =
			"it is multiplexed, and may not have been scheduled on the PMU in this time";
	}
	if (increase.interrupted || increase.fell)
		now.flaw = "counting was interrupted, so the value is too low";

	explain(row, now.status.reason, now.status.state > row->state || !now.has_value);
	if (now.has_value)
		explain(row, now.flaw, !row->incomplete);
	row->incomplete |= !now.has_value || now.flaw;
	row->state = TALLY_MAX(row->state, now.status.state);
	row->code = row->code ? row->code : now.status.code;
	if (!now.has_value || !event)
		return false;
	row->duty = fmin(row->duty, now.status.duty);
	row->count = increase.count;
	stat_series_add(&row->values, increase.value * event->scale);
	return true;
}

/* Since the counters opened. NAN where the status says that already, as it does for a target that has ended.
 */
static double overall_duty(const struct stat_meter *meter, int cpu)
{
	double lowest = NAN;

	for (size_t i = 0; i < meter->n_duties; i++)
		if (cpu < 0 ? meter->session->options.scope == STAT_SYSTEM : meter->duties[i].cpu == cpu)
			lowest = fmin(lowest, meter->duties[i].value);
	return lowest;
}

static void take_row(struct stat_meter *meter, size_t index, struct reading now, struct stat_report *interval,
		     struct stat_report *total)
{
	struct tracker *tracker = &meter->trackers[index];

	if (interval) {
		struct reading late = now;

		if (tracker->is_behind)
			late.flaw = "the value includes earlier intervals that had no value";
		tracker->is_behind = !add_reading(&interval->rows.items[index], late, tracker->last, true);
		if (!tracker->is_behind)
			tracker->last = baseline_of(&now);
	}
	if (!total)
		return;

	double duty = overall_duty(meter, total->rows.items[index].cpu);

	if (now.status.state <= TALLY_MULTIPLEXED && !isnan(duty))
		now.status.duty = duty;
	if (now.status.state == TALLY_EXACT && duty < EXACT_DUTY) {
		now.status.state = TALLY_MULTIPLEXED;
		now.status.reason = "it was multiplexed for some of the time, so the value is an estimate";
	}
	add_reading(&total->rows.items[index], now, tracker->start, meter->has_start);
}

void stat_meter_flag(struct stat_meter *meter, const char *reason, bool voids)
{
	meter->flaw = reason;
	meter->is_void = voids;
}

void stat_meter_take(struct stat_meter *meter, struct stat_report *interval, struct stat_report *total)
{
	const struct stat_report *layout = &meter->session->total;
	struct reading now = { .flaw = meter->flaw };

	for (size_t i = 0; i < meter->n_watches; i++)
		tally_watch_want(meter->watches[i], 0);
	tally_engine_read(meter->session->engine);
	for (size_t i = 0; i < layout->rows.n; i++) {
		const struct stat_row *row = &layout->rows.items[i];
		struct tally_watch *watch = meter->trackers[i].watch;

		if (row->event->pass != meter->pass)
			continue;
		if (!watch) {
			now.status = (struct tally_status){ .state = TALLY_REFUSED,
							    .reason = row->event->refusal };
		} else if (i == 0 || watch != meter->trackers[i - 1].watch) {
			meter->n_duties = tally_watch_duties(watch, meter->duties);
			tally_watch_status(watch, &now.status);
		}
		if (meter->is_void && now.status.state != TALLY_REFUSED)
			now.status = (struct tally_status){ .state = TALLY_LOST, .reason = meter->flaw };
		now.has_value = watch && !meter->is_void && sample_row(watch, row->cpu, &now.sample);
		take_row(meter, i, now, interval, total);
	}
}
