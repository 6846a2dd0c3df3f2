/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* How many metric names each user has added under papi.native. Names last for good, and so does this. */

#include "base/array.h"

#include <stdint.h>
#include <sys/types.h>

struct quota_use {
	uid_t uid;
	uint32_t names;
};

/* All zeros is empty; release with free(quota.items). */
typedef TALLY_LIST(struct quota_use) papi_quota;

/* As tally_state_file_load(). */
MUST_CHECK int papi_quota_load(papi_quota *quota, const char *path, struct tally_err *err);
MUST_CHECK int papi_quota_save(const papi_quota *quota, const char *path, struct tally_err *err);
uint32_t papi_quota_used(const papi_quota *quota, uid_t uid);
MUST_CHECK int papi_quota_charge(papi_quota *quota, uid_t uid);
