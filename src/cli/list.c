/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/suggest.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "cli/cli.h"
#include "formula/ratios.h"

#include <fnmatch.h>
#include <json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_WIDTH 44

static const char help[] =
	"Usage: pmtally list [OPTION...] [WORD...]\n"
	"\n"
	"List the events of this machine, one a line. Each WORD must be in an event's name, masks or\n"
	"description, in any letter case. A WORD with * or ? must match the whole name. Words also find\n"
	"ratios, such as ipc, and the portable metrics that those are made of.\n"
	"\n"
	"Options:\n"
	"  -d, --descriptions   describe each event\n"
	"  -m, --masks          show the unit masks and modifiers of libpfm4's events\n"
	"  -s, --source SOURCE  only portable, preset, software, generic, sysfs, energy, libpfm4,\n"
	"                       vendor or tracepoint events, or ratio; may be repeated\n"
	"      --machine FILE   list another machine's events, from its 'pmtally snapshot'\n"
	"      --json           print JSON, with descriptions, masks and modifiers\n"
	"  -h, --help           show this help\n"
	"  -V, --version        show the version\n"
	"\n"
	"Examples:\n"
	"  pmtally list -d cache miss\n"
	"  pmtally list -md FP_ARITH_INST_RETIRED\n"
	"  pmtally list --machine node17.txt 'uncore_imc*'\n"
	"\n"
	"Exit status: 0; 1 if no event matches; 2 for a usage error or a bad machine file.\n"
	"See pmtally-list(1).\n";

static const char *const sources[] = { "portable", "preset",  "software", "generic",	"sysfs",
				       "energy",   "libpfm4", "vendor",	  "tracepoint", "ratio" };

struct options {
	bool descriptions, masks, json;
	unsigned sources; /* bits by index in sources[]; 0 for all */
	const char *machine;
	char **words;
};

/* An event is held back until its masks have come, since they are searched too. */
struct listing {
	const struct options *options;
	struct tally_ratios ratios;
	const struct tally_ratio *uncountable; /* one that the words name */
	struct json_object *pending, *events;
	struct tally_buf searched;
	struct tally_suggest near;
	size_t n;
};

static unsigned source_bit(const char *name)
{
	for (size_t i = 0; i < TALLY_COUNT_OF(sources); i++)
		if (strcasecmp(name, sources[i]) == 0)
			return 1U << i;
	return 0;
}

static bool wants_source(const struct options *options, const char *source)
{
	return !options->sources || (options->sources & source_bit(source));
}

