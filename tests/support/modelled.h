/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* An engine on a modelled machine with a core PMU, for tests of planning and counting. */

#include "count/engine.h"
#include "model/model.h"
#include "support/unit.h"

#include <linux/perf_event.h>

struct modelled {
	struct model *model;
	struct tally_engine *engine;
	struct tally_engine_settings settings;
	struct tally_target *target; /* what the calls below count on: the system, until a test changes it */
	struct tally_err err;
};

struct modelled modelled_new(int n_cpus, unsigned counters);
void modelled_free(struct modelled *rig); /* fails the test if a descriptor stays open */

/* A core event named "eCONFIG". It gains config + 1 each microsecond. */
struct tally_event *modelled_core(struct modelled *rig, uint64_t config);
/* Takes over both. */
struct tally_event *modelled_formula(const char *name, struct tally_event *a, double factor,
				     struct tally_event *b);
struct tally_event *modelled_on_cpu(struct tally_event *event, int cpu);

/* Takes over the events, and opens their counters. */
int modelled_open(struct modelled *rig, struct tally_event **events, size_t n, struct tally_policy policy,
		  struct tally_watch **out);
struct tally_watch *modelled_watch(struct modelled *rig, struct tally_event *event);
/* The core events from `first` on, as one request. */
int modelled_open_core(struct modelled *rig, uint64_t first, size_t n, struct tally_policy policy,
		       struct tally_watch **out);

/* Lets time pass, with the engine's timers. */
void modelled_run(struct modelled *rig, uint64_t duration_ns);
void modelled_set_online(struct modelled *rig, int cpu, bool online); /* and tells the engine */

#define NO_VALUE UINT64_MAX
/* Each reads the watch first. */
uint64_t modelled_total(struct modelled *rig, struct tally_watch *watch);
uint64_t modelled_on(struct modelled *rig, struct tally_watch *watch, int cpu);
struct tally_status modelled_status(struct modelled *rig, struct tally_watch *watch);

struct tally_verdict modelled_verdict(const struct tally_watch *watch);
struct tally_engine_stats modelled_stats(const struct modelled *rig);

#define assert_near(value, expected, tolerance)                                                              \
	do {                                                                                                 \
		double value_ = (double)(value), expected_ = (double)(expected);                             \
		if (!(value_ >= expected_ * (1 - (tolerance)) && value_ <= expected_ * (1 + (tolerance))))   \
			fail_msg("%.10g is not within %g of %.10g", value_, (double)(tolerance), expected_); \
	} while (0)
