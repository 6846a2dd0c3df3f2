/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdlib.h>

#define TALLY_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define TALLY_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TALLY_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline void tally_free_at(void *pointer)
{
	free(*(void **)pointer);
}

/* For a pointer to be freed when it goes out of scope. */
#define AUTO_FREE __attribute__((cleanup(tally_free_at)))

/* A growing array. All zeros is empty; release with free(list.items). */
#define TALLY_LIST(type)                                                                                     \
	struct {                                                                                             \
		__typeof__(type) *items;                                                                     \
		size_t n, room;                                                                              \
	}

/* Lets a macro's result be MUST_CHECK. */
static inline MUST_CHECK int tally_checked(int rc)
{
	return rc;
}

/* Makes room for `needed` items in all. 0 or -ENOMEM, which leaves the list as it was. */
#define tally_list_reserve(list, needed)                                                                     \
	tally_checked(__extension__({                                                                        \
		void *grown_ = tally_grow((list)->items, &(list)->room, (needed), sizeof(*(list)->items));   \
		if (grown_)                                                                                  \
			(list)->items = grown_;                                                              \
		grown_ ? 0 : -ENOMEM;                                                                        \
	}))

/* Past the last item. C allows no arithmetic on the NULL of an empty list. */
#define tally_list_end(list) ((list)->items ? (list)->items + (list)->n : NULL)

/* Appends one item. 0 or -ENOMEM. */
#define tally_list_push(list, ...)                                                                           \
	tally_checked(__extension__({                                                                        \
		int pushed_ = tally_list_reserve((list), (list)->n + 1);                                     \
		if (pushed_ == 0) {                                                                          \
			(list)->items[(list)->n] = (__VA_ARGS__);                                            \
			(list)->n++;                                                                         \
		}                                                                                            \
		pushed_;                                                                                     \
	}))

/* Takes out the item at index and keeps the order of the rest. */
#define tally_list_remove(list, index)                                                                       \
	tally_close_gap((list)->items, &(list)->n, (index), sizeof(*(list)->items))

/* Takes out the first item that equals a pointer or number, if there is one. */
#define tally_list_drop(list, item)                                                                          \
	do {                                                                                                 \
		for (size_t at_ = 0; at_ < (list)->n; at_++) {                                               \
			if ((list)->items[at_] == (item)) {                                                  \
				tally_list_remove((list), at_);                                              \
				break;                                                                       \
			}                                                                                    \
		}                                                                                            \
	} while (0)

/* Zeroed room for n items, also if n is 0. With AUTO_FREE use this: the analyser takes a calloc() for a leak.
 */
void *tally_array_new(size_t n, size_t item_size);
void *tally_grow(void *items, size_t *room, size_t needed, size_t item_size);
void tally_close_gap(void *items, size_t *n, size_t index, size_t item_size);
