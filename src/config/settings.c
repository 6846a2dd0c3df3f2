/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The syntax of [settings] and [access]. */
#include "config/syntax.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HOUR_MS 3600000
#define MOST_COUNTERS 64

const struct tally_settings tally_default_settings = {
	.multiplex = true,
	.batch_reads = true,
	.duty_floor = 1,
	.auto_enable_s = 120,
	.keep_final_ns = 600 * TALLY_SECOND,
};

enum setting {
	SECTIONS,
	EXCLUDE_CPUS,
	RESERVE_COUNTERS,
	MULTIPLEX,
	DUTY_FLOOR,
	AUTO_ENABLE,
	SHARE_WINDOW,
	YIELD,
	KEEP_FINAL,
	MAX_JOB_DESCRIPTORS,
	BATCH_READS,
	JOB_ACCOUNTING,
	INSTANCE_NUMBERS,
};

static const char *const setting_names[] = {
	"sections",	    "exclude_cpus",
	"reserve_counters", "multiplex",
	"duty_floor",	    "auto_enable",
	"share_window",	    "yield",
	"keep_final",	    "max_job_descriptors",
	"batch_reads",	    "job_accounting",
	"instance_numbers", NULL,
};

enum rule {
	READ,
	CONTROL,
	RELEASE,
	HIDE,
	PUBLIC_REFRESH,
};

static const char *const rule_names[] = { "read", "control", "release", "hide", "public_refresh", NULL };

/* A "key value" line. */
struct line {
	struct tally_report *report;
	struct tally_words *rest;
	struct tally_word key, value;
};

const char *tally_syntax_home_of(const struct tally_word *word)
{
	if (tally_word_find(word, setting_names) >= 0)
		return "settings";
	return tally_word_find(word, rule_names) >= 0 ? "access" : NULL;
}

/* Takes the key and its first value. Gives the key's index, or -1. */
static int start_line(struct line *line, const char *what, const char *const *keys)
{
	if (!tally_words_next(line->rest, "=:", &line->key))
		return -1;

	int index = tally_word_find(&line->key, keys);

	if (index < 0) {
		tally_word_reject(line->report, &line->key, what, keys);
	} else if (!tally_words_next(line->rest, "=", &line->value)) {
		tally_report(line->report, TALLY_SYNTAX_ERROR, line->rest->at, "%s needs a value",
			     keys[index]);
		return -1;
	}
	return index;
}

static void end_line(struct line *line)
{
	struct tally_word extra;

	if (tally_words_next(line->rest, "", &extra))
		tally_report(line->report, TALLY_SYNTAX_ERROR, extra.at,
			     "%s takes one value; remove \"%.80s\"", line->key.text, extra.text);
}

/* These three give `otherwise` for a bad value. */

static int choice(struct line *line, const char *const *choices, int otherwise)
{
	int index = tally_word_find(&line->value, choices);

	if (index < 0)
		tally_word_reject(line->report, &line->value, "one of the choices", choices);
	return index < 0 ? otherwise : index;
}

static uint64_t number(struct line *line, const char *unit, uint64_t most, uint64_t otherwise)
{
	uint64_t value;

	if (tally_parse_u64(line->value.text, &value) == 0 && value <= most)
		return value;
	tally_report(line->report, TALLY_SYNTAX_ERROR, line->value.at,
		     "%s cannot be \"%.80s\"; use a plain number of %s, from 0 to %" PRIu64, line->key.text,
		     line->value.text, unit, most);
	return otherwise;
}

static double fraction(struct line *line, double otherwise)
{
	double value;

	if (tally_parse_double(line->value.text, &value) == 0 && value >= 0 && value <= 1)
		return value;
	tally_report(line->report, TALLY_SYNTAX_ERROR, line->value.at,
		     "%s cannot be \"%.80s\"; use a number from 0 to 1, as in 0.5", line->key.text,
		     line->value.text);
	return otherwise;
}

/* Calls add() for each of the line's values, which blanks or commas separate. */
static void each_value(struct line *line, void (*add)(struct line *, void *), void *data)
{
	struct tally_words first = { (char *)line->value.text, line->value.at };

	/* A quoted value may hold blanks, and is one value. */
	if (strpbrk(first.rest, " \t"))
		add(line, data);
	else
		while (tally_words_next(&first, ",", &line->value))
			add(line, data);
	while (tally_words_next(line->rest, ",", &line->value))
		add(line, data);
}

static void exclude(struct line *line, void *data)
{
	struct tally_syntax *syntax = data;
	struct tally_cpuset cpus;

	if (tally_word_is(&line->value, "isolated"))
		syntax->excludes_isolated = true;
	else if (tally_cpuset_parse(line->value.text, &cpus, NULL) == 0)
		tally_cpuset_unite(&line->report->config->settings.excluded_cpus, &cpus);
	else
		tally_report(
			line->report, TALLY_SYNTAX_ERROR, line->value.at,
			"\"%.80s\" is not a list of CPUs; write isolated, or numbers below %d as in 1,4-7",
			line->value.text, TALLY_MAX_CPUS);
}

