/* SPDX-License-Identifier: GPL-2.0-or-later */
/* brief-jobs PREFIX N: one after another, makes the cgroups PREFIX0 and on, works in each for 2 ms, and
 * removes it. */

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGES 100

/* Takes PAGES page faults, and calls getpgid() `calls` times. */
static void work(const char *cgroup, long calls)
{
	size_t page = (size_t)getpagesize();
	char *pages = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = openat(open(cgroup, O_PATH), "cgroup.procs", O_WRONLY);
	struct timespec used = { 0 };

	if (pages == MAP_FAILED || write(fd, "0", 1) != 1) /* NOLINT(performance-no-int-to-ptr) */
		err(1, "%s", cgroup);
	for (size_t i = 0; i < PAGES; i++)
		pages[i * page] = 1;
	while (calls-- > 0)
		getpgid(0);
	while (used.tv_nsec < 2000000)
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	_exit(0);
}

int main(int argc, char **argv)
{
	char cgroup[PATH_MAX];
	int status;

	if (argc != 3)
		errx(2, "usage: brief-jobs PREFIX N");
	for (long i = 0; i < strtol(argv[2], NULL, 10); i++) {
		snprintf(cgroup, sizeof(cgroup), "%s%ld", argv[1], i);
		if (mkdir(cgroup, 0755) < 0)
			err(1, "%s", cgroup);
		if (fork() == 0)
			work(cgroup, i);
		if (wait(&status) < 0 || status != 0 || rmdir(cgroup) < 0)
			err(1, "%s", cgroup);
	}
	return 0;
}
