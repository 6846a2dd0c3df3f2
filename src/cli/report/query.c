/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/query.h"

#include "base/text.h"
#include "catalog/catalog.h"

#include <math.h>
#include <stdarg.h>

int report_take_archive(void *query, char *path)
{
	cli_need_memory(tally_list_push(&((struct report_query *)query)->paths, path) == 0);
	return CLI_GO_ON;
}

int report_take_nodes(void *data, char *list)
{
	struct report_query *query = data;
	size_t first = query->nodes.n;
	struct tally_err err;

	if (report_nodelist_parse(list, &query->nodes, &err) < 0)
		return cli_misuse("%s", err.text);
	for (char **name = query->nodes.items + first; name < cli_end_of(query->nodes); name++)
		cli_need_memory(tally_map_put_name(&query->named_nodes, *name, *name) == 0);
	return CLI_GO_ON;
}

const char *report_query_names(const struct report_query *query, const char *host)
{
	const char *name = tally_map_get_name(&query->named_nodes, host);

	return name ? name : tally_map_get(&query->named_nodes, host, strcspn(host, "."));
}

bool report_query_wants(const struct report_query *query, const char *id, const char *cgroup)
{
	if (!query->job || strcmp(id[0] ? id : cgroup, query->job) == 0)
		return true;
	if (!tally_starts_with(id, query->job))
		return false;

	const char *rest = id + strlen(query->job);

	/* PBS adds its server's name, as in 42.head. HTCondor's 42.1 is another job than 42.0. */
	return rest[0] == '.' && rest[1 + strspn(rest + 1, "0123456789")];
}

void report_query_problem(struct report_query *query, const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	cli_need_memory(vasprintf(&text, format, args) >= 0);
	va_end(args);
	cli_need_memory(tally_list_push(&query->problems, text) == 0);
}

int report_query_read(struct tally_ctx *ctx, struct report_query *query)
{
	if (query->host && query->paths.n > 0)
		return cli_misuse("-h and -a cannot be used together");
	if ((query->start || query->finish) && query->paths.n == 0)
		return cli_misuse("-S and -T need an archive (-a)");
	cli_need_memory(tally_ratios_load(ctx, tally_default_data_path(), &query->ratios) == 0);
	query->to = INFINITY;

	int exit_code = query->paths.n > 0 ? report_scan_archives(query) : report_scan_host(query);

	for (size_t i = 0; i < query->problems.n; i++)
		cli_warn("%s", query->problems.items[i]);
	return exit_code;
}

void report_query_free(struct report_query *query)
{
	for (size_t i = 0; i < query->runs.n; i++)
		report_run_free(&query->runs.items[i]);
	free(query->runs.items);
	free(query->paths.items);
	report_nodelist_free(&query->nodes);
	tally_map_free(&query->named_nodes);
	tally_ratios_free(&query->ratios);
	report_texts_free(&query->texts);
	cli_names_free(&query->problems);
}
