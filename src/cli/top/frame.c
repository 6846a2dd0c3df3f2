/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/frame.h"

#include "base/text.h"
#include "cli/cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* About 2% of a CPU. */
#define IDLE_CYCLES_PER_SECOND 5e7

/* These come first, in this order. */
static const char *const leading_roles[] = {
	"ipc",
	"flops",
	"bandwidth",
	"energy.package",
	"instructions",
	"cycles",
	"cache_miss_ratio",
	"branch_miss_ratio",
	"page_faults",
	"context_switches",
};

/*
 * Ratios are bound over sets of CPUs. For counts of packages, whose numbers may be large, a set holds
 * positions in frame->packages. For counts of jobs it holds kinds of core.
 */
struct query {
	const struct top_frame *frame;
	int job;
};

void top_frame_free(struct top_frame *frame)
{
	for (size_t i = 0; i < frame->measures.n; i++) {
		if (frame->measures.items[i].binding)
			free(frame->measures.items[i].binding->operands.items);
		free(frame->measures.items[i].binding);
	}
	free(frame->measures.items);
	free(frame->packages.items);
	free(frame->jobs.items);
}

static struct tally_cpuset everything(void)
{
	struct tally_cpuset set;

	memset(&set, 0xff, sizeof(set));
	return set;
}

static int package_position(const struct top_frame *frame, int package)
{
	for (size_t i = 0; i < frame->packages.n; i++)
		if (frame->packages.items[i] == package)
			return (int)i;
	return -1;
}

static void add_to_set(struct tally_cpuset *set, const struct top_frame *frame, enum cli_scope scope, int id)
{
	int member = scope == CLI_PER_PACKAGE ? package_position(frame, id) : id;

	if (member >= 0 && member < TALLY_MAX_CPUS)
		tally_cpuset_add(set, member);
}

static struct tally_cpuset set_of(const struct top_frame *frame, const struct cli_counter *counter)
{
	struct tally_cpuset set = { 0 };

	for (size_t i = 0; i < counter->counts.n && counter->scope != CLI_PER_JOB; i++)
		add_to_set(&set, frame, counter->scope, counter->counts.items[i].id);
	return set;
}

/* Rates, since each counter may have an interval of its own. */
static struct tally_quantity sum_rates(const void *data, const void *source, const struct tally_cpuset *set)
{
	const struct query *query = data;
	const struct cli_counter *counter = source;
	double sum = NAN;

	if (counter->scope == CLI_PER_JOB)
		return (struct tally_quantity){ cli_counter_at(counter, query->job) / counter->interval_s,
						false };
	tally_for_each_cpu (member, set) {
		double count = cli_counter_at(counter, counter->scope != CLI_PER_PACKAGE
							       ? member
							       : query->frame->packages.items[member]);

		sum = isnan(sum) ? count : sum + fmax(count, 0); /* an offline CPU adds nothing */
	}
	return (struct tally_quantity){ sum / counter->interval_s, false };
}

static double value_over(const struct top_measure *measure, struct query query,
			 const struct tally_cpuset *set)
{
	struct tally_counts rates = { sum_rates, &query, 1, measure->scope != CLI_PER_JOB };

	if (!measure->has_values)
		return NAN;
	return measure->scale * (measure->counter ? sum_rates(&query, measure->counter, set)
						  : tally_binding_value(measure->binding, &rates, set))
					.value;
}

double top_measure_at(const struct top_measure *measure, const struct top_frame *frame, int id)
{
	if (measure->counter)
		return measure->scale * cli_counter_at(measure->counter, id) / measure->counter->interval_s;

	struct tally_cpuset set = measure->scope == CLI_PER_JOB ? everything() : (struct tally_cpuset){ 0 };

	add_to_set(&set, frame, measure->scope, id);
	return value_over(measure, (struct query){ frame, id }, &set);
}

double top_measure_total(const struct top_measure *measure, const struct top_frame *frame)
{
	struct tally_cpuset set = measure->counter ? set_of(frame, measure->counter) : everything();

	return measure->partial ? (double)NAN : value_over(measure, (struct query){ frame, -1 }, &set);
}

size_t top_frame_package_end(const struct top_frame *frame, size_t first)
{
	size_t end = first;

	while (end < frame->cpus.n && frame->cpus.items[end].package == frame->cpus.items[first].package)
		end++;
	return end;
}

double top_measure_in_package(const struct top_measure *measure, const struct top_frame *frame, size_t first)
{
	struct tally_cpuset set = { 0 };

	if (measure->scope == CLI_PER_PACKAGE)
		return top_measure_at(measure, frame, frame->cpus.items[first].package);
	for (size_t i = first, end = top_frame_package_end(frame, first); i < end; i++)
		tally_cpuset_add(&set, frame->cpus.items[i].number);
	return measure->partial ? (double)NAN : value_over(measure, (struct query){ frame, -1 }, &set);
}

