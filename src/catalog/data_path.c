/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "build-config.h"
#include "catalog/catalog.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Found once and never changed: where the program lies is a fact of the process. */
static char beside_program[2 * PATH_MAX + 32];

/* A build folder has a link to the source tree's data, and a folder for the data that the build makes. */
static void look_beside_program(void)
{
	char folder[PATH_MAX] = "";
	char *slash =
		readlink("/proc/self/exe", folder, sizeof(folder) - 1) > 0 ? strrchr(folder, '/') : NULL;

	if (!slash || strchr(folder, ':'))
		return;
	*slash = '\0';

	size_t length = (size_t)snprintf(beside_program, sizeof(beside_program), "%s/pmtally-data", folder);

	if (access(beside_program, X_OK) < 0) {
		beside_program[0] = '\0';
		return;
	}
	snprintf(beside_program + length, sizeof(beside_program) - length, ":%s/pmtally-built", folder);
	if (access(beside_program + length + 1, X_OK) < 0)
		beside_program[length] = '\0';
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
