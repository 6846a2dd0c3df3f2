/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/calls.h"

#include <linux/perf_event.h>
#include <stdio.h>

struct model *model_new(int n_cpus)
{
	struct model *model = model_allocated(calloc(1, sizeof(*model)));

	model->seam = model_calls;
	model->ctx.kernel = &model->seam;
	model->now_ns = TALLY_SECOND;
	model->n_cpus = n_cpus;
	model->cpus = model_allocated(calloc((size_t)n_cpus, sizeof(*model->cpus)));
	for (int cpu = 0; cpu < n_cpus; cpu++)
		model->cpus[cpu].online = true;
	return model;
}

void model_free(struct model *model)
{
	if (!model)
		return;
	for (size_t i = 0; i < model->fds.n; i++) {
		if (model->fds.items[i])
			free(model->fds.items[i]->members.items);
		free(model->fds.items[i]);
	}
	for (size_t i = 0; i < model->pmus.n; i++)
		free(model->pmus.items[i]);
	for (int cpu = 0; cpu < model->n_cpus; cpu++)
		free(model->cpus[cpu].groups.items);
	free(model->script.items);
	free(model->registers.items);
	free(model->failing.items);
	free(model->free_fds.items);
	free(model->fds.items);
	free(model->pmus.items);
	free(model->cpus);
	free(model);
}

struct tally_ctx *model_ctx(struct model *model)
{
	return &model->ctx;
}

void model_add_pmu(struct model *model, struct model_pmu pmu)
{
	struct model_pmu *copy = model_allocated(malloc(sizeof(*copy)));

	*copy = pmu;
	model_must(tally_list_push(&model->pmus, copy));
}

uint64_t model_rate(const struct tally_encoding *event)
{
	return (event->config & 0xff) + 1;
}

static enum tally_kind kind_of(const struct model *model, uint32_t type)
{
	if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT)
		return TALLY_KIND_SOFTWARE;
	if (type == PERF_TYPE_BREAKPOINT)
		return TALLY_KIND_BREAKPOINT;
	for (size_t i = 0; i < model->pmus.n; i++) {
		const struct model_pmu *pmu = model->pmus.items[i];

		if (pmu->type == type && (pmu->uncore || pmu->counters == 0))
			return pmu->counters ? TALLY_KIND_UNCORE : TALLY_KIND_FREE;
	}
	return TALLY_KIND_CORE;
}

struct tally_event *model_event(struct model *model, const char *name, uint32_t type, uint64_t config)
{
	struct tally_event *event = model_allocated(tally_event_new(name));
	struct tally_part part = {
		.pmu_type = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE ? MODEL_CORE_TYPE : type,
		.kind = kind_of(model, type),
		.encoding = { .type = type, .config = config },
		.weight = 1,
		.every_cpu = true,
	};

	snprintf(part.pmu, sizeof(part.pmu), "model%u", part.pmu_type);
	for (int cpu = 0; cpu < model->n_cpus; cpu++)
		if (model->cpus[cpu].online)
			tally_cpuset_add(&part.cpus, cpu);
	model_must(tally_event_add_part(event, &part));
	return event;
}

void model_set_online(struct model *model, int cpu, bool online)
{
	model_groups *groups = &model->cpus[cpu].groups;

	model->cpus[cpu].online = online;
	for (size_t i = 0; i < groups->n && !online; i++) {
		if (groups->items[i]->where.thread >= 0)
			continue;
		model_break_up(model, groups->items[i]);
		groups->items[i]->frozen = true;
	}
	for (int i = 0; i < model->n_cpus && !model->cpus[model->current_cpu].online; i++)
		model->current_cpu = i;
	model_schedule(model, &model->cpus[cpu]);
}

void model_rival(struct model *model, int cpu, unsigned counters)
{
	model->cpus[cpu].rival = counters;
	model_schedule(model, &model->cpus[cpu]);
}

void model_fail_open(struct model *model, uint32_t type, uint64_t config, int code)
{
	struct model_setting fault = { .what = { .type = type, .config = config }, .code = code };

	for (size_t i = model->failing.n; i-- > 0;)
		if (model_same_register(&model->failing.items[i].what, &fault.what))
			tally_list_remove(&model->failing, i);
	model_must(tally_list_push(&model->failing, fault));
}

void model_fail_reads(struct model *model, int code)
{
	model->read_fault = code;
}

void model_slow_down(struct model *model, uint64_t open_ns, uint64_t close_ns)
{
	model->open_ns = open_ns;
	model->close_ns = close_ns;
}

void model_script_read(struct model *model, uint64_t count, uint64_t enabled_ns, uint64_t running_ns)
{
	model_must(tally_list_push(&model->script, (struct model_reading){ count, enabled_ns, running_ns }));
}

void model_set_register(struct model *model, const struct tally_encoding *what, uint64_t value)
{
	for (size_t i = model->registers.n; i-- > 0;)
		if (model_same_register(&model->registers.items[i].what, what))
			tally_list_remove(&model->registers, i);
	model_must(
		tally_list_push(&model->registers, (struct model_setting){ .what = *what, .value = value }));
}

struct model_stats model_stats(const struct model *model)
{
	return model->stats;
}

uint64_t model_calls_on(const struct model *model, int cpu)
{
	return model->cpus[cpu].calls;
}

unsigned model_counters_in_use(struct model *model, int cpu)
{
	const model_groups *groups = &model->cpus[cpu].groups;
	size_t n = 0;

	for (size_t i = 0; i < groups->n; i++) {
		const struct model_fd *group = groups->items[i];

		if (group->on_pmu && group->pmu && group->pmu->counters > 0 && !group->pmu->uncore)
			n += group->members.n;
	}
	return (unsigned)n;
}
