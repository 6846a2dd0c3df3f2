/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "build-config.h"
#include "catalog/catalog.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINK_NAME "pmtally-data"

/* Found once and never changed: where the program lies is a fact of the process. */
static char beside_program[PATH_MAX];

static void look_beside_program(void)
{
	ssize_t length =
		readlink("/proc/self/exe", beside_program, sizeof(beside_program) - sizeof(LINK_NAME));
	char *slash = length > 0 ? strrchr(beside_program, '/') : NULL;

	if (slash)
		memcpy(slash + 1, LINK_NAME, sizeof(LINK_NAME));
	if (!slash || strchr(beside_program, ':') || access(beside_program, X_OK) < 0)
		beside_program[0] = '\0';
}

const char *tally_default_data_path(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *chosen = secure_getenv("PMTALLY_DATA_PATH");

	if (chosen && *chosen)
		return chosen;
	pthread_once(&once, look_beside_program);
	return beside_program[0] ? beside_program : TALLY_ADMIN_DATA_DIR ":" TALLY_DATA_DIR;
}
