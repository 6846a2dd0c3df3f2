/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/terms.h"

#include "base/array.h"
#include "base/suggest.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For a machine file that gives a PMU no formats: those that all PMUs of that name share. First match wins.
 */
static const struct {
	const char *pmu, *field, *format;
} usual_formats[] = {
	{ "cpum_*", "event", "config:0-63" },
	{ "cpu*", "event", "config:0-7,32-35" },
	{ "cpu*", "umask", "config:8-15" },
	{ "cpu*", "edge", "config:18" },
	{ "cpu*", "any", "config:21" },
	{ "cpu*", "inv", "config:23" },
	{ "cpu*", "cmask", "config:24-31" },
	{ "cpu*", "offcore_rsp", "config1:0-63" },
	{ "cpu*", "ldlat", "config1:0-15" },
	{ "cpu*", "frontend", "config1:0-23" },
	{ "uncore*", "event", "config:0-7,21" },
	{ "uncore*", "umask", "config:8-15,32-63" },
	{ "uncore*", "edge", "config:18" },
	{ "uncore*", "inv", "config:23" },
	{ "uncore*", "thresh", "config:24-31" },
	{ "amd_[dln][f3b]", "event", "config:0-7,32-35" },
	{ "amd_[dln][f3b]", "umask", "config:8-15,24-27" },
	{ "*", "event", "config:0-63" },
};

static const char *format_of(const struct tally_terms *terms, const char *name)
{
	static const char *const words[][2] = { { "config", "config:0-63" },
						{ "config1", "config1:0-63" },
						{ "config2", "config2:0-63" },
						{ "config3", "config3:0-63" } };
	struct tally_dir formats = terms->pmu->formats;

	for (size_t i = 0; i < formats.n; i++)
		if (strcasecmp(tally_dir_name(formats, i), name) == 0)
			return formats.lines[i].content;
	for (size_t i = 0; i < TALLY_COUNT_OF(words); i++)
		if (strcasecmp(words[i][0], name) == 0)
			return words[i][1];
	if (formats.n > 0 || tally_machine_is_live(terms->machine))
		return NULL;
	for (size_t i = 0; i < TALLY_COUNT_OF(usual_formats); i++)
		if (strcasecmp(usual_formats[i].field, name) == 0 &&
		    fnmatch(usual_formats[i].pmu, terms->pmu->name, 0) == 0)
			return usual_formats[i].format;
	return NULL;
}

/* "config1:0-7,32-35" gives that word of the encoding and a mask of the bits. NULL if it is malformed. */
static uint64_t *parse_format(const char *format, struct tally_encoding *encoding, uint64_t *mask)
{
	uint64_t *words[] = { &encoding->config, &encoding->config1, &encoding->config2, &encoding->config3 };

	if (!tally_starts_with(format, "config"))
		return NULL;

	const char *at = format + strlen("config");
	size_t word = *at >= '1' && *at <= '3' ? (size_t)(*at++ - '0') : 0;

	*mask = 0;
	for (char separator = ':'; *at == separator && isdigit((unsigned char)at[1]); separator = ',') {
		char *end;
		unsigned long first = strtoul(at + 1, &end, 10), last = first;

		if (*end == '-')
			last = strtoul(end + 1, &end, 10);
		if (last < first || last > 63)
			return NULL;
		*mask |= (UINT64_MAX >> (63 - last)) & (UINT64_MAX << first);
		at = end;
	}
	return *at || !*mask ? NULL : words[word];
}

/* Spreads the bits of value, lowest first, over those of mask. False if some are left over. */
static bool deposit(uint64_t *word, uint64_t mask, uint64_t value)
{
	*word &= ~mask;
	for (; mask; mask &= mask - 1, value >>= 1)
		if (value & 1)
			*word |= mask & -mask;
	return value == 0;
}

static MUST_CHECK int unknown_field(const struct tally_terms *terms, const char *name, struct tally_err *err)
{
	struct tally_dir formats = terms->pmu->formats;
	struct tally_suggest suggest = { .wrong = name };
	AUTO_BUF struct tally_buf fields = { 0 };

	for (size_t i = 0; i < formats.n; i++) {
		tally_suggest_offer(&suggest, tally_dir_name(formats, i));
		tally_buf_printf(&fields, "%s, ", tally_dir_name(formats, i));
	}
	tally_err_set(err, -EINVAL, "PMU %s has no field '%s' (it has %.300sconfig)", terms->pmu->name, name,
		      tally_buf_text(&fields));
	tally_suggest_append(&suggest, err);

	return -EINVAL;
}

static void close_parameter(struct tally_terms *terms, const char *name)
{
	for (size_t i = terms->n_open; i-- > 0;)
		if (strcasecmp(terms->open[i], name) == 0)
			tally_close_gap(terms->open, &terms->n_open, i, sizeof(terms->open[0]));
}

static MUST_CHECK int apply_term(struct tally_terms *terms, const char *name, const char *text,
				 struct tally_err *err)
{
	const char *format = format_of(terms, name);
	uint64_t value, mask;

	if (!format)
		return unknown_field(terms, name, err);

	uint64_t *word = parse_format(format, &terms->encoding, &mask);

