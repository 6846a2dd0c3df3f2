/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"
#include "cli/release/release.h"

#include <limits.h>
#include <pcp/pmapi.h>

const char *cli_release_lock_path(void)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" TALLY_LOCK_FILE, pmGetConfig("PCP_PMDAS_DIR"));
	return path;
}

int cli_release_take(unsigned timeout_s, struct tally_release *out)
{
	struct tally_err err;
	int rc = tally_release_take(cli_release_lock_path(), timeout_s, out, &err);

	if (rc == -ENOENT)
		cli_warn("%s does not exist, so no agent is using the counters; continuing without a release",
			 cli_release_lock_path());
	else if (rc < 0)
		return cli_fail(CLI_FAILED, "%s", err.text);
	return CLI_OK;
}
