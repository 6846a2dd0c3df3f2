/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/merge.h"

#include "cli/cli.h"
#include "cli/stat/report.h"
#include "cli/stat/saved.h"

#include <json-c/json.h>
#include <math.h>
#include <string.h>

/* An outlier is this far from the median, in median absolute deviations and as a fraction of the median. */
#define OUTLIER_DEVIATIONS 5.0
#define OUTLIER_FRACTION 0.1

struct rank {
	const char *path;
	struct stat_saved *saved;
};

struct merger {
	TALLY_LIST(struct rank) ranks;
	struct json_object *document, *notes;
};

static int by_rank(const void *a, const void *b)
{
	const struct rank *one = a, *other = b;

	return one->saved->rank != other->saved->rank ? (one->saved->rank > other->saved->rank ? 1 : -1)
						      : strverscmp(one->path, other->path);
}

static int by_size(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t n)
{
	qsort(values, n, sizeof(*values), by_size);
	return (values[(n - 1) / 2] + values[n / 2]) / 2;
}

static struct json_object *integer(int64_t value)
{
	return cli_allocated(json_object_new_int64(value));
}

static struct json_object *rank_json(const struct rank *rank)
{
	struct json_object *object = cli_json_object();

	cli_json_set(object, "rank", integer(rank->saved->rank));
	cli_json_set(object, "host", cli_json_text(rank->saved->host));
	return object;
}

static double value_in(const struct rank *rank, const struct stat_saved_number *like)
{
	const struct stat_saved_number *number = stat_saved_find(rank->saved, like);

	return number ? number->value : (double)NAN;
}

static struct json_object *outliers_json(const struct merger *merger, const struct stat_saved_number *like,
					 double *values, size_t n)
{
	struct json_object *array = cli_json_array();

	if (n < 3) /* of two, neither is the odd one */
		return array;

	double middle = median(values, n);

	for (size_t i = 0; i < n; i++)
		values[i] = fabs(values[i] - middle);

	double bound = fmax(OUTLIER_DEVIATIONS * median(values, n), OUTLIER_FRACTION * fabs(middle));

	for (size_t i = 0; i < merger->ranks.n; i++) {
		double value = value_in(&merger->ranks.items[i], like);

		if (fabs(value - middle) > bound)
			cli_json_set(cli_json_append(array, rank_json(&merger->ranks.items[i])), "value",
				     cli_json_number(value));
	}
	return array;
}

static struct json_object *summary_json(const struct merger *merger, const struct stat_saved_number *like)
{
	AUTO_FREE double *values = cli_allocated(tally_array_new(merger->ranks.n, sizeof(*values)));
	struct json_object *object = cli_json_object();
	struct stat_series series = { .min = NAN, .max = NAN };
	int min_rank = 0, max_rank = 0;
	bool estimated = false;
	double sum = 0;

	for (size_t i = 0; i < merger->ranks.n; i++) {
		const struct stat_saved *saved = merger->ranks.items[i].saved;
		const struct stat_saved_number *number = stat_saved_find(saved, like);

		if (!number || isnan(number->value))
			continue;
		min_rank = number->value >= series.min ? min_rank : saved->rank;
		max_rank = number->value <= series.max ? max_rank : saved->rank;
		values[series.n] = number->value;
		stat_series_add(&series, number->value);
		sum += number->value;
		estimated |= number->estimated;
	}
	cli_json_set(object, "min", cli_json_number(series.min));
	cli_json_set(object, "mean", series.n ? cli_json_number(sum / series.n) : NULL);
	cli_json_set(object, "max", cli_json_number(series.max));
	if (like->kind == STAT_OF_EVENT)
		cli_json_set(object, "sum", series.n == merger->ranks.n ? cli_json_number(sum) : NULL);
	cli_json_set(object, "min_rank", series.n ? integer(min_rank) : NULL);
	cli_json_set(object, "max_rank", series.n ? integer(max_rank) : NULL);
	cli_json_set(object, "ranks", integer(series.n));
	cli_json_set(object, "unit", cli_json_text(like->unit));
	cli_json_set(object, "estimated", cli_allocated(json_object_new_boolean(estimated)));
	cli_json_set(object, "outliers", outliers_json(merger, like, values, series.n));
	return object;
}

static struct json_object *add_sections(struct json_object *report)
{
	cli_json_set(report, stat_kind_key(STAT_OF_TIME), NULL);
	for (enum stat_kind kind = STAT_OF_EVENT; kind <= STAT_OF_METRIC; kind++)
		cli_json_set(report, stat_kind_key(kind), cli_json_object());
	return report;
}

static struct json_object *report_of(const struct merger *merger, const char *region)
{
	struct json_object *regions = json_object_object_get(merger->document, "regions");

