/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/saved.h"

#include "base/text.h"

#include <json-c/json.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX_FILE ((size_t)256 << 20)
#define KEY_SIZE 1024 /* for a region's name and an event's */

const char *stat_kind_key(enum stat_kind kind)
{
	static const char *const keys[] = { "elapsed", "events", "ratios", "metrics" };

	return keys[kind];
}

static struct json_object *typed(struct json_object *object, const char *key, enum json_type type)
{
	struct json_object *found = json_object_object_get(object, key);

	return json_object_is_type(found, type) ? found : NULL;
}

static const char *text_at(struct json_object *object, const char *key)
{
	return json_object_get_string(typed(object, key, json_type_string));
}

static double number_at(struct json_object *object, const char *key)
{
	struct json_object *found = typed(object, key, json_type_double) ?: typed(object, key, json_type_int);
	double value = found ? json_object_get_double(found) : (double)NAN;

	return isfinite(value) ? value : (double)NAN;
}

static int integer_at(struct json_object *object, const char *key, int otherwise)
{
	struct json_object *found = typed(object, key, json_type_int);

	return found && json_object_get_int(found) >= 0 ? json_object_get_int(found) : otherwise;
}

static bool truth_at(struct json_object *object, const char *key)
{
	return json_object_get_boolean(typed(object, key, json_type_boolean));
}

static const char *key_of(const struct stat_saved_number *number, char key[KEY_SIZE])
{
	snprintf(key, KEY_SIZE, "%d%s\n%s", number->kind, number->region ? number->region : "", number->name);
	return key;
}

struct stat_saved_number *stat_saved_find(const struct stat_saved *saved,
					  const struct stat_saved_number *like)
{
	char key[KEY_SIZE];

	return tally_map_get_name(&saved->by_key, key_of(like, key));
}

static MUST_CHECK int add(struct stat_saved *saved, struct stat_saved_number number)
{
	struct stat_saved_number *kept = stat_saved_find(saved, &number);
	char key[KEY_SIZE];

	if (kept) { /* another CPU or thread, whose runs need not vary independently */
		kept->value += number.value;
		kept->stddev = NAN;
		kept->estimated |= number.estimated;
		return 0;
	}
	if (!(kept = malloc(sizeof(*kept))) || tally_list_push(&saved->numbers, kept) < 0) {
		free(kept);
		return -ENOMEM;
	}
	*kept = number;
	return tally_map_put_name(&saved->by_key, key_of(kept, key), kept);
}

static struct stat_saved_number number_of(struct json_object *object, const char *region, enum stat_kind kind,
					  const char *name)
{
	const char *state = text_at(object, "state");
	bool is_sound = kind != STAT_OF_EVENT || truth_at(object, "complete");

	return (struct stat_saved_number){
		region,
		kind,
		name,
		text_at(object, "unit") ?: "",
		.value = is_sound ? number_at(object, "value") : (double)NAN,
		.stddev = number_at(object, "stddev"),
		.runs = (unsigned)integer_at(object, "runs", 1),
		.estimated = truth_at(object, "estimated") || (state && strcmp(state, "shared") == 0),
		.user_only = truth_at(object, "user_only"),
	};
}

/* The document itself, or one of its regions. 0, -EINVAL or -ENOMEM. */
static MUST_CHECK int add_report(struct stat_saved *saved, struct json_object *report, const char *region)
{
	struct json_object *events = typed(report, "events", json_type_array);
	int rc = !events ? -EINVAL
			 : add(saved,
			       (struct stat_saved_number){ region, STAT_OF_TIME, "elapsed", "s",
							   number_at(report, "elapsed"),
							   number_at(report, "elapsed_stddev"),
							   .runs = (unsigned)integer_at(report, "runs", 1) });

	for (size_t i = 0; rc == 0 && i < json_object_array_length(events); i++) {
		struct json_object *row = json_object_array_get_idx(events, i);
		const char *name = text_at(row, "event");

		rc = name ? add(saved, number_of(row, region, STAT_OF_EVENT, name)) : -EINVAL;
	}
	for (enum stat_kind kind = STAT_OF_RATIO; kind <= STAT_OF_METRIC; kind++) {
		struct json_object *section = typed(report, stat_kind_key(kind), json_type_object);

		for (struct lh_entry *entry = section ? lh_table_head(json_object_get_object(section)) : NULL;
		     entry && rc == 0; entry = lh_entry_next(entry))
			rc = add(saved, number_of(lh_entry_v(entry), region, kind, lh_entry_k(entry)));
	}
	return rc;
}

