/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "model/model.h"

#define MODEL_TICK_NS (4 * TALLY_MS)
#define MODEL_FIRST_FD 1000

/* An open descriptor. The fields from `members` on matter for a leader only. */
struct model_fd {
	struct tally_encoding what;
	struct tally_open_args where;
	const struct model_pmu *pmu; /* NULL for software events, breakpoints and registers */
	unsigned pmu_index;
	struct model_fd *leader;
	uint64_t ran_before_ns; /* the leader's running time when this joined */

	TALLY_LIST(struct model_fd *) members; /* itself first */
	bool enabled, on_pmu, failed, frozen;
	uint64_t enabled_ns, running_ns, updated_ns;
};

typedef TALLY_LIST(struct model_fd *) model_groups;

struct model_cpu {
	bool online;
	bool rotating;
	unsigned rival;
	uint64_t calls;
	uint64_t passes;     /* of scheduling that may have a group here, so that the rest are skipped */
	model_groups groups; /* leaders in scheduling order, with those of the threads that run here */
};

struct model_setting {
	struct tally_encoding what;
	uint64_t value;
	int code;
};

struct model_reading {
	uint64_t count, enabled_ns, running_ns;
};

struct model {
	struct tally_kernel seam;
	struct tally_ctx ctx;
	uint64_t now_ns;
	int n_cpus, current_cpu;
	struct model_cpu *cpus;
	TALLY_LIST(struct model_pmu *) pmus;
	TALLY_LIST(struct model_fd *) fds;
	TALLY_LIST(int) free_fds;
	TALLY_LIST(struct model_setting) failing, registers;
	int read_fault;
	uint64_t open_ns, close_ns;
	TALLY_LIST(struct model_reading) script;
	struct model_stats stats;
};

/* Whether these events can all have a counter of their PMU, with `taken` general ones gone. */
bool model_can_assign(struct model_fd *const *events, size_t n, unsigned taken);
void model_update_times(const struct model *model, struct model_fd *leader);
void model_schedule(struct model *model, struct model_cpu *cpu);
