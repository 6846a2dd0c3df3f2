/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The kernel's sysfs grammar: a PMU's format fields, and its named events ("aliases") made of them. */

#include "kernel/encoding.h"
#include "machine/machine.h"

/* An encoding in the making. Start with tally_terms_start(). */
struct tally_terms {
	const struct tally_machine *machine;
	const struct tally_pmu *pmu;
	struct tally_encoding encoding;
	char open[8][48]; /* parameters that an alias left as '?' */
	size_t n_open;
};

struct tally_terms tally_terms_start(const struct tally_machine *machine, const struct tally_pmu *pmu);
bool tally_terms_has_field(const struct tally_terms *terms, const char *name);
/* Applies a list such as "event=0x3c,edge,core=?". A later term replaces an earlier one's bits. */
MUST_CHECK int tally_terms_apply(struct tally_terms *terms, const char *list, struct tally_err *err);
/* Fails if a parameter is still open. */
MUST_CHECK int tally_terms_finish(const struct tally_terms *terms, struct tally_err *err);

struct tally_alias {
	const char *name, *terms, *unit; /* the machine's; unit is "" for a plain count */
	double scale;
	bool per_package, gauge;
};

/* Letter case does not matter, nor '-' against '_'. 1 if found, 0 if not, or -EINVAL for a bad scale. */
MUST_CHECK int tally_alias_find(const struct tally_machine *machine, const struct tally_pmu *pmu,
				const char *name, struct tally_alias *out, struct tally_err *err);
/* A PMU's files in events/. A partial machine file gets those that every kernel gives the power PMU. */
struct tally_dir tally_pmu_events(const struct tally_machine *machine, const struct tally_pmu *pmu);
/* Whether a file there is an event, not its .scale or the like. */
bool tally_is_alias(const char *file);
bool tally_names_alike(const char *a, const char *b);
