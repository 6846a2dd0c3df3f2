/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system's users and groups, through NSS. */
#include "share/access.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

#define FIRST_BYTES ((size_t)4 << 10)
#define MOST_BYTES ((size_t)64 << 20) /* a group's entry lists all its members */

struct lookup {
	const char *name;
	uid_t uid;
	struct passwd user;
	struct group group;
	char *strings; /* of the two; the caller frees it */
	size_t size;
};

/* Each returns an errno value, and says whether there is such an entry. */
typedef int attempt_fn(struct lookup *lookup, bool *found);

static int try_user(struct lookup *lookup, bool *found)
{
	struct passwd *user = NULL;
	int code = lookup->name
			   ? getpwnam_r(lookup->name, &lookup->user, lookup->strings, lookup->size, &user)
			   : getpwuid_r(lookup->uid, &lookup->user, lookup->strings, lookup->size, &user);

	*found = user != NULL;
	return code;
}

static int try_group(struct lookup *lookup, bool *found)
{
	struct group *group = NULL;
	int code = getgrnam_r(lookup->name, &lookup->group, lookup->strings, lookup->size, &group);

	*found = group != NULL;
	return code;
}

static int look_up(struct lookup *lookup, attempt_fn *attempt)
{
	bool found = false;
	int code = ERANGE;

	for (lookup->size = FIRST_BYTES; code == ERANGE && lookup->size <= MOST_BYTES; lookup->size *= 4) {
		free(lookup->strings);
		lookup->strings = malloc(lookup->size);
		code = lookup->strings ? attempt(lookup, &found) : ENOMEM;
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
	free(lookup.strings);
	return rc;
}

static int find_group(const char *name, gid_t *out)
{
	struct lookup lookup = { .name = name };
	int rc = look_up(&lookup, try_group);

	*out = lookup.group.gr_gid;
	free(lookup.strings);
	return rc;
}

static int list_groups(const struct passwd *user, gid_t **out, size_t *n)
{
	for (int room = 64, needed = room;; room = needed) {
		gid_t *groups = calloc((size_t)room, sizeof(*groups));

		if (!groups)
			return -ENOMEM;
		if (getgrouplist(user->pw_name, user->pw_gid, groups, &needed) >= 0) {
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

	if (rc == 0)
		rc = list_groups(&lookup.user, out, n);
	free(lookup.strings);
	return rc;
}

const struct tally_directory tally_system_directory = { find_user, find_group, find_groups_of };
