/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One interval of one host, as rates and ratios. NAN stands for every value that was not counted. */

#include "cli/samples/samples.h"
#include "formula/bind.h"

struct top_measure {
	const char *name;
	const char *metric; /* "" for a ratio */
	const char *role;   /* what it counts, however the event was spelled, such as "instructions" */
	const char *reason; /* "" for none */
	enum cli_scope scope;
	enum tally_unit unit;
	double scale; /* from the counter's rate, or the ratio's value, to the unit */
	bool has_values, estimated, partial;
	const struct cli_counter *counter; /* NULL for a ratio */
	struct tally_binding *binding;	   /* of a ratio that has values */
};

/* It borrows from the interval. */
struct top_frame {
	const struct tally_ratios *ratios;
	const struct tally_input *cycles;
	const char *host, *notice; /* notice: what is wrong with the source as a whole, or "" */
	double time, interval_s;
	cli_cpus cpus;
	TALLY_LIST(int) packages; /* that have counts of their own */
	TALLY_LIST(struct top_measure) measures;
	cli_jobs jobs; /* those that run */
};

void top_frame_fill(struct top_frame *frame, const struct cli_interval *interval,
		    const struct tally_ratios *ratios, bool from_archive);
void top_frame_free(struct top_frame *frame);

/* The machine's measure with this role, or NULL. */
const struct top_measure *top_frame_role(const struct top_frame *frame, const char *role);
/* The index after the last CPU in the package of cpus[first]. */
size_t top_frame_package_end(const struct top_frame *frame, size_t first);

double top_measure_at(const struct top_measure *measure, const struct top_frame *frame, int id);
double top_measure_total(const struct top_measure *measure, const struct top_frame *frame);
/* Over the package whose CPUs start at cpus[first]. */
double top_measure_in_package(const struct top_measure *measure, const struct top_frame *frame, size_t first);
/* What tells it from every other measure, in every frame. */
const char *top_measure_key(const struct top_measure *measure);
/* A ratio of so few counts says nothing about the machine. */
bool top_cpu_is_idle(const struct top_frame *frame, const struct top_measure *measure, int cpu);
bool top_job_is_estimated(const struct cli_job *job, const struct top_measure *measure);
