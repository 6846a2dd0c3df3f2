/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Every metric and instance domain that was ever served, with its number. A number derives from the name, so
 * nodes agree on it; the registry settles collisions, and lets names outlive their events. Its file is only
 * appended to, or replaced as a whole, so no crash or full disk can harm what it holds.
 */

#include "base/ctx.h"

#include <stdbool.h>
#include <stddef.h>

#define AGENT_MAX_NAMES 32768
#define AGENT_MAX_NAME_LENGTH 640

struct agent_registry;

enum agent_record_kind {
	AGENT_RECORD_METRIC,
	AGENT_RECORD_INDOM,
};

/* In a shape, for the instance domain with serial number 0, which pmdaperfevent uses. */
#define AGENT_SERIAL_ZERO (1U << 22)

struct agent_shape {
	uint32_t type, semantics;
	uint32_t units; /* six fields of 4 bits, in pmUnits' order from the top */
	uint32_t indom; /* a serial number; 0 for none */
};

struct agent_record {
	enum agent_record_kind kind;
	uint32_t id; /* 22 bits: a PMID's cluster and item, or an instance domain's serial number */
	struct agent_shape shape;
	void *user;
	char name[];
};

/* path NULL keeps nothing. Trouble with the file is logged, and only -ENOMEM is a failure. */
MUST_CHECK int agent_registry_open(struct tally_ctx *ctx, const char *path, struct agent_registry **out);
void agent_registry_free(struct agent_registry *registry);

/* In the order in which they were first served. A record lasts as long as the registry. */
size_t agent_registry_size(const struct agent_registry *registry);
struct agent_record *agent_registry_at(const struct agent_registry *registry, size_t index);
struct agent_record *agent_registry_by_name(const struct agent_registry *registry,
					    enum agent_record_kind kind, const char *name);
struct agent_record *agent_registry_by_id(const struct agent_registry *registry, enum agent_record_kind kind,
					  uint32_t id);
/* Whether some metric lies below this name. */
bool agent_registry_is_branch(const struct agent_registry *registry, const char *name);
/* How many records do not have the number that their name gives. */
size_t agent_registry_collisions(const struct agent_registry *registry);

/* Whether a name is there or can be added: -EINVAL, -EEXIST for one above or below a metric, or -EDQUOT. */
MUST_CHECK int agent_registry_check(const struct agent_registry *registry, enum agent_record_kind kind,
				    const char *name, struct tally_err *err);
/* Finds or adds. Beside the above, -EEXIST if it is there with another shape. */
MUST_CHECK int agent_registry_add(struct agent_registry *registry, enum agent_record_kind kind,
				  const char *name, struct agent_shape shape, struct agent_record **out,
				  struct tally_err *err);
/* Whether it has identifiers that were adopted from pmdaperfevent. */
bool agent_registry_has_adopted(const struct agent_registry *registry);
/* Adds a record with a number of the caller's choice. -EEXIST if the name or the number is taken. */
MUST_CHECK int agent_registry_put(struct agent_registry *registry, enum agent_record_kind kind,
				  const char *name, uint32_t id, struct agent_shape shape);
/*
 * Adds to next, which has no file, each record of *registry that it has room for, and then puts it in that
 * one's place, on disk too. On success *registry is next. On failure nothing on disk has changed.
 */
MUST_CHECK int agent_registry_supersede(struct agent_registry **registry, struct agent_registry *next,
					struct tally_err *err);
/* Appends the new records to the file. Free if there are none. A failure is logged once, and retried. */
void agent_registry_save(struct agent_registry *registry);
