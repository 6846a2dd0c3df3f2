/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "support/unit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *shared_data_or_skip(const char *relative_path)
{
	static char path[PATH_MAX];
	const char *source = getenv("PMTALLY_SOURCE"), *elsewhere = getenv("PMTALLY_SHARED_DATA");

	if (elsewhere)
		snprintf(path, sizeof(path), "%s/%s", elsewhere, relative_path);
	else
		snprintf(path, sizeof(path), "%s/../shared/data/%s", source ? source : ".", relative_path);
	if (access(path, R_OK) != 0) {
		print_message("skipped: %s is absent\n", path);
		skip();
	}
	return path;
}

unsigned random_below(uint64_t *seed, unsigned limit)
{
	*seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (unsigned)(*seed >> 33) % limit;
}

void remove_state_file(const char *path)
{
	char kept[PATH_MAX];

	snprintf(kept, sizeof(kept), "%s.damaged", path);
	unlink(kept);
	unlink(path);
}