	if (!region)
		return merger->document;

	struct json_object *name = cli_json_text(region), *found;

	for (size_t i = 0; (found = json_object_array_get_idx(regions, i)); i++) {
		if (json_object_equal(json_object_object_get(found, "name"), name)) {
			json_object_put(name);
			return found;
		}
	}
	found = cli_json_append(regions, cli_json_object());
	cli_json_set(found, "name", name);
	return add_sections(found);
}

/* A number is merged where it is first met. */
static void add_numbers(const struct merger *merger, size_t index)
{
	const struct stat_saved *saved = merger->ranks.items[index].saved;

	for (size_t i = 0; i < saved->numbers.n; i++) {
		const struct stat_saved_number *number = saved->numbers.items[i];
		size_t first = 0;

		while (!stat_saved_find(merger->ranks.items[first].saved, number))
			first++;
		if (first < index)
			continue;

		struct json_object *report = report_of(merger, number->region),
				   *name = cli_json_text(number->name);

		cli_json_set(number->kind == STAT_OF_TIME
				     ? report
				     : json_object_object_get(report, stat_kind_key(number->kind)),
			     json_object_get_string(name), summary_json(merger, number));
		json_object_put(name);
	}
}

#define add_note(merger, ...)                                                                                \
	do {                                                                                                 \
		char note_[1024];                                                                            \
		snprintf(note_, sizeof(note_), __VA_ARGS__);                                                 \
		cli_json_append((merger)->notes, cli_json_text(note_));                                      \
	} while (0)

/* Files of runs that had no rank are numbered in the order of their names. */
static void order_ranks(struct merger *merger)
{
	struct rank *ranks = merger->ranks.items;

	qsort(ranks, merger->ranks.n, sizeof(*ranks), by_rank);
	if (ranks[0].saved->rank < 0) {
		add_note(merger, "%s has no rank, so the files are numbered in the order of their names",
			 ranks[0].path);
		for (size_t i = 0; i < merger->ranks.n; i++)
			ranks[i].saved->rank = 0;
		qsort(ranks, merger->ranks.n, sizeof(*ranks), by_rank);
		for (size_t i = 0; i < merger->ranks.n; i++)
			ranks[i].saved->rank = (int)i;
	}
	for (size_t i = 0; i < merger->ranks.n; i++) {
		int rank = ranks[i].saved->rank, before = i ? ranks[i - 1].saved->rank : -1;

		if (rank == before)
			add_note(merger, "%s and %s are both of rank %d", ranks[i - 1].path, ranks[i].path,
				 rank);
		else if (rank - 2 == before)
			add_note(merger, "there is no file for rank %d", rank - 1);
		else if (rank - 2 > before)
			add_note(merger, "there are no files for ranks %d to %d", before + 1, rank - 1);
		if (ranks[i].saved->exit_status)
			add_note(merger, "rank %d ended with status %d", rank, ranks[i].saved->exit_status);
	}
}

static struct json_object *merge(struct merger *merger)
{
	struct json_object *document = merger->document = cli_json_object();

	cli_json_set(document, "version", integer(STAT_JSON_VERSION));
	cli_json_set(document, "files", integer((int64_t)merger->ranks.n));

	struct json_object *ranks = cli_json_set(document, "ranks", cli_json_array());

	cli_json_set(add_sections(document), "regions", cli_json_array());
	merger->notes = cli_json_set(document, "notes", cli_json_array());
	order_ranks(merger);
	for (size_t i = 0; i < merger->ranks.n; i++) {
		cli_json_set(cli_json_append(ranks, rank_json(&merger->ranks.items[i])), "file",
			     cli_json_text(merger->ranks.items[i].path));
		add_numbers(merger, i);
	}
	return document;
}

int stat_merge_files(char *const *paths, size_t n, struct json_object **out)
{
	struct merger merger = { 0 };
	struct tally_err err;
	int exit_code = n > 0 ? CLI_OK : cli_misuse("give the files of `pmtally stat --json`");

	for (size_t i = 0; i < n; i++) { /* every bad file is reported in one run */
		struct rank rank = { .path = paths[i] };

		if (stat_saved_load(paths[i], &rank.saved, &err) < 0)
			exit_code = cli_fail(CLI_FAILED, "%s", err.text);
		else
			cli_need_memory(tally_list_push(&merger.ranks, rank) == 0);
	}
	if (exit_code == CLI_OK && merger.ranks.n > 0)
		*out = merge(&merger);
	for (size_t i = 0; i < merger.ranks.n; i++)
		stat_saved_free(merger.ranks.items[i].saved);
	free(merger.ranks.items);
	return exit_code;
}
