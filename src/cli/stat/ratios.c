/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the events that stand for the ratios' inputs, however they were spelled, and sums their rows. */

#include "cli/cli.h"
#include "cli/stat/stat.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool has_pmu(const struct tally_event *event, uint32_t pmu_type)
{
	for (size_t i = 0; i < event->parts.n; i++)
		if (event->parts.items[i].pmu_type == pmu_type)
			return true;
	return false;
}

/*
 * The factor from the event's count to the model's, if they count the same things in the same proportions;
 * else 0. The event may lack some kinds of core.
 */
static double factor_to(const struct tally_event *event, const struct tally_event *model)
{
	double factor = 0;
	size_t n = 0;

	for (size_t i = 0; i < model->parts.n; i++) {
		const struct tally_part *theirs = &model->parts.items[i];

		if (theirs->hybrid && !has_pmu(event, theirs->pmu_type))
			continue;
		if (n == event->parts.n)
			return 0;

		const struct tally_part *ours = &event->parts.items[n++];
		struct tally_encoding encoding = ours->encoding;

		encoding.flags = theirs->encoding.flags;
		if (factor == 0 && ours->weight != 0)
			factor = theirs->weight / ours->weight;
		if (memcmp(&encoding, &theirs->encoding, sizeof(encoding)) != 0 ||
		    fabs(ours->weight * factor - theirs->weight) > 1e-9 * fabs(theirs->weight))
			return 0;
	}
	return n == event->parts.n ? factor : 0;
}

static void add_package(const struct stat_session *session, int cpu, struct tally_cpuset *cpus)
{
	int package = tally_machine_topology(session->machine, cpu).package;

	tally_for_each_cpu (other, tally_machine_online(session->machine))
		if (tally_machine_topology(session->machine, other).package == package)
			tally_cpuset_add(cpus, other);
}

static void offer(const struct stat_session *session, const struct stat_event *entry,
		  const struct tally_input *input, double factor, tally_operands *operands)
{
	const struct tally_part *part = &entry->event->parts.items[0];
	struct tally_operand operand = { input, entry, .factor = factor / entry->event->scale };

	if (!input->is_time)
		operand.excluded_levels = part->encoding.flags & (TALLY_EXCLUDE_USER | TALLY_EXCLUDE_KERNEL);
	tally_event_cpus(entry->event, &operand.cpus);
	tally_for_each_cpu (cpu, &operand.cpus)
		if (part->system_only && part->kind != TALLY_KIND_CORE)
			add_package(session, cpu, &operand.package_cpus);
	cli_need_memory(tally_list_push(operands, operand) == 0);
}

static void offer_by_encoding(const struct stat_session *session, const struct tally_input *input,
			      const char *name, tally_operands *operands)
{
	struct tally_event *model;
	int rc = tally_catalog_resolve(session->catalog, name, &model, NULL);

	cli_need_memory(rc != -ENOMEM);
	if (rc < 0)
		return;
	for (size_t i = 0; i < session->events.n; i++) {
		const struct stat_event *entry = &session->events.items[i];
		double factor = entry->event ? factor_to(entry->event, model) : 0;

		if (factor != 0)
			offer(session, entry, input, factor, operands);
	}
	tally_event_unref(model);
}

/* cpu_core/instructions/ is not encoded as the generic event is. */
static void offer_by_alias(const struct stat_session *session, const struct stat_event *entry,
			   tally_operands *operands)
{
	char alias[TALLY_MAX_EVENT_NAME];

	if (!entry->event || entry->event->parts.items[0].kind != TALLY_KIND_CORE ||
	    sscanf(entry->name, "%*[^/]/%511[^/]", alias) != 1)
		return;

	const struct tally_input *input = tally_ratios_alias(&session->ratios, alias);

	if (input)
		offer(session, entry, input, 1, operands);
}

static bool is_needed(const struct tally_ratios *ratios, const struct tally_input *input)
{
	for (size_t i = 0; i < ratios->ratios.n; i++) {
		const struct tally_ratio *ratio = ratios->ratios.items[i];

		for (size_t j = 0; j < ratio->inputs.n && ratio->shown_as[TALLY_IN_STAT]; j++)
			if (ratio->inputs.items[j] == input)
				return true;
	}
	return false;
}

