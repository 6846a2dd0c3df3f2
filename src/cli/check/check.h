/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "count/request.h"
#include "event/list.h"

/* One thing that was asked for. */
struct check_item {
	const char *typed;
	char *metric;
	unsigned line;		   /* in the config; 0 if it is from elsewhere */
	const char *cgroup;	   /* the pattern, if it is counted for each cgroup */
	struct tally_event *event; /* a reference; NULL if its name or its CPUs are refused */
	char *refusal;
	struct tally_watch *watch;
};

struct check_plan {
	const struct tally_config *config; /* may be NULL */
	TALLY_LIST(struct check_item) items;
	struct tally_engine *engine;
	struct tally_cpuset cpus;
	bool by_kernel;
	size_t descriptors, descriptors_per_cgroup;
};

/* The config and the names must outlive the plan. 0 or -ENOMEM. */
MUST_CHECK int check_plan_add_config(struct check_plan *plan, const struct tally_config *config);
/* One event, or the members of one group. */
MUST_CHECK int check_plan_add_events(struct check_plan *plan, struct tally_catalog *catalog,
				     const struct tally_listed *names, size_t n);

/* Plans all items anew. -EACCES if the kernel would not let this user try some of them. */
MUST_CHECK int check_plan_run(struct check_plan *plan, struct tally_ctx *ctx,
			      const struct tally_machine *machine, bool by_kernel, struct tally_err *err);
void check_plan_free(struct check_plan *plan);

/* What an item does on one PMU. */
struct check_row {
	const struct check_item *item;
	const struct tally_part *part; /* the first that counts there; NULL if the item has no event */
	struct tally_cpuset cpus;
	struct tally_verdict verdict; /* the worst of its parts there */
};

/* Start with *next = 0. False after the item's last row. */
bool check_next_row(const struct check_plan *plan, const struct check_item *item, size_t *next,
		    struct check_row *out);
/* How many items have each state. */
void check_plan_tally(const struct check_plan *plan, size_t out[TALLY_REFUSED + 1]);

MUST_CHECK int check_print_table(const struct check_plan *plan); /* 0 or -ENOMEM */
void check_print_json(const struct check_plan *plan);
