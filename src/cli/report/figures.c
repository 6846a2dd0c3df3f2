/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/figures.h"

#include <math.h>
#include <time.h>

/* A job's share of its packages is an estimate once this much of its time is in intervals that it did not
 * fill. */
#define MOST_PRORATED 0.1
#define ABSENT ((struct tally_quantity){ NAN, false })

const struct report_measure_info report_measures[REPORT_N_MEASURES] = {
	[REPORT_CPU_USE] = { "cpu_use", "CPU use", "%", "%", .input = "cpu_time" },
	[REPORT_IPC] = { "ipc", "IPC", "", "", .ratio = "ipc" },
	[REPORT_FLOP_RATE] = { "flop_rate", "FLOP/s", "FLOP/s", "", .ratio = "flop_rate" },
	[REPORT_BANDWIDTH] = { "bandwidth", "Memory bandwidth", "B/s", "B/s", .ratio = "bandwidth" },
	[REPORT_POWER] = { "package_watts", "Package power", "W", "W", .ratio = "package_watts" },
	[REPORT_INSTRUCTION_RATE] = { "instruction_rate", "Instructions", "/s", "/s",
				      .input = "cpu.instructions" },
	[REPORT_FAULT_RATE] = { "page_fault_rate", "Page faults", "/s", "/s", .input = "cpu.page_faults" },
};

/* The sums have no CPUs of their own. */
static const struct tally_cpuset one_place = { { 1 } };

void report_formulas_init(struct report_formulas *formulas, const struct tally_ratios *ratios)
{
	tally_operands offered = { 0 };

	formulas->ratios = ratios;
	formulas->bindings = cli_allocated(calloc(ratios->ratios.n + 1, sizeof(*formulas->bindings)));
	for (size_t i = 0; i < ratios->inputs.n; i++)
		cli_need_memory(tally_list_push(&offered, (struct tally_operand){ ratios->inputs.items[i],
										  &ratios->inputs.items[i], 1,
										  .cpus = one_place }) == 0);
	for (size_t i = 0; i < ratios->ratios.n; i++)
		cli_need_memory(tally_ratio_bind(ratios, ratios->ratios.items[i], &offered,
						 &formulas->bindings[i]) != -ENOMEM);
	free(offered.items);
}

void report_formulas_free(struct report_formulas *formulas)
{
	for (size_t i = 0; i < formulas->ratios->ratios.n; i++)
		free(formulas->bindings[i].operands.items);
	free(formulas->bindings);
}

/* NULL for NULL. */
static struct report_sum *sum_of(const struct report_figures *figures, const struct tally_input *input)
{
	const struct tally_ratios *ratios = figures->formulas->ratios;

	for (size_t i = 0; i < ratios->inputs.n; i++)
		if (ratios->inputs.items[i] == input)
			return &figures->inputs[i];
	return NULL;
}

static const struct report_sum *sum_named(const struct report_figures *figures, const char *input)
{
	return sum_of(figures, tally_ratios_input(figures->formulas->ratios, input));
}

static struct report_sum sum_of_count(const struct report_run *run, const struct report_count *count)
{
	double elapsed_s = run->end - run->start;
	bool is_short = count->seconds < CLI_FULL_DUTY * elapsed_s;
	struct report_sum sum = { 1,
				  count->value,
				  count->seconds > 0 ? count->timed * (elapsed_s / count->seconds)
						     : (double)NAN,
				  count->seconds,
				  count->coverage,
				  count->estimated,
				  .shared_out = count->shared_out };

	if (count->shared_out) {
		sum.total = count->seconds >= elapsed_s / 2 ? sum.amount : (double)NAN;
		sum.estimated |= is_short || count->prorated_s > MOST_PRORATED * elapsed_s;
	}
	sum.rate_estimated = sum.estimated || is_short || run->flaws & REPORT_START_GUESSED ||
			     (run->flaws & REPORT_SHORT_COUNTS && !count->is_kernels && !count->shared_out);
	return sum;
}

static void add_sum(struct report_sum *to, const struct report_sum *sum, bool is_first_of_run)
{
	to->n_runs += is_first_of_run;
	to->seconds += is_first_of_run ? sum->seconds : 0;
	to->total += sum->total;
	to->amount += sum->amount;
	to->coverage += sum->coverage;
	to->estimated |= sum->estimated;
	to->rate_estimated |= sum->rate_estimated;
	to->shared_out |= sum->shared_out;
}

static bool is_first_for_input(const struct report_run *run, const struct report_count *count)
{
	for (const struct report_count *other = run->counts.items; other < count; other++)
		if (other->stands_for_input && other->input == count->input)
			return false;
	return true;
}

static struct report_sum *total_named(struct report_figures *figures, const char *name)
{
	for (size_t i = 0; i < figures->totals.n; i++)
		if (figures->totals.items[i].name == name)
			return &figures->totals.items[i].sum;
	cli_need_memory(tally_list_push(&figures->totals, (struct report_total){ .name = name }) == 0);
	return &figures->totals.items[figures->totals.n - 1].sum;
}

