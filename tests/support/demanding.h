/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* On-demand counters on a modelled machine of two CPUs with four counters each. */

#include "demand/reader.h"
#include "demand/store.h"
#include "support/modelled.h"

#define DEMANDING_CPUS 2
#define ROOT 0
#define ALICE 1001
#define BOB 1002

/*
 * The machine counts these, and native events named eN, whose config is N. Each gains its index + 1 every
 * microsecond on each CPU. The last is a software event.
 */
#define DEMANDING_EVENTS 7
extern const char *const demanding_events[DEMANDING_EVENTS];

struct demanding {
	struct modelled machine;
	struct tally_ondemand *ondemand;
	struct tally_settings settings;
	const char *boot_id;
	char directory[64], state_file[80];
	struct tally_err err;
};

struct demanding *demanding_new(void);
void demanding_free(struct demanding *rig);
/* Replaces the engine and the share, as when the agent starts again. Gives tally_ondemand_restore()'s result.
 */
int demanding_restart(struct demanding *rig, bool released);
void demanding_run(struct demanding *rig, uint64_t duration_ns); /* with every timer */
uint64_t demanding_now_ns(struct demanding *rig);

struct tally_demand *demanding_demand(const struct demanding *rig, const char *name); /* NULL if unknown */
uint64_t demanding_fetch(struct demanding *rig, struct tally_reader *reader,
			 const char *name);				      /* or NO_VALUE */
uint64_t demanding_probe(struct demanding *rig, uid_t uid, const char *name); /* by a connection of its own */
struct tally_demand_status demanding_status(struct demanding *rig, uid_t uid, const char *name);
