/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "event/modifier.h"
#include "event/pfm.h"
#include "kernel/encoding.h"

struct tally_pfm_code {
	bool uncorrected;		/* given: as libpfm4 has it, even where that is wrong */
	struct tally_encoding encoding; /* the configs alone */
	struct tally_modifiers modifiers;
	const struct tally_pmu *pmu; /* the table's, or the one that libpfm4 found in sysfs; may be NULL */
	const char *description;
};

/* Encodes EVENT[:MASK...] of a table. Adds to out->modifiers, which the caller sets. A PFM_* result. */
MUST_CHECK int tally_pfm_encode(const struct tally_pfm *pfm, const struct tally_pfm_table *table,
				const char *name, struct tally_pfm_code *out);
