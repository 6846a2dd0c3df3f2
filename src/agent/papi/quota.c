/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/papi/quota.h"

#include "base/state_file.h"

static MUST_CHECK int parse_line(void *quota, char *rest)
{
	uint32_t uid, names;

	if (!tally_field_u32(&rest, UINT32_MAX, &uid) || !tally_field_u32(&rest, INT32_MAX, &names) || rest)
		return -EINVAL;
	return tally_list_push((papi_quota *)quota, (struct quota_use){ uid, names });
}

static const struct tally_state_format format = { .title = "pmtally-quota ",
						  .mode = 0600,
						  .take = parse_line };

int papi_quota_load(papi_quota *quota, const char *path, struct tally_err *err)
{
	struct tally_state_file file;
	int rc = tally_state_file_load(&format, path, NULL, quota, &file, err);

	free(file.text);
	return rc;
}

int papi_quota_save(const papi_quota *quota, const char *path, struct tally_err *err)
{
	struct tally_buf text = { 0 };

	tally_state_file_begin(&format, NULL, &text);
	for (size_t i = 0; i < quota->n; i++)
		tally_buf_printf(&text, "%u %u\n", quota->items[i].uid, quota->items[i].names);
	return tally_state_file_save(&format, path, &text, err);
}

static struct quota_use *find(const papi_quota *quota, uid_t uid)
{
	for (size_t i = 0; i < quota->n; i++)
		if (quota->items[i].uid == uid)
			return &quota->items[i];
	return NULL;
}

uint32_t papi_quota_used(const papi_quota *quota, uid_t uid)
{
	const struct quota_use *use = find(quota, uid);

	return use ? use->names : 0;
}

int papi_quota_charge(papi_quota *quota, uid_t uid)
{
	struct quota_use *use = find(quota, uid);

	if (!use)
		return tally_list_push(quota, (struct quota_use){ uid, 1 });
	use->names++;
	return 0;
}
