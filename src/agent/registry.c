/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/registry.h"

#include "base/array.h"
#include "base/buf.h"
#include "base/file.h"
#include "base/map.h"
#include "base/state_file.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

#define ID_MASK ((1U << 22) - 1)
#define ITEM_MASK ((1U << 10) - 1)
#define RETRY_NS (10 * TALLY_SECOND)
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_."

struct agent_registry {
	struct tally_ctx *ctx;
	char *path;
	TALLY_LIST(struct agent_record *) records;
	struct tally_map by_name[2], by_id[2], branches;
	size_t n_collisions, n_adopted, n_saved;
	size_t whole_bytes; /* of the file, up to its last complete line */
	uint64_t retry_at_ns;
};

static const char *const kind_names[] = { [AGENT_RECORD_METRIC] = "metric", [AGENT_RECORD_INDOM] = "indom" };

/* pmdaperfevent numbers its events by position, and its archives are merged with ours. */
static bool is_pmdaperfevents(enum agent_record_kind kind, uint32_t id)
{
	return kind == AGENT_RECORD_METRIC ? (id & ITEM_MASK) < 2 : id < 4096;
}

static uint32_t next_id(enum agent_record_kind kind, uint32_t id)
{
	do
		id = (id + 1) & ID_MASK;
	while (is_pmdaperfevents(kind, id));
	return id;
}

/* Users' archives hold these numbers: this never changes. */
static uint32_t natural_id(enum agent_record_kind kind, const char *name)
{
	static const struct {
		const char *name;
		uint32_t id;
	} inherited[] = { { "perfevent.version", 0 },
			  { "perfevent.active", 1 },
			  { "perfevent.derived.active", 1 << 10 } };
	uint64_t hash = tally_hash(name, strlen(name));

	for (size_t i = 0; i < TALLY_COUNT_OF(inherited) && kind == AGENT_RECORD_METRIC; i++)
		if (strcmp(name, inherited[i].name) == 0)
			return inherited[i].id;
	return next_id(kind, (uint32_t)(hash ^ hash >> 22 ^ hash >> 44) & ID_MASK);
}

size_t agent_registry_size(const struct agent_registry *registry)
{
	return registry->records.n;
}

struct agent_record *agent_registry_at(const struct agent_registry *registry, size_t index)
{
	return registry->records.items[index];
}

struct agent_record *agent_registry_by_name(const struct agent_registry *registry,
					    enum agent_record_kind kind, const char *name)
{
	return tally_map_get_name(&registry->by_name[kind], name);
}

struct agent_record *agent_registry_by_id(const struct agent_registry *registry, enum agent_record_kind kind,
					  uint32_t id)
{
	return tally_map_get(&registry->by_id[kind], &id, sizeof(id));
}

bool agent_registry_is_branch(const struct agent_registry *registry, const char *name)
{
	return tally_map_get_name(&registry->branches, name) != NULL;
}

size_t agent_registry_collisions(const struct agent_registry *registry)
{
	return registry->n_collisions;
}

bool agent_registry_has_adopted(const struct agent_registry *registry)
{
	return registry->n_adopted > 0;
}

static bool is_name(const char *name)
{
	size_t length = strlen(name);

	return length > 0 && length <= AGENT_MAX_NAME_LENGTH && strspn(name, NAME_CHARACTERS) == length &&
	       name[0] != '.' && name[length - 1] != '.' && !strstr(name, "..");
}

static const struct agent_record *metric_in_the_way(const struct agent_registry *registry, const char *name)
{
	const struct agent_record *other = tally_map_get_name(&registry->branches, name);

	for (const char *dot = strchr(name, '.'); dot && !other; dot = strchr(dot + 1, '.'))
		other = tally_map_get(&registry->by_name[AGENT_RECORD_METRIC], name, (size_t)(dot - name));
	return other;
}

int agent_registry_check(const struct agent_registry *registry, enum agent_record_kind kind, const char *name,
			 struct tally_err *err)
{
	if (agent_registry_by_name(registry, kind, name))
		return 0;
	if (!is_name(name))
		return tally_fail(
			err, -EINVAL,
			"'%.200s' is not a valid metric name. A name has letters, digits and _ between "
			"single dots, and at most %d characters",
			name, AGENT_MAX_NAME_LENGTH);

	const struct agent_record *other =
		kind == AGENT_RECORD_METRIC ? metric_in_the_way(registry, name) : NULL;

	if (other)
		return tally_fail(err, -EEXIST,
				  "the metric name %s conflicts with %s; spell the event another way", name,
				  other->name);
	if (registry->records.n >= AGENT_MAX_NAMES)
		return tally_fail(
			err, -EDQUOT,
			"cannot add %s: the limit of %d metric names is reached. To forget old names, stop "
			"the agent, remove %s, and restart the agent and pmlogger",
			name, AGENT_MAX_NAMES, registry->path ? registry->path : "its registry");
	return 0;
}

