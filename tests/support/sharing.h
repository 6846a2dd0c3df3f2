/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* On-demand counters on a modelled machine of two CPUs with four counters each. */

#include "share/reader.h"
#include "share/store.h"
#include "support/modelled.h"

#define SHARING_CPUS 2
#define ROOT 0
#define ALICE 1001
#define BOB 1002

/*
 * The machine counts these, and native events named eN, whose config is N. Each gains its index + 1 every
 * microsecond on each CPU. The last is a software event.
 */
#define SHARING_EVENTS 7
extern const char *const sharing_events[SHARING_EVENTS];

struct sharing {
	struct modelled machine;
	struct tally_share *share;
	struct tally_share_settings settings;
	const char *boot_id;
	char directory[64], state_file[80];
	struct tally_err err;
};

struct sharing *sharing_new(void);
void sharing_free(struct sharing *rig);
/* Replaces the engine and the share, as when the agent starts again. Gives tally_share_restore()'s result. */
int sharing_restart(struct sharing *rig, bool released);
void sharing_run(struct sharing *rig, uint64_t duration_ns); /* with every timer */
uint64_t sharing_now_ns(struct sharing *rig);

struct tally_demand *sharing_demand(const struct sharing *rig, const char *name); /* NULL if unknown */
uint64_t sharing_fetch(struct sharing *rig, struct tally_reader *reader, const char *name); /* or NO_VALUE */
uint64_t sharing_probe(struct sharing *rig, uid_t uid, const char *name); /* by a connection of its own */
struct tally_demand_status sharing_status(struct sharing *rig, uid_t uid, const char *name);
