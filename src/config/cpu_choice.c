/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/cpu_choice.h"

#include <stdlib.h>

bool tally_part_has_own_cpus(const struct tally_part *part)
{
	return !part->every_cpu && (part->kind == TALLY_KIND_UNCORE || part->kind == TALLY_KIND_FREE);
}

static void pick(const struct tally_cpuset *from, size_t turn, struct tally_cpuset *out)
{
	size_t n = tally_cpuset_count(from);
	int cpu = tally_cpuset_next(from, -1);

	if (n == 0)
		return;
	for (turn %= n; turn > 0; turn--)
		cpu = tally_cpuset_next(from, cpu);
	tally_cpuset_add(out, cpu);
}

/* The CPUs that are in no node, as all are on a machine without NUMA, count as one more. */
static size_t node_index(const struct tally_machine *machine, int cpu)
{
	int node = tally_machine_topology(machine, cpu).node;

	return node >= 0 && node < TALLY_MAX_CPUS ? (size_t)node : TALLY_MAX_CPUS;
}

static void pick_in_each_node(const struct tally_machine *machine, const struct tally_cpuset *from,
			      size_t turn, struct tally_cpuset *out)
{
	struct {
		uint16_t size, passed;
	} nodes[TALLY_MAX_CPUS + 1] = { 0 };

	tally_for_each_cpu (cpu, from)
		nodes[node_index(machine, cpu)].size++;
	tally_for_each_cpu (cpu, from) {
		size_t node = node_index(machine, cpu);

		if (nodes[node].passed++ == turn % TALLY_MAX(nodes[node].size, 1U))
			tally_cpuset_add(out, cpu);
	}
}

static void choose_cpus(const struct tally_event *event, const struct tally_entry *entry, size_t turn,
			const struct tally_machine *machine, const struct tally_cpuset *excluded,
			struct tally_cpuset *out)
{
	struct tally_cpuset usable;

	tally_event_cpus(event, &usable);
	tally_cpuset_subtract(&usable, excluded);
	*out = (struct tally_cpuset){ 0 };
	switch (entry->cpu_choice) {
	case TALLY_ON_EVERY_CPU:
		*out = usable;
		break;
	case TALLY_ON_NEXT_CPU:
		pick(&usable, turn, out);
		break;
	case TALLY_ON_FIRST_OF_NODES:
		pick_in_each_node(machine, &usable, 0, out);
		break;
	case TALLY_ON_NEXT_OF_NODES:
		pick_in_each_node(machine, &usable, turn, out);
		break;
	case TALLY_ON_ONE_CPU:
		if (tally_cpuset_has(&usable, (int)entry->cpu))
			tally_cpuset_add(out, (int)entry->cpu);
		break;
	}
}

static MUST_CHECK int explain(const struct tally_entry *entry, const struct tally_machine *machine,
			      const struct tally_cpuset *excluded, struct tally_err *err)
{
	int cpu = (int)entry->cpu;

	if (entry->cpu_choice != TALLY_ON_ONE_CPU)
		return tally_fail(err, -EINVAL,
				  "exclude_cpus covers every CPU that can count it; exclude fewer");
	if (tally_cpuset_has(excluded, cpu))
		return tally_fail(err, -EINVAL, "exclude_cpus covers CPU %d; choose another", cpu);
	if (tally_machine_check_cpu(machine, entry->cpu, err) < 0)
		return -EINVAL;
	return tally_fail(err, -EINVAL, "CPU %d cannot count it; choose another", cpu);
}

int tally_choose_cpus(struct tally_event *event, const struct tally_entry *entry, size_t turn,
		      const struct tally_machine *machine, const struct tally_cpuset *excluded,
		      struct tally_err *err)
{
	struct tally_cpuset chosen;

	choose_cpus(event, entry, turn, machine, excluded, &chosen);
	for (size_t i = event->parts.n; i-- > 0;) {
		struct tally_part *part = &event->parts.items[i];

		if (tally_part_has_own_cpus(part)) {
			tally_cpuset_subtract(&part->cpus, excluded);
		} else {
			tally_cpuset_intersect(&part->cpus, &chosen);
			part->every_cpu &= entry->cpu_choice == TALLY_ON_EVERY_CPU;
		}
		if (tally_cpuset_next(&part->cpus, -1) < 0) {
			free(part->name);
			tally_list_remove(&event->parts, i);
		}
	}
	return event->parts.n > 0 ? 0 : explain(entry, machine, excluded, err);
}
