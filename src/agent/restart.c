/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the agent's starts since the boot: each but the first is a break in every count. */
#include "agent/internal.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_BYTES 256

static void read_boot_id(struct agent *agent)
{
	char *text = NULL;

	if (tally_file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", MAX_BYTES, &text, NULL, NULL) == 0 &&
	    text)
		snprintf(agent->boot_id, sizeof(agent->boot_id), "%s", tally_trim(text));
	free(text);
}

static uint32_t earlier_starts(const char *path, const char *prefix)
{
	char *text = NULL;
	uint64_t n = 0;

	if (tally_file_read(AT_FDCWD, path, MAX_BYTES, &text, NULL, NULL) < 0 || !text ||
	    !tally_starts_with(text, prefix) || tally_parse_u64(tally_trim(text + strlen(prefix)), &n) < 0)
		n = 0;
	free(text);
	return (uint32_t)TALLY_MIN(n, INT32_MAX);
}

void agent_note_start(struct agent *agent)
{
	char path[PATH_MAX], line[MAX_BYTES];
	struct tally_err err;

	read_boot_id(agent);
	mkdir(agent->options.state_dir, 0755); /* if this fails, so does the write below */
	snprintf(path, sizeof(path), "%s/starts", agent->options.state_dir);

	size_t length = (size_t)snprintf(line, sizeof(line), "pmtally starts 1 %s ", agent->boot_id);

	agent->restarts = earlier_starts(path, line);
	snprintf(line + length, sizeof(line) - length, "%u\n", agent->restarts + 1);
	if (tally_file_replace_unsynced(path, line, strlen(line), 0644, &err) < 0)
		tally_log(agent->ctx, TALLY_LOG_WARNING, "%s; a restart will not show in tally.event.gaps",
			  err.text);
}
