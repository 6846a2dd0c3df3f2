/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * The instance numbers of one event in perfevent.*: each CPU's own number, or its position among the event's
 * CPUs, as with pmdaperfevent. Hotplug moves no position, since clients would take one CPU's count for
 * another's. A CPU that is new to the event gets the next number.
 */

#include "agent/internal.h"

/* All zeros numbers by CPU. Release with numbering_free(). */
struct numbering {
	TALLY_LIST(int) cpus;	     /* by position */
	TALLY_LIST(int) positions;   /* by CPU; -1 for none */
	bool moves;		     /* some CPU's instance number is not its own */
	uint64_t counted_on, online; /* hashes of the event's and the machine's CPUs, when last followed */
};

/* After each change of the config or the machine. cpus are those that the event is placed on. */
MUST_CHECK int numbering_follow(struct numbering *numbering, struct agent *agent, struct tally_cpuset cpus);
void numbering_free(struct numbering *numbering);

/* As agent_put_double() and agent_put_counts(), by CPU. */
void numbering_put(const struct numbering *numbering, struct agent_fetch *fetch, int cpu, double value);
void numbering_put_counts(const struct numbering *numbering, struct agent_fetch *fetch,
			  const struct tally_sample *samples, size_t n);
/* For agent_indom_ops. */
void numbering_list(const struct numbering *numbering, const struct agent *agent, struct tally_cpuset cpus,
		    struct agent_instances *out);
void numbering_label(const struct numbering *numbering, const struct agent *agent, int instance,
		     struct tally_buf *labels);
