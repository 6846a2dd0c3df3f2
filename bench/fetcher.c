/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * fetcher METRIC...: a PCP client that stays connected. For each line "COUNT HERTZ" on stdin it fetches the
 * metrics COUNT times, back to back if HERTZ is 0, and prints the values in the last result and the time
 * taken.
 */

#include "bench/clock.h"

#include <inttypes.h>
#include <pcp/pmapi.h>

static int fetch_values(pmID *ids, int n)
{
	pmResult *result;
	int rc = pmFetch(n, ids, &result), values = 0;

	if (rc < 0)
		return rc;
	for (int i = 0; i < result->numpmid; i++)
		values += result->vset[i]->numval > 0 ? result->vset[i]->numval : 0;
	pmFreeResult(result);
	return values;
}

static int serve(pmID *ids, int n)
{
	char line[64], *rest;

	while (fgets(line, sizeof(line), stdin)) {
		uint64_t count = strtoull(line, &rest, 10), hertz = strtoull(rest, NULL, 10);
		uint64_t start_ns = bench_ns(CLOCK_MONOTONIC);
		int values = 0;

		for (uint64_t i = 1; i <= count && values >= 0; i++) {
			values = fetch_values(ids, n);
			if (hertz)
				bench_sleep_until(start_ns + i * 1000000000 / hertz);
		}
		if (values < 0)
			return values;
		printf("%d %" PRIu64 "\n", values, bench_ns(CLOCK_MONOTONIC) - start_ns);
		fflush(stdout);
	}
	return 0;
}

int main(int argc, char **argv)
{
	pmID *ids = calloc((size_t)argc, sizeof(*ids));
	int rc = ids ? pmNewContext(PM_CONTEXT_HOST, "local:") : -ENOMEM;

	if (rc >= 0)
		rc = pmLookupName(argc - 1, (const char **)argv + 1, ids);
	if (rc >= 0)
		rc = rc == argc - 1 ? serve(ids, rc) : PM_ERR_NAME;
	if (rc < 0)
		fprintf(stderr, "fetcher: %s\n", pmErrStr(rc));
	free(ids);
	return rc < 0;
}
