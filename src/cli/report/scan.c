/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a host, or each node's archives in order, into runs. */

#include "cli/report/archives.h"
#include "cli/report/ledger.h"
#include "cli/report/pool.h"
#include "cli/report/survey.h"

#include <math.h>
#include <time.h>

/* An archive whose last sample is younger than this, or than a gap, is still being written. */
#define RECENT_S 600
/* For pmlogger to finish a record. */
#define WRITE_TIME_US 200000

struct scan {
	struct report_query *query;
	report_archives archives;  /* those to read */
	TALLY_LIST(size_t) firsts; /* each node's first archive, and then the end */
};

static struct cli_source source_of(const struct report_query *query)
{
	return (struct cli_source){ .host = query->host,
				    .subject = query->whole_nodes ? CLI_NODES : CLI_JOBS };
}

static void keep_wanted(const struct report_query *query, report_runs *runs)
{
	size_t kept = 0;

	for (size_t i = 0; i < runs->n; i++) {
		if (report_query_wants(query, runs->items[i].id, runs->items[i].cgroup))
			runs->items[kept++] = runs->items[i];
		else
			report_run_free(&runs->items[i]);
	}
	runs->n = kept;
}

int report_scan_host(struct report_query *query)
{
	struct cli_source source = source_of(query);
	struct cli_sampler *sampler = cli_sampler_idle(&source, &query->ratios);
	struct report_ledger ledger = { .texts = &query->texts };
	const struct cli_interval *interval;
	struct tally_err err;
	bool has_sample = cli_sampler_read(sampler, NULL, 0, INFINITY, &err) == 0 &&
			  cli_sampler_next(sampler, &interval, &err) == 0 && !interval->lost_pmcd;

	if (has_sample)
		report_ledger_add(&ledger, interval);
	report_ledger_close(&ledger, 0, &query->runs);
	keep_wanted(query, &query->runs);
	cli_sampler_free(sampler);
	return has_sample ? CLI_GO_ON : cli_fail(CLI_FAILED, "%s", err.text);
}

static bool is_recent(const struct report_ledger *ledger)
{
	double age_s = fabs((double)time(NULL) - ledger->time);

	return age_s < RECENT_S || (ledger->steps_s[0] > 0 && !report_ledger_is_gap(ledger, age_s));
}

/* -ENODATA is success. */
static MUST_CHECK int read_archive(const struct report_query *query, struct cli_sampler *sampler,
				   const char *path, struct report_ledger *ledger, struct tally_err *err)
{
	const struct cli_interval *interval;
	int rc = cli_sampler_read(sampler, path, query->from, query->to, err);

	while (rc == 0 && (rc = cli_sampler_next(sampler, &interval, err)) == 0)
		report_ledger_add(ledger, interval);
	return rc == -ENOENT ? -ENODATA : rc;
}

/* A whole-node job must be logged from its start to its end. */
static void check_span(const struct report_query *query, const struct report_ledger *ledger)
{
	struct report_run *run = ledger->entries.n > 0 ? &ledger->entries.items[0]->run : NULL;

	if (run && ((query->start && report_ledger_is_gap(ledger, run->start - query->from)) ||
		    (query->finish && report_ledger_is_gap(ledger, query->to - run->end))))
		run->flaws |= REPORT_UNCOUNTED;
}

/* Packs the problems, "", and the runs. */
static void read_node(void *data, size_t task, struct tally_buf *out)
{
	const struct scan *scan = data;
	const struct report_query *query = scan->query;
	struct report_texts texts = { 0 };
	struct report_ledger ledger = { &texts, query->whole_nodes,
					.traced = query->job || query->whole_nodes };
	struct cli_source source = source_of(query);
	struct cli_sampler *sampler = cli_sampler_idle(&source, &query->ratios);
	report_runs runs = { 0 };
	struct tally_err err;
	int rc = -ENODATA;

	for (size_t i = scan->firsts.items[task]; i < scan->firsts.items[task + 1]; i++) {
		const char *path = scan->archives.items[i].path;

		rc = read_archive(query, sampler, path, &ledger, &err);
		/* Half a record is damage only if the other half does not come. */
		for (double reached = 0; rc == -EIO && is_recent(&ledger) && ledger.time > reached;) {
			reached = ledger.time;
			usleep(WRITE_TIME_US);
			rc = read_archive(query, sampler, path, &ledger, &err);
		}
		if (rc != -ENODATA) {
			tally_buf_printf(out, "%s: %s; its samples before that point are used", path,
					 err.text);
			report_pack_text("", out);
		}
	}
	report_pack_text("", out);
	if (query->whole_nodes)
		check_span(query, &ledger);

	bool is_cut = query->finish && !report_ledger_is_gap(&ledger, query->to - ledger.time);

	report_ledger_close(&ledger,
			    is_cut				   ? REPORT_CUT_OFF
			    : rc == -ENODATA && is_recent(&ledger) ? 0
								   : REPORT_END_UNSEEN,
			    &runs);
	keep_wanted(query, &runs);
	for (size_t i = 0; i < runs.n; i++) {
		report_run_pack(&runs.items[i], out);
		report_run_free(&runs.items[i]);
	}
	free(runs.items);
	cli_sampler_free(sampler);
	report_texts_free(&texts);
}

