/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/against.h"

#include "cli/cli.h"
#include "cli/stat/print.h"

#include <json-c/json.h>
#include <math.h>
#include <string.h>

#define CONFIDENCE 0.95

struct change {
	const struct stat_saved_number *old, *new;
	double margin;	     /* of the difference, at that confidence; NAN if unknown */
	const char *verdict; /* "higher", "lower", "noise" or "unknown" */
	const char *reason;  /* if unknown */
};

int stat_against_load(struct stat_session *session)
{
	struct tally_err err;

	if (session->options.against &&
	    stat_saved_load(session->options.against, &session->earlier, &err) < 0)
		return cli_fail(CLI_FAILED, "--against: %s", err.text);
	return CLI_OK;
}

/* Student's t for a two-sided 95%. Between whole degrees of freedom it errs on the wide side. */
static double t_value(double freedom)
{
	static const double small[] = { 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262 };

	if (freedom < 10)
		return small[(size_t)fmax(freedom + 1e-9, 1) - 1];
	return 1.95996 + 2.37227 / freedom + 2.8225 / pow(freedom, 2) +
	       2.556 / pow(freedom, 3); /* Cornish-Fisher */
}

static bool has_spread(const struct stat_saved_number *number)
{
	return number->runs > 1 && number->stddev >= 0;
}

/* Welch's interval. A side with one run is taken to vary as the other does. */
static double margin_of(const struct stat_saved_number *old, const struct stat_saved_number *new)
{
	if (!has_spread(old) || !has_spread(new)) {
		const struct stat_saved_number *known = has_spread(old) ? old : new;

		return has_spread(known)
			       ? t_value(known->runs - 1) * known->stddev * sqrt(1 + 1.0 / known->runs)
			       : (double)NAN;
	}

	double a = old->stddev * old->stddev / old->runs, b = new->stddev *new->stddev / new->runs;

	return a + b > 0 ? t_value((a + b) * (a + b) / (a * a / (old->runs - 1) + b * b / (new->runs - 1))) *
				   sqrt(a + b)
			 : 0;
}

static struct change compare(const struct stat_saved *earlier, const struct stat_saved_number *new)
{
	static const struct stat_saved_number none = { .unit = "", .value = NAN };
	struct change change = { stat_saved_find(earlier, new) ?: &none, new, NAN, .verdict = "unknown" };
	double difference = new->value - change.old->value;

	if (isnan(difference))
		change.reason = isnan(new->value) ? "this run has no value" : "the earlier run has no value";
	else if (change.old->user_only != new->user_only)
		change.reason = "only one of the runs counted the kernel";
	else if (isnan(change.margin = margin_of(change.old, new)))
		change.reason = new->runs > 1 || new->kind == STAT_OF_METRIC ||
						(new->region &&new->kind == STAT_OF_RATIO)
					? "its spread is not known"
					: "use -r to tell it from noise";
	else
		change.verdict = fabs(difference) <= change.margin ? "noise"
				 : difference > 0		   ? "higher"
								   : "lower";
	return change;
}

/* As a fraction of the earlier value. */
static double relative(const struct change *change, double offset)
{
	double difference = change->new->value - change->old->value + offset;

	return difference == 0 ? 0 : difference / fabs(change->old->value);
}

/* Both sides go through the file's format, so that they are summed alike. */
static struct stat_saved *this_run(const struct stat_session *session)
{
	struct stat_saved *saved = NULL;

	cli_need_memory(stat_saved_new("", stat_json(session, &session->total), &saved, NULL) == 0);
	return saved;
}

static struct json_object *change_json(const struct change *change)
{
	static const char *const kinds[] = { "time", "event", "ratio", "metric" };
	struct json_object *object = cli_json_object();

