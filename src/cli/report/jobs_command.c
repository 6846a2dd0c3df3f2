/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/suggest.h"
#include "base/text.h"
#include "cli/report/report.h"
#include "cli/report/table.h"

#include <json-c/json.h>
#include <math.h>

static const char help[] =
	"Usage: pmtally jobs [OPTION...]\n\n"
	"List the jobs in pmlogger's archives or on a live node. The jobs that wasted the\n"
	"most core-hours come first. '~' marks an estimate, and '-' what was not counted.\n\n"
	"Options:\n" REPORT_SOURCE_HELP "      --user NAME       only this user's jobs\n"
	"      --node LIST       only jobs that ran on one of these nodes, such as n[01-16]\n"
	"      --sort COLUMN     id, user, nodes, cpus, start, elapsed, cpu_use, wasted, ipc,\n"
	"                        flops, bandwidth, energy or state; -COLUMN reverses\n"
	"      --json            print JSON\n"
	"      --csv             print CSV\n"
	"      --help            show this help\n"
	"  -V, --version         show the version\n\n"
	"Examples:\n"
	"  pmtally jobs -a /var/log/pcp/pmlogger -S -1day\n"
	"  pmtally jobs -a /var/log/pcp/pmlogger --user alice --sort energy --csv\n\n"
	"Exit status: 0, 1 if an archive or the host cannot be read, 2 for a usage error.\n"
	"See pmtally-jobs(1).\n";

enum column {
	ID,
	USER,
	NODES,
	CPUS,
	START,
	ELAPSED,
	CPU_USE,
	WASTED,
	IPC,
	FLOPS,
	BANDWIDTH,
	ENERGY,
	STATE,
	N_COLUMNS
};

static const struct {
	const char *name, *heading, *csv;
	const char *symbol; /* NULL if it is no measurement. Measurements sort with the highest first. */
} columns[N_COLUMNS] = {
	[ID] = { "id", "JOB", "id", NULL },
	[USER] = { "user", "USER", "user", NULL },
	[NODES] = { "nodes", "NODES", "nodes", NULL },
	[CPUS] = { "cpus", "CPUS", "cpus", NULL },
	[START] = { "start", "START", "start", NULL },
	[ELAPSED] = { "elapsed", "ELAPSED", "elapsed", NULL },
	[CPU_USE] = { "cpu_use", "CPU_USE", "cpu_use", "%" },
	[WASTED] = { "wasted", "WASTED", "wasted_core_hours", "" },
	[IPC] = { "ipc", "IPC", "ipc", "" },
	[FLOPS] = { "flops", "FLOP/S", "flop_rate", "" },
	[BANDWIDTH] = { "bandwidth", "BANDWIDTH", "bandwidth", "B/s" },
	[ENERGY] = { "energy", "ENERGY", "energy_joules", "J" },
	[STATE] = { "state", "STATE", "state", NULL },
};

struct row {
	const struct report_job *job;
	struct tally_quantity values[N_COLUMNS];
};

struct listing {
	struct report_query query;
	const char *user;
	enum column sorted_by;
	bool reversed, json, csv;
	struct report_formulas formulas;
	TALLY_LIST(struct row) rows;
};

static int take_sort(void *data, char *name)
{
	struct listing *listing = data;
	struct tally_suggest suggest = { .wrong = name + (name[0] == '-') };
	struct tally_err err;

	listing->reversed = name[0] == '-';
	for (enum column column = 0; column < N_COLUMNS; column++) {
		listing->sorted_by = column;
		if (strcasecmp(suggest.wrong, columns[column].name) == 0 ||
		    strcasecmp(suggest.wrong, columns[column].heading) == 0 ||
		    strcasecmp(suggest.wrong, columns[column].csv) == 0)
			return CLI_GO_ON;
		tally_suggest_offer(&suggest, columns[column].name);
	}
	tally_err_set(&err, -EINVAL, "there is no column '%s'", name);
	tally_suggest_append(&suggest, &err);
	return cli_misuse("%s", err.text);
}

