/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What to say about a name that nothing knows. */
#include "event/pfm.h"
#include "event/resolver.h"
#include "event/vendor.h"

#include <stdio.h>
#include <string.h>

/* The slip may be in the event, with masks or modifiers after it, or anywhere in the whole. */
struct near_names {
	struct tally_suggest head, whole;
};

static void offer(struct near_names *near, const char *name)
{
	tally_suggest_offer(&near->head, name);
	tally_suggest_offer(&near->whole, name);
}

static void offer_native(void *data, const struct tally_native *native)
{
	const char *after_table = strstr(native->name, "::"), *slash = strchr(native->name, '/');
	char bare[NAME_SIZE];

	if (native->role != TALLY_NATIVE_EVENT)
		return;
	offer(data, native->name);
	if (after_table)
		offer(data, after_table + 2);
	if (slash) {
		snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(slash + 1, "/"), slash + 1);
		offer(data, bare);
	}
}

static const struct tally_suggest *nearer(const struct near_names *near)
{
	if (near->whole.n > 0 &&
	    (near->head.n == 0 || near->whole.best[0].distance <= near->head.best[0].distance))
		return &near->whole;
	return &near->head;
}

/* Why the name may be right and yet unknown here. */
static void add_background(const struct lookup *lookup, const char *name)
{
	const struct tally_pfm *pfm = lookup->natives->pfm;
	const char *table = tally_pfm_other_table(lookup->natives, name),
		   *error = tally_vendor_error(lookup->natives);
	bool knows_cpu = pfm->tables.n > 0 && strcmp(pfm->tables.items[0].name, "ix86arch") != 0;
	struct tally_err *err = lookup->err;

	if (error)
		tally_err_set(err, err->code, "%s (a vendor event file was skipped: %s)", err->text, error);
	else if (table && pfm->model_unknown)
		tally_err_set(err, err->code,
			      "%s: %s does not say which CPU it has, so name libpfm4's PMU, as in %s::%s",
			      err->text, tally_machine_origin(lookup->machine), table, name);
	else if (table && !tally_machine_has_core_pmu(lookup->machine))
		tally_err_set(
			err, err->code,
			"%s: it is a hardware event of other CPUs, and this machine has no hardware PMU",
			err->text);
	else if (table && knows_cpu)
		tally_err_set(err, err->code, "%s: libpfm4 has it for other CPUs, such as %s, but not for %s",
			      err->text, table, pfm->tables.items[0].name);
	else if (!knows_cpu && !pfm->model_unknown && tally_machine_has_core_pmu(lookup->machine) &&
		 !tally_vendor_has_events(lookup->natives))
		tally_err_set(
			err, err->code,
			"%s (libpfm4 does not know this CPU: for its vendor's names, add the event files as "
			"pmtally-list(1) describes)",
			err->text);
}

int tally_explain_unknown(struct lookup *lookup, const char *typed)
{
	char copy[NAME_SIZE], head[NAME_SIZE];

	snprintf(copy, sizeof(copy), "%s", typed);

	const char *name = tally_skip_perf_prefix(copy);
	struct near_names near = { .head.wrong = head, .whole.wrong = name };

	if (tally_looks_like_tracepoint(name) && tally_tracefs_problem(lookup->machine, lookup->err) < 0)
		return -ENODEV;
	if (!lookup->err)
		return -ENOENT;
	snprintf(head, sizeof(head), "%.*s", (int)strcspn(name, ":"), name);
	tally_list_all(&(struct lister){ lookup->natives, offer_native, &near, true });
	tally_err_set(lookup->err, -ENOENT, "unknown event '%.200s'", typed);
	add_background(lookup, name);
	tally_suggest_append(nearer(&near), lookup->err);
	return -ENOENT;
}
