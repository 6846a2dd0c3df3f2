/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Where every count of one run stands. It reads any number of targets, and sums them by place. */

#include "cli/stat/request.h"
#include "count/baseline.h"

struct stat_cpu_times {
	uint64_t user_ns, system_ns;
};

/* One target with its watches, and the places that it counts for. */
struct stat_source {
	struct tally_target *target;
	struct tally_watch **watches; /* for the request's events */
	size_t first_place, n_places;
	pid_t pid; /* 0 for CPUs */
	bool is_thread;
	const char *cgroup;
	bool has_final_times; /* so /proc is no longer asked */
	struct stat_cpu_times final_times;
};

/* times.c: over those CPUs, if it has CPUs. 0 or -errno. */
MUST_CHECK int stat_read_cpu_times(const struct stat_source *source, const struct tally_cpuset *cpus,
				   struct stat_cpu_times *out, struct tally_err *err);

/* One event in one place, as of the last read. */
struct stat_reading {
	uint64_t round; /* of that read; 0 if the event is not counted there */
	bool has_value;
	struct tally_baseline at; /* the last that is known */
	uint64_t running_ns;
	struct stat_quality quality;
	double overall_duty; /* since the counters opened; NAN where the quality says that already */
};

struct stat_meter {
	struct stat_session *session;
	unsigned pass;
	struct stat_request request;
	TALLY_LIST(struct stat_source *) sources;
	TALLY_LIST(struct stat_reading) readings; /* by place, then by event */
	struct tally_sample *duties;
	uint64_t round, read_at_ns;
	char *flaw; /* what all its values may leave out */
	bool is_void;
};

void stat_meter_init(struct stat_meter *meter, struct stat_session *session, unsigned pass);
void stat_meter_free(struct stat_meter *meter);

/* A copy of `like`, with room for the watches. The meter owns it, and the target that it is given. */
struct stat_source *stat_meter_add(struct stat_meter *meter, struct stat_source like);
void stat_meter_close_target(struct stat_meter *meter, struct stat_source *source);
/* Takes the last counts of a thread, which stay in its place, and frees the source. */
void stat_meter_retire(struct stat_meter *meter, struct stat_source *source);

/* From now on its values may leave something out, or if `voids`, mean nothing. */
void stat_meter_flag(struct stat_meter *meter, const char *reason, bool voids);
/* Waits a little for multiplexed counters that have not yet been on the PMU. */
void stat_meter_settle(struct stat_meter *meter);
void stat_meter_read(struct stat_meter *meter);
