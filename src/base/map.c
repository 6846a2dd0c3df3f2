/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/map.h"

#include <errno.h>
#include <stdlib.h>

struct tally_map_entry {
	struct tally_map_entry *next;
	void *value;
	size_t length;
	char key[];
};

uint64_t tally_hash(const void *bytes, size_t length)
{
	const unsigned char *byte = bytes;
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ byte[i]) * UINT64_C(0x100000001b3);
	return hash;
}

/* The link that points to the key's entry, or to the end of its chain. */
static struct tally_map_entry **find(const struct tally_map *map, const void *key, size_t length)
{
	uint64_t hash = tally_hash(key, length);
	struct tally_map_entry **link = &map->buckets[(size_t)(hash ^ hash >> 32) & (map->n_buckets - 1)];

	while (*link && ((*link)->length != length || memcmp((*link)->key, key, length) != 0))
		link = &(*link)->next;
	return link;
}

static MUST_CHECK int grow(struct tally_map *map)
{
	struct tally_map bigger = { .n = map->n, .n_buckets = map->n_buckets ? map->n_buckets * 2 : 8 };

	bigger.buckets = calloc(bigger.n_buckets, sizeof(*bigger.buckets));
	if (!bigger.buckets)
		return -ENOMEM;
	for (size_t i = 0; i < map->n_buckets; i++) {
		for (struct tally_map_entry *entry = map->buckets[i], *next; entry; entry = next) {
			next = entry->next;
			entry->next = NULL;
			*find(&bigger, entry->key, entry->length) = entry;
		}
	}
	free(map->buckets);
	*map = bigger;
	return 0;
}

int tally_map_put(struct tally_map *map, const void *key, size_t length, void *value)
{
	if (map->n >= map->n_buckets && grow(map) < 0)
		return -ENOMEM;

	struct tally_map_entry **link = find(map, key, length);

	if (!*link) {
		*link = calloc(1, sizeof(**link) + length);
		if (!*link)
			return -ENOMEM;
		(*link)->length = length;
		memcpy((*link)->key, key, length);
		map->n++;
	}
	(*link)->value = value;
	return 0;
}

void *tally_map_get(const struct tally_map *map, const void *key, size_t length)
{
	const struct tally_map_entry *entry = map->n ? *find(map, key, length) : NULL;

	return entry ? entry->value : NULL;
}

void tally_map_remove(struct tally_map *map, const void *key, size_t length)
{
	if (map->n == 0)
		return;

	struct tally_map_entry **link = find(map, key, length), *entry = *link;

	if (!entry)
		return;
	*link = entry->next;
	free(entry);
	map->n--;
}

void tally_map_free(struct tally_map *map)
{
	for (size_t i = 0; i < map->n_buckets; i++) {
		for (struct tally_map_entry *entry = map->buckets[i], *next; entry; entry = next) {
			next = entry->next;
			free(entry);
		}
	}
	free(map->buckets);
	*map = (struct tally_map){ 0 };
}
