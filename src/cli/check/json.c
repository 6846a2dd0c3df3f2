/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/check/check.h"

#include "cli/cli.h"

#include <inttypes.h>
#include <json.h>
#include <stdio.h>
#include <string.h>

#define put json_object_object_add

static struct json_object *hex(uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "0x%" PRIx64, number);
	return json_object_new_string(text);
}

static struct json_object *unless_zero(unsigned number)
{
	return number ? json_object_new_int64(number) : NULL;
}

static void put_encoding(struct json_object *object, const struct tally_part *part)
{
	bool typed = part && part->encoding.source == TALLY_SOURCE_PERF &&
		     part->encoding.type < TALLY_TYPE_UNKNOWN;

	put(object, "type", typed ? json_object_new_int64(part->encoding.type) : NULL);
	put(object, "config", part ? hex(part->encoding.config) : NULL);
	put(object, "config1", part ? hex(part->encoding.config1) : NULL);
	put(object, "config2", part ? hex(part->encoding.config2) : NULL);
	put(object, "config3", part ? hex(part->encoding.config3) : NULL);
}

static struct json_object *parts_of(const struct check_row *row)
{
	const struct tally_event *event = row->item->event;
	struct json_object *parts = json_object_new_array();

	for (size_t i = 0; row->part && i < event->parts.n; i++) {
		const struct tally_part *part = &event->parts.items[i];

		if (strcmp(part->pmu, row->part->pmu) != 0)
			continue;

		struct json_object *object = json_object_new_object();

		put(object, "name", cli_json_text(part->name));
		put(object, "weight", cli_json_number(part->weight));
		put_encoding(object, part);
		json_object_array_add(parts, object);
	}
	return parts;
}

static struct json_object *row_object(const struct check_row *row)
{
	const struct tally_verdict *verdict = &row->verdict;
	struct json_object *object = json_object_new_object(), *cpus = json_object_new_array();

	tally_for_each_cpu (cpu, &row->cpus)
		json_object_array_add(cpus, json_object_new_int(cpu));
	put(object, "event", cli_json_text(row->item->typed));
	put(object, "metric", cli_json_text(row->item->metric));
	put(object, "line", unless_zero(row->item->line));
	put(object, "cgroup", cli_json_text(row->item->cgroup));
	put(object, "pmu", cli_json_text(row->part ? row->part->pmu : NULL));
	put_encoding(object, row->part);
	put(object, "cpus", cpus);
	put(object, "state", cli_json_text(tally_state_name(verdict->state)));
	put(object, "verified", json_object_new_boolean(verdict->verified));
	put(object, "reason", cli_json_text(verdict->reason && *verdict->reason ? verdict->reason : NULL));
	put(object, "duty", verdict->state == TALLY_REFUSED ? NULL : cli_json_number(verdict->duty));
	put(object, "group", unless_zero(verdict->group));
	put(object, "parts", parts_of(row));
	return object;
}

static struct json_object *derived_object(const struct tally_config *config,
					  const struct tally_config_derived *derived)
{
	struct json_object *object = json_object_new_object(), *terms = json_object_new_array();
	struct tally_buf metric = { 0 };

	for (size_t i = 0; i < derived->terms.n; i++) {
		const struct tally_derived_term *term = &derived->terms.items[i];
		struct json_object *one = json_object_new_object();

		put(one, "event", cli_json_text(config->counters.items[term->counter].typed));
		put(one, "scale", json_object_new_double(term->scale));
		json_object_array_add(terms, one);
	}
	tally_buf_printf(&metric, "perfevent.derived.%s.value", derived->leaf);
	put(object, "metric", cli_json_text(tally_buf_text(&metric)));
	put(object, "line", unless_zero(derived->line));
	put(object, "terms", terms);
	put(object, "reason", cli_json_text(derived->refusal));
	tally_buf_free(&metric);
	return object;
}

static struct json_object *message_object(const struct tally_diagnostic *diagnostic)
{
	struct json_object *object = json_object_new_object();

	put(object, "severity", cli_json_text(tally_severity_name(diagnostic->severity)));
	put(object, "line", unless_zero(diagnostic->line));
	put(object, "column", unless_zero(diagnostic->column));
	put(object, "text", cli_json_text(diagnostic->text));
	return object;
}

void check_print_json(const struct check_plan *plan)
{
	const struct tally_config *config = plan->config;
	struct json_object *document = json_object_new_object(), *events = json_object_new_array();
	struct json_object *derived = json_object_new_array(), *messages = json_object_new_array();
	struct check_row row;

	for (size_t i = 0; i < plan->items.n; i++)
		for (size_t next = 0; check_next_row(plan, &plan->items.items[i], &next, &row);)
			json_object_array_add(events, row_object(&row));
	for (size_t i = 0; config && i < config->derived.n; i++)
		json_object_array_add(derived, derived_object(config, &config->derived.items[i]));
	for (size_t i = 0; config && i < config->diagnostics.n; i++)
		json_object_array_add(messages, message_object(&config->diagnostics.items[i]));
	put(document, "events", events);
	put(document, "derived", derived);
	put(document, "messages", messages);
	put(document, "verified", json_object_new_boolean(plan->by_kernel));
	put(document, "descriptors", json_object_new_int64((int64_t)plan->descriptors));
	put(document, "descriptors_per_cgroup", json_object_new_int64((int64_t)plan->descriptors_per_cgroup));
	cli_json_print(document);
}
