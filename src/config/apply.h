/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Turns a file's syntax into the config of one machine. Each step adds to the report's config. */

#include "config/syntax.h"

struct tally_apply {
	struct tally_report report;
	struct tally_config *config;
	struct tally_catalog *catalog;
	const struct tally_syntax *syntax;
	size_t n_events;  /* in all of the config's lists */
	size_t n_unknown; /* names */
};

/* In this order. */
void tally_apply_counters(struct tally_apply *apply);
void tally_apply_portable(struct tally_apply *apply);
void tally_apply_derived(struct tally_apply *apply);
void tally_apply_cgroups(struct tally_apply *apply);

/* Adds a portable metric, or those that match a glob. */
void tally_apply_portable_name(struct tally_apply *apply, const struct tally_word *name);

/* Adds what the recipes suggest for this machine, as far as it fits beside what the config has. */
void tally_apply_default_set(struct tally_apply *apply, struct tally_position at);
/* The same, after FLOPs, memory traffic, energy and top-down, which may take every counter. */
void tally_apply_hpc_set(struct tally_apply *apply, struct tally_position at);

/*
 * Adds an event under a leaf, or why it is refused if event is NULL, unless the list has it already. Takes
 * over the event.
 */
void tally_apply_add(struct tally_apply *apply, tally_config_events *list, const struct tally_word *typed,
		     const char *leaf, struct tally_event *event, const struct tally_err *why);

/* False, with an error the first time, once the config has as many events as it may. */
bool tally_apply_has_room(struct tally_apply *apply, struct tally_position at);

/* As tally_catalog_resolve(), or with `native` as tally_catalog_resolve_native(). */
MUST_CHECK int tally_apply_look_up(struct tally_apply *apply, const char *name, bool native,
				   struct tally_event **out, struct tally_err *why);

/* Resolves a name on all CPUs that are not excluded. NULL if it is refused. */
struct tally_event *tally_apply_resolve(struct tally_apply *apply, const char *name, struct tally_err *why);

/* The first of the list with this leaf, or NULL. */
const struct tally_config_event *tally_config_find(const tally_config_events *list, const char *leaf);
void tally_config_events_free(tally_config_events *list);
