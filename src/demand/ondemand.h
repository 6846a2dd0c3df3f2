/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * On-demand counters, shared between users. A demand is one event that users may ask for; it has one watch,
 * which is open while anyone holds it. Each user has a zero point on it, so that nothing one user does
 * changes another's numbers. This header is the set of demands; store.h and reader.h are what users do to it.
 */

#include "count/request.h"

struct tally_ondemand;
struct tally_demand;

/*
 * Native events keep their metric names for good, so their number is bounded. Once the set is crowded, a user
 * still gets a few, whatever others have taken.
 */
#define TALLY_MAX_USER_NATIVES 256 /* that one user other than root may add */
#define TALLY_CROWDED_NATIVES TALLY_MAX_EVENTS
#define TALLY_ASSURED_NATIVES 16
#define TALLY_MAX_NATIVES 8192
#define TALLY_MAX_HOLDS 65536 /* pairs of user and event, lapsed ones included */

/* What the set needs from its owner. Each callback gets `data`. */
struct tally_ondemand_host {
	void *data;
	/* As tally_catalog_resolve(). */
	int (*resolve)(void *data, const char *name, struct tally_event **out, struct tally_err *err);
	/* Whether a new native event may be served under this leaf. It must change nothing. May be NULL. */
	int (*check_leaf)(void *data, const char *leaf, uid_t uid, struct tally_err *err);
	const char *state_file;	 /* NULL to save nothing */
	const char *boot_id;	 /* holds saved under another are ignored */
	bool expects_state_file; /* one was saved in this boot, so its absence is a loss */
};

/* ctx, engine and the host's strings must outlive it. The holds of a set that is freed stay saved. */
MUST_CHECK int tally_ondemand_new(struct tally_ctx *ctx, struct tally_engine *engine,
				  const struct tally_ondemand_host *host,
				  const struct tally_settings *settings, struct tally_ondemand **out);
void tally_ondemand_free(struct tally_ondemand *ondemand);

/* Brings back what the state file holds. A bad or lost one is reported, and counts then show a gap. */
MUST_CHECK int tally_ondemand_restore(struct tally_ondemand *ondemand, struct tally_err *err);

/* After a reload. What users have stored stays, unless the config's own value has changed. */
void tally_ondemand_configure(struct tally_ondemand *ondemand, const struct tally_settings *settings);
const struct tally_settings *tally_ondemand_settings(const struct tally_ondemand *ondemand); /* in force */
/* After hotplug or a reload: resolves every event again. */
void tally_ondemand_rebind(struct tally_ondemand *ondemand);

/* Ends holds that have run out and saves the state. Due at the deadline, on the kernel's clock. */
void tally_ondemand_work(struct tally_ondemand *ondemand);
uint64_t tally_ondemand_deadline(const struct tally_ondemand *ondemand);

/* How many general counters a core PMU has; 0 if there is none. */
unsigned tally_ondemand_count_counters(const struct tally_ondemand *ondemand);

/* Every preset in the order of tally_preset(), then native events. A demand lasts as long as the set. */
size_t tally_ondemand_size(const struct tally_ondemand *ondemand);
struct tally_demand *tally_ondemand_demand(const struct tally_ondemand *ondemand, size_t index);
/* Changes whenever an event is enabled or disabled for anyone, or is resolved again. */
uint64_t tally_ondemand_generation(const struct tally_ondemand *ondemand);

const char *tally_demand_name(const struct tally_demand *demand); /* TOT_INS, or a native event as typed */
const char *tally_demand_leaf(const struct tally_demand *demand); /* X in papi.system.X or papi.native.X */
bool tally_demand_is_native(const struct tally_demand *demand);
uid_t tally_demand_creator(const struct tally_demand *demand); /* 0 for one that was restored */
/* NULL if this machine cannot count it. Borrowed until the generation changes. */
struct tally_event *tally_demand_event(const struct tally_demand *demand);
/* By a store to papi.control.enable; holds by fetches do not count. */
bool tally_demand_is_enabled(const struct tally_demand *demand);
bool tally_demand_is_enabled_by(const struct tally_demand *demand, uid_t uid);
