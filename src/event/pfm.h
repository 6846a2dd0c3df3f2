/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Which of libpfm4's tables a machine has, and which kernel PMU each one programs. */

#include "base/array.h"
#include "base/ctx.h"
#include "machine/machine.h"

struct tally_pfm_table {
	const char *name; /* libpfm4's, or the machine file's for a table that this build lacks */
	int first_event;  /* -1 if this build lacks it */
	unsigned counters;
	bool core;
	const struct tally_pmu *pmu; /* NULL if the kernel has none for it */
};

struct tally_pfm {
	struct tally_ctx *ctx;
	const struct tally_machine *machine;
	TALLY_LIST(struct tally_pfm_table) tables; /* in libpfm4's order of search */
	char *recorded;				   /* the names of a machine file's tables, cut up */
	bool model_unknown;			   /* a machine file that does not say which CPU it has */
	bool any_table;		/* an explicit prefix may name a table that is not the machine's */
	char last_unknown[128]; /* a search that fails goes through every table, and a config asks twice */
};

MUST_CHECK int tally_pfm_new(struct tally_ctx *ctx, const struct tally_machine *machine,
			     struct tally_pfm **out);
void tally_pfm_free(struct tally_pfm *pfm);

/* Each table of this build of libpfm4, the machine's or not, that matches pattern (NULL for all). Start with
 * *id 0. */
bool tally_pfm_next_known(const struct tally_pfm *pfm, const char *pattern, int *id,
			  struct tally_pfm_table *out);
/* A '*' at the end of pattern stands for a box number. */
bool tally_pfm_name_matches(const char *pattern, const char *table);
/* The pattern for the tables of all PMUs of this one's kind, such as skx_unc_imc*. Gives out. */
const char *tally_pfm_all_boxes(const struct tally_pfm *pfm, const char *pmu, char *out, size_t size);
bool tally_pfm_has(const struct tally_pfm *pfm, const char *name);
/* Whether the table's vendor is the machine's, as far as both are known. */
bool tally_pfm_is_plausible(const struct tally_pfm *pfm, const char *table);
/* The general counters of pmu by its table, or 0. */
unsigned tally_pfm_counters(const struct tally_pfm *pfm, const struct tally_pmu *pmu);

/* pfm_models.c */
const char *tally_pfm_core_table(struct tally_cpu_model cpu, const char *cpu_id); /* NULL if there is none */
/* Whether a table comes with a core table, as skx_unc_imc0 does with clx. */
bool tally_pfm_comes_with(const char *core, const char *table);
/* False if the machine's uncore PMUs are of another generation of Intel servers. */
bool tally_pfm_fits_uncore(const struct tally_machine *machine, const char *core);
enum tally_vendor tally_pfm_vendor(const char *table);
/* The kernel's name for the PMU of an uncore table; the kernel may leave out or add a "_0". */
void tally_pfm_kernel_name(const char *table, char *out, size_t size);
const struct tally_pmu *tally_pfm_kernel_pmu(const struct tally_machine *machine, const char *table,
					     bool core);
