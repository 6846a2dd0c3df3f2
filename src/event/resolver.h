/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What the spellings of src/event share. Each has a resolver and a lister. */

#include "base/suggest.h"
#include "event/modifier.h"
#include "event/native.h"
#include "event/terms.h"

#define NAME_SIZE (TALLY_MAX_EVENT_NAME + 1)

struct tally_natives {
	struct tally_ctx *ctx;
	const struct tally_machine *machine;
	char *data_path;
	struct tally_pfm *pfm;
	struct tally_vendor_events *vendor;  /* NULL until a name needs it */
	struct tally_vendor_events *metrics; /* NULL until one is asked for */
	struct measured {
		const struct tally_pmu *pmu;
		unsigned counters;
	} measured[4]; /* one for each kind of core */
};

/* One name on its way to an event. */
struct lookup {
	struct tally_natives *natives;
	const struct tally_machine *machine;
	struct tally_modifiers modifiers;
	struct tally_event *event;
	struct tally_err *err;
	bool as_libpfm4;		   /* with none of the corrections */
	const struct tally_pmu *uncovered; /* a PMU that was skipped because cpu=N lies outside it */
	const struct tally_pmu *lacking;   /* one whose driver lacks the generic event */
};

#define NOT_MINE 1

/* Adds the parts and gives 0, gives NOT_MINE for a name of another spelling, or fails. It may cut name up. */
typedef int resolver_fn(struct lookup *lookup, char *name);
resolver_fn tally_resolve_rapl, tally_resolve_breakpoint, tally_resolve_slashed, tally_resolve_pfm,
	tally_resolve_standin, tally_resolve_generic, tally_resolve_raw, tally_resolve_dotted,
	tally_resolve_perf_spelling, tally_resolve_vendor, tally_resolve_alias, tally_resolve_tracepoint;

/* native.c: whether a name starts with EVENT.UMASK. */
bool tally_is_perf_spelling(const char *name);
/* The event as libpfm4 alone gives it. */
MUST_CHECK int tally_resolve_as_libpfm4(struct tally_natives *natives, const char *name,
					struct tally_event **out);

struct lister {
	struct tally_natives *natives;
	tally_native_fn *visit;
	void *data;
	bool for_suggestions; /* no masks, but also events whose PMU is absent */
};

typedef void lister_fn(const struct lister *lister);
lister_fn tally_list_software, tally_list_generic, tally_list_sysfs, tally_list_rapl, tally_list_pfm,
	tally_list_vendor, tally_list_tracepoints;

void tally_list_all(const struct lister *lister);

static inline void tally_list_event(const struct lister *lister, const char *source, const char *name,
				    const char *description)
{
	lister->visit(lister->data, &(struct tally_native){ TALLY_NATIVE_EVENT, source, name,
							    description ? description : "" });
}

/* part.c: one counter on pmu, with the lookup's modifiers and CPU. Of encoding, the flags are set here. */
MUST_CHECK int tally_lookup_add(struct lookup *lookup, const struct tally_pmu *pmu,
				struct tally_encoding encoding, double weight);
bool tally_lookup_counts_on(const struct lookup *lookup, const struct tally_pmu *pmu);
MUST_CHECK int tally_lookup_describe(struct lookup *lookup,
				     const char *description); /* the first one stays */
MUST_CHECK int tally_lookup_no_core_pmu(struct lookup *lookup);
MUST_CHECK int tally_lookup_no_pmu(struct lookup *lookup, const char *pmu);

/* sysfs.c: the same for finished terms, with their event's scale, unit and traits. */
MUST_CHECK int tally_lookup_add_alias(struct lookup *lookup, const struct tally_terms *terms,
				      const struct tally_alias *alias);

/* Whether a term between the slashes only tells perf how to sample or print. */
bool tally_term_is_for_perf(const char *term);

/* counters.c: the general counters of a PMU, or 0 if unknown. */
unsigned tally_pmu_counters(struct tally_natives *natives, const struct tally_pmu *pmu);
/* Fills in how a part with an encoding competes for counters. */
void tally_part_constrain(struct tally_natives *natives, const struct tally_pmu *pmu,
			  struct tally_part *part);
#define TALLY_SLOTS_CONFIG 0x400

/* measure.c: whether this is a generic event that pmu's driver is known to refuse. */
bool tally_pmu_lacks(const struct tally_natives *natives, const struct tally_pmu *pmu,
		     const struct tally_encoding *event);

/* generic.c: the encoding on a core PMU of a name such as cycles or LLC-loads. False if it is no such name.
 */
bool tally_generic_encode(const struct tally_machine *machine, const struct tally_pmu *pmu, const char *name,
			  struct tally_encoding *out);
void tally_offer_software(struct tally_suggest *suggest);
/* Removes libpfm4's "perf::" from the start of a name. */
char *tally_skip_perf_prefix(char *name);

/* pfm.c: a table of some CPU that has the event, or NULL. */
const char *tally_pfm_other_table(const struct tally_natives *natives, const char *name);

/* tracepoint.c */
bool tally_looks_like_tracepoint(const char *name);
void tally_snapshot_tracepoints(const struct tally_machine *machine, struct tally_buf *out);

/* rapl_msr.c */
void tally_snapshot_msrs(const struct tally_natives *natives, struct tally_buf *out);

/* unknown.c: fails with the best account of a name that no spelling took. */
MUST_CHECK int tally_explain_unknown(struct lookup *lookup, const char *typed);
