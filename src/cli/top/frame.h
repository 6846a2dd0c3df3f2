/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One interval of one host, as rates. NAN stands for every value that was not counted. */

#include "base/array.h"

#include <stdbool.h>

/* What a measure has one value for. */
enum top_scope {
	TOP_CPU,
	TOP_PACKAGE,
	TOP_JOB,
};

enum top_unit {
	TOP_PER_SECOND,
	TOP_BYTES_PER_SECOND,
	TOP_WATTS,
	TOP_CPUS, /* seconds a second */
	TOP_RATIO,
	TOP_PERCENT,
};

/* A value is top / bottom, so that a ratio over many CPUs is a ratio of sums. bottom is 1 for a rate. */
struct top_point {
	int id; /* the CPU, package or job */
	double top, bottom;
};

#define TOP_NAME_SIZE 160

struct top_measure {
	char name[TOP_NAME_SIZE];   /* short, for people */
	char metric[TOP_NAME_SIZE]; /* PCP's name; "" for what top works out itself */
	char role[TOP_NAME_SIZE];   /* the portable name of what it counts, such as "instructions" */
	char reason[640];	    /* why values are missing or estimated, if that is known */
	enum top_scope scope;
	enum top_unit unit;
	bool estimated;
	bool software;			     /* the kernel counts it, so it is never multiplexed */
	bool partial;			     /* counting failed somewhere, so no sum is right */
	TALLY_LIST(struct top_point) points; /* by rising id */
};

struct top_cpu {
	int number, package; /* package is -1 if the source does not say */
};

struct top_job {
	int id;
	char cgroup[1024];
	char title[TOP_NAME_SIZE]; /* "job 4711", a unit or a container; "" if the path shows none */
	char user[64];
	bool estimated;
	double load; /* what jobs are ranked by */
};

typedef TALLY_LIST(struct top_cpu) top_cpus;

/* All zeros is empty. */
struct top_frame {
	char host[256];
	double time, interval_s;
	char notice[700]; /* what is wrong with the source as a whole */
	top_cpus cpus;	  /* by package, then number */
	TALLY_LIST(struct top_measure) measures;
	TALLY_LIST(struct top_job) jobs; /* the busiest first */
};

void top_frame_free(struct top_frame *frame); /* leaves it empty */

/* Adds the ratios and sums that the measures allow, puts the measures in order and ranks the jobs. */
MUST_CHECK int top_frame_finish(struct top_frame *frame);

/* The machine's measure with this role, or NULL. */
const struct top_measure *top_frame_role(const struct top_frame *frame, const char *role);
/* The index after the last CPU in the package of cpus[first]. */
size_t top_frame_package_end(const struct top_frame *frame, size_t first);

double top_measure_at(const struct top_measure *measure, int id);
double top_measure_total(const struct top_measure *measure);
/* Over the package whose CPUs start at cpus[first]. */
double top_measure_in_package(const struct top_measure *measure, const struct top_frame *frame, size_t first);
double top_measure_highest(const struct top_measure *measure);
/* What tells it from every other measure, in every frame. */
const char *top_measure_key(const struct top_measure *measure);

static inline bool top_job_is_estimated(const struct top_job *job, const struct top_measure *measure)
{
	return measure->estimated || (job->estimated && !measure->software);
}
