/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/top.h"

#include "base/suggest.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/client.h"
#include "cli/wrap.h"
#include "kernel/kernel.h"

#include <getopt.h>
#include <signal.h>

#define PIPE_WIDTH 100
#define SHORTEST_INTERVAL_S 0.01
#define LONGEST_INTERVAL_S (366 * 86400.0)
#define GO_ON (-1)

enum output {
	SCREEN,
	TEXT,
	JSON
};

static const char help[] =
	"Usage: pmtally top [OPTION...]\n\n"
	"Watch a node's counters through PCP: a heat map of its CPUs, IPC, memory\n"
	"bandwidth, power and the busiest jobs. '~' marks an estimate.\n\n"
	"Options:\n"
	"  -h, --host HOST       the pmcd to watch (default: the local one)\n"
	"  -a, --archive FILE    replay an archive\n"
	"  -S, --start TIME      where to start in the archive, such as 10min or @14:30\n"
	"  -T, --finish TIME     where to stop in the archive\n"
	"  -t, --interval TIME   between samples (default: 1s, or as the archive has them)\n"
	"  -s, --samples N       stop after N\n"
	"  -m, --measure NAME    what the heat map shows (default: IPC, if it is counted)\n"
	"  -b, --batch           print plain text, as for a pipe\n"
	"      --json            print one line of JSON for each sample\n"
	"      --help            show this help\n"
	"  -V, --version         show the version\n\n"
	"Keys: left and right choose the measure, up and down scroll, space pauses,\n"
	"n takes one step, q quits.\n\n"
	"Examples:\n"
	"  pmtally top\n"
	"  pmtally top -h node17 -m cache_misses\n"
	"  pmtally top -a /var/log/pcp/pmlogger/node17 -S @14:30 -t 1min\n"
	"  pmtally top --json -s 1 | jq '.jobs[0]'\n\n"
	"Exit status: 0, 1 if the source cannot be read, 2 for a usage error.\n"
	"See pmtally-top(1).\n";

static bool parse_interval(const char *text, double *out)
{
	cli_pcp_time interval;
	char *why = NULL;

	*out = pmParseInterval(text, &interval, &why) < 0 ? 0 : cli_pcp_seconds(&interval);
	free(why);
	return *out >= SHORTEST_INTERVAL_S && *out <= LONGEST_INTERVAL_S;
}

static int take_option(struct top *top, int option, enum output *output)
{
	switch (option) {
	case 'h':
		top->source.host = optarg;
		return GO_ON;
	case 'a':
		top->source.archive = optarg;
		return GO_ON;
	case 'S':
		top->source.start = optarg;
		return GO_ON;
	case 'T':
		top->source.finish = optarg;
		return GO_ON;
	case 't':
		if (parse_interval(optarg, &top->source.interval_s))
			return GO_ON;
		return cli_fail(CLI_USAGE,
				"'%s' is not an interval from 10msec to a year, such as 0.5 or 2min", optarg);
	case 's':
		if (tally_parse_u64(optarg, &top->samples) == 0 && top->samples > 0)
			return GO_ON;
		return cli_fail(CLI_USAGE, "'%s' is not a number of samples, 1 or more", optarg);
	case 'm':
		snprintf(top->view.chosen, sizeof(top->view.chosen), "%s", optarg);
		return GO_ON;
	case 'b':
		*output = TALLY_MAX(*output, TEXT);
		return GO_ON;
	case 'j':
		*output = JSON;
		return GO_ON;
	default:
		return cli_other_option(option, help);
	}
}

static int parse_options(struct top *top, int argc, char **argv, enum output *output)
{
	static const struct option options[] = {
		{ "host", required_argument, NULL, 'h' },     { "archive", required_argument, NULL, 'a' },
		{ "start", required_argument, NULL, 'S' },    { "finish", required_argument, NULL, 'T' },
		{ "interval", required_argument, NULL, 't' }, { "samples", required_argument, NULL, 's' },
		{ "measure", required_argument, NULL, 'm' },  { "batch", no_argument, NULL, 'b' },
		{ "json", no_argument, NULL, 'j' },	      { "help", no_argument, NULL, 'H' },
		{ "version", no_argument, NULL, 'V' },	      { 0 },
	};
	struct top_source *source = &top->source;

	for (int option; (option = getopt_long(argc, argv, "h:a:S:T:t:s:m:bV", options, NULL)) != -1;) {
		int exit_code = take_option(top, option, output);

		if (exit_code != GO_ON)
			return exit_code;
	}
	if (optind < argc)
		return cli_fail(CLI_USAGE, "unexpected '%s'; name a host with -h and an archive with -a",
				argv[optind]);
	if (source->host && source->archive)
		return cli_fail(CLI_USAGE, "-h and -a cannot be used together");
	if ((source->start || source->finish) && !source->archive)
		return cli_fail(CLI_USAGE, "-S and -T need an archive (-a)");
	if (!source->archive && source->interval_s == 0)
		source->interval_s = 1;
	return GO_ON;
}

