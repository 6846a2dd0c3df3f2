/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* What users store to papi.control.*. Each store is all or nothing, and is saved before it returns. */

#include "demand/ondemand.h"

/*
 * A list is split as by tally_next_event_name(), and holds presets, native events, `all` and globs. Beside
 * the errors of tally_watch_open() and of resolving a name: -EINVAL for an empty list, -ENOENT for a glob
 * that matches nothing, -EEXIST for a name that is taken, -E2BIG for a long list, and -EDQUOT past a limit of
 * ondemand.h.
 */
MUST_CHECK int tally_ondemand_enable(struct tally_ondemand *ondemand, uid_t uid, gid_t gid, const char *list,
				     struct tally_err *err);
MUST_CHECK int tally_ondemand_disable(struct tally_ondemand *ondemand, uid_t uid, const char *list,
				      struct tally_err *err);
/* An event that is named outright but not held starts as by a fetch; -ENODATA if auto_enable is 0. */
MUST_CHECK int tally_ondemand_reset(struct tally_ondemand *ondemand, uid_t uid, const char *list,
				    struct tally_err *err);

void tally_ondemand_set_auto_enable(struct tally_ondemand *ondemand, uint32_t seconds);
void tally_ondemand_set_multiplex(struct tally_ondemand *ondemand, bool multiplex);

/* Drops the stored holds of users who may no longer store, given the gid that they stored with. */
void tally_ondemand_revoke(struct tally_ondemand *ondemand,
			   bool (*may_store)(void *data, uid_t uid, gid_t gid), void *data);

/* Remembers for papi.control.status how a store to `control`, such as "attach", ended. NULL is success. */
void tally_ondemand_note_store(struct tally_ondemand *ondemand, uid_t uid, const char *control,
			       const struct tally_err *failure);
/* Why the user's last store failed, as "control: reason"; NULL if it did not. */
const char *tally_ondemand_last_failure(const struct tally_ondemand *ondemand, uid_t uid);