static struct report_figures no_figures(const struct report_formulas *formulas)
{
	return (struct report_figures){ formulas,
					.inputs = cli_allocated(calloc(formulas->ratios->inputs.n + 1,
								       sizeof(struct report_sum))) };
}

/* Steps that run side by side on a node have the same CPUs. */
static void add_allocation(struct report_figures *figures, const struct report_job *node)
{
	double cpus = NAN, allocated_s = 0, longest_s = 0;

	for (const struct report_run *run = node->runs; run < node->runs + node->n_runs; run++) {
		double own_s = run->cgroup[0] ? run->allocated_s : run->cpus * (run->end - run->start);

		cpus = fmax(cpus, run->cpus);
		allocated_s += own_s;
		longest_s = fmax(longest_s, own_s);
	}
	figures->cpus += cpus;
	figures->allocated_s +=
		isnan(cpus) ? cpus : fmin(allocated_s, fmax(longest_s, cpus * (node->end - node->start)));
}

struct report_figures report_figures_of(const struct report_formulas *formulas, const struct report_job *job)
{
	struct report_figures figures = no_figures(formulas);

	figures.n_runs = job->n_runs;
	figures.elapsed_s = job->end - job->start;
	for (struct report_job node = { 0 }; report_next_node(job, &node);)
		add_allocation(&figures, &node);
	for (const struct report_run *run = job->runs; run < job->runs + job->n_runs; run++) {
		for (const struct report_count *count = run->counts.items; count < cli_end_of(run->counts);
		     count++) {
			struct report_sum sum = sum_of_count(run, count);

			if (!count->is_kernels)
				add_sum(total_named(&figures, count->name), &sum, true);
			if (!count->stands_for_input)
				continue;
			/* Two counts that are short by different amounts give no exact ratio. */
			sum.estimated |= run->flaws & REPORT_SHORT_COUNTS && !count->input->is_time &&
					 !count->shared_out;
			add_sum(sum_of(&figures, count->input), &sum, is_first_for_input(run, count));
		}
	}
	return figures;
}

void report_figures_free(struct report_figures *figures)
{
	free(figures->inputs);
	free(figures->totals.items);
}

static bool is_everywhere(const struct report_figures *figures, const struct report_sum *sum)
{
	return sum && sum->n_runs == figures->n_runs && sum->n_runs > 0;
}

struct tally_quantity report_total(const struct report_figures *figures, const struct report_sum *sum)
{
	return is_everywhere(figures, sum) ? (struct tally_quantity){ sum->total, sum->estimated } : ABSENT;
}

struct tally_quantity report_input(const struct report_figures *figures, const char *name)
{
	return report_total(figures, sum_named(figures, name));
}

static struct tally_quantity amount_of(const struct report_figures *figures, const struct report_sum *sum)
{
	return is_everywhere(figures, sum) ? (struct tally_quantity){ sum->amount, sum->rate_estimated }
					   : ABSENT;
}

struct evaluation {
	const struct report_figures *figures;
	bool takes_totals;
};

static struct tally_quantity look_up(const void *data, const void *source, const struct tally_cpuset *cpus)
{
	const struct evaluation *evaluation = data;
	const struct report_figures *figures = evaluation->figures;
	const struct report_sum *sum = &figures->inputs[(struct tally_input *const *)source -
							figures->formulas->ratios->inputs.items];

	return evaluation->takes_totals ? report_total(figures, sum) : amount_of(figures, sum);
}

static struct tally_quantity if_finite(struct tally_quantity quantity)
{
	return isfinite(quantity.value) ? quantity : ABSENT;
}

static struct tally_quantity evaluate(const struct report_figures *figures,
				      const struct tally_binding *binding)
{
	const struct tally_ratio *ratio = binding->ratio;
	/* Counts of the same time are divided as they are, even if that time is not known. */
	struct evaluation evaluation = { figures,
					 ratio->unit == TALLY_RATIO || ratio->unit == TALLY_PERCENT };
	const struct report_sum *first = sum_of(figures, ratio->inputs.items[0]), *first_of_pmu = NULL;

	for (size_t i = 0; i < ratio->inputs.n; i++) {
		const struct report_sum *sum = sum_of(figures, ratio->inputs.items[i]);
		bool is_of_pmu = !ratio->inputs.items[i]->software && !ratio->per_package;

		first_of_pmu = first_of_pmu || !is_of_pmu ? first_of_pmu : sum;
		if (!is_everywhere(figures, sum) || (is_of_pmu && sum->coverage != first_of_pmu->coverage))
			return ABSENT;
		evaluation.takes_totals &=
			fabs(sum->seconds - first->seconds) <= (1 - CLI_FULL_DUTY) * first->seconds;
	}
	return if_finite(tally_binding_value(
		binding, &(struct tally_counts){ look_up, &evaluation, figures->elapsed_s, false },
		&one_place));
}

