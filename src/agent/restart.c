/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the agent's starts since the boot: each but the first is a gap in every count. */
#include "agent/internal.h"
#include "base/file.h"
#include "base/state_file.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Release 1.0.0 wrote no such line, and saved enabled events only once there were some. */
#define SAVES_HOLDS "holds are saved"

static MUST_CHECK int parse_line(void *data, char *rest)
{
	struct agent *agent = data;

	if (strcmp(rest, SAVES_HOLDS) == 0) {
		agent->expects_holds = true;
		return 0;
	}
	return tally_field_u32(&rest, INT32_MAX, &agent->restarts) && !rest ? 0 : -EINVAL;
}

static const struct tally_state_format format = { "pmtally starts ", " ", " ", NULL, 0644, parse_line };

void agent_note_start(struct agent *agent)
{
	char path[PATH_MAX], *boot_id = NULL;
	struct tally_buf text = { 0 };
	struct tally_state_file state;
	struct tally_err err;

	if (tally_file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 256, &boot_id, NULL, &err) < 0)
		tally_log(agent->ctx, TALLY_LOG_WARNING,
			  "%s. Enabled events and attached processes will not survive a restart", err.text);
	snprintf(agent->boot_id, sizeof(agent->boot_id), "%s", boot_id ? tally_trim(boot_id) : "");
	free(boot_id);

	mkdir(agent->options.state_dir, 0755); /* if this fails, so does the write below */
	snprintf(path, sizeof(path), "%s/starts", agent->options.state_dir);
	if (tally_state_file_load(&format, path, agent->boot_id, agent, &state, &err) < 0) {
		tally_log(agent->ctx, TALLY_LOG_WARNING, "%s. This start counts as a restart", err.text);
		agent->restarts = TALLY_MAX(agent->restarts, 1);
	}
	free(state.text);
	tally_state_file_begin(&format, agent->boot_id, &text);
	tally_buf_printf(&text, "%u\n" SAVES_HOLDS "\n", agent->restarts + 1);
	if (tally_state_file_save(&format, path, &text, &err) < 0)
		tally_log(agent->ctx, TALLY_LOG_WARNING, "%s. A restart will not show in tally.event.gaps",
			  err.text);
}

bool agent_expects_holds(const struct agent *agent)
{
	return agent->expects_holds;
}