static void find_operands(const struct stat_session *session, tally_operands *operands)
{
	bool has_hardware = false;

	for (size_t i = 0; i < session->events.n; i++) {
		const struct tally_event *event = session->events.items[i].event;

		has_hardware |= event && event->parts.items[0].kind != TALLY_KIND_SOFTWARE;
	}
	for (size_t i = 0; i < session->ratios.inputs.n; i++) {
		const struct tally_input *input = session->ratios.inputs.items[i];

		if (!(has_hardware || input->software) || !is_needed(&session->ratios, input))
			continue; /* looking an event up takes time */
		for (size_t j = 0; j < input->events.n; j++)
			offer_by_encoding(session, input, input->events.items[j], operands);
	}
	for (size_t i = 0; i < session->events.n; i++)
		offer_by_alias(session, &session->events.items[i], operands);
}

void stat_bind_ratios(struct stat_session *session)
{
	tally_operands operands = { 0 };
	struct tally_binding binding;

	cli_need_memory(tally_ratios_load(session->ctx, tally_default_data_path(), &session->ratios) == 0);
	find_operands(session, &operands);
	for (size_t i = 0; i < session->ratios.ratios.n; i++) {
		const struct tally_ratio *ratio = session->ratios.ratios.items[i];
		int rc = ratio->shown_as[TALLY_IN_STAT]
				 ? tally_ratio_bind(&session->ratios, ratio, &operands, &binding)
				 : -ENODATA;

		cli_need_memory(rc == -ENODATA ||
				(rc == 0 && tally_list_push(&session->bindings, binding) == 0));
	}
	free(operands.items);
}

static int by_event_and_cpu(const void *a, const void *b)
{
	const struct stat_row *key = a, *row = b;

	if (key->event != row->event)
		return key->event < row->event ? -1 : 1;
	return row->cpu < 0 ? 0 : key->cpu - row->cpu;
}

static struct tally_quantity sum_rows(const void *data, const void *event, const struct tally_cpuset *cpus)
{
	const struct stat_report *report = data;
	struct tally_quantity sum = { 0 };

	tally_for_each_cpu (cpu, cpus) {
		const struct stat_row *row =
			bsearch(&(struct stat_row){ .event = event, .cpu = cpu }, report->rows.items,
				report->rows.n, sizeof(*row), by_event_and_cpu);

		if (!row || row->values.n == 0 || row->incomplete)
			return (struct tally_quantity){ NAN, false };
		sum.value += row->values.mean;
		sum.estimated |= row->state != TALLY_EXACT;
		if (row->cpu < 0)
			break;
	}
	return sum;
}

/* What a ratio covers beside that CPU's rows. False if its package's ratio stands beside another's. */
static bool cpus_beside(const struct stat_session *session, const struct tally_binding *binding, int cpu,
			struct tally_cpuset *out)
{
	*out = (struct tally_cpuset){ 0 };
	tally_cpuset_add(out, cpu);
	if (!binding->ratio->per_package)
		return true;
	add_package(session, cpu, out);
	for (size_t i = 0; i < binding->operands.n; i++) {
		struct tally_cpuset counted = binding->operands.items[i].cpus;

		tally_cpuset_intersect(&counted, out);
		if (tally_cpuset_next(&counted, -1) >= 0)
			return tally_cpuset_next(&counted, -1) == cpu;
	}
	return false;
}

bool stat_next_ratio(const struct stat_session *session, const struct stat_report *report,
		     struct stat_ratio *ratio)
{
	struct tally_counts counts = { sum_rows, report, report->elapsed_s.mean,
				       session->options.scope == STAT_SYSTEM };

	while (ratio->next_binding < session->bindings.n) {
		const struct tally_binding *binding = &session->bindings.items[ratio->next_binding];
		struct tally_cpuset over = binding->cpus;

		ratio->cpu = session->options.per_cpu ? tally_cpuset_next(&over, ratio->next_cpu - 1) : -1;
		ratio->next_cpu = ratio->cpu + 1;
		if (ratio->cpu < 0)
			ratio->next_binding++;
		else if (!cpus_beside(session, binding, ratio->cpu, &over))
			continue;
		ratio->formula = binding->ratio;
		ratio->name = binding->ratio->shown_as[TALLY_IN_STAT];
		ratio->result = tally_binding_value(binding, &counts, &over);
		if (!isnan(ratio->result.value))
			return true;
	}
	return false;
}