void tally_syntax_setting(struct tally_report *report, struct tally_words *words, struct tally_syntax *syntax)
{
	static const char *const sections[] = { "first", "all", NULL };
	static const char *const switches[] = { "off", "on", "no", "yes", "false", "true", "0", "1", NULL };
	static const char *const yielders[] = { "nobody", "jobs", "configured", NULL };
	static const char *const accountants[] = { "auto", "bpf", "kernel", NULL };
	static const char *const numberings[] = { "cpus", "positions", NULL };
	const struct tally_settings *usual = &tally_default_settings;
	struct tally_settings *settings = &report->config->settings;
	struct line line = { .report = report, .rest = words };

	switch (start_line(&line, "a setting", setting_names)) {
	case SECTIONS:
		settings->all_sections = choice(&line, sections, 0);
		syntax->sections_chosen = true;
		break;
	case EXCLUDE_CPUS:
		each_value(&line, exclude, syntax);
		break;
	case RESERVE_COUNTERS:
		settings->reserve_counters = (unsigned)number(&line, "counters", MOST_COUNTERS, 0);
		break;
	case MULTIPLEX:
		settings->multiplex = choice(&line, switches, usual->multiplex) % 2;
		break;
	case BATCH_READS:
		settings->batch_reads = choice(&line, switches, usual->batch_reads) % 2;
		break;
	case INSTANCE_NUMBERS:
		settings->instance_numbers = (enum tally_numbering)(choice(&line, numberings, -1) + 1);
		break;
	case DUTY_FLOOR:
		settings->duty_floor = fraction(&line, usual->duty_floor);
		break;
	case AUTO_ENABLE:
		settings->auto_enable_s =
			(uint32_t)number(&line, "seconds", UINT32_MAX, usual->auto_enable_s);
		break;
	case SHARE_WINDOW:
		settings->share_window_ns = number(&line, "milliseconds", HOUR_MS, 0) * TALLY_MS;
		break;
	case YIELD:
		settings->yield = (enum tally_yield)choice(&line, yielders, TALLY_YIELD_NOBODY);
		break;
	case JOB_ACCOUNTING:
		settings->job_accounting =
			(enum tally_job_accounting)choice(&line, accountants, TALLY_ACCOUNT_AUTO);
		break;
	case KEEP_FINAL:
		settings->keep_final_ns =
			number(&line, "seconds", UINT32_MAX, usual->keep_final_ns / TALLY_SECOND) *
			TALLY_SECOND;
		break;
	case MAX_JOB_DESCRIPTORS:
		settings->max_job_descriptors = (size_t)number(&line, "descriptors", INT32_MAX, 0);
		break;
	default:
		return;
	}
	end_line(&line);
}

static void add_principal(struct line *line, void *data)
{
	tally_principals *list = data;
	const char *text = line->value.text, *colon = strchr(text, ':');
	struct tally_principal principal = { .is_group = strncasecmp(text, "group:", 6) == 0,
					     .line = line->value.at.line };

	if ((!principal.is_group && strncasecmp(text, "user:", 5) != 0) || !colon || !colon[1]) {
		const char *name = !colon ? text : colon[1] ? colon + 1 : "NAME";

		tally_report(line->report, TALLY_SYNTAX_ERROR, line->value.at,
			     "\"%.80s\" is not a user or group; write user:%.80s or group:%.80s", text, name,
			     name);
		return;
	}
	principal.name = tally_report_allocated(line->report, strdup(colon + 1));
	if (principal.name && tally_report_result(line->report, tally_list_push(list, principal)) < 0)
		free(principal.name);
}

void tally_syntax_access(struct tally_report *report, struct tally_words *words)
{
	static const char *const hidden[] = { "cgroups", NULL };
	struct tally_access_rules *access = &report->config->access;
	struct line line = { .report = report, .rest = words };

	int rule = start_line(&line, "an access rule", rule_names);

	switch (rule) {
	case READ:
		each_value(&line, add_principal, &access->read);
		break;
	case CONTROL:
		each_value(&line, add_principal, &access->control);
		break;
	case RELEASE:
		each_value(&line, add_principal, &access->release);
		break;
	case HIDE:
		choice(&line, hidden, 0);
		access->hide_cgroups = true;
		break;
	case PUBLIC_REFRESH:
		access->public_refresh_ns = number(&line, "milliseconds", HOUR_MS, 0) * TALLY_MS;
		break;
	default:
		break;
	}
	if (rule >= 0)
		end_line(&line);
	/* An empty list would give everyone access, which a typo must not. */
	if (line.key.text && tally_word_is(&line.key, "release") && access->release.n == 0) {
		line.value = (struct tally_word){ "user:0", line.key.at };
		add_principal(&line, &access->release);
	}
}
