/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Offers a name to each spelling in turn. */
#include "base/text.h"
#include "event/boxes.h"
#include "event/list.h"
#include "event/pfm.h"
#include "event/resolver.h"
#include "event/vendor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define QPI_EXTENSION (UINT64_C(1) << 21)

int tally_natives_new(struct tally_ctx *ctx, const struct tally_machine *machine, const char *data_path,
		      struct tally_natives **out, struct tally_err *err)
{
	struct tally_natives *natives = calloc(1, sizeof(*natives));

	if (!natives)
		return tally_no_memory(err);
	*natives = (struct tally_natives){ .ctx = ctx,
					   .machine = machine,
					   .data_path = strdup(data_path ? data_path : "") };
	if (!natives->data_path || tally_pfm_new(ctx, machine, &natives->pfm) < 0) {
		tally_natives_free(natives);
		return tally_no_memory(err);
	}
	*out = natives;
	return 0;
}

void tally_natives_free(struct tally_natives *natives)
{
	if (!natives)
		return;
	tally_vendor_free(natives->vendor);
	tally_vendor_free(natives->metrics);
	tally_pfm_free(natives->pfm);
	free(natives->data_path);
	free(natives);
}

/* A resolver that does not take the name leaves no trace in the lookup. */
static MUST_CHECK int offer(resolver_fn *resolve, struct lookup *lookup, const char *name)
{
	struct tally_event *event = lookup->event;
	struct lookup attempt = *lookup;
	char copy[NAME_SIZE];

	snprintf(copy, sizeof(copy), "%s", name);

	int rc = resolve(&attempt, copy);

	if (rc == 0) {
		*lookup = attempt;
		return 0;
	}
	while (event->parts.n > 0)
		free(event->parts.items[--event->parts.n].name);
	free(event->description);
	event->description = NULL;
	event->scale = 1;
	event->unit[0] = '\0';
	return rc;
}

/* The same for a second opinion: if it fails too, the first complaint stands. */
static MUST_CHECK int offer_again(resolver_fn *resolve, struct lookup *lookup, const char *name, int first)
{
	struct tally_err *err = lookup->err;

	lookup->err = NULL;

	int second = offer(resolve, lookup, name);

	lookup->err = err;
	return second == -ENOMEM ? tally_no_memory(err) : second == 0 ? 0 : first;
}

bool tally_is_perf_spelling(const char *name)
{
	return name[strcspn(name, ".:/")] == '.' && !strchr(name, '/') && !strstr(name, "::");
}

/*
 * perf's files lack the ninth bit of the QPI's event codes, so half of them would count another event.
 * libpfm4 has it, as do the kernel's own drs_data and ncb_data.
 */
static MUST_CHECK int restore_qpi_extension(struct lookup *lookup, const char *name)
{
	struct tally_part *parts = lookup->event->parts.items;
	AUTO_EVENT struct tally_event *plain = NULL;

	if (lookup->event->parts.n == 0 || !tally_starts_with(parts->pmu, "uncore_qpi"))
		return 0;

	int rc = tally_resolve_as_libpfm4(lookup->natives, name, &plain);

	for (size_t i = 0; rc == 0 && i < lookup->event->parts.n; i++)
		parts[i].code = parts[i].encoding.config |=
			plain->parts.items->encoding.config & QPI_EXTENSION;
	return rc == -ENOMEM ? tally_no_memory(lookup->err) : 0;
}

/* libpfm4 also takes a dot, and after it more masks and modifiers than perf has. */
static int resolve_as_perf(struct lookup *lookup, char *name)
{
	int rc = offer(tally_resolve_perf_spelling, lookup, name);

	if (rc == 0)
		return restore_qpi_extension(lookup, name);
	return rc == NOT_MINE || rc == -ENOMEM ? rc : offer_again(tally_resolve_pfm, lookup, name, rc);
}

/* libpfm4 may know a table or an event, and not all that is in it. Its complaint stands unless another knows
 * better. */
static int resolve_pfm_or_newer(struct lookup *lookup, char *name)
{
	int rc = offer(tally_resolve_pfm, lookup, name);

	if (rc == NOT_MINE)
		return offer(tally_resolve_standin, lookup, name);
	if (rc == -EINVAL)
		rc = offer_again(tally_resolve_vendor, lookup, name, rc);
	return rc == 0 || rc == -ENOMEM ? rc : offer_again(tally_resolve_standin, lookup, name, rc);
}

static MUST_CHECK int take_place(struct lookup *lookup, char *name)
{
	if (tally_modifiers_extract(&lookup->modifiers, name, tally_modifier_place, lookup->err) < 0)
		return -EINVAL;
	return lookup->modifiers.bound
		       ? tally_machine_check_cpu(lookup->machine, lookup->modifiers.cpu, lookup->err)
		       : 0;
}

static int resolve_plain(struct lookup *lookup, char *name)
{
	/* libpfm4's tables come before its generic events, as in libpfm4, and both before what it lacks. */
	static resolver_fn *const resolvers[] = {
		tally_resolve_rapl,   tally_resolve_breakpoint, tally_resolve_slashed, resolve_as_perf,
		resolve_pfm_or_newer, tally_resolve_generic,	tally_resolve_raw,     tally_resolve_dotted,
		tally_resolve_alias,  tally_resolve_tracepoint, tally_resolve_vendor,
	};
	int rc = take_place(lookup, name) < 0 ? -EINVAL : NOT_MINE;

	for (size_t i = 0; rc == NOT_MINE && i < TALLY_COUNT_OF(resolvers); i++)
		rc = offer(resolvers[i], lookup, name);
	return rc;
}

