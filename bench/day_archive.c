/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Usage: day-archive PATH HOST ID-PREFIX SECONDS-BETWEEN-SAMPLES
 * A day of a node with 128 CPUs in two packages, with five per-CPU counters. Four jobs run at all times,
 * each on 32 CPUs for two hours.
 */

#include "base/array.h"
#include "base/pcp_compat.h"

#include <pcp/import.h>
#include <stdarg.h>

#define START 1800000000
#define DAY_S 86400
#define N_CPUS 128
#define N_SLOTS 4
#define JOB_S 7200
#define KEEP_FINAL_S 600
#define N_JOBS (N_SLOTS * (DAY_S / JOB_S))

enum domain {
	CPUS,
	PACKAGES,
	JOBS,
	EVENTS
};

static const char *const per_cpu[] = { "tally.cpu.instructions", "tally.cpu.cycles",
				       "tally.cpu.cache_references", "tally.cpu.cache_misses",
				       "tally.cpu.page_faults" };
static const char *const per_package[] = { "tally.memory.read_bytes", "tally.memory.write_bytes",
					   "tally.energy.package", "tally.energy.dram" };
static const char *const per_job[] = { "tally.cgroup.cpu.instructions", "tally.cgroup.cpu.cycles",
				       "tally.cgroup.page_faults", "tally.job.cpu_time" };

static void check(int rc, const char *what)
{
	if (rc >= 0)
		return;
	fprintf(stderr, "%s: %s\n", what, pmiErrStr(rc));
	exit(1);
}

static void declare(const char *name, int type, enum domain domain)
{
	static int item = 2;

	check(pmiAddMetric(name, pmiID(127, 9, item++), type, pmiInDom(127, 5000 + (int)domain),
			   type == PM_TYPE_U64 ? PM_SEM_COUNTER : PM_SEM_INSTANT, pmiUnits(0, 0, 0, 0, 0, 0)),
	      name);
}

static TALLY_PRINTF(3, 4) void put(const char *metric, const char *instance, const char *format, ...)
{
	char text[64];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	check(pmiPutValue(metric, instance, text), metric);
}

static const char *instance_name(enum domain domain, const char *prefix, int number)
{
	static char name[96];

	if (domain == JOBS)
		snprintf(name, sizeof(name), "/system.slice/slurmstepd.scope/job_%.9s%03d", prefix, number);
	else
		snprintf(name, sizeof(name), "%s%d", domain == CPUS ? "cpu" : "package", number);
	return name;
}

static void declare_counters(const char *const *names, size_t n, enum domain domain, int n_instances)
{
	static int row;

	for (size_t i = 0; i < n; i++) {
		declare(names[i], PM_TYPE_U64, domain);
		check(pmiAddInstance(pmiInDom(127, 5000 + EVENTS), names[i], row++), names[i]);
	}
	for (int i = 0; i < n_instances; i++)
		check(pmiAddInstance(pmiInDom(127, 5000 + (int)domain), instance_name(domain, "", i), i),
		      "instance");
}

static void declare_all(void)
{
	static const char *const texts[] = { "tally.job.id", "tally.job.scheduler", "tally.job.user",
					     "tally.job.cpu_list" };
	static const char *const numbers[] = { "tally.job.cpus", "tally.job.complete", "tally.job.dutycycle",
					       "tally.job.since", "tally.job.ended" };

	declare_counters(per_cpu, TALLY_COUNT_OF(per_cpu), CPUS, N_CPUS);
	declare_counters(per_package, TALLY_COUNT_OF(per_package), PACKAGES, 2);
	declare_counters(per_job, TALLY_COUNT_OF(per_job), JOBS, 0);
	for (size_t i = 0; i < TALLY_COUNT_OF(texts); i++)
		declare(texts[i], PM_TYPE_STRING, JOBS);
	for (size_t i = 0; i < TALLY_COUNT_OF(numbers); i++)
		declare(numbers[i], PM_TYPE_DOUBLE, JOBS);
	declare("tally.event.state", PM_TYPE_STRING, EVENTS);
	declare("tally.event.dutycycle", PM_TYPE_DOUBLE, EVENTS);
	declare("tally.event.gaps", PM_TYPE_U32, EVENTS);
}

static void put_counters(const char *const *names, size_t n, enum domain domain, int n_instances,
			 long long second)
{
	for (size_t i = 0; i < n; i++) {
		for (int j = 0; j < n_instances; j++)
			put(names[i], instance_name(domain, "", j), "%lld", second * (100000000 + j));
		put("tally.event.state", names[i], "exact");
		put("tally.event.dutycycle", names[i], "1");
		put("tally.event.gaps", names[i], "0");
	}
}

static void put_job(const char *prefix, int job, int second, int step_s)
{
	const char *name = instance_name(JOBS, prefix, job);
	int slot = job % N_SLOTS, start = job / N_SLOTS * JOB_S + 1, end = start + JOB_S - 2;

	if (second < start || second > end + KEEP_FINAL_S)
		return;
	if (second - step_s < start)
		check(pmiAddInstance(pmiInDom(127, 5000 + JOBS), name, job), name);
	for (size_t i = 0; i < TALLY_COUNT_OF(per_job); i++)
		put(per_job[i], name, "%lld",
		    1000000000LL * (TALLY_MIN(second, end) - start) * (1 + job % 32));
	put("tally.job.id", name, "%s%03d", prefix, job);
	put("tally.job.scheduler", name, "slurm");
	put("tally.job.user", name, "user%d", job % 7);
	put("tally.job.cpu_list", name, "%d-%d", 32 * slot, 32 * slot + 31);
	put("tally.job.cpus", name, "32");
	put("tally.job.complete", name, "1");
	put("tally.job.dutycycle", name, "1");
	put("tally.job.since", name, "%d", START + start);
	if (second >= end)
		put("tally.job.ended", name, "%d", START + end);
}

int main(int argc, char **argv)
{
	int step_s = argc == 5 ? (int)strtol(argv[4], NULL, 10) : 0;

	if (step_s <= 0)
		return 2;
	check(pmiStart(argv[1], 0), argv[1]);
	check(pmiSetHostname(argv[2]), argv[2]);
	declare_all();
	for (int second = 0; second <= DAY_S; second += step_s) {
		put_counters(per_cpu, TALLY_COUNT_OF(per_cpu), CPUS, N_CPUS, second);
		put_counters(per_package, TALLY_COUNT_OF(per_package), PACKAGES, 2, second);
		for (int job = 0; job < N_JOBS; job++)
			put_job(argv[3], job, second, step_s);
		check(pmiWrite(START + second, 0), "write");
	}
	check(pmiEnd(), "end");
	return 0;
}
