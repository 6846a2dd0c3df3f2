/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/ranks_page.h"

#include "cli/cli.h"
#include "cli/report/html.h"
#include "cli/samples/figure.h"

#include <json-c/json.h>
#include <math.h>

static struct json_object *member(struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static const char *text_of(struct json_object *value)
{
	return value ? json_object_get_string(value) : "";
}

static size_t length_of(struct json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static void put_row(struct tally_buf *page, const char *name, struct json_object *summary)
{
	static const char *const keys[] = { "min", "mean", "max" };
	struct json_object *outliers = member(summary, "outliers");
	AUTO_BUF struct tally_buf ranks = { 0 };

	if (!summary)
		return;
	html(page, "<tr%s>", length_of(outliers) > 0 ? " class=\"low\"" : "");
	html_element(page, "td", name);
	for (size_t i = 0; i < TALLY_COUNT_OF(keys); i++) {
		struct json_object *value = member(summary, keys[i]);

		html_element(page, "td",
			     cli_figure("", json_object_get_boolean(member(summary, "estimated")),
					value ? json_object_get_double(value) : (double)NAN)
				     .text);
	}
	html_element(page, "td", text_of(member(summary, "unit")));
	for (size_t i = 0; i < length_of(outliers); i++) {
		struct json_object *outlier = json_object_array_get_idx(outliers, i),
				   *host = member(outlier, "host");

		tally_buf_printf(&ranks, "%s%s%s%s", i > 0 ? ", " : "", text_of(member(outlier, "rank")),
				 host ? " on " : "", text_of(host));
	}
	html_element(page, "td", tally_buf_text(&ranks));
	html(page, "</tr>\n");
}

static void put_table(struct tally_buf *page, const char *title, struct json_object *report)
{
	static const char *const groups[] = { "events", "ratios", "metrics" };

	html_element(page, "h2", title);
	html(page, "<div class=\"card scroll\" "
		   "tabindex=\"0\"><table><thead><tr><th>Measure</th><th>Minimum</th><th>Mean</th>"
		   "<th>Maximum</th><th>Unit</th><th>Outlying ranks</th></tr></thead><tbody>\n");
	put_row(page, "elapsed", member(report, "elapsed"));
	for (size_t i = 0; i < TALLY_COUNT_OF(groups); i++) {
		struct json_object *group = member(report, groups[i]);

		if (!group)
			continue;
		json_object_object_foreach (group, name, summary)
			put_row(page, name, summary);
	}
	html(page, "</tbody></table></div>\n");
}

void report_ranks_page(struct json_object *merged, struct tally_buf *page)
{
	struct json_object *regions = member(merged, "regions"), *notes = member(merged, "notes");
	char subtitle[64];

	snprintf(subtitle, sizeof(subtitle), "From %d runs of pmtally stat.",
		 json_object_get_int(member(merged, "files")));
	html_begin(page, "Counts across ranks", subtitle);
	put_table(page, "The whole run", merged);
	for (size_t i = 0; i < length_of(regions); i++) {
		struct json_object *region = json_object_array_get_idx(regions, i);

		put_table(page, text_of(member(region, "name")), region);
	}
	for (size_t i = 0; i < length_of(notes); i++)
		html_element(page, "p", text_of(json_object_array_get_idx(notes, i)));
	html_end(page);
}
