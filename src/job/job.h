/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What a watched cgroup and an attached process have in common: some counts, and how far to trust them. */

#include "count/request.h"

/* The most ended jobs of one kind that stay readable; past it the oldest go early. */
#define TALLY_MAX_ENDED_JOBS 10000

/* One event of one job. */
struct tally_job_count {
	/* All that a fetch reads comes first, to be in one cache line. */
	uint64_t leaf_hash;
	struct tally_watch *watch; /* NULL if it is refused or accounted for, and once the job has ended */
	uint64_t value;		   /* this, has_value and status stand in for the watch when there is none */
	bool has_value;
	bool starting; /* the watch does not cover the job yet */

	struct tally_status status;  /* it owns the reason */
	char *leaf;		     /* its part of the metric name */
	struct tally_target *target; /* of the watch, where a job has several; borrowed */
	char *missed;		     /* what it does not cover; NULL if nothing */
};

struct tally_job {
	int id;			     /* its instance number */
	char *name;		     /* its instance name */
	char *refusal;		     /* why none of it is counted; NULL if it is */
	char *missed;		     /* what none of its counts cover; NULL if nothing */
	uint64_t since_ns, ended_ns; /* on the kernel's clock; 0 until then */
	TALLY_LIST(struct tally_job_count) counts;
};

/* An event to count for jobs. Both members are borrowed. */
struct tally_job_event {
	const char *leaf;
	struct tally_event *event; /* NULL if this machine cannot count it */
	const char *refusal;	   /* why, if so */
};

typedef TALLY_LIST(struct tally_job_event) tally_job_events;

/* For the owner */

/* Adds a count that is starting. With a refusal in place of a watch, it only says why it has no value. */
MUST_CHECK int tally_job_add(struct tally_job *job, const char *leaf, struct tally_watch *watch,
			     const char *refusal);
/* For a count that has no watch. */
void tally_job_count_refuse(struct tally_job_count *count, const char *refusal);
/* Closes its watch too. */
void tally_job_remove(struct tally_job *job, size_t index);
/* Removes the counts that are not among the events, and carries the others over to the events as they are. */
void tally_job_keep_only(struct tally_job *job, const tally_job_events *events);
/* Replaces a count's watch by its last value. Finish the target first. */
void tally_job_count_freeze(struct tally_job_count *count);
bool tally_job_is_starting(const struct tally_job *job); /* whether any count is */
void tally_job_clear(struct tally_job *job);
/* Sets one of the texts above, unless it is set: the first cause stands. */
void tally_job_note(char **text, const char *format, ...) TALLY_PRINTF(2, 3);
void tally_job_unnote(char **text);

/* For readers: want, then tally_engine_read(), then the rest. */

struct tally_job_count *tally_job_find(const struct tally_job *job, const char *leaf); /* NULL if absent */
/* leaf NULL wants every count. */
void tally_job_want(const struct tally_job *job, const char *leaf, uint64_t max_age_ns);
/* The count of each job that has a value for this leaf, with its id in place of a CPU. Gives how many. */
size_t tally_jobs_values(const struct tally_job *jobs, size_t n, const char *leaf, struct tally_sample *out);
void tally_job_count_status(const struct tally_job_count *count, struct tally_status *out);

struct tally_job_summary {
	const char *state; /* "ended", or the tally_state_name() of its worst count */
	bool complete;	   /* every count has a value that covers all of the job */
	double duty;	   /* the lowest; NAN if nothing counts */
};

/* Appends to reason, unless that is NULL, whatever keeps the job from being complete and exact. */
struct tally_job_summary tally_job_summarize(const struct tally_job *job, struct tally_buf *reason);
