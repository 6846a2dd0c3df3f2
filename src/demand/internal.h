/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Private to src/demand. */

#include "count/baseline.h"
#include "demand/ondemand.h"

/* A demand's counts at one moment. It never changes once made. NULL is the beginning, when all were 0. */
struct point {
	unsigned refs;
	struct tally_baseline total;
	size_t n_cpus;
	uint64_t cpus[];
};

/* Why a user's count is not what they take it for. */
enum rupture {
	RUPTURE_NONE,
	RUPTURE_LAPSE,
	RUPTURE_RESTART,
};

/* All that one user has of one demand. */
struct hold {
	uid_t uid;
	bool stored;
	gid_t gid;	  /* of the process that stored it */
	unsigned readers; /* connections that have fetched it */
	bool lingering;	  /* the last of them left, at left_ns */
	uint64_t left_ns;

	struct point *zero;
	uint32_t earlier_gaps; /* breaks before the zero that the user has not reset */
	uint64_t began_ns;

	enum rupture untold; /* the user's next fetch has no value */
	enum rupture told;   /* the last one had none */
};

struct tally_demand {
	struct tally_ondemand *ondemand;
	size_t index;
	char *name, *leaf;
	bool native;
	uid_t creator;
	struct tally_event *event;
	char *unavailable; /* why there is no event */

	struct tally_watch *watch, *successor; /* the second only while it is being opened */
	struct point *past; /* what its earlier watches counted, so that its counts never fall */
	TALLY_LIST(struct hold) holds;

	/* Why a fetch could not start it. Kept, so that every scrape does not cause a trial. */
	char *refusal;
	uint64_t refused_in_generation, retry_at_ns;
};

typedef TALLY_LIST(struct tally_demand *) demand_list;

struct store_failure {
	uid_t uid;
	char *text;
};

struct tally_ondemand {
	struct tally_ctx *ctx;
	struct tally_engine *engine;
	struct tally_ondemand_host host;
	struct tally_settings settings, configured;

	demand_list demands;
	size_t n_presets, n_holds;
	uint64_t generation;
	int probe_fd; /* see probe_preset(); -1 if none */
	TALLY_LIST(struct store_failure) failures;

	uint64_t expire_at_ns, save_at_ns; /* expiry may turn out to be later */
	struct tally_err save_failure;
	bool lost_holds; /* the state file was damaged, so a count that a fetch starts may be a second one */
};

/* All that one connection has of one demand. */
struct seat {
	bool met; /* it has a zero */
	bool holds;
	struct point *zero;
	uint32_t earlier_gaps;
	uint64_t wanted_in, withheld_in; /* numbers of fetches */
};

struct tally_reader {
	struct tally_ondemand *ondemand;
	uid_t uid;
	uint64_t fetches;
	TALLY_LIST(struct seat) seats; /* by the demand's index */
};

static inline struct seat *seat_of(const struct tally_reader *reader, const struct tally_demand *demand)
{
	return demand->index < reader->seats.n ? &reader->seats.items[demand->index] : NULL;
}

static inline const char *demand_unavailable(const struct tally_demand *demand)
{
	return demand->unavailable ? demand->unavailable : "this machine cannot count it";
}

static inline bool hold_is_live(const struct hold *hold)
{
	return hold->stored || hold->readers > 0 || hold->lingering;
}

/* demand.c */

/* Appends a demand, which takes over the reference to event. */
MUST_CHECK int demand_add(struct tally_ondemand *ondemand, const char *name, const char *leaf,
			  struct tally_event *event, struct tally_demand **out);
/* Takes back the newest demands, which nobody may hold. */
void demands_truncate(struct tally_ondemand *ondemand, size_t n);
void demand_resolve(struct tally_demand *demand);
/* As one request, opens a watch for each demand that has none, or one that has since been refused. */
MUST_CHECK int demands_open(struct tally_ondemand *ondemand, const demand_list *demands,
			    enum tally_purpose purpose, struct tally_err *err);
void demands_read(struct tally_ondemand *ondemand, const demand_list *demands);
/* As of the last read. A break that is under way counts as coming after the point. */
MUST_CHECK int demand_mark(struct tally_demand *demand, struct point **out);
uint32_t demand_gaps(const struct tally_demand *demand);
bool demand_is_interrupted(const struct tally_demand *demand); /* it must have a watch */
/* After any change of its holds: forgets those that have ended, and closes the watch after the last. */
void demand_tidy(struct tally_demand *demand);
void demands_tidy(struct tally_ondemand *ondemand); /* all of them, when holds may have ended */

struct point *point_ref(struct point *point);
void point_unref(struct point *point);

/* hold.c. A pointer to a hold lasts until the next hold_get() or demand_tidy(). */

struct hold *hold_find(const struct tally_demand *demand, uid_t uid);
struct hold *hold_find_live(const struct tally_demand *demand, uid_t uid);
/* Makes an empty one if need be, which lasts until demand_tidy(). -EDQUOT or -ENOMEM. */
MUST_CHECK int hold_get(struct tally_demand *demand, uid_t uid, struct hold **out, struct tally_err *err);
void hold_set_zero(struct hold *hold, struct point *zero);
void hold_linger(struct tally_ondemand *ondemand, struct hold *hold);
uint64_t hold_expiry_ns(const struct tally_ondemand *ondemand, const struct hold *hold);
uint32_t gaps_since(const struct tally_demand *demand, const struct point *zero, uint32_t earlier_gaps);
void holds_expire(struct tally_ondemand *ondemand);

/* select.c */

enum verb {
	VERB_ENABLE,
	VERB_DISABLE,
	VERB_RESET,
};

struct selection {
	demand_list all;
	demand_list named; /* not only matched by a glob */
};

/* Except to disable, new native events join the set. Release with selection_free(), also on failure. */
MUST_CHECK int selection_parse(struct tally_ondemand *ondemand, uid_t uid, const char *list, enum verb verb,
			       struct selection *out, struct tally_err *err);
void selection_free(struct selection *selection);
/* A preset or a known native event, else with `create` a new one. Without it, *out is NULL for a new one. */
MUST_CHECK int demand_by_name(struct tally_ondemand *ondemand, uid_t uid, const char *name, bool create,
			      struct tally_demand **out, struct tally_err *err);
MUST_CHECK int demand_list_add(demand_list *list, struct tally_demand *demand); /* unless it is there */
bool demand_list_has(const demand_list *list, const struct tally_demand *demand);

/* probe.c */

/* A preset may be defined for a CPU whose driver lacks the event: then -ENODEV. */
MUST_CHECK int probe_preset(struct tally_ondemand *ondemand, const struct tally_event *event,
			    struct tally_err *err);
void probes_end(struct tally_ondemand *ondemand);

/* persist.c */

void ondemand_save(struct tally_ondemand *ondemand);
