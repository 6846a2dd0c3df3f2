/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What `pmtally jobs` and `pmtally report` are asked, and what they have read. */

#include "cli/cli.h"
#include "cli/client.h"
#include "cli/report/nodelist.h"
#include "cli/report/run.h"

/* All zeros, then the options. Release with report_query_free(). */
struct report_query {
	const char *host, *start, *finish;
	TALLY_LIST(const char *) paths;
	report_nodelist nodes;
	struct tally_map named_nodes;
	const char *job;  /* read only this one, with its time lines */
	bool whole_nodes; /* read no job, but all that `nodes` counted */

	struct tally_ratios ratios;
	struct report_texts texts;
	double from, to; /* -S and -T */
	report_runs runs;
	cli_names problems; /* with archives */
};

/* The options that both commands have. The syntax's data must start with the query. */
#define REPORT_SOURCE_OPTIONS(query)                                                                         \
	{ "host", 'h', .text = &(query)->host }, { "archive", 'a', .take = report_take_archive },            \
		{ "start", 'S', .text = &(query)->start }, { "finish", 'T', .text = &(query)->finish },      \
	{                                                                                                    \
		"node", .take = report_take_nodes                                                            \
	}

#define REPORT_SOURCE_HELP                                                                                   \
	"  -h, --host HOST       the pmcd to connect to (default: the local one)\n"                          \
	"  -a, --archive PATH    an archive, a node's folder of archives, or a folder of\n"                  \
	"                        such folders; may be repeated\n"                                            \
	"  -S, --start TIME      where to start, such as -2hour or '@2026-12-01 14:30'\n"                    \
	"  -T, --finish TIME     where to stop\n"

int report_take_archive(void *query, char *path);
int report_take_nodes(void *data, char *list);
/* The entry of query->nodes that names this host, with or without its domain; or NULL. */
const char *report_query_names(const struct report_query *query, const char *host);
/* Whether a run is of query->job. */
bool report_query_wants(const struct report_query *query, const char *id, const char *cgroup);
void report_query_problem(struct report_query *query, const char *format, ...) TALLY_PRINTF(2, 3);

/* Fills in the second half, and warns of each problem. CLI_GO_ON or an exit code. */
int report_query_read(struct tally_ctx *ctx, struct report_query *query);
void report_query_free(struct report_query *query);

/* scan.c. Each is CLI_GO_ON or an exit code. */
int report_scan_host(struct report_query *query);
int report_scan_archives(struct report_query *query);
