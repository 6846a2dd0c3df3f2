/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/survey.h"

#include "cli/report/archives.h"
#include "cli/report/pool.h"
#include "cli/samples/jobs.h"

#include <math.h>

struct survey {
	struct report_query *query;
	cli_names paths;
	report_archives *out;
};

static enum report_relevance judge_cgroup(const struct report_query *query, const char *cgroup, bool has_ids)
{
	char id[CLI_NAME_SIZE];

	cli_job_id_in_path(cgroup, id);
	/* Slurm 26.05 hides the ID, and one job's nodes may differ in that during an upgrade. */
	if (id[0] ? report_query_wants(query, id, cgroup)
		  : strstr(cgroup, query->job) || (has_ids && strstr(cgroup, "slurmstepd")))
		return REPORT_RELEVANT;
	return has_ids ? REPORT_UNLIKELY : REPORT_USELESS;
}

static enum report_relevance judge(const struct report_query *query, struct cli_client *client)
{
	enum report_relevance best = REPORT_USELESS;
	cli_names metrics = { 0 }, cgroups = { 0 };

	if (query->whole_nodes)
		return query->nodes.n == 0 || report_query_names(query, cli_client_hostname(client))
			       ? REPORT_RELEVANT
			       : REPORT_USELESS;
	tally_ignore(cli_client_names(client, "tally.job.id", &metrics)); /* only a pmcd can be lost */

	bool has_ids = metrics.n > 0;

	tally_ignore(cli_client_names(client, "tally.cgroup", &metrics));
	tally_ignore(cli_client_names(client, "tally.job.cpu_time", &metrics));
	if (metrics.n > 0 && !query->job)
		best = REPORT_RELEVANT;
	else if (metrics.n > 0)
		cli_client_instances(client, metrics.items[metrics.n - 1], &cgroups);
	for (size_t i = 0; i < cgroups.n && best != REPORT_RELEVANT; i++) {
		enum report_relevance relevance = judge_cgroup(query, cgroups.items[i], has_ids);

		best = TALLY_MAX(best, relevance);
	}
	cli_names_free(&metrics);
	cli_names_free(&cgroups);
	return best;
}

/* Packs a problem, which may be "", and then the archive and its host if it has a sample. */
static void look_at(void *data, size_t task, struct tally_buf *out)
{
	const struct survey *survey = data;
	const struct report_query *query = survey->query;
	const char *path = survey->paths.items[task];
	struct report_archive archive = { .last = INFINITY };
	struct cli_client *client;
	struct tally_err err;

	if (cli_client_open_archive(path, &client, &err) < 0) {
		tally_buf_printf(out, "%s%s", err.text,
				 strchr(path, ',') ? "; PCP splits a path at its commas, so rename it" : "");
		report_pack_text("", out);
		return;
	}

	int rc = cli_client_span(client, &archive.first, query->start || query->finish ? &archive.last : NULL,
				 &err);

	if (rc == -EIO)
		tally_buf_printf(out, "%s: %s", path, err.text);
	report_pack_text("", out);
	if (rc == 0) {
		archive.relevance = judge(query, client);
		tally_buf_add(out, (const char *)&archive, sizeof(archive));
		report_pack_text(cli_client_hostname(client), out);
	}
	cli_client_close(client);
}

static void take(void *data, size_t task, const char *bytes, size_t length)
{
	const struct survey *survey = data;
	struct report_query *query = survey->query;
	const char *path = survey->paths.items[task];
	struct report_archive archive;

	if (!bytes) {
		report_query_problem(query, "cannot open the archive %s: it crashes PCP's library", path);
	} else if (bytes[0]) {
		report_query_problem(query, "%s", bytes);
	} else if (length > 1) {
		bytes++;
		report_unpack(&bytes, &archive, sizeof(archive));
		archive.host = report_unpack_text(&bytes, &query->texts);
		archive.path = report_text(&query->texts, path);
		cli_need_memory(tally_list_push(survey->out, archive) == 0);
	}
}

static int by_host_and_time(const void *a, const void *b)
{
	const struct report_archive *left = a, *right = b;

	if (left->host != right->host)
		return strcmp(left->host, right->host);
	if (left->first != right->first)
		return left->first < right->first ? -1 : 1;
	return strcmp(left->path, right->path);
}

int report_survey(struct report_query *query, report_archives *out, struct tally_err *err)
{
	struct survey survey = { query, .out = out };

	for (size_t i = 0; i < query->paths.n; i++)
		report_find_archives(query->paths.items[i], &survey.paths, &query->problems);
	report_sort_names(&survey.paths);

	int rc = report_run_tasks(
		&(struct report_tasks){ survey.paths.n, "Opening archives", look_at, take, &survey }, err);

	cli_names_free(&survey.paths);
	if (out->n > 0)
		qsort(out->items, out->n, sizeof(*out->items), by_host_and_time);
	return rc;
}
