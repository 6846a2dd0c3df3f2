/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * The engine's objects. A target has sites: its CPUs, or its threads. A counter is one encoding on one
 * target, with a cell for each site that it reaches. Planning gives each wanted cell an assignment, and the
 * cells of a site that have the same assignment are opened as one group.
 */

#include "base/map.h"
#include "count/core_timer.h"
#include "count/engine.h"
#include "count/plain.h"
#include "count/sites.h"
#include "plan/plan.h"

/* What planning decided for some cells: one group on each of their sites, or a refusal. */
struct assignment {
	unsigned refs;
	unsigned id;
	int code; /* -errno if refused */
	char *reason;
	double duty;
	bool verified;
	bool pinned; /* by the request's policy */
};

/* Why a assigned cell is not counting. */
enum trouble {
	TROUBLE_NONE,
	TROUBLE_OPEN,
	TROUBLE_READ,
	TROUBLE_EVICTED, /* a pinned group read 0 bytes */
	TROUBLE_FROZEN,	 /* its times stopped or went back */
};

struct cell {
	struct group *group;		 /* NULL unless open */
	struct assignment *assignment;	 /* NULL unless planned */
	uint64_t enabled_ns, running_ns; /* in earlier groups */
	int16_t error;			 /* -errno, with trouble */
	uint8_t trouble;
	bool wanted : 1;
	bool counting : 1;  /* with no break since it last started */
	bool held_back : 1; /* in trouble, until the next retry */
	bool ended : 1;	    /* its total is final */
};

struct term;

struct counter {
	struct tally_part part; /* the planner knows the counter by this address; its name is owned */
	struct tally_target *target;
	uint64_t serial;
	struct site_set sites;
	struct cell *cells;
	struct tally_total *totals; /* apart from the cells, so that a fetch touches less memory */
	TALLY_LIST(struct term *) users;
	size_t column;	    /* in the ledger, from 1; 0 for none */
	size_t member_hint; /* where it last was in a group; other sites' groups are mostly alike */
};

struct member {
	struct counter *counter;   /* NULL once nobody wants it, until it is closed */
	struct tally_total *total; /* the counter's on this site; NULL with it */
	uint64_t count;		   /* the kernel's, at the last interval's end */
	float fraction;		   /* of a count, left over from scaling */
	int fd;
	bool stopped; /* disabled, in place of being closed */
};

enum group_state {
	GROUP_RUNNING,
	GROUP_WAITING,	  /* for its first turn */
	GROUP_STARVED,	  /* off the PMU for longer than multiplexing explains */
	GROUP_PAUSED,	  /* for a release */
	GROUP_UNREADABLE, /* a thread's group, which cannot be reopened without losing its descendants */
};

struct times {
	uint64_t enabled_ns, running_ns;
};

struct group {
	enum group_state state;
	bool queued;
	struct group *next_queued, **queued_at;
	uint64_t read_at_ns;

	struct tally_target *target;
	size_t site;
	struct assignment *assignment;
	enum tally_kind kind;
	struct tally_encoding leader;
	struct core_timer core_timer; /* open only for a thread on a hybrid CPU */
	bool gauge;
	bool in_bpf_map; /* closing a member would change its reads at an unknown time */
	bool neglected;	 /* starved, and not yet looked at */
	bool worn;	 /* a counter of it is near its limit, so it is to be reopened */
	uint64_t read_every_ns;
	uint64_t alive_at_ns;	/* when its enabled time was last seen to move */
	struct times last;	/* at the last read */
	struct times credited;	/* up to where the totals go */
	struct times recent[2]; /* the filling window and the one before */
	size_t n;
	struct member members[];
};

struct site {
	bool dirty; /* its groups may differ from what is wanted */

	TALLY_LIST(struct group *) groups;
};

struct site_plan;

/* Why a watch has no counters at all. */
struct unfitness {
	int code;
	const char *reason;
};

/* All that differs between targets. Each kind is one file, target_KIND.c. */
struct target_kind {
	bool by_cpu; /* its sites are the CPUs. Otherwise they move between CPUs, and only have a total */
	bool always_runs; /* its time enabled follows the clock. Otherwise that stops while it sleeps */
	bool inherited;	  /* descendants count on copies of its groups, which reopening would lose */

	struct tally_open_args (*open_args)(const struct tally_target *target, size_t site);
	/* Plans the units against whatever competes with this target. */
	int (*plan)(struct site_plan *alike);
	/* Makes room for a group that is not getting onto the PMU. */
	void (*recover)(struct group *starved);

	/* These may be NULL. */
	const struct unfitness *(*why_unfit)(const struct tally_part *part);
	/* Reads several queued groups of a site at once. False if it read nothing. */
	bool (*read)(struct tally_target *target, size_t site, uint64_t now_ns);
	void (*finish)(struct tally_target *target);
};

