/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds and reads the vendor event files that fit a machine, below events/ in each data directory. */
#include "base/text.h"
#include "event/vendor.h"

#include <glob.h>
#include <json.h>
#include <limits.h>
#include <malloc.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES ((size_t)64 << 20)
#define MAX_PATTERN_BYTES 200

struct loader {
	const struct tally_natives *natives;
	struct tally_vendor_events *vendor;
	const char *folder;	      /* where the map file is */
	struct json_object *standard; /* the architecture's events by name, read on first use */
	bool out_of_memory;
};

/* One line of mapfile.csv. */
struct row {
	const char *cpus, *path, *type, *role;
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
		if (!strstr(strrchr(files.gl_pathv[i], '/'), "metric"))
			read_entries(loader, files.gl_pathv[i], take, core_pmu);
	globfree(&files);
}

static void take_standard(struct loader *loader, struct json_object *entry, const char *core_pmu)
{
	loader->out_of_memory |=
		json_object_object_add(loader->standard, tally_vendor_field(entry, "EventName"),
				       json_object_get(entry)) < 0;
}

/* An Arm core's file gives only the name of an event that the architecture defines, beside the map file. */
static void complete(struct loader *loader, struct json_object *entry, const char *name)
{
	struct json_object *standard = NULL;

	if (!loader->standard && (loader->standard = json_object_new_object()))
		read_folder(loader, loader->folder, take_standard, NULL);
	loader->out_of_memory |= !loader->standard;
	if (!json_object_object_get_ex(loader->standard, name, &standard))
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
		tally_vendor_add(loader->vendor, loader->natives->machine, entry, core_pmu) < 0;
}

static bool matches_whole(const regex_t *pattern, const char *text)
{
	regmatch_t match;

	return regexec(pattern, text, 1, &match, 0) == 0 && match.rm_so == 0 && !text[match.rm_eo];
}

/* A pattern may leave out an x86 stepping, or the 0x before a POWER version. */
static bool fits_cpu(const char *cpus, const char *cpu_id)
{
	char shorter[TALLY_CPU_ID_SIZE];
	regex_t pattern;

	if (strlen(cpus) > MAX_PATTERN_BYTES || regcomp(&pattern, cpus, REG_EXTENDED | REG_ICASE) != 0)
		return false;
	snprintf(shorter, sizeof(shorter), "%s", tally_starts_with(cpu_id, "0x") ? cpu_id + 2 : cpu_id);
	if (strrchr(shorter, '-'))
		*strrchr(shorter, '-') = '\0';

	bool fits = matches_whole(&pattern, cpu_id) || matches_whole(&pattern, shorter);

	regfree(&pattern);
	return fits;
}

/* The file or folder of a row: where the map file says, or beside it. Users take only those that they need.
 */
static void read_row(struct loader *loader, const struct row *row, const char *core_pmu)
{
	const char *paths[] = { row->path, strrchr(row->path, '/') };
	char path[PATH_MAX];
	struct stat status;

	for (size_t i = 0; i < TALLY_COUNT_OF(paths) && paths[i]; i++) {
		snprintf(path, sizeof(path), "%s/%s", loader->folder, paths[i] + (*paths[i] == '/'));
		if (stat(path, &status) < 0)
			continue;
		if (S_ISDIR(status.st_mode))
			read_folder(loader, path, take_event, core_pmu);
		else
			read_entries(loader, path, take_event, core_pmu);
		return;
	}
}

static const char *pmu_of_role(const char *role)
{
	if (strcasecmp(role, "Core") == 0)
		return "cpu_core";
	return strcasecmp(role, "Atom") == 0 ? "cpu_atom" : *role ? "cpu_lowpower" : "cpu";
}

static void apply_row(struct loader *loader, const struct row *row)
{
	const struct tally_machine *machine = loader->natives->machine;
	bool big_little = false;

	if (!strstr(row->type, "core")) /* core, hybridcore or uncore; not metrics or bit fields */
		return;
	tally_for_each_pmu (pmu, machine) {
		if (!pmu->hybrid || tally_machine_cpu_model(machine).vendor != TALLY_VENDOR_ARM)
			continue;
		big_little = true;
		if (fits_cpu(row->cpus, pmu->cpu_id))
			read_row(loader, row, pmu->name);
	}
	if (!big_little && fits_cpu(row->cpus, tally_machine_cpu_id(machine)))
		read_row(loader, row, pmu_of_role(row->role));
}

static void read_map(struct loader *loader, char *path)
{
	struct tally_err error;
	char *text, *rest;

	if (tally_text_load(path, MAX_FILE_BYTES, &text, &error) < 0) {
		note_error(loader, &error);
		return;
	}
	*strrchr(path, '/') = '\0';
	loader->folder = path;
	rest = text;
	for (char *line; (line = tally_next_line(&rest));) {
		const char *cells[7];

		for (size_t i = 0; i < TALLY_COUNT_OF(cells); i++)
			cells[i] = line ? tally_trim(strsep(&line, ",")) : "";
		if (*cells[0] && *cells[0] != '#' && *cells[2])
			apply_row(loader, &(struct row){ cells[0], cells[2], cells[3], cells[6] });
	}
	json_object_put(loader->standard);
	loader->standard = NULL;
	free(text);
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
		json_object_put(loader->standard);
		loader->standard = NULL;
	}
	find_files(loader, events, "*/mapfile.csv", maps.gl_pathc ? GLOB_APPEND : 0, &maps);
	for (size_t i = 0; i < maps.gl_pathc; i++)
		read_map(loader, maps.gl_pathv[i]);
	loader->folder = NULL;
	globfree(&maps);
}

struct tally_vendor_events *tally_vendor_load(const struct tally_natives *natives)
{
	struct loader loader = { .natives = natives, .vendor = calloc(1, sizeof(*loader.vendor)) };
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
	free(vendor->events.items);
	free(vendor);
}
