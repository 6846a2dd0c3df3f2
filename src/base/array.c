/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/array.h"

#include <stdlib.h>
#include <string.h>

void *tally_grow(void *items, size_t *room, size_t needed, size_t item_size)
{
	if (items && needed <= *room)
		return items;

	size_t new_room = TALLY_MAX(needed, *room + *room / 2 + 2);
	void *grown = reallocarray(items, new_room, item_size);

	if (grown)
		*room = new_room;
	return grown;
}

void tally_close_gap(void *items, size_t *n, size_t index, size_t item_size)
{
	char *gap = (char *)items + index * item_size;

	--*n;
	memmove(gap, gap + item_size, (*n - index) * item_size);
}

void *tally_array_new(size_t n, size_t item_size)
{
	return calloc(TALLY_MAX(n, 1), item_size);
}
