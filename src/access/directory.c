/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system's users and groups, through NSS. */
#include "access/access.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

#define FIRST_BYTES ((size_t)4 << 10)
#define MOST_BYTES ((size_t)64 << 20) /* a group's entry lists all its members */

static MUST_CHECK int list_groups(const struct passwd *user, tally_ids *out)
{
	for (int n = 64, room = 0; n > room;) {
		room = n;
		if (tally_list_reserve(out, (size_t)room) < 0)
			return -ENOMEM;
		if (getgrouplist(user->pw_name, user->pw_gid, out->items, &n) >= 0) {
			out->n = (size_t)n;
			return 0;
		}
	}
	return -EIO;
}

static MUST_CHECK int spell(const char *name, tally_ids *out)
{
	for (; *name; name++)
		if (tally_list_push(out, (unsigned char)*name) < 0)
			return -ENOMEM;
	return 0;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not see AUTO_FREE */
static MUST_CHECK int ask(enum tally_question question, const char *name, uid_t uid, tally_ids *out)
{
	int code = ERANGE;

	for (size_t size = FIRST_BYTES; code == ERANGE && size <= MOST_BYTES; size *= 4) {
		AUTO_FREE char *strings = malloc(size);
		struct passwd user_entry, *user = NULL;
		struct group group_entry, *group = NULL;

		if (!strings)
			return -ENOMEM;
		if (question == TALLY_ASK_GROUP)
			code = getgrnam_r(name, &group_entry, strings, size, &group);
		else if (question == TALLY_ASK_USER)
			code = getpwnam_r(name, &user_entry, strings, size, &user);
		else
			code = getpwuid_r(uid, &user_entry, strings, size, &user);
		if (user && question == TALLY_ASK_GROUPS_OF)
			return list_groups(user, out);
		if (user && question == TALLY_ASK_NAME_OF)
			return spell(user->pw_name, out);
		if (user || group)
			return tally_list_push(out, user ? user->pw_uid : group->gr_gid);
	}
	return code > 0 ? -code : -ENOENT;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

const struct tally_directory tally_system_directory = { ask };
