/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "cli/stat/syntax.h"
#include "event/list.h"
#include "job/pid_handle.h"

enum stat_scope {
	STAT_COMMAND,
	STAT_SYSTEM,
	STAT_PROCESS,
	STAT_CGROUP,
};

enum stat_format {
	STAT_TABLE,
	STAT_CSV,
	STAT_JSON,
	STAT_PERF_CSV,
	STAT_PERF_JSON,
};

/* What each row of the results covers. */
enum stat_split {
	STAT_UNSPLIT,
	STAT_BY_THREAD,
	STAT_BY_CPU,
	STAT_BY_CORE,
	STAT_BY_CACHE,
	STAT_BY_CLUSTER,
	STAT_BY_DIE,
	STAT_BY_SOCKET,
	STAT_BY_NODE,
	STAT_N_SPLITS,
};

extern const char *const stat_split_names[STAT_N_SPLITS]; /* as after --per- */

/* Its plain strings are in argv. */
struct stat_options {
	tally_event_list events; /* empty for the default set */
	TALLY_LIST(const char *) metrics;
	unsigned detail;
	bool topdown;
	unsigned topdown_level; /* 0 if none was given */

	enum stat_scope scope;
	tally_pids pids;
	bool pids_are_threads;
	TALLY_LIST(const char *) cgroups;
	bool for_each_cgroup;
	const char *cpu_list;
	char **command; /* NULL for none */

	uint64_t interval_ns, timeout_ns;
	uint64_t delay_ns; /* TALLY_NEVER to wait for --control */
	unsigned interval_count, repeat;
	bool exact, release;
	const char *control, *pre, *post;

	enum stat_split split;
	unsigned cache_level; /* 0 for the highest */
	bool no_merge, summary, append;
	enum stat_format format;
	const char *separator, *output, *output_pattern, *against;
	int log_fd; /* -1 for none */
};

/* An exit code, or CLI_GO_ON. Free the options either way. */
int stat_parse_options(int argc, char **argv, struct stat_options *options);
void stat_options_free(struct stat_options *options);

/* Whether the command may be run more than once to get one set of counts. */
bool stat_can_rerun(const struct stat_options *options);

struct cli_option;

/* perf_options.c */
#define STAT_MAX_LACKING 40
/* Writes the options of perf's that we lack, each of which only says so, and the { 0 } that ends a table. */
void stat_add_lacking_options(struct cli_option *out);