static MUST_CHECK int add_branches(struct agent_registry *registry, struct agent_record *record)
{
	const char *name = record->name;

	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
		if (tally_map_put(&registry->branches, name, (size_t)(dot - name), record) < 0)
			return -ENOMEM;
	return 0;
}

static struct agent_record *insert(struct agent_registry *registry, enum agent_record_kind kind,
				   const char *name, uint32_t id, struct agent_shape shape)
{
	size_t size = strlen(name) + 1;
	struct agent_record *record = malloc(sizeof(*record) + size);

	if (!record || tally_list_push(&registry->records, record) < 0) {
		free(record);
		return NULL;
	}
	*record = (struct agent_record){ .kind = kind, .id = id, .shape = shape };
	memcpy(record->name, name, size);
	if (id != natural_id(kind, name))
		++*(is_pmdaperfevents(kind, id) ? &registry->n_adopted : &registry->n_collisions);
	/* By name last: a record that is half in is then never found, and its number is not reused. */
	if (tally_map_put(&registry->by_id[kind], &id, sizeof(id), record) < 0 ||
	    (kind == AGENT_RECORD_METRIC && add_branches(registry, record) < 0) ||
	    tally_map_put_name(&registry->by_name[kind], name, record) < 0)
		return NULL;
	return record;
}

static uint32_t free_id(const struct agent_registry *registry, enum agent_record_kind kind, const char *name)
{
	uint32_t id = natural_id(kind, name);
	const struct agent_record *owner = agent_registry_by_id(registry, kind, id);

	while (agent_registry_by_id(registry, kind, id))
		id = next_id(kind, id);
	if (owner)
		tally_log(
			registry->ctx, TALLY_LOG_WARNING,
			"collision: %s %s hashes to the same identifier as %s, so it gets the next free one. "
			"Its identifier may differ on other nodes",
			kind_names[kind], name, owner->name);
	return id;
}

int agent_registry_add(struct agent_registry *registry, enum agent_record_kind kind, const char *name,
		       struct agent_shape shape, struct agent_record **out, struct tally_err *err)
{
	struct agent_record *record = agent_registry_by_name(registry, kind, name);
	int rc = agent_registry_check(registry, kind, name, err);

	if (rc < 0)
		return rc;
	if (record && memcmp(&record->shape, &shape, sizeof(shape)) != 0)
		return tally_fail(err, -EEXIST,
				  "%s was once served with another type, unit or instance domain; spell the "
				  "event another way",
				  name);
	*out = record ? record : insert(registry, kind, name, free_id(registry, kind, name), shape);
	return *out ? 0 : tally_no_memory(err);
}

int agent_registry_put(struct agent_registry *registry, enum agent_record_kind kind, const char *name,
		       uint32_t id, struct agent_shape shape)
{
	if (agent_registry_by_name(registry, kind, name) || agent_registry_by_id(registry, kind, id))
		return -EEXIST;

	int rc = id > ID_MASK ? -EINVAL : agent_registry_check(registry, kind, name, NULL);

	if (rc < 0)
		return rc;
	return insert(registry, kind, name, id, shape) ? 0 : -ENOMEM;
}

/* A line is "KIND ID TYPE SEMANTICS UNITS INDOM NAME CHECKSUM". */

static unsigned checksum(const char *text, size_t length)
{
	return (unsigned)(tally_hash(text, length) & 0xffff);
}

static void format_line(const struct agent_record *record, struct tally_buf *out)
{
	size_t start = out->length;

	tally_buf_printf(out, "%s %u %u %u %#x %u %s", kind_names[record->kind], record->id,
			 record->shape.type, record->shape.semantics, record->shape.units,
			 record->shape.indom, record->name);
	if (!out->failed)
		tally_buf_printf(out, " %u\n", checksum(out->text + start, out->length - start));
}

static MUST_CHECK int parse_line(void *data, char *line)
{
	struct agent_registry *registry = data;
	char *last = strrchr(line, ' ');
	struct agent_shape shape;
	uint32_t id, sum;

	if (!last)
		return -EINVAL;
	*last++ = '\0';
	if (!tally_field_u32(&last, UINT32_MAX, &sum) || sum != checksum(line, strlen(line)))
		return -EINVAL;

	enum agent_record_kind kind = strcmp(strsep(&line, " "), kind_names[AGENT_RECORD_INDOM]) == 0
					      ? AGENT_RECORD_INDOM
					      : AGENT_RECORD_METRIC;

	if (!tally_field_u32(&line, ID_MASK, &id) || !tally_field_u32(&line, UINT8_MAX, &shape.type) ||
	    !tally_field_u32(&line, UINT8_MAX, &shape.semantics) ||
	    !tally_field_u32(&line, 0xffffff, &shape.units) ||
	    !tally_field_u32(&line, AGENT_SERIAL_ZERO, &shape.indom) || !line)
		return -EINVAL;

	int rc = agent_registry_put(registry, kind, line, id, shape);

	return rc < 0 && rc != -ENOMEM ? -EINVAL : rc;
}

