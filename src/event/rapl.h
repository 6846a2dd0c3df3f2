/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "event/resolver.h"

enum rapl_domain {
	RAPL_PACKAGE,
	RAPL_CORES,
	RAPL_GRAPHICS,
	RAPL_DRAM,
	RAPL_PLATFORM,
};

struct rapl_event {
	const char *name; /* after "RAPL:" */
	const char *description;
	enum rapl_domain domain;
	enum tally_powercap_file file; /* also tells energy from each power limit */
	const char *alias;	       /* on the power PMU; NULL for a power limit */
	const char *zone;	       /* in powercap */
};

/* Each adds parts that count in mJ or mW, or gives NOT_MINE if this source lacks the event. */
MUST_CHECK int tally_rapl_from_powercap(struct lookup *lookup, const struct rapl_event *rapl);
MUST_CHECK int tally_rapl_from_msr(struct lookup *lookup, const struct rapl_event *rapl);

/* Adds a register that is read on the first CPU of each unit among cpus. `weight` is mJ or mW for each count.
 */
MUST_CHECK int tally_rapl_add_register(struct lookup *lookup, const struct rapl_event *rapl,
				       const struct tally_encoding *encoding, const struct tally_cpuset *cpus,
				       enum tally_scope scope, double weight);

/* From Sapphire Rapids on, one package holds the platform's energy, not always the first. The others read 0.
 */
enum tally_scope tally_rapl_platform_scope(const struct tally_machine *machine);
/* False if the platform's meter is known to stand still. Those CPUs' power PMU lists it on every board. */
bool tally_rapl_platform_may_run(const struct tally_natives *natives);
/* Whether powercap has a zone whose name starts so. */
bool tally_powercap_has(const struct tally_machine *machine, const char *name);
