/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* 64-bit FNV-1a. Metric identifiers in users' archives derive from it, so it never changes. */
uint64_t tally_hash(const void *bytes, size_t length);

/* A hash table from bytes, which it copies, to pointers, which it borrows. All zeros is empty. */
struct tally_map {
	struct tally_map_entry **buckets;
	size_t n, n_buckets;
};

MUST_CHECK int tally_map_put(struct tally_map *map, const void *key, size_t length,
			     void *value);					  /* adds or replaces */
void *tally_map_get(const struct tally_map *map, const void *key, size_t length); /* NULL if absent */
void tally_map_remove(struct tally_map *map, const void *key, size_t length);
void tally_map_free(struct tally_map *map);

static inline int tally_map_put_name(struct tally_map *map, const char *name, void *value)
{
	return tally_map_put(map, name, strlen(name), value);
}

static inline void *tally_map_get_name(const struct tally_map *map, const char *name)
{
	return tally_map_get(map, name, strlen(name));
}
