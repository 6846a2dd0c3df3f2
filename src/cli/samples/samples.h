/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A live host or an archive, as a run of intervals with counts and their quality. It exits if memory runs
 * out. */

#include "formula/ratios.h"

#define CLI_NAME_SIZE 160
/* Just past a TALLY_LIST's last item. An empty list may have no memory, and NULL + 0 is undefined. */
#define cli_end_of(list) ((list).n > 0 ? (list).items + (list).n : (list).items)
/* The agent's line between exact and multiplexed: the kernel's two clocks always differ a little. */
#define CLI_FULL_DUTY 0.99

/* Reading less is faster. */
enum cli_subject {
	CLI_EVERYTHING,
	CLI_JOBS,  /* and the packages that they run on */
	CLI_NODES, /* all but the jobs */
};

struct cli_source {
	const char *host;	    /* NULL for the local pmcd */
	const char *archive;	    /* NULL for a live host */
	const char *start, *finish; /* within the archive; may be NULL */
	double interval_s;	    /* in an archive, 0 takes every sample */
	enum cli_subject subject;
};

/* What a counter has one count for. */
enum cli_scope {
	CLI_PER_CPU,
	CLI_PER_PACKAGE,
	CLI_PER_JOB,
	CLI_PER_NODE, /* one count, with the id 0 */
};

struct cli_count {
	int id;	      /* the CPU, package or job */
	double value; /* in the unit of the portable metrics */
};

/* What one metric counted. A count that was not taken is not in the list. */
struct cli_counter {
	const char *metric;
	char name[CLI_NAME_SIZE];	 /* short, for people */
	char portable[CLI_NAME_SIZE];	 /* as it would be called below tally.cgroup */
	const struct tally_input *input; /* that it may stand for, or NULL */
	char core_pmu[64];		 /* "" unless its name ties it to one kind of core */
	enum cli_scope scope;
	double time, interval_s; /* its own, since some metrics may be logged less often than others */
	bool estimated;
	bool partial;			     /* counting failed somewhere, so no sum is right */
	char reason[640];		     /* why counts are missing or estimated, if that is known */
	TALLY_LIST(struct cli_count) counts; /* by rising id */
};

struct cli_cpu {
	int number, package; /* package is -1 if the source does not say */
};

/* What the source does not say is "" or NAN. Texts are not yet safe to print. */
struct cli_job {
	int id; /* of the instance */
	char *cgroup;
	char *job_id, *scheduler; /* as the scheduler calls it */
	char *title;		  /* "job 4711", a unit or a container */
	char *user, *cpu_list, *reason;
	double uid, cpus;
	double since, ended_at; /* in seconds since the epoch */
	double complete;	/* 1 or 0 */
	bool estimated;		/* all its counts but those of software events */
	bool ended;
};

typedef TALLY_LIST(struct cli_cpu) cli_cpus;
typedef TALLY_LIST(struct cli_job) cli_jobs;

struct cli_interval {
	char host[256];
	double time, length_s; /* its end, in seconds since the epoch; 0 if it has no counts */
	bool lost_pmcd, lost_agent, released;
	bool none_active; /* perfevent.active is 0, which is how pmdaperfevent shows a release */
	TALLY_LIST(const struct cli_counter *) counters; /* tally.* before perfevent.* */
	cli_cpus cpus;					 /* by package, then number */
	cli_jobs jobs;					 /* by rising id */
};

struct cli_sampler;

/* Takes the first sample. source and ratios must outlive it. Fails if the source has no counters. */
MUST_CHECK int cli_sampler_new(const struct cli_source *source, const struct tally_ratios *ratios,
			       struct cli_sampler **out, struct tally_err *err);
/* The same with no sample taken, and nothing open until cli_sampler_read(). */
struct cli_sampler *cli_sampler_idle(const struct cli_source *source, const struct tally_ratios *ratios);
/*
 * Goes on in a node's next archive, with its samples from `from` to `to` that are later than the last.
 * Counts carry over. NULL is the source's host. -ENOENT if it has no counters. After a failure, only this
 * and freeing are allowed.
 */
MUST_CHECK int cli_sampler_read(struct cli_sampler *sampler, const char *archive, double from, double to,
				struct tally_err *err);
void cli_sampler_free(struct cli_sampler *sampler);

/*
 * Takes a sample, and lends the interval since the last until the next call. A host that is lost is tried
 * again next time. An archive's end is -ENODATA, and leaves the last interval as it was.
 */
MUST_CHECK int cli_sampler_next(struct cli_sampler *sampler, const struct cli_interval **out,
				struct tally_err *err);

double cli_counter_at(const struct cli_counter *counter, int id); /* NAN if it has no such count */
/* A job's count since its counting began, which needs no earlier sample. NAN if it has none. */
double cli_counter_total(const struct cli_counter *counter, int id);
