/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Who has access, by the [access] section. Other threads look names up: a directory server can hang. */

#include "config/config.h"

#include <sys/types.h>

struct tally_access;

enum tally_right {
	TALLY_MAY_READ,
	TALLY_MAY_CONTROL, /* implies read */
	TALLY_MAY_RELEASE,
};

#define TALLY_NO_GID ((gid_t)-1)

enum tally_question {
	TALLY_ASK_USER,	     /* by name */
	TALLY_ASK_GROUP,     /* by name */
	TALLY_ASK_GROUPS_OF, /* by uid */
	TALLY_ASK_NAME_OF,   /* by uid; the answer is the name's bytes */
};

typedef TALLY_LIST(id_t) tally_ids;

/* The user database. */
struct tally_directory {
	/* Appends the answer, and may block. 0, -ENOENT, or another -errno if it cannot tell. */
	int (*ask)(enum tally_question question, const char *name, uid_t uid, tally_ids *out);
};

extern const struct tally_directory tally_system_directory;

/* Only root has access until there are rules. ctx must outlive it, and directory the process. */
MUST_CHECK int tally_access_new(struct tally_ctx *ctx, const struct tally_directory *directory,
				struct tally_access **out);
void tally_access_free(struct tally_access *access); /* does not wait for a look-up */

/* Copies the rules, and looks everything up afresh. */
MUST_CHECK int tally_access_configure(struct tally_access *access, const struct tally_access_rules *rules);

/* 1 or 0, or -EAGAIN until a look-up ends. gid is the process's own group, or TALLY_NO_GID. Never blocks. */
int tally_access_check(struct tally_access *access, uid_t uid, gid_t gid, enum tally_right right);

/* False until a look-up has found the name, and for one that does not fit. Never blocks. */
bool tally_access_user_name(struct tally_access *access, uid_t uid, char *out, size_t size);

/* Readable when a look-up has ended: then call tally_access_collect(), which is true if one had. */
int tally_access_fd(const struct tally_access *access);
bool tally_access_collect(struct tally_access *access);
/* The same, but gives look-ups that have only just begun a tenth of a second to end. */
bool tally_access_await(struct tally_access *access);
