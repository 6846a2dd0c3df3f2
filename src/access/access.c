/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "access/access.h"

#include "access/cache.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct tally_access {
	struct tally_access_cache *cache;
	tally_principals rules[3]; /* by enum tally_right */
};

int tally_access_new(struct tally_ctx *ctx, const struct tally_directory *directory,
		     struct tally_access **out)
{
	struct tally_access *access = calloc(1, sizeof(*access));
	int rc = access ? tally_access_cache_new(ctx, directory, &access->cache) : -ENOMEM;

	if (rc < 0) {
		free(access);
		return rc;
	}
	*out = access;
	return 0;
}

static void free_rules(tally_principals rules[3])
{
	for (size_t right = 0; right < 3; right++) {
		for (size_t i = 0; i < rules[right].n; i++)
			free(rules[right].items[i].name);
		free(rules[right].items);
	}
}

void tally_access_free(struct tally_access *access)
{
	if (!access)
		return;
	tally_access_cache_free(access->cache);
	free_rules(access->rules);
	free(access);
}

static MUST_CHECK int copy_rule(const tally_principals *from, tally_principals *to)
{
	for (size_t i = 0; i < from->n; i++) {
		struct tally_principal copy = from->items[i];

		copy.name = strdup(copy.name);
		if (!copy.name || tally_list_push(to, copy) < 0) {
			free(copy.name);
			return -ENOMEM;
		}
	}
	return 0;
}

/* 1 with its number, 0 if there is no such user or group, or -EAGAIN. */
static MUST_CHECK int number_of(struct tally_access *access, const struct tally_principal *principal,
				id_t *out)
{
	const tally_ids *ids;
	uint64_t number;

	if (tally_parse_u64(principal->name, &number) == 0) {
		*out = (id_t)number;
		return number < (id_t)-1;
	}
	ids = tally_access_cache_ask(access->cache, principal->is_group ? TALLY_ASK_GROUP : TALLY_ASK_USER,
				     principal->name, 0);
	if (!ids)
		return -EAGAIN;
	if (ids->n > 0)
		*out = ids->items[0];
	return ids->n > 0;
}

int tally_access_configure(struct tally_access *access, const struct tally_access_rules *rules)
{
	tally_principals copies[3] = { 0 };
	id_t id;

	if (copy_rule(&rules->read, &copies[TALLY_MAY_READ]) < 0 ||
	    copy_rule(&rules->control, &copies[TALLY_MAY_CONTROL]) < 0 ||
	    copy_rule(&rules->release, &copies[TALLY_MAY_RELEASE]) < 0) {
		free_rules(copies);
		return -ENOMEM;
	}
	free_rules(access->rules);
	memcpy(access->rules, copies, sizeof(copies));
	tally_access_cache_expire(access->cache);
	for (size_t right = 0; right < TALLY_COUNT_OF(copies); right++)
		for (size_t i = 0; i < copies[right].n; i++)
			tally_ignore(
				number_of(access, &copies[right].items[i], &id)); /* starts the look-up */
	return 0;
}

static MUST_CHECK int is_member(struct tally_access *access, uid_t uid, gid_t group)
{
	const tally_ids *groups = tally_access_cache_ask(access->cache, TALLY_ASK_GROUPS_OF, "", uid);

	for (size_t i = 0; groups && i < groups->n; i++)
		if (groups->items[i] == group)
			return 1;
	return groups ? 0 : -EAGAIN;
}

static MUST_CHECK int covers(struct tally_access *access, const struct tally_principal *principal, uid_t uid,
			     gid_t gid)
{
	id_t id = 0;
	int found = number_of(access, principal, &id);

	if (found <= 0)
		return found;
	if (!principal->is_group)
		return id == uid;
	return id == gid ? 1 : is_member(access, uid, id);
}

/* Yes outweighs not known yet, which outweighs no. */
static int either(int a, int b)
{
	return a > 0 || b > 0 ? 1 : TALLY_MIN(a, b);
}

static int rule_covers(struct tally_access *access, enum tally_right right, uid_t uid, gid_t gid)
{
	int answer = 0;

	for (size_t i = 0; i < access->rules[right].n && answer <= 0; i++)
		answer = either(answer, covers(access, &access->rules[right].items[i], uid, gid));
	return answer;
}

int tally_access_check(struct tally_access *access, uid_t uid, gid_t gid, enum tally_right right)
{
	if (uid == 0 || (right == TALLY_MAY_RELEASE && access->rules[right].n == 0))
		return 1;
	if (uid == (uid_t)-1)
		return 0;

	int answer = rule_covers(access, right, uid, gid);

	if (right == TALLY_MAY_READ && answer <= 0)
		answer = either(answer, rule_covers(access, TALLY_MAY_CONTROL, uid, gid));
	return answer;
}

bool tally_access_user_name(struct tally_access *access, uid_t uid, char *out, size_t size)
{
	const tally_ids *bytes = tally_access_cache_ask(access->cache, TALLY_ASK_NAME_OF, "", uid);

	if (!bytes || bytes->n == 0 || bytes->n >= size)
		return false;
	for (size_t i = 0; i < bytes->n; i++)
		out[i] = (char)bytes->items[i];
	out[bytes->n] = '\0';
	return true;
}

int tally_access_fd(const struct tally_access *access)
{
	return tally_access_cache_fd(access->cache);
}

bool tally_access_collect(struct tally_access *access)
{
	return tally_access_cache_collect(access->cache, false);
}

bool tally_access_await(struct tally_access *access)
{
	return tally_access_cache_collect(access->cache, true);
}