static void take_node(void *data, size_t task, const char *bytes, size_t length)
{
	const struct scan *scan = data;
	struct report_query *query = scan->query;
	const struct report_archive *first = &scan->archives.items[scan->firsts.items[task]];

	if (!bytes) {
		report_query_problem(
			query, "%s, or a later archive of %s, crashes PCP's library; find it with pmlogcheck",
			first->path, first->host);
		return;
	}

	const char *end = bytes + length;

	while (*bytes)
		report_query_problem(query, "%s", report_unpack_text(&bytes, &query->texts));
	for (bytes++; bytes < end;)
		cli_need_memory(tally_list_push(&query->runs, report_run_unpack(&bytes, &query->texts)) == 0);
}

static MUST_CHECK int read_nodes(struct report_query *query, const report_archives *all,
				 enum report_relevance relevance, struct tally_err *err)
{
	struct scan scan = { .query = query };
	const char *host = NULL;

	for (const struct report_archive *at = all->items; at < cli_end_of(*all); at++) {
		if (at->relevance < relevance || at->first > query->to || at->last < query->from)
			continue;
		if (at->host != host)
			cli_need_memory(tally_list_push(&scan.firsts, scan.archives.n) == 0);
		cli_need_memory(tally_list_push(&scan.archives, *at) == 0);
		host = at->host;
	}
	cli_need_memory(tally_list_push(&scan.firsts, scan.archives.n) == 0);

	int rc = report_run_tasks(
		&(struct report_tasks){ scan.firsts.n - 1, "Reading nodes", read_node, take_node, &scan },
		err);

	free(scan.archives.items);
	free(scan.firsts.items);
	return rc;
}

static MUST_CHECK int set_window(struct report_query *query, const report_archives *all,
				 struct tally_err *err)
{
	if ((!query->start && !query->finish) || all->n == 0)
		return 0;
	query->from = INFINITY;
	query->to = 0;
	for (size_t i = 0; i < all->n; i++) {
		query->from = fmin(query->from, all->items[i].first);
		query->to = fmax(query->to, all->items[i].last);
	}
	return cli_parse_window(query->start, query->finish, &query->from, &query->to, err);
}

static bool has_any(const report_archives *all, enum report_relevance relevance)
{
	for (size_t i = 0; i < all->n; i++)
		if (all->items[i].relevance == relevance)
			return true;
	return false;
}

static MUST_CHECK int read_what_matters(struct report_query *query, const report_archives *all,
					struct tally_err *err)
{
	int rc = read_nodes(query, all, REPORT_RELEVANT, err);

	if (rc < 0 || !has_any(all, REPORT_UNLIKELY))
		return rc;
	if (query->runs.n == 0)
		return read_nodes(query, all, REPORT_UNLIKELY, err);
	rc = report_survey_again(query, all, err);
	if (rc <= 0)
		return rc;
	while (query->runs.n > 0)
		report_run_free(&query->runs.items[--query->runs.n]);
	return read_nodes(query, all, REPORT_RELEVANT, err);
}

static int scan_surveyed(struct report_query *query, const report_archives *all)
{
	struct tally_err err;

	if (set_window(query, all, &err) < 0)
		return cli_misuse("%s", err.text);
	if (all->n > 0 && !query->job && !query->whole_nodes && !has_any(all, REPORT_RELEVANT))
		cli_warn("these archives have no tally.cgroup.* metrics, so no jobs; add them to pmlogger's "
			 "config, "
			 "or name a job's nodes and times to 'pmtally report'");

	return read_what_matters(query, all, &err) < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : CLI_GO_ON;
}

int report_scan_archives(struct report_query *query)
{
	report_archives all = { 0 };
	struct tally_err err;
	int exit_code = report_survey(query, &all, &err) < 0 ? cli_fail(CLI_FAILED, "%s", err.text)
							     : scan_surveyed(query, &all);

	free(all.items);
	report_sort_names(&query->problems);
	return exit_code;
}
