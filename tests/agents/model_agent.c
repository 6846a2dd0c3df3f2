/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmdatally on the model of the kernel, with a clock that follows real time. It is never installed.
 *
 *     pmdatally-model [--cpus N | --machine FILE] [PMDATALLY'S OPTIONS]
 *
 * The machine is that of support/server.h, with 8 CPUs, unless the first option says otherwise.
 */
#include "agent/daemon/daemon.h"
#include "base/text.h"
#include "support/server.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static struct {
	struct model *model;
	uint64_t (*model_now_ns)(struct tally_kernel *self);
	uint64_t real_ns;
} pace;

static uint64_t real_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * TALLY_SECOND + (uint64_t)now.tv_nsec;
}

static uint64_t paced_now_ns(struct tally_kernel *kernel)
{
	uint64_t passed_ns =
		(real_now_ns() - pace.real_ns) / 1000 * 1000; /* the model counts by microseconds */

	pace.real_ns += passed_ns;
	model_advance(pace.model, passed_ns);
	return pace.model_now_ns(kernel);
}

static int describe_server(const char *cpus, char *path, size_t size)
{
	struct tally_buf text = { 0 };
	uint64_t n;

	if (tally_parse_u64(cpus, &n) < 0 || n < 2 || n > TALLY_MAX_CPUS)
		return -EINVAL;
	server_describe((int)n, NULL, &text);

	int fd = memfd_create("machine", MFD_CLOEXEC);
	int rc = fd >= 0 && write(fd, text.text, text.length) == (ssize_t)text.length ? 0 : -EIO;

	snprintf(path, size, "/proc/self/fd/%d", fd);
	tally_buf_free(&text);
	return rc;
}

int main(int argc, char **argv)
{
	bool has_cpus = argc > 2 && strcmp(argv[1], "--cpus") == 0;
	bool has_file = argc > 2 && strcmp(argv[1], "--machine") == 0;
	struct tally_err err = { .text = "--cpus takes a number from 2 to 8192" };
	struct tally_machine *machine;
	char path[32];
	struct agent_options options = { .machine_file = has_file ? argv[2] : path };

	if ((!has_file && describe_server(has_cpus ? argv[2] : "8", path, sizeof(path)) < 0) ||
	    tally_machine_load(options.machine_file, &machine, &err) < 0) {
		fprintf(stderr, "%s: %s\n", argv[0], err.text);
		return 2;
	}
	pace.model = server_model(machine);
	tally_machine_free(machine);

	struct tally_kernel *kernel = model_ctx(pace.model)->kernel;
	int skip = has_cpus || has_file ? 2 : 0;

	pace.real_ns = real_now_ns();
	pace.model_now_ns = kernel->now_ns;
	kernel->now_ns = paced_now_ns;
	options.descriptor_limit = INT32_MAX;
	argv[skip] = argv[0];

	int status = agent_daemon_main(argc - skip, argv + skip, kernel, options);

	model_free(pace.model);
	return status;
}