static struct row row_of(const struct listing *listing, const struct report_job *job)
{
	struct report_figures figures = report_figures_of(&listing->formulas, job);
	struct row row = { job,
			   {
				   [NODES] = { (double)job->n_nodes, false },
				   [CPUS] = { figures.cpus, false },
				   [START] = { job->start, false },
				   [ELAPSED] = { figures.elapsed_s, false },
				   [CPU_USE] = report_measure(&figures, REPORT_CPU_USE),
				   [WASTED] = report_wasted_core_hours(&figures),
				   [IPC] = report_measure(&figures, REPORT_IPC),
				   [FLOPS] = report_measure(&figures, REPORT_FLOP_RATE),
				   [BANDWIDTH] = report_measure(&figures, REPORT_BANDWIDTH),
				   [ENERGY] = report_joules(&figures),
			   } };

	report_figures_free(&figures);
	return row;
}

/* NULL for a column of numbers. */
static const char *text_in(const struct report_job *job, enum column column)
{
	if (column == STATE)
		return job->flaws & REPORT_INCOMPLETE ? "incomplete" : job->has_ended ? "ended" : "running";
	return column == ID ? job->id : column == USER ? job->user : NULL;
}

static int by_column(const void *a, const void *b, void *data)
{
	const struct listing *listing = data;
	const struct row *left = a, *right = b;
	enum column column = listing->sorted_by;
	double mine = left->values[column].value, theirs = right->values[column].value;
	int order = column == START ? (mine > theirs) - (mine < theirs) : (mine < theirs) - (mine > theirs);

	if (isnan(mine) != isnan(theirs))
		return isnan(mine) ? 1 : -1;
	if (text_in(left->job, column))
		order = strverscmp(text_in(left->job, column), text_in(right->job, column));
	if (order != 0)
		return listing->reversed ? -order : order;
	if (left->job->start != right->job->start)
		return left->job->start < right->job->start ? -1 : 1;
	return (left->job > right->job) - (left->job < right->job);
}

static void print_table(const struct listing *listing)
{
	struct report_table table = report_table_new(true);

	for (enum column column = 0; column < N_COLUMNS; column++)
		report_table_column(&table, columns[column].heading,
				    column > USER && column != START && column != STATE);
	for (const struct row *row = listing->rows.items; row < cli_end_of(listing->rows); row++) {
		for (enum column column = 0; column < N_COLUMNS; column++) {
			const char *text = text_in(row->job, column);
			double value = row->values[column].value;
			struct cli_figure figure =
				columns[column].symbol
					? report_format(columns[column].symbol, row->values[column])
				: column == START   ? report_format_time(value)
				: column == ELAPSED ? report_format_duration(value)
						    : report_format_whole(value);

			if (column == USER && !text[0])
				figure = report_format_whole(row->job->uid);
			report_table_cell(&table, text && text[0] ? text : figure.text);
		}
	}
	report_table_print(&table);
}

/* A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe comes first. */
static void print_csv_text(const char *text, char end)
{
	AUTO_FREE char *printable = tally_make_printable(cli_allocated(strdup(text)));
	const char *first = printable + strspn(printable, " ");

	printf("\"%s", *first && strchr("=+-@", *first) ? "'" : "");
	for (const char *at = printable; *at; at++)
		printf(*at == '"' ? "\"%c" : "%c", *at);
	printf("\"%c", end);
}

static void print_csv_row(const struct row *row)
{
	AUTO_BUF struct tally_buf estimated = { 0 }, nodes = { 0 }, reason = { 0 };

	for (enum column column = 0; column < N_COLUMNS; column++) {
		struct tally_quantity cell = row->values[column];

		if (text_in(row->job, column))
			print_csv_text(text_in(row->job, column), ',');
		else if (isnan(cell.value))
			putchar(',');
		else
			printf("%.15g,", cell.value);
		if (cell.estimated)
			tally_buf_printf(&estimated, "%s%s", estimated.length > 0 ? " " : "",
					 columns[column].csv);
	}
	for (struct report_job node = { 0 }; report_next_node(row->job, &node);)
		tally_buf_printf(&nodes, "%s%s", nodes.length > 0 ? " " : "", node.runs->node);
	report_explain(row->job, REPORT_EXPLAINED, " ", &reason);
	cli_need_memory(!estimated.failed && !nodes.failed && !reason.failed);
	print_csv_text(row->job->scheduler, ',');
	print_csv_text(tally_buf_text(&nodes), ',');
	print_csv_text(tally_buf_text(&estimated), ',');
	print_csv_text(tally_buf_text(&reason), '\n');
}

