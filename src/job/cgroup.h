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
	struct tally_target *target; /* NULL if it is accounted for or refused, and once it has ended */
	size_t descriptors;
	bool stale;	/* its counts may not be those that the config asks for */
	unsigned looks; /* at its processes and CPUs */
	uint64_t look_at_ns;
	bool has_cpu_time;
	uint64_t cpu_time_ns;
	char *cpu_list; /* NULL if it is not known */
	unsigned n_cpus;
};

/* What all cgroups count with. */
struct tally_cgroup_setting {
	struct tally_ctx *ctx;
	struct tally_engine *engine;
	struct tally_cgroupfs fs;
	const struct tally_config *config;
	struct tally_cpuset cpus, online; /* the engine's, and the machine's */
	bool accounted;	     /* their counts come from accounting.h, not from counters of their own */
	const char *refusal; /* why none is counted; mostly NULL */
	uint64_t refused;    /* cgroups, so far */
	size_t descriptors, descriptor_limit;
};

/* NULL if memory ran out. */
struct tally_cgroup *tally_cgroup_new(const struct tally_cgroup_setting *setting, const char *path,
				      uint64_t inode);
void tally_cgroup_free(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting);

/* Brings its counts into line with the config, or sets job.refusal. */
void tally_cgroup_update(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting);
/* Follows up on that, after the engine's work. Returns when it is next needed. */
uint64_t tally_cgroup_work(struct tally_cgroup *cgroup, const struct tally_cgroup_setting *setting);
/* Marks it as incomplete, unless it is known not to have run so far. */
void tally_cgroup_note_earlier_work(const struct tally_cgroup *cgroup, const struct tally_cgroupfs *fs,
				    char **missed);
void tally_cgroup_set_user(struct tally_cgroup *cgroup, uid_t uid); /* unless it has one, or is no job */
/* Both keep what was last known of one that has gone. The second needs its counters to have been read. */
void tally_cgroup_read_cpus(struct tally_cgroup *cgroup, const struct tally_cgroup_setting *setting);
void tally_cgroup_read_cpu_time(struct tally_cgroup *cgroup);
/* Takes the final counts and closes every descriptor. */
void tally_cgroup_end(struct tally_cgroup *cgroup, struct tally_cgroup_setting *setting);
