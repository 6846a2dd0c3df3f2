/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/top.h"

#include "base/suggest.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "cli/cli.h"
#include "cli/client.h"
#include "cli/wrap.h"
#include "kernel/kernel.h"

#include <signal.h>

#define PIPE_WIDTH 100
#define SHORTEST_INTERVAL_S 0.01
#define LONGEST_INTERVAL_S (366 * 86400.0)

static const char help[] =
	"Usage: pmtally top [OPTION...]\n\n"
	"Show a node's counters through PCP: a heat map of its CPUs, IPC, memory\n"
	"bandwidth, power and the busiest jobs. '~' marks a multiplexed count.\n\n"
	"Options:\n"
	"  -h, --host HOST       the pmcd to connect to (default: the local one)\n"
	"  -a, --archive FILE    replay an archive\n"
	"  -S, --start TIME      where to start in the archive, such as 10min or @14:30\n"
	"  -T, --finish TIME     where to stop in the archive\n"
	"  -t, --interval TIME   between samples (default: 1s, or every archived sample)\n"
	"  -s, --samples N       stop after N samples\n"
	"  -m, --measure NAME    what the heat map shows (default: IPC, if it is counted)\n"
	"      --sort NAME       sort the jobs by job, user or a measure; -NAME reverses\n"
	"  -b, --batch           print plain text (the default without a terminal)\n"
	"      --json            print one line of JSON for each sample\n"
	"      --help            show this help\n"
	"  -V, --version         show the version\n\n"
	"Keys: left and right choose the measure, up and down scroll, space pauses,\n"
	"n takes one step, s sorts the jobs, ? shows all keys, q quits.\n\n"
	"Examples:\n"
	"  pmtally top\n"
	"  pmtally top -h node17 -m cache_misses\n"
	"  pmtally top -a /var/log/pcp/pmlogger/node17 -S @14:30 -t 1min\n"
	"  pmtally top --json -s 1 | jq '.jobs[0]'\n\n"
	"Exit status: 0, 1 if the source cannot be read, 2 for a usage error.\n"
	"See pmtally-top(1).\n";

static int take_interval(void *data, char *text)
{
	double *interval_s = &((struct top *)data)->source.interval_s;
	cli_pcp_time interval;
	char *why = NULL;

	*interval_s = pmParseInterval(text, &interval, &why) < 0 ? 0 : cli_pcp_seconds(&interval);
	free(why);
	if (*interval_s >= SHORTEST_INTERVAL_S && *interval_s <= LONGEST_INTERVAL_S)
		return CLI_GO_ON;
	return cli_misuse("'%s' is not an interval from 10msec to a year, such as 0.5 or 2min", text);
}

static int take_samples(void *data, char *text)
{
	uint64_t *samples = &((struct top *)data)->samples;

	if (tally_parse_u64(text, samples) == 0 && *samples > 0)
		return CLI_GO_ON;
	return cli_misuse("'%s' is not a number of samples, 1 or more", text);
}

static int parse_options(struct top *top, int argc, char **argv)
{
	struct cli_source *source = &top->source;
	const char *measure = "", *sort = "";
	const struct cli_option options[] = {
		{ "host", 'h', .text = &source->host },
		{ "archive", 'a', .text = &source->archive },
		{ "start", 'S', .text = &source->start },
		{ "finish", 'T', .text = &source->finish },
		{ "interval", 't', .take = take_interval },
		{ "samples", 's', .take = take_samples },
		{ "measure", 'm', .text = &measure },
		{ "sort", .text = &sort },
		{ "batch", 'b', .flag = &top->batch },
		{ "json", .flag = &top->json },
		{ 0 },
	};
	char **operands;
	int exit_code =
		cli_parse_options(&(struct cli_syntax){ help, options, .data = top }, argc, argv, &operands);

	if (exit_code != CLI_GO_ON)
		return exit_code;
	if (*operands)
		return cli_misuse("unexpected '%s'; name a host with -h and an archive with -a", *operands);
	if (source->host && source->archive)
		return cli_misuse("-h and -a cannot be used together");
	if ((source->start || source->finish) && !source->archive)
		return cli_misuse("-S and -T need an archive (-a)");
	if (!source->archive && source->interval_s == 0)
		source->interval_s = 1;
	top->view.order.reversed = sort[0] == '-';
	snprintf(top->view.order.by, sizeof(top->view.order.by), "%s", sort + top->view.order.reversed);
	snprintf(top->view.chosen, sizeof(top->view.chosen), "%s", measure);
	return CLI_GO_ON;
}