bool top_cpu_is_idle(const struct top_frame *frame, const struct top_measure *measure, int cpu)
{
	for (size_t i = 0; measure->binding && frame->cycles && i < frame->measures.n; i++) {
		const struct top_measure *cycles = &frame->measures.items[i];

		if (cycles->scope == CLI_PER_CPU && cycles->counter &&
		    cycles->counter->input == frame->cycles &&
		    top_measure_at(cycles, frame, cpu) < IDLE_CYCLES_PER_SECOND)
			return true;
	}
	return false;
}

const char *top_measure_key(const struct top_measure *measure)
{
	return measure->metric[0] ? measure->metric : measure->name;
}

bool top_job_is_estimated(const struct cli_job *job, const struct top_measure *measure)
{
	const struct tally_input *input = measure->counter ? measure->counter->input : NULL;

	return measure->estimated || (job->estimated && !(input && input->software));
}

const struct top_measure *top_frame_role(const struct top_frame *frame, const char *role)
{
	for (size_t i = 0; i < frame->measures.n; i++)
		if (frame->measures.items[i].scope != CLI_PER_JOB &&
		    strcmp(frame->measures.items[i].role, role) == 0)
			return &frame->measures.items[i];
	return NULL;
}

static void add_counter(struct top_frame *frame, const struct cli_counter *counter)
{
	const char *role = counter->input ? counter->input->name : counter->name;
	struct top_measure measure = {
		.name = counter->name,
		.metric = counter->metric,
		.role = role + (tally_starts_with(role, "cpu.") ? strlen("cpu.") : 0),
		.reason = counter->reason,
		.scope = counter->scope,
		.unit = TALLY_PER_SECOND,
		.scale = 1,
		.has_values = counter->counts.n > 0,
		.estimated = counter->estimated,
		.partial = counter->partial,
		.counter = counter,
	};
	const struct top_measure *twin = top_frame_role(frame, measure.role);

	/* The default set counts some events under two names. The portable one comes first. It never has
	 * PMU_EVENT_. */
	if (twin && counter->scope != CLI_PER_JOB && tally_starts_with(twin->metric, "tally.") &&
	    twin->counter->counts.n >= counter->counts.n && counter->name[strlen(counter->name) - 1] != '_')
		return;
	if (tally_starts_with(role, "energy.")) {
		measure.unit = TALLY_WATTS;
		measure.scale = 1e-6;
	} else if (tally_starts_with(role, "memory.")) {
		measure.unit = TALLY_BYTES_PER_SECOND;
	} else if (counter->input && counter->input->is_time) {
		measure.unit = TALLY_CPUS;
		measure.scale = 1e-9;
	}
	cli_need_memory(tally_list_push(&frame->measures, measure) == 0);
	for (size_t i = 0; i < counter->counts.n && counter->scope == CLI_PER_PACKAGE; i++)
		if (package_position(frame, counter->counts.items[i].id) < 0)
			cli_need_memory(tally_list_push(&frame->packages, counter->counts.items[i].id) == 0);
}

static void offer(const struct top_frame *frame, const struct cli_counter *counter, tally_operands *operands)
{
	struct tally_operand operand = { counter->input, counter, 1,
					 .divisible = counter->scope != CLI_PER_JOB,
					 .cpus = set_of(frame, counter) };
	size_t kind = 0;

	while (kind < operands->n &&
	       strcmp(((const struct cli_counter *)operands->items[kind].source)->core_pmu,
		      counter->core_pmu) != 0)
		kind++;
	if (counter->scope == CLI_PER_JOB && counter->core_pmu[0])
		add_to_set(&operand.cpus, frame, CLI_PER_JOB, (int)kind);
	else if (counter->scope == CLI_PER_JOB)
		operand.cpus = everything();
	cli_need_memory(tally_list_push(operands, operand) == 0);
}

/* A failed counter that is not used still spoils the sum, unless one that is used covers its kind of core. */
static bool bears_on(const struct tally_binding *binding, const struct cli_counter *counter)
{
	bool is_replaced = false;

	for (size_t i = 0; i < binding->operands.n; i++) {
		const struct cli_counter *used = binding->operands.items[i].source;

		if (used == counter)
			return true;
		is_replaced |= used->input == counter->input &&
			       (!used->core_pmu[0] || strcmp(used->core_pmu, counter->core_pmu) == 0);
	}
	return counter->partial && !is_replaced;
}

