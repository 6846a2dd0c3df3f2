/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds and reads the vendor event files that fit a machine, below events/ and tables/ in each data
 * directory. */
#include "base/text.h"
#include "event/vendor.h"

#include <ctype.h>
#include <glob.h>
#include <json.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES ((size_t)64 << 20)

struct loader {
	const struct tally_natives *natives;
	struct tally_vendor_events *vendor;
	const char *folder;	      /* where the map file is */
	struct json_object *standard; /* the architecture's events by name, read on first use */
	bool metrics;		      /* are wanted, in place of events */
	bool out_of_memory;
};

static void note_error(struct loader *loader, const struct tally_err *error)
{
	loader->out_of_memory |= error->code == -ENOMEM;
	tally_log(loader->natives->ctx, TALLY_LOG_WARNING, "%s; its events are skipped", error->text);
	if (!loader->vendor->error.code)
		loader->vendor->error = *error;
}

static unsigned line_at(const char *text, size_t offset)
{
	unsigned line = 1;

	for (size_t i = 0; i < offset && text[i]; i++)
		line += text[i] == '\n';
	return line;
}

static struct json_object *read_json(struct loader *loader, const char *path)
{
	AUTO_FREE char *text = NULL;
	struct tally_err error;

	if (tally_text_load(path, MAX_FILE_BYTES, &text, &error) < 0) {
		note_error(loader, &error);
		return NULL;
	}

	struct json_tokener *parser = json_tokener_new();
	struct json_object *document =
		parser ? json_tokener_parse_ex(parser, text, (int)strlen(text) + 1) : NULL;

	loader->out_of_memory |= !parser;
	if (parser && !document) {
		tally_err_set(&error, -EINVAL, "%s:%u: not JSON: %s", path,
			      line_at(text, json_tokener_get_parse_end(parser)),
			      json_tokener_error_desc(json_tokener_get_error(parser)));
		note_error(loader, &error);
	}
	if (parser)
		json_tokener_free(parser);
	return document;
}

typedef void entry_fn(struct loader *loader, struct json_object *entry, const char *core_pmu);

/* perf's files are lists of entries. Intel's hold such a list under "Events". */
static void read_entries(struct loader *loader, const char *path, entry_fn *take, const char *core_pmu)
{
	struct json_object *document = read_json(loader, path), *entries = document;

	if (json_object_is_type(document, json_type_object))
		json_object_object_get_ex(document, "Events", &entries);
	for (size_t i = 0;
	     json_object_is_type(entries, json_type_array) && i < json_object_array_length(entries); i++)
		if (json_object_is_type(json_object_array_get_idx(entries, i), json_type_object))
			take(loader, json_object_array_get_idx(entries, i), core_pmu);
	json_object_put(document);
}

static void find_files(struct loader *loader, const char *folder, const char *pattern, int flags,
		       glob_t *files)
{
	AUTO_BUF struct tally_buf path = { 0 };

	for (; *folder; folder++)
		tally_buf_printf(&path, "%s%c", strchr("*?[\\", *folder) ? "\\" : "", *folder);
	tally_buf_printf(&path, "/%s", pattern);
	loader->out_of_memory |=
		path.failed || glob(tally_buf_text(&path), flags, NULL, files) == GLOB_NOSPACE;
}

