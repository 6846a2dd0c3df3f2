/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/daemon/daemon.h"
#include "kernel/kernel.h"

int main(int argc, char **argv)
{
	struct tally_kernel *kernel = tally_kernel_new_linux();

	if (!kernel) {
		fputs("pmdatally: out of memory\n", stderr);
		return 1;
	}

	int status = agent_daemon_main(argc, argv, kernel, (struct agent_options){ .drop_privileges = true });

	tally_kernel_free_linux(kernel);
	return status;
}