struct tally_target {
	struct tally_engine *engine;
	const struct target_kind *kind;
	bool finished;
	bool unplanned;	    /* some wanted cell may have no assignment */
	struct site *sites; /* by CPU number, or one for each thread */
	size_t n_sites, n_dirty;
	size_t n_unfed; /* sites, from the first on, that are still to be searched for starved groups */
	TALLY_LIST(struct counter *) counters;
	TALLY_LIST(struct counter *) lineup; /* scratch, with room for them all */
	struct tally_map by_encoding;
	TALLY_LIST(struct tally_watch *) watches;
};

/* One part of a watch's event. */
struct term {
	struct tally_watch *watch;
	const struct tally_part *part;
	struct counter *counter;
	size_t n_tallies;
};

struct tally_watch {
	struct tally_target *target;
	struct site_set sites;	    /* of its terms, now and earlier */
	struct tally_level *levels; /* one for each of them; threads share the first */
	struct tally_event *event;
	struct tally_policy policy;
	unsigned request;
	struct term *terms; /* one for each part; none if it is unfit */
	size_t n_terms;
	const struct unfitness *unfit; /* NULL if the target can have the event */
	bool whole;
	bool has_offsets; /* in any of its levels */
	bool interrupted; /* in a gap that has been counted */
	uint32_t gaps;
	uint64_t since_ns;
};

struct tally_engine {
	struct tally_ctx *ctx;
	struct tally_engine_settings settings;
	size_t cpu_limit;
	TALLY_LIST(struct tally_target *) targets; /* the system first */
	bool released;
	bool cannot_batch;
	struct tally_ledger *ledger; /* may be NULL */
	struct group *queue, **queue_end;
	size_t n_queued;
	struct tally_group_read *read_buffer;
	tally_fds closing;	/* of discarded groups; closed from the end */
	tally_fds probes;	/* the planner's, closed once all is open */
	size_t n_tallies;	/* see TALLY_MAX_TALLIES */
	uint64_t time_limit_ns; /* see tally_engine_limit_time() */
	unsigned n_requests, n_assignments;
	uint64_t n_counters;
	uint64_t timed_read_at_ns, retry_at_ns, retry_delay_ns, retried_at_ns;
	bool freed; /* counters have become free since refused watches were last tried */
	struct tally_engine_stats stats;
	struct tally_buf reason;
};

#define READ_BUFFER_SIZE (sizeof(struct tally_group_read) + TALLY_MAX_GROUP * sizeof(uint64_t))

/* These two are all zeros for a site that the counter does not reach. */
static inline struct cell *cell_at(const struct counter *counter, size_t site)
{
	return &counter->cells[slot_of_site(&counter->sites, site)];
}

static inline struct tally_total *total_at(const struct counter *counter, size_t site)
{
	return &counter->totals[slot_of_site(&counter->sites, site)];
}

/* The CPUs that a part is bound to on this target; NULL if it reaches every site. */
static inline const struct tally_cpuset *part_reach(const struct tally_part *part,
						    const struct tally_target *target)
{
	return part->every_cpu || !target->kind->by_cpu ? NULL : &part->cpus;
}

static inline size_t part_n_tallies(const struct tally_part *part, const struct tally_target *target)
{
	return part_reach(part, target) ? tally_cpuset_count(&part->cpus) : target->n_sites;
}

/* Whether the part counts on this site when its CPU is in use. */
static inline bool term_reaches(const struct term *term, size_t site)
{
	const struct tally_cpuset *cpus = part_reach(term->part, term->counter->target);

	return !cpus || tally_cpuset_has(cpus, (int)site);
}

static inline bool site_in_use(const struct tally_target *target, size_t site)
{
	return !target->kind->by_cpu || tally_cpuset_has(&target->engine->settings.cpus, (int)site);
}

static inline bool term_wants(const struct term *term, size_t site)
{
	return term_reaches(term, site) && cell_at(term->counter, site)->wanted;
}

static inline bool cell_is_assigned(const struct cell *cell)
{
	return cell->assignment && cell->assignment->code == 0;
}

static inline size_t watch_n_levels(const struct tally_watch *watch)
{
	return watch->target->kind->by_cpu ? watch->sites.n : TALLY_MIN(watch->sites.n, 1);
}

static inline bool needs_core_timer(const struct counter *counter)
{
	return counter->part.hybrid && !counter->target->kind->by_cpu;
}

/* At most, for each of its cells. */
static inline size_t counter_descriptors(const struct counter *counter)
{
	return 1 + (needs_core_timer(counter) ? CORE_TIMER_DESCRIPTORS : 0);
}

