/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Events and metrics from the CPU vendor's own files: Intel's perfmon JSON and perf's pmu-events JSON below
 * events/, and the tables that the build makes of them below tables/.
 */

#include "event/resolver.h"

/* The strings are one allocation, which starts at name. */
struct tally_vendor_event {
	const char *name;
	const char *pmu;   /* a name for tally_boxes_match() */
	const char *terms; /* in sysfs's grammar */
	const char *description;
	const char *unit;
	const char *refusal; /* "" unless it cannot be encoded */
	double scale;
	const char *revisions; /* a pattern for the PMU's identifier; "" or NULL for any */
	uint32_t counters; /* the general counters that it can use, as a mask; 0 if the file does not say */
	bool from_table;
};

struct tally_vendor_table {
	char *path;
	const char *core_pmu; /* for entries that name no unit */
};

struct tally_counter_rule {
	const struct tally_pmu *pmu; /* the first of its kind */
	uint64_t config;
	uint32_t counters;
	unsigned registers; /* enum tally_quirk */
};

struct tally_vendor_events {
	/* All events of the JSON files, then those of the tables that a name has needed. */
	TALLY_LIST(struct tally_vendor_event) events;
	TALLY_LIST(struct tally_vendor_table) tables;
	TALLY_LIST(struct tally_table_metric) metrics; /* the strings of each are one allocation, at name */
	TALLY_LIST(struct tally_counter_rule) rules;   /* made when a plan first needs them */
	bool has_rules;
	struct tally_err error; /* of the first file that was skipped; code 0 if none was */
};

/* vendor_files.c: finds the files that fit the machine, for events or for metrics. NULL if memory ran out. */
struct tally_vendor_events *tally_vendor_load(const struct tally_natives *natives, bool metrics);
void tally_vendor_free(struct tally_vendor_events *vendor);

/* vendor_map.c */
typedef void tally_map_fn(void *data, const char *path, const char *core_pmu);
/* Visits the files that a map gives for the machine. Cuts text up. Fails if it has no row at all. */
MUST_CHECK int tally_map_each(const struct tally_machine *machine, const char *origin, char *text,
			      tally_map_fn *visit, void *data, struct tally_err *err);
/* Whether a regular expression from a vendor's file matches all of text. */
bool tally_vendor_matches(const char *pattern, const char *text);

struct json_object;

/* vendor_table.c. entry is JSON; neither string ends in a NUL. A result other than 0 ends the search. */
typedef int tally_table_fn(void *data, const char *name, size_t name_length, const char *entry,
			   size_t entry_length);
/* Visits the events of that name in any letter case, all events for NULL, or the metrics for "". */
MUST_CHECK int tally_table_search(const char *path, const char *name, tally_table_fn *visit, void *data,
				  struct tally_err *err);
/* The same for a table's bytes. -EINVAL if they are no table. */
MUST_CHECK int tally_table_search_bytes(const char *bytes, size_t length, const char *name,
					tally_table_fn *visit, void *data);
/* Adds what tally_table_search() finds to vendor's events or metrics. */
MUST_CHECK int tally_table_take(struct tally_vendor_events *vendor, const struct tally_machine *machine,
				const struct tally_vendor_table *table, const char *name,
				struct tally_err *err);

/* vendor_json.c: adds one entry of a file, if it is an event. core_pmu is for entries that name no unit. */
MUST_CHECK int tally_vendor_add(struct tally_vendor_events *vendor, const struct tally_machine *machine,
				struct json_object *entry, const char *core_pmu);
/* The same if it is a metric. */
MUST_CHECK int tally_vendor_add_metric(struct tally_vendor_events *vendor,
				       const struct tally_machine *machine, struct json_object *entry);
/* A field's text, or "" if the entry lacks it. */
const char *tally_vendor_field(struct json_object *entry, const char *key);
/* The next PMU that has the event. NULL is before the first and after the last. */
const struct tally_pmu *tally_vendor_next_pmu(const struct tally_machine *machine,
					      const struct tally_vendor_event *event,
					      const struct tally_pmu *after);

/* vendor.c. These load the files on first use. */
/* Starts terms off with the named event of their PMU and gives 1, gives 0 if there is none, or fails. */
MUST_CHECK int tally_vendor_apply(struct lookup *lookup, const char *name, struct tally_terms *terms,
				  struct tally_alias *alias);
/* A resolver for the events of one list. */
MUST_CHECK int tally_vendor_resolve_among(struct lookup *lookup, const struct tally_vendor_event *events,
					  size_t n, const char *name);
/* A new list of all of the tables' events, for tally_vendor_free(). NULL if memory ran out. */
struct tally_vendor_events *tally_vendor_all(struct tally_natives *natives);
const char *tally_vendor_error(struct tally_natives *natives); /* NULL if no file was skipped */
bool tally_vendor_has_events(struct tally_natives *natives);
