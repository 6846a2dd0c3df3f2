/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the kernel's uevents for CPUs that go offline or online, and for PMUs that come or go. */
#include "agent/internal.h"
#include "base/text.h"
#include "kernel/kernel.h"

#include <linux/filter.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#define KERNEL_GROUP 1 /* udev repeats the events on group 2 */
#define WORD(a, b, c, d) ((unsigned)(a) << 24 | (unsigned)(b) << 16 | (unsigned)(c) << 8 | (unsigned)(d))

/* Changes come in bursts, and a PMU is announced before sysfs lists its events. */
#define SETTLE_NS (250 * TALLY_MS)
#define LONGEST_BURST_NS (5 * TALLY_SECOND)

static void plan_once_settled(struct agent *agent, int cpu)
{
	uint64_t now_ns = tally_now_ns(agent->ctx);

	if (agent->replan_at_ns == TALLY_NEVER || agent->replan_failed)
		agent->hotplug_began_ns = now_ns;
	agent_cpu_changed(agent, cpu);
	agent->replan_at_ns = TALLY_MIN(now_ns + SETTLE_NS, agent->hotplug_began_ns + LONGEST_BURST_NS);
}

/* A message is a title, such as "online@/devices/system/cpu/cpu3", and then variables. NULs separate them. */
static void take(struct agent *agent, char *message, size_t length)
{
	static const char cpus[] = "/devices/system/cpu/cpu", pmus[] = "\0SUBSYSTEM=event_source";
	bool is_pmu = memmem(message, length, pmus, sizeof(pmus));
	const char *action = strsep(&message, "@"), *path = message ? message : "";
	uint64_t cpu;

	if (is_pmu) {
		tally_log(agent->ctx, TALLY_LOG_INFO, "PMU %s: %s", path, action);
		plan_once_settled(agent, -1);
	} else if (tally_starts_with(path, cpus) && tally_parse_u64(path + strlen(cpus), &cpu) == 0 &&
		   cpu < TALLY_MAX_CPUS) {
		tally_log(agent->ctx, TALLY_LOG_INFO, "CPU %d is %s", (int)cpu, action);
		plan_once_settled(agent, (int)cpu);
	}
}

static void drain(void *data)
{
	struct agent *agent = data;

	for (;;) {
		struct sockaddr_nl sender = { 0 };
		socklen_t size = sizeof(sender);
		char message[2048];
		ssize_t got = recvfrom(agent->uevent_fd, message, sizeof(message) - 1, 0,
				       (struct sockaddr *)&sender, &size);

		if (got >= 0 && sender.nl_pid == 0) {
			message[got] = '\0';
			take(agent, message, (size_t)got);
		} else if (got < 0 && errno == ENOBUFS) {
			/* Some were dropped. The engine notices by itself which counters have stopped. */
			plan_once_settled(agent, -1);
		} else if (got < 0) {
			return;
		}
	}
}

/* Other devices' events must not wake the agent. A PMU's ends in "event_source", "SEQNUM=" and a number. */
static int keep_only_hotplug(int fd)
{
#define KEEP_IF(word) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, word, 0, 1), BPF_STMT(BPF_RET | BPF_K, UINT32_MAX)
#define PMU_AT(offset) BPF_STMT(BPF_LD | BPF_W | BPF_IND, offset), KEEP_IF(WORD('r', 'c', 'e', 0))
#define PMU_NEAR(offset) PMU_AT(offset), PMU_AT((offset) + 1), PMU_AT((offset) + 2), PMU_AT((offset) + 3)
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		KEEP_IF(WORD('o', 'n', 'l', 'i')),
		KEEP_IF(WORD('o', 'f', 'f', 'l')),
		BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, sizeof("rce\0SEQNUM=999999999999")),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		PMU_NEAR(0),
		PMU_NEAR(4),
		PMU_NEAR(8),
		BPF_STMT(BPF_RET | BPF_K, 0),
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
	bool bound = fd >= 0 && keep_only_hotplug(fd) == 0 &&
		     bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
	int rc = bound ? agent_add_fd(agent, fd, drain, agent) : tally_errno();

	agent->uevent_fd = fd;
	if (rc < 0)
		tally_log(
			agent->ctx, TALLY_LOG_WARNING,
			"cannot listen for hotplug events: %s. Run 'pmtally reload' when CPUs or PMUs change",
			strerror(-rc));
}
