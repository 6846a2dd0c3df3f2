/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/check/check.h"

#include "cli/cli.h"

#include <inttypes.h>
#include <json.h>
#include <stdio.h>
#include <string.h>

static struct json_object *hex(uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "0x%" PRIx64, number);
	return cli_json_text(text);
}

static struct json_object *unless_zero(unsigned number)
{
	return number ? cli_allocated(json_object_new_int64(number)) : NULL;
}

static void put_encoding(struct json_object *object, const struct tally_part *part)
{
	bool typed = part && part->encoding.source == TALLY_SOURCE_PERF &&
		     part->encoding.type < TALLY_TYPE_UNKNOWN;

	cli_json_set(object, "type",
		     typed ? cli_allocated(json_object_new_int64(part->encoding.type)) : NULL);
	cli_json_set(object, "config", part ? hex(part->encoding.config) : NULL);
	cli_json_set(object, "config1", part ? hex(part->encoding.config1) : NULL);
	cli_json_set(object, "config2", part ? hex(part->encoding.config2) : NULL);
	cli_json_set(object, "config3", part ? hex(part->encoding.config3) : NULL);
}

static struct json_object *parts_of(const struct check_row *row)
{
	const struct tally_event *event = row->item->event;
	struct json_object *parts = cli_json_array();

	for (size_t i = 0; row->part && i < event->parts.n; i++) {
		const struct tally_part *part = &event->parts.items[i];

		if (strcmp(part->pmu, row->part->pmu) != 0)
			continue;

		struct json_object *object = cli_json_object();

		cli_json_set(object, "name", cli_json_text(part->name));
		cli_json_set(object, "weight", cli_json_number(part->weight));
		put_encoding(object, part);
		cli_json_append(parts, object);
	}
	return parts;
}

static struct json_object *row_object(const struct check_row *row)
{
	const struct tally_verdict *verdict = &row->verdict;
	struct json_object *object = cli_json_object(), *cpus = cli_json_array();

	tally_for_each_cpu (cpu, &row->cpus)
		cli_json_append(cpus, cli_allocated(json_object_new_int(cpu)));
	cli_json_set(object, "event", cli_json_text(row->item->typed));
	cli_json_set(object, "metric", cli_json_text(row->item->metric));
	cli_json_set(object, "line", unless_zero(row->item->line));
	cli_json_set(object, "cgroup", cli_json_text(row->item->cgroup));
	cli_json_set(object, "pmu", cli_json_text(row->part ? row->part->pmu : NULL));
	put_encoding(object, row->part);
	cli_json_set(object, "cpus", cpus);
	cli_json_set(object, "state", cli_json_text(tally_state_name(verdict->state)));
	cli_json_set(object, "verified", cli_allocated(json_object_new_boolean(verdict->verified)));
	cli_json_set(object, "reason",
		     cli_json_text(verdict->reason && *verdict->reason ? verdict->reason : NULL));
	cli_json_set(object, "duty", verdict->state == TALLY_REFUSED ? NULL : cli_json_number(verdict->duty));
	cli_json_set(object, "group", unless_zero(verdict->group));
	cli_json_set(object, "parts", parts_of(row));
	return object;
}

static struct json_object *derived_object(const struct tally_config *config,
					  const struct tally_config_derived *derived)
{
	struct json_object *object = cli_json_object(), *terms = cli_json_array();
	struct tally_buf metric = { 0 };

	for (size_t i = 0; i < derived->terms.n; i++) {
		const struct tally_derived_term *term = &derived->terms.items[i];
		struct json_object *one = cli_json_object();

		cli_json_set(one, "event", cli_json_text(config->counters.items[term->counter].typed));
		cli_json_set(one, "scale", cli_allocated(json_object_new_double(term->scale)));
		cli_json_append(terms, one);
	}
	tally_buf_printf(&metric, "perfevent.derived.%s.value", derived->leaf);
	cli_json_set(object, "metric", cli_json_text(tally_buf_text(&metric)));
	cli_json_set(object, "line", unless_zero(derived->line));
	cli_json_set(object, "terms", terms);
	cli_json_set(object, "reason", cli_json_text(derived->refusal));
	tally_buf_free(&metric);
	return object;
}

static struct json_object *message_object(const struct tally_diagnostic *diagnostic)
{
	struct json_object *object = cli_json_object();

	cli_json_set(object, "severity", cli_json_text(tally_severity_name(diagnostic->severity)));
	cli_json_set(object, "line", unless_zero(diagnostic->line));
	cli_json_set(object, "column", unless_zero(diagnostic->column));
	cli_json_set(object, "text", cli_json_text(diagnostic->text));
	return object;
}

void check_print_json(const struct check_plan *plan)
{
	const struct tally_config *config = plan->config;
	struct json_object *document = cli_json_object(), *events = cli_json_array();
	struct json_object *derived = cli_json_array(), *messages = cli_json_array();
	struct check_row row;

	for (size_t i = 0; i < plan->items.n; i++)
		for (size_t next = 0; check_next_row(plan, &plan->items.items[i], &next, &row);)
			cli_json_append(events, row_object(&row));
	for (size_t i = 0; config && i < config->derived.n; i++)
		cli_json_append(derived, derived_object(config, &config->derived.items[i]));
	for (size_t i = 0; config && i < config->diagnostics.n; i++)
		cli_json_append(messages, message_object(&config->diagnostics.items[i]));
	cli_json_set(document, "events", events);
	cli_json_set(document, "derived", derived);
	cli_json_set(document, "messages", messages);
	cli_json_set(document, "verified", cli_allocated(json_object_new_boolean(plan->by_kernel)));
	cli_json_set(document, "descriptors",
		     cli_allocated(json_object_new_int64((int64_t)plan->descriptors)));
	cli_json_set(document, "descriptors_per_cgroup",
		     cli_allocated(json_object_new_int64((int64_t)plan->descriptors_per_cgroup)));
	cli_json_print(document);
}
