/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Events from the CPU vendor's own files: Intel's perfmon JSON and perf's pmu-events JSON. */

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
};

struct tally_vendor_events {
	TALLY_LIST(struct tally_vendor_event) events;
	struct tally_err error; /* of the first file that was skipped; code 0 if none was */
};

/* vendor_files.c: loads the files that fit the machine. NULL if memory ran out. */
struct tally_vendor_events *tally_vendor_load(const struct tally_natives *natives);
void tally_vendor_free(struct tally_vendor_events *vendor);

struct json_object;

/* vendor_json.c: adds one entry of a file, if it is an event. core_pmu is for entries that name no unit. */
MUST_CHECK int tally_vendor_add(struct tally_vendor_events *vendor, const struct tally_machine *machine,
				struct json_object *entry, const char *core_pmu);
/* A field's text, or "" if the entry lacks it. */
const char *tally_vendor_field(struct json_object *entry, const char *key);

/* vendor.c. These load the files on first use. */
/* Starts terms off with the named event of their PMU and gives 1, gives 0 if there is none, or fails. */
MUST_CHECK int tally_vendor_apply(struct lookup *lookup, const char *name, struct tally_terms *terms,
				  struct tally_alias *alias);
/* A resolver for the events of one list. */
MUST_CHECK int tally_vendor_resolve_among(struct lookup *lookup, const struct tally_vendor_event *events,
					  size_t n, const char *name);
const char *tally_vendor_error(struct tally_natives *natives); /* NULL if no file was skipped */
bool tally_vendor_has_events(struct tally_natives *natives);