static MUST_CHECK int check_chosen_measure(const struct top *top, struct tally_err *err)
{
	struct tally_suggest suggest = { .wrong = top->view.chosen };

	if (!top->view.chosen[0] || top->frame.measures.n == 0 || top_view_chosen(&top->view, &top->frame))
		return 0;
	for (size_t i = 0; i < top->frame.measures.n; i++) {
		if (top->frame.measures.items[i].scope == CLI_PER_CPU)
			tally_suggest_offer(&suggest, top->frame.measures.items[i].name);
	}
	tally_err_set(err, -ENOENT, "%s has no per-CPU measure '%s'", top->frame.host, top->view.chosen);
	tally_suggest_append(&suggest, err);
	return -ENOENT;
}

int top_step(struct top *top, struct tally_err *err)
{
	const struct cli_interval *interval;
	int rc = cli_sampler_next(top->sampler, &interval, err);

	if (rc < 0)
		return rc;
	top_frame_fill(&top->frame, interval, &top->ratios, top->source.archive);
	if (!top_sort_jobs(&top->frame, &top->view.order) && top->shown == 0 && top->frame.jobs.n > 0)
		return tally_fail(err, -ENOENT, "the jobs have no measure '%s' to sort by",
				  top->view.order.by);
	top_view_remember(&top->view, &top->frame);
	return top->shown++ == 0 ? check_chosen_measure(top, err) : 0;
}

uint64_t top_next_due(const struct top *top, uint64_t due_ns, double interval_s)
{
	uint64_t interval_ns = (uint64_t)(interval_s * 1e9), now = tally_now_ns(top->ctx);

	return due_ns + interval_ns / 2 > now ? due_ns + interval_ns : now + interval_ns;
}

static void print_text(const struct top *top)
{
	int width = cli_output_width();
	struct top_canvas canvas = { .width = width > 0 ? width : PIPE_WIDTH, .glyphs = top_glyphs() };

	if (top->shown > 1)
		top_end_line(&canvas);
	top_view_draw(&top->view, &top->frame, &canvas, TOP_ANY_HEIGHT);
	top_canvas_print(&canvas, stdout);
	free(canvas.cells.items);
}

/* libpcp ignores SIGPIPE for its sockets' sake, but `top | head` should end as quietly as any filter. */
static bool flush_output(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return true;
	if (errno == EPIPE) {
		signal(SIGPIPE, SIG_DFL);
		raise(SIGPIPE);
	}
	return false;
}

static MUST_CHECK int run_in_batch(struct top *top, struct tally_err *err)
{
	uint64_t due_ns = tally_now_ns(top->ctx);

	while (flush_output() && (top->samples == 0 || top->shown < top->samples)) {
		due_ns = top_next_due(top, due_ns, top->source.interval_s);
		if (!top->source.archive)
			top->ctx->kernel->sleep_ns(top->ctx->kernel, tally_time_left(top->ctx, due_ns));

		int rc = top_step(top, err);

		if (rc < 0)
			return rc == -ENODATA && top->shown > 0 ? 0 : rc;
		if (top->json)
			top_print_json(&top->frame);
		else
			print_text(top);
	}
	return 0;
}

int cli_top(struct tally_ctx *ctx, int argc, char **argv)
{
	struct top top = { .ctx = ctx, .frame = { .host = "", .notice = "" } };
	struct tally_err err;
	int exit_code = parse_options(&top, argc, argv);

	if (exit_code != CLI_GO_ON)
		return exit_code;
	cli_need_memory(tally_ratios_load(ctx, tally_default_data_path(), &top.ratios) == 0);

	int rc = cli_sampler_new(&top.source, &top.ratios, &top.sampler, &err);

	if (rc == 0)
		rc = top.batch || top.json ? -ENOTTY : top_run_on_terminal(&top, &err);
	if (rc == -ENOTTY)
		rc = run_in_batch(&top, &err);
	cli_sampler_free(top.sampler);
	tally_ratios_free(&top.ratios);
	top_frame_free(&top.frame);
	top_view_free(&top.view);
	if (rc == -ENODATA)
		return cli_fail(CLI_FAILED, "a rate needs two samples, and %s has fewer in the time window",
				top.source.archive);
	return rc < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : CLI_OK;
}