/* What resolve_plain() would give. */
static MUST_CHECK int try_name(const struct lookup *lookup, const char *name)
{
	AUTO_EVENT struct tally_event *event = tally_event_new(name);
	struct lookup trial = { .natives = lookup->natives, .machine = lookup->machine, .event = event };

	return event ? offer(resolve_plain, &trial, name) : -ENOMEM;
}

/* perf's EVENT/TERMS/MODIFIERS, where no PMU has that name: the terms are taken as EVENT:TERM:TERM. */
static int resolve_with_terms(struct lookup *lookup, char *name)
{
	char *modifiers = strrchr(name, '/'),
	     *terms = modifiers ? memrchr(name, '/', (size_t)(modifiers - name)) : NULL;
	char plain[NAME_SIZE];

	if (!terms || terms == name)
		return NOT_MINE;
	*terms++ = *modifiers++ = '\0';

	struct tally_boxes boxes = tally_boxes_match(lookup->machine, name);
	char *end = stpcpy(plain, name);

	int rc = tally_boxes_next(&boxes, NULL) ? NOT_MINE : try_name(lookup, name);

	if (rc == NOT_MINE ||
	    rc == -ENOMEM) /* or msr/aperf/ on a machine with no msr would be a tracepoint */
		return rc == NOT_MINE ? rc : tally_no_memory(lookup->err);
	for (const char *term; (term = strsep(&terms, ","));)
		if (*term && !tally_term_is_for_perf(term))
			end = stpcpy(stpcpy(end, ":"), term);
	if (tally_modifiers_parse(&lookup->modifiers, modifiers, tally_modifier_any, lookup->err) < 0)
		return -EINVAL;
	return resolve_plain(lookup, plain);
}

static MUST_CHECK int find_parts(struct lookup *lookup, char *name)
{
	int rc;

	if (lookup->as_libpfm4) {
		rc = take_place(lookup, name) ?: tally_resolve_pfm(lookup, name);
		return rc == NOT_MINE ? -ENOENT : rc;
	}
	tally_event_drop_label(name);
	rc = offer(resolve_with_terms, lookup, name);
	if (rc == NOT_MINE)
		rc = resolve_plain(lookup, name);
	return rc == NOT_MINE ? tally_explain_unknown(lookup, name) : rc;
}

static MUST_CHECK int explain_no_parts(const struct lookup *lookup)
{
	AUTO_BUF struct tally_buf cpus = { 0 };

	if (lookup->lacking)
		return tally_fail(lookup->err, -ENODEV, "the kernel's %s PMU does not have this event",
				  lookup->lacking->name);
	if (!lookup->uncovered)
		return tally_fail(lookup->err, -ENODEV, "every CPU that could count it is offline");
	tally_cpuset_format(&lookup->uncovered->cpus, &cpus);
	return tally_fail(lookup->err, -EINVAL, "CPU %d cannot count it: PMU %s is on CPUs %.200s",
			  (int)lookup->modifiers.cpu, lookup->uncovered->name, tally_buf_text(&cpus));
}

static MUST_CHECK int check_spelling(const char *name, struct tally_err *err)
{
	if (!*name)
		return tally_fail(err, -EINVAL, "the event name is empty");
	if (strnlen(name, NAME_SIZE) == NAME_SIZE)
		return tally_fail(err, -EINVAL, "an event name is limited to %d bytes", TALLY_MAX_EVENT_NAME);
	if (strpbrk(name, "{}"))
		return tally_fail(err, -EINVAL,
				  "perf's braces work only in pmtally stat, pmtally check and a config's PMU "
				  "sections; list the events without them");
	for (const unsigned char *at = (const unsigned char *)name; *at; at++)
		if (*at <= ' ' || *at > '~')
			return tally_fail(
				err, -EINVAL,
				"an event name is printable ASCII with no blanks, but byte %d is 0x%02x",
				(int)(at - (const unsigned char *)name) + 1, *at);
	return 0;
}

static MUST_CHECK int resolve(struct lookup lookup, const char *name, struct tally_event **out)
{
	struct tally_err *err = lookup.err;
	char copy[NAME_SIZE];

	if (check_spelling(name, err) < 0)
		return -EINVAL;
	snprintf(copy, sizeof(copy), "%s", name);

	AUTO_EVENT struct tally_event *event = tally_event_new(name);

	lookup.machine = lookup.natives->machine;
	lookup.event = event;

	int rc = event ? find_parts(&lookup, copy) : tally_no_memory(err);

	if (rc < 0)
		return rc;
	if (event->parts.n == 0)
		return explain_no_parts(&lookup);
	*out = tally_event_ref(event);
	return 0;
}

int tally_natives_resolve(struct tally_natives *natives, const char *name, struct tally_event **out,
			  struct tally_err *err)
{
	return resolve((struct lookup){ .natives = natives, .err = err }, name, out);
}

int tally_resolve_as_libpfm4(struct tally_natives *natives, const char *name, struct tally_event **out)
{
	return resolve((struct lookup){ .natives = natives, .as_libpfm4 = true }, name, out);
}

void tally_list_all(const struct lister *lister)
{
	static lister_fn *const listers[] = { tally_list_software,   tally_list_generic, tally_list_sysfs,
					      tally_list_rapl,	     tally_list_pfm,	 tally_list_vendor,
					      tally_list_tracepoints };

	for (size_t i = 0; i < TALLY_COUNT_OF(listers); i++)
		listers[i](lister);
}

void tally_natives_each(struct tally_natives *natives, tally_native_fn *visit, void *data)
{
	tally_list_all(&(struct lister){ .natives = natives, .visit = visit, .data = data });
}