static const char *text_of(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

static bool matches(const struct listing *listing)
{
	const char *name = text_of(listing->pending, "name");
	const char *searched = cli_allocated(listing->searched.failed ? NULL : listing->searched.text);

	for (char **word = listing->options->words; *word; word++)
		if (strpbrk(*word, "*?") ? fnmatch(*word, name, FNM_CASEFOLD) != 0
					 : !strcasestr(searched, *word))
			return false;
	return true;
}

static void print_line(const struct options *options, const char *indent, struct json_object *item,
		       const char *kind)
{
	bool describe = options->descriptions && *text_of(item, "description");
	struct tally_buf line = { 0 };

	tally_buf_printf(&line, "%s%-*s %-*s%s", indent, NAME_WIDTH - (int)strlen(indent),
			 text_of(item, "name"), describe ? 11 : 0, kind,
			 describe ? text_of(item, "description") : "");
	cli_need_memory(!line.failed);
	puts(tally_make_printable(line.text));
	tally_buf_free(&line);
}

static void print_below(const struct options *options, struct json_object *list, const char *kind)
{
	for (size_t i = 0; options->masks && i < json_object_array_length(list); i++)
		print_line(options, "    :", json_object_array_get_idx(list, i), kind);
}

static void finish_event(struct listing *listing)
{
	struct json_object *event = listing->pending;

	if (event && matches(listing)) {
		listing->n++;
		if (listing->events) {
			cli_json_append(listing->events, json_object_get(event));
		} else {
			print_line(listing->options, "", event, text_of(event, "source"));
			print_below(listing->options, json_object_object_get(event, "masks"), "mask");
			print_below(listing->options, json_object_object_get(event, "modifiers"), "modifier");
		}
	}
	json_object_put(event);
	listing->pending = NULL;
	tally_buf_clear(&listing->searched);
}

static void take(void *data, const struct tally_native *native)
{
	struct listing *listing = data;

	if (!wants_source(listing->options, native->source))
		return;

	struct json_object *item = cli_json_object();

	cli_json_set(item, "name", cli_json_text(native->name));
	cli_json_set(item, "description", cli_json_text(native->description));
	if (native->role == TALLY_NATIVE_EVENT) {
		finish_event(listing);
		listing->pending = item;
		cli_json_set(item, "source", cli_json_text(native->source));
		cli_json_set(item, "masks", cli_json_array());
		cli_json_set(item, "modifiers", cli_json_array());
		tally_buf_printf(&listing->searched, "%s\n%s\n", native->name, native->description);
		tally_suggest_offer(&listing->near, native->name);
		return;
	}
	cli_json_append(json_object_object_get(listing->pending,
					       native->role == TALLY_NATIVE_MASK ? "masks" : "modifiers"),
			item);
	if (native->role == TALLY_NATIVE_MASK)
		tally_buf_printf(&listing->searched, "%s:%s\n", text_of(listing->pending, "name"),
				 native->name);
}

static bool is_countable(struct tally_catalog *catalog, const char *name)
{
	AUTO_EVENT struct tally_event *event = NULL;
	int rc = tally_catalog_resolve(catalog, name, &event, NULL);

	cli_need_memory(rc != -ENOMEM);
	return rc == 0;
}

/* So that "topdown" finds "Top-down". */
static void search_without_hyphens(struct listing *listing, const char *text)
{
	for (; *text; text++)
		if (*text != '-')
			tally_buf_printf(&listing->searched, "%c", *text);
	tally_buf_printf(&listing->searched, "\n");
}

static void take_if_countable(struct listing *listing, struct tally_catalog *catalog, const char *source,
			      const struct tally_named *named)
{
	if (!wants_source(listing->options, source) || !is_countable(catalog, named->name))
		return;
	take(listing, &(struct tally_native){ TALLY_NATIVE_EVENT, source, named->name, named->description });
	search_without_hyphens(listing, named->description);
	for (size_t i = 0; i < listing->ratios.ratios.n; i++) {
		const struct tally_ratio *ratio = listing->ratios.ratios.items[i];

		for (size_t j = 0; j < ratio->inputs.n; j++)
			if (strcmp(ratio->inputs.items[j]->name, named->name) == 0)
				tally_buf_printf(&listing->searched, "%s\n", ratio->name);
	}
}

static bool has_input(struct tally_catalog *catalog, const struct tally_input *input)
{
	for (size_t i = 0; i < input->events.n; i++)
		if (is_countable(catalog, input->events.items[i]))
			return true;
	return false;
}

static void take_ratio(struct listing *listing, struct tally_catalog *catalog,
		       const struct tally_ratio *ratio)
{
	const char *word = listing->options->words[0];
	struct tally_buf text = { 0 };

	for (size_t i = 0; i < ratio->inputs.n; i++) {
		if (!has_input(catalog, ratio->inputs.items[i])) {
			if (word && strcasestr(ratio->name, word))
				listing->uncountable = ratio;
			return;
		}
	}
	tally_buf_printf(&text, "%s%s", ratio->unit == TALLY_PERCENT ? "% " : "",
			 ratio->label ?: ratio->name);
	for (size_t i = 0; i < ratio->inputs.n; i++)
		tally_buf_printf(&text, "%s%s", i == 0 ? "; count " : ",", ratio->inputs.items[i]->name);
	cli_need_memory(!text.failed);
	take(listing, &(struct tally_native){ TALLY_NATIVE_EVENT, "ratio", ratio->name, text.text });
	tally_buf_free(&text);
	for (size_t i = 0; i < ratio->inputs.n; i++) {
		const struct tally_named *metric =
			tally_catalog_find_portable(catalog, ratio->inputs.items[i]->name);

		if (metric)
			search_without_hyphens(listing, metric->description);
	}
}

/* They are no events, so the plain list, which scripts and completion take for events, has none. */
static bool wants_ratios(const struct options *options)
{
	return options->sources ? wants_source(options, "ratio") : options->words[0] != NULL;
}

static int report_nothing(const struct listing *listing, const struct tally_machine *machine)
{
	struct tally_err err, tracefs;

	tally_err_set(&err, -ENOENT, "no event matches");
	tally_suggest_append(&listing->near, &err);
	cli_warn("%s", err.text);
	if (listing->uncountable)
		cli_warn("%s is a ratio of events that this machine cannot count",
			 listing->uncountable->name);
	if (!tally_machine_has_core_pmu(machine))
		cli_warn("the machine has no hardware PMU, so no hardware events are listed");
	if (wants_source(listing->options, "tracepoint") && tally_tracefs_problem(machine, &tracefs) < 0)
		cli_warn("%s", tracefs.text);
	return CLI_FAILED;
}

static int list(const struct tally_ctx *ctx, struct tally_catalog *catalog, const struct options *options)
{
	struct listing listing = { .options = options,
				   .near.wrong = options->words[0] ? options->words[0] : "",
				   .events = options->json ? cli_json_array() : NULL };
	const struct tally_named *named;

	cli_need_memory(tally_ratios_load(ctx, tally_default_data_path(), &listing.ratios) == 0);
	for (size_t i = 0; wants_ratios(options) && i < listing.ratios.ratios.n; i++)
		take_ratio(&listing, catalog, listing.ratios.ratios.items[i]);
	for (size_t i = 0; (named = tally_catalog_portable(catalog, i)); i++)
		take_if_countable(&listing, catalog, "portable", named);
	for (size_t i = 0; (named = tally_preset(i)); i++)
		take_if_countable(&listing, catalog, "preset", named);
	tally_natives_each(tally_catalog_natives(catalog), take, &listing);
	finish_event(&listing);
	tally_buf_free(&listing.searched);
	if (options->json) {
		struct json_object *document = cli_json_object();

		cli_json_set(document, "events", listing.events);
		cli_json_print(document);
	}

	int exit_code = listing.n > 0 ? CLI_OK : report_nothing(&listing, tally_catalog_machine(catalog));

	tally_ratios_free(&listing.ratios);
	return exit_code;
}

static int add_source(void *data, char *name)
{
	((struct options *)data)->sources |= source_bit(name);
	return source_bit(name) ? CLI_GO_ON : cli_misuse("unknown source '%s'", name);
}

int cli_list(struct tally_ctx *ctx, int argc, char **argv)
{
	struct options options = { 0 };
	const struct cli_option known[] = {
		{ "descriptions", 'd', .flag = &options.descriptions },
		{ "masks", 'm', .flag = &options.masks },
		{ "source", 's', .take = add_source },
		{ "machine", .text = &options.machine },
		{ "json", .flag = &options.json },
		{ 0 },
	};
	struct tally_machine *machine = NULL;
	struct tally_catalog *catalog = NULL;
	struct tally_err err;
	int exit_code = cli_parse_options(&(struct cli_syntax){ help, known, .data = &options }, argc, argv,
					  &options.words);

	if (exit_code != CLI_GO_ON)
		return exit_code;
	if ((options.machine ? tally_machine_load(options.machine, &machine, &err)
			     : tally_machine_read("/sys", &machine, &err)) < 0)
		return cli_fail(options.machine ? CLI_USAGE : CLI_FAILED, "%s", err.text);
	if (tally_catalog_new(ctx, machine, NULL, &catalog, &err) < 0)
		exit_code = cli_fail(CLI_FAILED, "%s", err.text);
	else
		exit_code = list(ctx, catalog, &options);
	tally_catalog_free(catalog);
	tally_machine_free(machine);
	return exit_code;
}
