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

/* $PMTALLY_DATA_PATH, else the admin's and the installed data directories, or the source tree's if run in
 * place. */
const char *tally_default_data_path(void);

/* ctx and machine must outlive it. data_path NULL is the default. Release with tally_catalog_free(). */
int tally_catalog_new(struct tally_ctx *ctx, const struct tally_machine *machine, const char *data_path,
		      struct tally_catalog **out, struct tally_err *err);
void tally_catalog_free(struct tally_catalog *catalog);

const struct tally_machine *tally_catalog_machine(const struct tally_catalog *catalog);
struct tally_natives *tally_catalog_natives(struct tally_catalog *catalog);

/*
 * A native event, else a preset (any letter case, with or without PAPI_), else a portable metric. Results and
 * errors as tally_natives_resolve(); a preset or portable metric with no sound definition here is -ENODEV.
 */
int tally_catalog_resolve(struct tally_catalog *catalog, const char *name, struct tally_event **out,
			  struct tally_err *err);

/*
 * What papi.system.* can hold: all PAPI presets, without PAPI_, then the kernel's software events. The same
 * on every machine, countable here or not. NULL past the last.
 */
const struct tally_named *tally_preset(size_t index);
/* Any letter case, with or without PAPI_; also total_inst. NULL if there is none. */
const struct tally_named *tally_preset_find(const char *name);

/* The portable metrics, named as below "tally.": cpu.*, memory.* and energy.*. NULL past the last. */
const struct tally_named *tally_catalog_portable(const struct tally_catalog *catalog, size_t index);
