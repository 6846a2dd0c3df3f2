/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "model/internal.h"

#include <stdlib.h>

extern const struct tally_kernel model_calls;

/* Makes each member a group of its own, as the kernel does when the leader closes or the CPU leaves. */
void model_break_up(struct model *model, struct model_fd *leader);

/* A test that runs out of memory has nothing left to show. */
static inline void model_must(int rc)
{
	if (rc < 0)
		abort();
}

static inline void *model_allocated(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

static inline bool model_same_register(const struct tally_encoding *a, const struct tally_encoding *b)
{
	return a->source == b->source && a->type == b->type && a->config == b->config &&
	       a->config1 == b->config1;
}
