/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One counter metric, followed from sample to sample. */

#include "cli/client.h"
#include "cli/samples/samples.h"
#include "count/baseline.h"

#define SERIES_CPU_TIME "tally.job.cpu_time"

struct series_baseline {
	int instance, id;
	char *name; /* PCP may give an instance's number to another */
	struct tally_baseline at;
};

/* All zeros, then series_describe(). Release with series_free(). */
struct series {
	struct cli_counter counter;
	double factor; /* from the metric's unit to the counter's; 0 if it is no counter */
	TALLY_LIST(struct series_baseline) baselines; /* at counter.time */
	char event[CLI_NAME_SIZE];		      /* its instance in tally.event.* */
	unsigned n_namings;			      /* of the metric, at counter.time */
	size_t event_row;			      /* where that was last found */
	uint32_t gaps;				      /* the latest of tally.event.gaps */
	size_t n_labelled; /* how many instances it had when their labels were last read */
};

void series_describe(struct series *series, const struct cli_metric *metric,
		     const struct tally_ratios *ratios);
/* On a machine with one kind of core, a job's counter that names that PMU covers all of the job. */
void series_settle_core_kinds(struct series *all, size_t n);
void series_free(struct series *series);

/* Drops the baselines of instances that have no value now, since a count must not span a gap. */
void series_drop_missing(struct series *series, const struct cli_metric *metric);
/* Works out the counts since the last call. True if a gap has cost any. */
bool series_advance(struct series *series, const struct cli_metric *metric, bool restarted);

/* The CPU, package or job that a value is for; -1 if its name does not say. */
int series_id(const struct series *series, const struct cli_value *value);

/* labels.c. Adds the CPUs that the labels of a per-CPU or per-package metric name. */
void series_add_cpus(cli_cpus *cpus, struct cli_client *client, struct series *series,
		     const struct cli_metric *metric);
/* NULL if labels, which are from cli_client_labels(), do not have it. */
struct json_object *series_label(struct json_object *labels, int instance, const char *name);