static const struct tally_state_format format = { .title = "pmtally registry ",
						  .mode = 0644,
						  .take = parse_line };

static MUST_CHECK int load(struct agent_registry *registry)
{
	struct tally_state_file state;
	struct tally_err err;
	int rc = tally_state_file_load(&format, registry->path, NULL, registry, &state, &err);

	free(state.text);
	registry->whole_bytes = state.whole_bytes;
	registry->n_saved = registry->records.n;
	if (rc == 0 || rc == -ENOMEM)
		return rc;
	if (rc == -EINVAL) {
		tally_log(registry->ctx, TALLY_LOG_WARNING, "%s", err.text);
		return 0;
	}
	tally_log(registry->ctx, TALLY_LOG_ERROR,
		  "%s. It is left as it is, so new metric names will not survive a restart", err.text);
	free(registry->path);
	registry->path = NULL;
	return 0;
}

int agent_registry_open(struct tally_ctx *ctx, const char *path, struct agent_registry **out)
{
	struct agent_registry *registry = calloc(1, sizeof(*registry));

	if (!registry)
		return -ENOMEM;
	registry->ctx = ctx;
	if (path && (!(registry->path = strdup(path)) || load(registry) < 0)) {
		agent_registry_free(registry);
		return -ENOMEM;
	}
	*out = registry;
	return 0;
}

int agent_registry_supersede(struct agent_registry **registry, struct agent_registry *next,
			     struct tally_err *err)
{
	struct agent_registry *old = *registry;
	AUTO_BUF struct tally_buf lines = { 0 };

	if (!old->path)
		return tally_fail(err, -EPROTO, "the registry cannot be written");
	for (size_t i = 0; i < old->records.n; i++) {
		const struct agent_record *record = old->records.items[i];

		if (agent_registry_put(next, record->kind, record->name, record->id, record->shape) ==
		    -ENOMEM)
			return tally_no_memory(err);
	}
	tally_state_file_begin(&format, NULL, &lines);
	for (size_t i = 0; i < next->records.n; i++)
		format_line(next->records.items[i], &lines);
	if (lines.failed)
		return tally_no_memory(err);
	if (tally_file_replace(old->path, lines.text, lines.length, format.mode, err) < 0)
		return err->code;
	next->whole_bytes = lines.length;
	next->n_saved = next->records.n;
	next->path = old->path;
	old->path = NULL;
	agent_registry_free(old);
	*registry = next;
	return 0;
}

/* No fsync: on a busy disk it can outlast pmcd's timeout, and a power cut also ends every client. */
void agent_registry_save(struct agent_registry *registry)
{
	if (registry->n_saved == registry->records.n || !registry->path ||
	    tally_now_ns(registry->ctx) < registry->retry_at_ns)
		return;

	AUTO_BUF struct tally_buf lines = { 0 };

	if (registry->whole_bytes == 0)
		tally_state_file_begin(&format, NULL, &lines);
	for (size_t i = registry->n_saved; i < registry->records.n; i++)
		format_line(registry->records.items[i], &lines);

	int rc = lines.failed ? -ENOMEM
			      : tally_file_append_at(registry->path, registry->whole_bytes, lines.text,
						     lines.length, format.mode);

	if (rc == 0) {
		registry->whole_bytes += lines.length;
		registry->n_saved = registry->records.n;
	} else if (registry->retry_at_ns == 0) {
		tally_log(registry->ctx, TALLY_LOG_ERROR,
			  "cannot write %s: %s. Until that is fixed, new metric names will not survive a "
			  "restart",
			  registry->path, strerror(-rc));
	}
	registry->retry_at_ns = rc == 0 ? 0 : tally_now_ns(registry->ctx) + RETRY_NS;
}

void agent_registry_free(struct agent_registry *registry)
{
	if (!registry)
		return;
	for (size_t i = 0; i < registry->records.n; i++)
		free(registry->records.items[i]);
	for (size_t kind = 0; kind < TALLY_COUNT_OF(registry->by_id); kind++) {
		tally_map_free(&registry->by_name[kind]);
		tally_map_free(&registry->by_id[kind]);
	}
	tally_map_free(&registry->branches);
	free(registry->records.items);
	free(registry->path);
	free(registry);
}
