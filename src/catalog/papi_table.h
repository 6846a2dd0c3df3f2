/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "catalog/sum.h"

#include <limits.h>

/* What PAPI's papi_events.csv defines for one CPU. All zeros is empty. */
struct tally_papi_table {
	char *text; /* this CPU's lines, which the definitions point into */
	tally_definitions definitions;
};

/* $PAPI_CSV_EVENT_FILE, else the newest installed one. 0, -ENOENT or -ENOMEM. */
MUST_CHECK int tally_papi_table_path(char path[PATH_MAX]);

/* cpu is the name of a libpfm4 PMU. The table stays empty if PAPI does not know it. 0 or -ENOMEM. */
MUST_CHECK int tally_papi_table_parse(const char *text, const char *cpu, struct tally_papi_table *out);
void tally_papi_table_free(struct tally_papi_table *table);

/* name is without PAPI_. NULL if there is none. */
const struct tally_definition *tally_papi_table_find(const struct tally_papi_table *table, const char *name);
