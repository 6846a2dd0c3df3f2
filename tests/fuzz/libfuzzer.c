/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libFuzzer's entry, for the target that $PMTALLY_FUZZ_TARGET names. */
#include "fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	const char *name = getenv("PMTALLY_FUZZ_TARGET");
	const struct fuzz_target *target;

	for (size_t i = 0; name && (target = fuzz_target(i)); i++) {
		if (strcmp(target->name, name) == 0) {
			target->run(bytes, length);
			return 0;
		}
	}
	fputs("PMTALLY_FUZZ_TARGET names no target; use scripts/fuzz\n", stderr);
	_Exit(2);
}
