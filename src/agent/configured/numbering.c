/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/configured/numbering.h"

#include "base/map.h"

static bool is_by_position(const struct agent *agent)
{
	enum tally_numbering chosen = agent_config(agent)->settings.instance_numbers;

	return chosen == TALLY_NUMBERING_UNSET ? agent_registry_has_adopted(agent->registry)
					       : chosen == TALLY_NUMBERING_POSITIONS;
}

static MUST_CHECK int add_cpu(struct numbering *numbering, int cpu)
{
	while (numbering->positions.n <= (size_t)cpu)
		if (tally_list_push(&numbering->positions, -1) < 0)
			return -ENOMEM;
	if (numbering->positions.items[cpu] >= 0)
		return 0;
	if (tally_list_push(&numbering->cpus, cpu) < 0)
		return -ENOMEM;
	numbering->positions.items[cpu] = (int)numbering->cpus.n - 1;
	numbering->moves |= numbering->positions.items[cpu] != cpu;
	return 0;
}

int numbering_follow(struct numbering *numbering, struct agent *agent, struct tally_cpuset cpus)
{
	tally_cpuset_intersect(&cpus, agent_cpus(agent));

	uint64_t counted_on = tally_hash(&cpus, sizeof(cpus));
	uint64_t online = tally_hash(tally_machine_online(agent_machine(agent)), sizeof(cpus));
	bool moved_by_config = counted_on != numbering->counted_on && online == numbering->online;
	bool moved_before = numbering->moves;
	int rc = 0;

	if (moved_by_config || !is_by_position(agent)) {
		numbering->cpus.n = numbering->positions.n = 0;
		numbering->moves = false;
	}
	numbering->counted_on = counted_on;
	numbering->online = online;
	if (is_by_position(agent))
		tally_for_each_cpu (cpu, &cpus)
			rc = rc < 0 ? rc : add_cpu(numbering, cpu);
	if (moved_before != numbering->moves || (moved_by_config && moved_before))
		agent->changes |= PMCD_LABEL_CHANGE;
	return rc;
}

void numbering_free(struct numbering *numbering)
{
	free(numbering->cpus.items);
	free(numbering->positions.items);
}

/* -1 for a CPU that the event was never placed on. */
static int instance_of(const struct numbering *numbering, int cpu)
{
	if (!numbering->moves)
		return cpu;
	return (size_t)cpu < numbering->positions.n ? numbering->positions.items[cpu] : -1;
}

void numbering_list(const struct numbering *numbering, const struct agent *agent, struct tally_cpuset cpus,
		    struct agent_instances *out)
{
	tally_cpuset_intersect(&cpus, agent_cpus(agent));
	tally_for_each_cpu (cpu, &cpus)
		if (instance_of(numbering, cpu) >= 0)
			agent_add_cpu(out, instance_of(numbering, cpu), cpu);
}

void numbering_label(const struct numbering *numbering, const struct agent *agent, int instance,
		     struct tally_buf *labels)
{
	agent_label_cpu(agent, numbering->moves ? numbering->cpus.items[instance] : instance, labels);
}

void numbering_put(const struct numbering *numbering, struct agent_fetch *fetch, int cpu, double value)
{
	if (instance_of(numbering, cpu) >= 0)
		agent_put_double(fetch, instance_of(numbering, cpu), value);
}

void numbering_put_counts(const struct numbering *numbering, struct agent_fetch *fetch,
			  const struct tally_sample *samples, size_t n)
{
	if (!numbering->moves) {
		agent_put_counts(fetch, samples, n);
		return;
	}
	for (size_t i = 0; i < n; i++)
		if (instance_of(numbering, samples[i].cpu) >= 0)
			agent_put_integer(fetch, instance_of(numbering, samples[i].cpu), samples[i].count);
}
