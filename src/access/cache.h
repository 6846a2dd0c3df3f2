/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Answers from the user database, fetched by short-lived threads and kept for half a minute. */

#include "access/access.h"

struct tally_access_cache;

enum tally_question {
	TALLY_ASK_USER,	     /* by name */
	TALLY_ASK_GROUP,     /* by name */
	TALLY_ASK_GROUPS_OF, /* by uid */
};

/* Empty if there is no such user or group. */
struct tally_ids {
	id_t *items;
	size_t n;
};

MUST_CHECK int tally_access_cache_new(struct tally_ctx *ctx, const struct tally_directory *directory,
				      struct tally_access_cache **out);
void tally_access_cache_free(struct tally_access_cache *cache);

/* NULL until there is an answer. An old one is given while a new one is fetched. Borrowed until the next
 * call. */
const struct tally_ids *tally_access_cache_ask(struct tally_access_cache *cache, enum tally_question question,
					       const char *name, uid_t uid);
void tally_access_cache_expire(struct tally_access_cache *cache);

int tally_access_cache_fd(const struct tally_access_cache *cache);
/* Takes in the answers that have come; if patient, also those that come soon after they were asked for. */
bool tally_access_cache_collect(struct tally_access_cache *cache, bool patient);