	if (!word)
		return tally_fail(err, -EINVAL,
				  "field %s of PMU %s has a format that pmtally does not support: '%.60s'",
				  name, terms->pmu->name, format);
	close_parameter(terms, name);
	if (strcmp(text, "?") == 0 && terms->n_open < TALLY_COUNT_OF(terms->open)) {
		snprintf(terms->open[terms->n_open++], sizeof(terms->open[0]), "%s", name);
		return 0;
	}
	if (tally_parse_u64(text, &value) < 0)
		return tally_fail(err, -EINVAL, "%s=%s: expected a decimal or 0x number of at most 64 bits",
				  name, text);
	if (!deposit(word, mask, value))
		return tally_fail(err, -EINVAL, "%s=%s is too large: on PMU %s it is at most 0x%" PRIx64,
				  name, text, terms->pmu->name,
				  UINT64_MAX >> (64 - __builtin_popcountll(mask)));
	return 0;
}

struct tally_terms tally_terms_start(const struct tally_machine *machine, const struct tally_pmu *pmu)
{
	return (struct tally_terms){ .machine = machine, .pmu = pmu, .encoding.type = pmu->type };
}

bool tally_terms_has_field(const struct tally_terms *terms, const char *name)
{
	return format_of(terms, name) != NULL;
}

int tally_terms_apply(struct tally_terms *terms, const char *list, struct tally_err *err)
{
	char copy[4096], *rest = copy; /* the most that a sysfs file holds */

	if (snprintf(copy, sizeof(copy), "%s", list) >= (int)sizeof(copy))
		return tally_fail(err, -EINVAL, "its fields are longer than %zu bytes", sizeof(copy) - 1);
	for (char *value; (value = strsep(&rest, ","));) {
		char *name = tally_trim(strsep(&value, "="));

		if ((*name || value) && apply_term(terms, name, value ? tally_trim(value) : "1", err) < 0)
			return -EINVAL;
	}
	return 0;
}

int tally_terms_finish(const struct tally_terms *terms, struct tally_err *err)
{
	AUTO_BUF struct tally_buf wanted = { 0 };

	if (terms->n_open == 0)
		return 0;
	for (size_t i = 0; i < terms->n_open; i++)
		tally_buf_printf(&wanted, ",%s=N", terms->open[i]);
	return tally_fail(err, -EINVAL,
			  "it needs a value for '%s': write %s/EVENT%s/, or %s:N after it under [dynamic]",
			  terms->open[0], terms->pmu->name, tally_buf_text(&wanted), terms->open[0]);
}

bool tally_names_alike(const char *a, const char *b)
{
	for (; *a && *b; a++, b++)
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b) &&
		    !(strchr("-_", *a) && strchr("-_", *b)))
			return false;
	return *a == *b;
}

bool tally_is_alias(const char *file)
{
	const char *dot = strrchr(file, '.');

	return !dot || (strcmp(dot, ".scale") != 0 && strcmp(dot, ".unit") != 0 &&
			strcmp(dot, ".per-pkg") != 0 && strcmp(dot, ".snapshot") != 0);
}

struct tally_dir tally_pmu_events(const struct tally_machine *machine, const struct tally_pmu *pmu)
{
	static const struct tally_line power[] = { { "energy-cores", "event=1", 0 },
						   { "energy-pkg", "event=2", 0 },
						   { "energy-ram", "event=3", 0 } };

	if (pmu->events.n > 0 || tally_machine_is_live(machine) || strcmp(pmu->name, "power") != 0)
		return pmu->events;
	if (tally_machine_cpu_model(machine).vendor == TALLY_VENDOR_AMD)
		return (struct tally_dir){ &power[1], 1, 0 };
	return (struct tally_dir){ power, TALLY_COUNT_OF(power), 0 };
}

static const char *attribute(struct tally_dir events, const char *alias, const char *suffix)
{
	char path[320];

	snprintf(path, sizeof(path), "%s.%s", alias, suffix);
	return tally_dir_content(events, path);
}

static bool is_set(const char *content)
{
	return content && strcmp(content, "0") != 0;
}

/* Scales are mostly powers of two, which tools round to six digits when they print them. */
static double unrounded(double scale)
{
	double power = exp2(round(log2(scale)));

	return fabs(scale / power - 1) < 5e-6 ? power : scale;
}

int tally_alias_find(const struct tally_machine *machine, const struct tally_pmu *pmu, const char *name,
		     struct tally_alias *out, struct tally_err *err)
{
	struct tally_dir events = tally_pmu_events(machine, pmu);
	const struct tally_line *line = tally_dir_line(events, name);

	for (size_t i = 0; !line && i < events.n; i++)
		if (tally_names_alike(tally_dir_name(events, i), name))
			line = &events.lines[i];
	if (!line || !tally_is_alias(line->path))
		return 0;
	name = line->path + events.prefix_length;

	const char *scale = attribute(events, name, "scale"), *unit = attribute(events, name, "unit");

	*out = (struct tally_alias){ .name = name,
				     .terms = line->content,
				     .unit = unit ? unit : "",
				     .scale = 1,
				     .per_package = is_set(attribute(events, name, "per-pkg")),
				     .gauge = is_set(attribute(events, name, "snapshot")) };
	if (scale && (tally_parse_double(scale, &out->scale) < 0 || out->scale <= 0))
		return tally_fail(err, -EINVAL,
				  "%s/events/%s.scale holds '%.60s', which is not a positive number",
				  pmu->name, name, scale);
	out->scale = unrounded(out->scale);
	return 1;
}
