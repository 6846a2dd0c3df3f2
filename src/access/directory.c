/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system's users and groups, through NSS. */
#include "access/access.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_BYTES ((size_t)4 << 10)
#define MOST_BYTES ((size_t)64 << 20) /* a group's entry lists all its members */

struct lookup {
	const char *name;
	uid_t uid;
	struct passwd user; /* of these two, only the numbers outlast the look-up */
	struct group group;
	char user_name[LOGIN_NAME_MAX];
};

/* Each returns an errno value, and says whether there is such an entry. */
typedef int attempt_fn(struct lookup *lookup, char *strings, size_t size, bool *found);

static int try_user(struct lookup *lookup, char *strings, size_t size, bool *found)
{
	struct passwd *user = NULL;
	int code = lookup->name ? getpwnam_r(lookup->name, &lookup->user, strings, size, &user)
				: getpwuid_r(lookup->uid, &lookup->user, strings, size, &user);

	*found = user != NULL;
	if (user)
		snprintf(lookup->user_name, sizeof(lookup->user_name), "%s", user->pw_name);
	return code;
}

static int try_group(struct lookup *lookup, char *strings, size_t size, bool *found)
{
	struct group *group = NULL;
	int code = getgrnam_r(lookup->name, &lookup->group, strings, size, &group);

	*found = group != NULL;
	return code;
}

static MUST_CHECK int look_up(struct lookup *lookup, attempt_fn *attempt)
{
	bool found = false;
	int code = ERANGE;

	for (size_t size = FIRST_BYTES; code == ERANGE && size <= MOST_BYTES; size *= 4) {
		char *strings = malloc(size);

		code = strings ? attempt(lookup, strings, size, &found) : ENOMEM;
		free(strings);
	}
	if (found)
		return 0;
	return code > 0 ? -code : -ENOENT;
}

static int find_user(const char *name, uid_t *out)
{
	struct lookup lookup = { .name = name };
	int rc = look_up(&lookup, try_user);

	*out = lookup.user.pw_uid;
	return rc;
}

static int find_group(const char *name, gid_t *out)
{
	struct lookup lookup = { .name = name };
	int rc = look_up(&lookup, try_group);

	*out = lookup.group.gr_gid;
	return rc;
}

static MUST_CHECK int list_groups(const struct lookup *lookup, gid_t **out, size_t *n)
{
	for (int room = 64, needed = room;; room = needed) {
		gid_t *groups = calloc((size_t)room, sizeof(*groups));

		if (!groups)
			return -ENOMEM;
		if (getgrouplist(lookup->user_name, lookup->user.pw_gid, groups, &needed) >= 0) {
			*out = groups;
			*n = (size_t)needed;
			return 0;
		}
		free(groups);
		if (needed <= room)
			return -EIO;
	}
}

static int find_groups_of(uid_t uid, gid_t **out, size_t *n)
{
	struct lookup lookup = { .uid = uid };
	int rc = look_up(&lookup, try_user);

	return rc < 0 ? rc : list_groups(&lookup, out, n);
}

const struct tally_directory tally_system_directory = { find_user, find_group, find_groups_of };
