/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Follows one node from sample to sample, and keeps a run for each of its jobs or for the node as a whole. */

#include "cli/report/run.h"

/* A run that is being read. */
struct ledger_entry {
	struct report_run run;
	int instance;
	double last_seen;
	bool settled;			  /* its final counts are in */
	const struct ledger_entry *outer; /* a counted cgroup that holds it */
	bool has_inner;
	double activity;	       /* in this interval: its CPU time, else its cycles, else NAN */
	TALLY_LIST(double) in_package; /* by position in ledger->packages: the fraction of its CPUs there */
	const char *placed_by;	       /* the cpu_list that in_package was made from */
};

typedef TALLY_LIST(struct ledger_entry *) ledger_entries;

/* Set the first three, and the rest to zeros. */
struct report_ledger {
	struct report_texts *texts;
	bool whole_node;
	bool traced;
	const char *node;
	ledger_entries entries;		       /* all of them */
	ledger_entries current;		       /* of the jobs in this sample */
	struct tally_map by_instance, by_path; /* the latest entry of each */
	TALLY_LIST(const char *) names;	       /* of this sample's counters */
	TALLY_LIST(int) packages;
	double time;	   /* of the last sample */
	double steps_s[2]; /* the last two times between samples */
	bool was_inactive;
};

void report_ledger_add(struct report_ledger *ledger, const struct cli_interval *interval);
/* Gives `flaw` to what has not ended, appends the runs to *out, and releases the rest. */
void report_ledger_close(struct report_ledger *ledger, unsigned flaw, report_runs *out);
/* Whether so much time between two samples means that some were not logged. */
bool report_ledger_is_gap(const struct report_ledger *ledger, double seconds);

/* For the ledger's own files. */
struct ledger_entry *ledger_open_entry(struct report_ledger *ledger, double start);
bool ledger_is_inside_job(const struct ledger_entry *entry);
void ledger_add_jobs(struct report_ledger *ledger, const struct cli_interval *interval);
void ledger_share_packages(struct report_ledger *ledger, const struct cli_interval *interval);
void ledger_add_node(struct report_ledger *ledger, const struct cli_interval *interval);