static MUST_CHECK int add_reports(struct stat_saved *saved)
{
	struct json_object *regions = typed(saved->document, "regions", json_type_array);
	int rc = add_report(saved, saved->document, NULL);

	for (size_t i = 0; rc == 0 && regions && i < json_object_array_length(regions); i++) {
		struct json_object *region = json_object_array_get_idx(regions, i);
		const char *name = text_at(region, "name");

		rc = name && *name ? add_report(saved, region, name) : -EINVAL;
	}
	return rc;
}

static MUST_CHECK int not_ours(const char *origin, struct tally_err *err)
{
	return tally_fail(err, -EINVAL, "%s was not written by `pmtally stat --json`", origin);
}

int stat_saved_new(const char *origin, struct json_object *document, struct stat_saved **out,
		   struct tally_err *err)
{
	struct stat_saved *saved = malloc(sizeof(*saved));
	int version = integer_at(document, "version", 0);

	if (!saved) {
		json_object_put(document);
		return tally_no_memory(err);
	}
	*saved = (struct stat_saved){ document, text_at(document, "host"), integer_at(document, "rank", -1),
				      .exit_status = integer_at(document, "exit_status", 0) };

	int rc = version == STAT_JSON_VERSION ? add_reports(saved) : -EINVAL;

	if (rc == 0) {
		*out = saved;
		return 0;
	}
	stat_saved_free(saved);
	if (version > STAT_JSON_VERSION)
		return tally_fail(err, rc, "%s has version %d of the format, which needs a later pmtally",
				  origin, version);
	return rc == -ENOMEM ? tally_no_memory(err) : not_ours(origin, err);
}

static size_t line_at(const char *text, const char *at)
{
	size_t line = 1;

	for (; text < at; text++)
		line += *text == '\n';
	return line;
}

int stat_saved_parse(const char *origin, const char *text, struct stat_saved **out, struct tally_err *err)
{
	struct json_tokener *tokener = json_tokener_new();
	struct json_object *total = NULL;
	const char *end = text + strlen(text);
	int rc = tokener ? 0 : tally_no_memory(err);
	bool any = false;

	for (const char *at = text; rc == 0 && *(at += strspn(at, " \t\n")); any = true) {
		struct json_object *object = json_tokener_parse_ex(tokener, at, (int)(end - at));
		enum json_tokener_error error = json_tokener_get_error(tokener);

		at += json_tokener_get_parse_end(tokener);
		if (error != json_tokener_success)
			rc = tally_fail(err, -EINVAL,
					"%s:%zu: %s; expected the output of `pmtally stat --json`", origin,
					line_at(text, at),
					error == json_tokener_continue ? "the file is cut short"
								       : "this is not JSON");
		if (object && isnan(number_at(object, "time"))) {
			json_object_put(total);
			total = json_object_get(object);
		}
		json_object_put(object);
	}
	if (tokener)
		json_tokener_free(tokener);
	if (rc == 0 && total)
		return stat_saved_new(origin, total, out, err);
	json_object_put(total);
	return rc < 0 ? rc
		      : tally_fail(err, -EINVAL, "%s %s; did `pmtally stat` finish?", origin,
				   any ? "has intervals but no total" : "is empty");
}

int stat_saved_load(const char *path, struct stat_saved **out, struct tally_err *err)
{
	AUTO_FREE char *text = NULL;
	int rc = tally_text_load(path, MAX_FILE, &text, err);

	return rc < 0 ? rc : stat_saved_parse(path, text, out, err);
}

void stat_saved_free(struct stat_saved *saved)
{
	if (!saved)
		return;
	for (size_t i = 0; i < saved->numbers.n; i++)
		free(saved->numbers.items[i]);
	free(saved->numbers.items);
	tally_map_free(&saved->by_key);
	json_object_put(saved->document);
	free(saved);
}
