/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/array.h"
#include "cli/stat/merge.h"
#include "cli/stat/print.h"
#include "cli/stat/saved.h"

#include <json-c/json.h>
#include <math.h>

#define MOST_OUTLIERS 8

static double number_in(struct json_object *object, const char *key)
{
	struct json_object *found = json_object_object_get(object, key);

	return found ? json_object_get_double(found) : (double)NAN;
}

static const char *text_in(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

static void put_amount(FILE *out, struct json_object *summary, double value, int width, const char **unit)
{
	*unit = text_in(summary, "unit");
	fprintf(out, "%*s", width,
		stat_amount(value, unit,
			    json_object_get_boolean(json_object_object_get(summary, "estimated")))
			.text);
}

static void put_outliers(FILE *out, struct json_object *summary)
{
	struct json_object *outliers = json_object_object_get(summary, "outliers");
	size_t n = json_object_array_length(outliers);
	const char *unit;

	for (size_t i = 0; i < TALLY_MIN(n, MOST_OUTLIERS); i++) {
		struct json_object *outlier = json_object_array_get_idx(outliers, i);

		fprintf(out, "%s rank %s%s%s (", i ? "," : "  # outlying:", text_in(outlier, "rank"),
			text_in(outlier, "host") ? " on " : "", text_in(outlier, "host") ?: "");
		put_amount(out, summary, number_in(outlier, "value"), 0, &unit);
		fputc(')', out);
	}
	if (n > MOST_OUTLIERS)
		fprintf(out, " and %zu more", n - MOST_OUTLIERS);
}

static void put_summary(FILE *out, const char *name, struct json_object *summary, double n_files)
{
	static const char *const keys[] = { "min", "mean", "max" };
	const char *unit = "";

	for (size_t i = 0; i < TALLY_COUNT_OF(keys); i++)
		put_amount(out, summary, number_in(summary, keys[i]), 20, &unit);
	fprintf(out, " %-6s %8s %8s  ", unit, text_in(summary, "min_rank") ?: "-",
		text_in(summary, "max_rank") ?: "-");
	stat_put_text(out, name, 0);
	if (number_in(summary, "ranks") < n_files)
		fprintf(out, " (from %s of %.0f ranks)", text_in(summary, "ranks"), n_files);
	put_outliers(out, summary);
	fputc('\n', out);
}

static void put_report(FILE *out, struct json_object *report, double n_files)
{
	fprintf(out, "%20s%20s%20s %-6s %8s %8s  NAME\n", "MIN", "MEAN", "MAX", "UNIT", "MIN RANK",
		"MAX RANK");
	put_summary(out, "elapsed", json_object_object_get(report, stat_kind_key(STAT_OF_TIME)), n_files);
	for (enum stat_kind kind = STAT_OF_EVENT; kind <= STAT_OF_METRIC; kind++) {
		struct lh_table *section =
			json_object_get_object(json_object_object_get(report, stat_kind_key(kind)));

		for (struct lh_entry *entry = lh_table_head(section); entry; entry = lh_entry_next(entry))
			put_summary(out, lh_entry_k(entry), lh_entry_v(entry), n_files);
	}
}

void stat_merge_print(FILE *out, struct json_object *merged)
{
	struct json_object *regions = json_object_object_get(merged, "regions"),
			   *notes = json_object_object_get(merged, "notes"), *item;
	double n_files = number_in(merged, "files");

	fprintf(out, "Counts of %.0f rank%s:\n\n", n_files, n_files == 1 ? "" : "s");
	put_report(out, merged, n_files);
	for (size_t i = 0; (item = json_object_array_get_idx(regions, i)); i++) {
		fprintf(out, "\nRegion '%s':\n\n", text_in(item, "name"));
		put_report(out, item, n_files);
	}
	for (size_t i = 0; (item = json_object_array_get_idx(notes, i)); i++)
		fprintf(out, "%sNote: %s\n", i ? "" : "\n", json_object_get_string(item));
}
