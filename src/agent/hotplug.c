/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hears from the kernel when a CPU goes offline or comes online. */
#include "agent/internal.h"
#include "base/text.h"

#include <linux/filter.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#define KERNEL_GROUP 1 /* udev repeats the events on group 2 */
#define WORD(a, b, c, d) ((unsigned)(a) << 24 | (unsigned)(b) << 16 | (unsigned)(c) << 8 | (unsigned)(d))

/* A message begins "online@/devices/system/cpu/cpu3". */
static void take(struct agent *agent, const char *message)
{
	static const char cpus[] = "@/devices/system/cpu/cpu";
	const char *path = strchr(message, '@');
	uint64_t cpu;

	if (path && tally_starts_with(path, cpus) && tally_parse_u64(path + strlen(cpus), &cpu) == 0 &&
	    cpu < TALLY_MAX_CPUS) {
		tally_log(agent->ctx, TALLY_LOG_INFO, "CPU %d is %.*s", (int)cpu, (int)(path - message),
			  message);
		agent_cpu_changed(agent, (int)cpu);
	}
}

static void drain(void *data)
{
	struct agent *agent = data;

	for (;;) {
		struct sockaddr_nl sender = { 0 };
		socklen_t size = sizeof(sender);
		char message[256];
		ssize_t got = recvfrom(agent->uevent_fd, message, sizeof(message) - 1, 0,
				       (struct sockaddr *)&sender, &size);

		if (got < 0 && errno != ENOBUFS)
			return;
		if (got <
		    0) { /* some were dropped; the engine notices by itself which counters have stopped */
			agent_cpu_changed(agent, -1);
		} else if (sender.nl_pid == 0) {
			message[got] = '\0';
			take(agent, message);
		}
	}
}

/* Other devices' events must not wake the agent. */
static int keep_only_hotplug(int fd)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('o', 'n', 'l', 'i'), 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('o', 'f', 'f', 'l'), 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	struct sock_fprog filter;

	memset(&filter, 0, sizeof(filter));
	filter.len = TALLY_COUNT_OF(steps);
	filter.filter = steps;
	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
}

void agent_listen_for_hotplug(struct agent *agent)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
	int rc = fd < 0 || keep_only_hotplug(fd) < 0 ||
				 bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0
			 ? tally_errno()
			 : agent_add_fd(agent, fd, drain, agent);

	agent->uevent_fd = fd;
	if (rc < 0)
		tally_log(agent->ctx, TALLY_LOG_WARNING,
			  "cannot listen for CPU hotplug (%s); run 'pmtally reload' after it", strerror(-rc));
}