/* False if an input has no counter. The ratio is shown otherwise, if only with the reason why it has no
 * value. */
static bool offer_inputs(const struct top_frame *frame, const struct tally_ratio *ratio, enum cli_scope scope,
			 tally_operands *operands)
{
	for (size_t i = 0; i < ratio->inputs.n; i++) {
		size_t n_before = operands->n;

		for (size_t j = 0; j < frame->measures.n; j++) {
			const struct cli_counter *counter = frame->measures.items[j].counter;

			if (counter && counter->scope == scope && counter->input == ratio->inputs.items[i])
				offer(frame, counter, operands);
		}
		if (operands->n == n_before)
			return false;
	}
	return true;
}

static void add_ratio(struct top_frame *frame, const struct tally_ratio *ratio, enum cli_scope scope)
{
	const char *name = ratio->shown_as[TALLY_IN_TOP];
	struct top_measure measure = {
		name, "", name, "", scope, ratio->unit, .scale = ratio->unit == TALLY_PERCENT ? 100 : 1
	};
	tally_operands operands = { 0 };

	if (name && offer_inputs(frame, ratio, scope, &operands)) {
		measure.binding = cli_allocated(malloc(sizeof(*measure.binding)));

		int rc = tally_ratio_bind(frame->ratios, ratio, &operands, measure.binding);

		cli_need_memory(rc != -ENOMEM);
		measure.has_values = rc == 0;
		for (size_t i = 0; i < operands.n; i++) {
			const struct cli_counter *counter = operands.items[i].source;

			if (rc == 0 && !bears_on(measure.binding, counter))
				continue;
			measure.estimated |= counter->estimated;
			measure.partial |= counter->partial;
			measure.has_values &= counter->counts.n > 0 || operands.items[i].divisible;
			measure.reason = measure.reason[0] ? measure.reason : counter->reason;
		}
		cli_need_memory(tally_list_push(&frame->measures, measure) == 0);
	}
	free(operands.items);
}

static size_t rank_of(const struct top_measure *measure)
{
	size_t rank = 0;

	while (rank < TALLY_COUNT_OF(leading_roles) && strcmp(measure->role, leading_roles[rank]) != 0)
		rank++;
	return rank;
}

static int by_rank(const void *a, const void *b)
{
	const struct top_measure *left = a, *right = b;
	int order = (int)rank_of(left) - (int)rank_of(right);

	order = order ? order : strcasecmp(left->name, right->name);
	return order ? order : strcmp(left->metric, right->metric);
}

static const char *notice_for(const struct cli_interval *interval, bool from_archive)
{
	if (interval->lost_pmcd)
		return "pmcd is not answering; trying again.";
	if (interval->released)
		return "The hardware counters are released; 'pmtally status' shows to whom.";
	if (interval->counters.n > 0)
		return "";
	if (from_archive)
		return "Nothing was logged in this interval.";
	return interval->lost_agent ? "The agent is not answering; waiting for it."
				    : "The agent counts nothing; 'pmtally doctor' says why.";
}

void top_frame_fill(struct top_frame *frame, const struct cli_interval *interval,
		    const struct tally_ratios *ratios, bool from_archive)
{
	top_frame_free(frame);
	memset(frame, 0, sizeof(*frame));
	frame->ratios = ratios;
	frame->cycles = tally_ratios_input(ratios, "cpu.cycles");
	frame->host = interval->host;
	frame->notice = notice_for(interval, from_archive);
	frame->time = interval->time;
	frame->interval_s = interval->length_s;
	frame->cpus = interval->cpus;
	for (size_t i = 0; i < interval->counters.n; i++)
		add_counter(frame, interval->counters.items[i]);
	for (size_t i = 0; i < ratios->ratios.n; i++) {
		const struct tally_ratio *ratio = ratios->ratios.items[i];

		add_ratio(frame, ratio, ratio->per_package ? CLI_PER_PACKAGE : CLI_PER_CPU);
		if (!ratio->shown_as[TALLY_IN_TOP] || !top_frame_role(frame, ratio->shown_as[TALLY_IN_TOP]))
			add_ratio(frame, ratio, CLI_PER_NODE);
		add_ratio(frame, ratio, CLI_PER_JOB);
	}
	if (frame->measures.n > 0)
		qsort(frame->measures.items, frame->measures.n, sizeof(*frame->measures.items), by_rank);
	for (size_t i = 0; i < interval->jobs.n; i++)
		if (!interval->jobs.items[i].ended)
			cli_need_memory(tally_list_push(&frame->jobs, interval->jobs.items[i]) == 0);
}
