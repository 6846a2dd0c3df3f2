/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* One cgroup that matches the config, from when it is found until its final counts are forgotten. */

#include "job/cgroupfs.h"
#include "job/job.h"
#include "job/labels.h"

struct tally_cgroup {
	struct tally_job job;
	struct tally_labels labels;
	char *path;
	uint64_t inode;
	bool fresh;		     /* it was seen being made, and opened at once */
	struct tally_target *target; /* NULL while it is refused, and once it has ended */
	size_t descriptors;
	bool stale; /* its counts may not be those that the config asks for */
	unsigned user_looks;
	uint64_t user_look_at_ns;
};

/* What all cgroups count with. */
struct tally_cgroup_setting {
	struct tally_ctx *ctx;
	struct tally_engine *engine;
	struct tally_cgroupfs fs;
	const struct tally_config *config;
	struct tally_cpuset cpus; /* the engine's */
	size_t descriptors, descriptor_limit;
};

struct tally_cgroup *tally_cgroup_new(const char *path, uint64_t inode, bool fresh); /* NULL without memory */
void tally_cgroup_free(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting);

/* Brings its counts into line with the config, or sets job.refusal. */
void tally_cgroup_update(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting);
/* Follows up on that, after the engine's work. Returns when it is next needed. */
uint64_t tally_cgroup_work(struct tally_cgroup *cgroup, const struct tally_cgroup_setting *setting);
/* Takes the final counts and closes every descriptor. */
void tally_cgroup_end(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting);
