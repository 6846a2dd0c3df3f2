/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A file of `pmtally stat --json`, as a flat list of numbers. Nothing here prints or exits. */

#include "base/array.h"
#include "base/map.h"

#include <stdbool.h>

#define STAT_JSON_VERSION 1

struct json_object;

enum stat_kind {
	STAT_OF_TIME,
	STAT_OF_EVENT,
	STAT_OF_RATIO,
	STAT_OF_METRIC,
};

/* Its strings are in the document. */
struct stat_saved_number {
	const char *region; /* NULL for the whole run */
	enum stat_kind kind;
	const char *name, *unit;
	double value;  /* summed over CPUs or threads; NAN if it is absent or incomplete in any */
	double stddev; /* NAN if unknown */
	unsigned runs;
	bool estimated, user_only;
};

struct stat_saved {
	struct json_object *document;
	const char *host; /* NULL if unknown */
	int rank;	  /* -1 if unknown */
	int exit_status;
	TALLY_LIST(struct stat_saved_number *) numbers; /* those of the whole run, then each region's */
	struct tally_map by_key;
};

/* Of several objects, as -I and --append write them, the last total counts. Errors name the file. */
MUST_CHECK int stat_saved_load(const char *path, struct stat_saved **out, struct tally_err *err);
MUST_CHECK int stat_saved_parse(const char *origin, const char *text, struct stat_saved **out,
				struct tally_err *err);
/* Takes over the document. */
MUST_CHECK int stat_saved_new(const char *origin, struct json_object *document, struct stat_saved **out,
			      struct tally_err *err);
void stat_saved_free(struct stat_saved *saved); /* NULL is fine */

/* The one with the region, kind and name of `like`, or NULL. */
struct stat_saved_number *stat_saved_find(const struct stat_saved *saved,
					  const struct stat_saved_number *like);
/* The key under which a document has that kind. */
const char *stat_kind_key(enum stat_kind kind);
