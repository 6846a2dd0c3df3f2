/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/report.h"

#include "cli/cli.h"

#include <math.h>
#include <string.h>

void stat_series_add(struct stat_series *series, double value)
{
	double step = value - series->mean;

	series->min = series->n ? fmin(series->min, value) : value;
	series->max = series->n ? fmax(series->max, value) : value;
	series->last = value;
	series->n++;
	series->mean += step / series->n;
	series->squares += step * (value - series->mean);
}

double stat_series_deviation(const struct stat_series *series)
{
	return series->n < 2 ? (double)NAN : sqrt(series->squares / (series->n - 1));
}

void stat_quality_clear(struct stat_quality *quality)
{
	free(quality->reason);
	*quality = (struct stat_quality){ .duty = NAN };
}

void stat_quality_add(struct stat_quality *quality, const struct stat_quality *other)
{
	bool outranks = other->state > quality->state || (other->incomplete && !quality->incomplete);

	if (other->reason && other->reason[0] && (outranks || !quality->reason)) {
		free(quality->reason);
		quality->reason = cli_allocated(strdup(other->reason));
	}
	quality->incomplete |= other->incomplete;
	quality->state = TALLY_MAX(quality->state, other->state);
	quality->code = quality->code ? quality->code : other->code;
	quality->duty = fmin(quality->duty, other->duty);
}

void *stat_lengthened(void *items, size_t *n, size_t *room, size_t length, size_t item_size)
{
	if (length <= *n)
		return items;

	char *grown = cli_allocated(tally_grow(items, room, length, item_size));

	memset(grown + *n * item_size, 0, (length - *n) * item_size);
	*n = length;
	return grown;
}

void stat_report_clear(struct stat_report *report)
{
	for (size_t place = 0; place < report->places.n; place++) {
		stat_rows *rows = &report->places.items[place];

		for (size_t i = 0; i < rows->n; i++)
			free(rows->items[i].quality.reason);
		free(rows->items);
	}
	free(report->places.items);
	*report = (struct stat_report){ .time_s = NAN };
}

struct stat_row *stat_report_row(struct stat_report *report, size_t place, const struct stat_event *event)
{
	stat_lengthen(&report->places, place + 1);

	stat_rows *rows = &report->places.items[place];

	stat_lengthen(rows, event->index + 1);
	if (!rows->items[event->index].event)
		rows->items[event->index] = (struct stat_row){ event, place, .quality.duty = NAN };
	return &rows->items[event->index];
}

static const struct stat_row *row_at(const struct stat_report *report, size_t place, size_t index)
{
	const stat_rows *rows = place < report->places.n ? &report->places.items[place] : NULL;

	return rows && index < rows->n && rows->items[index].event ? &rows->items[index] : NULL;
}

const struct stat_row *stat_report_find(const struct stat_report *report, size_t place,
					const struct stat_event *event)
{
	return row_at(report, place, event->index);
}

bool stat_row_is_integer(const struct stat_row *row)
{
	return row->values.n == 1 && (row->event->tool || row->event->event->scale == 1) &&
	       row->values.mean == (double)row->count;
}

bool stat_row_is_sound(const struct stat_row *row)
{
	return row->values.n > 0 && !row->quality.incomplete;
}

/* A default event that the PMU turns out not to have is of no interest. */
static bool is_shown(const struct stat_row *row)
{
	return row && !row->event->is_hidden &&
	       !(row->event->is_optional && row->quality.code == -EOPNOTSUPP);
}

stat_row_list stat_report_rows(const struct stat_report *report, bool by_event)
{
	size_t n_places = report->places.n, n_events = 0;
	stat_row_list list = { 0 };

	for (size_t place = 0; place < n_places; place++)
		n_events = TALLY_MAX(n_events, report->places.items[place].n);
	for (size_t i = 0; i < n_places * n_events; i++) {
		const struct stat_row *row = by_event ? row_at(report, i % n_places, i / n_places)
						      : row_at(report, i / n_events, i % n_events);

		cli_need_memory(!is_shown(row) || tally_list_push(&list, row) == 0);
	}
	return list;
}
