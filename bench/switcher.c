/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * switcher COUNT CGROUP CGROUP: two processes, one in each cgroup directory, pass a byte to and fro on one
 * CPU. Prints the nanoseconds of CPU time for each of their 2 * COUNT context switches.
 */

#include "bench/clock.h"

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void enter(const char *cgroup)
{
	FILE *procs = chdir(cgroup) == 0 ? fopen("cgroup.procs", "w") : NULL;

	if (!procs || fputs("0", procs) < 0 || fclose(procs) != 0)
		err(1, "cannot enter %s", cgroup);
}

static uint64_t both_clocks_ns(clockid_t other)
{
	return bench_ns(CLOCK_PROCESS_CPUTIME_ID) + bench_ns(other);
}

static void pass(int to_fd, int from_fd, long count)
{
	char byte = 0;

	while (count-- > 0)
		if (write(to_fd, &byte, 1) != 1 || read(from_fd, &byte, 1) != 1)
			errx(1, "the other process has gone");
}

int main(int argc, char **argv)
{
	long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
	int there[2], back[2];
	clockid_t other;
	cpu_set_t one;

	if (count <= 0)
		errx(2, "usage: switcher COUNT CGROUP CGROUP");
	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) < 0 || pipe(there) < 0 || pipe(back) < 0)
		err(1, "cannot set up");

	pid_t child = fork();

	if (child == 0) {
		close(there[1]);
		enter(argv[3]);
		for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
			;
		_exit(0);
	}
	close(back[1]);
	if (child < 0 || clock_getcpuclockid(child, &other) != 0)
		errx(1, "cannot start the other process");
	enter(argv[2]);
	pass(there[1], back[0], count / 10 + 1);

	uint64_t start_ns = both_clocks_ns(other);

	pass(there[1], back[0], count);
	printf("%.1f\n", (double)(both_clocks_ns(other) - start_ns) / 2 / (double)count);
	close(there[1]);
	wait(NULL);
	return 0;
}
