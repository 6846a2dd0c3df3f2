/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/span.h"

#include <math.h>

#define EXACT_DUTY 0.99

struct stat_span_cell {
	struct tally_baseline from; /* the start, or the end of the last stretch that had a value */
	uint64_t from_running_ns;
	bool is_timed;	/* the counter was running before the start */
	bool is_behind; /* the last interval had no value */

	bool is_used, has_value;
	struct tally_increase sum;
	uint64_t running_ns;
	struct stat_quality quality;
};

static const struct stat_event *event_at(const struct stat_meter *meter, size_t index)
{
	return meter->session->events.items[index % meter->session->events.n];
}

void stat_span_open(struct stat_span *span, const struct stat_meter *meter, uint64_t now_ns, bool from_zero)
{
	if (span->is_open)
		return;
	span->is_open = true;
	span->since_ns = now_ns;
	stat_lengthen(&span->cells, meter->readings.n);
	for (size_t i = 0; i < meter->readings.n && !from_zero; i++) {
		struct stat_span_cell *cell = &span->cells.items[i];

		cell->from = meter->readings.items[i].at;
		cell->from_running_ns = meter->readings.items[i].running_ns;
		cell->is_timed = true;
	}
}

static void add_flaw(struct stat_quality *quality, enum tally_state state, const char *reason)
{
	stat_quality_add(quality, &(struct stat_quality){ state, .duty = NAN, .incomplete = true,
							  .reason = (char *)reason });
}

static void add_stretch(const struct stat_span *span, struct stat_span_cell *cell,
			const struct stat_event *entry, const struct stat_reading *now)
{
	bool is_gauge = entry->event && entry->event->parts.n > 0 && entry->event->parts.items[0].gauge;
	struct tally_increase increase = tally_count_since(
		is_gauge ? (struct tally_baseline){ .gaps = cell->from.gaps } : cell->from, now->at);
	struct stat_quality quality = now->quality;

	if (span->is_total && quality.state <= TALLY_MULTIPLEXED && !isnan(now->overall_duty))
		quality.duty = now->overall_duty;
	if (span->is_total && quality.state == TALLY_EXACT && now->overall_duty < EXACT_DUTY) {
		quality.state = TALLY_MULTIPLEXED;
		quality.reason =
			(char *)"it was multiplexed for some of the time, so the value is an estimate";
	}
	if (!cell->is_used)
		stat_quality_clear(&cell->quality);
	cell->is_used = true;
	stat_quality_add(&cell->quality, &quality);
	if (!now->has_value)
		return;
	if (increase.interrupted || increase.fell)
		add_flaw(&cell->quality, TALLY_EXACT, "counting was interrupted, so the value is too low");
	cell->has_value = true;
	cell->sum.count = increase.count + (is_gauge ? 0 : cell->sum.count);
	cell->sum.value = increase.value + (is_gauge ? 0 : cell->sum.value);
	cell->running_ns += now->running_ns - TALLY_MIN(cell->from_running_ns, now->running_ns);
	cell->from = now->at;
	cell->from_running_ns = now->running_ns;
}

static void end_stretch(struct stat_span *span, const struct stat_meter *meter, uint64_t now_ns)
{
	const struct stat_session *session = meter->session;

	if (!span->is_open)
		return;
	stat_lengthen(&span->cells, meter->readings.n);
	for (size_t i = 0; i < meter->readings.n; i++) {
		uint64_t ended_at_ns = session->places.items[i / session->events.n].ended_at_ns;

		if (meter->readings.items[i].round && (!ended_at_ns || ended_at_ns >= span->since_ns))
			add_stretch(span, &span->cells.items[i], event_at(meter, i),
				    &meter->readings.items[i]);
	}
	span->elapsed_ns += now_ns - span->since_ns;
	span->since_ns = now_ns;
}

void stat_span_close(struct stat_span *span, const struct stat_meter *meter, uint64_t now_ns)
{
	end_stretch(span, meter, now_ns);
	span->is_open = false;
}

/* What can only be told of all stretches together. */
static void judge(struct stat_span_cell *cell, const struct stat_meter *meter)
{
	bool is_refused = cell->quality.state == TALLY_REFUSED;

	if (meter->is_void && !is_refused) {
		stat_quality_clear(&cell->quality);
		add_flaw(&cell->quality, TALLY_LOST, meter->flaw);
		cell->has_value = false;
	}
	if (cell->has_value && cell->is_timed && cell->quality.state == TALLY_MULTIPLEXED &&
	    cell->sum.value == 0) {
		add_flaw(&cell->quality, TALLY_MULTIPLEXED,
			 "it is multiplexed, and may not have been scheduled on the PMU in this time");
		cell->has_value = false;
	}
	if (cell->has_value && (meter->flaw || cell->is_behind))
		add_flaw(&cell->quality, TALLY_EXACT,
			 meter->flaw ? meter->flaw
				     : "the value includes earlier intervals that had no value");
	if (!cell->has_value)
		cell->quality.duty = NAN;
}

static void add_value(struct stat_row *row, uint64_t count, double value, uint64_t running_ns)
{
	row->count = count;
	stat_series_add(&row->values, value * (row->event->event ? row->event->event->scale : 1));
	stat_series_add(&row->running_ns, (double)running_ns);
}

static void report_cell(struct stat_span *span, const struct stat_meter *meter, size_t index,
			struct stat_report *report)
{
	const struct stat_reading *reading = &meter->readings.items[index];
	struct stat_span_cell *cell = &span->cells.items[index];

	if (!reading->round || (!cell->is_used && span->elapsed_ns > 0)) /* a thread that did not live then */
		return;

	struct stat_row *row =
		stat_report_row(report, index / meter->session->events.n, event_at(meter, index));

	if (!cell->is_used) {
		stat_quality_add(&row->quality, &reading->quality);
		add_flaw(&row->quality, TALLY_STARTING, "counting was disabled for all of this time");
		return;
	}
	judge(cell, meter);
	stat_quality_add(&row->quality, &cell->quality);
	if (cell->has_value)
		add_value(row, cell->sum.count, cell->sum.value, cell->running_ns);
	stat_quality_clear(&cell->quality);
	*cell = (struct stat_span_cell){ cell->from, cell->from_running_ns, .is_timed = true,
					 .is_behind = !cell->has_value };
}

void stat_span_report(struct stat_span *span, const struct stat_meter *meter, uint64_t now_ns,
		      struct stat_report *report)
{
	const struct stat_session *session = meter->session;

	end_stretch(span, meter, now_ns);
	stat_lengthen(&span->cells, meter->readings.n);
	for (size_t i = 0; i < meter->readings.n; i++)
		report_cell(span, meter, i, report);
	for (size_t i = 0; i < session->events.n; i++) {
		const struct stat_event *entry = session->events.items[i];

		if (entry->tool == STAT_DURATION_TIME && entry->pass == meter->pass) {
			struct stat_row *row = stat_report_row(report, 0, entry);

			add_value(row, span->elapsed_ns, (double)span->elapsed_ns, span->elapsed_ns);
			row->quality.duty = 1;
		}
	}
	stat_series_add(&report->elapsed_s, (double)span->elapsed_ns / TALLY_SECOND);
	span->elapsed_ns = 0;
}

void stat_span_free(struct stat_span *span)
{
	for (size_t i = 0; i < span->cells.n; i++)
		free(span->cells.items[i].quality.reason);
	free(span->cells.items);
}