static MUST_CHECK int check_chosen_measure(const struct top *top, struct tally_err *err)
{
	struct tally_suggest suggest = { .wrong = top->view.chosen };

	if (!top->view.chosen[0] || top->frame.measures.n == 0 || top_view_chosen(&top->view, &top->frame))
		return 0;
	for (size_t i = 0; i < top->frame.measures.n; i++) {
		if (top->frame.measures.items[i].scope == TOP_CPU)
			tally_suggest_offer(&suggest, top->frame.measures.items[i].name);
	}
	tally_err_set(err, -ENOENT, "%s counts no '%s' by CPU", top->frame.host, top->view.chosen);
	tally_suggest_append(&suggest, err);
	return -ENOENT;
}

int top_step(struct top *top, struct tally_err *err)
{
	int rc = top_sampler_next(top->sampler, &top->frame, err);

	if (rc < 0)
		return rc;
	if (top_view_remember(&top->view, &top->frame) < 0)
		return tally_no_memory(err);
	return top->shown++ == 0 ? check_chosen_measure(top, err) : 0;
}

uint64_t top_next_due(const struct top *top, uint64_t due_ns, double interval_s)
{
	uint64_t interval_ns = (uint64_t)(interval_s * 1e9), now = tally_now_ns(top->ctx);

	return due_ns + interval_ns / 2 > now ? due_ns + interval_ns : now + interval_ns;
}

static MUST_CHECK int print_text(const struct top *top, struct tally_err *err)
{
	int width = cli_output_width();
	struct top_canvas canvas = { .width = width > 0 ? width : PIPE_WIDTH, .glyphs = top_glyphs() };

	if (top->shown > 1)
		top_end_line(&canvas);
	top_view_draw(&top->view, &top->frame, &canvas, TOP_ANY_HEIGHT);
	top_canvas_print(&canvas, stdout);
	free(canvas.cells.items);
	return canvas.failed ? tally_no_memory(err) : 0;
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

static MUST_CHECK int run_in_batch(struct top *top, enum output output, struct tally_err *err)
{
	uint64_t due_ns = tally_now_ns(top->ctx);
	int rc = 0;

	while (rc == 0 && flush_output() && (top->samples == 0 || top->shown < top->samples)) {
		due_ns = top_next_due(top, due_ns, top->source.archive ? 0 : top->source.interval_s);

		uint64_t now = tally_now_ns(top->ctx);

		if (due_ns > now)
			top->ctx->kernel->sleep_ns(top->ctx->kernel, due_ns - now);
		rc = top_step(top, err);
		if (rc == 0 && output == JSON)
			top_print_json(&top->frame);
		else if (rc == 0)
			rc = print_text(top, err);
	}
	return rc == -ENODATA && top->shown > 0 ? 0 : rc;
}

int cli_top(struct tally_ctx *ctx, int argc, char **argv)
{
	struct top top = { .ctx = ctx };
	enum output output = SCREEN;
	struct tally_err err;
	int exit_code = parse_options(&top, argc, argv, &output);

	if (exit_code != GO_ON)
		return exit_code;

	int rc = top_sampler_new(&top.source, &top.sampler, &err);

	if (rc == 0)
		rc = output == SCREEN ? top_run_on_terminal(&top, &err) : -ENOTTY;
	if (rc == -ENOTTY)
		rc = run_in_batch(&top, output, &err);
	top_sampler_free(top.sampler);
	top_frame_free(&top.frame);
	top_view_free(&top.view);
	if (rc == -ENODATA)
		return cli_fail(CLI_FAILED,
				"a rate needs two samples, and %s has fewer in the time asked for",
				top.source.archive);
	return rc < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : CLI_OK;
}
