/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/adopt.h"

#include "agent/internal.h"
#include "base/state_file.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* Reads "DOMAIN.CLUSTER.ITEM" or "DOMAIN.SERIAL" as the registry has it. */
static bool parse_id(char *text, enum agent_record_kind kind, uint32_t *out)
{
	bool is_metric = kind == AGENT_RECORD_METRIC;
	uint32_t domain, item = 0;

	for (char *dot = text; dot && (dot = strchr(dot, '.'));)
		*dot = ' ';
	if (!tally_field_u32(&text, 511, &domain) ||
	    !tally_field_u32(&text, is_metric ? 4095 : AGENT_SERIAL_ZERO - 1, out) ||
	    (is_metric && !tally_field_u32(&text, 1023, &item)))
		return false;
	if (is_metric)
		*out = *out << AGENT_ITEM_BITS | item;
	return !text;
}

static struct agent_shape shape_for(const char *name, const char *last_part, uint32_t serial)
{
	bool is_value = strcmp(last_part, ".value") == 0;
	bool is_count = is_value && tally_starts_with(name, "perfevent.hwcounters.");
	struct agent_indom indom = { .number = pmInDom_build(0, serial) };

	return agent_shape_of(&(struct agent_metric){ .type = is_count ? PM_TYPE_64 : PM_TYPE_DOUBLE,
						      .semantics = is_value ? PM_SEM_COUNTER : PM_SEM_INSTANT,
						      .units = agent_units(is_value ? "count" : ""),
						      .indom = &indom });
}

/* "metric NAME PMID INDOM". Instances need no record: they are positions. */
static MUST_CHECK int parse_line(void *registry, char *rest)
{
	const char *key = strsep(&rest, " ");
	char *name = strsep(&rest, " "), *pmid = strsep(&rest, " ");
	uint32_t id, serial;

	if (strcmp(key, "instance") == 0)
		return 0;
	if (strcmp(key, "metric") != 0 || !rest)
		return -EINVAL;
	/* Those with no instances have the same PMID in both agents. */
	if (!tally_starts_with(name, "perfevent.") || strcmp(rest, "PM_INDOM_NULL") == 0)
		return 0;
	if (!parse_id(pmid, AGENT_RECORD_METRIC, &id) || !parse_id(rest, AGENT_RECORD_INDOM, &serial))
		return -EINVAL;

	char *last_part = strrchr(name, '.');
	int rc = agent_registry_put(registry, AGENT_RECORD_METRIC, name, id,
				    shape_for(name, last_part, serial));

	*last_part = '\0';
	if (rc == 0)
		rc = agent_registry_put(registry, AGENT_RECORD_INDOM, name, serial,
					(struct agent_shape){ 0 });
	/* Events may be listed twice, or have names that PCP does not allow and that we never serve. */
	return rc == -ENOMEM ? rc : 0;
}

int agent_layout_load(const char *path, struct agent_registry *registry, struct tally_err *err)
{
	static const struct tally_state_format format = { .title = "pmtally-layout ", .take = parse_line };
	struct tally_state_file file;
	int rc = tally_state_file_load(&format, path, NULL, registry, &file, err);

	free(file.text);
	return rc;
}

int agent_adopt(struct tally_ctx *ctx, const char *state_dir, struct agent_registry **registry,
		struct tally_err *err)
{
	struct agent_registry *next;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/adopt", state_dir);
	if (access(path, F_OK) < 0)
		return 0;
	if (agent_registry_open(ctx, NULL, &next) < 0)
		return tally_no_memory(err);
	if (agent_layout_load(path, next, err) < 0 || agent_registry_supersede(registry, next, err) < 0) {
		agent_registry_free(next);
		return tally_fail(err, err->code, "cannot adopt pmdaperfevent's identifiers: %s", err->text);
	}
	unlink(path); /* if it stays, the next start adopts the same again */
	tally_log(ctx, TALLY_LOG_INFO, "adopted pmdaperfevent's identifiers");
	return 0;
}
