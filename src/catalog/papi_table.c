/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "catalog/papi_table.h"

#include "base/text.h"
#include "catalog/presets.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int tally_papi_table_path(char path[PATH_MAX])
{
	static const char *const patterns[] = {
		"/usr/local/share/papi/papi_events.csv", "/usr/share/papi/papi_events.csv",
		"/usr/share/papi/*/papi_events.csv", /* Debian's path has the version in it */
	};

	snprintf(path, PATH_MAX, "%s", secure_getenv("PAPI_CSV_EVENT_FILE") ?: "");
	for (size_t i = 0; !*path && i < TALLY_COUNT_OF(patterns); i++) {
		__attribute__((cleanup(globfree))) glob_t found = { 0 };

		if (glob(patterns[i], GLOB_NOSORT, NULL, &found) == GLOB_NOSPACE)
			return -ENOMEM;
		for (size_t j = 0; j < found.gl_pathc; j++)
			if (strverscmp(found.gl_pathv[j], path) > 0)
				snprintf(path, PATH_MAX, "%s", found.gl_pathv[j]);
	}
	return *path ? 0 : -ENOENT;
}

static bool has_type(const char *line, const char *type)
{
	return strncasecmp(line, type, strlen(type)) == 0;
}

static bool names_cpu(const char *name, const char *cpu)
{
	name += strspn(name, " \t");
	return has_type(name, cpu) && strchr("\n,", name[strlen(cpu) + strspn(name + strlen(cpu), " \t")]);
}

/* A run of CPU lines heads the presets below it, and one CPU may be in several such runs. */
static char *lines_for(const char *text, const char *cpu)
{
	struct tally_buf lines = { 0 };
	bool in_heading = false, wanted = false;

	while (*(text += strspn(text, " \t\n"))) {
		size_t length = strcspn(text, "\n");

		if (has_type(text, "CPU,")) {
			wanted = (in_heading && wanted) || names_cpu(text + strlen("CPU,"), cpu);
			in_heading = true;
		} else if (has_type(text, "PRESET,")) {
			in_heading = false;
			if (wanted)
				tally_buf_printf(&lines, "%.*s\n", (int)length, text);
		}
		text += length;
	}
	return tally_buf_take(&lines);
}

/* "" at the end of the line. A quoted field may hold commas. */
static const char *next_field(char **rest)
{
	if (!*rest)
		return "";
	*rest += strspn(*rest, " \t");
	if (**rest != '"' && **rest != '\'')
		return tally_trim(strsep(rest, ","));

	char quote[] = { *(*rest)++, '\0' };
	const char *field = strsep(rest, quote);

	strsep(rest, ",");
	return field;
}

static bool is_remark(const char *field)
{
	return strcasecmp(field, "NOTE") == 0 || strcasecmp(field, "LDESC") == 0 ||
	       strcasecmp(field, "SDESC") == 0;
}

static MUST_CHECK int find_weights(const char *kind, const char *formula, size_t n, double *weights)
{
	double others;

	if (strcasecmp(kind, "DERIVED_POSTFIX") == 0)
		return tally_weights_of_postfix(formula, n, weights);
	if (strcasecmp(kind, "DERIVED_INFIX") == 0)
		return tally_weights_of_infix(formula, n, weights);
	if (strcasecmp(kind, "DERIVED_ADD") == 0)
		others = 1;
	else if (strcasecmp(kind, "DERIVED_SUB") == 0)
		others = -1;
	else if (strcasecmp(kind, "NOT_DERIVED") == 0 || strcasecmp(kind, "DERIVED_CMPD") == 0)
		others = 0; /* they only tag what the first counts */
	else
		return -EDOM;
	for (size_t i = 0; i < n; i++)
		weights[i] = i == 0 ? 1 : others;
	return 0;
}

static MUST_CHECK int parse_preset(char *rest, struct tally_definition *out)
{
	const char *kind = next_field(&rest), *field;
	const char *formula = strcasestr(kind, "FIX") ? next_field(&rest) : "";
	double weights[TALLY_MAX_TERMS];

	while (*(field = next_field(&rest)) && !is_remark(field))
		if (tally_list_push(&out->terms, (struct tally_term){ .event = field }) < 0)
			return -ENOMEM;
	for (; is_remark(field); field = next_field(&rest)) {
		const char *remark = next_field(&rest);

		if (strcasecmp(field, "NOTE") == 0 && *remark)
			out->note = remark;
	}

	size_t n = out->terms.n;
	int rc = n == 0 || n > TALLY_MAX_TERMS ? -EINVAL : find_weights(kind, formula, n, weights);

	if (rc < 0) {
		out->refusal =
			rc == -EDOM
				? "PAPI's formula is not a weighted sum of events, so it cannot be a counter"
				: "its line in papi_events.csv is malformed";
		out->terms.n = 0;
	}
	for (size_t i = 0; i < out->terms.n; i++)
		out->terms.items[i].weight = weights[i];
	return 0;
}

int tally_papi_table_parse(const char *text, const char *cpu, struct tally_papi_table *out)
{
	*out = (struct tally_papi_table){ .text = lines_for(text, cpu) };
	if (!out->text)
		return -ENOMEM;
	for (char *rest = out->text, *line; (line = tally_next_line(&rest));) {
		next_field(&line);

		struct tally_definition definition = { .name = tally_preset_bare(next_field(&line)) };

		if (parse_preset(line, &definition) < 0 ||
		    tally_list_push(&out->definitions, definition) < 0) {
			free(definition.terms.items);
			tally_papi_table_free(out);
			return -ENOMEM;
		}
	}
	return 0;
}

void tally_papi_table_free(struct tally_papi_table *table)
{
	tally_definitions_free(&table->definitions);
	free(table->text);
	*table = (struct tally_papi_table){ 0 };
}

/* As in PAPI, a later line overrides an earlier one. */
const struct tally_definition *tally_papi_table_find(const struct tally_papi_table *table, const char *name)
{
	for (size_t i = table->definitions.n; i-- > 0;)
		if (strcasecmp(table->definitions.items[i].name, name) == 0)
			return &table->definitions.items[i];
	return NULL;
}
