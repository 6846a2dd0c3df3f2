/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/event.h"

#include <stdlib.h>
#include <string.h>

struct tally_event *tally_event_new(const char *name)
{
	size_t size = strlen(name) + 1;
	struct tally_event *event = malloc(sizeof(*event) + size);

	if (event)
		*event = (struct tally_event){ .name = memcpy(event + 1, name, size), .scale = 1, .refs = 1 };
	return event;
}

struct tally_event *tally_event_ref(struct tally_event *event)
{
	event->refs++;
	return event;
}

void tally_event_unref(struct tally_event *event)
{
	if (!event || --event->refs > 0)
		return;
	for (size_t i = 0; i < event->parts.n; i++)
		free(event->parts.items[i].name);
	free(event->parts.items);
	free(event->description);
	free(event);
}

bool tally_same_counter(const struct tally_part *a, const struct tally_part *b)
{
	return memcmp(&a->encoding, &b->encoding, sizeof(a->encoding)) == 0 && strcmp(a->pmu, b->pmu) == 0 &&
	       a->every_cpu == b->every_cpu && (a->every_cpu || tally_cpuset_equal(&a->cpus, &b->cpus));
}

int tally_event_add_part(struct tally_event *event, const struct tally_part *part)
{
	for (size_t i = 0; i < event->parts.n; i++) {
		if (tally_same_counter(&event->parts.items[i], part)) {
			event->parts.items[i].weight += part->weight;
			return 0;
		}
	}

	struct tally_part copy = *part;

	copy.name = strdup(part->name ? part->name : event->name);
	if (!copy.name || tally_list_push(&event->parts, copy) < 0) {
		free(copy.name);
		return -ENOMEM;
	}
	return 0;
}

int tally_event_add(struct tally_event *event, const struct tally_event *other, double factor)
{
	for (size_t i = 0; i < other->parts.n; i++) {
		struct tally_part part = other->parts.items[i];

		part.weight *= factor;
		if (tally_event_add_part(event, &part) < 0)
			return -ENOMEM;
	}
	event->energy |= other->energy;
	return 0;
}

struct tally_event *tally_event_in_group(const struct tally_event *event, struct tally_event *const *members,
					 size_t n)
{
	struct tally_event *copy = tally_event_new(event->name);
	bool failed = !copy || tally_event_add(copy, event, 1) < 0;

	for (size_t m = 0; m < n && !failed; m++) {
		for (size_t i = 0; i < members[m]->parts.n && !failed; i++) {
			struct tally_part part = members[m]->parts.items[i];
			bool on_own_pmu = false;

			for (size_t own = 0; own < event->parts.n; own++)
				on_own_pmu |= strcmp(event->parts.items[own].pmu, part.pmu) == 0;
			part.weight = 0;
			failed = on_own_pmu && tally_kind_is_scarce(part.kind) &&
				 part.kind != TALLY_KIND_BREAKPOINT && tally_event_add_part(copy, &part) < 0;
		}
	}
	if (failed || (event->description && !(copy->description = strdup(event->description)))) {
		tally_event_unref(copy);
		return NULL;
	}
	copy->scale = event->scale;
	memcpy(copy->unit, event->unit, sizeof(copy->unit));
	copy->indivisible = true;
	return copy;
}

void tally_event_cpus(const struct tally_event *event, struct tally_cpuset *out)
{
	*out = (struct tally_cpuset){ 0 };
	for (size_t i = 0; i < event->parts.n; i++)
		tally_cpuset_unite(out, &event->parts.items[i].cpus);
}

bool tally_event_same(const struct tally_event *a, const struct tally_event *b)
{
	if (a->parts.n != b->parts.n)
		return false;
	for (size_t i = 0; i < a->parts.n; i++) {
		const struct tally_part *in_a = &a->parts.items[i], *in_b = &b->parts.items[i];

		if (!tally_same_counter(in_a, in_b) || in_a->weight != in_b->weight)
			return false;
	}
	return true;
}

bool tally_event_needs_hardware(const struct tally_event *event)
{
	for (size_t i = 0; i < event->parts.n; i++)
		if (tally_kind_is_scarce(event->parts.items[i].kind))
			return true;
	return false;
}
