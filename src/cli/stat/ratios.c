/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the events that stand for the ratios' inputs, however they were spelled. */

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

void stat_add_package(const struct stat_session *session, int cpu, struct tally_cpuset *cpus)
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
			stat_add_package(session, cpu, &operand.package_cpus);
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
		const struct stat_event *entry = session->events.items[i];
		double factor = entry->event && !entry->is_piece ? factor_to(entry->event, model) : 0;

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

	if (!entry->event || entry->is_piece || entry->event->parts.items[0].kind != TALLY_KIND_CORE ||
	    sscanf(entry->event->name, "%*[^/]/%511[^/]", alias) != 1)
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
		const struct tally_event *event = session->events.items[i]->event;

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
		offer_by_alias(session, session->events.items[i], operands);
}

void stat_add_set(struct stat_session *session, struct stat_set set)
{
	if (set.members.n > 1)
		cli_need_memory(tally_list_push(&session->sets, set) == 0);
	else
		free(set.members.items);
}

/* Inputs that are multiplexed apart see different phases of a program, and their ratio can be anything. */
static void keep_together(struct stat_session *session, const struct tally_binding *binding)
{
	struct stat_set set = { 0 };

	for (size_t i = 0; i < binding->operands.n; i++) {
		const struct stat_event *entry = binding->operands.items[i].source;

		cli_need_memory(tally_list_push(&set.members, session->events.items[entry->index]) == 0);
	}
	stat_add_set(session, set);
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
		if (rc == 0)
			keep_together(session, &binding);
	}
	free(operands.items);
}
