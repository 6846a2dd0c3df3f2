/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The ratios and their inputs, from ratios.conf. docs/ratios.md has the format. */

#include "base/ctx.h"
#include "formula/expr.h"

#define TALLY_ELAPSED "duration_time"
#define TALLY_SYSTEM_WIDE "system_wide"

enum tally_unit {
	TALLY_PER_SECOND,
	TALLY_BYTES_PER_SECOND,
	TALLY_WATTS,
	TALLY_CPUS, /* seconds a second */
	TALLY_RATIO,
	TALLY_PERCENT, /* the value is a fraction of 1 */
	TALLY_N_UNITS,
};

extern const char *const tally_unit_names[TALLY_N_UNITS];

/* Who shows a ratio. */
enum tally_consumer {
	TALLY_IN_STAT,
	TALLY_IN_TOP,
	TALLY_IN_PCP,
	TALLY_N_CONSUMERS,
};

typedef TALLY_LIST(const char *) tally_words;

/* Something that is counted, in the unit of the portable metrics. */
struct tally_input {
	const char *name;
	tally_words events;  /* for the catalog to resolve; first its own name, if that has a dot */
	tally_words aliases; /* what a core PMU or the kernel may call it */
	bool software;	     /* it needs no PMU */
	bool is_time;	     /* nanoseconds of CPU time, which the kernel counts at all privilege levels */
};

struct tally_ratio {
	const char *name, *label;
	const char *shown_as[TALLY_N_CONSUMERS]; /* NULL where it is not shown */
	enum tally_unit unit;
	bool is_frequency; /* so a count per second is shown in GHz */
	bool per_package;  /* it has no value for less than a package */
	struct tally_expr expr;
	TALLY_LIST(const struct tally_input *) inputs; /* also those of the ratios that it names */
	size_t n_nodes;				       /* likewise */
};

/* All zeros is empty. */
struct tally_ratios {
	char *text;
	tally_words core_pmus; /* globs */
	TALLY_LIST(struct tally_input *) inputs;
	TALLY_LIST(struct tally_ratio *) ratios;
};

/* Takes over text, which is clean. A failure leaves *out empty. */
MUST_CHECK int tally_ratios_parse(const char *origin, char *text, struct tally_ratios *out,
				  struct tally_err *err);
/* Reads the first good ratios.conf on the data path, and logs bad ones. 0 or -ENOMEM. */
MUST_CHECK int tally_ratios_load(const struct tally_ctx *ctx, const char *data_path,
				 struct tally_ratios *out);
void tally_ratios_free(struct tally_ratios *ratios);

/* Each gives NULL if there is none. */
const struct tally_ratio *tally_ratios_find(const struct tally_ratios *ratios, const char *name);
const struct tally_input *tally_ratios_input(const struct tally_ratios *ratios, const char *name);
/* Letter case does not matter, and '-' is '_'. */
const struct tally_input *tally_ratios_alias(const struct tally_ratios *ratios, const char *alias);

bool tally_ratios_is_core_pmu(const struct tally_ratios *ratios, const char *pmu);
