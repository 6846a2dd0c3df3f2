/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Counts for every cgroup that the config's [cgroup] and [jobs] sections name. */

#include "job/cgroup.h"

struct tally_cgroups;

/* ctx and engine must outlive it. Release with tally_cgroups_free(). */
MUST_CHECK int tally_cgroups_new(struct tally_ctx *ctx, struct tally_engine *engine,
				 const struct tally_cgroupfs *fs, const char *boot_id,
				 struct tally_cgroups **out, struct tally_err *err);
void tally_cgroups_free(struct tally_cgroups *cgroups);

/*
 * Before anything else, and after each reload or hotplug. config must last until the next call. process_limit
 * is the limit on this process's descriptors.
 */
MUST_CHECK int tally_cgroups_configure(struct tally_cgroups *cgroups, const struct tally_config *config,
				       const struct tally_cpuset *online, size_t process_limit,
				       struct tally_err *err);
/* How they are counted: "bpf", "kernel" or "none". *reason is why not with BPF, or "". */
const char *tally_cgroups_method(const struct tally_cgroups *cgroups, const char **reason);

/* Call tally_cgroups_read() when the descriptor is readable, and then tally_cgroups_work(). */
int tally_cgroups_fd(const struct tally_cgroups *cgroups);
void tally_cgroups_read(struct tally_cgroups *cgroups);
/* Works for about budget_ns, on the engine's opening too. It is next needed at the deadline. False if nothing
 * was due. */
bool tally_cgroups_work(struct tally_cgroups *cgroups, uint64_t budget_ns);
uint64_t tally_cgroups_deadline(const struct tally_cgroups *cgroups);

/* Before and after the tally_engine_read() of a fetch, for the counts that have no watches of their own. */
void tally_cgroups_want(struct tally_cgroups *cgroups, uint64_t max_age_ns);
void tally_cgroups_take_counts(struct tally_cgroups *cgroups);
void tally_cgroups_read_cpus(struct tally_cgroups *cgroups);

/* Those that exist, then those that have ended. Borrowed until the next work. */
size_t tally_cgroups_size(const struct tally_cgroups *cgroups);
struct tally_cgroup *tally_cgroups_at(const struct tally_cgroups *cgroups, size_t index);
struct tally_cgroup *tally_cgroups_find(const struct tally_cgroups *cgroups, int id); /* or NULL */

struct tally_cgroups_stats {
	uint64_t watched;		   /* now */
	uint64_t refused, missed, rescans; /* so far */
	uint64_t descriptors, descriptor_limit;
};

struct tally_cgroups_stats tally_cgroups_stats(const struct tally_cgroups *cgroups);
