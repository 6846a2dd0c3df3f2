/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/cpuset.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

#define N_WORDS (TALLY_MAX_CPUS / 64)

void tally_cpuset_add(struct tally_cpuset *set, int cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

void tally_cpuset_remove(struct tally_cpuset *set, int cpu)
{
	set->words[cpu / 64] &= ~(UINT64_C(1) << (cpu % 64));
}

int tally_cpuset_next(const struct tally_cpuset *set, int after)
{
	for (int cpu = after + 1; cpu < TALLY_MAX_CPUS; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

int tally_cpuset_last(const struct tally_cpuset *set)
{
	for (int i = N_WORDS - 1; i >= 0; i--)
		if (set->words[i])
			return i * 64 + 63 - __builtin_clzll(set->words[i]);
	return -1;
}

size_t tally_cpuset_count(const struct tally_cpuset *set)
{
	size_t n = 0;

	for (size_t i = 0; i < N_WORDS; i++)
		n += (size_t)__builtin_popcountll(set->words[i]);
	return n;
}

bool tally_cpuset_equal(const struct tally_cpuset *a, const struct tally_cpuset *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

void tally_cpuset_unite(struct tally_cpuset *set, const struct tally_cpuset *other)
{
	for (size_t i = 0; i < N_WORDS; i++)
		set->words[i] |= other->words[i];
}

void tally_cpuset_intersect(struct tally_cpuset *set, const struct tally_cpuset *other)
{
	for (size_t i = 0; i < N_WORDS; i++)
		set->words[i] &= other->words[i];
}

void tally_cpuset_subtract(struct tally_cpuset *set, const struct tally_cpuset *other)
{
	for (size_t i = 0; i < N_WORDS; i++)
		set->words[i] &= ~other->words[i];
}

/* -1 if no number is there; numbers past the limit give the limit. */
static int take_number(const char **at)
{
	char *end;

	if (**at < '0' || **at > '9')
		return -1;

	unsigned long number = strtoul(*at, &end, 10);

	*at = end;
	return (int)TALLY_MIN(number, TALLY_MAX_CPUS);
}

int tally_cpuset_parse(const char *list, struct tally_cpuset *out, struct tally_err *err)
{
	static const char separators[] = ", \t\n";
	const char *at = list + strspn(list, separators);

	*out = (struct tally_cpuset){ 0 };
	while (*at) {
		int first = take_number(&at), last = first;

		if (*at == '-') {
			at++;
			last = take_number(&at);
		}
		if (first < 0 || last < first || (*at && !strchr(separators, *at)))
			return tally_fail(err, -EINVAL, "'%s' is not a CPU list such as 0,4-7", list);
		if (last >= TALLY_MAX_CPUS)
			return tally_fail(err, -ERANGE, "CPU list '%s' goes past the limit of %d CPUs", list,
					  TALLY_MAX_CPUS);
		for (int cpu = first; cpu <= last; cpu++)
			tally_cpuset_add(out, cpu);
		at += strspn(at, separators);
	}
	return 0;
}

void tally_cpuset_format(const struct tally_cpuset *set, struct tally_buf *out)
{
	const char *comma = "";

	for (int first = tally_cpuset_next(set, -1), last; first >= 0; first = tally_cpuset_next(set, last)) {
		for (last = first; tally_cpuset_has(set, last + 1);)
			last++;
		tally_buf_printf(out, "%s%d", comma, first);
		if (last > first)
			tally_buf_printf(out, "-%d", last);
		comma = ",";
	}
}
