/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a job's figures mean. A comparison with NAN is false, so no value and no threshold give no finding. */

#include "cli/report/report.h"

#include <math.h>

#define MOST_NAMED 3

static bool find_idle(const struct report *report, const double *limits, struct tally_buf *evidence)
{
	const struct report_figures *figures = &report->figures;
	struct tally_quantity use = report_measure(figures, REPORT_CPU_USE);

	tally_buf_printf(
		evidence,
		"CPU use was %s: on average %s of its %.0f CPUs were busy. That left %s core-hours unused.",
		report_format("%", use).text, cli_figure("", use.estimated, use.value * figures->cpus).text,
		figures->cpus, report_format("", report_wasted_core_hours(figures)).text);
	return use.value < limits[REPORT_IDLE_CPU_USE];
}

static bool find_behind(const struct report *report, const double *limits, struct tally_buf *evidence)
{
	const struct report_measure_info *work = &report_measures[report->work];
	struct report_spread spread = report_spread_of(report, report->work);
	double least = report_least_work(report);
	size_t n_others = 0;

	if (!(spread.least < least))
		return false;
	tally_buf_printf(
		evidence, "%s on %s: %s, against %s on the median node.", work->title, spread.lowest->name,
		report_format(work->symbol, report_measure(&spread.lowest->figures, report->work)).text,
		report_format(work->symbol, (struct tally_quantity){ spread.median, false }).text);
	for (const struct report_node *node = report->nodes.items; node < cli_end_of(report->nodes); node++)
		if (node != spread.lowest && report_measure(&node->figures, report->work).value < least &&
		    n_others++ < MOST_NAMED)
			tally_buf_printf(evidence, "%s %s", n_others == 1 ? " Also behind:" : ",",
					 node->name);
	if (n_others > MOST_NAMED)
		tally_buf_printf(evidence, " and %zu more", n_others - MOST_NAMED);
	if (n_others > 0)
		tally_buf_printf(evidence, ".");
	return true;
}

static bool find_memory_bound(const struct report *report, const double *limits, struct tally_buf *evidence)
{
	const struct report_figures *figures = &report->figures;
	struct tally_quantity backend = report_ratio(figures, "backend_bound"),
			      ipc = report_ratio(figures, "ipc");
	struct tally_quantity bytes = report_quotient(figures, "memory.read_bytes", "cpu.cycles");
	struct tally_quantity mpki = report_quotient(figures, "cpu.cache_misses", "cpu.instructions");

	bytes.value += fmax(report_quotient(figures, "memory.write_bytes", "cpu.cycles").value, 0);
	mpki.value *= 1000;

	/* The packages' traffic says little of a job that hardly ran. */
	bool has_traffic = bytes.value >= limits[REPORT_MEMORY_BYTES_PER_CYCLE] &&
			   !(report_measure(figures, REPORT_CPU_USE).value < 0.05);
	bool has_misses = mpki.value >= limits[REPORT_MEMORY_MPKI];

	if (isnan(backend.value))
		tally_buf_printf(evidence, "IPC was %s.", report_format("", ipc).text);
	else
		tally_buf_printf(evidence, "%s of the pipeline slots were back-end bound.",
				 report_format("%", backend).text);
	if (has_traffic)
		tally_buf_printf(evidence, " Memory moved %s bytes for each CPU cycle.",
				 report_format("", bytes).text);
	if (has_misses)
		tally_buf_printf(evidence, " The last-level cache missed %s times in 1,000 instructions.",
				 report_format("", mpki).text);
	return (has_traffic || has_misses) &&
	       (isnan(backend.value) ? ipc.value < limits[REPORT_MEMORY_IPC]
				     : backend.value >= limits[REPORT_MEMORY_BACKEND_BOUND]);
}

static bool find_scalar(const struct report *report, const double *limits, struct tally_buf *evidence)
{
	struct tally_quantity density = report_quotient(&report->figures, "cpu.flops", "cpu.instructions");

	tally_buf_printf(evidence,
			 "It did %s floating-point operations for each instruction. One vector instruction "
			 "can do 4 to 32.",
			 report_format("", density).text);
	return density.value >= limits[REPORT_VECTOR_LEAST] && density.value < limits[REPORT_VECTOR_SCALAR];
}

static bool find_share(const struct report *report, const char *ratio, double limit, const char *fate,
		       struct tally_buf *evidence)
{
	struct tally_quantity share = report_ratio(&report->figures, ratio);

	tally_buf_printf(evidence, "%s of the pipeline slots were %s.", report_format("%", share).text, fate);
	return share.value >= limit;
}

static bool find_frontend_bound(const struct report *report, const double *limits, struct tally_buf *evidence)
{
	return find_share(report, "frontend_bound", limits[REPORT_FRONTEND_BOUND], "front-end bound",
			  evidence);
}

static bool find_bad_speculation(const struct report *report, const double *limits,
				 struct tally_buf *evidence)
{
	return find_share(report, "bad_speculation", limits[REPORT_BAD_SPECULATION],
			  "lost to bad speculation", evidence);
}

static const struct rule {
	bool (*holds)(const struct report *report, const double *limits, struct tally_buf *evidence);
	struct report_finding finding;
} rules[] = {
	{ find_idle,
	  { .kind = "idle_cpus",
	    .title = "Allocated CPUs stood idle",
	    .advice = "Ask for fewer CPUs, or check the number of ranks and threads, and the time spent "
		      "waiting for I/O." } },
	{ find_behind,
	  { .kind = "node_behind",
	    .title = "A node was far behind",
	    .advice = "Check how the work is divided, and whether that node is healthy." } },
	{ find_memory_bound,
	  { .kind = "memory_bound",
	    .title = "Bound by memory",
	    .advice = "More CPUs on a node will gain little. Look at the data layout, cache blocking and "
		      "NUMA placement." } },
	{ find_scalar,
	  { .kind = "little_vector_use",
	    .title = "Little vector use",
	    .advice = "Compile for this CPU, as with -O3 -march=native, and use a tuned math library." } },
	{ find_frontend_bound,
	  { .kind = "frontend_bound",
	    .title = "Bound by instruction fetch",
	    .advice = "Try profile-guided and link-time optimization." } },
	{ find_bad_speculation,
	  { .kind = "bad_speculation",
	    .title = "Many mispredicted branches",
	    .advice = "Look for branches that depend on the data in the inner loops." } },
};

void report_find(struct report *report)
{
	const double *limits = report->thresholds.values;

	if (report->figures.elapsed_s < limits[REPORT_SHORTEST_RUN])
		return;
	for (size_t i = 0; i < TALLY_COUNT_OF(rules); i++) {
		AUTO_BUF struct tally_buf evidence = { 0 };
		struct report_finding finding = rules[i].finding;

		if (!rules[i].holds(report, limits, &evidence))
			continue;
		finding.evidence = cli_allocated(tally_buf_take(&evidence));
		cli_need_memory(tally_list_push(&report->findings, finding) == 0);
	}
}
