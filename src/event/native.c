/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Offers a name to each spelling in turn. */
#include "base/text.h"
#include "event/pfm.h"
#include "event/resolver.h"
#include "event/vendor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
	struct lookup attempt = *lookup;
	char copy[NAME_SIZE];

	snprintf(copy, sizeof(copy), "%s", name);

	int rc = resolve(&attempt, copy);

	if (rc == 0)
		*lookup = attempt;
	return rc;
}

/* libpfm4 may know a table or an event, and not all that is in it. Its complaint stands unless another knows
 * better. */
static int resolve_pfm_or_newer(struct lookup *lookup, char *name)
{
	int rc = offer(tally_resolve_pfm, lookup, name);
	struct tally_err *err = lookup->err;

	if (rc == NOT_MINE)
		return offer(tally_resolve_standin, lookup, name);
	if (rc == 0 || rc == -ENOMEM || lookup->event->parts.n > 0)
		return rc;
	lookup->err = NULL;

	int second = offer(rc == -EINVAL ? tally_resolve_vendor : tally_resolve_standin, lookup, name);

	lookup->err = err;
	return second == -ENOMEM ? tally_no_memory(err) : second == 0 ? 0 : rc;
}

static MUST_CHECK int find_parts(struct lookup *lookup, char *name)
{
	/* libpfm4's tables come before its generic events, as in libpfm4, and both before what it lacks. */
	static resolver_fn *const resolvers[] = {
		tally_resolve_rapl,   tally_resolve_breakpoint, tally_resolve_slashed,
		resolve_pfm_or_newer, tally_resolve_generic,	tally_resolve_raw,
		tally_resolve_dotted, tally_resolve_alias,	tally_resolve_tracepoint,
		tally_resolve_vendor,
	};

	if (tally_modifiers_extract(&lookup->modifiers, name, tally_modifier_place, lookup->err) < 0 ||
	    (lookup->modifiers.bound &&
	     tally_machine_check_cpu(lookup->machine, lookup->modifiers.cpu, lookup->err) < 0))
		return -EINVAL;
	for (size_t i = 0; i < TALLY_COUNT_OF(resolvers); i++) {
		int rc = offer(resolvers[i], lookup, name);

		if (rc != NOT_MINE)
			return rc;
	}
	return tally_explain_unknown(lookup, name);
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
				  "pmtally groups events itself; list the events without perf's braces");
	for (const unsigned char *at = (const unsigned char *)name; *at; at++)
		if (*at <= ' ' || *at > '~')
			return tally_fail(
				err, -EINVAL,
				"an event name is printable ASCII with no blanks, but byte %d is 0x%02x",
				(int)(at - (const unsigned char *)name) + 1, *at);
	return 0;
}

int tally_natives_resolve(struct tally_natives *natives, const char *name, struct tally_event **out,
			  struct tally_err *err)
{
	char copy[NAME_SIZE];

	if (check_spelling(name, err) < 0)
		return -EINVAL;
	snprintf(copy, sizeof(copy), "%s", name);

	AUTO_EVENT struct tally_event *event = tally_event_new(name);
	struct lookup lookup = {
		.natives = natives, .machine = natives->machine, .event = event, .err = err
	};
	int rc = event ? find_parts(&lookup, copy) : tally_no_memory(err);

	if (rc < 0)
		return rc;
	if (event->parts.n == 0)
		return explain_no_parts(&lookup);
	*out = tally_event_ref(event);
	return 0;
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

char *tally_next_event_name(char **rest)
{
	static const char separators[] = ", \t\r\n";
	char *name = *rest ? *rest + strspn(*rest, separators) : NULL, *end = name;
	bool in_terms = false;

	if (!name || !*name)
		return NULL;

	bool is_breakpoint =
		strncasecmp(name, "mem:", strlen("mem:")) == 0; /* its one slash gives a length */

	for (; *end && (!strchr(separators, *end) || (in_terms && *end == ',')); end++)
		if (*end == '/' && !is_breakpoint)
			in_terms = !in_terms;
	*rest = *end ? end + 1 : end;
	*end = '\0';
	return name;
}
