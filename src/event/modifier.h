/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "kernel/encoding.h"
#include "machine/machine.h"

enum tally_mode {
	TALLY_MODE_USER = 1 << 0,
	TALLY_MODE_KERNEL = 1 << 1,
	TALLY_MODE_HYPERVISOR = 1 << 2,
	TALLY_MODE_HOST = 1 << 3,
	TALLY_MODE_GUEST = 1 << 4,
};

#define TALLY_MODES_LEVEL (TALLY_MODE_USER | TALLY_MODE_KERNEL | TALLY_MODE_HYPERVISOR)
#define TALLY_MODES_VM (TALLY_MODE_HOST | TALLY_MODE_GUEST)

/* What the end of a name asks for, in whichever spelling. All zeros is nothing. */
struct tally_modifiers {
	unsigned named, wanted; /* enum tally_mode: ":u=0" names a mode and does not want it */
	uint32_t flags;		/* TALLY_PINNED, TALLY_EXCLUSIVE and TALLY_EXCLUDE_IDLE */
	bool bound;
	uint64_t cpu;
};

/* Each of these takes one modifier and gives 1, gives 0 for a word that is not of its kind, or fails. */
typedef int tally_modifier_fn(struct tally_modifiers *modifiers, const char *word, struct tally_err *err);
tally_modifier_fn tally_modifier_place; /* cpu=N, pinned */
tally_modifier_fn tally_modifier_os;	/* libpfm4's for perf_event: excl, mg, mh, period=N... */

tally_modifier_fn tally_modifier_letters; /* perf's, such as ukD */
tally_modifier_fn tally_modifier_any;	  /* all of these, then libpfm4's u, k and h */
tally_modifier_fn tally_modifier_host;	  /* perf's H alone, which libpfm4 would take for h */

/* Removes from name, in place, each word after a ':' or '.' that `take` takes. */
MUST_CHECK int tally_modifiers_extract(struct tally_modifiers *modifiers, char *name, tally_modifier_fn *take,
				       struct tally_err *err);
/* Takes all the words of list, which may be NULL; one that `take` leaves is an error. Cuts list up. */
MUST_CHECK int tally_modifiers_parse(struct tally_modifiers *modifiers, char *list, tally_modifier_fn *take,
				     struct tally_err *err);

/* Sets the flags of an event of pmu, the same for all spellings that mean the same there. */
MUST_CHECK int tally_modifiers_apply(const struct tally_modifiers *modifiers,
				     const struct tally_machine *machine, const struct tally_pmu *pmu,
				     struct tally_encoding *event, struct tally_err *err);
