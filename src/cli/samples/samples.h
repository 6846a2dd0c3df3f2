/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A live host or an archive, as a run of intervals with counts and their quality. It exits if memory runs
 * out. */

#include "formula/ratios.h"

#define CLI_NAME_SIZE 160

struct cli_source {
	const char *host;	    /* NULL for the local pmcd */
	const char *archive;	    /* NULL for a live host */
	const char *start, *finish; /* within the archive; may be NULL */
	double interval_s;	    /* in an archive, 0 takes every sample */
};

/* What a counter has one count for. */
enum cli_scope {
	CLI_PER_CPU,
	CLI_PER_PACKAGE,
	CLI_PER_JOB,
};

struct cli_count {
	int id;	      /* the CPU, package or job */
	double value; /* in the unit of the portable metrics */
};

/* What one metric counted. A count that was not taken is not in the list. */
struct cli_counter {
	const char *metric;
	char name[CLI_NAME_SIZE];	 /* short, for people */
	const struct tally_input *input; /* that it may stand for, or NULL */
	char core_pmu[64];		 /* "" unless its name ties it to one kind of core */
	enum cli_scope scope;
	double interval_s; /* its own, since some metrics may be logged less often than others */
	bool estimated;
	bool partial;			     /* counting failed somewhere, so no sum is right */
	char reason[640];		     /* why counts are missing or estimated, if that is known */
	TALLY_LIST(struct cli_count) counts; /* by rising id */
};

struct cli_cpu {
	int number, package; /* package is -1 if the source does not say */
};

struct cli_job {
	int id;
	char cgroup[1024];
	char title[CLI_NAME_SIZE]; /* "job 4711", a unit or a container; "" if the path shows none */
	char user[64];
	bool estimated; /* all its counts but those of software events */
	bool ended;
};

typedef TALLY_LIST(struct cli_cpu) cli_cpus;
typedef TALLY_LIST(struct cli_job) cli_jobs;

struct cli_interval {
	char host[256];
	double time, length_s; /* its end, in seconds since the epoch; 0 if it has no counts */
	bool lost_pmcd, lost_agent, released;
	TALLY_LIST(const struct cli_counter *) counters; /* tally.* before perfevent.* */
	cli_cpus cpus;					 /* by package, then number */
	cli_jobs jobs;
};

struct cli_sampler;

/* Takes the first sample. source and ratios must outlive it. Fails if the source has no counters. */
MUST_CHECK int cli_sampler_new(const struct cli_source *source, const struct tally_ratios *ratios,
			       struct cli_sampler **out, struct tally_err *err);
void cli_sampler_free(struct cli_sampler *sampler);

/*
 * Takes a sample, and lends the interval since the last until the next call. A host that is lost is tried
 * again next time. An archive's end is -ENODATA, and leaves the last interval as it was.
 */
MUST_CHECK int cli_sampler_next(struct cli_sampler *sampler, const struct cli_interval **out,
				struct tally_err *err);

double cli_counter_at(const struct cli_counter *counter, int id); /* NAN if it has no such count */
