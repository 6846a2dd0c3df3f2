/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/ranks_page.h"
#include "cli/report/report.h"
#include "cli/stat/merge.h"

#include <json-c/json.h>
#include <sys/stat.h>

#define MOST_OTHERS 5

static const char help[] =
	"Usage: pmtally report [OPTION...] JOB\n"
	"       pmtally report -a PATH --node LIST -S TIME -T TIME [OPTION...]\n"
	"       pmtally report [--json | --html FILE] STAT.json...\n\n"
	"Show how a job ran on all its nodes: totals, imbalance, time lines and findings.\n"
	"The second form is for a job that had whole nodes, and needs no per-job metrics.\n"
	"The third merges the files that 'pmtally stat --json' wrote for each MPI rank.\n\n"
	"Options:\n" REPORT_SOURCE_HELP "      --node LIST       the job's nodes, such as n1,n2 or n[01-16]\n"
	"      --json            print JSON\n"
	"      --html FILE       write one web page that needs no network; - is stdout\n"
	"      --help            show this help\n"
	"  -V, --version         show the version\n\n"
	"Examples:\n"
	"  pmtally report -a /var/log/pcp/pmlogger 4711\n"
	"  pmtally report -a /var/log/pcp/pmlogger --html 4711.html 4711\n"
	"  pmtally report -a /var/log/pcp/pmlogger --node 'n[01-04]' -S @09:00 -T @11:30\n"
	"  pmtally report rank*.json\n\n"
	"Exit status: 0, 1 if there is no such job or an archive cannot be read, 2 for a\n"
	"usage error. See pmtally-report(1).\n";

struct request {
	struct report_query query;
	bool json;
	const char *html;
};

static int save_page(const char *path, struct tally_buf *page)
{
	cli_need_memory(!page->failed);

	FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
	bool is_written = file && fwrite(page->text, 1, page->length, file) == page->length;

	if (file && file != stdout)
		is_written &= fclose(file) == 0;
	return is_written ? CLI_OK : cli_fail(CLI_FAILED, "cannot write %s: %s", path, strerror(errno));
}

static int show(const struct tally_ctx *ctx, const struct request *request, const struct report_job *job)
{
	AUTO_BUF struct tally_buf page = { 0 };
	struct report report;

	report_make(&report, ctx, &request->query, job);
	if (request->html)
		report_page(&report, &page);
	else if (request->json)
		cli_json_print(report_json(&report));
	else
		report_print(&report);
	report_free(&report);
	return request->html ? save_page(request->html, &page) : CLI_OK;
}

static const struct report_job *choose_latest(const report_jobs *jobs)
{
	const struct report_job *latest = jobs->items;

	for (size_t i = 1; i < jobs->n; i++)
		latest = jobs->items[i].start >= latest->start ? &jobs->items[i] : latest;
	if (jobs->n > 1)
		cli_warn("%zu runs have this ID, and this is the latest; choose another with -S and -T",
			 jobs->n);
	for (size_t i = jobs->n, n_told = 0; i-- > 0 && n_told < MOST_OTHERS;) {
		if (&jobs->items[i] == latest)
			continue;
		cli_warn("another ran from %s to %s", report_format_time(jobs->items[i].start).text,
			 report_format_time(jobs->items[i].end).text);
		n_told++;
	}
	return latest;
}

static bool note_missing_nodes(struct report_query *query)
{
	struct tally_map found = { 0 };
	size_t n_before = query->problems.n;

	for (size_t i = 0; i < query->runs.n; i++) {
		const char *name = report_query_names(query, query->runs.items[i].node);

		cli_need_memory(!name || tally_map_put_name(&found, name, query) == 0);
	}
	for (size_t i = 0; i < query->nodes.n; i++) {
		if (tally_map_get_name(&found, query->nodes.items[i]))
			continue;
		report_query_problem(query, "no archive has counters of %s in this time span",
				     query->nodes.items[i]);
		cli_warn("%s", query->problems.items[query->problems.n - 1]);
	}
	tally_map_free(&found);
	return query->problems.n > n_before;
}

static int report_on_job(struct tally_ctx *ctx, struct request *request)
{
	struct report_query *query = &request->query;
	report_jobs jobs = { 0 };
	int exit_code = report_query_read(ctx, query);

	if (exit_code != CLI_GO_ON)
		return exit_code;
	report_join(query, &jobs);
	if (jobs.n > 0 && query->whole_nodes && note_missing_nodes(query))
		jobs.items->flaws |= REPORT_LACKS_NODES;
	if (jobs.n > 0 && (query->job || jobs.items->end > jobs.items->start))
		exit_code = show(ctx, request, choose_latest(&jobs));
	else if (query->job)
		exit_code = cli_fail(CLI_FAILED, "found no job %s; 'pmtally jobs' lists those that there are",
				     query->job);
	else
		exit_code = cli_fail(CLI_FAILED,
				     "these nodes have fewer than two samples of counters in this time span");
	free(jobs.items);
	return exit_code == CLI_OK && query->problems.n > 0 ? CLI_FAILED : exit_code;
}

static int report_on_ranks(const struct request *request, char **paths)
{
	AUTO_BUF struct tally_buf page = { 0 };
	struct json_object *merged;
	size_t n = 0;

	while (paths[n])
		n++;

	int exit_code = stat_merge_files(paths, n, &merged);

	if (exit_code != CLI_OK)
		return exit_code;
	if (request->html)
		report_ranks_page(merged, &page);
	else if (request->json)
		cli_json_print(json_object_get(merged));
	else
		stat_merge_print(stdout, merged);
	json_object_put(merged);
	return request->html ? save_page(request->html, &page) : CLI_OK;
}

static bool names_files(const struct report_query *query, char **operands)
{
	const char *suffix = strrchr(operands[0], '.');
	struct stat status;

	if (query->host || query->paths.n > 0 || query->nodes.n > 0 || query->start || query->finish)
		return false;
	return operands[1] || (suffix && strcmp(suffix, ".json") == 0) ||
	       (stat(operands[0], &status) == 0 && !S_ISDIR(status.st_mode));
}

static int dispatch(struct tally_ctx *ctx, struct request *request, char **operands)
{
	struct report_query *query = &request->query;

	if (request->json && request->html)
		return cli_misuse("--json and --html cannot be used together");
	if (!operands[0] && (query->paths.n == 0 || (query->nodes.n == 0 && !query->start && !query->finish)))
		return cli_misuse("name a job; or archives (-a) with its nodes (--node) and times (-S, -T)");
	if (operands[0] && names_files(query, operands))
		return report_on_ranks(request, operands);
	if (operands[0] && operands[1])
		return cli_misuse("unexpected '%s'; a report is of one job", operands[1]);
	query->job = operands[0];
	query->whole_nodes = !operands[0];
	return report_on_job(ctx, request);
}

int cli_report(struct tally_ctx *ctx, int argc, char **argv)
{
	struct request request = { 0 };
	const struct cli_option options[] = {
		REPORT_SOURCE_OPTIONS(&request.query),
		{ "json", .flag = &request.json },
		{ "html", .text = &request.html },
		{ 0 },
	};
	char **operands;
	int exit_code = cli_parse_options(&(struct cli_syntax){ help, options, .data = &request }, argc, argv,
					  &operands);

	if (exit_code == CLI_GO_ON)
		exit_code = dispatch(ctx, &request, operands);
	report_query_free(&request.query);
	return exit_code;
}
