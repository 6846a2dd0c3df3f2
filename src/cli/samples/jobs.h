/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The jobs of a sample, with what tally.job.*, their labels and their paths say about them. */

#include "cli/client.h"
#include "cli/samples/samples.h"

enum job_fact {
	JOBS_DUTY,
	JOBS_ENDED,
	JOBS_COMPLETE,
	JOBS_SINCE,
	JOBS_STATE,
	JOBS_REASON,
	JOBS_ID,
	JOBS_SCHEDULER,
	JOBS_USER,
	JOBS_UID,
	JOBS_CPUS,
	JOBS_CPU_LIST,
	JOBS_N_FACTS
};

struct job_status {
	bool listed, is_new;
};

/* All zeros is empty. What was learnt of a job stays for as long as it is listed. */
struct job_list {
	cli_jobs jobs;
	TALLY_LIST(struct job_status) status; /* beside jobs */
	const struct cli_metric *counted;     /* any that lists them, for its labels */
};

void job_list_name_facts(struct cli_metric facts[JOBS_N_FACTS]);
void job_list_free(struct job_list *list);

/* For each sample: begin, add each counter's instances, and finish. */
void job_list_begin(struct job_list *list);
void job_list_add(struct job_list *list, const struct cli_metric *metric);
void job_list_finish(struct job_list *list, struct cli_client *client,
		     const struct cli_metric facts[JOBS_N_FACTS], double time);

/* The ID that a cgroup's path shows, or "". */
void cli_job_id_in_path(const char *cgroup, char id[CLI_NAME_SIZE]);
