/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/error.h"
#include "cli/top/frame.h"

struct top_source {
	const char *host;	    /* NULL for the local pmcd */
	const char *archive;	    /* NULL for a live host */
	const char *start, *finish; /* within the archive; may be NULL */
	double interval_s;	    /* in an archive, 0 takes every sample */
};

struct top_sampler;

/* Takes the first sample. source must outlive it. Fails if the source cannot be opened or has no counters. */
MUST_CHECK int top_sampler_new(const struct top_source *source, struct top_sampler **out,
			       struct tally_err *err);
void top_sampler_free(struct top_sampler *sampler);

/*
 * Takes a sample and replaces *frame with the interval since the last. A host that is lost gives a frame with
 * a notice and no values, and is tried again next time. An archive's end is -ENODATA, and leaves *frame
 * alone.
 */
MUST_CHECK int top_sampler_next(struct top_sampler *sampler, struct top_frame *frame, struct tally_err *err);
