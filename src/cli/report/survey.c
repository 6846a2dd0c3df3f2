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

/*
 * What tally.job.by_id, whose instances are named "NUMBER ID", says of a cgroup; "" for nothing. They come in
 * the cgroups' order, so the search goes on from *at.
 */
static const char *listed_id(const struct cli_instances *by_id, int number, size_t *at)
{
	for (size_t left = by_id->n; left > 0; left--, *at = (*at + 1) % by_id->n)
		if (by_id->numbers[*at] == number && strchr(by_id->names[*at], ' '))
			return strchr(by_id->names[*at], ' ') + 1;
	return "";
}

static bool may_be_the_job(const struct report_query *query, const char *cgroup, const char *listed,
			   bool has_ids)
{
	char in_path[CLI_NAME_SIZE];

	cli_job_id_in_path(cgroup, in_path);
	if (listed[0] || in_path[0])
		return report_query_wants(query, listed[0] ? listed : in_path, cgroup);
	/* HTCondor and Slurm 26.05 hide the ID, and this node may not have logged tally.job.by_id. */
	return strstr(cgroup, query->job) ||
	       (has_ids && (strstr(cgroup, "slurmstepd") || strstr(cgroup, "condor")));
}

/* The last of them is one that has the cgroups as its instances. */
static cli_names job_metrics(struct cli_client *client, bool *has_ids)
{
	cli_names metrics = { 0 };

	tally_ignore(cli_client_names(client, "tally.job.id", &metrics)); /* only a pmcd can be lost */
	*has_ids = metrics.n > 0;
	tally_ignore(cli_client_names(client, "tally.cgroup", &metrics));
	tally_ignore(cli_client_names(client, "tally.job.cpu_time", &metrics));
	return metrics;
}

static bool lists_the_job(const struct report_query *query, struct cli_client *client, const char *metric,
			  bool has_ids)
{
	struct cli_instances cgroups = cli_client_instances(client, metric);
	struct cli_instances by_id = cli_client_instances(client, "tally.job.by_id");
	bool found = false;

	for (size_t i = 0, at = 0; i < cgroups.n && !found; i++)
		found = may_be_the_job(query, cgroups.names[i], listed_id(&by_id, cgroups.numbers[i], &at),
				       has_ids);
	cli_instances_free(&cgroups);
	cli_instances_free(&by_id);
	return found;
}

static void judge(const struct report_query *query, struct cli_client *client, struct report_archive *archive)
{
	if (query->whole_nodes) {
		if (query->nodes.n == 0 || report_query_names(query, cli_client_hostname(client)))
			archive->relevance = REPORT_RELEVANT;
		return;
	}

	cli_names metrics = job_metrics(client, &archive->has_ids);

	if (metrics.n > 0)
		archive->relevance = !query->job || lists_the_job(query, client, metrics.items[metrics.n - 1],
								  archive->has_ids)
					     ? REPORT_RELEVANT
					     : REPORT_UNLIKELY;
	cli_names_free(&metrics);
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
		judge(query, client, &archive);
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

struct second_look {
	const struct report_query *query;
	TALLY_LIST(struct report_archive *) archives;
	bool found;
};

/* Packs a byte if the archive has one of the job's cgroups. */
static void look_for_paths(void *data, size_t task, struct tally_buf *out)
{
	const struct second_look *look = data;
	const report_runs *runs = &look->query->runs;
	struct cli_client *client;
	struct tally_err err;
	bool has_ids, found = false;

	if (cli_client_open_archive(look->archives.items[task]->path, &client, &err) < 0) {
		report_pack_text("", out); /* reading it will tell what is wrong */
		return;
	}

	cli_names metrics = job_metrics(client, &has_ids);

	for (size_t i = 0; i < runs->n && metrics.n > 0 && !found; i++)
		found = cli_client_has_instance(client, metrics.items[metrics.n - 1], runs->items[i].cgroup);
	if (found)
		report_pack_text("", out);
	cli_names_free(&metrics);
	cli_client_close(client);
}

static void take_second(void *data, size_t task, const char *bytes, size_t length)
{
	struct second_look *look = data;

	if (bytes && length == 0)
		return;
	look->archives.items[task]->relevance = REPORT_RELEVANT;
	look->found = true;
}

int report_survey_again(const struct report_query *query, const report_archives *all, struct tally_err *err)
{
	struct second_look look = { .query = query };

	for (struct report_archive *at = all->items; at < cli_end_of(*all); at++)
		if (at->relevance == REPORT_UNLIKELY && !at->has_ids)
			cli_need_memory(tally_list_push(&look.archives, at) == 0);

	int rc = report_run_tasks(&(struct report_tasks){ look.archives.n, "Searching archives",
							  look_for_paths, take_second, &look },
				  err);

	free(look.archives.items);
	return rc < 0 ? rc : look.found;
}