static inline bool is_released(const struct tally_engine *engine, enum tally_kind kind)
{
	return engine->released && tally_kind_is_scarce(kind);
}

static inline struct counter *counter_of(const struct tally_part *part)
{
	return (struct counter *)((const char *)part - offsetof(struct counter, part));
}

/* Whether two parts are planned together. */
static inline bool parts_compete(const struct tally_part *a, const struct tally_part *b)
{
	return a->kind == b->kind && (a->kind == TALLY_KIND_SOFTWARE || strcmp(a->pmu, b->pmu) == 0);
}

/* counter.c */
struct assignment *tally_assignment_new(struct tally_engine *engine, int code,
					const char *reason); /* NULL if memory ran out */
void tally_assignment_unref(struct assignment *assignment);
MUST_CHECK int tally_counter_use(struct tally_target *target, struct term *term);
MUST_CHECK int tally_counter_widen(struct counter *counter, const struct tally_part *part); /* to its sites */
void tally_counter_drop(struct term *term);
void tally_counter_refresh(struct counter *counter); /* after its users or the CPUs in use changed */
void tally_cell_assign(struct counter *counter, size_t site, struct assignment *assignment);
void tally_cell_end(struct counter *counter, size_t site); /* its total is final */
void tally_cell_started(struct counter *counter, size_t site, uint64_t now_ns);
void tally_cell_broke(struct counter *counter, size_t site, uint64_t now_ns);

/* target.c */
/* size is that of the kind's own structure, which starts with the target. NULL if memory ran out. */
void *tally_target_new(struct tally_engine *engine, const struct target_kind *kind, size_t size,
		       size_t n_sites);
MUST_CHECK int tally_target_grow(struct tally_target *target, size_t n_sites);
/* For any kind that is a part of the machine. */
const struct unfitness *tally_target_refuse_machine_wide(const struct tally_part *part);
void tally_target_touch(struct tally_target *target, size_t site);

/* target_system.c */
MUST_CHECK int tally_target_new_system(struct tally_engine *engine);

/* watch.c */
MUST_CHECK int tally_watch_widen(struct tally_watch *watch); /* after its target has gained sites */

/* assign.c */
MUST_CHECK int tally_assign(struct tally_target *target, struct tally_watch *const *watches, size_t n,
			    const struct tally_policy *policy, struct tally_err *err);

/* group.c */
/* The counters have one assignment on this site, and their leaders come first. */
void tally_group_open(struct counter *const *counters, size_t n, size_t site);
void tally_group_enable(const struct group *group, bool on);
void tally_group_set_state(struct group *group, enum group_state state);
struct member *tally_group_member(struct group *group, struct counter *counter); /* it must be one */
void tally_group_leave(struct group *group, struct counter *counter);
void tally_group_close_member(struct group *group, size_t index);
void tally_group_close(struct group *group);
void tally_group_discard(struct group *group); /* leaves the closing to tally_engine_work() */
void tally_group_break(struct group *group, uint64_t now_ns);
void tally_group_resume(struct group *group, uint64_t now_ns);

/* read.c */
bool tally_group_read(struct group *group, uint64_t now_ns); /* false if that ended the group */
bool tally_group_take_reading(struct group *group,
			      uint64_t now_ns); /* the same, from the engine's read_buffer */

/* fetch.c */
void tally_group_dequeue(struct group *group);

/* batch.c */
bool tally_batch_read(struct tally_target *target, size_t site,
		      uint64_t now_ns); /* false if it read nothing */

/* ledger.c */
/* The counter has started on this site, or is about to stop or leave its group. */
void tally_ledger_follow(struct counter *counter, size_t site, bool counting);
/* The program that a batched read of this site should go on to, or -1. ledger may be NULL. */
int tally_ledger_flusher(const struct tally_ledger *ledger, size_t site);
void tally_ledger_flushed(struct tally_ledger *ledger, size_t site);
void tally_ledger_flush_the_rest(struct tally_ledger *ledger);

/* site.c */
bool tally_site_reconcile(struct tally_target *target, size_t site,
			  uint64_t deadline_ns); /* false if unfinished */
void tally_site_close(struct tally_target *target, size_t site, bool is_break);

/* recover.c */
void tally_group_split(struct group *starved);
void tally_schedule_retry(struct tally_engine *engine);
void tally_retry(struct tally_engine *engine, bool timed);
bool tally_feed_starved(struct tally_target *target, uint64_t deadline_ns); /* false if unfinished */

/* value.c */
void tally_levels_update(struct tally_watch *watch);
void tally_levels_anchor(
	struct tally_watch *watch); /* values go on from their last, whatever the totals are */
struct times tally_cell_times(const struct cell *cell);
struct times tally_term_times(const struct term *term);
bool tally_watch_never_ran(const struct tally_watch *watch);