	cli_json_set(object, "region", cli_json_text(change->new->region));
	cli_json_set(object, "kind", cli_json_text(kinds[change->new->kind]));
	cli_json_set(object, "name", cli_json_text(change->new->name));
	cli_json_set(object, "old", cli_json_number(change->old->value));
	cli_json_set(object, "new", cli_json_number(change->new->value));
	cli_json_set(object, "change", cli_json_number(relative(change, 0)));
	cli_json_set(object, "low", cli_json_number(relative(change, -change->margin)));
	cli_json_set(object, "high", cli_json_number(relative(change, change->margin)));
	cli_json_set(object, "verdict", cli_json_text(change->verdict));
	cli_json_set(object, "reason", cli_json_text(change->reason));
	return object;
}

struct json_object *stat_against_json(const struct stat_session *session)
{
	struct stat_saved *now = this_run(session);
	struct json_object *object = cli_json_object();

	cli_json_set(object, "file", cli_json_text(session->options.against));
	cli_json_set(object, "confidence", cli_json_number(CONFIDENCE));

	struct json_object *changes = cli_json_set(object, "changes", cli_json_array());

	for (size_t i = 0; i < now->numbers.n; i++) {
		struct change change = compare(session->earlier, now->numbers.items[i]);

		cli_json_append(changes, change_json(&change));
	}
	stat_saved_free(now);
	return object;
}

static struct stat_text percent(const char *sign, double fraction)
{
	struct stat_text out = { "" };

	if (isfinite(fraction))
		snprintf(out.text, sizeof(out.text), "%s%.2f%%", sign, 100 * fraction);
	return out;
}

static void put_change(FILE *out, const struct change *change)
{
	const struct stat_saved_number *old = change->old, *new = change->new;
	const char *old_unit = new->unit, *unit = new->unit;
	struct stat_text before = stat_amount(old->value, &old_unit, old->estimated),
			 after = stat_amount(new->value, &unit, new->estimated);

	fprintf(out, "%19s %19s ", before.text, after.text);
	stat_put_text(out, unit, 6);
	fprintf(out, " %9s %10s  %-7s  ",
		percent(new->value > old->value ? "+" : "", relative(change, 0)).text,
		percent("+-", change->margin / fabs(old->value)).text, change->verdict);
	stat_put_text(out, new->region, 0);
	fputs(new->region ? ": " : "", out);
	stat_put_text(out, new->name, 0);
	if (change->reason)
		fprintf(out, " (%s)", change->reason);
	fputc('\n', out);
}

static void put_conclusion(FILE *out, const struct change *elapsed)
{
	double size = 100 * fabs(relative(elapsed, 0)), margin = 100 * elapsed->margin / elapsed->old->value;

	if (!isfinite(margin))
		fputs("\nOne run of each cannot tell a change from noise; use -r 5 or more.\n", out);
	else if (strcmp(elapsed->verdict, "noise") == 0)
		fprintf(out,
			"\nThe difference in elapsed time is noise: %.1f%%, within a margin of %.1f%%.\n",
			size, margin);
	else
		fprintf(out, "\nThis run is %s: its elapsed time is %.1f%% +- %.1f%% %s.\n",
			relative(elapsed, 0) < 0 ? "faster" : "slower", size, margin, elapsed->verdict);
}

void stat_against_print(const struct stat_session *session, FILE *out)
{
	struct stat_saved *now = this_run(session);
	struct change elapsed = compare(session->earlier, now->numbers.items[0]);

	fputs("\nAgainst ", out);
	stat_put_text(out, session->options.against, 0);
	fprintf(out, ", with %.0f%% confidence intervals:\n\n%19s %19s %-6s %9s %10s  %-7s  NAME\n",
		100 * CONFIDENCE, "OLD", "NEW", "UNIT", "CHANGE", "INTERVAL", "VERDICT");
	for (size_t i = 0; i < now->numbers.n; i++) {
		struct change change = compare(session->earlier, now->numbers.items[i]);

		put_change(out, &change);
	}
	put_conclusion(out, &elapsed);
	stat_saved_free(now);
}
