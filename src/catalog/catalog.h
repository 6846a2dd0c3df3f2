/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "event/native.h"

/* Every name that a user may type on one machine: native events, PAPI presets and portable metrics. */
struct tally_catalog;

/* A preset (TOT_INS), a kernel software event (page_faults) or a portable metric (cpu.flops). */
struct tally_named {
	const char *name;
	const char *description;
	const char *unit; /* "count", "byte", "nanosec" or "microjoule" */
};

/* $PMTALLY_DATA_PATH, else the administrator's and the installed data directories, or the source tree's if
 * run in place. */
const char *tally_default_data_path(void);

/* ctx and machine must outlive it. data_path NULL is the default. Release with tally_catalog_free(). */
MUST_CHECK int tally_catalog_new(struct tally_ctx *ctx, const struct tally_machine *machine,
				 const char *data_path, struct tally_catalog **out, struct tally_err *err);
void tally_catalog_free(struct tally_catalog *catalog);

const struct tally_machine *tally_catalog_machine(const struct tally_catalog *catalog);
struct tally_natives *tally_catalog_natives(struct tally_catalog *catalog);

/*
 * A preset (any letter case, with or without PAPI_), a portable metric (with or without "tally.") or a native
 * event. Modifiers such as :u or :cpu=N after the first two go to each of their events. Results and errors as
 * tally_natives_resolve(); a preset or portable metric with no sound definition here is -ENODEV.
 */
MUST_CHECK int tally_catalog_resolve(struct tally_catalog *catalog, const char *name,
				     struct tally_event **out, struct tally_err *err);

/* The same for native events alone. */
MUST_CHECK int tally_catalog_resolve_native(struct tally_catalog *catalog, const char *name,
					    struct tally_event **out, struct tally_err *err);

/*
 * What papi.system.* can hold: all PAPI presets, without PAPI_, then the kernel's software events. The same
 * on every machine, countable here or not. NULL past the last.
 */
const struct tally_named *tally_preset(size_t index);
/* Any letter case, with or without PAPI_; also total_inst. NULL if there is none. */
const struct tally_named *tally_preset_find(const char *name);

/* The portable metrics, named as below "tally.": cpu.*, memory.* and energy.*. NULL past the last. */
const struct tally_named *tally_catalog_portable(const struct tally_catalog *catalog, size_t index);
/* The name past its "tally.", if it has that. */
const char *tally_portable_bare(const char *name);
/* Any letter case, with or without "tally.". NULL if there is none. */
const struct tally_named *tally_catalog_find_portable(const struct tally_catalog *catalog, const char *name);

/* As tally_natives_metric(). */
const struct tally_table_metric *tally_catalog_metric(struct tally_catalog *catalog, size_t index);
/* Whether a recipe gives this machine that name for a config's sections, in any letter case. */
bool tally_catalog_has_section(const struct tally_catalog *catalog, const char *name);

struct tally_pick {
	const char *name;  /* a portable metric, or a name for perfevent.hwcounters */
	const char *event; /* what to resolve for it */
};

/* Events that the recipes suggest for a ready-made set, to be taken all or none. */
struct tally_suggestion {
	TALLY_LIST(struct tally_pick) picks;
	bool essential; /* worth the counters that are otherwise left spare */
	bool hpc;	/* for that set alone */
	bool fallback;	/* in place of the one before it */
};

/* The most wanted first. NULL past the last. */
const struct tally_suggestion *tally_catalog_suggestion(const struct tally_catalog *catalog, size_t index);
