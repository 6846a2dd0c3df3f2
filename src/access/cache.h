/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Answers from the user database, fetched by short-lived threads and kept until a newer one comes. */

#include "access/access.h"

struct tally_access_cache;

MUST_CHECK int tally_access_cache_new(struct tally_ctx *ctx, const struct tally_directory *directory,
				      struct tally_access_cache **out);
void tally_access_cache_free(struct tally_access_cache *cache);

/* NULL until there is an answer, and empty for no such name. Borrowed until the next call. */
const tally_ids *tally_access_cache_ask(struct tally_access_cache *cache, enum tally_question question,
					const char *name, uid_t uid);
void tally_access_cache_expire(struct tally_access_cache *cache);

int tally_access_cache_fd(const struct tally_access_cache *cache);
/* Takes in the answers that have come; if patient, also those that come soon after they were asked for. */
bool tally_access_cache_collect(struct tally_access_cache *cache, bool patient);
