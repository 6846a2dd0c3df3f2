/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define TALLY_MAX_CPUS 8192

/* A set of the kernel's CPU numbers, which may be sparse. A plain value: all zeros is empty. */
struct tally_cpuset {
	uint64_t words[TALLY_MAX_CPUS / 64];
};

static inline bool tally_cpuset_has(const struct tally_cpuset *set, int cpu)
{
	return cpu >= 0 && cpu < TALLY_MAX_CPUS && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

void tally_cpuset_add(struct tally_cpuset *set, int cpu); /* 0 <= cpu < TALLY_MAX_CPUS */
void tally_cpuset_remove(struct tally_cpuset *set, int cpu);
int tally_cpuset_next(const struct tally_cpuset *set,
		      int after);		       /* -1 at the end; after = -1 for the first */
int tally_cpuset_last(const struct tally_cpuset *set); /* -1 if empty */
size_t tally_cpuset_count(const struct tally_cpuset *set);
bool tally_cpuset_equal(const struct tally_cpuset *a, const struct tally_cpuset *b);
void tally_cpuset_unite(struct tally_cpuset *set, const struct tally_cpuset *other);
void tally_cpuset_intersect(struct tally_cpuset *set, const struct tally_cpuset *other);
void tally_cpuset_subtract(struct tally_cpuset *set, const struct tally_cpuset *other);

/* The kernel's list format, such as "1,3-4". An empty list is an empty set. */
MUST_CHECK int tally_cpuset_parse(const char *list, struct tally_cpuset *out, struct tally_err *err);
void tally_cpuset_format(const struct tally_cpuset *set, struct tally_buf *out);

#define tally_for_each_cpu(cpu, set)                                                                         \
	for (int(cpu) = tally_cpuset_next((set), -1); (cpu) >= 0; (cpu) = tally_cpuset_next((set), (cpu)))
