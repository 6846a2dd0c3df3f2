/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Taking on pmdaperfevent's identifiers, so that its archives and the loggers that write them carry on.
 * Install leaves that agent's layout, as pmtally-rewrite prints it, in the state folder.
 */

#include "agent/registry.h"

/* Puts the layout's names into an empty registry. -EINVAL for damage, -EPROTO for another version. */
MUST_CHECK int agent_layout_load(const char *path, struct agent_registry *registry, struct tally_err *err);

/*
 * If state_dir has a layout to adopt, its identifiers replace those that *registry has for the same names,
 * and the layout is removed. A failure changes nothing.
 */
MUST_CHECK int agent_adopt(struct tally_ctx *ctx, const char *state_dir, struct agent_registry **registry,
			   struct tally_err *err);
