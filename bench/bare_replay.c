/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Usage: bare-replay ARCHIVE...   Reads every record and does nothing with it: the floor for `pmtally jobs`.
 */

#include "base/pcp_compat.h"

int main(int argc, char **argv)
{
	unsigned long n_records = 0;

	for (int i = 1; i < argc; i++) {
		int context = pmNewContext(PM_CONTEXT_ARCHIVE, argv[i]), rc = context;

		for (pmResult *record; rc >= 0 && (rc = pmFetchArchive(&record)) >= 0; n_records++)
			pmFreeResult(record);
		if (rc != PM_ERR_EOL) {
			fprintf(stderr, "%s: %s\n", argv[i], pmErrStr(rc));
			return 1;
		}
		pmDestroyContext(context);
	}
	printf("%lu\n", n_records);
	return 0;
}
