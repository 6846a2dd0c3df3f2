/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The results: a row for each event in each place, over all runs or one interval or one region. */

#include "count/engine.h"

/* Events that no counter counts. */
enum stat_tool {
	STAT_NO_TOOL,
	STAT_DURATION_TIME,
	STAT_USER_TIME,
	STAT_SYSTEM_TIME,
};

struct stat_event {
	size_t index;		   /* in the session's events */
	char *name;		   /* as typed, or its label */
	struct tally_event *event; /* NULL for a tool, or if this machine cannot count it */
	enum stat_tool tool;
	char *refusal;	  /* why it cannot be counted */
	bool user_only;	  /* narrowed to user space for want of privilege */
	bool is_optional; /* nobody named it, so it is skipped if it cannot be counted */
	bool is_hidden;	  /* only ratios and metrics use it */
	bool is_piece;	  /* one PMU's share of a hidden event, for --no-merge */
	unsigned pass;	  /* the run of the command that counts it, from 0 */
};

/* Whether it has one row however the others are split. That row is in the first place. */
static inline bool stat_event_is_placeless(const struct stat_event *entry)
{
	return entry->refusal || entry->tool == STAT_DURATION_TIME;
}

/* What a row covers: all that is counted, or some CPUs or one thread of it, perhaps in one of many cgroups.
 */
struct stat_place {
	char label[48];		   /* perf's: CPU0, S0-D0-C1, N0, solver-4242; "" if rows are not split */
	struct tally_cpuset *cpus; /* NULL unless rows are split by CPUs */
	const char *cgroup;	   /* for --for-each-cgroup */
	pid_t tid;
	char thread[16];
	uint64_t ended_at_ns; /* of a thread; 0 while it lives */
};

#define STAT_ALL_PLACES SIZE_MAX

/* Numbers from several runs. */
struct stat_series {
	unsigned n;
	double last, mean, squares, min, max; /* squares: of the differences from the mean */
};

void stat_series_add(struct stat_series *series, double value);
double stat_series_deviation(const struct stat_series *series); /* NAN for fewer than two */

/* How far a value can be trusted. Start with stat_quality_clear(). */
struct stat_quality {
	enum tally_state state; /* the worst */
	int code;		/* -errno if refused */
	double duty;		/* the lowest; NAN if none */
	bool incomplete;
	char *reason; /* NULL for none */
};

void stat_quality_clear(struct stat_quality *quality); /* of all zeros, or one in use */
/* Takes in whatever is worse, with a copy of its reason. */
void stat_quality_add(struct stat_quality *quality, const struct stat_quality *other);

struct stat_row {
	const struct stat_event *event; /* NULL if the event is not counted in this place */
	size_t place;
	struct stat_series values; /* in the event's unit; empty if there is no value */
	uint64_t count;		   /* the last value in full, before the event's scale */
	struct stat_series running_ns;
	struct stat_quality quality;
};

typedef TALLY_LIST(struct stat_row) stat_rows;

/* Start with stat_report_clear() on all zeros. */
struct stat_report {
	TALLY_LIST(stat_rows) places; /* each in the order of the events */
	struct stat_series elapsed_s;
	double time_s; /* of an interval: its end, from the start; otherwise NAN */
};

void stat_report_clear(struct stat_report *report); /* frees all that it holds */
/* Adds the row if it is not there. The pointer lasts until the next call. */
struct stat_row *stat_report_row(struct stat_report *report, size_t place, const struct stat_event *event);
const struct stat_row *stat_report_find(const struct stat_report *report, size_t place,
					const struct stat_event *event); /* or NULL */

/* Whether row->count is its value, to the last digit. */
bool stat_row_is_integer(const struct stat_row *row);
/* Whether it has a value that leaves nothing out. */
bool stat_row_is_sound(const struct stat_row *row);

typedef TALLY_LIST(const struct stat_row *) stat_row_list;

/* The rows that are shown, by event and then by place, or the other way round. Free its items. */
stat_row_list stat_report_rows(const struct stat_report *report, bool by_event);

/* Makes a list at least n long. The new items are all zeros. */
#define stat_lengthen(list, length)                                                                          \
	((list)->items = stat_lengthened((list)->items, &(list)->n, &(list)->room, (length),                 \
					 sizeof(*(list)->items)))
void *stat_lengthened(void *items, size_t *n, size_t *room, size_t length, size_t item_size);