static void print_csv(const struct listing *listing)
{
	for (enum column column = 0; column < N_COLUMNS; column++)
		printf("%s,", columns[column].csv);
	puts("scheduler,node_list,estimated,reason");
	for (size_t i = 0; i < listing->rows.n; i++)
		print_csv_row(&listing->rows.items[i]);
}

/* One job at a time: a whole document in json-c's objects would take many times the jobs' own memory. */
static void print_json(const struct listing *listing)
{
	printf("{\"version\":%d,\"jobs\":[\n", REPORT_JSON_VERSION);
	for (size_t i = 0; i < listing->rows.n; i++) {
		struct report_figures figures =
			report_figures_of(&listing->formulas, listing->rows.items[i].job);

		putchar(i > 0 ? ',' : ' ');
		cli_json_write(stdout, report_job_json(listing->rows.items[i].job, &figures), true);
		report_figures_free(&figures);
	}
	fputs("],\"problems\":", stdout);
	cli_json_write(stdout, report_problems_json(&listing->query), true);
	puts("}");
}

static bool is_users(const struct report_job *job, const char *user)
{
	return !user || strcmp(job->user, user) == 0 ||
	       (!isnan(job->uid) && strcmp(report_format_whole(job->uid).text, user) == 0);
}

static int list(struct listing *listing)
{
	report_jobs jobs = { 0 };

	report_join(&listing->query, &jobs);
	report_formulas_init(&listing->formulas, &listing->query.ratios);
	for (size_t i = 0; i < jobs.n; i++)
		if (is_users(&jobs.items[i], listing->user))
			cli_need_memory(tally_list_push(&listing->rows, row_of(listing, &jobs.items[i])) ==
					0);
	if (listing->rows.n > 0)
		qsort_r(listing->rows.items, listing->rows.n, sizeof(struct row), by_column, listing);
	if (listing->json)
		print_json(listing);
	else if (listing->csv)
		print_csv(listing);
	else if (listing->rows.n > 0)
		print_table(listing);
	else
		cli_warn("found no job");
	report_formulas_free(&listing->formulas);
	free(listing->rows.items);
	free(jobs.items);
	return listing->query.problems.n > 0 ? CLI_FAILED : CLI_OK;
}

int cli_jobs_command(struct tally_ctx *ctx, int argc, char **argv)
{
	struct listing listing = { .sorted_by = WASTED };
	const struct cli_option options[] = {
		REPORT_SOURCE_OPTIONS(&listing.query), { "user", .text = &listing.user },
		{ "sort", .take = take_sort },	       { "json", .flag = &listing.json },
		{ "csv", .flag = &listing.csv },       { 0 },
	};
	char **operands;
	int exit_code = cli_parse_options(&(struct cli_syntax){ help, options, .data = &listing }, argc, argv,
					  &operands);

	if (exit_code == CLI_GO_ON && *operands)
		exit_code = cli_misuse(
			"unexpected '%s'; name an archive with -a, or show one job with 'pmtally report'",
			*operands);
	if (exit_code == CLI_GO_ON && listing.json && listing.csv)
		exit_code = cli_misuse("--json and --csv cannot be used together");
	if (exit_code == CLI_GO_ON)
		exit_code = report_query_read(ctx, &listing.query);
	if (exit_code == CLI_GO_ON)
		exit_code = list(&listing);
	report_query_free(&listing.query);
	return exit_code;
}
