/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A job's totals, ratios and time lines. Counts are summed over its nodes before anything is divided. */

#include "cli/report/job.h"
#include "cli/samples/figure.h"
#include "formula/bind.h"

/* The ratios, each bound once to the sums of its inputs. */
struct report_formulas {
	const struct tally_ratios *ratios;
	struct tally_binding *bindings; /* beside ratios->ratios */
};

void report_formulas_init(struct report_formulas *formulas, const struct tally_ratios *ratios);
void report_formulas_free(struct report_formulas *formulas);

struct report_sum {
	size_t n_runs;	   /* that have it */
	double total;	   /* as counted */
	double amount;	   /* the same for all of the time, if only a part was counted */
	double seconds;	   /* that were counted */
	uint64_t coverage; /* as in struct report_count */
	bool estimated, rate_estimated, shared_out;
};

struct report_total {
	const char *name;
	struct report_sum sum;
};

struct report_figures {
	const struct report_formulas *formulas;
	size_t n_runs;
	double elapsed_s, cpus, allocated_s;
	struct report_sum *inputs; /* beside ratios->inputs */
	TALLY_LIST(struct report_total) totals;
};

/* What is shown of every job, node and time line. */
enum report_measure {
	REPORT_CPU_USE,
	REPORT_IPC,
	REPORT_FLOP_RATE,
	REPORT_BANDWIDTH,
	REPORT_POWER,
	REPORT_INSTRUCTION_RATE,
	REPORT_FAULT_RATE,
	REPORT_N_MEASURES
};

struct report_measure_info {
	const char *key, *title, *symbol;
	const char *short_symbol;  /* under the title */
	const char *ratio, *input; /* one of them: the ratio's value, or the input's rate */
};

extern const struct report_measure_info report_measures[REPORT_N_MEASURES];

struct report_figures report_figures_of(const struct report_formulas *formulas, const struct report_job *job);
void report_figures_free(struct report_figures *figures);

/* Each is NAN unless every node has what it needs. */
struct tally_quantity report_total(const struct report_figures *figures, const struct report_sum *sum);
struct tally_quantity report_input(const struct report_figures *figures, const char *name);
struct tally_quantity report_ratio(const struct report_figures *figures, const char *name);
struct tally_quantity report_quotient(const struct report_figures *figures, const char *input,
				      const char *divisor);
struct tally_quantity report_measure(const struct report_figures *figures, enum report_measure measure);
struct tally_quantity report_cpu_seconds(const struct report_figures *figures);
struct tally_quantity report_wasted_core_hours(const struct report_figures *figures);
struct tally_quantity report_joules(const struct report_figures *figures); /* of the packages */

/* The measure in n equal parts of the time from `from` to `to`. */
void report_time_line(const struct report_formulas *formulas, const struct report_job *job,
		      enum report_measure measure, double from, double to, size_t n, double *out);

struct cli_figure report_format(const char *symbol,
				struct tally_quantity quantity); /* "%" takes a fraction */
struct cli_figure report_format_whole(double number);
struct cli_figure report_format_duration(double seconds);
struct cli_figure report_format_time(double time); /* local */