static void read_folder(struct loader *loader, const char *folder, entry_fn *take, const char *core_pmu)
{
	glob_t files = { 0 };

	find_files(loader, folder, "*.json", 0, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		if (loader->metrics || !strstr(strrchr(files.gl_pathv[i], '/'), "metric"))
			read_entries(loader, files.gl_pathv[i], take, core_pmu);
	globfree(&files);
}

static const char *in_lower_case(const char *name, char out[NAME_SIZE])
{
	snprintf(out, NAME_SIZE, "%s", name);
	for (char *at = out; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return out;
}

static void take_standard(struct loader *loader, struct json_object *entry, const char *core_pmu)
{
	const char *name = tally_vendor_field(entry, loader->metrics ? "MetricName" : "EventName");
	char key[NAME_SIZE];

	loader->out_of_memory |= json_object_object_add(loader->standard, in_lower_case(name, key),
							json_object_get(entry)) < 0;
}

/* An Arm core's file gives only the name of an event that the architecture defines, beside the map file. */
static void complete(struct loader *loader, struct json_object *entry, const char *name)
{
	struct json_object *standard = NULL;
	char lower[NAME_SIZE];

	if (!loader->standard && (loader->standard = json_object_new_object()))
		read_folder(loader, loader->folder, take_standard, NULL);
	loader->out_of_memory |= !loader->standard;
	if (!json_object_object_get_ex(loader->standard, in_lower_case(name, lower), &standard))
		return;
	json_object_object_foreach (standard, key, value)
		if (!json_object_object_get_ex(entry, key, NULL))
			loader->out_of_memory |=
				json_object_object_add(entry, key, json_object_get(value)) < 0;
}

static void take_event(struct loader *loader, struct json_object *entry, const char *core_pmu)
{
	const char *standard = tally_vendor_field(entry, "ArchStdEvent");

	if (*standard)
		complete(loader, entry, standard);
	loader->out_of_memory |=
		(loader->metrics
			 ? tally_vendor_add_metric(loader->vendor, loader->natives->machine, entry)
			 : tally_vendor_add(loader->vendor, loader->natives->machine, entry, core_pmu)) < 0;
}

static void take_table(struct loader *loader, const char *path, const char *core_pmu)
{
	struct tally_vendor_table table = { strdup(path), core_pmu };
	struct tally_err error;

	if (!table.path || tally_list_push(&loader->vendor->tables, table) < 0) {
		free(table.path);
		loader->out_of_memory = true;
	} else if (loader->metrics &&
		   tally_table_take(loader->vendor, loader->natives->machine, &table, "", &error) < 0) {
		note_error(loader, &error);
	}
}

/* The file or folder of a row: where the map file says, or beside it. Users take only those that they need.
 */
static void read_row(void *data, const char *given, const char *core_pmu)
{
	const char *paths[] = { given, strrchr(given, '/') };
	struct loader *loader = data;
	char path[PATH_MAX];
	struct stat status;

	for (size_t i = 0; i < TALLY_COUNT_OF(paths) && paths[i]; i++) {
		snprintf(path, sizeof(path), "%s/%s", loader->folder, paths[i] + (*paths[i] == '/'));
		if (stat(path, &status) < 0)
			continue;
		if (S_ISDIR(status.st_mode))
			read_folder(loader, path, take_event, core_pmu);
		else if (strcmp(strrchr(given, '.') ?: "", ".table") == 0)
			take_table(loader, path, core_pmu);
		else
			read_entries(loader, path, take_event, core_pmu);
		return;
	}
}

static void leave_folder(struct loader *loader)
{
	json_object_put(loader->standard);
	loader->standard = NULL;
	loader->folder = NULL;
}

/* An Arm system's uncore PMUs do not go by its CPU: each event says which PMUs it is for. */
static void read_systems(struct loader *loader)
{
	glob_t folders = { 0 };

	if (tally_machine_cpu_model(loader->natives->machine).vendor == TALLY_VENDOR_ARM)
		find_files(loader, loader->folder, "*/*/sys", 0, &folders);
	for (size_t i = 0; i < folders.gl_pathc; i++)
		read_folder(loader, folders.gl_pathv[i], take_event, "cpu");
	globfree(&folders);
}

static void read_map(struct loader *loader, const char *path)
{
	AUTO_FREE char *text = NULL;
	struct tally_err error;
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%.*s", (int)(strrchr(path, '/') - path), path);
	loader->folder = folder;
	if (tally_text_load(path, MAX_FILE_BYTES, &text, &error) < 0 ||
	    tally_map_each(loader->natives->machine, path, text, read_row, loader, &error) < 0)
		note_error(loader, &error);
	read_systems(loader);
	leave_folder(loader);
}

/* Files with no map file beside them are taken to be for this machine. */
static void read_data_folder(struct loader *loader, const char *data_folder)
{
	char events[PATH_MAX];
	glob_t maps = { 0 };

	snprintf(events, sizeof(events), "%s/events", data_folder);
	find_files(loader, events, "mapfile.csv", 0, &maps);
	if (maps.gl_pathc == 0) {
		loader->folder = events;
		read_folder(loader, events, take_event, "cpu");
		leave_folder(loader);
	}
	find_files(loader, events, "*/mapfile.csv", maps.gl_pathc ? GLOB_APPEND : 0, &maps);
	find_files(loader, data_folder, "tables/mapfile.csv", maps.gl_pathc ? GLOB_APPEND : 0, &maps);
	for (size_t i = 0; i < maps.gl_pathc; i++)
		read_map(loader, maps.gl_pathv[i]);
	globfree(&maps);
}

struct tally_vendor_events *tally_vendor_load(const struct tally_natives *natives, bool metrics)
{
	struct loader loader = { .natives = natives,
				 .metrics = metrics,
				 .vendor = calloc(1, sizeof(*loader.vendor)) };
	char *folders = strdup(natives->data_path), *rest = folders;

	for (const char *folder; loader.vendor && (folder = strsep(&rest, ":"));)
		if (*folder)
			read_data_folder(&loader, folder);
	if (!folders || loader.out_of_memory) {
		tally_vendor_free(loader.vendor);
		loader.vendor = NULL;
	}

	free(folders);
#ifdef __GLIBC__
	if (loader.vendor && loader.vendor->events.n > 0)
		malloc_trim(0); /* a parsed file takes many times the memory that its events keep */
#endif
	return loader.vendor;
}

void tally_vendor_free(struct tally_vendor_events *vendor)
{
	if (!vendor)
		return;
	for (size_t i = 0; i < vendor->events.n; i++)
		free((char *)vendor->events.items[i].name);
	for (size_t i = 0; i < vendor->tables.n; i++)
		free(vendor->tables.items[i].path);
	for (size_t i = 0; i < vendor->metrics.n; i++)
		free((char *)vendor->metrics.items[i].name);
	free(vendor->events.items);
	free(vendor->tables.items);
	free(vendor->rules.items);
	free(vendor->metrics.items);
	free(vendor);
}