struct tally_quantity report_ratio(const struct report_figures *figures, const char *name)
{
	const struct report_formulas *formulas = figures->formulas;

	for (size_t i = 0; i < formulas->ratios->ratios.n; i++)
		if (strcmp(formulas->ratios->ratios.items[i]->name, name) == 0)
			return evaluate(figures, &formulas->bindings[i]);
	return ABSENT;
}

struct tally_quantity report_quotient(const struct report_figures *figures, const char *input,
				      const char *divisor)
{
	struct tally_quantity above = amount_of(figures, sum_named(figures, input)),
			      below = amount_of(figures, sum_named(figures, divisor));

	return if_finite(
		(struct tally_quantity){ above.value / below.value, above.estimated || below.estimated });
}

struct tally_quantity report_measure(const struct report_figures *figures, enum report_measure measure)
{
	const struct report_measure_info *info = &report_measures[measure];

	if (info->ratio)
		return report_ratio(figures, info->ratio);

	struct tally_quantity rate = amount_of(figures, sum_named(figures, info->input));

	rate.value /= measure == REPORT_CPU_USE ? 1e9 * figures->allocated_s : figures->elapsed_s;
	return if_finite(rate);
}

struct tally_quantity report_cpu_seconds(const struct report_figures *figures)
{
	struct tally_quantity time = report_input(figures, "cpu_time");

	return (struct tally_quantity){ time.value / 1e9, time.estimated };
}

struct tally_quantity report_wasted_core_hours(const struct report_figures *figures)
{
	struct tally_quantity use = report_measure(figures, REPORT_CPU_USE);

	return isnan(use.value)
		       ? ABSENT
		       : (struct tally_quantity){ fmax(1 - use.value, 0) * figures->allocated_s / 3600,
						  use.estimated };
}

struct tally_quantity report_joules(const struct report_figures *figures)
{
	struct tally_quantity energy = report_input(figures, "energy.package");

	return if_finite((struct tally_quantity){ energy.value / 1e6, energy.estimated });
}

static void add_slice(struct report_figures *figures, const struct report_run *run, double from, double to)
{
	figures->n_runs++;
	figures->allocated_s += run->cpus * (to - from);
	for (const struct report_count *count = run->counts.items; count < cli_end_of(run->counts); count++) {
		if (!count->stands_for_input)
			continue;

		double amount = report_trace_rate(&count->trace, from, to) * (to - from);

		add_sum(sum_of(figures, count->input),
			&(struct report_sum){ 1, amount, amount, .coverage = count->coverage },
			is_first_for_input(run, count));
	}
}

void report_time_line(const struct report_formulas *formulas, const struct report_job *job,
		      enum report_measure measure, double from, double to, size_t n, double *out)
{
	struct report_figures slice = no_figures(formulas);
	double width_s = (to - from) / (double)n;

	for (size_t i = 0; i < n; i++) {
		double start = fmax(from + (double)i * width_s, job->start),
		       end = fmin(from + (double)(i + 1) * width_s, job->end);

		memset(slice.inputs, 0, formulas->ratios->inputs.n * sizeof(*slice.inputs));
		slice = (struct report_figures){ formulas, .elapsed_s = end - start, .inputs = slice.inputs };
		for (const struct report_run *run = job->runs; run < job->runs + job->n_runs; run++)
			if (fmin(run->end, end) - fmax(run->start, start) > width_s / 1000)
				add_slice(&slice, run, fmax(run->start, start), fmin(run->end, end));
		out[i] = report_measure(&slice, measure).value;
	}
	report_figures_free(&slice);
}

struct cli_figure report_format(const char *symbol, struct tally_quantity quantity)
{
	return cli_figure(symbol, quantity.estimated,
			  symbol[0] == '%' ? 100 * quantity.value : quantity.value);
}

struct cli_figure report_format_whole(double number)
{
	struct cli_figure figure = { "-" };

	if (fabs(number) < 1e15)
		snprintf(figure.text, sizeof(figure.text), "%.0f", number);
	return figure;
}

struct cli_figure report_format_duration(double seconds)
{
	struct cli_figure figure = { "-" };
	unsigned whole = seconds > 0 && seconds < UINT_MAX - 1 ? (unsigned)(seconds + 0.5) : 0;

	if (seconds < 59.5)
		snprintf(figure.text, sizeof(figure.text), "%.*f s", seconds < 9.95 && seconds > 0, seconds);
	else if (whole > 0)
		snprintf(figure.text, sizeof(figure.text), "%u:%02u:%02u", whole / 3600, whole / 60 % 60,
			 whole % 60);
	return figure;
}

struct cli_figure report_format_time(double time)
{
	struct cli_figure figure = { "-" };
	time_t whole = time > 0 && time < UINT_MAX ? (time_t)time : 0;
	struct tm local;

	if (whole > 0 && localtime_r(&whole, &local))
		strftime(figure.text, sizeof(figure.text), "%Y-%m-%d %H:%M:%S", &local);
	return figure;
}
