/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names what confines the agent. An errno alone cannot tell a container from a missing privilege. */
#include "agent/internal.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>

/* -1 if it cannot be read. */
static int file_has(const char *path, const char *part)
{
	AUTO_FREE char *text = NULL;

	return tally_file_read(AT_FDCWD, path, 1 << 16, &text, NULL, NULL) < 0 ? -1 : !!strstr(text, part);
}

/* Only the first user namespace maps every uid. */
static bool is_in_user_namespace(void)
{
	return file_has("/proc/self/uid_map", " 4294967295") == 0;
}

void agent_explain_confinement(struct agent *agent, int code)
{
	if (code == -EACCES && is_in_user_namespace())
		agent_report(agent, TALLY_LOG_WARNING,
			     "the agent is in a container's user namespace. perf_event_open ignores root and "
			     "capabilities "
			     "there. Run the agent on the host, or lower the host's "
			     "kernel.perf_event_paranoid to 0");
	if ((code == -EPERM || code == -ENOSYS) && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER)
		agent_report(
			agent, TALLY_LOG_WARNING,
			"a seccomp filter, such as a container's, denies perf_event_open. Allow that system "
			"call. In Docker, use --cap-add PERFMON or SYS_ADMIN");
	if (file_has("/sys/kernel/security/lockdown", "[confidentiality]") > 0)
		tally_log(
			agent->ctx, TALLY_LOG_WARNING,
			"kernel lockdown is set to confidentiality, which hides tracepoints. To count them, "
			"boot with lockdown=integrity");
}
